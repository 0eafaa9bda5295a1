"""Writes files outside the cache, and replaces, renames or removes only what tfmatrix wrote.

`Writer` writes under one folder. `OutputFile` writes one file that the user has named.
"""

import filecmp
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Self

from runner.domain.errors import InputError
from runner.store.layout import holds_results, is_place_of_results
from runner.store.ledger import Ledger
from runner.store.ledger_migration import unlisted_files
from runner.system.cache import Cache
from runner.system.files import digest, is_input, write_atomically
from runner.system.result_folders import DEFAULT_RESULT_FOLDERS, LEDGER
from runner.system.secret_files import fit_to_write

_IS_INPUT = "is part of the input, which is never changed"
_WRITE_ELSEWHERE = "Move it, or name another place to write."

Content = str | bytes | Path
"""A Path stands for that file's content, which is copied as it is."""


class Writer:
    """Writes under one folder, each file whole or not at all.

    A file is ours if it holds results, or if the folder's ledger shows that we wrote these very
    bytes. So a file that the user has edited is theirs. The command's input is never written to.
    """

    def __init__(self, root: Path, ledger: Ledger | None = None) -> None:
        self.root = root
        own_ledger = root / LEDGER
        self._ledger = ledger or Ledger(own_ledger, root, lambda: unlisted_files(root, own_ledger))

    @classmethod
    def among_the_users_files(cls, root: Path, cache: Cache) -> Self:
        """Returns a writer whose ledger lies in the cache, for a folder that is not ours."""
        return cls(root, Ledger(cache.index / f"wrote-{digest(str(root.resolve()))}", root))

    def can_write(self, name: str) -> bool:
        """Says whether `name` is free, or is a file of ours."""
        return not self._objection(name)

    def check(self, *names: str) -> None:
        """Raises InputError if any of them cannot be written. Call it before long work."""
        for name in names:
            if objection := self._objection(name):
                raise InputError(objection, where=str(self.root / name), hint=_WRITE_ELSEWHERE)

    def check_folder(self, name: str) -> None:
        """Raises InputError if the folder `name` is the command's input, or lies within it."""
        if is_input(self.root / name):
            raise InputError(_IS_INPUT, where=str(self.root / name), hint=_WRITE_ELSEWHERE)

    def write(self, name: str, content: Content) -> None:
        """Writes a file, unless it has that content already. `name` has forward slashes."""
        path, content = self.root / name, _as_written(name, content)
        if _holds(path, content):
            return
        self.check(name)
        self.make_folder()
        if not is_place_of_results(name):
            self._ledger.add(name, content)
        write_atomically(path, content)

    def write_all(self, files: Mapping[str, Content]) -> None:
        """Writes all the files, or none of them if a file of the user's is in the way of any."""
        for name, content in files.items():
            if not _holds(self.root / name, _as_written(name, content)):
                self.check(name)
        for name, content in files.items():
            self.write(name, content)

    def make_folder(self) -> None:
        """Makes the folder. One with a default name keeps itself out of `git status`."""
        if self.root.exists():
            return
        self.check_folder(".")
        self.root.mkdir(parents=True, exist_ok=True)
        if self.root.name in DEFAULT_RESULT_FOLDERS:
            write_atomically(self.root / ".gitignore", "*\n")

    def remove(self, name: str) -> None:
        """Removes that file, or the files under that folder, as far as they are ours."""
        place = self.root / name
        innermost_first = [*sorted(place.rglob("*"), reverse=True), place]
        for path in innermost_first:
            if path.is_dir() and not path.is_symlink():
                if not any(path.iterdir()):
                    path.rmdir()
            elif self.can_write(path.relative_to(self.root).as_posix()):
                path.unlink(missing_ok=True)

    def rename(self, name: str, new_name: str) -> None:
        self.check(name, new_name)
        (self.root / name).rename(self.root / new_name)

    def _objection(self, name: str) -> str:
        """Says why `name` must not be written. It is empty if nothing speaks against it."""
        path, relative = self.root / name, PurePosixPath(name)
        if relative.is_absolute() or ".." in relative.parts:
            return "lies outside the folder that is being written"
        if any(parent.exists() and not parent.is_dir() for parent in path.parents):
            return "would lie within a file, and not a folder"
        if is_input(path):
            return _IS_INPUT
        if not path.exists() and not path.is_symlink():
            return ""
        is_plain_file = path.is_file() and not path.is_symlink()
        if is_plain_file and (holds_results(self.root, name) or self._ledger.lists(name)):
            return ""
        return "was not written by tfmatrix, or has been edited since, and would be replaced"


class OutputFile:
    """One file that the user has named for us to write."""

    def __init__(self, path: Path, cache: Cache) -> None:
        """Raises InputError if it may not be written. Read the command's input first."""
        self._name = path.name
        self._writer = Writer.among_the_users_files(path.parent, cache)
        if path.is_dir():
            raise InputError("is a folder, and a file is needed", where=str(path))
        self._writer.check(self._name)

    def write(self, content: Content) -> None:
        self._writer.write(self._name, content)


def _as_written(name: str, content: Content) -> bytes | Path:
    if isinstance(content, Path):
        return content
    return fit_to_write(name, content.encode() if isinstance(content, str) else content)


def _holds(path: Path, content: bytes | Path) -> bool:
    """Says whether the file exists with exactly that content."""
    if not path.is_file():
        return False
    if isinstance(content, Path):
        return filecmp.cmp(path, content, shallow=False)
    return path.stat().st_size == len(content) and path.read_bytes() == content
