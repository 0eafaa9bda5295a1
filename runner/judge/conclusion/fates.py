"""Decides what became of a bug after its newest sighting. This is the one rule for a status.

A `Course` follows the bug from a sighting through the later results. A `Fate` is where it ends.
"""

from collections.abc import Iterable, Sequence
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from runner.catalog.keras import with_legacy_keras
from runner.domain.axes import release_order
from runner.domain.background import Reported
from runner.domain.result import CaseInfo, Result
from runner.judge.conclusion.proof import (
    came_to_an_end,
    could_be_luck,
    hardware_and_mode,
    is_as_wanted,
    is_of_a_release,
    is_upgrade_of,
    says_no,
)
from runner.judge.ranges import TENSORFLOW, series_of


class Status(StrEnum):
    """What became of a bug, in the order of a sweep's table."""

    FIXED = "fixed"
    CHANGED = "changed"
    PRESENT = "present"
    UNCHANGED = "unchanged"
    """No symptom is known, and the script gives the results that it gave the reporter."""
    NOT_SEEN = "not-seen"
    NEEDS = "needs"
    UNDECIDED = "undecided"
    UNREADABLE = "unreadable"


_LEAST_SETTLED_FIRST = (Status.PRESENT, Status.UNDECIDED, Status.CHANGED, Status.FIXED)


class Fate(Struct, frozen=True):
    """What became of the bug after its newest sighting on one kind of hardware, in one mode."""

    status: Status
    sighting: Result
    later: list[Result]
    """All that was tried after it with all else held, oldest first."""
    proof: Result | None = None
    """The first of those that is fixed, or that does something else."""


class Course:
    """Follows a bug from a sighting through the results after it, which are added oldest first.

    At any point, `status` is what the results so far prove:

    - `FIXED` if one does what the case wants, in enough runs to rule out luck, and no later one
      that lacks the symptom does anything else;
    - otherwise `CHANGED` if one came to an end with neither the symptom nor what is wanted;
    - otherwise `UNDECIDED`.
    """

    def __init__(self, case: CaseInfo, sighting: Result) -> None:
        self._case = case
        self.sighting = sighting
        self._fix: Result | None = None
        self._first_change: Result | None = None

    def add(self, result: Result) -> None:
        if not is_as_wanted(self._case, result, self.sighting):
            if says_no(result):
                self._fix = None
            if came_to_an_end(result) and self._first_change is None:
                self._first_change = result
        elif self._fix is None and not could_be_luck(self.sighting, result):
            self._fix = result

    @property
    def status(self) -> Status:
        if self._fix:
            return Status.FIXED
        return Status.CHANGED if self.proof else Status.UNDECIDED

    @property
    def proof(self) -> Result | None:
        """The result on which `status` rests."""
        # If the report needs a GPU or a file that we lack, another ending may be due to that alone.
        lacks_something = self._case.report is not None and bool(self._case.report.needs)
        return self._fix or (None if lacks_something else self._first_change)


def fates_in(case: CaseInfo, results: Sequence[Result]) -> list[Fate]:
    """Returns a fate for each series of one variant that shows the bug, the least settled first.

    `results` are oldest first. A custom build counts only where no release shows the bug.
    """
    sightings = [result for result in results if result.shows_bug]
    sightings = list(filter(is_of_a_release, sightings)) or sightings
    newest = {series_of(sighting, TENSORFLOW): sighting for sighting in sightings}
    return least_settled_first(_fate(case, sighting, results) for sighting in newest.values())


def fates_of_a_report(
    case: CaseInfo, report: Reported, results: Sequence[Result], own: Result | None
) -> list[Fate]:
    """Returns a fate for each hardware and mode that shows a report's bug, least settled first.

    `own` is the result in the reporter's set-up. Unlike other variants, that set-up and legacy
    Keras stand in one line with the releases as they come.
    """
    variants = (report.variant, with_legacy_keras(report.variant))
    line = [result for result in results if result.variant in variants or result is own]
    sightings = [result for result in line if result.shows_bug]
    if not sightings and own and own.shows_bug:
        sightings = [own]
    # Where a release shows the bug as it comes, the reporter's pins have no part in it. So that
    # result is sorted last, and stands for the release.
    sightings.sort(
        key=lambda result: (release_order(result.tensorflow), result.variant == report.variant)
    )
    newest = {hardware_and_mode(sighting): sighting for sighting in sightings}
    fates = [_fate(case, sighting, line) for sighting in newest.values()]
    return least_settled_first(_unless_it_no_longer_runs(fate, report) for fate in fates)


def _unless_it_no_longer_runs(fate: Fate, report: Reported) -> Fate:
    """Keeps "present" for the newest release. If that cannot run the script, it has changed."""
    seen_on = release_order(fate.sighting.tensorflow)
    stops_later = any(release_order(cell.tensorflow) > seen_on for cell in report.cannot_run)
    if fate.status is Status.PRESENT and stops_later:
        return replace(fate, status=Status.CHANGED)
    return fate


def least_settled_first(fates: Iterable[Fate]) -> list[Fate]:
    """Sorts fates so that the first speaks for all. Among equals, the newest sighting is first."""
    newest_first = sorted(
        fates, key=lambda fate: release_order(fate.sighting.tensorflow), reverse=True
    )
    return sorted(newest_first, key=lambda fate: _LEAST_SETTLED_FIRST.index(fate.status))


def _fate(case: CaseInfo, sighting: Result, results: Sequence[Result]) -> Fate:
    later = [result for result in results if is_upgrade_of(result, sighting)]
    if not later and not _has_a_newer_release(results, than=sighting):
        return Fate(Status.PRESENT, sighting, later)
    course = Course(case, sighting)
    for result in later:
        course.add(result)
    return Fate(course.status, sighting, later, course.proof)


def _has_a_newer_release(results: Sequence[Result], than: Result) -> bool:
    return any(
        release_order(result.tensorflow) > release_order(than.tensorflow)
        for result in filter(is_of_a_release, results)
    )
