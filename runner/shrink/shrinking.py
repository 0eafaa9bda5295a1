"""Shrinks a script from start to end: what it does as it is, the passes in order, and the final check."""

import ast
import time
from collections.abc import Callable, Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from runner.domain.axes import Cell, Mode
from runner.domain.case import Script
from runner.domain.errors import InputError
from runner.domain.events import Notice
from runner.domain.result import Verdict
from runner.domain.symptom import Symptom
from runner.judge import errors
from runner.lab import repeats
from runner.lab.lab import Lab
from runner.matrix.header import header_text
from runner.shrink import inlining, passes, recording
from runner.shrink.names import prints
from runner.shrink.oracle import Held, Oracle, Runner, ends_in_own_check
from runner.shrink.program import Origin, Program, code_lines, origin, tidied, without_header
from runner.shrink.reduction import Reduction
from runner.system.syntax import parse_python
from runner.why.experiments import Experiments
from runner.why.lines import LineSearch

TIME_LIMIT = 600
_MOST_ROUNDS = 3

_RUNS_IF_RANDOM = (2, 4, 4)
"""For a candidate, in each attempt. One that passes by luck is undone when it fails to be confirmed."""

_SHORTEST_TIMEOUT = 10


class Shrunk(Struct, frozen=True):
    text: str
    """With its header."""
    lines_before: int
    lines_after: int
    held: Sequence[Held]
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
    """`on_progress` is given each smaller text that has passed, with its header."""
    deadline = time.monotonic() + seconds
    code = without_header(script.source.decode())
    tree = parse_python(code)
    if tree is None:
        raise InputError("is not Python that this interpreter can read", where=script.case)
    start = Program(tree)
    runner, cells = _with_symptom(Runner(lab, script, script.header), code, cells)
    held = _baseline(runner, start, code, cells)
    sighting, symptom = held[0], runner.header.symptom or Symptom()
    oracle = Oracle(runner, held, ends_in_own_check(code, sighting.trial))
    slowest = max(
        0 if one.trial.observation.timed_out else one.trial.observation.seconds for one in held
    )
    quick = replace(oracle, runner=replace(runner, timeout=max(_SHORTEST_TIMEOUT, 5 * slowest)))
    is_seen_by_the_script = symptom.prints or symptom.shows or symptom.hangs or symptom.completes
    says_so_itself = bool(
        oracle.raises_itself or sighting.trial.fails_outside_tensorflow or is_seen_by_the_script
    )
    has_contrast = bool(symptom.differs) or any(
        one.trial.verdict is Verdict.NOT_REPRODUCED for one in held
    )
    if symptom.completes and not has_contrast:
        hint = "Add a release that raises the error to --tf."
        raise InputError(
            "an empty script also runs to its end, so this symptom cannot be kept",
            where=script.case,
            hint=hint,
        )

    def whole(program: Program) -> str:
        return header_text(runner.header_for(program.text)) + tidied(program.text)

    def test(candidate: Program) -> bool:
        if time.monotonic() > deadline:
            raise _OutOfTimeError
        is_chancy = attempt > 0 or (says_so_itself and passes.draws_at_random(candidate))
        return quick.passes(candidate.text, _RUNS_IF_RANDOM[attempt] if is_chancy else 1)

    def is_confirmed(program: Program) -> bool:
        runs = repeats.to_confirm(is_slow=_is_slow(symptom))
        if passes.draws_at_random(program) and not _is_slow(symptom):
            runs *= 2  # The search has favoured the candidates that were lucky.
        return oracle.confirms(tidied(program.text), runs)

    def progress(program: Program) -> None:
        lab.emit(Notice(f"{code_lines(program.text)} lines, after {lab.runs} runs"))
        on_progress(whole(program))

    def watch(instrumented: str) -> str | None:
        (trial,) = replace(quick.runner, header=replace(runner.header, symptom=None)).trials(
            instrumented, sighting.cell
        )
        return (
            trial.observation.stdout
            if trial.ending == sighting.trial.ending and not trial.observation.truncated
            else None
        )

    reduction = Reduction(
        start, test, _statements_at(start, sighting.trial.lines), lab.jobs, progress
    )
    notes = []
    is_protected = says_so_itself and not has_contrast
    if is_protected:
        notes.append(
            "Only what the symptom does not depend on was cut. With a release that lacks the bug in --tf, more can go."
        )
    has_values = sighting.trial.observation.ran_to_end or oracle.raises_itself
    causes = _statements_at(start, _causes(runner, code, held)) if has_values else set()
    for attempt in range(len(_RUNS_IF_RANDOM)):  # noqa: B007 - `test` reads it.
        try:
            _run_passes(
                reduction, watch, causes, is_protected=is_protected, has_contrast=has_contrast
            )
        except _OutOfTimeError:
            notes.append("The time limit ended the search.")
        lab.emit(Notice("Confirming in a fresh process."))
        if reduction.confirm(is_confirmed) or time.monotonic() > deadline:
            break
    if (best := reduction.best) is not start:
        return Shrunk(
            whole(best), code_lines(code), code_lines(tidied(best.text)), held, tuple(notes)
        )
    text = header_text(runner.header) + code.lstrip("\n")
    return Shrunk(text, code_lines(code), code_lines(code), held, (*notes, "Nothing could be cut."))


