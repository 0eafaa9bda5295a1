"""Clears up after commands that were killed, and frees the disk on request.

Each command has an owner mark, which all its processes, containers and scratch folders bear.
"""

import contextlib
import functools
import uuid
from collections.abc import Iterator
from pathlib import Path

from runner.backends.native import scratch_parent, scratch_prefix
from runner.environments.budget import Item, remove_unless_in_use
from runner.environments.provisioner import OWNER_VARIABLE, kill_marked
from runner.pool.machine import Machine
from runner.system import leases
from runner.system.cache import Cache
from runner.system.cancel import Cancellation
from runner.system.files import remove_tree, tree_size


@contextlib.contextmanager
def ownership(cache: Cache) -> Iterator[str]:
    """Yields a new owner mark.

    A file of that name is locked while the command lives, and removed if it ends well. So a file
    that nobody has locked tells of a command that died.
    """
    owner = uuid.uuid4().hex[:12]
    path = cache.runs / f"{owner}.run"
    with (
        leases.lock(cache.lease("runs"), Cancellation(), shared=True),
        contextlib.ExitStack() as held,
    ):
        # Otherwise `remove_orphans` could find the file after it is made and before it is locked.
        with leases.lock(cache.lease("sweep"), Cancellation()):
            held.enter_context(leases.lock(path, Cancellation()))
        yield owner
        path.unlink(missing_ok=True)


def remove_orphans(machine: Machine) -> int:
    """Removes the processes and folders of dead commands. Returns how many commands those were."""
    cache = machine.cache
    with leases.lock(cache.lease("sweep"), Cancellation()):
        dead = [path for path in cache.runs.glob("*.run") if _is_free(path)]
        if not dead:
            return 0
        for owner in (path.stem for path in dead):
            kill_marked(OWNER_VARIABLE, owner)
            scratch = [
                *scratch_parent().glob(f"{scratch_prefix(owner)}*"),
                *cache.runs.glob(f"{owner}*"),
            ]
            for folder in filter(Path.is_dir, scratch):
                remove_tree(folder)
        for path in dead:
            path.unlink()
        return len(dead)


def cleanable(machine: Machine) -> list[Item]:
    """Lists all that `clean` frees, in the order in which it can go."""
    cache = machine.cache
    items = machine.inventory()
    for folder in (
        cache.downloads,
        cache.wheels,
        cache.observations,
        cache.locks,
        cache.index,
        cache.logs,
    ):
        if folder.exists():
            size = tree_size(folder, unshared_only=True)
            items.append(Item(folder.name, size, functools.partial(remove_tree, folder)))
    return items


def clean(machine: Machine) -> Iterator[tuple[Item, bool]]:
    """Frees the cache, but for what is in use. Yields each item, and whether it was removed."""
    remove_orphans(machine)
    for backend in machine.working():
        backend.remove_orphans()
        backend.remove_unfinished()
    with_own_lease = {item.name for item in machine.inventory()}
    for item in cleanable(machine):
        # The other folders are in use as long as any command runs, which the lease "runs" tells.
        lease = item.name if item.name in with_own_lease else "runs"
        yield item, remove_unless_in_use(machine.cache, item._replace(name=lease))


def _is_free(path: Path) -> bool:
    with leases.try_lock(path) as held:
        return held
