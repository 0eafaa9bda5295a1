"""Runs the script for `why`, as it is or changed, and says whether two of its results agree.

`Experiments` adds to the lab's `Trials` what only `why` needs: the user's source files, a line of
progress for each run, and the first look at the two cells.
"""

import copy
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from msgspec.structs import replace

from runner.domain.axes import Cell
from runner.domain.case import OUR_FOLDER, Script
from runner.domain.diagnosis import Line
from runner.domain.events import Notice, activity
from runner.domain.observation import Recording
from runner.domain.printed import Agreement, Comparison
from runner.domain.result import Result, Verdict
from runner.domain.training import (
    DEFAULT_STEPS,
    MOST_TRAININGS,
    Sameness,
    StepRequest,
    TrainingComparison,
)
from runner.judge.failure import fatal_failure_in, frames_in
from runner.judge.training.pairs import compare_trainings
from runner.lab import repeats
from runner.lab.lab import Lab
from runner.lab.outcomes import goes_wrong
from runner.lab.trials import Conditions
from runner.matrix.cases import changed
from runner.system.secret_text import quotable_code
from runner.why import chance

_SLOWDOWN_WHEN_WATCHED = 5
"""A watched run gets this many times the usual time-out."""
_SLOWDOWN_WHEN_STEPS_ARE_READ = 3
_FILE_NAME = re.compile(r"(?<![\w.-])[\w.-]+\.py\b")
_AGREEMENTS = {
    Sameness.SAME: Agreement.ROUNDING,
    Sameness.DIFFERS: Agreement.DIFFERENT,
    Sameness.UNDECIDED: Agreement.CANNOT_TELL,
}


