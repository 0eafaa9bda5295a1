"""Installed folders in the cache. One counts as built while it has every file that its build left."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from runner.domain.axes import Platform
from runner.environments import conda
from runner.environments.budget import Item, in_use, layers_first
from runner.environments.provisioner import Provisioner
from runner.system import leases
from runner.system.cache import Cache, recall, remember
from runner.system.files import digest, remove_tree, tree_size

_SIZE = ".tfmatrix-size"
_CONTENTS = ".tfmatrix-contents"
# No run needs these, and C headers are two thirds of TensorFlow's files.
_UNCHECKED = ("__pycache__", "include", "share")


def is_built(cache: Cache, name: str) -> bool:
    return is_intact(cache.prefixes / name)


def is_intact(folder: Path) -> bool:
    """Takes milliseconds, so it can be asked after every run that failed."""
    contents = recall(folder / _CONTENTS, dict[str, set[str]])
    try:
        return contents is not None and all(
            names <= set(os.listdir(f"{folder}/{at}")) for at, names in contents.items()
        )
    except OSError:
        return False


@contextlib.contextmanager
def prefix(
    provisioner: Provisioner, name: str, build: Callable[[Path], int | None]
) -> Iterator[Path]:
    """Builds the folder unless it is intact, and keeps it from eviction meanwhile.

    `build` returns the folder's size where most of its files belong to another.
    """
    folder = provisioner.cache.prefixes / name
    with in_use(provisioner, name):
        with leases.lock(provisioner.cache.lease(f"{name}.build"), provisioner.cancellation):
            if not is_built(provisioner.cache, name):
                remove_tree(folder)
                try:
                    remember(folder / _SIZE, build(folder) or tree_size(folder))
                    remember(folder / _CONTENTS, _contents(folder))
                except Exception:
                    if not provisioner.cancellation.requested:
                        remove_tree(folder)
                    raise
        yield folder


def conda_prefix(
    provisioner: Provisioner, kind: str, packages: conda.Packages, platform: Platform
) -> contextlib.AbstractContextManager[Path]:
    return prefix(
        provisioner,
        f"{kind}-{digest(packages)}",
        lambda folder: conda.install(provisioner, packages, platform, folder),
    )


def inventory(cache: Cache) -> list[Item]:
    folders = cache.prefixes.iterdir() if cache.prefixes.is_dir() else ()
    return layers_first(
        Item(
            folder.name,
            recall(folder / _SIZE, int) or tree_size(folder),
            functools.partial(_remove, folder),
        )
        for folder in folders
    )


def _contents(folder: Path) -> dict[str, list[str]]:
    contents = {}
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name not in _UNCHECKED]
        contents[os.path.relpath(parent, folder)] = folders + files
    return contents


def _remove(folder: Path) -> None:
    (folder / _CONTENTS).unlink(missing_ok=True)
    remove_tree(folder)