def _run_passes(
    reduction: Reduction,
    watch: recording.Watch,
    causes: set[Origin],
    *,
    is_protected: bool,
    has_contrast: bool,
) -> None:
    """Runs the cheap and sure passes first, since each one makes all later runs and lists shorter."""
    reduction.protect = is_protected and bool(reduction.essential)
    reduction.try_together(lambda one: [*passes.documentation(one), *passes.main_guard(one)])
    reduction.try_each(partial(passes.ending_at, causes=causes))
    reduction.try_together(passes.output)
    if not reduction.essential:
        reduction.essential = set(map(origin, filter(prints, reduction.best.names.statements)))
        reduction.protect = is_protected
    reduction.essential |= causes
    reduction.try_each(passes.early_results if causes else lambda _: ())
    reduction.try_together(passes.unneeded)
    for _ in range(_MOST_ROUNDS):
        before = reduction.best
        if (reached := recording.reached_statements(reduction.best, watch)) is not None:
            reduction.try_together(partial(passes.unreached, reached=reached))
        _simplify_structure(reduction)
        reduction.try_each(passes.early_results)
        reduction.try_each(passes.each_statement)
        values = recording.recorded_values(reduction.best, watch)
        if not has_contrast:
            values = recording.without_tensorflows(reduction.best, values)
        reduction.try_together(partial(recording.constants, values=values))
        reduction.try_each(partial(recording.last_rounds, values=values))
        for suggest in (passes.loops, passes.blocks, passes.optional_parts, passes.operands):
            reduction.try_each(suggest)
        reduction.retry_large(passes.optional_parts)
        _simplify_structure(reduction)
        if code_lines(reduction.best.text) >= code_lines(before.text):
            return


def _simplify_structure(reduction: Reduction) -> None:
    reduction.try_together(passes.unused)
    reduction.try_together(inlining.unused_parameters)
    reduction.try_each(inlining.single_instances)
    reduction.try_each(inlining.single_calls)
    reduction.try_each(passes.second_names)


