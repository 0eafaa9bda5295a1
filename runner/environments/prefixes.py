"""Builds and keeps prefixes: the folders in the cache that hold a Python, CUDA or an environment.

A `Prefix` is a built folder with its seal, by which any later change to it is noticed. A `Watch`
looks for such changes while scripts run.
"""

import contextlib
import functools
import os
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from runner.domain.axes import Platform
from runner.domain.errors import MachineError
from runner.environments import conda
from runner.environments.budget import Item, in_use, layers_first
from runner.environments.provisioner import Provisioner
from runner.environments.seals import Listing, Seal, altered_packages, list_files
from runner.environments.tripwire import Tripwire
from runner.system import leases
from runner.system.cache import Cache, recall, remember
from runner.system.files import digest, remove_tree, tree_size

_SIZE = ".tfmatrix-size"
_SEAL = ".tfmatrix-seal"
_NAMES = ".tfmatrix-contents"
"""What a folder has in place of a seal if an earlier version built it: only its files' names."""

Install = Callable[[Path], int | None]
"""Fills a folder. It returns the folder's own size if most of its files belong to another."""


class ChangedError(MachineError):
    """A prefix is no longer as it was built. The message names a file that differs."""


class Prefix(Struct, frozen=True):
    """A built folder, and what it held when its build ended."""

    folder: Path
    seal: Seal

    def find_change(self) -> str:
        """Says what has changed since the build. Returns "" if nothing has."""
        change = self.seal.find_change(self.folder)
        if change:
            return change
        # Another command may have found a change before we could, and built the folder again.
        current = recall(self.folder / _SEAL, _BuildOnly)
        return "" if current and current.build == self.seal.build else "it was built again"


class Watch:
    """Looks for changes in some prefixes again and again, as cheaply as it can."""

    def __init__(self, watched: Sequence[Prefix]) -> None:
        self._watched = watched
        self._tripwire = Tripwire()
        self._checks = 0
        self._was_unchanged = False
        """Whether a whole check has passed since the tripwire was last reset."""

    def is_surely_unchanged(self) -> bool:
        """Says at once whether a check can be skipped. Any thread may call it."""
        # In this order, so that an event is not missed while `find_change` resets the tripwire.
        return self._tripwire.is_quiet() and self._was_unchanged

    def find_change(self) -> str:
        """Checks every file, and says what has changed. One thread at a time may call it."""
        self._was_unchanged = False
        self._checks += 1
        if self._checks == 2:  # Setting it costs about one check, which a single run would waste.
            paths = []
            for watched in self._watched:
                paths += [f"{watched.folder}/{path}" for path in ("", *watched.seal.files)]
            self._tripwire.set(paths)
        self._tripwire.reset()
        for watched in self._watched:
            if change := watched.find_change():
                return change
        self._was_unchanged = True
        return ""

    def close(self) -> None:
        self._tripwire.close()


class _BuildOnly(Struct):
    """Reads a seal without its long list of files."""

    build: str


def is_built(cache: Cache, name: str) -> bool:
    """Says whether the folder's build has finished. It does not look for later changes."""
    folder = cache.prefixes / name
    return (folder / _SEAL).exists() or (folder / _NAMES).exists()


@contextlib.contextmanager
def prefix(
    provisioner: Provisioner, name: str, install: Install, below: Prefix | None = None
) -> Iterator[Prefix]:
    """Builds the folder unless it is there, and keeps it from eviction meanwhile.

    `below` is the release whose files `install` links into a layer. If the folder has changed since
    its build, this marks it as unbuilt and raises ChangedError, so that the next call builds it.
    """
    cache = provisioner.cache
    folder = cache.prefixes / name
    with in_use(provisioner, name):
        with leases.lock(cache.lease(f"{name}.build"), provisioner.cancellation):
            if is_built(cache, name):
                seal = _checked_seal(folder)
            else:
                seal = _build(provisioner, folder, install, below)
        yield Prefix(folder, seal)


