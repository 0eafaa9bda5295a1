"""Tells whether TensorFlow or a package beside it moved the verdict, by swapping packages across a boundary."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace
from packaging.version import Version

from runner.catalog.packages import SUSPECTS, is_part_of_tensorflow
from runner.catalog.releases import Releases
from runner.domain.axes import Cell, version_of
from runner.domain.case import Header
from runner.domain.environment import Lock, usual_name
from runner.domain.events import Notice
from runner.domain.result import Result, Verdict
from runner.judge.ranges import Boundary
from runner.lab.lab import Lab
from runner.lab.search import first_moved
from runner.reports.phrases import counted

Pins = Mapping[str, str]


class PinnedRuns(Protocol):
    """Runs the script on a release with some of its packages pinned to other versions."""

    def resolves(self, release: str, pins: Pins) -> bool:
        """Costs seconds, where a run costs an environment."""

    def run(self, release: str, pins: Pins) -> Result: ...

    def versions(self, package: str) -> list[str]:
        """Its final releases, oldest first."""


class PinnedCell(Struct, frozen=True):
    """`PinnedRuns` in a lab: one cell, with its release and packages changed. `evaluate` gives a cell's result."""

    lab: Lab
    header: Header
    cell: Cell
    evaluate: Callable[[Cell], Result]

    def resolves(self, release: str, pins: Pins) -> bool:
        """A network fault says nothing of the pins, so the run is left to report it."""
        outcome = self.lab.lock(self._pinned(release, pins), self.header)
        return isinstance(outcome, Lock) or outcome.verdict is Verdict.ERROR

    def run(self, release: str, pins: Pins) -> Result:
        shown = [f"{name} {version}" for name, version in pins.items()]
        more = f" and {counted(len(shown) - 4, 'more package')}" if len(shown) > 4 else ""
        self.lab.emit(Notice(f"Swapping into {release}: {', '.join(shown[:4])}{more}."))
        return self.evaluate(self._pinned(release, pins))

    def versions(self, package: str) -> list[str]:
        return final_versions(self.lab.planner.releases, package)

    def _pinned(self, release: str, pins: Pins) -> Cell:
        return replace(self.cell, tensorflow=release, variant=self.cell.variant.with_pins(pins))


def final_versions(releases: Releases, package: str) -> list[str]:
    listed = filter(None, map(version_of, releases.index.versions(package)))
    return [str(version) for version in sorted(listed) if not version.is_prerelease]


class Swap(Struct, frozen=True):
    """One side's release, run with some of the other side's packages."""

    pins: dict[str, str]
    result: Result
    moved: bool | None
    """Whether the verdict went over to the other side's; None for no answer."""


class Culprit(Struct, frozen=True):
    """The one package that moves the verdict while TensorFlow is held, and the nearest two versions that disagree."""

    package: str
    before: str
    after: str
    adjacent: bool
    """Whether no release of the package lies between the two."""


class Inquiry(Struct, frozen=True):
    """What swapping packages across one boundary showed."""

    boundary: Boundary
    changed: tuple[str, ...]
    """Packages that both sides have, at different versions."""
    swaps: tuple[Swap, ...]
    one_sided: tuple[str, ...] = ()
    """Packages that only one side has. They cannot be swapped, so they are never cleared."""
    culprit: Culprit | None = None

    @property
    def decisive(self) -> Swap | None:
        """The smallest swap that was seen to move the verdict."""
        return min(
            (swap for swap in self.swaps if swap.moved),
            key=lambda swap: len(swap.pins),
            default=None,
        )

    @property
    def cleared(self) -> list[str]:
        swapped = {name for swap in self.swaps if swap.moved is False for name in swap.pins}
        guilty = self.decisive.pins if self.decisive else {}
        return [name for name in self.changed if name in swapped and name not in guilty]

    def side_of(self, swap: Swap) -> Result:
        """The result of the release that the swap held, as it comes."""
        before, after = self.boundary.before, self.boundary.after
        return after if swap.result.tensorflow == after.tensorflow else before


def find_culprit(
    boundary: Boundary, runs: PinnedRuns, environments: int, likely: Collection[str] = ()
) -> Inquiry:
    """Swaps many packages at once, and narrows down only if the verdict moves.

    `environments` limits the swaps that look for the package. Finding its version takes a few more. The
    packages in `likely`, such as those that a traceback passes through, are swapped first.
    """
    changed, one_sided = _differences(boundary)
    swaps: list[Swap] = []
    for side, other in ((boundary.after, boundary.before), (boundary.before, boundary.after)):
        inquiry = Inquiry(boundary, changed, tuple(swaps))
        if inquiry.decisive or len(swaps) >= environments:
            break
        swapper = _Swapper(side, other, runs, environments - len(swaps))
        names = [name for name in changed if name not in inquiry.cleared]
        swapper.investigate([name for name in names if name in likely])
        if not any(swap.moved for swap in swapper.swaps):
            # What is left after one swap is worth a second environment only if it is a usual suspect.
            swapper.investigate([name for name in names if name in SUSPECTS or not inquiry.cleared])
        swaps += swapper.swaps
    culprit, more = _version_to_blame(Inquiry(boundary, changed, tuple(swaps)), runs)
    return Inquiry(boundary, changed, (*swaps, *more), one_sided, culprit)


