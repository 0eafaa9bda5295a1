"""Chooses which of TensorFlow's releases to run, so that few environments map a bug's history.

- A `ReleaseTester` marks a release good, bad or skip.
- `search_releases` finds where the bug comes and where it goes.
- `survey` does the same for a script with no symptom, whose behaviour merely changes.

This is not one bisection: no end is known beforehand, and a bug may come and go many times. The
search walks the first release of each minor, and turns to patches only between two neighbouring
minors. Late patches carry fixes from newer minors, so only the first releases are in both version
order and date order.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby, pairwise
from typing import Protocol

from packaging.version import Version

from runner.domain.axes import minor_of
from runner.lab.search import Mark

Marks = Mapping[Version, Mark]

BLIND_TRIES = 8
"""Environments spent on a bug that has not shown yet, or on a script with no symptom."""
_BLIND_TRIES_WITH_A_REPORT = 5
"""Fewer, since a bug that does not show near its reported release seldom shows elsewhere."""
_MOST_SKIPS_IN_A_BOUNDARY = 2
"""With more skipped releases inside a boundary, its patches are unlikely to answer either."""


class ReleaseTester(Protocol):
    """Runs the script on a release. Bad means that it shows the bug."""

    def test(self, release: Version) -> Mark:
        """Marks a release as cheaply as it can."""

    def confirm(self, release: Version) -> Mark:
        """Marks a release again, with the repeats that an answer needs."""

    def is_built(self, release: Version) -> bool:
        """Says whether the release's environment is in the cache, and so is cheap to test."""


def release_meant(reported: str | None, releases: Sequence[Version]) -> Version | None:
    """Returns the reported release, or the next that exists.

    `2.9` means 2.9.0, since a later patch may hold the fix.
    """
    if reported is None:
        return None
    version = Version(reported)
    same_minor = [release for release in releases if minor_of(release) == minor_of(version)]
    candidates = same_minor or releases
    for release in candidates:
        if release >= version:
            return release
    return candidates[-1]


def search_releases(
    releases: Sequence[Version], reported: Version | None, tester: ReleaseTester
) -> dict[Version, Mark]:
    """Tests as few of the sorted `releases` as it can, and returns their marks, oldest first.

    Contract: the latest release and the reported one are tested, none is tested twice, and both
    sides of every boundary are confirmed. If confirming overturns a mark, the search goes on.
    """
    plan = _Plan(releases, reported, tester.is_built)
    marks: dict[Version, Mark] = {}
    confirmed: set[Version] = set()
    while True:
        if release := _first_not_in(plan.worth_testing(marks), marks):
            marks[release] = tester.test(release)
        elif release := _first_not_in(_worth_confirming(marks, reported), confirmed):
            confirmed.add(release)
            marks[release] = tester.confirm(release)
        else:
            return dict(sorted(marks.items()))


def survey(
    releases: Sequence[Version],
    reported: Version | None,
    behaviour: Callable[[Version], object],
    is_built: Callable[[Version], bool],
) -> None:
    """Closes in on the minors between which the behaviour changes, the newest change first.

    `behaviour` runs a release, and returns equal values for releases that behave alike. The caller
    keeps the results.
    """
    plan = _Plan(releases, reported, is_built)
    to_begin_with = dict.fromkeys([*plan.always_tested, plan.oldest])
    behaviours = {release: behaviour(release) for release in to_begin_with}
    while len(behaviours) < BLIND_TRIES:
        for older, newer in _neighbours_newest_first(behaviours):
            differ = behaviours[older] != behaviours[newer]
            if differ and (release := plan.minor_between(older, newer)):
                behaviours[release] = behaviour(release)
                break
        else:
            return


def boundaries(marks: Marks) -> list[tuple[Version, Version]]:
    """Returns each good release and bad one with only skips between them, the older first."""
    answered = sorted(release for release, mark in marks.items() if mark is not Mark.SKIP)
    return [(older, newer) for older, newer in pairwise(answered) if marks[older] != marks[newer]]


def _worth_confirming(marks: Marks, reported: Version | None) -> Iterator[Version]:
    """Yields the reported release if it seems to be good, and both sides of each boundary."""
    if reported and marks[reported] is Mark.GOOD:
        yield reported
    for boundary in boundaries(marks):
        yield from boundary


def _first_not_in(releases: Iterable[Version], done: Marks | set[Version]) -> Version | None:
    return next((release for release in releases if release not in done), None)


def _neighbours_newest_first(releases: Iterable[Version]) -> list[tuple[Version, Version]]:
    return list(pairwise(sorted(releases)))[::-1]


