"""Says what each boundary along an axis means.

`judge.ranges` finds the neighbours of which one shows the bug and the other does not. A `Change` is
such a boundary with its `Turn`: a fix, a regression, or less than either.
"""

from collections.abc import Iterable, Sequence
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from runner.domain.axes import release_order
from runner.domain.result import CaseInfo, Cause, Result, Verdict
from runner.judge import errors
from runner.judge.conclusion.proof import came_to_an_end, could_be_luck, is_as_wanted, is_upgrade_of
from runner.judge.ranges import Boundary, Ranges, affected_ranges


class Turn(StrEnum):
    """What happened between a result that shows the bug and one that does not."""

    FIXED = "fixed"
    BROKE = "broke"
    CHANGED = "changed"
    """The side without the symptom is not known to be right."""
    UNSURE = "unsure"
    """The bug shows only sometimes, and the side without it had too few runs to rule out luck."""


class Change(Struct, frozen=True):
    """A boundary with its meaning, and the series (hardware and mode) that have it."""

    turn: Turn
    boundary: Boundary
    series: list[Ranges]


def turn_at(case: CaseInfo, boundary: Boundary) -> Turn:
    """Returns what happened at a boundary."""
    if boundary.is_fix:
        return doubt_about(case, boundary.after, sighting=boundary.before) or Turn.FIXED
    return doubt_about(case, boundary.before, sighting=boundary.after) or Turn.BROKE


def doubt_about(case: CaseInfo, clean: Result, sighting: Result) -> Turn | None:
    """Returns why a result that lacks the symptom is not known to be right, or None if it is."""
    if could_be_luck(sighting, clean):
        return Turn.UNSURE
    return None if is_as_wanted(case, clean, sighting) else Turn.CHANGED


def changes_in(case: CaseInfo, series: Iterable[Ranges]) -> list[Change]:
    """Returns the changes of several series, oldest first. Series with the same change share it."""
    boundaries = [(boundary, ranges) for ranges in series for boundary in ranges.boundaries]
    boundaries.sort(key=lambda pair: boundary_order(pair[0]))
    changes: dict[object, Change] = {}
    for boundary, ranges in boundaries:
        turn = turn_at(case, boundary)
        key = boundary.versions, boundary.is_fix, boundary.precision, turn
        changes.setdefault(key, Change(turn, boundary, [])).series.append(ranges)
    return list(changes.values())


def boundary_order(boundary: Boundary) -> tuple[object, ...]:
    """Returns the key that sorts boundaries by their newer version, and then by their older one."""
    older, newer = boundary.versions
    return release_order(newer), release_order(older)


def changes_along_packages(case: CaseInfo, results: Sequence[Result]) -> list[Change]:
    """Returns the changes along the versions of each pinned package, with TensorFlow held."""
    changes = []
    for package in sorted({package for result in results for package in result.pins}):
        for ranges in affected_ranges(results, along=package):
            for boundary in ranges.boundaries:
                changes.append(Change(turn_at(case, boundary), boundary, [ranges]))
    return changes


def breaks_in(case: CaseInfo, results: Sequence[Result]) -> list[Change]:
    """Returns where a script with no symptom ran to its end on one release and fails on the next.

    That a failure goes away is no fix, since nothing says what is wanted. A report says what its
    bug is, so a failure that was not matched with that bug is no break of it.
    """
    if case.symptom or case.report or not any(result.has_no_symptom for result in results):
        return []
    series = affected_ranges(map(_with_failure_as_symptom, results))
    return [change for change in changes_in(case, series) if change.turn is Turn.BROKE]


def _with_failure_as_symptom(result: Result) -> Result:
    if result.has_no_symptom:
        return replace(result, verdict=Verdict.NOT_REPRODUCED, cause=Cause.CORRECT)
    exceptions = result.observation.exceptions if result.observation else ()
    is_failure = result.verdict is Verdict.OTHER_FAILURE and came_to_an_end(result)
    # A missing file, network or memory is no fault of the release.
    if is_failure and not any(map(errors.lack_in, exceptions)):
        return replace(result, verdict=Verdict.REPRODUCED)
    return result


def results_to_confirm(results: Iterable[Result]) -> list[Result]:
    """Returns the results on which a conclusion would rest: those on both sides of each change."""
    oldest_first = sorted(results, key=lambda result: release_order(result.tensorflow))
    sides = []
    for ranges in affected_ranges(oldest_first):
        for boundary in ranges.boundaries:
            sides += [boundary.before, boundary.after]
    # A reporter's packages and legacy Keras are other variants, across which no range is drawn.
    # A fix may still rest on the step from one of them.
    sightings = [result for result in oldest_first if result.shows_bug]
    for result in oldest_first:
        if sightings and result.shows_bug is False and is_upgrade_of(result, sightings[-1]):
            return [*sides, sightings[-1], result]
    return sides
