"""The engine, which is all that a command sees of running scripts."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Self

from runner.domain.axes import Cell
from runner.domain.case import Header, Script
from runner.domain.environment import Lock
from runner.domain.events import Emit
from runner.domain.observation import Observation
from runner.domain.result import Result
from runner.domain.run import Observed, Obstacle, Options, Run, Settings
from runner.engine import evaluation, plans, results
from runner.engine.plans import ScriptInCell
from runner.judge.verdicts import Judgement
from runner.matrix.planning import Planner
from runner.pool.machine import Machine
from runner.pool.pool import Pool
from runner.store.folder import ResultFolder
from runner.store.observations import ObservationCache


class Engine:
    """Runs scripts in cells as often as a verdict needs, and returns their results.

    Each command opens one, and may call it from any thread. Leaving the `with` block stops whatever is still going on,
    and leaves no process or container.

        with Engine(machine, planner, settings, options, emit) as engine:
            result = engine.evaluate(script, cell)
    """

    def __init__(
        self, machine: Machine, planner: Planner, settings: Settings, options: Options, emit: Emit
    ) -> None:
        self.machine = machine
        self.planner = planner
        self.settings = settings
        self.options = options
        self.emit = emit
        self._pool = Pool(machine, planner, settings, options, emit)

    def __enter__(self) -> Self:
        self._pool.__enter__()
        return self

    def __exit__(self, *failure: object) -> None:
        self._pool.__exit__(*failure)

    @property
    def jobs(self) -> int:
        """How many scripts can run at once."""
        return self._pool.jobs

    @property
    def runs(self) -> int:
        """How many scripts have really run. Probes and reused runs do not count."""
        return self._pool.runs

    def evaluate(
        self, script: Script, cell: Cell, repeat: int | None = None, *, inspect: bool = False
    ) -> Result:
        """Blocks until the verdict is known. `repeat` overrides every setting.

        With `inspect`, a script that has no symptom is run further, so that its values can be called different.
        """
        return evaluation.evaluate(self._pool, script, cell, repeat, inspect=inspect)

    def evaluate_run(
        self, run: Run, repeat: int, *, at_least: int = 0, inspect: bool = False
    ) -> Result:
        """Evaluates a run that the caller has adjusted. `at_least` asks for so many runs, and counts forked ones."""
        return evaluation.evaluate_run(self._pool, run, repeat, at_least=at_least, inspect=inspect)

    def evaluate_all(
        self, work: Iterable[ScriptInCell], *, inspect: bool = False
    ) -> Iterator[list[Result]]:
        """Yields results as they finish, with only a few environments at work at a time."""
        return plans.evaluate_all(self._pool, work, inspect=inspect)

    def carry_out(
        self,
        work: Sequence[ScriptInCell],
        folder: ResultFolder | None = None,
        *,
        is_shard: bool = False,
    ) -> list[Result]:
        """Evaluates it all with progress, saves each result as it comes, and returns them in reading order."""
        return plans.carry_out(self._pool, work, folder, is_shard=is_shard)

    def save(self, folder: ResultFolder, found: Sequence[Result]) -> list[Result]:
        """Stores results with their locks and Dockerfiles. Returns them with any sighting that the folder adds."""
        return plans.save(self._pool, folder, found)

    def save_environments(self, folder: ResultFolder, found: Sequence[Result]) -> None:
        plans.save_environments(self._pool, folder, found)

    def run_of(self, script: Script, cell: Cell) -> Run:
        """The run that `evaluate` would ask for, with its time-out and what it records."""
        return evaluation.run_of(self._pool, script, cell)

    def observe(self, run: Run, repeat: int = 1, *, at_least: int = 0) -> list[Observed] | Obstacle:
        """What the script did, unjudged: the cached runs, and as many new ones as it takes for `repeat` to count."""
        return evaluation.observe(self._pool, run, repeat, at_least=at_least)

    def observe_once(self, run: Run) -> Observed | Obstacle:
        """The newest cached run, or else one new run. A time-out is not tried again."""
        kept = self._pool.kept(run)
        return kept[-1] if kept else self._pool.submit(run).result()

    def observe_anew(self, run: Run, count: int = 1) -> list[Observed | Obstacle]:
        """Runs it `count` times side by side, whatever the cache holds."""
        return [future.result() for future in [self._pool.submit(run) for _ in range(count)]]

    def result_of(self, run: Run, judgement: Judgement, seen: Sequence[Observed]) -> Result:
        """The result for runs that the caller has judged, such as one test of a suite."""
        return results.judged_result(self._pool, run, judgement, seen)

    def refusal(self, script: Script, cell: Cell, obstacle: Obstacle) -> Result:
        """The result for a script that could not be run."""
        return results.refused_result(self._pool, script, cell, obstacle)

    def whole(self, result: Result) -> Observation | None:
        """A result's run with all of its output, if the cache still has it. The result itself keeps only the end."""
        return ObservationCache(self.machine.cache).whole(result) or result.observation

    def obstacle(self, cell: Cell, header: Header | None = None) -> Obstacle | None:
        """What is known to stand in the way before anything is locked or built."""
        return self._pool.obstacle(cell, header or Header())

    def lock(self, cell: Cell, header: Header | None = None) -> Lock | Obstacle:
        """Resolves the cell's packages, with those that `header` adds. It builds nothing."""
        return self._pool.lock(cell, header)

    def is_built(self, cell: Cell) -> bool:
        return self._pool.is_built(cell)

    def open_terminal(
        self,
        run: Run,
        command: Sequence[str],
        variables: Mapping[str, str],
        before: Callable[[], None],
    ) -> int | Obstacle:
        """Builds the run's environment, calls `before`, and runs `command` there on this process's own terminal."""
        return self._pool.open_terminal(run, command, variables, before)
