"""The one writer of files outside the cache. It replaces, renames or removes only what tfmatrix wrote."""

import filecmp
import hashlib
import json
import re
import threading
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Self

from runner.domain.axes import Platform, Target
from runner.domain.errors import InputError
from runner.system.cache import Cache
from runner.system.files import digest, is_input, write_atomically
from runner.system.secrets import redact_document

LEDGER = ".tfmatrix-files"
_SCRATCH_FOLDERS = (
    "tfmatrix-results",
    "tfmatrix-tests",
    "tfmatrix-models",
    "triage-results",
    "sweep-results",
)
_CELL = f"[^/]+-({'|'.join(Target)})-({'|'.join(Platform)}|[^/]+-[0-9a-f]{{6}})"
RESULT_FILE = re.compile(rf"data/(saved\.models/models|[^/]+/case|[^/]+/{_CELL})\.json")
_MARKS = {
    r"README\.md": rb"\A(\xef\xbb\xbf)?# (TensorFlow compatibility table|Sweep of bug reports)\r?\n",
    r"index\.html": rb"<title>TensorFlow compatibility table</title>",
    r"junit\.xml": rb'<testsuites name="tfmatrix"',
    r"badge\.svg": rb'aria-label="tests pass on: ',
    r"data/[^/]+/case\.json": rb'\A\W*"schema"\s*:\s*1\s*,\s*"latest"',
    r"data/[^/]+/(?!case\.json)[^/]+\.json": rb"",
    r"environments/[^/]+-[0-9a-f]{8}/[^/]+": rb"",
    r"answers/[0-9a-f]{16}\.json": rb"",
    r"triaged/[^/]+\.md": rb"(?s)\A\*\*.*<summary>The script that ran</summary>",
}
"""Files that any release wrote are known by their place and by what they hold, so they need no entry in the ledger."""
_LONGEST_MARKED = 2**20


