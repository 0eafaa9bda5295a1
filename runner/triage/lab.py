"""Runs one case through the engine, a few cells at a time, and keeps what is known of each cell."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from runner.catalog.releases import Releases
from runner.engine.run import Engine
from runner.environments import locking
from runner.environments.tasks import Task
from runner.matrix.config import Matrix, Selection
from runner.matrix.planning import Planner
from runner.model.axes import Cell
from runner.model.case import Case
from runner.model.errors import MachineError, UnsupportedError
from runner.model.plan import Plan, Settings
from runner.model.result import Result, Verdict
from runner.pool import housekeeping
from runner.pool.events import Activity, Emit, Notice
from runner.pool.machine import Machine
from runner.pool.options import Options
from runner.store.folder import ResultFolder
from runner.system.cancel import Cancellation

_REPEATS = 5
_REPEATS_OF_A_HANG = 2
_REPEATS_ONCE_FLAKY = 20


class Lab:
    def __init__(
        self, case: Case, machine: Machine, releases: Releases, options: Options, folder: ResultFolder, emit: Emit
    ) -> None:
        self.case = case
        self.releases = releases
        self.results: dict[Cell, Result] = {}
        """Without pins: a swapped run is about no release as it comes, and is kept nowhere."""
        self._machine = machine
        self._options = options
        self._folder = folder
        self._emit = emit
        self._resolved_for: set[str] = set()
        self._engine = Engine(machine, replace(options, repeat=None), emit)
        self.planner = self._planner({})

    def run(self, cells: Sequence[Cell]) -> list[Result]:
        return self._run(cells, self._usual_repeat)

    def confirm(self, cell: Cell) -> Result:
        symptom = self.case.header.symptom
        repeat = max(self._usual_repeat, _REPEATS_OF_A_HANG if symptom and symptom.hangs else _REPEATS)
        if self.results[cell].runs < repeat:
            self._emit(Notice(f"Confirming {cell.tensorflow} with {repeat} runs."))
            self._run([cell], repeat)
        return self.results[cell]

    def run_swapped(self, cell: Cell, pins: Mapping[str, str]) -> Result:
        shown = [f"{name} {version}" for name, version in pins.items()]
        more = f" and {len(shown) - 4} more" if len(shown) > 4 else ""
        self._emit(Notice(f"Swapping into {cell.tensorflow}: {', '.join(shown[:4])}{more}."))
        return self._engine.run(self._plan([cell], pins, self._usual_repeat))[0]

    def resolves(self, cell: Cell, pins: Mapping[str, str]) -> bool:
        plan, cache = self._plan([cell], pins), self._machine.cache
        recipe = plan.cells[0].recipe
        if recipe is None:
            return False
        with housekeeping.ownership(cache) as owner:
            task = Task(recipe.name, cache, Cancellation(), owner, plan.settings.build_timeout)
            is_first = recipe.name not in self._resolved_for
            self._resolved_for.add(recipe.name)
            self._emit(Activity(recipe.name, "finding the packages that can be swapped", is_slow=is_first))
            try:
                locking.lock_for(task, recipe)
            except (UnsupportedError, MachineError):
                return False
            finally:
                self._emit(Activity(recipe.name, None))
        return True

    def is_built(self, cell: Cell) -> bool:
        planned = self._plan([cell], {}).cells[0]
        lock = locking.known_lock(self._machine.cache, planned.recipe) if planned.recipe else None
        return lock is not None and self._machine.place(planned).backend.is_built(lock)

    @property
    def _usual_repeat(self) -> int:
        is_flaky = any(result.verdict is Verdict.FLAKY and result.shows_bug for result in self.results.values())
        return self._options.repeat or max(self.case.header.repeat or 1, _REPEATS_ONCE_FLAKY if is_flaky else 1)

    def _run(self, cells: Sequence[Cell], repeat: int) -> list[Result]:
        for result in self._engine.run(self._plan(cells, {}, repeat), self._folder):
            earlier = self.results.get(result.cell)
            if earlier and earlier.shows_bug and result.shows_bug is False:
                # With --fresh the repeats start over, and must not undo a sighting.
                runs = earlier.runs + result.runs
                reason = f"Seen in {earlier.runs_reproduced} of {runs} runs."
                result = replace(
                    earlier, verdict=Verdict.FLAKY, reason=reason, runs=runs, finished_at=result.finished_at
                )
                self._folder.add([result])
            self.results[result.cell] = result
        return [self.results[cell] for cell in cells]

    def _plan(self, cells: Sequence[Cell], pins: Mapping[str, str], repeat: int = 1) -> Plan:
        scripts = tuple(replace(script, header=replace(script.header, repeat=repeat)) for script in self.case.scripts)
        return (self._planner(pins) if pins else self.planner).plan(cells, [replace(self.case, scripts=scripts)])

    def _planner(self, pins: Mapping[str, str]) -> Planner:
        matrix = Matrix(path=Path(self.case.name), axes=Selection(), settings=Settings(pins=tuple(pins.items())))
        return Planner(matrix, self.releases, self._machine.platform_of)
