"""What the engine asks of a back end: provide an environment, and start the harness in it."""

from contextlib import AbstractContextManager
from typing import Protocol

from msgspec import Struct

from runner.backends.gpus import Gpu
from runner.environments.provisioner import Provisioner
from runner.model.axes import BackendName, Cell, Platform
from runner.model.environment import Lock, Recipe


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

    def exchange(self, request: bytes) -> bytes:
        """Sends a line and returns a line, or nothing if the harness is gone."""

    def kill(self) -> None:
        """May be called from any thread."""

    def close(self) -> str:
        """Leaves no process or container. Returns what is known of why the harness ended, if it did by itself."""


class Environment(Protocol):
    def start(self, limits: Limits, gpu: Gpu | None) -> Channel: ...


class Backend(Protocol):
    name: BackendName
    host: Host

    def disk_needed(self, recipe: Recipe) -> int:
        """An estimate, at the peak of a build."""

    def is_built(self, lock: Lock) -> bool: ...

    def provide(self, provisioner: Provisioner, lock: Lock, cell: Cell) -> AbstractContextManager[Environment]:
        """The environment also serves the cells that differ from `cell` only in mode and variables."""
