"""One script in one cell: the unit of work, and what is still owed on it."""

from collections.abc import Sequence

from msgspec import Struct

from runner.backends.harness_files import harness_hash
from runner.backends.session import Job
from runner.judge import symptoms
from runner.judge.verdicts import judge_one
from runner.model.axes import Cell
from runner.model.case import Script
from runner.model.environment import Lock
from runner.model.observation import Observation
from runner.model.plan import PlannedCell, Settings
from runner.pool.forking import may_fork
from runner.pool.machine import Placement
from runner.pool.options import Options
from runner.store.observations import Record
from runner.system.files import digest


class Unit(Struct, frozen=True):
    script: Script
    cell: Cell
    placement: Placement
    env: tuple[tuple[str, str], ...]
    timeout: float
    repeat: int
    forking_allowed: bool
    forks: bool
    """Decided before any worker starts: it takes `ast.parse`, which two threads at once can break in Python 3.11."""

    @classmethod
    def of(
        cls, script: Script, planned: PlannedCell, placement: Placement, settings: Settings, options: Options
    ) -> "Unit":
        build = planned.recipe and planned.recipe.build
        forking_allowed = options.fork and settings.fork
        return cls(
            script,
            planned.cell,
            placement,
            env=(*settings.env, *(build.env if build else ())),
            timeout=options.timeout or script.header.timeout or settings.timeout,
            repeat=options.repeat or script.header.repeat or settings.repeat,
            forking_allowed=forking_allowed,
            forks=forking_allowed and may_fork(script, planned.cell),
        )

    def job(self, *, fork: bool) -> Job:
        header = self.script.header
        return Job(
            script=self.script.file_name,
            files=self.script.files,
            mode=self.cell.mode,
            timeout=self.timeout,
            fork=fork,
            trace=header.trace,
            args=header.args,
            env=self.env + header.env,
            recording=symptoms.recording_for(header),
        )

    def setting_key(self, lock: Lock) -> str:
        """All that decides how a run goes, but for the script and the mode."""
        backend = self.placement.backend
        cards = sorted({(gpu.name, gpu.driver or "") for gpu in self.placement.gpus})
        return digest(lock.hash, self.cell.target, backend.name, backend.host.identity, cards, harness_hash(), self.env)

    def key(self, lock: Lock) -> str:
        return digest(self.setting_key(lock), self.cell.mode, self.script.content_hash)

    def usable(self, record: Record | None) -> list[Observation]:
        """Earlier observations, if every one of them would have gone the same way under today's settings."""

        def holds(observation: Observation) -> bool:
            assert record
            in_time = record.timeout >= self.timeout if observation.timed_out else observation.seconds <= self.timeout
            may_stay = self.forking_allowed or observation.process == "fresh"
            return in_time and may_stay and symptoms.can_be_judged(observation, self.script.header)

        return list(record.observations[: self.repeat]) if record and all(map(holds, record.observations)) else []

    def is_settled(self, observations: Sequence[Observation]) -> bool:
        """Forked repeats share a hash seed, so their agreeing proves nothing: all but the first must then be fresh."""
        if len(observations) < self.repeat:
            return False
        if all(one.process == "fresh" for one in observations[1:]):
            return True
        return len({judge_one(self.script, self.cell.mode, one).verdict for one in observations}) > 1
