"""Sorts the results of a script that has no symptom by what it did, and finds the axes along which that changes."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from runner.domain.axes import Mode, Target, release_order, variant_order
from runner.domain.printed import Agreement, Comparison
from runner.domain.result import Result, Verdict
from runner.domain.symptom import Tolerance
from runner.judge.values.comparison import compare

_MOST_GROUPS_COMPARED = 12
_RAN = (
    Verdict.COMPLETED,
    Verdict.OTHER_FAILURE,
    Verdict.FLAKY,
    Verdict.REPRODUCED,
    Verdict.NOT_REPRODUCED,
)


@dataclass
class Group:
    """Results that did the same, but for rounding."""

    results: list[Result]
    rounding: float | None = None
    """The largest relative difference within the group, or None if its values are identical."""
    tf32: bool = False
    """Some of them agree only once TF32 is switched off."""
    left_out: set[str] = field(default_factory=set)
    """What is not the same in all of them and does not count, in words."""


@dataclass
class Contrast:
    """Results that are not known to agree, in pairs that differ along one axis and in the same way."""

    references: list[Result]
    others: list[Result]
    comparison: Comparison
    """Of the first pair."""


def group_by_behaviour(
    results: Iterable[Result], tolerance: Tolerance | None = None, *, loosely: bool = False
) -> list[Group]:
    """The oldest release in the plainest mode comes first. Results that did not run are left out.

    With `loosely`, only values that are known to differ part two results that ran to their end.
    """
    groups: list[Group] = []
    for result in sorted((one for one in results if one.verdict in _RAN), key=_order):
        alike = [group for group in groups if group.results[0].verdict is result.verdict]
        for group in alike[:_MOST_GROUPS_COMPARED]:
            found = compare_results(result, group.results[0], tolerance)
            if found.agrees or (
                loosely and result.values and found.agreement is Agreement.CANNOT_TELL
            ):
                group.results.append(result)
                group.left_out.update(found.left_out)
                group.tf32 = group.tf32 or found.tf32
                if found.agreement is Agreement.ROUNDING:
                    group.rounding = max(group.rounding or 0.0, found.gap)
                break
        else:
            groups.append(Group([result]))
    return groups


def compare_results(
    ours: Result, reference: Result, tolerance: Tolerance | None = None
) -> Comparison:
    """Two runs that ended well are compared by all that they wrote, and two failures by their errors."""
    if ours.verdict is reference.verdict is Verdict.COMPLETED:
        if ours.values and reference.values:
            return compare(ours.values, reference.values, tolerance)
        lines = (
            (one.observation.stdout if one.observation else "").splitlines()
            for one in (ours, reference)
        )
        pairs = (
            f'"{a[:100]}" against "{b[:100]}"'
            for a, b in zip_longest(*lines, fillvalue="")
            if a != b
        )
        return Comparison(
            Agreement.CANNOT_TELL, f"{next(pairs, 'it ends alike')}, and only its text was recorded"
        )
    if (ours.verdict, ours.signature) == (reference.verdict, reference.signature):
        return Comparison(Agreement.IDENTICAL)
    return Comparison(Agreement.CANNOT_TELL, "they do not end in the same way")


def contrasts(groups: Sequence[Group], tolerance: Tolerance | None = None) -> list[Contrast]:
    """Compares each result with the first along each of its axes, with all else held. Releases come first."""
    group_of = {
        id(result): number for number, group in enumerate(groups) for result in group.results
    }
    results = sorted(
        (one for group in groups for one in group.results if one.verdict is Verdict.COMPLETED),
        key=_order,
    )
    found: dict[Hashable, Contrast] = {}
    for axis, reference, other in _pairs(results):
        key = axis, group_of[id(reference)], group_of[id(other)]
        if key[1] == key[2]:
            continue
        if key not in found:
            found[key] = Contrast([], [], compare_results(other, reference, tolerance))
        found[key].others.append(other)
        if not any(reference is known for known in found[key].references):
            found[key].references.append(reference)
    return [contrast for contrast in found.values() if not contrast.comparison.agrees]


def differing_pairs(
    results: Iterable[Result], tolerance: Tolerance | None = None
) -> list[tuple[Result, Result]]:
    """A reference and a result that is known to differ from it, for each way in which that happens."""
    found = contrasts(group_by_behaviour(results, tolerance), tolerance)
    return [
        (one.references[0], one.others[0])
        for one in found
        if one.comparison.agreement is Agreement.DIFFERENT
    ]


def _pairs(results: Sequence[Result]) -> Iterator[tuple[str, Result, Result]]:
    """Cells that no chain of single steps joins to the first cell are compared with it directly."""
    coordinates = [_coordinates(result) for result in results]
    joined_to = list(range(len(results)))
    for axis in dict.fromkeys(axis for place in coordinates for axis in place):
        lines = defaultdict(list)
        for index, place in enumerate(coordinates):
            lines[frozenset(item for item in place.items() if item[0] != axis)].append(index)
        for first, *rest in lines.values():
            joined = {joined_to[index] for index in (first, *rest)}
            joined_to = [min(joined) if one in joined else one for one in joined_to]
            yield from ((axis, results[first], results[index]) for index in rest)
    yield from (("", results[0], results[index]) for index in sorted(set(joined_to) - {0}))


def _coordinates(result: Result) -> dict[str, Hashable]:
    return {
        "release": result.tensorflow,
        "mode": result.mode,
        "hardware": (result.target, result.platform, result.card),
        "requirements": result.requirements,
        **{f"pin {name}": version for name, version in result.pins.items()},
        **{f"variable {name}": value for name, value in result.env.items()},
    }


def _order(result: Result) -> tuple[object, ...]:
    place = list(Target).index(result.target), list(Mode).index(result.mode)
    return variant_order(result.variant), release_order(result.tensorflow), *place
