"""What the pool asks of a back end: provide an environment, and start the harness in it."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Protocol, runtime_checkable

from msgspec import Struct

from runner.backends.gpus import Gpu, GpuSearch
from runner.domain.axes import BackendName, Cell, Platform
from runner.domain.case import Data
from runner.domain.environment import Lock
from runner.environments.budget import Item
from runner.environments.provisioner import Provisioner
from runner.environments.wheel_building import Builder


class Limits(Struct, frozen=True):
    memory: int
    processes: int


class Host(Struct, frozen=True):
    """The machine on which a back end's cells run."""

    platform: Platform
    identity: str
    processor: str
    cores: int
    memory: int


class Channel(Protocol):
    """A running harness."""

    paths: dict[str, str]
    """Its paths, and what to show in their place."""

    def provide_data(self, data: Data) -> None:
        """Puts it where the harness looks for it, unless it is there."""

    def exchange(self, request: bytes) -> bytes:
        """Sends a line and returns a line, or nothing if the harness is gone."""

    def kill(self) -> None:
        """May be called from any thread."""

    def close(self) -> str:
        """Leaves no process or container. Returns what is known of why the harness ended, if it did by itself."""


class Environment(Protocol):
    def start(self, limits: Limits, gpu: Gpu | None) -> Channel: ...

    def open_terminal(
        self, limits: Limits, gpu: Gpu | None, job: bytes, data: Sequence[Data]
    ) -> int:
        """Runs the job's `command` on this process's own terminal or pipes, and returns its exit status."""


@runtime_checkable
class WritableEnvironment(Protocol):
    """An environment whose files a script can change."""

    def find_change(self) -> str:
        """Says what has changed since the build. Returns "" if nothing has."""


class Backend(Protocol):
    name: BackendName
    host: Host
    announcement: str
    """What the user is told before the first run."""
    description: str
    builder: Builder
    disk_per_byte: float
    """How much disk a build takes at its peak, for each byte that it installs."""

    def find_gpus(self) -> GpuSearch:
        """The cards that a run can be given."""

    def inventory(self) -> list[Item]:
        """What it keeps on disk, in the order in which it can be removed."""

    def remove_orphans(self) -> None:
        """What runs that died have left going."""

    def remove_unfinished(self) -> None:
        """What builds that were broken off have left on disk."""

    def prepare_export(self, provisioner: Provisioner) -> None:
        """Makes what an exported folder needs where no image registry can be reached."""

    def item_name(self, lock: Lock) -> str:
        """What the inventory calls the lock's environment."""

    def is_built(self, lock: Lock) -> bool: ...

    def provide(
        self, provisioner: Provisioner, lock: Lock, cell: Cell
    ) -> AbstractContextManager[Environment]:
        """The environment also serves the cells that differ from `cell` only in mode and variables."""
