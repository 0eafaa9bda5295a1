"""Runs a report's scripts through the lab, shows progress, and remembers the results.

- `ScriptRuns` has the results of one script, judged by one symptom.
- `ReportRuns` has a `ScriptRuns` for each program and symptom that is tried on one report.

How often a script is repeated is for `lab.trials` to decide.
"""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from runner.domain.axes import Cell
from runner.domain.case import Header, Script
from runner.domain.events import Began, Emit, Finished, Notice
from runner.domain.observation import Observation
from runner.domain.result import Result
from runner.domain.run import Obstacle
from runner.intake.candidates import Program, Report
from runner.judge.values.groups import group_by_behaviour
from runner.lab.lab import Lab
from runner.lab.packages import PinnedCell
from runner.lab.trials import Conditions
from runner.system.secret_evidence import hidden_observation
from runner.system.secret_text import hider_for
from runner.system.secrets import note_secrets
from runner.triage.claims.printing import own_output


class ScriptRuns:
    """One script's result in each cell that was asked for. A result only ever gains runs."""

    def __init__(self, lab: Lab, script: Script, emit: Emit, conditions: Conditions) -> None:
        self.lab = lab
        self.script = script
        self.emit = emit
        self.results: dict[Cell, Result] = {}
        self._trials = lab.trials(script, conditions)
        self._observations: dict[tuple[Cell, int], list[Observation]] = {}

    def run(self, cell: Cell) -> Result:
        """Returns the result in a cell, and runs the script there if that was not done yet."""
        return self.run_all([cell])[0]

    def run_all(self, cells: Sequence[Cell]) -> list[Result]:
        """Returns the result in each cell. The new ones are run side by side."""
        new_cells = [cell for cell in dict.fromkeys(cells) if cell not in self.results]
        new_results = self.lab.side_by_side(self._run_and_show, new_cells)
        self.results.update(zip(new_cells, new_results, strict=True))
        return [self.results[cell] for cell in cells]

    def confirm(self, cell: Cell) -> Result:
        """Returns the result in a cell from enough runs for an answer to rest on it."""
        if runs := self._trials.runs_to_confirm(self.run(cell)):
            self.emit(Notice(f"Confirming {cell.tensorflow} with {runs} runs."))
            self.results[cell] = self._trials.confirm(cell)
            self._show(self.results[cell])
        return self.results[cell]

    def inspect(self, cells: Sequence[Cell]) -> None:
        """Where outputs differ with no symptom, learns if that is only by chance or by version."""
        if len(group_by_behaviour(self.run_all(cells))) <= 1:
            return
        for cell in cells:
            if self.results[cell].has_no_symptom:
                self.results[cell] = self._trials.result(cell, runs=1, inspect=True)

    def observe(self, cell: Cell, *, at_least: int = 1) -> list[Observation]:
        """Returns the runs in a cell without verdicts, oldest first, or none if it cannot run.

        A time-out is left out if another run did end, since the machine may just have been busy.
        """
        key = cell, at_least
        if key not in self._observations:
            trials = self._trials.each_run(cell, at_least)
            if isinstance(trials, Obstacle):
                trials = []
            self._observations[key] = [self._hidden(trial.observation, cell) for trial in trials]
        runs = self._observations[key]
        return [run for run in runs if not run.timed_out] or runs

    def reference_runs(self) -> dict[Cell, Observation]:
        """For the symptom `differs`, returns the runs that the sightings were compared with."""
        symptom = self.script.header.symptom
        if not (symptom and symptom.differs):
            return {}
        references = {}
        for cell, result in self.results.items():
            if not result.shows_bug:
                continue
            reference = self.lab.planner.reference(cell, symptom.differs)
            if runs := self.observe(reference):
                as_published = replace(reference, variant=reference.variant.without_secrets())
                references[as_published] = runs[0]
        return references

    def cell_of(self, result: Result) -> Cell:
        """Returns the cell in which a result was run. `Result.cell` has digests for its secrets."""
        return next(cell for cell, known in self.results.items() if known.key == result.key)

    def with_other_packages(self, result: Result) -> PinnedCell:
        """Returns the means to run the script in a result's cell with its packages changed."""
        return PinnedCell(self.lab, self.script.header, self.cell_of(result), self.run)

    def _hidden(self, run: Observation, cell: Cell) -> Observation:
        """Hides secrets as a result does, since symptoms and candidates quote these runs."""
        header = self.script.header
        note_secrets(cell.variant.env + header.env, header.args)
        return hidden_observation(run, hider_for(self.script.source))

    def _run_and_show(self, cell: Cell) -> Result:
        result = self._trials.result(cell)
        self._show(result)
        return result

    def _show(self, result: Result) -> None:
        # A search cannot know how many cells it will run, so each is announced as it finishes.
        self.emit(Began(1))
        self.emit(Finished((result,)))


class ReportRuns:
    """All the runs of one report."""

    def __init__(
        self,
        lab: Lab,
        report: Report,
        emit: Emit,
        make_script: Callable[[Program, Header], Script],
        conditions: Conditions,
    ) -> None:
        self.lab = lab
        self.report = report
        self._emit = emit
        self._make_script = make_script
        self._conditions = conditions
        self._runs: dict[tuple[str, Header], ScriptRuns] = {}

    def of(self, program: Program, header: Header) -> ScriptRuns:
        """Returns the runs of a program, as judged by the symptom in that header."""
        key = program.script, header
        if key not in self._runs:
            script = self._make_script(program, header)
            self._runs[key] = ScriptRuns(self.lab, script, self._emit, self._conditions)
        return self._runs[key]

    def first_run(self, program: Program, cell: Cell) -> Observation | None:
        """Returns what the program does in a cell, or None if the run says nothing about it."""
        runs = self._without_symptom(program).observe(cell)
        if not runs or runs[0].fault or runs[0].overrides:
            return None
        return runs[0]

    def first_runs(self, program: Program, cells: Sequence[Cell]) -> dict[Cell, Observation]:
        """Returns `first_run` for each cell that has one. The cells are run side by side."""
        self.lab.side_by_side(self._without_symptom(program).observe, cells)
        return {cell: run for cell in cells if (run := self.first_run(program, cell))}

    def second_run(self, program: Program, cell: Cell) -> Observation | None:
        """Returns another run, to show what is printed by chance. None if nothing is printed."""
        first = self.first_run(program, cell)
        if first is None or first.timed_out or not own_output(first):
            return None
        runs = self._without_symptom(program).observe(cell, at_least=2)
        return runs[1] if len(runs) > 1 else None

    def _without_symptom(self, program: Program) -> ScriptRuns:
        return self.of(program, replace(program.header, symptom=None, correct=None))