class Writer:
    """Writes under one folder, each file whole or not at all, and with no secret.

    A file is ours if it bears our mark, or if the folder's ledger shows that we wrote these very bytes. So a file of
    ours that the user has edited is theirs. What the command has read as its input is never changed.
    """

    def __init__(self, root: Path, ledger: Path | None = None) -> None:
        self.root = root
        self._ledger = ledger or root / LEDGER
        self._guard = threading.Lock()

    @classmethod
    def among_the_users_files(cls, root: Path, cache: Cache) -> Self:
        """For a folder that is not ours. The ledger is then in the cache, so that nothing else is left there."""
        return cls(root, cache.index / f"wrote-{digest(str(root.resolve()))}")

    def can_write(self, name: str) -> bool:
        return not self._objection(name)

    def check(self, *names: str) -> None:
        """Raises InputError if writing any of them would. Call it before long work."""
        for name in names:
            if objection := self._objection(name):
                raise InputError(
                    objection,
                    where=str(self.root / name),
                    hint="Move it, or name another place to write.",
                )

    def write(self, name: str, content: str | bytes | Path) -> None:
        """`name` is relative, with forward slashes. A Path is copied as it is."""
        path, content = self.root / name, _scrubbed(content)
        if _holds(path, content):
            return
        self.check(name)
        self.make_folder()
        write_atomically(path, content)
        if not self._is_marked(name):
            with self._guard:
                self._ledger.parent.mkdir(parents=True, exist_ok=True)
                with self._ledger.open("a", encoding="ascii") as ledger:
                    ledger.write(self._entry(name))

    def write_all(self, files: Mapping[str, str | bytes | Path]) -> None:
        """Writes none of them if a file of the user's is in the way of any."""
        self.check(
            *(
                name
                for name, content in files.items()
                if not _holds(self.root / name, _scrubbed(content))
            )
        )
        for name, content in files.items():
            self.write(name, content)

    def make_folder(self) -> None:
        """A folder with one of our default names keeps itself out of `git status`."""
        if not self.root.exists():
            self.root.mkdir(parents=True, exist_ok=True)
            if self.root.name in _SCRATCH_FOLDERS:
                write_atomically(self.root / ".gitignore", "*\n")

    def remove(self, name: str) -> None:
        """Removes that file, or the files under that folder, as far as they are ours. The rest stay."""
        place = self.root / name
        for path in [*sorted(place.rglob("*"), reverse=True), place]:
            if path.is_dir() and not path.is_symlink():
                if not any(path.iterdir()):
                    path.rmdir()
            elif self.can_write(path.relative_to(self.root).as_posix()):
                path.unlink(missing_ok=True)

    def rename(self, name: str, new_name: str) -> None:
        self.check(name, new_name)
        (self.root / name).rename(self.root / new_name)

    def _objection(self, name: str) -> str:
        path, relative = self.root / name, PurePosixPath(name)
        if relative.is_absolute() or ".." in relative.parts:
            return "lies outside the folder that is being written"
        if any(parent.exists() and not parent.is_dir() for parent in path.parents):
            return "would lie within a file, and not a folder"
        if not path.exists() and not path.is_symlink():
            return ""
        if is_input(path):
            return "is part of the input, which is never changed"
        if path.is_file() and not path.is_symlink() and self._is_ours(name):
            return ""
        return "was not written by tfmatrix, or has been edited since, and would be replaced"

    def _is_ours(self, name: str) -> bool:
        if self._is_marked(name):
            return True
        listed = (
            self._ledger.read_text(encoding="ascii", errors="replace")
            if self._ledger.is_file()
            else ""
        )
        if _key(name) in listed:
            return self._entry(name) in listed
        return self._is_vouched_for(name)

    def _is_marked(self, name: str) -> bool:
        if name.startswith("data/") and not RESULT_FILE.fullmatch(name):
            return self._is_copy_of_a_case(name)
        path = self.root / name
        if path.name == "case.json" and any(
            RESULT_FILE.fullmatch(one) for one in self._beside(name)
        ):
            return True
        marks = [mark for place, mark in _MARKS.items() if re.fullmatch(place, name)]
        if not marks or not path.is_file():
            return False
        with path.open("rb") as file:
            return bool(re.search(marks[0], file.read(_LONGEST_MARKED) if marks[0] else b""))

    def _beside(self, name: str) -> list[str]:
        path = self.root / name
        return [
            one.relative_to(self.root).as_posix()
            for one in path.parent.glob("*.json")
            if one != path
        ]

    def _is_copy_of_a_case(self, name: str) -> bool:
        """A case's scripts and README are copied beside its `case.json`, which holds their text."""
        path = self.root / name
        described = path.with_name("case.json")
        if path.name not in ("repro.py", "workaround.py", "README.md") or not described.is_file():
            return False
        text = json.dumps(path.read_text(encoding="utf-8", errors="replace"), ensure_ascii=False)
        return len(text) > 2 and text in described.read_text(encoding="utf-8", errors="replace")

    def _is_vouched_for(self, name: str) -> bool:
        """Folders that were written before there was a ledger show by a marked file which others came with it."""
        top, _, rest = name.partition("/")
        case = rest.partition("/")[0]
        if top in ("assets", "badges", "details"):
            return self._is_marked("index.html") and not self._ledger.exists()
        if top == "files":
            return self._is_marked(f"data/{case}/case.json") and not self._ledger.exists()
        if top == "triaged" and self._is_marked(comment := f"triaged/{case}.md"):
            lines = (self.root / name).read_bytes().splitlines()
            quoted = set((self.root / comment).read_bytes().splitlines())
            return all(line in quoted or line.startswith(b"#") for line in lines)
        return False

    def _entry(self, name: str) -> str:
        with (self.root / name).open("rb") as file:
            return f"{_key(name)}{hashlib.file_digest(file, 'sha256').hexdigest()[:16]}\n"


class OutputFile:
    """One file that the user has named for us to write."""

    def __init__(self, path: Path, cache: Cache) -> None:
        """Raises InputError if it may not be written. Read the command's input first."""
        self._name = path.name
        self._writer = Writer.among_the_users_files(path.parent, cache)
        if path.is_dir():
            raise InputError("is a folder, and a file is needed", where=str(path))
        self._writer.check(self._name)

    def write(self, content: str | bytes | Path) -> None:
        self._writer.write(self._name, content)


def _key(name: str) -> str:
    return f"{digest(name)} "


def _scrubbed(content: str | bytes | Path) -> bytes | Path:
    if isinstance(content, Path):
        return content
    return redact_document(content.encode() if isinstance(content, str) else content)


def _holds(path: Path, content: bytes | Path) -> bool:
    if not path.is_file():
        return False
    if isinstance(content, Path):
        return filecmp.cmp(path, content, shallow=False)
    return path.stat().st_size == len(content) and path.read_bytes() == content
