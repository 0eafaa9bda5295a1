"""The symptom `differs`: a cell's values against those of its reference cell."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from msgspec.structs import replace

from runner.domain.axes import Mode, Target, release_order
from runner.domain.measurement import Measurement
from runner.domain.printed import Agreement, Printed
from runner.domain.result import CaseInfo, Cause, Result, Verdict
from runner.domain.symptom import Tolerance
from runner.judge.resources import Assessment
from runner.judge.values.comparison import compare


def judge_values(
    ours: Printed, theirs: Printed, reference: str, tolerance: Tolerance | None
) -> Assessment:
    measurement = Measurement(reference=reference)
    found = compare(ours, theirs, tolerance)
    if found.agreement is Agreement.DIFFERENT:
        return Assessment(
            Cause.SYMPTOM_SEEN, f"It differs from {reference}: {found.detail}.", measurement
        )
    if found.agreement is Agreement.CANNOT_TELL:
        reason = f"Cannot tell whether it differs from {reference}: {found.detail}."
        return Assessment(Cause.CANNOT_TELL, reason, measurement)
    traced = {one.origin for side in (ours, theirs) for one in side.prints if one.traced}
    if all(one.origin in traced for one in ours.prints):
        return Assessment(Cause.CANNOT_TELL, "Cannot tell: it prints no values.", measurement)
    if found.agreement is Agreement.ROUNDING:
        reason = f"It equals {reference} but for {name_rounding(found.gap, found.tf32, tolerance)}"
    else:
        reason = f"Its output is identical to that of {reference}"
    return Assessment(Cause.CORRECT, f"{reason}{name_left_out(found.left_out)}.", measurement)


def name_rounding(gap: float, is_tf32: bool, tolerance: Tolerance | None) -> str:
    if is_tf32:
        return "TF32's rounding (the difference goes when TF32 is switched off)"
    return f"{'the tolerance' if tolerance else 'rounding'} (at most {gap:.2g})"


def name_left_out(names: Collection[str]) -> str:
    return f" (left out: {', '.join(sorted(names))})" if names else ""


def judged_across_machines(
    results: Sequence[Result], cases: Mapping[str, CaseInfo]
) -> list[Result]:
    """Settles each `differs` that had no answer where it ran, if its reference is among `results`."""
    candidates: dict[object, list[Result]] = defaultdict(list)
    for result in results:
        if result.values:
            candidates[result.case, result.script, result.variant].append(result)

    def judged(result: Result) -> Result:
        case = cases[result.case]
        wanted = case.symptom.differs if case.symptom else None
        if not (wanted and result.values and result.verdict is Verdict.COMPLETED):
            return result
        others = [
            one
            for one in candidates[result.case, result.script, result.variant]
            if _is_reference(one, result, wanted)
        ]
        reference = max(
            others,
            key=lambda one: (one.platform == result.platform, release_order(one.tensorflow)),
            default=result,
        )
        if reference is result or reference.values is None:
            return result
        name = wanted if wanted in (*Mode, *Target) else reference.tensorflow
        finding = judge_values(result.values, reference.values, name, case.tolerance)
        was_judged = result.measurement is not None and result.measurement.reference
        if finding.verdict is Verdict.COMPLETED and (was_judged or not result.values.whole):
            return result
        seen = result.runs if finding.verdict is Verdict.REPRODUCED else 0
        fields = {"verdict": finding.verdict, "cause": finding.cause, "reason": finding.reason}
        return replace(result, **fields, runs_reproduced=seen, measurement=finding.measurement)

    return list(map(judged, results))


def _is_reference(one: Result, result: Result, wanted: str) -> bool:
    """The CPU of any platform serves for another target: a Mac's is seldom in the matrix."""
    if wanted in list(Target):
        return (one.tensorflow, one.mode, one.target) == (result.tensorflow, result.mode, wanted)
    if (one.target, one.platform) != (result.target, result.platform):
        return False
    if wanted in list(Mode):
        return (one.tensorflow, one.mode) == (result.tensorflow, wanted)
    return one.mode is result.mode and f"{one.tensorflow}.".startswith(f"{wanted}.")
