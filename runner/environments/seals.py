"""Notices when an installed folder is no longer as its build left it.

A native script can write to its environment, and file modes do not stop root. The files are hard
links, shared with the download cache and with other environments, so one write can change many.

A `Seal` lists the size and the modification time of every file after the build. Comparing a folder
with its seal takes some tens of milliseconds. `altered_packages` is the slow and thorough check,
which compares contents with the hashes that the packages came with, before a seal is made.
"""

import base64
import csv
import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
from msgspec import Struct
from packaging.utils import canonicalize_name

from runner.system.cache import recall

Listing = dict[str, tuple[int, int]]
"""The size and the modification time (in nanoseconds) of files, by their path in a folder."""

KERNEL_CACHE = "jit-cache"
"""The folder of a release in which NVIDIA's driver keeps the kernels that it has compiled."""

# Ordinary runs write bytecode and kernels. No run reads manuals or C headers, and the headers are
# two thirds of TensorFlow's files.
_UNCHECKED_FOLDERS = frozenset(("__pycache__", KERNEL_CACHE, "include", "share"))
_OUR_NOTES = ".tfmatrix-"
_A_FOLDER = (-1, 0)  # A folder's own size and time change whenever bytecode is written in it.
_NANOSECONDS = 10**9


class Seal(Struct, frozen=True):
    """What a folder held when its build ended."""

    build: str
    """Tells this build of the folder from any other."""
    files: Listing

    def find_change(self, folder: Path) -> str:
        """Names a file that was changed, added or deleted. Returns "" if there is none."""
        now = list_files(folder)
        if now == self.files:
            return ""
        for path, state in sorted(now.items()):
            if path not in self.files:
                return f"{_shown(path)} was added"
            if not _is_same(self.files[path], state):
                return f"{_shown(path)} was changed"
        deleted = self.files.keys() - now.keys()
        return f"{_shown(min(deleted))} was deleted" if deleted else ""


def list_files(folder: Path) -> Listing:
    """Lists the files and folders that matter to a run. Links are not followed."""
    listing: Listing = {}
    unvisited = [""]
    while unvisited:
        parent = unvisited.pop()
        try:
            # With a descriptor, the system does not look up the whole path again for each file.
            descriptor = os.open(f"{folder}/{parent}", os.O_RDONLY)
        except OSError:
            continue
        try:
            for entry in os.scandir(descriptor):
                if not entry.is_dir(follow_symlinks=False):
                    status = entry.stat(follow_symlinks=False)
                    listing[parent + entry.name] = (status.st_size, status.st_mtime_ns)
                elif entry.name not in _UNCHECKED_FOLDERS:
                    listing[parent + entry.name] = _A_FOLDER
                    # lib2to3 keeps its parsed grammar beside its source.
                    if entry.name != "lib2to3":
                        unvisited.append(f"{parent}{entry.name}/")
        except OSError:
            pass  # Something is deleting files. What the listing now lacks shows that.
        finally:
            os.close(descriptor)
    return {path: state for path, state in listing.items() if not path.startswith(_OUR_NOTES)}


def altered_packages(folder: Path, paths: Iterable[str]) -> set[str]:
    """Returns the packages that own any of these files, and came with other contents for it."""
    # Several packages may ship one path, and any of them may have been the last to write it.
    owners: dict[str, dict[str, str]] = defaultdict(dict)
    for package, path, sha256 in (*_hashes_of_wheels(folder), *_hashes_of_conda_packages(folder)):
        owners[path][package] = sha256
    altered: set[str] = set()
    for path in paths:
        if path in owners and _sha256(folder / path) not in owners[path].values():
            altered.update(owners[path])
    return altered


def _hashes_of_wheels(folder: Path) -> Iterator[tuple[str, str, str]]:
    """Yields the package, the path and the hash of each file that a wheel's RECORD lists."""
    if (folder / "conda-meta").is_dir():
        return  # conda edits files after it has installed a wheel, and keeps hashes of its own.
    for record in folder.glob("lib/python*/site-packages/*.dist-info/RECORD"):
        package = canonicalize_name(record.parent.name.partition("-")[0])
        site_packages = record.parents[1].relative_to(folder)
        for row in csv.reader(record.read_text(encoding="utf-8", errors="replace").splitlines()):
            # A hash is 32 bytes in base64, without the padding.
            if len(row) > 1 and row[1].startswith("sha256=") and len(row[1]) == len("sha256=") + 43:
                sha256 = base64.urlsafe_b64decode(row[1].removeprefix("sha256=") + "==").hex()
                yield package, f"{site_packages}/{row[0]}", sha256


class _CondaFile(Struct):
    path: str = msgspec.field(name="_path")
    path_type: str = ""
    sha256: str = ""
    sha256_in_prefix: str = ""
    """The hash of a file into which the installer has written the folder's own path."""


class _CondaFiles(Struct):
    paths: list[_CondaFile]


class _CondaRecord(Struct):
    name: str
    paths_data: _CondaFiles


def _hashes_of_conda_packages(folder: Path) -> Iterator[tuple[str, str, str]]:
    """Yields the package, the path and the hash of each file that conda's records list."""
    for note in folder.glob("conda-meta/*.json"):
        record = recall(note, _CondaRecord)
        if record is None:
            continue
        for file in record.paths_data.paths:
            if file.path_type == "hardlink" and file.sha256:
                yield record.name, file.path, file.sha256_in_prefix or file.sha256


def _sha256(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""


def _is_same(sealed: tuple[int, int], now: tuple[int, int]) -> bool:
    """Says whether a file still has its sealed size and time.

    A cache that has been through an archive may have lost the fractions of its seconds.
    """
    size, modified = sealed
    return now in (sealed, (size, modified - modified % _NANOSECONDS))


def _shown(path: str) -> str:
    return path.rpartition("/site-packages/")[2]
