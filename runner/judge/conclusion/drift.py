"""Decides whether a report's script still does what it did for the reporter.

This needs no symptom, and so no reading of the report: if the latest release gives the reporter's
results, then a bug that those results show is still there.
"""

from collections.abc import Sequence

from msgspec import Struct

from runner.catalog.keras import with_legacy_keras
from runner.domain.axes import release_order
from runner.domain.background import Reported
from runner.domain.printed import Agreement, Comparison
from runner.domain.result import CaseInfo, Result, Verdict
from runner.judge import errors
from runner.judge.conclusion.fates import Status
from runner.judge.conclusion.proof import hardware_and_mode, is_of_a_release
from runner.judge.failure import fatal_failure_in
from runner.judge.values.groups import compare_results


class Drift(Struct, frozen=True, kw_only=True):
    """How the newest release compares with the reporter's set-up."""

    status: Status
    """`UNCHANGED`, `CHANGED`, or `UNDECIDED` if the comparison cannot tell."""
    start: Result
    """The reporter's set-up, or else the oldest release that ran the script."""
    other: Result
    """The first release that was seen to differ, or else the newest."""
    comparison: Comparison
    """Of `other` with `start`."""
    last_alike: Result
    """The newest release before `other` that is known to do as `start` does."""


def drift_of(
    case: CaseInfo, report: Reported, results: Sequence[Result], own: Result | None
) -> Drift | None:
    """Returns None if there is nothing to compare. `results` are oldest first."""
    if case.symptom or not report.is_comparable:
        return None
    variants = (report.variant, with_legacy_keras(report.variant))
    ran = [one for one in results if one.variant in variants and _has_ended_by_itself(one)]
    start = own or next((one for one in ran if one.has_no_symptom), None)
    if start is None or not _has_ended_by_itself(start):
        return None
    later = _later_ones(ran, start)
    if not later or release_order(later[-1].tensorflow) < _newest_asked(results):
        return None  # The newest release gave no answer, so an older one must not speak for it.
    if own is None and later[-1] is start:
        return None

    comparisons = [(one, _compare(one, start, case)) for one in later]
    newest, with_newest = comparisons[-1]
    if with_newest.agreement is not Agreement.DIFFERENT:
        status = Status.UNCHANGED if with_newest.agrees else Status.UNDECIDED
        return Drift(
            status=status, start=start, other=newest, comparison=with_newest, last_alike=start
        )
    # It may have changed and changed back, so only the last stretch of differences counts.
    last_alike, first_other = start, None
    for result, comparison in comparisons:
        if comparison.agrees:
            last_alike, first_other = result, None
        elif comparison.agreement is Agreement.DIFFERENT and first_other is None:
            first_other = result, comparison
    assert first_other
    return Drift(
        status=Status.CHANGED,
        start=start,
        other=first_other[0],
        comparison=first_other[1],
        last_alike=last_alike,
    )


def _newest_asked(results: Sequence[Result]) -> tuple[object, ...]:
    return max(release_order(one.tensorflow) for one in results if is_of_a_release(one))


def _later_ones(ran: Sequence[Result], start: Result) -> list[Result]:
    """Returns one result for each release from `start` on.

    Legacy Keras stands for a release only where that does not run the script without it.
    """
    by_release: dict[str, Result] = {}
    for result in ran:
        is_older = release_order(result.tensorflow) < release_order(start.tensorflow)
        is_elsewhere = hardware_and_mode(result) != hardware_and_mode(start)
        if is_older or is_elsewhere or not is_of_a_release(result):
            continue
        known = by_release.get(result.tensorflow)
        if known is None or (result.has_no_symptom and not known.has_no_symptom):
            by_release[result.tensorflow] = result
    return list(by_release.values())


def _has_ended_by_itself(result: Result) -> bool:
    """Says whether a run ended well or badly, and not for want of time, a file or the network."""
    run = result.observation
    if run is None or run.timed_out or any(map(errors.lack_in, run.exceptions)):
        return False
    return result.has_no_symptom or result.verdict is Verdict.OTHER_FAILURE


def _compare(ours: Result, start: Result, case: CaseInfo) -> Comparison:
    """Compares by their results where both ran to the end, and otherwise by where they stopped."""
    if ours.has_no_symptom and start.has_no_symptom:
        return compare_results(ours, start, case.tolerance)
    if ours.has_no_symptom != start.has_no_symptom or failing_line(ours) != failing_line(start):
        return Comparison(Agreement.DIFFERENT)
    # What shows the bug may come after the error, so the same error proves nothing.
    return Comparison(Agreement.CANNOT_TELL, "it stops at the same line")


def failing_line(result: Result) -> int:
    """Returns the line of the script, outside any function, at which it failed, or else 0."""
    failure = fatal_failure_in(result.observation) if result.observation else None
    return failure.script_lines[0] if failure and failure.script_lines else 0
