"""Walks a folder of the user's, following its links, and says what each entry is.

`walk` yields an `Entry` for every file, and for everything that cannot be copied as one. The
caller decides whether that is left out or refused.
"""

import os
from collections.abc import Callable, Iterator
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from runner.domain.errors import InputError


class Kind(Enum):
    FILE = auto()
    EMPTY_FOLDER = auto()
    CIRCULAR_LINK = auto()
    BROKEN_LINK = auto()
    SPECIAL = auto()
    """A socket, a pipe or a device."""


class Entry(NamedTuple):
    name: str
    """Its path from the folder that is walked."""
    path: Path
    kind: Kind


Skip = Callable[[str, Path], bool]


def walk(root: Path, most_entries: int, skip: Skip | None = None) -> Iterator[Entry]:
    """Yields the entries under `root`: a folder's files by name, and then its folders by name.

    What `skip` accepts, given its name and path, is neither yielded nor entered. Links can make a
    small tree look enormous, so this raises InputError after `most_entries` entries.
    """
    return _Walk(root, most_entries, skip).entries_of(root, "", [root.resolve()], in_link=False)


class _Walk:
    def __init__(self, root: Path, most_entries: int, skip: Skip | None) -> None:
        self._root = root
        self._most_entries = most_entries
        self._skip = skip
        self._count = 0
        self._on_a_cycle: set[Path] = set()

    def entries_of(
        self, folder: Path, prefix: str, way: list[Path], *, in_link: bool
    ) -> Iterator[Entry]:
        """Yields a folder's entries. `way` holds the real paths from the root to this folder."""
        children = self._children(folder)
        if prefix and not children:
            yield Entry(prefix.rstrip("/"), folder, Kind.EMPTY_FOLDER)
        subfolders = []
        for child in children:
            name, path = prefix + child.name, folder / child.name
            if self._skip and self._skip(name, path):
                continue
            if kind := _kind_unless_folder(child):
                yield Entry(name, path, kind)
            else:
                subfolders.append((name, path))
        for name, path in subfolders:
            is_link = path.is_symlink()
            target = path.resolve() if is_link else way[-1] / path.name
            if is_link and self._is_circular(target, way, in_link):
                yield Entry(name, path, Kind.CIRCULAR_LINK)
            else:
                inner_way = [*way, target]
                yield from self.entries_of(path, f"{name}/", inner_way, in_link=in_link or is_link)

    def _is_circular(self, target: Path, way: list[Path], in_link: bool) -> bool:
        """Says whether a link to `target` leads back to a folder on the way to that link."""
        for depth, folder in enumerate(way):
            if folder.is_relative_to(target):
                self._on_a_cycle.update(way[depth:])
                return True
        # N folders that link to each other can be crossed in N! orders, none of which repeats a
        # folder. So a folder that is known to be on a cycle is reached by one link at the most.
        return in_link and target in self._on_a_cycle

    def _children(self, folder: Path) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(folder) as listing:
                children = sorted(listing, key=lambda child: child.name)
        except OSError as error:
            raise InputError(f"cannot be read ({error.strerror})", where=str(folder)) from error
        self._count += len(children)
        if self._count > self._most_entries:
            message = f"holds more than {self._most_entries:,} files and folders"
            raise InputError(message, where=str(self._root), hint=f"Some are in {folder}.")
        return children


def _kind_unless_folder(child: os.DirEntry[str]) -> Kind | None:
    try:
        if child.is_file():
            return Kind.FILE
        if child.is_dir():
            return None
    except OSError:  # Such as a link that leads to itself.
        return Kind.BROKEN_LINK
    return Kind.SPECIAL if os.path.exists(child.path) else Kind.BROKEN_LINK


def refusal(entry: Entry) -> InputError:
    """Returns the error for a link or a special file in a folder that must be copied whole."""
    where = str(entry.path)
    if entry.kind is Kind.CIRCULAR_LINK:
        hint = "Link to what the script needs."
        return InputError("is a link to a folder that holds it", where=where, hint=hint)
    if entry.kind is Kind.BROKEN_LINK:
        target = entry.path.readlink()
        return InputError(f"is a link to {target}, which does not exist", where=where)
    return InputError("is neither a file nor a folder", where=where)
