"""What the observations of a script mean in a cell. docs/verdicts.md has the rules, in the same order."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from runner.domain.axes import Mode
from runner.domain.case import Role, Script
from runner.domain.measurement import Measurement
from runner.domain.observation import Observation
from runner.domain.printed import Printed
from runner.domain.result import Cause, Verdict
from runner.judge import errors, symptoms
from runner.judge.evidence import count_of
from runner.system.secret_evidence import revealed_symptom

_NO_ANSWER = (Verdict.ERROR, Verdict.UNSUPPORTED)
_PRECEDENCE = (
    *_NO_ANSWER,
    Verdict.REPRODUCED,
    Verdict.OTHER_FAILURE,
    Verdict.NOT_REPRODUCED,
    Verdict.COMPLETED,
)


class Judgement(Struct, frozen=True):
    verdict: Verdict
    reason: str
    signature: str = ""
    runs: int = 0
    runs_reproduced: int = 0
    observation: Observation | None = None
    values: Printed | None = None
    measurement: Measurement | None = None
    cause: Cause = Cause.UNKNOWN


def judge(script: Script, mode: Mode, observations: Sequence[Observation]) -> Judgement:
    """The verdict of repeats. A run that was lost, or that left the mode, takes nothing from a sighting in another."""
    each = [judge_one(script, mode, observation) for observation in observations]
    sightings = sum(one.verdict is Verdict.REPRODUCED for one in each)
    if sightings:
        each = [one for one in each if one.verdict not in _NO_ANSWER]
    shown = min(each, key=lambda one: _PRECEDENCE.index(one.verdict))
    shown = replace(shown, runs=len(each), runs_reproduced=sightings)
    times = sum(one.verdict is shown.verdict for one in each)
    if times == len(each) or shown.verdict in _NO_ANSWER:
        return shown
    count = count_of(times, len(each)) if sightings else f"Failed in {times} of {len(each)} runs. "
    return replace(
        shown, verdict=Verdict.FLAKY, cause=Cause.RUNS_DISAGREE, reason=count + shown.reason
    )


def judge_one(script: Script, mode: Mode, observation: Observation) -> Judgement:
    if observation.fault:
        reason = f"No verdict: {observation.fault}."
        return Judgement(Verdict.ERROR, reason, observation=observation, cause=Cause.MACHINE_ERROR)
    if obstacle := why_cell_was_not_used(mode, observation):
        return Judgement(
            Verdict.UNSUPPORTED, obstacle, observation=observation, cause=Cause.MODE_NOT_KEPT
        )
    writes_stderr = b"tf.print" in script.source or b"stderr" in script.source
    judged = _without_handled_errors(script, observation)
    signature = errors.signature(judged, stderr_counts=writes_stderr)
    verdict, cause, reason = _verdict(script, mode, judged, signature)
    return Judgement(verdict, reason, signature, observation=observation, cause=cause)


def _verdict(
    script: Script, mode: Mode, run: Observation, signature: str
) -> tuple[Verdict, Cause, str]:
    # A symptom that was taken from a result has marks for secrets, and the run has the secrets.
    symptom = revealed_symptom(script.header.symptom)
    correct = revealed_symptom(script.header.correct)
    is_early = mode in (Mode.GRAPH, Mode.XLA) and not run.traced
    if symptom and symptoms.shows(run, symptom):
        if is_early:
            return (
                Verdict.UNSUPPORTED,
                Cause.MODE_NOT_KEPT,
                f"It {symptom} before anything is traced, so in no mode.",
            )
        return Verdict.REPRODUCED, Cause.SYMPTOM_SEEN, f"It {symptom}."
    if run.omissions and run.ran_to_end:
        return (
            Verdict.UNSUPPORTED,
            Cause.PROVES_NOTHING,
            f"The run proves nothing: {run.omissions[0]}.",
        )
    if symptom and (cause := symptoms.absence(run, symptom, correct)):
        reason = (
            f"It {correct}, which is correct."
            if correct
            else "It ran to its end without the symptom."
        )
        if cause is Cause.CHANGED:
            reason += " Nothing says that what it does now is right."
        if mode is Mode.XLA and "Ignoring Assert operator" in run.stderr:
            reason += " XLA dropped its assertion ops."
        return Verdict.NOT_REPRODUCED, cause, reason
    if not symptom and run.ran_to_end and symptoms.behaves(run, correct):
        return Verdict.COMPLETED, Cause.RAN_TO_END, "It ran to its end. No symptom is declared."
    if not errors.is_for_people(signature):
        reason = f"It ran to its end, {errors.printing(run)}: neither the symptom nor correct."
        return Verdict.OTHER_FAILURE, Cause.NEITHER, reason
    return (
        Verdict.OTHER_FAILURE,
        Cause.FAILED,
        f"{signature} (before anything was traced)" if is_early else signature,
    )


def _without_handled_errors(script: Script, observation: Observation) -> Observation:
    """A workaround may print an error and go another way. With nothing to look for, a printed error is only output."""
    header = script.header
    handled = ["recovered"] if script.role is Role.WORKAROUND else []
    if not header.correct and (header.symptom is None or header.symptom.is_measured):
        handled = ["caught", "recovered"]
    return replace(
        observation, side_errors=tuple(e for e in observation.side_errors if e.place not in handled)
    )


def why_cell_was_not_used(mode: Mode, observation: Observation) -> str:
    """Says how a run left its cell's mode or device. It is empty if the run used both."""
    if observation.overrides:
        return f"The script overrides the cell: {observation.overrides[0]}."
    if mode is Mode.EAGER and observation.traced and not observation.ran_eagerly:
        return (
            "Its functions never ran eagerly: they were reached only while TensorFlow was tracing."
        )
    if mode is Mode.GRAPH and observation.ran_to_end and not observation.traced:
        return (
            "Nothing was traced: the script has no tf.function, `trace` function or compiled model."
        )
    if (
        mode is Mode.XLA
        and observation.ran_to_end
        and not (observation.traced and observation.compiled)
    ):
        return "Nothing of the script's was compiled with XLA."
    return ""
