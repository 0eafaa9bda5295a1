"""Gives the runs of one script in one cell their verdict.

`judge_one` makes the `Judgement` of a single run, and `judge` that of repeats. docs/verdicts.md has
the rules, in the same order.
"""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from runner.domain.axes import Mode
from runner.domain.case import Script
from runner.domain.measurement import Measurement
from runner.domain.observation import Observation
from runner.domain.printed import Printed
from runner.domain.result import Cause, Verdict
from runner.domain.symptom import Symptom
from runner.domain.training import Training
from runner.judge import signatures, symptoms
from runner.judge.evidence import count_of
from runner.judge.failure import failure_in, handled_places
from runner.system.secret_evidence import revealed_symptom

_NO_ANSWER = (Verdict.ERROR, Verdict.UNSUPPORTED)
_PRECEDENCE = (
    *_NO_ANSWER,
    Verdict.REPRODUCED,
    Verdict.OTHER_FAILURE,
    Verdict.NOT_REPRODUCED,
    Verdict.COMPLETED,
)
"""Of repeats, the run with the first of these verdicts is the one that is shown."""


class Judgement(Struct, frozen=True):
    """The part of a `Result` that the runs decide. Its fields mean what they do there."""

    verdict: Verdict
    reason: str
    signature: str = ""
    runs: int = 0
    runs_reproduced: int = 0
    observation: Observation | None = None
    values: Printed | None = None
    measurement: Measurement | None = None
    cause: Cause = Cause.UNKNOWN
    sighting: str = ""
    training: Training | None = None


def judge(script: Script, mode: Mode, observations: Sequence[Observation]) -> Judgement:
    """Returns the verdict of repeats: the one that they share, or else `flaky`."""
    judgements = [judge_one(script, mode, observation) for observation in observations]
    sightings = sum(judgement.verdict is Verdict.REPRODUCED for judgement in judgements)
    if sightings:
        # A run that was lost, or that left the mode, takes nothing from a sighting in another.
        judgements = [judgement for judgement in judgements if judgement.verdict not in _NO_ANSWER]
    runs = len(judgements)
    shown = min(judgements, key=lambda judgement: _PRECEDENCE.index(judgement.verdict))
    shown = replace(shown, runs=runs, runs_reproduced=sightings)
    alike = sum(judgement.verdict is shown.verdict for judgement in judgements)
    if alike == runs or shown.verdict in _NO_ANSWER:
        return shown
    flaky = replace(shown, verdict=Verdict.FLAKY, cause=Cause.RUNS_DISAGREE)
    if sightings:
        return replace(flaky, reason=count_of(alike, runs) + shown.reason, sighting=shown.reason)
    return replace(flaky, reason=f"Failed in {alike} of {runs} runs. {shown.reason}")


def judge_one(script: Script, mode: Mode, observation: Observation) -> Judgement:
    """Returns the verdict of a single run."""
    if observation.fault:
        reason = f"No verdict: {observation.fault}."
        return Judgement(Verdict.ERROR, reason, observation=observation, cause=Cause.MACHINE_ERROR)
    if reason := why_cell_was_not_used(mode, observation):
        return Judgement(
            Verdict.UNSUPPORTED, reason, observation=observation, cause=Cause.MODE_NOT_KEPT
        )
    run = _without_handled_errors(script, observation)
    writes_stderr = b"tf.print" in script.source or b"stderr" in script.source
    signature = signatures.signature(run, stderr_counts=writes_stderr)
    judgement = _by_behaviour(script, mode, run, signature)
    return replace(judgement, signature=signature, observation=observation)


def why_cell_was_not_used(mode: Mode, run: Observation) -> str:
    """Says how a run left its cell's mode or device. It is empty if the run used both."""
    if run.overrides:
        return f"The script overrides the mode or device: {run.overrides[0]}."
    if mode is Mode.EAGER and run.traced and not run.ran_eagerly:
        return (
            "Its functions never ran eagerly: they were reached only while TensorFlow was tracing."
        )
    if mode is Mode.GRAPH and run.ran_to_end and not run.traced:
        return (
            "Nothing was traced: the script has no tf.function, `trace` function or compiled model."
        )
    if mode is Mode.XLA and run.ran_to_end and not (run.traced and run.compiled):
        return "Nothing of the script's was compiled with XLA."
    return ""


def _by_behaviour(script: Script, mode: Mode, run: Observation, signature: str) -> Judgement:
    """Holds a run that used its cell against the script's `symptom` and `correct`."""
    # A symptom that was taken from a result has marks for secrets, and the run has the secrets.
    symptom = revealed_symptom(script.header.symptom)
    correct = revealed_symptom(script.header.correct)
    ended_before_tracing = mode in (Mode.GRAPH, Mode.XLA) and not run.traced

    if symptom and symptoms.shows(run, symptom):
        if ended_before_tracing:
            reason = f"It {symptom} before anything is traced, so the mode plays no part."
            return Judgement(Verdict.UNSUPPORTED, reason, cause=Cause.MODE_NOT_KEPT)
        return Judgement(Verdict.REPRODUCED, f"It {symptom}.", cause=Cause.SYMPTOM_SEEN)
    if run.omissions and run.ran_to_end:
        reason = f"The run proves nothing: {run.omissions[0]}."
        return Judgement(Verdict.UNSUPPORTED, reason, cause=Cause.PROVES_NOTHING)
    if symptom and (cause := symptoms.absence(run, symptom, correct)):
        reason = _reason_for_a_no(cause, correct, mode, run)
        return Judgement(Verdict.NOT_REPRODUCED, reason, cause=cause)
    if not symptom and run.ran_to_end and symptoms.behaves(run, correct):
        reason = "It ran to its end."
        return Judgement(Verdict.COMPLETED, reason, cause=Cause.RAN_TO_END)
    if failure_in(run) is None:
        reason = f"It ran to its end, {signatures.printing(run)}: neither the symptom nor correct."
        return Judgement(Verdict.OTHER_FAILURE, reason, cause=Cause.NEITHER)
    reason = f"{signature} (before anything was traced)" if ended_before_tracing else signature
    return Judgement(Verdict.OTHER_FAILURE, reason, cause=Cause.FAILED)


def _reason_for_a_no(cause: Cause, correct: Symptom | None, mode: Mode, run: Observation) -> str:
    if correct:
        reason = f"It {correct}, which is correct."
    else:
        reason = "It ran to its end without the symptom."
    if cause is Cause.CHANGED:
        reason += " Nothing says that what it does now is right."
    if mode is Mode.XLA and "Ignoring Assert operator" in run.stderr:
        reason += " XLA dropped its assertion ops."
    return reason


def _without_handled_errors(script: Script, run: Observation) -> Observation:
    symptom, correct = script.header.symptom, script.header.correct
    looks_for_errors = correct is not None or (symptom is not None and not symptom.is_measured)
    handled = handled_places(script.role, looks_for_errors=looks_for_errors)
    unhandled = tuple(error for error in run.side_errors if error.place not in handled)
    return replace(run, side_errors=unhandled)
