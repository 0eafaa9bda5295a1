"""Clears up after runs that were killed, and frees the disk on request."""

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
    """Yields the mark for all that this run starts. Its file stays locked while the run lives, and stays if it dies."""
    owner = uuid.uuid4().hex[:12]
    path = cache.runs / f"{owner}.run"
    with (
        leases.lock(cache.lease("runs"), Cancellation(), shared=True),
        contextlib.ExitStack() as held,
    ):
        # Under one lock with the sweep, which would otherwise take a file that is made but not yet locked for dead.
        with leases.lock(cache.lease("sweep"), Cancellation()):
            held.enter_context(leases.lock(path, Cancellation()))
        yield owner
        path.unlink(missing_ok=True)


def remove_orphans(machine: Machine) -> int:
    """Returns how many dead runs were cleared up after."""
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
    """In the order in which they can go."""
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
    """Yields each item, and whether it was removed. What a live run may need stays."""
    remove_orphans(machine)
    for backend in machine.working():
        backend.remove_orphans()
        backend.remove_unfinished()
    leased = {item.name for item in machine.inventory()}
    for item in cleanable(machine):
        yield (
            item,
            remove_unless_in_use(
                machine.cache, item if item.name in leased else item._replace(name="runs")
            ),
        )


def _is_free(path: Path) -> bool:
    with leases.try_lock(path) as held:
        return held