def conda_prefix(
    provisioner: Provisioner, kind: str, packages: conda.Packages, platform: Platform
) -> contextlib.AbstractContextManager[Prefix]:
    """Like `prefix`, for packages from conda-forge. `kind` begins the folder's name."""
    install = functools.partial(conda.install, provisioner, packages, platform)
    return prefix(provisioner, f"{kind}-{digest(packages)}", install)


def inventory(cache: Cache) -> list[Item]:
    """Lists the prefixes, finished or not, in the order in which they can be removed."""
    items = []
    for folder in cache.prefixes.iterdir() if cache.prefixes.is_dir() else ():
        size = recall(folder / _SIZE, int) or tree_size(folder)
        items.append(Item(folder.name, size, functools.partial(_remove, folder)))
    return layers_first(items)


def _checked_seal(folder: Path) -> Seal:
    """Returns the seal of a folder that is as it was built, or raises ChangedError."""
    seal = recall(folder / _SEAL, Seal)
    if seal:
        change = seal.find_change(folder)
    else:
        seal = Seal(uuid.uuid4().hex, list_files(folder))
        change = _find_change_without_a_seal(folder, seal.files)
        if not change:
            remember(folder / _SEAL, seal)
    if change:
        _mark_as_unbuilt(folder)
        raise ChangedError(change)
    return seal


def _find_change_without_a_seal(folder: Path, files: Listing) -> str:
    """Checks a folder by its files' names and contents, which saves building it again."""
    names = recall(folder / _NAMES, dict[str, list[str]]) or {}
    built: set[str] = set()
    for parent, children in names.items():
        if "lib2to3" not in parent:
            built.update(os.path.normpath(f"{parent}/{child}") for child in children)
    if built - {_SIZE} != files.keys():
        return "files were added or deleted"
    altered = altered_packages(folder, files)
    return f"files of {min(altered)} were changed" if altered else ""


def _build(provisioner: Provisioner, folder: Path, install: Install, below: Prefix | None) -> Seal:
    """Installs and seals the folder. Downloads that a script has changed are fetched again."""
    try:
        began = time.time_ns()
        files = _install(folder, install, below)
        altered = altered_packages(folder, _open_to_scripts(folder, files, began, below))
        if altered:
            provisioner.log(f"Fetching again what has changed in the cache: {sorted(altered)}\n")
            _drop_downloads(provisioner, folder, altered)
            # If these files differ from their hashes too, then the package was published so.
            files = _install(folder, install, below)
        seal = Seal(uuid.uuid4().hex, files)
        remember(folder / _SEAL, seal)
    except Exception:
        if not provisioner.cancellation.requested:
            remove_tree(folder)
        raise
    return seal


def _install(folder: Path, install: Install, below: Prefix | None) -> Listing:
    remove_tree(folder)
    remember(folder / _SIZE, install(folder) or tree_size(folder))
    files = list_files(folder)
    # The listing comes before every check of contents. Otherwise it could seal in a change that a
    # running script makes between the two.
    if below and (change := below.find_change()):
        raise ChangedError(change)
    return files


def _open_to_scripts(folder: Path, files: Listing, began: int, below: Prefix | None) -> list[str]:
    """Returns the newly installed files that a script could have changed through another link."""
    paths = []
    for path, state in files.items():
        if below and below.seal.files.get(path) == state:
            continue
        status = os.lstat(f"{folder}/{path}")
        # Two links are this folder's and the download cache's.
        is_just_fetched = status.st_nlink == 2 and status.st_mtime_ns >= began
        if status.st_nlink > 1 and not is_just_fetched:
            paths.append(path)
    return paths


def _drop_downloads(provisioner: Provisioner, folder: Path, packages: set[str]) -> None:
    if (folder / "conda-meta").is_dir():
        conda.drop_downloads(provisioner)
    else:
        provisioner.uv("dropping changed downloads", "cache", "clean", *sorted(packages))


def _mark_as_unbuilt(folder: Path) -> None:
    for name in (_NAMES, _SEAL):
        (folder / name).unlink(missing_ok=True)


def _remove(folder: Path) -> None:
    _mark_as_unbuilt(folder)  # First, in case the removal is broken off.
    remove_tree(folder)
