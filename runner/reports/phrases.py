"""Names sets of releases and cells in words that claim no more than was run."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from copy import copy
from itertools import pairwise

from runner.model.axes import (
    Mode,
    Place,
    Platform,
    Target,
    in_mode_order,
    place_order,
    release_order,
    skips_a_minor,
    version_of,
)
from runner.model.result import Result

MOST_NAMED = 12


def listing(items: Sequence[str], conjunction: str = "and") -> str:
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} {conjunction} {items[-1]}"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def shortened(text: str, length: int) -> str:
    line = " ".join(text.split())
    return line if len(line) <= length else f"{line[: length - 1]}…"


def sentence(clauses: Iterable[str]) -> str:
    text = "; ".join(clauses)
    return f"{capitalised(text)}{'' if text.endswith('…') else '.'}" if text else ""


def release_name(tensorflow: str) -> str:
    version = version_of(tensorflow)
    if version is None:
        return f"the {tensorflow} build"
    return f"nightly {tensorflow}" if version.is_devrelease else tensorflow


def place_name(place: Place) -> str:
    """The platform goes unsaid where it is the target's usual one."""
    target, platform = place
    usual = Platform.MACOS_ARM64 if target is Target.METAL else Platform.LINUX_X86_64
    return str(target) if platform is usual else f"{target}/{platform}"


def places_in(results: Iterable[Result]) -> list[Place]:
    return sorted({(result.target, result.platform) for result in results}, key=place_order)


def name_places(places: Iterable[Place]) -> str:
    return listing([place_name(place) for place in sorted(set(places), key=place_order)])


class Scope:
    """The releases, places and modes that some results cover.

    Reports name any part of those results through it, so that a range never runs across something that was not tried.
    """

    def __init__(self, results: Collection[Result]) -> None:
        self.releases = sorted({result.tensorflow for result in results}, key=release_order)
        self.places = places_in(results)
        self.modes = in_mode_order(result.mode for result in results)
        self._rank = {release: rank for rank, release in enumerate(self.releases)}
        self._releases_at: dict[Place, set[str]] = defaultdict(set)
        for result in results:
            self._releases_at[result.target, result.platform].add(result.tensorflow)
        self._predecessors_at: dict[frozenset[Place], dict[str, str]] = {}

    def narrowed_to(self, results: Collection[Result]) -> "Scope":
        """The same releases, so that spans still stop at gaps, with only the places and modes of `results`."""
        narrow = copy(self)
        narrow.places = places_in(results)
        narrow.modes = in_mode_order(result.mode for result in results)
        return narrow

    def rank(self, release: str) -> int:
        return self._rank[release]

    def releases_at(self, places: Iterable[Place]) -> set[str]:
        """They differ between places, since a minor means its newest patch that has a wheel there."""
        return {release for place in places for release in self._releases_at[place]}

    def spans(self, releases: Iterable[str], places: Iterable[Place]) -> list[list[str]]:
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

    def name_releases(self, releases: Iterable[str], places: Iterable[Place]) -> str:
        names = []
        for span in self.spans(releases, places):
            if len(span) > 2:
                names.append(f"{span[0]} to {span[-1]}")
            else:
                names.extend(map(release_name, span))
        if len(names) > MOST_NAMED:
            names[MOST_NAMED - 2 : -1] = [f"{len(names) - MOST_NAMED + 1} more releases or ranges"]
        return listing(names)

    def name_cells(self, results: Iterable[Result], *, briefly: bool = False) -> str:
        """Such as "2.0.4 (xla), and on 2.1.4 to 2.9.3 (cuda)". An axis that is covered whole goes unsaid."""
        releases_of: dict[tuple[Place, Mode], set[str]] = defaultdict(set)
        for result in results:
            releases_of[(result.target, result.platform), result.mode].add(result.tensorflow)
        modes_of: dict[tuple[Place, frozenset[str]], list[Mode]] = defaultdict(list)
        for (place, mode), releases in releases_of.items():
            modes_of[place, frozenset(releases)].append(mode)
        places_of: dict[tuple[frozenset[str], tuple[Mode, ...]], list[Place]] = defaultdict(list)
        for (place, block), modes in modes_of.items():
            places_of[block, tuple(in_mode_order(modes))].append(place)
        names = []
        for (block, block_modes), places in places_of.items():
            limits = [name_places(places)] if len(places) < len(self.places) else []
            limits += [listing(block_modes)] if len(block_modes) < len(self.modes) else []
            is_whole = briefly and len(block) == len(self.releases_at(places)) > 2
            name = "every release tried" if is_whole else self.name_releases(block, places)
            names.append((min(map(self.rank, block)), f"{name} ({': '.join(limits)})" if limits else name))
        return ", and on ".join(name for _, name in sorted(names))

    def _predecessors(self, places: frozenset[Place]) -> dict[str, str]:
        """Nightlies and builds have none, and are none."""
        if places not in self._predecessors_at:
            releases = sorted(self.releases_at(places), key=self.rank)
            line = [(name, version) for name in releases if (version := version_of(name)) and not version.is_devrelease]
            self._predecessors_at[places] = {
                name: previous for (previous, older), (name, newer) in pairwise(line) if not skips_a_minor(older, newer)
            }
        return self._predecessors_at[places]