def _with_symptom(
    runner: Runner, code: str, cells: Sequence[Cell]
) -> tuple[Runner, Sequence[Cell]]:
    """Where the header has no symptom, it is the first failure in the cells, or else to differ from the first cell."""
    symptom, where = runner.header.symptom, runner.original.case
    if symptom and (symptom.leaks or symptom.slower):
        hint = "Cutting a script changes its time and memory, whatever the bug does."
        raise InputError(
            f"cannot be shrunk honestly, since its symptom is that it {symptom}",
            where=where,
            hint=hint,
        )
    if symptom:
        # `at` quotes a statement, which the passes reword. The statement itself is never deleted.
        correct = runner.header.correct and replace(runner.header.correct, at=None)
        header = replace(
            runner.header,
            symptom=replace(symptom, at=None),
            correct=correct if correct != Symptom() else None,
        )
        return replace(runner, header=header), cells
    for cell in cells:
        seen = runner.trials(code, cell)[0].observation
        if seen.exceptions:
            error = errors.innermost(seen.exceptions[0])
            piece = errors.stable_piece(errors.lines_without_frames(error.message)[:40])
            symptom = Symptom(raises=error.name, message=piece)
        elif not seen.fault and (seen.signal or seen.timed_out):
            symptom = Symptom(signal=seen.signal, hangs=seen.timed_out)
        if symptom:
            runner.lab.emit(Notice(f"On {cell.tensorflow} it {symptom}."))
            return replace(runner, header=replace(runner.header, symptom=symptom)), cells
    first, last = cells[0], cells[-1]
    axes = (
        (first.tensorflow, last.tensorflow),
        (first.mode, last.mode),
        (first.target, last.target),
    )
    if reference := next((str(theirs) for theirs, ours in axes if theirs != ours), None):
        return replace(
            runner, header=replace(runner.header, symptom=Symptom(differs=reference))
        ), cells[1:]
    hint = "For a wrong value, name a release or mode that gets it right, or give it a symptom such as `prints`."
    raise InputError(
        f"has no header, and does not fail on {cells[-1].tensorflow}: it runs to its end",
        where=where,
        hint=hint,
    )


def _baseline(runner: Runner, start: Program, code: str, cells: Sequence[Cell]) -> list[Held]:
    """The cells that show the bug come first. If all do, eager mode is held too, where the bug needs tracing."""
    held = [_held(runner, start, code, cell) for cell in cells]
    held.sort(key=lambda one: not one.shows_bug)
    if not held[0].shows_bug:
        did = "; ".join(f"on {one.cell.tensorflow}: {one.trial.reason.rstrip('.')}" for one in held)
        raise InputError(
            f"does not show its symptom to begin with ({did})", where=runner.original.case
        )
    symptom = runner.header.symptom
    if (
        all(one.shows_bug for one in held)
        and held[0].cell.mode is not Mode.EAGER
        and not (symptom and symptom.differs)
    ):
        eager = replace(held[0].cell, mode=Mode.EAGER)
        (trial,) = runner.trials(code, eager)
        if trial.verdict is Verdict.NOT_REPRODUCED:
            held.append(Held(eager, trial))
    return held


def _held(runner: Runner, start: Program, code: str, cell: Cell) -> Held:
    symptom, repeat = runner.header.symptom, runner.lab.options.repeat or runner.header.repeat
    is_slow = symptom is not None and _is_slow(symptom)
    trials = runner.trials(
        code, cell, repeat or (1 if is_slow else 3 if passes.draws_at_random(start) else 2)
    )
    if len({trial.verdict for trial in trials}) > 1:
        trials += runner.trials(code, cell, max(0, repeats.RUNS_FOR_A_RATE - len(trials)))
    sightings = [trial for trial in trials if trial.verdict is Verdict.REPRODUCED]
    return (
        Held(cell, sightings[0], len(sightings) / len(trials))
        if sightings
        else Held(cell, trials[0])
    )


def _is_slow(symptom: Symptom) -> bool:
    return bool(symptom.hangs or symptom.differs)


def _causes(runner: Runner, code: str, held: Sequence[Held]) -> list[int]:
    """The lines at which `why` finds the wrong values, if a cell without the bug is known."""
    symptom, cell = runner.header.symptom, held[0].cell
    reference = next(
        (one.cell for one in held if one.trial.verdict is Verdict.NOT_REPRODUCED), None
    )
    if symptom and symptom.differs:
        reference = runner.lab.planner.reference(cell, symptom.differs)
    if reference is None or held[0].rate < 1:
        return []
    script = runner.script(code)
    experiments = Experiments(runner.lab, script, script.file_name)
    search = LineSearch(
        experiments,
        (reference, cell),
        (experiments.run(reference), experiments.run(cell)),
        is_certain=True,
    )
    return [cause.line for cause in search.locate().causes if cause.file == script.file_name]


def _statements_at(program: Program, lines: Sequence[int]) -> set[Origin]:
    def innermost(line: int) -> list[ast.stmt]:
        return [
            one for one in program.names.statements if one.lineno <= line <= (one.end_lineno or 0)
        ][-1:]

    return {origin(statement) for line in lines for statement in innermost(line)}
