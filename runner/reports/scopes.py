"""Names sets of releases, cells and variants in words that claim no more than was run.

- A `Scope` knows which releases, hardware and modes one variant was tried on. It writes
  "2.4.4 to 2.7.4" only where every minor between was tried, and omits an axis that is all covered.
- A `CaseScope` holds a scope for each variant of a case, and adds the variants to the names.

A "place" is a kind of hardware: a target, a platform and perhaps a card.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from copy import copy
from functools import cached_property
from itertools import pairwise
from typing import TypeVar

from runner.domain.axes import (
    Minor,
    Mode,
    Target,
    Variant,
    in_mode_order,
    minor_of,
    release_order,
    skips_a_minor,
    version_of,
)
from runner.domain.result import Result, Verdict
from runner.judge.conclusion import NEVER_STARTED, Conclusion, Findings, group_by_variant
from runner.judge.ranges import (
    Hardware,
    Ranges,
    hardware_of,
    hardware_order,
    minor_after,
    without_pin,
)
from runner.reports.cell_names import place_name, release_name, with_variant
from runner.reports.phrases import listing

PLAIN = Variant()
"""The variant with no pins, variables or further packages: the release as it comes."""
NEVER_ATTEMPTED = NEVER_STARTED - {Verdict.ERROR}
"""The verdicts that a table may leave out. An error was attempted, and so has to show."""

_MOST_NAMED = 12
_SHORTEST_RANGE = 3
"""Fewer neighbours than this are listed, and not written as "first to last"."""

_Description = TypeVar("_Description", bound=Hashable)
_Block = tuple[frozenset[str], tuple[Mode, ...]]
"""Some releases and some modes, with a result for every pair of them."""


def places_in(results: Iterable[Result]) -> list[Hardware]:
    """Returns the hardware of the results, in order."""
    return sorted(set(map(hardware_of, results)), key=hardware_order)


def name_places(places: Iterable[Hardware]) -> str:
    """Returns a list such as "cpu and cuda on Tesla T4"."""
    return listing([place_name(place) for place in sorted(set(places), key=hardware_order)])


def idle_patches(results: Collection[Result]) -> set[str]:
    """Returns the releases that get no row or column, since another patch stands for their minor.

    A minor can mean another patch on other hardware: 2.9 is 2.9.3 on the CPU, and 2.9.2 on Metal.
    If nothing ran on Metal, a row for 2.9.2 would be empty.
    """
    attempted = [result for result in results if result.verdict not in NEVER_ATTEMPTED]
    busy_places = places_in(attempted)
    attempted_minors = set(map(_minor_or_none, {result.tensorflow for result in attempted}))
    attempted_minors.discard(None)
    on_busy_places = {result.tensorflow for result in results if hardware_of(result) in busy_places}
    on_idle_places_only = {result.tensorflow for result in results} - on_busy_places
    return {name for name in on_idle_places_only if _minor_or_none(name) in attempted_minors}


class Scope:
    """The releases, places and modes that some results cover.

    Reports name any part of those results through it, so that a range never runs across something
    that was not tried.
    """

    def __init__(self, results: Collection[Result]) -> None:
        self.releases = sorted({result.tensorflow for result in results}, key=release_order)
        self.places = places_in(results)
        self.modes = in_mode_order(result.mode for result in results)
        self._results = results
        self._rank = {release: rank for rank, release in enumerate(self.releases)}
        self._releases_at: dict[Hardware, set[str]] = defaultdict(set)
        for result in results:
            self._releases_at[hardware_of(result)].add(result.tensorflow)
        self._predecessors_at: dict[frozenset[Hardware], dict[str, str]] = {}

    @cached_property
    def ran(self) -> "Scope":
        """This scope with only the places and modes in which something ran.

        It keeps all the releases, so that a range still stops at one that did not run.
        """
        started = [result for result in self._results if result.verdict not in NEVER_STARTED]
        narrow = copy(self)
        narrow.places = places_in(started)
        narrow.modes = in_mode_order(result.mode for result in started)
        return narrow

    def rank(self, release: str) -> int:
        """Returns a release's index in `releases`."""
        return self._rank[release]

    def releases_at(self, places: Iterable[Hardware]) -> set[str]:
        """Returns the releases tried on any of the places. A minor's patch may differ by place."""
        return {release for place in places for release in self._releases_at[place]}

    def spans(self, releases: Iterable[str], places: Iterable[Hardware]) -> list[list[str]]:
        """Splits releases into runs of neighbours, oldest first.

        A run crosses no minor that `places` skip, and no release of theirs that is left out.
        """
        predecessors = self._predecessors(frozenset(places))
        spans: list[list[str]] = []
        span_ending_at: dict[str | None, list[str]] = {}
        for release in sorted(set(releases), key=self.rank):
            span = span_ending_at.pop(predecessors.get(release), [])
            if not span:
                spans.append(span)
            span.append(release)
            span_ending_at[release] = span
        return spans

    def name_releases(self, releases: Iterable[str], places: Iterable[Hardware]) -> str:
        """Returns a list such as "2.0.4 to 2.3.4 and 2.9.3". A long one loses its middle."""
        names = []
        for span in self.spans(releases, places):
            if len(span) >= _SHORTEST_RANGE:
                names.append(f"{span[0]} to {span[-1]}")
            else:
                names.extend(map(release_name, span))
        if len(names) > _MOST_NAMED:
            oldest, newest = names[: _MOST_NAMED - 2], names[-1]
            left_out = len(names) - len(oldest) - 1
            names = [*oldest, f"{left_out} more releases or ranges", newest]
        return listing(names)

    def name_cells(self, results: Iterable[Result], *, briefly: bool = False) -> str:
        """Returns a name such as "2.0.4 (xla), and on 2.1.4 to 2.9.3 (cuda)", to follow "on".

        `briefly` allows "every release tried" in place of a list.
        """
        ranked_names = []
        for (releases, modes), places in _blocks_of(results).items():
            is_every_release = len(releases) == len(self.releases_at(places))
            if briefly and is_every_release and len(releases) >= _SHORTEST_RANGE:
                name = "every release tried"
            else:
                name = self.name_releases(releases, places)
            oldest = min(map(self.rank, releases))
            ranked_names.append((oldest, name + self._limits(places, modes)))
        return ", and on ".join(name for _, name in sorted(ranked_names))

    def with_places(self, places: Iterable[Hardware]) -> str:
        """Returns a suffix such as " with cuda", or "" if all that ran was on one kind of CPU."""
        if [place.target for place in self.ran.places] == [Target.CPU]:
            return ""
        return f" with {name_places(places)}"

    def name_series(self, series: Sequence[Ranges]) -> str:
        """Returns the modes and hardware of some series, such as "graph and xla with cuda"."""
        modes_of: dict[Hardware, list[Mode]] = defaultdict(list)
        for ranges in series:
            modes_of[ranges.hardware].append(ranges.mode)
        places_of: dict[str, list[Hardware]] = defaultdict(list)
        for place, modes in modes_of.items():
            places_of[listing(in_mode_order(modes))].append(place)
        names = [modes + self.with_places(places) for modes, places in places_of.items()]
        return ", and ".join(names)

    def _limits(self, places: Sequence[Hardware], modes: Sequence[Mode]) -> str:
        """Returns a suffix such as " (cuda: xla)". An axis that is covered whole goes unsaid."""
        limits = []
        if len(places) < len(self.places):
            limits.append(name_places(places))
        if len(modes) < len(self.modes):
            limits.append(listing(modes))
        return f" ({': '.join(limits)})" if limits else ""

    def _predecessors(self, places: frozenset[Hardware]) -> dict[str, str]:
        """Maps each release to the one tried just before it, unless a minor between was skipped.

        Nightlies and custom builds take no part, so they are never inside a range.
        """
        if places not in self._predecessors_at:
            versions = {}
            for name in sorted(self.releases_at(places), key=self.rank):
                version = version_of(name)
                if version and not version.is_devrelease:
                    versions[name] = version
            self._predecessors_at[places] = {
                newer: older
                for older, newer in pairwise(versions)
                if not skips_a_minor(versions[older], versions[newer])
            }
        return self._predecessors_at[places]


