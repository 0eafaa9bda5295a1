"""Finds out what the original script does: its symptom, and its verdict in each cell."""

from collections.abc import Sequence

from msgspec.structs import replace

from runner.domain.axes import Cell, Mode
from runner.domain.errors import InputError
from runner.domain.events import Notice
from runner.domain.observation import Observation
from runner.domain.result import Verdict
from runner.domain.symptom import Symptom
from runner.judge.failure import fatal_failure_in
from runner.lab import repeats
from runner.shrink.oracle import Baseline, CandidateRunner
from runner.system.secret_text import hider_for


def with_symptom(
    runner: CandidateRunner, code: str, cells: Sequence[Cell]
) -> tuple[CandidateRunner, Sequence[Cell]]:
    """Returns a runner whose header has the symptom to keep, and the cells in which to keep it.

    That is the header's own symptom, or else the first failure in the cells, or else to differ
    from the first cell.
    """
    if runner.header.symptom:
        return _with_declared_symptom(runner, runner.header.symptom), cells
    for cell in cells:
        if symptom := _symptom_of(runner.run(code, cell).observation, runner.original.source):
            runner.lab.emit(Notice(f"On {cell.tensorflow} it {symptom}."))
            return replace(runner, header=replace(runner.header, symptom=symptom)), cells
    if reference := _what_sets_apart(cells[0], cells[-1]):
        header = replace(runner.header, symptom=Symptom(differs=reference))
        return replace(runner, header=header), cells[1:]
    raise InputError(
        f"has no header, and does not fail on {cells[-1].tensorflow}: it runs to its end",
        where=runner.original.case,
        hint="For a wrong value, name a release or mode that gets it right, "
        "or give it a symptom such as `prints`.",
    )


def baselines_in(
    runner: CandidateRunner, code: str, cells: Sequence[Cell], *, is_random: bool
) -> list[Baseline]:
    """Runs the original in each cell. The cells that show the bug come first, and one must."""
    symptom = runner.header.symptom
    assert symptom is not None
    runs = runner.lab.options.repeat or runner.header.repeat or _first_runs(symptom, is_random)
    baselines = [_baseline_in(runner, code, cell, runs) for cell in cells]
    baselines.sort(key=lambda baseline: not baseline.shows_bug)
    sighting = baselines[0]
    if not sighting.shows_bug:
        what_it_did = "; ".join(
            f"on {baseline.cell.tensorflow}: {baseline.trial.reason.rstrip('.')}"
            for baseline in baselines
        )
        what_it_did = hider_for(runner.original.source).hide_in_sentence(what_it_did)
        raise InputError(
            f"does not show its symptom to begin with ({what_it_did})", where=runner.original.case
        )
    has_no_clean_cell = all(baseline.shows_bug for baseline in baselines)
    if has_no_clean_cell and sighting.cell.mode is not Mode.EAGER and not symptom.differs:
        # If the bug needs a graph, eager mode is a clean cell that costs no environment.
        cell = replace(sighting.cell, mode=Mode.EAGER)
        eager = Baseline(cell, runner.run(code, cell))
        if eager.works:
            baselines.append(eager)
    return baselines


def is_slow(symptom: Symptom) -> bool:
    """Says whether each sighting costs a whole time-out, or the runs of a second cell."""
    return bool(symptom.hangs or symptom.differs)


def _with_declared_symptom(runner: CandidateRunner, symptom: Symptom) -> CandidateRunner:
    if symptom.leaks or symptom.slower:
        raise InputError(
            f"cannot be shrunk honestly, since its symptom is that it {symptom}",
            where=runner.original.case,
            hint="Cutting a script changes its time and memory, whatever the bug does.",
        )
    # `at` quotes a statement, which the passes reword. The statement itself is never deleted.
    correct = replace(runner.header.correct or Symptom(), at=None)
    header = replace(
        runner.header,
        symptom=replace(symptom, at=None),
        correct=None if correct == Symptom() else correct,
    )
    return replace(runner, header=header)


def _symptom_of(run: Observation, source: bytes) -> Symptom | None:
    """Returns the symptom for a run's failure, unless the failure was ours."""
    failure = fatal_failure_in(run)
    if failure is None or (run.fault and not failure.error):
        return None
    # The symptom goes into the header of the result, so it quotes no message that has a secret.
    message = failure.error.message if failure.error else ""
    return failure.symptom(with_message=hider_for(source).hide(message) == message)


def _what_sets_apart(reference: Cell, other: Cell) -> str | None:
    """Returns the reference's release, mode or target, as the symptom `differs` names it."""
    if reference.tensorflow != other.tensorflow:
        return reference.tensorflow
    if reference.mode is not other.mode:
        return reference.mode.value
    if reference.target is not other.target:
        return reference.target.value
    return None


def _first_runs(symptom: Symptom, is_random: bool) -> int:
    """Returns the runs that tell whether the original is flaky. The last candidate gets more."""
    if is_slow(symptom):
        return 1
    return repeats.SECOND_LOOK + 1 if is_random else repeats.SECOND_LOOK


def _baseline_in(runner: CandidateRunner, code: str, cell: Cell, runs: int) -> Baseline:
    trials = runner.runs(code, cell, runs)
    is_flaky = len({trial.verdict for trial in trials}) > 1
    if is_flaky:
        trials += runner.runs(code, cell, max(0, repeats.RUNS_FOR_A_RATE - runs))
    sightings = [trial for trial in trials if trial.verdict is Verdict.REPRODUCED]
    if not sightings:
        return Baseline(cell, trials[0])
    return Baseline(cell, sightings[0], rate=len(sightings) / len(trials))
