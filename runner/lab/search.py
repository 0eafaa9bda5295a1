"""Finds the place in an ordered list at which an outcome turns from good to bad.

- A `Mark` is what a test says of one item: good, bad or skip.
- `bisect` takes such a test and any ordered list: releases, a package's versions or commits.
- A `Turn` is what it finds.

Nothing here knows what an item is. `lab.packages` bisects a package's versions with it, and
`lab.release_search` handles TensorFlow's releases, along which a bug may come and go many times.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import groupby, pairwise
from typing import Generic, Protocol, TypeVar

from packaging.version import Version

from runner.domain.axes import minor_of

Item = TypeVar("Item")

MOST_SKIPS = 4
"""Each try may cost an environment, and after this many the rest seldom give an answer either."""


class Mark(Enum):
    """What a test says of one item."""

    GOOD = "good"
    """The item does not have the behaviour that is looked for."""
    BAD = "bad"
    SKIP = "skip"
    """The item says neither, for example because it cannot be installed."""

    @classmethod
    def of(cls, is_bad: bool | None) -> "Mark":
        """Returns the mark for a yes, a no or no answer, such as `Result.shows_bug`."""
        if is_bad is None:
            return cls.SKIP
        return cls.BAD if is_bad else cls.GOOD


@dataclass(frozen=True)
class Turn(Generic[Item]):
    """The nearest two items that are known to be good and bad."""

    good: Item
    bad: Item
    between: tuple[Item, ...]
    """The items between the two, each of which was skipped or not tried."""


def middle(candidates: Sequence[object]) -> int:
    """Returns the index that halves the candidates."""
    return len(candidates) // 2


def bisect(
    items: Sequence[Item],
    test: Callable[[Item], Mark],
    *,
    most_tries: int | None = None,
    most_skips: int = MOST_SKIPS,
    choose: Callable[[Sequence[Item]], int] = middle,
) -> Turn[Item]:
    """Returns the nearest good and bad items that it can find within the limits.

    Contract: the caller knows that the first item is good and that the last is bad, and neither is
    tested. To find a fix, give the newest item first. No item is tested twice. `choose` gets the
    candidates that are left, in their order, and returns the index of the one to test next.

    Invariant: `good` is a good item, `bad` is a later one that is bad, and the candidates are the
    untested items between them. So the answer is true wherever the search stops. If the outcome
    turns several times along the list, the answer is one of the turns from good to bad.
    """
    good, bad = 0, len(items) - 1
    skipped: set[int] = set()
    tries = 0
    while len(skipped) < most_skips and (most_tries is None or tries < most_tries):
        candidates = [index for index in range(good + 1, bad) if index not in skipped]
        if not candidates:
            break
        chosen = candidates[choose([items[index] for index in candidates])]
        tries += 1
        match test(items[chosen]):
            case Mark.GOOD:
                good = chosen
            case Mark.BAD:
                bad = chosen
            case Mark.SKIP:
                skipped.add(chosen)
    return Turn(items[good], items[bad], tuple(items[good + 1 : bad]))


Answer = bool | None
"""Whether a release shows the bug; None where it says neither."""

BLIND_TRIES = 8
"""Environments spent on a bug that has not shown yet, or on a script with no symptom."""
_TRIES_AFTER_THE_REPORTED = 5
_UNANSWERED_WORTH_PATCHES = 2
_UNANSWERED_VERSIONS = 4


class Oracle(Protocol):
    def ask(self, release: Version) -> Answer: ...

    def confirm(self, release: Version) -> Answer:
        """Asks again, with repeats."""

    def is_built(self, release: Version) -> bool: ...


def release_meant(reported: str | None, releases: Sequence[Version]) -> Version | None:
    """The reported release, or the next that exists. `2.9` is 2.9.0: a later patch may hold the fix."""
    if reported is None:
        return None
    version = Version(reported)
    candidates = [
        release for release in releases if minor_of(release) == minor_of(version)
    ] or releases
    return next((release for release in candidates if release >= version), candidates[-1])


def search(
    releases: Sequence[Version], reported: Version | None, oracle: Oracle
) -> dict[Version, Answer]:
    """Runs what it must of `releases`, which are sorted, and returns their answers."""
    line = _Line(releases, reported, oracle.is_built)
    answers: dict[Version, Answer] = {}
    confirmed: set[Version] = set()
    while True:
        if release := next(
            (release for release in line.wanted(answers) if release not in answers), None
        ):
            answers[release] = oracle.ask(release)
        elif release := next(
            (release for release in _decisive(answers, reported) if release not in confirmed), None
        ):
            confirmed.add(release)
            answers[release] = oracle.confirm(release)
        else:
            return dict(sorted(answers.items()))


def survey(
    releases: Sequence[Version],
    reported: Version | None,
    behaviour: Callable[[Version], object],
    is_built: Callable[[Version], bool],
) -> None:
    """With no symptom to ask about, closes in on the minors between which the behaviour changes."""
    line = _Line(releases, reported, is_built)
    seen = {release: behaviour(release) for release in dict.fromkeys([*line.ends, line.oldest])}
    while len(seen) < BLIND_TRIES:
        changes = [
            (older, newer) for older, newer in pairwise(sorted(seen)) if seen[older] != seen[newer]
        ]
        release = next(
            filter(None, (line.minor_between(*change) for change in reversed(changes))), None
        )
        if release is None:
            return
        seen[release] = behaviour(release)


def first_moved(versions: Sequence[str], moves: Callable[[str], bool | None]) -> tuple[str, str]:
    """Bisects one package's versions, of which the first leaves the verdict as it is and the last moves it.

    Returns the nearest two that were seen to do so. Versions that give no answer are stepped round, a few times.
    """
    left, right = versions[0], versions[-1]
    between = list(versions[1:-1])
    unanswered = 0
    while between and unanswered < _UNANSWERED_VERSIONS:
        middle = len(between) // 2
        moved = moves(between[middle])
        if moved is None:
            del between[middle]
            unanswered += 1
        elif moved:
            right, between = between[middle], between[:middle]
        else:
            left, between = between[middle], between[middle + 1 :]
    return left, right


def boundaries(answers: dict[Version, Answer]) -> list[tuple[Version, Version]]:
    """Neighbours among the releases that answered, where they disagree."""
    answered = sorted(release for release, answer in answers.items() if answer is not None)
    return [
        (older, newer) for older, newer in pairwise(answered) if answers[older] != answers[newer]
    ]


def _decisive(answers: dict[Version, Answer], reported: Version | None) -> list[Version]:
    """The releases on which a claim rests, and the reported one if it seems to be clean."""
    doubted = [reported] if reported and answers[reported] is False else []
    return [*doubted, *(release for boundary in boundaries(answers) for release in boundary)]


class _Line:
    def __init__(
        self,
        releases: Sequence[Version],
        reported: Version | None,
        is_built: Callable[[Version], bool],
    ) -> None:
        # As written, TensorFlow 1 runs in graph mode: its answer is about another program than TensorFlow 2's.
        floor = min(reported.major if reported else 2, releases[-1].major)
        self.releases = [release for release in releases if release.major >= floor]
        self.firsts = [next(patches) for _, patches in groupby(self.releases, key=minor_of)]
        self.reported = reported
        self.oldest = self.releases[0]
        self.ends = [*filter(None, [reported]), self.releases[-1]]
        self.is_built = is_built

    def wanted(self, answers: dict[Version, Answer]) -> Iterator[Version]:
        """The most telling release first. Some may have been run already."""
        yield from self.ends
        affected = sorted(release for release, answer in answers.items() if answer)
        if not affected:
            yield from self._hunt(answers)
            return
        # Most bugs are reported soon after they come, and fixed soon after that.
        if self.reported in affected:
            if not answers[self.releases[-1]]:
                yield from [first for first in self.firsts if first > self.reported][:1]
            if not any(answers[release] is False for release in answers if release < self.reported):
                yield from self._just_before(self.reported)
        if not any(answers[release] is False for release in answers if release < affected[0]):
            yield self.oldest
        for older, newer in reversed(list(pairwise(sorted(answers)))):
            if answers[older] != answers[newer]:
                yield from self._between(older, newer, answers)

    def minor_between(self, older: Version, newer: Version) -> Version | None:
        return self._middle([first for first in self.firsts if older < first < newer])

    def _hunt(self, answers: dict[Version, Answer]) -> Iterator[Version]:
        if self.reported:
            # A nightly is named after the minor that it leads to, which may already hold the fix.
            yield from self._just_before(self.reported)
        if len(answers) < (_TRIES_AFTER_THE_REPORTED if self.reported else BLIND_TRIES):
            yield self.oldest
            gaps = [
                [first for first in self.firsts if older < first < newer]
                for older, newer in pairwise(sorted(answers))
            ]
            yield from filter(None, [self._middle(max(reversed(gaps), key=len, default=[]))])

    def _just_before(self, release: Version) -> Iterable[Version]:
        return [first for first in self.firsts if first < release][-1:]

    def _between(
        self, older: Version, newer: Version, answers: dict[Version, Answer]
    ) -> Iterator[Version]:
        boundary = next(
            (edge for edge in boundaries(answers) if edge[0] <= older and newer <= edge[1]), None
        )
        if not (boundary or answers[older] or answers[newer]):
            return
        if minor := self.minor_between(older, newer):
            yield minor
        elif (
            boundary
            and sum(boundary[0] < release < boundary[1] for release in answers)
            <= _UNANSWERED_WORTH_PATCHES
        ):
            patches = [release for release in self.releases if older < release < newer]
            # Most changes come with a new minor, and the last patch before it settles that in one run.
            yield from (
                patches[-1:]
                if minor_of(older) != minor_of(newer)
                else filter(None, [self._middle(patches)])
            )

    def _middle(self, candidates: Sequence[Version]) -> Version | None:
        """The one nearest the middle, or one that is built and still cuts off a quarter."""
        count = len(candidates)
        nearest = sorted(range(count), key=lambda index: abs(2 * index - count + 1))
        built = (index for index in nearest[: count // 2 + 1] if self.is_built(candidates[index]))
        return candidates[next(built, nearest[0])] if candidates else None
