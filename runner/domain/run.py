"""What is to be run: the plan and its settings, each run that is asked of the pool, and what the pool answers."""

from pathlib import Path

from msgspec import Struct

from runner.domain.axes import BackendName, Cell
from runner.domain.case import Case, Script
from runner.domain.environment import Lock, Recipe
from runner.domain.observation import Observation, Recording
from runner.domain.result import Cause, Device, Verdict


class Settings(Struct, frozen=True, kw_only=True):
    """What matrix.yaml says of how to run."""

    timeout: float = 120
    repeat: int = 1
    build_timeout: float = 1800
    memory: int | None = None
    processes: int = 2048
    fork: bool = True
    docker_base: str | None = None
    docker_network: str = "host"


class PlannedCell(Struct, frozen=True):
    cell: Cell
    cases: tuple[Case, ...]
    recipe: Recipe | None
    unsupported: str = ""
    """Why the cell cannot exist, on any machine."""


class Plan(Struct, frozen=True):
    cells: tuple[PlannedCell, ...]
    settings: Settings

    @property
    def cases(self) -> list[Case]:
        return list({case.name: case for planned in self.cells for case in planned.cases}.values())

    @property
    def work(self) -> list[tuple[Script, Cell]]:
        return [
            (script, planned.cell)
            for planned in self.cells
            for case in planned.cases
            for script in case.scripts
        ]


class Options(Struct, frozen=True, kw_only=True):
    """What the command line says of how to run. It overrides matrix.yaml and the cases' headers."""

    backend: BackendName | None = None
    """None is `auto`."""
    jobs: int | None = None
    repeat: int | None = None
    timeout: float | None = None
    fresh: bool = False
    fork: bool = True
    keep_files: bool = False
    budget: int | None = None


class Run(Struct, frozen=True, kw_only=True):
    """One run of a script, which is held in memory, in one cell."""

    cell: Cell
    script: Script
    timeout: float
    recording: Recording = Recording()
    fork: bool = True
    """Whether it may be forked from a process that has imported TensorFlow, where that is safe."""
    alone: bool = False
    """Whether the pool must run and build nothing else meanwhile."""
    keep: bool = True
    """Whether the cache is used for it, to read and to write."""
    series: str = ""
    """Runs of different series are kept apart in the cache, such as the timings of two comparisons."""
    collect: Path | None = None
    """A folder of this machine, into which all that the run leaves under `collected/` is copied. Use `keep=False`."""


class Observed(Struct, frozen=True, kw_only=True):
    """An observation, with where, when and how it was made."""

    observation: Observation
    lock: Lock
    device: Device | None
    finished_at: str
    alone: bool = False
    reused: bool = False
    """Whether an earlier command made it."""


class Obstacle(Struct, frozen=True):
    """Why a run could not take place."""

    verdict: Verdict
    reason: str
    remedy: str = ""
    local: bool = False
    """Whether an `unsupported` is about this machine, such as its card, and not about the cell."""
    lock: Lock | None = None
    cause: Cause = Cause.UNKNOWN
