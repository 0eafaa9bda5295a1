"""Finds the place in an ordered list at which an outcome turns from good to bad.

- A `Mark` is what a test says of one item: good, bad or skip.
- `bisect` takes such a test and any ordered list: releases, a package's versions or commits.
- A `Bracket` is what it finds.

Nothing here knows what an item is. `lab.packages` bisects a package's versions with it, and
`lab.release_search` handles TensorFlow's releases, along which a bug may come and go many times.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Generic, TypeVar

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
class Bracket(Generic[Item]):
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
) -> Bracket[Item]:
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
    return Bracket(items[good], items[bad], tuple(items[good + 1 : bad]))
