"""What the parts of one run share."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from runner.backends.protocol import Backend, Limits
from runner.engine.recording import Recorder
from runner.engine.units import Unit
from runner.environments.tasks import Task
from runner.model.environment import Lock
from runner.model.errors import MachineError, UnsupportedError
from runner.model.plan import Settings
from runner.model.result import Verdict
from runner.pool.events import Activity, Emit
from runner.pool.gate import Gate
from runner.pool.machine import Obstacle
from runner.pool.options import Options
from runner.store.observations import ObservationCache
from runner.system.cache import Cache
from runner.system.cancel import Cancellation

Value = TypeVar("Value")
_SMALLEST_MEMORY_LIMIT = 2 * 2**30
_LARGEST_MEMORY_LIMIT = 8 * 2**30


@dataclass(frozen=True)
class Context:
    cache: Cache
    owner: str
    settings: Settings
    options: Options
    jobs: int
    emit: Emit
    cancellation: Cancellation
    gate: Gate
    recorder: Recorder
    observations: ObservationCache

    def task(self, name: str) -> Task:
        return Task(name, self.cache, self.cancellation, self.owner, self.settings.build_timeout)

    def limits(self, backend: Backend) -> Limits:
        share = int(backend.host.memory * 0.8 / self.jobs)
        memory = self.settings.memory or min(max(share, _SMALLEST_MEMORY_LIMIT), _LARGEST_MEMORY_LIMIT)
        return Limits(memory, self.settings.processes)

    @contextlib.contextmanager
    def activity(self, subject: str, doing: str, *, is_slow: bool = False) -> Iterator[None]:
        self.emit(Activity(subject, doing, is_slow))
        try:
            yield
        finally:
            self.emit(Activity(subject, None))

    def refuse(self, units: Sequence[Unit], obstacle: Obstacle, lock: Lock | None = None) -> None:
        self.recorder.save([self.recorder.refused(unit, obstacle, lock) for unit in units])

    def attempt(self, units: Sequence[Unit], step: Callable[[], Value], lock: Lock | None = None) -> Value | None:
        """A step that fails costs only `units`, which get its failure as their result."""
        try:
            return step()
        except UnsupportedError as error:
            obstacle = Obstacle(Verdict.UNSUPPORTED, str(error))
        except MachineError as error:
            obstacle = Obstacle(Verdict.ERROR, str(error))
        except OSError as error:
            obstacle = Obstacle(Verdict.ERROR, f"{error.strerror or error}: {error.filename or 'in the cache'}")
        self.cancellation.check()
        self.refuse(units, obstacle, lock)
        return None