class CaseScope:
    """Names any part of a case's results, with its variants.

    So nothing that was seen in one variant is said of another.
    """

    def __init__(self, conclusion: Conclusion) -> None:
        self._by_variant = conclusion.by_variant
        self.scopes = {
            variant: Scope(findings.results) for variant, findings in self._by_variant.items()
        }
        self.is_plain = list(self.scopes) == [PLAIN]

    def grouped_by(
        self, describe: Callable[[Findings, Scope], _Description]
    ) -> dict[_Description, list[Variant]]:
        """Groups the variants by what `describe` says of each. The plain one comes first."""
        groups: dict[_Description, list[Variant]] = defaultdict(list)
        for variant, findings in self._by_variant.items():
            groups[describe(findings, self.scopes[variant])].append(variant)
        return groups

    def name_variants(self, variants: Collection[Variant]) -> str:
        """Returns a name such as "as released or with keras==3.6.0 to 3.9.2".

        It is empty for a case that has only plain results.
        """
        if self.is_plain:
            return ""
        names = ["as released"] if PLAIN in variants else []
        others = [variant for variant in variants if variant != PLAIN]
        names.extend(map(with_variant, self._folded_names(others)))
        if len(names) > _MOST_NAMED:
            names[_MOST_NAMED - 1 :] = ["in further variants"]
        return listing(names, "or")

    def qualified(self, words: str, variants: Collection[Variant]) -> str:
        """Returns `words`, followed by the variants of which they are true."""
        return f"{words} {self.name_variants(variants)}".rstrip()

    def name_cells(
        self, results: Iterable[Result], *, briefly: bool = False, among_those_run: bool = False
    ) -> str:
        """Returns what `Scope.name_cells` does, with the variants added.

        With `among_those_run`, hardware on which nothing ran is no reason to name the hardware.
        """
        variants_of: dict[str, list[Variant]] = defaultdict(list)
        for variant, its_results in group_by_variant(results).items():
            scope = self.scopes[variant].ran if among_those_run else self.scopes[variant]
            variants_of[scope.name_cells(its_results, briefly=briefly)].append(variant)
        names = [self.qualified(cells, variants) for cells, variants in variants_of.items()]
        return ", and on ".join(names)

    def _folded_names(self, variants: list[Variant]) -> list[str]:
        """Names the variants. Those that differ only in one package's version share a name."""
        package = _most_varied_package(variants)
        names = [str(variant) for variant in variants if package not in dict(variant.pins)]
        pinned = [variant for variant in variants if package in dict(variant.pins)]
        for rest in dict.fromkeys(without_pin(variant, package) for variant in pinned):
            is_chosen = {
                dict(tried.pins)[package]: tried in pinned
                for tried in self.scopes
                if tried != rest and without_pin(tried, package) == rest
            }
            name = f"{package}=={_name_versions(package, is_chosen)}"
            names.append(f"{name} and {rest}" if rest else name)
        return names


