"""Keeps our environments and images within a disk budget, by evicting the least recently used."""

import contextlib
import functools
import os
import shutil
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from runner.domain.environment import LAYER_MARK
from runner.domain.errors import MachineError
from runner.domain.sizes import format_size
from runner.environments.provisioner import Provisioner
from runner.system import leases
from runner.system.cache import Cache
from runner.system.files import remove_tree, tree_size

_SHARE_OF_FREE_DISK = 0.75
_LARGEST_DEFAULT = 50_000_000_000


class Item(NamedTuple):
    name: str
    size: int
    remove: Callable[[], None]


@contextlib.contextmanager
def in_use(provisioner: Provisioner, name: str) -> Iterator[None]:
    """No run, this or another, evicts the item meanwhile."""
    with leases.lock(provisioner.cache.lease(name), provisioner.cancellation, shared=True):
        os.utime(provisioner.cache.lease(name))
        yield


def remove_unless_in_use(cache: Cache, item: Item) -> bool:
    with leases.try_lock(cache.lease(item.name)) as held:
        if held:
            item.remove()
        return held


def layers_first(items: Iterable[Item]) -> list[Item]:
    """Puts layers before the rest, and makes a release take its layers with it, since they keep its files on disk.

    Whoever uses a layer holds its release too, so the layers of a release that can go are not in use.
    """
    ordered = sorted(items, key=lambda item: LAYER_MARK not in item.name)

    def remove(release: Item) -> None:
        for item in ordered:
            if item is release or item.name.startswith(release.name + LAYER_MARK):
                item.remove()

    return [item._replace(remove=functools.partial(remove, item)) for item in ordered]


def default_limit(cache: Cache, used: int) -> int:
    return min(
        _LARGEST_DEFAULT, int((shutil.disk_usage(cache.root).free + used) * _SHARE_OF_FREE_DISK)
    )


class Budget:
    def __init__(
        self,
        cache: Cache,
        limit: int | None,
        inventory: Callable[[], list[Item]],
        notify: Callable[[str], object],
        release_idle: Callable[[], None] = lambda: None,
    ) -> None:
        """`release_idle` is called while a build waits for room, to let go of environments that are only kept warm."""
        self._cache = cache
        self._limit = limit
        self._inventory = inventory
        self._notify = notify
        self._release_idle = release_idle
        self._downloads_must_go = False
        self._guard = threading.Lock()
        self._reserved = 0
        self._holders = 0

    @contextlib.contextmanager
    def holding(self, provisioner: Provisioner, size: int) -> Iterator[Callable[[], None]]:
        """Makes room for `size` more bytes. Yields what to call once they are written, and so in the inventory."""
        while not self._admit(size):
            self._release_idle()
            provisioner.cancellation.sleep(0.5)
        unwritten = [size]

        def written() -> None:
            with self._guard:
                self._reserved -= unwritten.pop() if unwritten else 0

        try:
            if size:
                self._remove_downloads_if_due(provisioner)
            yield written
        finally:
            written()
            with self._guard:
                self._holders -= 1

    def _admit(self, size: int) -> bool:
        with self._guard:
            if size and not self._make_room(size):
                if self._holders:
                    return False  # Their environments can be evicted when their cells are done.
                self._check_disk(size)
            self._reserved += size
            self._holders += 1
            return True

    def _make_room(self, size: int) -> bool:
        items = sorted(self._inventory(), key=self._last_use)
        used = sum(item.size for item in items)
        if self._limit is None:
            self._limit = default_limit(self._cache, used)
        spare = self._limit - used - self._reserved - size
        evicted = False
        for item in items:
            if spare < 0 and remove_unless_in_use(self._cache, item):
                self._notify(
                    f"Evicted {item.name} ({format_size(item.size)}) to stay within the disk budget."
                )
                spare += item.size
                evicted = True
        # Prefixes are hard links into the downloads, so evicting one frees nothing until those go too.
        is_tight = evicted or spare < self._limit / 4
        if is_tight and tree_size(self._cache.downloads, unshared_only=True) > max(spare, 0):
            self._downloads_must_go = True
        return spare >= 0

    def _remove_downloads_if_due(self, provisioner: Provisioner) -> None:
        """Waits for the builds that are reading them, and so must not be called with the guard held."""
        if self._downloads_must_go:
            self._downloads_must_go = False
            with leases.lock(self._cache.lease("downloads"), provisioner.cancellation):
                remove_tree(self._cache.downloads)

    def _check_disk(self, size: int) -> None:
        free = shutil.disk_usage(self._cache.root).free
        if free < size:
            message = f"the disk is too full: about {format_size(size)} is needed, and {format_size(free)} is free"
            raise MachineError(message, hint="Free some, or move TFMATRIX_CACHE.")
        self._notify(
            f"One environment alone needs about {format_size(size)}, which takes us over the disk budget."
        )

    def _last_use(self, item: Item) -> float:
        lease = self._cache.lease(item.name)
        return lease.stat().st_mtime if lease.exists() else 0.0