def _has_good_before(release: Version, marks: Marks) -> bool:
    return any(mark is Mark.GOOD for other, mark in marks.items() if other < release)


class _Plan:
    """Says which releases are worth testing, given the marks so far. It runs nothing."""

    def __init__(
        self,
        releases: Sequence[Version],
        reported: Version | None,
        is_built: Callable[[Version], bool],
    ) -> None:
        # TensorFlow 1 runs a script in graph mode, so its answer is about another program. It
        # takes part only if the report is about it, or if there is nothing else.
        lowest_major = min(reported.major if reported else 2, releases[-1].major)
        self._releases = [release for release in releases if release.major >= lowest_major]
        self._minors = [next(patches) for _, patches in groupby(self._releases, key=minor_of)]
        """The first release of each minor."""
        self._reported = reported
        self._is_built = is_built
        self._latest = self._releases[-1]
        self.oldest = self._releases[0]
        self.always_tested = [reported, self._latest] if reported else [self._latest]

    def worth_testing(self, marks: Marks) -> Iterator[Version]:
        """Yields releases, the most telling first. Some of them have been tested already.

        The caller stops at the first untested one, so each step may rely on those before it.
        """
        yield from self.always_tested
        bad = sorted(release for release, mark in marks.items() if mark is Mark.BAD)
        if not bad:
            yield from self._to_find_a_bad_one(marks)
            return
        if self._reported in bad:
            # Most bugs are reported soon after they come, and are fixed soon after that.
            if marks[self._latest] is not Mark.BAD:
                yield from self._minor_after(self._reported)
            if not _has_good_before(self._reported, marks):
                yield from self._minor_before(self._reported)
        if not _has_good_before(bad[0], marks):
            yield self.oldest
        for older, newer in _neighbours_newest_first(marks):
            if marks[older] != marks[newer] and (release := self._to_narrow(older, newer, marks)):
                yield release

    def minor_between(self, older: Version, newer: Version) -> Version | None:
        """Returns the first release of a minor about halfway between two releases, if any."""
        return self._near_the_middle(self._minors_between(older, newer))

    def _to_find_a_bad_one(self, marks: Marks) -> Iterator[Version]:
        if self._reported:
            # A nightly is named after the minor that it leads to, which may already hold the fix.
            yield from self._minor_before(self._reported)
        if len(marks) >= (_BLIND_TRIES_WITH_A_REPORT if self._reported else BLIND_TRIES):
            return
        yield self.oldest
        gaps = [self._minors_between(*pair) for pair in _neighbours_newest_first(marks)]
        if release := self._near_the_middle(max(gaps, key=len, default=[])):
            yield release

    def _to_narrow(self, older: Version, newer: Version, marks: Marks) -> Version | None:
        """Returns a release between two tested neighbours whose marks differ, if one would help."""
        around = [(low, high) for low, high in boundaries(marks) if low <= older and newer <= high]
        if not around:
            # One of the two was skipped. Beside a bad one, the bug's real end may lie between.
            is_beside_a_bad_one = Mark.BAD in (marks[older], marks[newer])
            return self.minor_between(older, newer) if is_beside_a_bad_one else None
        if minor := self.minor_between(older, newer):
            return minor
        low, high = around[0]
        if sum(low < release < high for release in marks) > _MOST_SKIPS_IN_A_BOUNDARY:
            return None
        patches = [release for release in self._releases if older < release < newer]
        if patches and minor_of(older) != minor_of(newer):
            # Most changes come with a new minor, and the last patch before it settles that.
            return patches[-1]
        return self._near_the_middle(patches)

    def _minors_between(self, older: Version, newer: Version) -> list[Version]:
        return [minor for minor in self._minors if older < minor < newer]

    def _minor_before(self, release: Version) -> list[Version]:
        """Returns the last first-of-a-minor before a release, or an empty list."""
        return [minor for minor in self._minors if minor < release][-1:]

    def _minor_after(self, release: Version) -> list[Version]:
        """Returns the next first-of-a-minor after a release, or an empty list."""
        return [minor for minor in self._minors if minor > release][:1]

    def _near_the_middle(self, candidates: Sequence[Version]) -> Version | None:
        """Returns the middle candidate, or one that is built and still cuts off a quarter."""
        if not candidates:
            return None
        centre = (len(candidates) - 1) / 2
        nearest_first = sorted(range(len(candidates)), key=lambda index: abs(index - centre))
        for index in nearest_first[: len(candidates) // 2 + 1]:
            if self._is_built(candidates[index]):
                return candidates[index]
        return candidates[nearest_first[0]]
