"""Shrinks a script from start to end: its baselines, the passes in order, and the final check.

`shrink` does all of it, and returns a `Shrunk`.
"""

import re
import time
from collections.abc import Callable, Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from runner.domain.axes import Cell
from runner.domain.case import Header, Script
from runner.domain.errors import InputError
from runner.domain.events import Notice
from runner.domain.observation import Observation
from runner.domain.secret_arguments import secrets_among, shell_words
from runner.domain.symptom import Symptom
from runner.judge.failure import failure_in
from runner.lab import repeats
from runner.lab.lab import Lab
from runner.matrix.header import header_text
from runner.shrink import inlining, passes, recording
from runner.shrink.baseline import baselines_in, is_slow, with_symptom
from runner.shrink.names import prints
from runner.shrink.oracle import Baseline, CandidateRunner, Oracle, ends_alike
from runner.shrink.program import Origin, Program, code_lines, origin, tidied, without_header
from runner.shrink.reduction import Reduction
from runner.system.secret_text import hider_for
from runner.system.syntax import parse_python
from runner.why.chance import draws_at_random
from runner.why.experiments import Experiments
from runner.why.lines import find_lines
from runner.why.sides import Side, Sides

TIME_LIMIT = 600
_MOST_ROUNDS = 3
_RUNS_IF_RANDOM = (2, 4, 4)
"""The sightings asked of a candidate in each attempt. One is made again if luck passed a step."""

# A cut can make an endless loop, so a candidate gets only a few times what the original took.
_TIMEOUT_FACTOR = 5
_SHORTEST_TIMEOUT = 10

_FILE_OF_A_FRAME = re.compile(r'^  File "([^"\n]*)"', re.MULTILINE)
_FILES_OF_SIX = ("<string>", "/six.py")
_FILE_OF_TENSORFLOW = re.compile(r"-packages/(tensorflow|keras|tf_keras)")


class Shrunk(Struct, frozen=True):
    """The smallest script that was found."""

    text: str
    """With its header."""
    lines_before: int
    lines_after: int
    baselines: Sequence[Baseline]
    """What the original does in each cell, which the smaller script does too."""
    notes: tuple[str, ...] = ()


class _OutOfTimeError(Exception):
    pass


def shrink(
    lab: Lab,
    script: Script,
    cells: Sequence[Cell],
    seconds: float,
    on_progress: Callable[[str], None],
) -> Shrunk:
    """Returns a smaller script with the same verdict in each cell, found within `seconds`.

    `on_progress` is given each smaller text that has passed, with its header.
    """
    deadline = time.monotonic() + seconds
    code = without_header(script.source.decode())
    tree = parse_python(code)
    if tree is None:
        raise InputError("is not Python that this interpreter can read", where=script.case)
    start = Program(tree)
    runner, cells = with_symptom(CandidateRunner(lab, script, script.header), code, cells)
    baselines = baselines_in(runner, code, cells, is_random=draws_at_random(start.text))
    oracle = Oracle(runner, baselines, runner.ends_in_own_check(code, baselines[0].trial))
    return _Shrinker(oracle, code, start, deadline, on_progress).shrink()


