"""A triage from start to end: the releases, then the culprit, then the other modes."""

from itertools import product

from msgspec import Struct
from msgspec.structs import replace
from packaging.version import Version

from runner.judge.boundaries import Boundary
from runner.judge.ranges import affected_ranges
from runner.matrix.config import Selection
from runner.model.axes import Cell, Mode, Target, release_order, skips_a_minor
from runner.model.result import Result
from runner.store.merge import reading_order
from runner.triage.culprit import Inquiry, Pins, find_culprit
from runner.triage.lab import Lab
from runner.triage.outcome import Outcome
from runner.triage.search import Answer, release_meant, search, survey

_ENVIRONMENTS = 12
"""Swaps get what the search leaves of these."""
_FEWEST_SWAPS = 2
_MOST_SWAPS = 6


def investigate(lab: Lab, reported: str | None, axes: Selection, *, swap: bool) -> Outcome:
    releases = lab.releases.stable()
    start = release_meant(reported, releases)
    targets, modes = axes.targets or (Target.CPU,), axes.modes or (Mode.AS_WRITTEN,)
    if axes.tensorflow:
        lab.run(lab.planner.cells(Selection(axes.tensorflow, targets, modes)))
        _confirm_boundaries(lab)
    else:
        for target, mode in dict.fromkeys(product(targets, modes)):
            series = _Series(lab, target, mode)
            if lab.case.header.symptom:
                search(releases, start, series)
            else:
                survey(releases, start, series.behaviour, series.is_built)
    results = tuple(sorted(lab.results.values(), key=reading_order))
    return Outcome(
        results=results,
        releases=tuple(releases),
        inquiries=_inquiries(lab, results) if swap else (),
        other_modes=() if axes.modes else _other_modes(lab, results),
    )


class _Series(Struct):
    """The search's view of the lab: one target in one mode."""

    lab: Lab
    target: Target
    mode: Mode

    def ask(self, release: Version) -> Answer:
        return self.lab.run([self._cell(release)])[0].shows_bug

    def confirm(self, release: Version) -> Answer:
        return self.lab.confirm(self._cell(release)).shows_bug

    def is_built(self, release: Version) -> bool:
        return self.lab.is_built(self._cell(release))

    def behaviour(self, release: Version) -> object:
        result = self.lab.run([self._cell(release)])[0]
        return result.verdict, result.signature

    def _cell(self, release: Version) -> Cell:
        return self.lab.planner.cell(str(release), self.target, self.mode)


class _Bench(Struct):
    """The culprit hunt's view of the lab."""

    lab: Lab
    cell: Cell

    def resolves(self, release: str, pins: Pins) -> bool:
        return self.lab.resolves(replace(self.cell, tensorflow=release), pins)

    def run(self, release: str, pins: Pins) -> Result:
        return self.lab.run_swapped(replace(self.cell, tensorflow=release), pins)


def _confirm_boundaries(lab: Lab) -> None:
    confirmed: set[Cell] = set()
    while True:
        edges = [edge for ranges in affected_ranges(lab.results.values()) for edge in ranges.boundaries]
        cells = (side.cell for edge in edges for side in (edge.before, edge.after))
        cell = next((cell for cell in cells if cell not in confirmed), None)
        if cell is None:
            return
        confirmed.add(cell)
        lab.confirm(cell)


def _inquiries(lab: Lab, results: tuple[Result, ...]) -> tuple[Inquiry, ...]:
    edges = {
        (edge.before.tensorflow, edge.after.tensorflow): edge
        for ranges in reversed(affected_ranges(results))
        for edge in ranges.boundaries
        if _is_sharp(edge)
    }
    left = _ENVIRONMENTS - len({result.lock_hash for result in results if result.lock_hash})
    inquiries = []
    for edge in reversed(edges.values()):
        inquiry = find_culprit(edge, _Bench(lab, edge.after.cell), min(max(left, _FEWEST_SWAPS), _MOST_SWAPS))
        left -= len(inquiry.swaps)
        inquiries.append(inquiry)
    return tuple(reversed(inquiries))


def _is_sharp(edge: Boundary) -> bool:
    """Across a gap, or with a bug that only sometimes shows, a swap would prove little."""
    return edge.is_certain and not skips_a_minor(Version(edge.before.tensorflow), Version(edge.after.tensorflow))


def _other_modes(lab: Lab, results: tuple[Result, ...]) -> tuple[Result, ...]:
    affected = [result.cell for result in results if result.shows_bug]
    if not affected:
        return ()
    newest = max(affected, key=lambda cell: release_order(cell.tensorflow))
    return tuple(lab.run([replace(newest, mode=mode) for mode in Mode if mode is not Mode.AS_WRITTEN]))