def _minor_or_none(release: str) -> Minor | None:
    version = version_of(release)
    return minor_of(version) if version else None


def _blocks_of(results: Iterable[Result]) -> dict[_Block, list[Hardware]]:
    """Groups cells so that each group is all the combinations of some releases, modes and places.

    Such a group can be named axis by axis with no claim about a cell that is not in it. Modes are
    joined where they have the same releases, and then places where they have the same of both.
    """
    releases_of: dict[tuple[Hardware, Mode], set[str]] = defaultdict(set)
    for result in results:
        releases_of[hardware_of(result), result.mode].add(result.tensorflow)

    modes_of: dict[tuple[Hardware, frozenset[str]], list[Mode]] = defaultdict(list)
    for (place, mode), releases in releases_of.items():
        modes_of[place, frozenset(releases)].append(mode)

    places_of: dict[_Block, list[Hardware]] = defaultdict(list)
    for (place, shared_releases), modes in modes_of.items():
        places_of[shared_releases, tuple(in_mode_order(modes))].append(place)
    return places_of


def _most_varied_package(variants: Iterable[Variant]) -> str:
    """Returns the package that is pinned to the most versions, or "" if none is pinned."""
    pins = sorted({pin for variant in variants for pin in variant.pins})
    packages = [package for package, _ in pins]
    return max(packages, key=packages.count, default="")


def _name_versions(package: str, is_chosen: dict[str, bool]) -> str:
    """Names the chosen versions, such as "3.1.0 to 3.3.0 or 3.9.0".

    `is_chosen` has every version tried, oldest first. A range skips none of them, and no minor.
    """
    spans: list[list[str]] = []
    previous = None
    for name, chosen in is_chosen.items():
        if not chosen:
            previous = None
            continue
        version = version_of(name)
        if previous and version and minor_of(version) <= minor_after(package, previous):
            spans[-1].append(name)
        else:
            spans.append([name])
        previous = version
    names = []
    for span in spans:
        if len(span) >= _SHORTEST_RANGE:
            names.append(f"{span[0]} to {span[-1]}")
        else:
            names.extend(span)
    return listing(names, "or")
