"""Runs one script of a report in whichever cells a triage asks for, and keeps what is known of each."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace
from packaging.version import Version

from runner.domain.axes import Cell, Mode, Target
from runner.domain.case import Header, Script
from runner.domain.events import Began, Emit, Finished, Notice
from runner.domain.observation import Observation
from runner.domain.result import Cause, Result
from runner.domain.run import Obstacle
from runner.intake.candidates import Program
from runner.judge.values.groups import group_by_behaviour
from runner.lab.cells import Cells
from runner.lab.culprit import PinnedCell
from runner.lab.lab import Lab
from runner.lab.search import Answer
from runner.lab.trials import Conditions
from runner.triage.claims.base import own_output


class Runs:
    """An investigation has one for each script and symptom that it tries. A cell's result only ever gains runs."""

    def __init__(self, lab: Lab, script: Script, emit: Emit, *, forked_repeats: bool) -> None:
        """With `forked_repeats`, most repeats share one import. They are far quicker, and share a hash seed."""
        self.lab = lab
        self.script = script
        self.emit = emit
        self.results: dict[Cell, Result] = {}
        self._trials = lab.trials(script, Conditions(forked_repeats=forked_repeats))
        self._observed: dict[tuple[Cell, int], list[Observation]] = {}

    def run(self, cells: Sequence[Cell]) -> list[Result]:
        new = [cell for cell in dict.fromkeys(cells) if cell not in self.results]
        found = self.lab.side_by_side(lambda cell: self._shown(self._trials.result(cell)), new)
        self.results |= zip(new, found, strict=True)
        return [self.results[cell] for cell in cells]

    def confirm(self, cell: Cell) -> Result:
        (result,) = self.run([cell])
        if runs := self._trials.runs_to_confirm(result):
            self.emit(Notice(f"Confirming {cell.tensorflow} with {runs} runs."))
            self.results[cell] = self._shown(self._trials.confirm(cell))
        return self.results[cell]

    def observe(self, cell: Cell, *, at_least: int = 1) -> list[Observation]:
        """Unjudged runs, oldest first, less any time-out that another run puts in doubt. Empty if it cannot run."""
        if (cell, at_least) not in self._observed:
            seen = self._trials.each_run(cell, at_least)
            self._observed[cell, at_least] = (
                [] if isinstance(seen, Obstacle) else [one.observation for one in seen]
            )
        runs = self._observed[cell, at_least]
        return [run for run in runs if not run.timed_out] or runs

    def pinned(self, result: Result) -> PinnedCell:
        """The view of those who look for a culprit or an upgrade: that result's cell, with its packages changed."""
        header, cell = self.script.header, self.cell_of(result)
        return PinnedCell(self.lab, header, cell, lambda one: self.run([one])[0])

    def cell_of(self, result: Result) -> Cell:
        """A result's own `cell` has digests in the place of secrets, and so cannot be run."""
        return next(cell for cell, known in self.results.items() if known.key == result.key)

    def observation(self, result: Result) -> Observation | None:
        """With all the output that was kept."""
        return self.lab.whole(result)

    def inspect(self, cells: Sequence[Cell]) -> None:
        """For a script with no symptom, learns whether versions, timings or random draws are all that differs."""
        if len(group_by_behaviour(self.run(cells))) > 1:
            plain = [cell for cell in cells if self.results[cell].has_no_symptom]
            self.results |= {
                cell: self._trials.result(cell, runs=1, inspect=True) for cell in plain
            }

    def references(self) -> dict[Cell, Observation]:
        """For `differs`, what the script does in the cells that the sightings were compared with."""
        symptom = self.script.header.symptom
        if not (symptom and symptom.differs):
            return {}
        shown = [cell for cell, result in self.results.items() if result.shows_bug]
        cells = [self.lab.planner.reference(cell, symptom.differs) for cell in shown]
        return {
            replace(one, variant=one.variant.without_secrets()): run
            for one in cells
            for run in self.observe(one)[:1]
        }

    def _shown(self, result: Result) -> Result:
        """Shows a result as progress, and returns it."""
        self.emit(Began(1))
        self.emit(Finished((result,)))
        return result


class ReportRuns:
    """All the runs of one report: a `Runs` for each program and symptom that is tried."""

    def __init__(
        self,
        lab: Lab,
        emit: Emit,
        script_of: Callable[[Program, Header], Script],
        *,
        forked_repeats: bool,
    ) -> None:
        self.lab = lab
        self.emit = emit
        self._script_of = script_of
        self._forked_repeats = forked_repeats
        self._runs: dict[tuple[str, Header], Runs] = {}

    def of(self, program: Program, header: Header) -> Runs:
        if (program.script, header) not in self._runs:
            script = self._script_of(program, header)
            self._runs[program.script, header] = Runs(
                self.lab, script, self.emit, forked_repeats=self._forked_repeats
            )
        return self._runs[program.script, header]

    def first(self, program: Program, cell: Cell) -> Observation | None:
        """What the program does with nothing to look for. None where the run says nothing of it."""
        seen = self._plain(program).observe(cell)
        return seen[0] if seen and not (seen[0].fault or seen[0].overrides) else None

    def first_in_each(self, program: Program, cells: Sequence[Cell]) -> dict[Cell, Observation]:
        plain = self._plain(program)
        self.lab.side_by_side(plain.observe, cells)
        return {cell: run for cell in cells if (run := self.first(program, cell))}

    def second(self, program: Program, cell: Cell) -> Observation | None:
        """Another run of a program that prints anything, which tells what it prints by chance."""
        first = self.first(program, cell)
        if first is None or first.timed_out or not own_output(first):
            return None
        return next(iter(self._plain(program).observe(cell, at_least=2)[1:]), None)

    def _plain(self, program: Program) -> Runs:
        return self.of(program, replace(program.header, symptom=None, correct=None))


class SeriesRuns:
    """The search's view of the runs: the releases of one target in one mode."""

    def __init__(self, runs: Runs, cells: Cells, target: Target, mode: Mode) -> None:
        self._runs, self._cells, self._target, self._mode = runs, cells, target, mode
        self.asked: list[Cell] = []

    def ask(self, release: Version) -> Answer:
        return _answer(self._result(release))

    def confirm(self, release: Version) -> Answer:
        return _answer(self._runs.confirm(self._cell(release)))

    def is_built(self, release: Version) -> bool:
        return self._runs.lab.is_built(self._cell(release))

    def behaviour(self, release: Version) -> object:
        """The first release asked about that behaves as this one does."""
        result = self._result(release)
        self._runs.inspect(self.asked)
        groups = group_by_behaviour(self._runs.run(self.asked), loosely=True)
        own = next(
            (group.results for group in groups if result.key in [one.key for one in group.results]),
            [],
        )
        alike = [one.tensorflow for one in own]
        return next((cell.tensorflow for cell in self.asked if cell.tensorflow in alike), None)

    def _result(self, release: Version) -> Result:
        self.asked.append(self._cell(release))
        return self._runs.run(self.asked[-1:])[0]

    def _cell(self, release: Version) -> Cell:
        return self._cells.cell(str(release), self._target, self._mode)


def _answer(result: Result) -> Answer:
    """The release that the others are compared with is without the bug by definition."""
    return False if result.cause is Cause.IS_REFERENCE else result.shows_bug