def swap_into(side: Result, pins: Pins, runs: PinnedRuns) -> Swap:
    result = runs.run(side.tensorflow, pins)
    took_effect = pins.items() <= result.packages.items()
    moved = (
        result.shows_bug != side.shows_bug if took_effect and result.shows_bug is not None else None
    )
    return Swap(dict(pins), result, moved)


def moved_packages(side: Result, swapped: Result) -> list[str]:
    """The pinned packages, and any that they drew after them."""
    return [
        name
        for name, version in side.packages.items()
        if swapped.packages.get(name, version) != version
    ]


def versions_from(first: str, last: str, released: Sequence[str]) -> list[str]:
    """Both, with those of `released` that lie between them, in that direction."""
    low, high = sorted((first, last), key=Version)
    between = [version for version in released if Version(low) < Version(version) < Version(high)]
    return [first, *(between if first == low else reversed(between)), last]


def _differences(boundary: Boundary) -> tuple[tuple[str, ...], tuple[str, ...]]:
    old, new = boundary.before.packages, boundary.after.packages
    different = {
        name
        for name in old | new
        if old.get(name) != new.get(name) and not is_part_of_tensorflow(name)
    }
    suspects = [
        name for usual in SUSPECTS for name in sorted(different) if usual_name(name) == usual
    ]
    names = [*suspects, *sorted(different.difference(suspects))]
    return tuple(n for n in names if n in old and n in new), tuple(
        n for n in names if n not in old or n not in new
    )


def _version_to_blame(inquiry: Inquiry, runs: PinnedRuns) -> tuple[Culprit | None, list[Swap]]:
    """Where a single package moved the verdict, bisects its releases on the TensorFlow that the swap held."""
    decisive = inquiry.decisive
    if (
        decisive is None
        or len(moved := moved_packages(inquiry.side_of(decisive), decisive.result)) != 1
    ):
        return None, []
    side, (package,) = inquiry.side_of(decisive), moved
    own, swapped = side.packages[package], decisive.pins[package]
    line = versions_from(own, swapped, runs.versions(package))
    swaps = []

    def moves(version: str) -> bool | None:
        if not runs.resolves(side.tensorflow, {package: version}):
            return None
        swaps.append(swap_into(side, {package: version}, runs))
        return swaps[-1].moved if moved_packages(side, swaps[-1].result) == [package] else None

    stays, moves_it = first_moved(line, moves)
    before, after = (stays, moves_it) if side is inquiry.boundary.before else (moves_it, stays)
    adjacent = package != "python" and line.index(moves_it) - line.index(stays) == 1
    return Culprit(package, before, after, adjacent), swaps


class _Swapper:
    def __init__(self, side: Result, other: Result, runs: PinnedRuns, environments: int) -> None:
        self.side, self.other, self.runs, self.environments = side, other, runs, environments
        self.swaps: list[Swap] = []

    def investigate(self, names: Sequence[str]) -> None:
        group = self._resolvable([], names)
        moved = self._moves(group)
        if moved is None and len(group) > 1:
            # One package may break the import for all.
            for half in _halves(group):
                if moved := self._moves(half):
                    group = half
                    break
        while moved and len(group) > 1 and len(self.swaps) < self.environments:
            first, second = _halves(group)
            group = first if self._moves(first) else second
        if moved:
            self._moves(group)

    def _resolvable(self, kept: list[str], names: Sequence[str]) -> list[str]:
        """`kept`, and as many of `names` as can join it."""
        if not names or self.runs.resolves(self.side.tensorflow, self._pins([*kept, *names])):
            return [*kept, *names]
        if len(names) == 1:
            return kept
        first, second = _halves(names)
        return self._resolvable(self._resolvable(kept, first), second)

    def _moves(self, names: Sequence[str]) -> bool | None:
        pins = self._pins(names)
        if earlier := next((swap for swap in self.swaps if swap.pins == pins), None):
            return earlier.moved
        if not pins or len(self.swaps) >= self.environments:
            return None
        self.swaps.append(swap_into(self.side, pins, self.runs))
        return self.swaps[-1].moved

    def _pins(self, names: Sequence[str]) -> dict[str, str]:
        return {name: self.other.packages[name] for name in names}


def _halves(names: Sequence[str]) -> tuple[list[str], list[str]]:
    """Halves the usual suspects first, since one of them is likelier than all the rest."""
    suspects = sum(name in SUSPECTS for name in names)
    middle = max(1, (suspects or len(names)) // 2)
    return list(names[:middle]), list(names[middle:])
