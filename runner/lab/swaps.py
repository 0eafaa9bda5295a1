"""Tells whether TensorFlow or a package beside it changed an outcome between two releases.

`find_culprit` runs each release with packages of the other, and returns a `SwapReport`.
"""

from collections.abc import Collection, Sequence

from msgspec import Struct
from msgspec.structs import replace

from runner.catalog.packages import SUSPECTS, is_part_of_tensorflow
from runner.domain.culprit import Culprit
from runner.domain.environment import usual_name
from runner.domain.result import Result
from runner.lab.packages import (
    Marker,
    PinnedRuns,
    Swap,
    bisect_package,
    mark_by_symptom,
    moved_packages,
    swap_into,
)
from runner.lab.search import Mark


class SwapReport(Struct, frozen=True):
    """What swapping packages between two releases showed. One of them is good, the other bad."""

    before: Result
    after: Result
    changed: tuple[str, ...]
    """Packages that both sides have, at different versions."""
    one_sided: tuple[str, ...]
    """Packages that only one side has. They cannot be swapped, so they are never cleared."""
    swaps: tuple[Swap, ...] = ()
    culprit: Culprit | None = None

    @property
    def decisive(self) -> Swap | None:
        """The smallest swap that was seen to move the outcome."""
        moving = [swap for swap in self.swaps if swap.moved]
        return min(moving, key=lambda swap: len(swap.pins), default=None)

    @property
    def suspects(self) -> list[str]:
        """The packages that the decisive swap changed. Empty if there is no such swap."""
        swap = self.decisive
        return moved_packages(self.side_of(swap), swap.result) if swap else []

    @property
    def cleared(self) -> list[str]:
        """The packages that were swapped to no effect."""
        harmless = {name for swap in self.swaps if swap.moved is False for name in swap.pins}
        guilty = self.decisive.pins if self.decisive else {}
        return [name for name in self.changed if name in harmless and name not in guilty]

    def side_of(self, swap: Swap) -> Result:
        """Returns the result of the release that the swap held, with its own packages."""
        return self.after if swap.result.tensorflow == self.after.tensorflow else self.before


def find_culprit(
    before: Result,
    after: Result,
    runs: PinnedRuns,
    environments: int,
    likely: Collection[str] = (),
    mark: Marker = mark_by_symptom,
) -> SwapReport:
    """Swaps many packages at once, and narrows them down only if the outcome moves.

    The older packages go into the newer release first, and then the other way round. The packages
    in `likely`, such as those that a traceback passes through, are swapped before the rest.
    `environments` limits the swaps that look for the package. Its version takes a few more.
    """
    report = _compare_packages(before, after)
    for side, other in ((after, before), (before, after)):
        environments_left = environments - len(report.swaps)
        if report.decisive or environments_left <= 0:
            break
        swapper = _Swapper(side, other, runs, mark, environments_left)
        names = [name for name in report.changed if name not in report.cleared]
        swapper.narrow_down([name for name in names if name in likely])
        if not any(swap.moved for swap in swapper.swaps):
            if report.cleared:
                # What the first direction left is worth an environment only if it is a suspect.
                names = [name for name in names if name in SUSPECTS]
            swapper.narrow_down(names)
        report = replace(report, swaps=(*report.swaps, *swapper.swaps))
    return _with_culprit(report, runs, mark)


def _compare_packages(before: Result, after: Result) -> SwapReport:
    """Starts a report with the packages in which the sides differ, the usual suspects first."""
    old, new = before.packages, after.packages
    different = [
        name
        for name in sorted(old | new)
        if old.get(name) != new.get(name) and not is_part_of_tensorflow(name)
    ]
    different.sort(key=_rank_among_suspects)
    changed = tuple(name for name in different if name in old and name in new)
    one_sided = tuple(name for name in different if name not in changed)
    return SwapReport(before, after, changed, one_sided)


def _rank_among_suspects(package: str) -> int:
    name = usual_name(package)
    return SUSPECTS.index(name) if name in SUSPECTS else len(SUSPECTS)


def _with_culprit(report: SwapReport, runs: PinnedRuns, mark: Marker) -> SwapReport:
    """If a single package moved the outcome, adds the versions between which it does so."""
    decisive = report.decisive
    if decisive is None or len(report.suspects) != 1:
        return report
    (package,) = report.suspects
    side = report.side_of(decisive)

    def mark_if_alone(result: Result) -> Mark:
        """Marks a result, or skips it if other packages moved too.

        A version that draws other packages along proves nothing about this one.
        """
        is_alone = set(moved_packages(side, result)) <= {package}
        return mark(result) if is_alone else Mark.SKIP

    far_version = decisive.result.packages[package]
    culprit, swaps = bisect_package(side, package, far_version, runs, mark_if_alone)
    return replace(report, swaps=(*report.swaps, *swaps), culprit=culprit)


class _Swapper:
    """Runs the release of one side with packages of the other, within a number of environments."""

    def __init__(
        self, side: Result, other: Result, runs: PinnedRuns, mark: Marker, environments: int
    ) -> None:
        self._side = side
        self._other = other
        self._runs = runs
        self._mark = mark
        self._environments = environments
        self.swaps: list[Swap] = []

    def narrow_down(self, names: Sequence[str]) -> None:
        """Swaps the packages together and, if that moves the outcome, ever fewer of them."""
        group = self._group_that_moves(self._installable([], names))
        while len(group) > 1 and len(self.swaps) < self._environments:
            first, second = _halves(group)
            # The second half is taken on trust, which saves an environment at each step.
            group = first if self._moves(first) else second
        # So what is left may not have been run yet. Only a swap that was run counts as evidence.
        self._moves(group)

    def _group_that_moves(self, group: list[str]) -> list[str]:
        """Returns the group or a half of it that moves the outcome, or else an empty list."""
        moved = self._moves(group)
        if moved:
            return group
        if moved is None and len(group) > 1:
            # One package may break the import for all.
            for half in _halves(group):
                if self._moves(half):
                    return half
        return []

    def _installable(self, kept: list[str], names: Sequence[str]) -> list[str]:
        """Returns `kept`, and as many of `names` as can be installed together with it."""
        together = [*kept, *names]
        if not names or self._runs.resolves(self._side.tensorflow, self._pins(together)):
            return together
        if len(names) == 1:
            return kept
        first, second = _halves(names)
        return self._installable(self._installable(kept, first), second)

    def _moves(self, names: Sequence[str]) -> bool | None:
        """Says whether swapping these packages moves the outcome. No swap is run twice."""
        pins = self._pins(names)
        for earlier in self.swaps:
            if earlier.pins == pins:
                return earlier.moved
        if not pins or len(self.swaps) >= self._environments:
            return None
        swap = swap_into(self._side, pins, self._runs, self._mark)
        self.swaps.append(swap)
        return swap.moved

    def _pins(self, names: Sequence[str]) -> dict[str, str]:
        return {name: self._other.packages[name] for name in names}


def _halves(names: Sequence[str]) -> tuple[list[str], list[str]]:
    """Halves the usual suspects first, since one of them is likelier than all the rest."""
    suspects = sum(name in SUSPECTS for name in names)
    middle = max(1, (suspects or len(names)) // 2)
    return list(names[:middle]), list(names[middle:])
