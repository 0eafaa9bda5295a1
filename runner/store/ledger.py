"""The ledger: a record of the exact files that tfmatrix wrote in one folder.

Each line holds the digest of a file's name and the digest of its content. Lines are only ever
appended, so commands that write to one folder at the same time need no lock for it.
"""

import hashlib
import threading
from collections.abc import Callable, Iterable
from pathlib import Path

from runner.system.files import digest

_LISTS_EVERY_FILE = "version 2"
"""A ledger without this line is from a release that left tables and pages out of it."""
_LARGEST_TEXT = 2**24


class Ledger:
    """Says whether a file is still exactly as we wrote it. Any thread may call it."""

    def __init__(
        self, path: Path, root: Path, unlisted_files: Callable[[], Iterable[str]] = tuple
    ) -> None:
        """`unlisted_files` names our files under `root` that an older ledger did not list."""
        self._path = path
        self._root = root
        self._unlisted_files = unlisted_files
        self._guard = threading.Lock()
        self._lines: set[str] = set()
        self._size_read = 0
        self._migrated: list[str] | None = None

    def lists(self, name: str) -> bool:
        """Says whether we wrote the file `name` with the content that it has now."""
        file = self._root / name
        entries = {_entry(name, file)}
        if file.stat().st_size <= _LARGEST_TEXT:
            # git on Windows changes line ends as it checks a file out, which is no edit.
            entries.add(_entry(name, file.read_bytes().replace(b"\r\n", b"\n")))
        with self._guard:
            self._read()
            return not (entries.isdisjoint(self._lines) and entries.isdisjoint(self._migration()))

    def add(self, name: str, content: bytes | Path) -> None:
        """Records a file. Call it before the file is written, so that a crash cannot disown it."""
        entry = _entry(name, content)
        with self._guard:
            self._read()
            new_lines = [line for line in [*self._migration(), entry] if line not in self._lines]
            if new_lines:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                with self._path.open("ab", buffering=0) as ledger:
                    ledger.write("".join(f"{line}\n" for line in new_lines).encode())

    def _read(self) -> None:
        """Reads the lines that were appended since the last call, perhaps by another command."""
        if not self._path.is_file():
            return
        with self._path.open("rb") as ledger:
            ledger.seek(self._size_read)
            appended = ledger.read()
        whole_lines = appended[: appended.rfind(b"\n") + 1]
        self._lines.update(whole_lines.decode("ascii", errors="replace").splitlines())
        self._size_read += len(whole_lines)

    def _migration(self) -> list[str]:
        """Returns the lines that bring an older ledger up to date. They are saved with the next."""
        if _LISTS_EVERY_FILE in self._lines:
            return []
        if self._migrated is None:
            self._migrated = [_entry(name, self._root / name) for name in self._unlisted_files()]
            self._migrated.append(_LISTS_EVERY_FILE)
        return self._migrated


def _entry(name: str, content: bytes | Path) -> str:
    if isinstance(content, Path):
        with content.open("rb") as file:
            content_hash = hashlib.file_digest(file, "sha256")
    else:
        content_hash = hashlib.sha256(content)
    return f"{digest(name)} {content_hash.hexdigest()[:16]}"
