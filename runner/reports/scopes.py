"""Names sets of releases and cells in words that claim no more than was run."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from copy import copy
from functools import cached_property
from itertools import pairwise
from typing import TypeVar

from runner.domain.axes import (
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
from runner.judge.conclusion import (
    NEVER_STARTED,
    Conclusion,
    Findings,
    group_by_variant,
)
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
NEVER_ATTEMPTED = NEVER_STARTED - {Verdict.ERROR}
"""An error was attempted on this machine, and so must show in a table."""
_Description = TypeVar("_Description", bound=Hashable)
_MOST_NAMED = 12


def places_in(results: Iterable[Result]) -> list[Hardware]:
    return sorted(set(map(hardware_of, results)), key=hardware_order)


def name_places(places: Iterable[Hardware]) -> str:
    return listing([place_name(place) for place in sorted(set(places), key=hardware_order)])


def idle_patches(results: Collection[Result]) -> set[str]:
    """Releases that are here only because a minor that ran means another patch on hardware where nothing did."""
    ran = [result for result in results if result.verdict not in NEVER_ATTEMPTED]
    places = places_in(ran)
    asked = {result.tensorflow for result in results if hardware_of(result) in places}
    minors = {
        minor_of(version)
        for name in {result.tensorflow for result in ran}
        if (version := version_of(name))
    }
    others = {result.tensorflow for result in results} - asked
    return {
        name for name in others if (version := version_of(name)) and minor_of(version) in minors
    }


class Scope:
    """The releases, places and modes that some results cover.

    Reports name any part of those results through it, so that a range never runs across something that was not tried.
    """

    def __init__(self, results: Collection[Result]) -> None:
        self.releases = sorted({result.tensorflow for result in results}, key=release_order)
        self._results = results
        self.places = places_in(results)
        self.modes = in_mode_order(result.mode for result in results)
        self._rank = {release: rank for rank, release in enumerate(self.releases)}
        self._releases_at: dict[Hardware, set[str]] = defaultdict(set)
        for result in results:
            self._releases_at[hardware_of(result)].add(result.tensorflow)
        self._predecessors_at: dict[frozenset[Hardware], dict[str, str]] = {}

    @cached_property
    def ran(self) -> "Scope":
        """The same releases, so that spans still stop at gaps, with only the places and modes in which any ran."""
        started = [result for result in self._results if result.verdict not in NEVER_STARTED]
        narrow = copy(self)
        narrow.places = places_in(started)
        narrow.modes = in_mode_order(result.mode for result in started)
        return narrow

    def rank(self, release: str) -> int:
        return self._rank[release]

    def releases_at(self, places: Iterable[Hardware]) -> set[str]:
        """The releases differ between places, since a minor means its newest patch that has a wheel there."""
        return {release for place in places for release in self._releases_at[place]}

    def spans(self, releases: Iterable[str], places: Iterable[Hardware]) -> list[list[str]]:
        """A span crosses no minor that `places` skip, and no release of theirs that is left out."""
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
        names = []
        for span in self.spans(releases, places):
            if len(span) > 2:
                names.append(f"{span[0]} to {span[-1]}")
            else:
                names.extend(map(release_name, span))
        if len(names) > _MOST_NAMED:
            names[_MOST_NAMED - 2 : -1] = [
                f"{len(names) - _MOST_NAMED + 1} more releases or ranges"
            ]
        return listing(names)

    def name_cells(self, results: Iterable[Result], *, briefly: bool = False) -> str:
        """Such as "2.0.4 (xla), and on 2.1.4 to 2.9.3 (cuda)". An axis that is covered whole goes unsaid."""
        releases_of: dict[tuple[Hardware, Mode], set[str]] = defaultdict(set)
        for result in results:
            releases_of[hardware_of(result), result.mode].add(result.tensorflow)
        modes_of: dict[tuple[Hardware, frozenset[str]], list[Mode]] = defaultdict(list)
        for (place, mode), releases in releases_of.items():
            modes_of[place, frozenset(releases)].append(mode)
        places_of: dict[tuple[frozenset[str], tuple[Mode, ...]], list[Hardware]] = defaultdict(list)
        for (place, block), modes in modes_of.items():
            places_of[block, tuple(in_mode_order(modes))].append(place)
        names = []
        for (block, block_modes), places in places_of.items():
            limits = [name_places(places)] if len(places) < len(self.places) else []
            limits += [listing(block_modes)] if len(block_modes) < len(self.modes) else []
            is_whole = briefly and len(block) == len(self.releases_at(places)) > 2
            name = "every release tried" if is_whole else self.name_releases(block, places)
            names.append(
                (min(map(self.rank, block)), f"{name} ({': '.join(limits)})" if limits else name)
            )
        return ", and on ".join(name for _, name in sorted(names))

    def with_places(self, places: Iterable[Hardware]) -> str:
        """Such as " with cuda". Empty where all that ran was on one kind of CPU."""
        if [place.target for place in self.ran.places] == [Target.CPU]:
            return ""
        return f" with {name_places(places)}"

    def name_series(self, series: Sequence[Ranges]) -> str:
        """Such as "graph and xla with cuda"."""
        modes_of: dict[Hardware, list[Mode]] = defaultdict(list)
        for ranges in series:
            modes_of[ranges.hardware].append(ranges.mode)
        places_of: dict[str, list[Hardware]] = defaultdict(list)
        for place, modes in modes_of.items():
            places_of[listing(in_mode_order(modes))].append(place)
        return ", and ".join(
            modes + self.with_places(places) for modes, places in places_of.items()
        )

    def _predecessors(self, places: frozenset[Hardware]) -> dict[str, str]:
        """The release just before each, where no minor lies between. Nightlies and builds take no part."""
        if places not in self._predecessors_at:
            releases = sorted(self.releases_at(places), key=self.rank)
            line = [
                (name, version)
                for name in releases
                if (version := version_of(name)) and not version.is_devrelease
            ]
            self._predecessors_at[places] = {
                name: previous
                for (previous, older), (name, newer) in pairwise(line)
                if not skips_a_minor(older, newer)
            }
        return self._predecessors_at[places]


class CaseScope:
    """Names any part of a case's results with its variants, so that nothing seen in one variant is said of another."""

    def __init__(self, conclusion: Conclusion) -> None:
        self._by_variant = conclusion.by_variant
        self.scopes = {
            variant: Scope(findings.results) for variant, findings in self._by_variant.items()
        }
        self.is_plain = list(self.scopes) == [PLAIN]

    def grouped_by(
        self, describe: Callable[[Findings, Scope], _Description]
    ) -> dict[_Description, list[Variant]]:
        """The variants, by what `describe` says of each. The plain one comes first."""
        groups: dict[_Description, list[Variant]] = defaultdict(list)
        for variant, findings in self._by_variant.items():
            groups[describe(findings, self.scopes[variant])].append(variant)
        return groups

    def name_variants(self, variants: Collection[Variant]) -> str:
        """Such as "as released" or "with keras==3.6.0 to 3.9.2". Empty for a case that has only plain results."""
        if self.is_plain:
            return ""
        names = ["as released"] if PLAIN in variants else []
        names += [
            with_variant(name) for name in self._names([variant for variant in variants if variant])
        ]
        if len(names) > _MOST_NAMED:
            names[_MOST_NAMED - 1 :] = ["in further variants"]
        return listing(names, "or")

    def qualified(self, words: str, variants: Collection[Variant]) -> str:
        return f"{words} {self.name_variants(variants)}".rstrip()

    def name_cells(
        self, results: Iterable[Result], *, briefly: bool = False, among_those_run: bool = False
    ) -> str:
        """As `Scope.name_cells`, with the variants. `among_those_run` leaves hardware on which nothing ran unsaid."""
        variants_of: dict[str, list[Variant]] = defaultdict(list)
        for variant, own in group_by_variant(results).items():
            scope = self.scopes[variant].ran if among_those_run else self.scopes[variant]
            variants_of[scope.name_cells(own, briefly=briefly)].append(variant)
        return ", and on ".join(
            self.qualified(cells, variants) for cells, variants in variants_of.items()
        )

    def _names(self, variants: list[Variant]) -> list[str]:
        """Variants that differ only in the version of one package share a name."""
        pins = sorted({pin for variant in variants for pin in variant.pins})
        packages = [package for package, _ in pins]
        axis = max(packages, key=packages.count, default="")
        names = [str(variant) for variant in variants if axis not in dict(variant.pins)]
        for rest in dict.fromkeys(
            without_pin(one, axis) for one in variants if axis in dict(one.pins)
        ):
            tried = [one for one in self.scopes if one != rest and without_pin(one, axis) == rest]
            versions = _name_versions(
                axis, {dict(one.pins)[axis]: one in variants for one in tried}
            )
            names.append(f"{axis}=={versions}{f' and {rest}' if rest else ''}")
        return names


def _name_versions(package: str, is_chosen: dict[str, bool]) -> str:
    """`is_chosen` has every version tried, oldest first. A range skips none of them, and no minor."""
    spans: list[list[str]] = []
    previous = None
    for name, chosen in is_chosen.items():
        version = version_of(name)
        if chosen and previous and version and minor_of(version) <= minor_after(package, previous):
            spans[-1].append(name)
        elif chosen:
            spans.append([name])
        previous = version if chosen else None
    return listing(
        [name for span in spans for name in ([f"{span[0]} to {span[-1]}"] if span[2:] else span)],
        "or",
    )
