"""Defines what the pool asks of a back end.

A `Backend` builds an `Environment` from a lock. An environment starts the harness, and the pool
talks to that over a `Channel`.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Protocol, runtime_checkable

from msgspec import Struct

from runner.backends.gpus import Gpu, GpuSearch
from runner.domain.axes import BackendName, Cell, Platform
from runner.domain.case import Data
from runner.domain.environment import Lock
from runner.environments.budget import Item
from runner.environments.prefixes import Watch
from runner.environments.provisioner import Provisioner
from runner.environments.wheel_building import Builder


class Limits(Struct, frozen=True):
    """What one run may take: bytes of memory, and a number of processes."""

    memory: int
    processes: int


class Host(Struct, frozen=True):
    """The machine on which a back end's cells run."""

    platform: Platform
    identity: str
    """A digest that tells this machine from others. Observations are reused only on the same."""
    processor: str
    cores: int
    memory: int


class Channel(Protocol):
    """A running harness."""

    paths: dict[str, str]
    """The paths that it sees, each with what results show in its place."""

    def provide_data(self, data: Data) -> None:
        """Puts a data set where the harness looks for it, unless it is there."""

    def exchange(self, request: bytes) -> bytes:
        """Sends a line and returns a line. It returns nothing if the harness is gone."""

    def kill(self) -> None:
        """Breaks off an exchange. It may be called from any thread."""

    def close(self) -> str:
        """Removes its processes or container. Returns what is known of why the harness ended."""


class Environment(Protocol):
    """A built environment, which is safe from eviction."""

    def start(self, limits: Limits, gpu: Gpu | None) -> Channel:
        """Starts a harness."""

    def open_terminal(
        self, limits: Limits, gpu: Gpu | None, job: bytes, data: Sequence[Data]
    ) -> int:
        """Runs the job's `command` on our own terminal or pipes, and returns its exit status."""


@runtime_checkable
class WritableEnvironment(Protocol):
    """An environment whose files a script can change."""

    watch: Watch


class Backend(Protocol):
    """Builds and keeps environments."""

    name: BackendName
    host: Host
    announcement: str
    """What the user is told before the first run."""
    description: str
    """What `doctor` says of it."""
    builder: Builder
    disk_per_byte: float
    """How much disk a build takes at its peak, for each byte that it installs."""

    def find_gpus(self) -> GpuSearch:
        """Returns the cards that a run can be given."""

    def inventory(self) -> list[Item]:
        """Lists what it keeps on disk, in the order in which it can be removed."""

    def remove_orphans(self) -> None:
        """Ends whatever is still running of commands that have died."""

    def remove_unfinished(self) -> None:
        """Removes what builds that were broken off have left on disk."""

    def prepare_export(self, provisioner: Provisioner) -> None:
        """Makes what an exported folder needs where no image registry can be reached."""

    def item_name(self, lock: Lock) -> str:
        """Returns what the inventory calls the lock's environment."""

    def is_built(self, lock: Lock) -> bool:
        """Says whether the lock's environment is there."""

    def provide(
        self, provisioner: Provisioner, lock: Lock, cell: Cell
    ) -> AbstractContextManager[Environment]:
        """Builds the environment unless it is there, and keeps it from eviction meanwhile.

        It also serves the cells that differ from `cell` only in mode and variables. Raises
        ChangedError if a part has changed since its build. The next call then builds that part.
        """