class Experiments:
    """Runs one script in any cell: as it is, with files changed, or with its values watched."""

    def __init__(self, lab: Lab, script: Script, file_name: str) -> None:
        """`file_name` is what the user calls the script's own file."""
        symptom = script.header.symptom
        if symptom and symptom.differs:
            # The first cell is the reference here, whatever the header names.
            script = changed(script, header=replace(script.header, symptom=None, correct=None))
        self.lab = lab
        self.sources = {name: text for name, text in script.files if _is_the_users_code(name)}
        """The text of each of the user's Python files, by its name in the run.

        After `keep_to_what_ran`, it has only those that have a part in the runs.
        """
        self._trials = lab.trials(script, Conditions(forked_repeats=True))
        self._file_name = file_name
        self._ignores_libraries = False
        self.trainings = 0
        """How many trainings the script has, where runs are judged by their steps. Otherwise 0."""

    @property
    def script(self) -> Script:
        return self._trials.script

    @property
    def is_flaky(self) -> bool:
        """Whether the script goes wrong only now and then."""
        return self._trials.is_flaky

    def say(self, text: str) -> None:
        """Shows a line of progress."""
        self.lab.emit(Notice(text))

    def name_of(self, file: str) -> str:
        """Returns what the user calls a file. A script that is given by itself runs as repro.py."""
        return self._file_name if file == self.script.file_name else file

    def line_to_show(self, file: str, number: int, statement: str) -> Line:
        """Makes a line of an answer, which names its file as the user does and holds no secret."""
        return Line(self.name_of(file), number, quotable_code(statement))

    def line_at(self, file: str, number: int) -> Line | None:
        """Returns that line to show, or None if it is not one of the user's code."""
        lines = self.sources[file].splitlines() if file in self.sources else []
        if not 0 < number <= len(lines):
            return None
        return self.line_to_show(file, number, lines[number - 1].decode(errors="replace").strip())

    def keep_to_what_ran(self, results: Sequence[Result]) -> None:
        """Forgets the sources that had no part in these runs. A project may have thousands."""
        names = {self.script.file_name}
        for result in results:
            run = self.lab.whole(result)
            if run is None:
                return
            names.update(run.loaded)
            names.update(frame.file for frame in frames_in(run.traceback))
        # A file that is named in the code may be run by `exec`, or in another process.
        code = b"\n".join(self.sources.get(name, b"") for name in names).decode(errors="replace")
        named = set(_FILE_NAME.findall(code))
        self.sources = {
            name: text
            for name, text in self.sources.items()
            if name in names or name.rpartition("/")[2] in named
        }

    def with_files(self, files: Mapping[str, bytes]) -> "Experiments":
        """Returns experiments on a variant in which `files` replace the script's, or join them."""
        variant = copy.copy(self)
        variant._trials = self._trials.with_files(files)
        variant.sources = {name: files.get(name, text) for name, text in self.sources.items()}
        return variant

    def with_packages_in(self, folder: str, files: Mapping[str, bytes]) -> "Experiments":
        """Returns experiments in which `files`, in a folder, are imported before any installed."""
        placed = tuple((f"{folder}/{name}", content) for name, content in files.items())
        script = changed(
            self.script,
            files=self.script.files + placed,
            import_path=(*self.script.import_path, folder),
        )
        variant = copy.copy(self)
        variant._trials = self._trials.with_script(script)
        return variant

    def for_steps_only(self, results: Sequence[Result]) -> "Experiments":
        """Returns experiments that stop each run after its first steps, and judge it by those.

        `results` are those of the script as it is, in cells where it trains.
        """
        # They have shown how many trainings to wait for, and how long that can take.
        count = max(result.training.count for result in results if result.training)
        seconds = max(result.observation.seconds for result in results if result.observation)
        whole = [one.training for one in results if one.training and not one.training.stopped]
        by_hand = sorted({place for training in whole for place in training.by_hand})
        request = StepRequest(
            by_hand=tuple(by_hand) if whole else None,
            count=self.script.header.steps or DEFAULT_STEPS,
            trainings=min(count, MOST_TRAININGS),
        )
        script = changed(self.script, header=replace(self.script.header, steps=request.count))
        variant = copy.copy(self)
        variant.trainings = request.trainings
        variant._trials = self._trials.with_script(script).under(
            recording=Recording(steps=request),
            timeout=max(self._trials.timeout, seconds * _SLOWDOWN_WHEN_STEPS_ARE_READ),
        )
        return variant

    def run(self, cell: Cell, *, inspect: bool = False) -> Result:
        """Returns the result in a cell, from one run unless the script is flaky."""
        return self._announced(partial(self._trials.result, runs=1, inspect=inspect), cell)

    def run_watched(self, cell: Cell, record: str) -> tuple[Result, bytes]:
        """Runs a script that writes the file `record`, and returns its result and that file."""
        timeout = self._trials.timeout * _SLOWDOWN_WHEN_WATCHED
        trials = self._trials.under(kept_files=record, timeout=timeout)
        result = self._announced(partial(trials.result, runs=1), cell)
        run = self.lab.whole(result)
        return result, run.files.get(record, b"") if run else b""

    def with_trainings_compared(self, cells: Sequence[Cell]) -> list[Result] | None:
        """Returns the results with a table's comparisons, or None unless all train and end well."""
        if self.script.header.symptom:
            return None
        results = self.lab.side_by_side(partial(self._announced, self._trials.result), cells)
        if not all(result.has_no_symptom and result.training for result in results):
            return None
        self.keep_to_what_ran(results)
        return self._trials.with_trainings_compared(cells)

    def compare_training(
        self,
        cell: Cell,
        reference: Cell,
        theirs: "Experiments | None" = None,
        *,
        confirm: bool = True,
    ) -> TrainingComparison | None:
        """Says whether it trains in `cell` as it does, or as `theirs` does, in the reference."""
        their_trials = (theirs or self)._trials
        return self._trials.compare_training(cell, reference, their_trials, confirm=confirm)

    def compare(self, ours: Result, reference: Result) -> Comparison:
        """Says whether two results agree in the way that is being explained."""
        if was_stopped(ours) and was_stopped(reference):
            # Otherwise it is a failure that is being explained, and neither has it.
            training = compare_trainings(ours, reference) if self.trainings else None
            return Comparison(_AGREEMENTS[training.sameness] if training else Agreement.IDENTICAL)
        if self._ignores_libraries:
            ours = _without_libraries_output(ours)
            reference = _without_libraries_output(reference)
        return self._trials.compare(ours, reference)

    def first_results(self, cells: Sequence[Cell]) -> list[Result]:
        """Runs the reference and the other cell often enough to tell a difference from chance.

        What it learns holds for all later runs: whether the script is flaky, and whether the
        libraries' own output can be left out of comparisons.
        """

        def in_both(question: Callable[[Cell], Result]) -> list[Result]:
            return [self._announced(question, cell) for cell in cells]

        results = in_both(self._trials.result)
        self.keep_to_what_ran(results)
        if any(not result.is_answer or result.measurement for result in results):
            return results
        if _only_print(results) and not self.compare(*results).agrees:
            results = in_both(partial(self._trials.result, runs=1, inspect=True))
            if _only_print(results):
                # If the script's own output differs, a progress bar must not blur later answers.
                reference, other = map(_without_libraries_output, results)
                self._ignores_libraries = not self.compare(other, reference).agrees
                return results
        if any(map(chance.may_be_flaky, self.sources.values())):
            results = in_both(self._trials.confirm)
        elif any(map(goes_wrong, results)):
            results = in_both(partial(self._trials.result, runs=repeats.SECOND_LOOK))
        flaky = [result for result in results if result.verdict is Verdict.FLAKY]
        if not flaky:
            return results
        runs = repeats.RUNS_FOR_A_RATE
        self.say(f"It goes wrong only now and then, so each side gets {runs} runs.")
        self._take_failure_as_symptom(flaky[0])
        in_both(partial(self._trials.result, runs=runs))
        # Only now is the rate known, and with it the runs that a clean cell needs.
        return in_both(partial(self._trials.result, runs=runs))

    def _take_failure_as_symptom(self, flaky: Result) -> None:
        """Gives a script with no symptom one, since only the runs that show one are counted."""
        failure = fatal_failure_in(flaky.observation)
        symptom = failure.symptom(with_message=False) if failure else None
        if symptom and not self.script.header.symptom:
            header = replace(self.script.header, symptom=symptom)
            self._trials = self._trials.with_script(changed(self.script, header=header))

    def _announced(self, question: Callable[[Cell], Result], cell: Cell) -> Result:
        doing = "reading its first training steps" if self.script.header.steps else "running"
        with activity(self.lab.emit, str(cell), doing):
            return question(cell)


def was_stopped(result: Result) -> bool:
    """Says whether a script took its first training steps with no failure, and went no further."""
    return bool(result.has_no_symptom and result.training and result.training.stopped)


def _only_print(results: Sequence[Result]) -> bool:
    """Says whether all ran to their end with no symptom, so that only their output can differ."""
    return all(result.has_no_symptom for result in results)


def _without_libraries_output(result: Result) -> Result:
    if result.values is None:
        return result
    own = tuple(line for line in result.values.prints if line.writer not in ("library", "log"))
    return replace(result, values=replace(result.values, prints=own))


def _is_the_users_code(name: str) -> bool:
    return name.endswith(".py") and not name.startswith(f"{OUR_FOLDER}/")
