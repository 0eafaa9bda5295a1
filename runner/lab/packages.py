"""Runs a release with other versions of its packages, and bisects one package's versions.

- `PinnedRuns` runs the script with pins. `PinnedCell` does so in a lab.
- A `Swap` is one such run, and says whether it moved the outcome.
- `bisect_package` finds the two versions of a package between which the outcome turns.

The caller says what an outcome is with a `Marker`. By default, bad means that the symptom shows.
"""

from collections.abc import Callable, Mapping
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace
from packaging.version import Version

from runner.catalog.releases import Releases
from runner.domain.axes import Cell, version_of
from runner.domain.case import Header
from runner.domain.culprit import Culprit
from runner.domain.environment import Lock
from runner.domain.events import Notice
from runner.domain.result import Result, Verdict
from runner.lab.lab import Lab
from runner.lab.search import Mark, bisect
from runner.reports.phrases import counted

Pins = Mapping[str, str]
Marker = Callable[[Result], Mark]

_MOST_PINS_ANNOUNCED = 4


class PinnedRuns(Protocol):
    """Runs the script on a release with some of its packages pinned to other versions."""

    def resolves(self, release: str, pins: Pins) -> bool:
        """Says whether the pins can be installed. It costs seconds, and a run an environment."""

    def run(self, release: str, pins: Pins) -> Result: ...

    def versions(self, package: str) -> list[str]:
        """Returns the package's final releases, oldest first."""


class PinnedCell(Struct, frozen=True):
    """`PinnedRuns` in a lab: one cell, with its release and its packages changed."""

    lab: Lab
    header: Header
    cell: Cell
    evaluate: Callable[[Cell], Result]
    """Runs the script in a cell."""

    def resolves(self, release: str, pins: Pins) -> bool:
        lock = self.lab.lock(self._pinned(release, pins), self.header)
        # A fault of the network says nothing of the pins, so the run is left to report it.
        return isinstance(lock, Lock) or lock.verdict is Verdict.ERROR

    def run(self, release: str, pins: Pins) -> Result:
        names = [f"{name} {version}" for name, version in pins.items()]
        announced = ", ".join(names[:_MOST_PINS_ANNOUNCED])
        if rest := names[_MOST_PINS_ANNOUNCED:]:
            announced += f" and {counted(len(rest), 'more package')}"
        self.lab.emit(Notice(f"Swapping into {release}: {announced}."))
        return self.evaluate(self._pinned(release, pins))

    def versions(self, package: str) -> list[str]:
        return final_versions(self.lab.planner.releases, package)

    def _pinned(self, release: str, pins: Pins) -> Cell:
        return replace(self.cell, tensorflow=release, variant=self.cell.variant.with_pins(pins))


class Swap(Struct, frozen=True):
    """A run of one result's release, with other versions of some of its packages."""

    pins: dict[str, str]
    result: Result
    moved: bool | None
    """Whether the outcome turned, from good to bad or from bad to good. None for no answer."""


def mark_by_symptom(result: Result) -> Mark:
    """Marks a result bad if it shows the script's symptom."""
    return Mark.of(result.shows_bug)


def final_versions(releases: Releases, package: str) -> list[str]:
    """Returns the package's versions on the index, less its pre-releases, oldest first."""
    listed = [version for text in releases.index.versions(package) if (version := version_of(text))]
    return [str(version) for version in sorted(listed) if not version.is_prerelease]


def swap_into(side: Result, pins: Pins, runs: PinnedRuns, mark: Marker = mark_by_symptom) -> Swap:
    """Runs the release of `side`, which is good or bad, with the pins."""
    result = runs.run(side.tensorflow, pins)
    took_effect = pins.items() <= result.packages.items()
    outcome = mark(result) if took_effect else Mark.SKIP
    moved = None if outcome is Mark.SKIP else outcome is not mark(side)
    return Swap(dict(pins), result, moved)


def moved_packages(side: Result, swapped: Result) -> list[str]:
    """Returns the packages that a swap changed: its pins, and any that they drew along."""
    return [
        name
        for name, version in side.packages.items()
        if swapped.packages.get(name, version) != version
    ]


def bisect_package(
    side: Result, package: str, far_version: str, runs: PinnedRuns, mark: Marker = mark_by_symptom
) -> tuple[Culprit, list[Swap]]:
    """Finds the versions of a package between which the outcome turns, with TensorFlow held.

    `side` is good or bad, and the caller has seen `far_version` give the opposite. Returns the
    culprit, and the swaps that were run to find it. Those do not include one of `far_version`.
    """
    side_mark = mark(side)
    swaps: list[Swap] = []

    def test(version: str) -> Mark:
        pins = {package: version}
        if not runs.resolves(side.tensorflow, pins):
            return Mark.SKIP
        swap = swap_into(side, pins, runs, mark)
        swaps.append(swap)
        # To `bisect`, good is whatever the first item does, and that is the side's own version.
        return Mark.of(swap.moved)

    # Python is not on the index, so nothing is known of the versions between two of its own.
    is_python = package == "python"
    released = [] if is_python else runs.versions(package)
    turn = bisect(_versions_from(side.packages[package], far_version, released), test)
    good, bad = (turn.good, turn.bad) if side_mark is Mark.GOOD else (turn.bad, turn.good)
    adjacent = not is_python and not turn.between
    return Culprit.between(package, good=good, bad=bad, adjacent=adjacent), swaps


def _versions_from(first: str, last: str, released: list[str]) -> list[str]:
    """Returns `first`, the released versions between the two, and `last`, which may be older."""
    low, high = sorted((Version(first), Version(last)))
    between = [version for version in released if low < Version(version) < high]
    if Version(first) > Version(last):
        between.reverse()
    return [first, *between, last]
