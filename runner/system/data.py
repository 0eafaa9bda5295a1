"""Large files that runs read. They are never held in memory, and are read again only when they have changed."""

import hashlib
import os
import shutil
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from runner.domain.case import Data
from runner.domain.errors import InputError
from runner.system.cache import Cache, recall, remember
from runner.system.files import digest, note_input, remove_tree

MAX_FILES = 1_000_000
_CHUNK = 2**20
_CLOCK_TICK = 0.05
"""Two writes within one tick of the file system's clock leave the same time on a file."""


def data_at(name: str, path: Path, cache: Cache) -> Data:
    """The file or folder at `path`, to appear as `name` in the working folder of a run."""
    note_input(path)
    path = path.resolve()
    files = files_in(path)
    stamp = _stamp(files.values())
    kept = cache.index / f"data-{digest(os.fsencode(path))}"
    known = recall(kept, tuple[str, str])
    if known is None or known[0] != stamp:
        time.sleep(_CLOCK_TICK)
        known = (
            stamp,
            digest([(os.fsencode(inner), _sha256(file)) for inner, file in files.items()]),
        )
        remember(kept, known)
    return Data(name, path, digest=known[1], stamp=stamp)


def files_in(path: Path) -> dict[str, Path]:
    """Each file by its path within the folder, with links followed. A lone file has the empty name."""
    if path.is_file():
        return {"": path}
    if not path.is_dir():
        raise InputError(
            "is neither a file nor a folder" if path.exists() else "does not exist", where=str(path)
        )
    files = {}
    for parent, folders, names in os.walk(path, followlinks=True, onerror=_refuse):
        check_not_circular(Path(parent), path)
        folders.sort()
        for file in (Path(parent, name) for name in sorted(names)):
            if not file.exists():
                raise InputError(
                    f"is a link to {file.readlink()}, which does not exist", where=str(file)
                )
            if file.is_file():
                files[file.relative_to(path).as_posix()] = file
        if len(files) > MAX_FILES:
            raise InputError(f"holds more than {MAX_FILES:,} files", where=str(path))
    if not files:
        raise InputError("holds no file", where=str(path))
    return files


def check_not_circular(inner: Path, folder: Path) -> None:
    way = (folder / part for part in inner.relative_to(folder).parents)
    if inner.is_symlink() and any(outer.resolve().is_relative_to(inner.resolve()) for outer in way):
        raise InputError(
            "is a link to a folder that holds it",
            where=str(inner),
            hint="Link to what the script needs.",
        )


def as_archive(data: Data, folder: str) -> Iterator[bytes]:
    """A tar archive, in pieces, that unpacks read-only under `folder`."""
    import tarfile

    for name, file in _files_to_send(data):
        entry = tarfile.TarInfo(f"{folder}/{name}")
        entry.size, entry.mode = file.stat().st_size, 0o444
        yield entry.tobuf()
        with file.open("rb") as content:
            yield from iter(lambda: content.read(_CHUNK), b"")
        if padding := -entry.size % tarfile.BLOCKSIZE:
            yield bytes(padding)
    yield bytes(2 * tarfile.BLOCKSIZE)


class DataCopies:
    """A native session's copies of the data. A link would let a script write to the user's own files."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._stamps: dict[str, str] = {}

    def provide(self, data: Data) -> None:
        """Copies it once, and again if a script has changed the copy, as one that runs as root can."""
        place = self._folder / data.digest
        if self._stamps.get(data.digest) == _stamp(_entries(place)):
            return
        if place.is_dir():
            remove_tree(place)
        place.unlink(missing_ok=True)
        for name, file in _files_to_send(data):
            (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, self._folder / name)
        for entry in _entries(place):
            entry.chmod(0o555 if entry.is_dir() else 0o444)
        self._stamps[data.digest] = _stamp(_entries(place))


def _files_to_send(data: Data) -> Iterator[tuple[str, Path]]:
    """In a session the data lies under its digest. A result must never stand for other bytes than those."""
    files = files_in(data.path)
    yield from ((f"{data.digest}/{name}".rstrip("/"), file) for name, file in files.items())
    if _stamp(files.values()) != data.stamp:
        raise InputError(
            "has changed since this command began",
            where=str(data.path),
            hint="Run the command again.",
        )


def _entries(place: Path) -> list[Path]:
    return [entry for entry in (place, *sorted(place.rglob("*"))) if entry.exists()]


def _stamp(paths: Iterable[Path]) -> str:
    """The time of the last change of status is in it, since no program can set that back."""
    statuses = ((os.fsencode(path), path.stat()) for path in paths)
    return digest(
        [(name, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in statuses]
    )


def _sha256(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror})", where=str(path)) from error


def _refuse(error: OSError) -> None:
    raise InputError(f"cannot be read ({error.strerror})", where=str(error.filename))