class _Shrinker:
    """Drives the `Reduction` of one script whose baselines are known."""

    def __init__(
        self,
        oracle: Oracle,
        code: str,
        start: Program,
        deadline: float,
        on_progress: Callable[[str], None],
    ) -> None:
        self._oracle = oracle
        self._quick_oracle = _with_short_timeout(oracle)
        self._runner = oracle.runner
        self._code = code
        self._start = start
        self._deadline = deadline
        self._on_progress = on_progress
        self._attempt = 0

        self._sighting = oracle.baselines[0]
        self._symptom = symptom = oracle.runner.header.symptom or Symptom()
        run = self._sighting.trial.observation
        self._is_easy_to_fake = bool(
            (symptom.prints or symptom.shows or symptom.hangs or symptom.completes)
            or oracle.raises_itself
            or _fails_outside_tensorflow(run)
        )
        """Whether a script could show the symptom with no help from a bug of TensorFlow's."""
        self._has_clean_cell = bool(symptom.differs) or any(
            baseline.works for baseline in oracle.baselines
        )
        """If it has, a fake gives itself away by showing the symptom there too."""

        failure = failure_in(run)
        essential = start.origins_at(failure.script_lines if failure else [])
        jobs = self._runner.lab.jobs
        self._reduction = Reduction(start, self._passes, essential, jobs, self._show_progress)

    @property
    def _must_protect(self) -> bool:
        """Whether all that the symptom depends on must keep its meaning, as no run could tell."""
        return self._is_easy_to_fake and not self._has_clean_cell

    def shrink(self) -> Shrunk:
        if self._symptom.completes and not self._has_clean_cell:
            raise InputError(
                "an empty script also runs to its end, so this symptom cannot be kept",
                where=self._runner.original.case,
                hint="Add a release that raises the error to --tf.",
            )
        notes = []
        if self._must_protect:
            notes.append(
                "Only what the symptom does not depend on was cut. "
                "With a release that lacks the bug in --tf, more can go."
            )
        causes = self._start.origins_at(self._lines_of_wrong_values())
        for attempt in range(len(_RUNS_IF_RANDOM)):
            self._attempt = attempt
            try:
                self._cut_roughly(causes)
                self._cut_finely()
            except _OutOfTimeError:
                notes.append("The time limit ended the search.")
            self._runner.lab.emit(Notice("Confirming in a fresh process."))
            if self._reduction.confirm(self._is_confirmed) or time.monotonic() > self._deadline:
                break
        return self._outcome(notes)

    def _cut_roughly(self, causes: set[Origin]) -> None:
        """Makes the cheap and sure cuts, each of which makes all later runs and lists shorter."""
        reduction = self._reduction
        reduction.protect = self._must_protect and bool(reduction.essential)
        reduction.try_together(passes.boilerplate)
        reduction.try_each(partial(passes.ending_at, causes=causes))
        reduction.try_together(passes.output)
        if not reduction.essential:
            # Nothing fails, so the bug shows in the prints that could not be deleted.
            statements = reduction.best.names.statements
            reduction.essential = set(map(origin, filter(prints, statements)))
            reduction.protect = self._must_protect
        reduction.essential |= causes
        if causes:
            reduction.try_each(passes.early_results)
        reduction.try_together(passes.unneeded)

    def _cut_finely(self) -> None:
        """Runs all other passes, again and again for as long as the script gets shorter."""
        reduction = self._reduction
        for _ in range(_MOST_ROUNDS):
            lines_before = code_lines(reduction.best.text)
            reached = recording.reached_statements(reduction.best, self._output_of)
            if reached is not None:
                reduction.try_together(partial(passes.unreached, reached=reached))
            self._simplify_structure()
            reduction.try_each(passes.early_results)
            reduction.try_each(passes.each_statement)
            values = self._values_fit_to_write()
            reduction.try_together(partial(recording.constants, values=values))
            reduction.try_each(partial(recording.last_rounds, values=values))
            for suggest in (passes.loops, passes.blocks, passes.optional_parts, passes.operands):
                reduction.try_each(suggest)
            reduction.retry_large(passes.optional_parts)
            self._simplify_structure()
            if code_lines(reduction.best.text) >= lines_before:
                return

    def _simplify_structure(self) -> None:
        self._reduction.try_together(passes.unused)
        self._reduction.try_together(inlining.unused_parameters)
        self._reduction.try_each(inlining.single_instances)
        self._reduction.try_each(inlining.single_calls)
        self._reduction.try_each(passes.second_names)

    def _values_fit_to_write(self) -> dict[Origin, recording.Value]:
        """Records the best program's values, less those that must not become constants."""
        best = self._reduction.best
        values = recording.recorded_values(best, self._output_of)
        if not self._has_clean_cell:
            values = recording.without_tensorflows(best, values)
        hider = hider_for(self._runner.original.source)
        return {
            place: value
            for place, value in values.items()
            if hider.hide(value.source) == value.source
        }

    def _passes(self, candidate: Program) -> bool:
        """Tests a candidate for the search."""
        if time.monotonic() > self._deadline:
            raise _OutOfTimeError
        luck_has_passed_one = self._attempt > 0
        may_be_lucky = self._is_easy_to_fake and draws_at_random(candidate.text)
        runs = _RUNS_IF_RANDOM[self._attempt] if luck_has_passed_one or may_be_lucky else 1
        return self._quick_oracle.passes(candidate.text, runs)

    def _is_confirmed(self, program: Program) -> bool:
        """Tests a program strictly, as it would be written."""
        runs = repeats.to_confirm(is_slow=is_slow(self._symptom))
        if draws_at_random(program.text) and not is_slow(self._symptom):
            runs *= 2  # The search has favoured the candidates that were lucky.
        return self._oracle.confirms(tidied(program.text), runs)

    def _output_of(self, code: str) -> str | None:
        """Runs code that records its values. Returns None if it does not end as the script does."""
        runner = self._quick_oracle.runner
        runner = replace(runner, header=replace(runner.header, symptom=None))
        run = runner.run(code, self._sighting.cell).observation
        is_whole = ends_alike(run, self._sighting.trial.observation) and not run.truncated
        return run.stdout if is_whole else None

    def _lines_of_wrong_values(self) -> list[int]:
        """Returns the script's lines that `why` blames, where there is a wrong value to find."""
        has_values = self._sighting.trial.observation.ran_to_end or self._oracle.raises_itself
        is_flaky = self._sighting.rate < 1
        clean_cell = self._clean_cell() if has_values and not is_flaky else None
        if clean_cell is None:
            return []
        script = self._runner.script(self._code)
        experiments = Experiments(self._runner.lab, script, script.file_name)
        reference = Side(clean_cell, experiments.run(clean_cell))
        other = Side(self._sighting.cell, experiments.run(self._sighting.cell))
        causes = find_lines(Sides(experiments, reference, other, is_certain=True)).causes
        return [cause.line for cause in causes if cause.file == script.file_name]

    def _clean_cell(self) -> Cell | None:
        if self._symptom.differs:
            return self._runner.lab.planner.reference(self._sighting.cell, self._symptom.differs)
        return next((baseline.cell for baseline in self._oracle.baselines if baseline.works), None)

    def _show_progress(self, program: Program) -> None:
        lab = self._runner.lab
        lab.emit(Notice(f"{code_lines(program.text)} lines, after {lab.runs} runs"))
        self._on_progress(self._with_header(program))

    def _with_header(self, program: Program) -> str:
        return _public_header(self._runner.header_for(program.text)) + tidied(program.text)

    def _outcome(self, notes: list[str]) -> Shrunk:
        best = self._reduction.best
        lines_before = code_lines(self._code)
        if best is self._start:
            # The user's own text is kept, with its comments.
            text = _public_header(self._runner.header) + self._code.lstrip("\n")
            lines_after = lines_before
            notes = [*notes, "Nothing could be cut."]
        else:
            text = self._with_header(best)
            lines_after = code_lines(tidied(best.text))
        arguments = self._runner.header_for(best.text).args
        if secrets_among(arguments):
            again = shell_words(["--", *arguments])
            notes = [*notes, f"Its arguments hold a secret, so give them again: {again}"]
        return Shrunk(text, lines_before, lines_after, self._oracle.baselines, tuple(notes))


def _with_short_timeout(oracle: Oracle) -> Oracle:
    runs = [baseline.trial.observation for baseline in oracle.baselines]
    slowest = max((run.seconds for run in runs if not run.timed_out), default=0)
    timeout = max(_SHORTEST_TIMEOUT, _TIMEOUT_FACTOR * slowest)
    return replace(oracle, runner=replace(oracle.runner, timeout=timeout))


def _fails_outside_tensorflow(run: Observation) -> bool:
    """Says whether Python or another library raised the error, which may echo a wrong value."""
    # Old releases raise their errors through six, whose frames are then the last.
    files = [
        file for file in _FILE_OF_A_FRAME.findall(run.traceback) if not file.endswith(_FILES_OF_SIX)
    ]
    return bool(run.exceptions and files) and not _FILE_OF_TENSORFLOW.search(files[-1])


def _public_header(header: Header) -> str:
    """Writes the header for a script that is made to be posted, so with no secret argument."""
    return header_text(replace(header, args=()) if secrets_among(header.args) else header)
