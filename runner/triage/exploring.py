"""Runs a sighting on the other releases, and gets round a latest release that cannot run the script."""

from collections.abc import Iterable, Sequence
from itertools import product, takewhile

from msgspec.structs import replace
from packaging.version import Version

from runner.domain.axes import Cell, Mode, release_order, version_of
from runner.domain.events import Notice
from runner.domain.result import Result, Verdict
from runner.judge.conclusion import LEGACY_KERAS, is_later
from runner.judge.ranges import affected_ranges
from runner.lab.cells import Cells
from runner.lab.search import search, survey
from runner.matrix.config import Selection
from runner.matrix.values import InputText
from runner.triage import setups
from runner.triage.claims.endings import Stated, is_out_of_date
from runner.triage.runs import ReportRuns, Runs, SeriesRuns
from runner.triage.sighting import Scene, Sighting, trial_of

_TRIES_FOR_A_RELEASE_THAT_RUNS = 3


class Exploration:
    """The runs of one sighting. Its symptom may be sharpened on the way, and all cells are then judged anew."""

    def __init__(
        self, runs: ReportRuns, cells: Cells, axes: Selection, sighting: Sighting, scene: Scene
    ) -> None:
        """`axes` names its targets. With no releases in it, they are searched."""
        self._all_runs = runs
        self._cells = cells
        self._axes = axes
        self._own = scene.own
        self._extra = list(scene.guessed)
        self._asked: list[Cell] = []
        self._legacy: Cell | None = None
        self.sighting = sighting
        self._reference = self._reference_release()
        self._extra += filter(None, [self._reference])

    @property
    def runs(self) -> Runs:
        return self._all_runs.of(self.sighting.program, self.sighting.header)

    @property
    def reported(self) -> Result | None:
        """The result in the reporter's own set-up."""
        return self.runs.run([self._in_mode(self._own.cell)])[0] if self._own else None

    @property
    def results(self) -> list[Result]:
        """The releases as they come."""
        return self.runs.run(self._asked)

    @property
    def legacy(self) -> Result | None:
        return self.runs.results[self._legacy] if self._legacy else None

    @property
    def set_aside(self) -> list[Result]:
        """The newest releases, where they cannot run the script and something newer than the first sighting can."""
        ran = [
            one for one in (self.reported, *self.results, self.legacy) if one and _has_run_it(one)
        ]
        has_a_stand_in = any(
            is_later(one, other) for one in ran for other in ran if other.shows_bug
        )
        return self._blocked() if has_a_stand_in else []

    def carry_out(self, *, only_the_latest: bool = False) -> None:
        """`only_the_latest` spares a search, for a script that cannot show its bug on this machine."""
        if only_the_latest and not self._axes.tensorflow:
            self._axes = replace(self._axes, tensorflow=named_latest(self._cells))
        self._run_releases()
        self._sharpen()
        if self._find_a_way_to_run():
            self._run_releases()
            self._sharpen()

    def _reference_release(self) -> Cell | None:
        """The release that a symptom compares with. It is without the bug, so the break lies beside it."""
        symptom = self.sighting.finding.symptom
        if not (symptom and symptom.reference and version_of(symptom.reference)):
            return None
        latest = self._cells.cell(
            self._cells.releases.latest(), self._axes.targets[0], Mode.AS_WRITTEN
        )
        return self._cells.planner.reference(latest, symptom.reference)

    def _run_releases(self) -> None:
        runs, axes, symptom = self.runs, self._axes, self.sighting.finding.symptom
        own = [self._in_mode(self._own.cell)] if self._own else []
        if own and runs.run(own)[0].shows_bug is False:
            runs.confirm(own[0])
        modes = axes.modes or (self.sighting.finding.mode,)
        asked = (
            self._cells.selected(replace(axes, modes=modes))
            if axes.tensorflow
            else self._searched(modes)
        )
        self._asked = list(dict.fromkeys([*map(self._in_mode, self._extra), *asked]))
        every = [*self._asked, *own, *filter(None, [self._legacy])]
        runs.run(every)
        if symptom:
            _confirm_changes(runs, every)
        else:
            runs.inspect(every)

    def _searched(self, modes: Sequence[Mode]) -> list[Cell]:
        releases = self._cells.releases.stable()
        known = self.sighting.cell or (self._own.cell if self._own else self._reference)
        start = Version(known.tensorflow) if known else None
        asked = []
        for target, mode in product(self._axes.targets, modes):
            series = SeriesRuns(self.runs, self._cells, target, mode)
            if self.sighting.finding.symptom:
                search(releases, start, series)
            else:
                survey(releases, start, series.behaviour, series.is_built)
            asked += series.asked
        return asked

    def _sharpen(self) -> None:
        """Asks the claim again with all that the releases did, which may show what the right behaviour is."""
        sighting, runs, cell = self.sighting, self.runs, self.sighting.cell or self._last_sighting()
        if cell is None or sighting.claim is None:
            return
        if (
            not (sighting.cell or isinstance(sighting.claim, Stated))
            and self._is_absent_where_reported()
        ):
            runs.emit(
                Notice("What the report describes shows only where its reporter did not run it.")
            )
            self.sighting = Sighting(program=sighting.program)
            self._run_releases()
            return
        self.sighting = replace(sighting, cell=cell)
        symptom = sighting.finding.symptom
        seen = {
            one: run for one, result in runs.results.items() if (run := runs.observation(result))
        }
        if cell not in seen or symptom is None or symptom.is_measured:
            return
        again = self._all_runs.second(sighting.program, cell) if symptom.shows else None
        finding = sighting.claim.find(replace(trial_of(cell, seen.pop(cell), seen), again=again))
        sharper = replace(self.sighting, finding=finding or sighting.finding)
        if (
            sharper.header != sighting.header
            and self._all_runs.of(sharper.program, sharper.header).run([cell])[0].shows_bug
        ):
            self.sighting = sharper
            self._run_releases()

    def _is_absent_where_reported(self) -> bool:
        reported = self.reported
        return bool(
            self._own and not self._own.differences and reported and reported.shows_bug is False
        )

    def _find_a_way_to_run(self) -> bool:
        """Where the newest release cannot run the script, tries legacy Keras, and then for the newest one that can."""
        runs, blocked, last = self.runs, self._blocked(), self._last_sighting()
        if not (blocked and last):
            return False
        newest = runs.cell_of(blocked[-1])
        if self._moves_to_keras_3(runs.results[last], blocked[-1]):
            variables = tuple(sorted({*newest.variant.env, LEGACY_KERAS}))
            legacy = replace(newest, variant=replace(newest.variant, env=variables))
            runs.emit(
                Notice(
                    f"{newest.tensorflow} cannot run the script, so it is tried with legacy Keras."
                )
            )
            if _has_run_it(runs.run([legacy])[0]):
                self._legacy = legacy
                return True
        # A search has closed in on that release already, and a list of releases is run as it is given.
        if (
            len(
                {cell.tensorflow for cell in self._asked}
                - {cell.tensorflow for cell in self._extra}
            )
            > 1
        ):
            return False
        between = setups.cells_between(runs.lab, self._cells, last, newest)
        for _ in range(_TRIES_FOR_A_RELEASE_THAT_RUNS):
            if between:
                index = setups.likeliest_to_run(between)
                self._extra.append(between[index])
                between = (
                    between[index + 1 :]
                    if _has_run_it(runs.run([between[index]])[0])
                    else between[:index]
                )
        return True

    def _blocked(self) -> list[Result]:
        """The newest releases, as far as they fail before the statement in question or for Keras 3. Oldest first."""
        last = self._last_sighting()
        newest_first = sorted(
            self.results, key=lambda result: release_order(result.tensorflow), reverse=True
        )
        return list(
            takewhile(
                lambda one: last and self._cannot_run(one, self.runs.results[last]), newest_first
            )
        )[::-1]

    def _cannot_run(self, result: Result, sighting: Result) -> bool:
        claim, symptom, run = self.sighting.claim, self.sighting.finding.symptom, result.observation
        if not (
            claim and symptom and run and run.exceptions and result.verdict is Verdict.OTHER_FAILURE
        ):
            return False
        # An error in the place of a missing one may be the fix, in words that were not recognised.
        stops_at = claim.statement_at(sighting.observation) if sighting.observation else None
        is_early = claim.line_at(run) < stops_at.lineno if stops_at else not symptom.completes
        return is_later(result, sighting) and (
            is_early or is_out_of_date(run) or self._moves_to_keras_3(sighting, result)
        )

    def _moves_to_keras_3(self, old: Result, new: Result) -> bool:
        before, after = (Version(result.packages.get("keras", "2")).major for result in (old, new))
        return before < 3 <= after and "keras" in self.sighting.program.script

    def _last_sighting(self) -> Cell | None:
        shown = (
            cell
            for cell, result in self.runs.results.items()
            if result.shows_bug and cell != self._legacy
        )
        return max(shown, key=lambda cell: release_order(cell.tensorflow), default=None)

    def _in_mode(self, cell: Cell) -> Cell:
        return replace(cell, mode=self.sighting.finding.mode)


def named_latest(cells: Cells) -> tuple[InputText, ...]:
    return (InputText(cells.releases.latest(), "the latest release"),)


def _confirm_changes(runs: Runs, cells: Iterable[Cell]) -> None:
    """Repeats both sides of every change, until the repeats move no boundary."""
    confirmed: set[Cell] = set()
    while True:
        results = sorted(
            (runs.results[cell] for cell in cells),
            key=lambda result: release_order(result.tensorflow),
        )
        edges = [edge for ranges in affected_ranges(results) for edge in ranges.boundaries]
        sides = [side for edge in edges for side in (edge.before, edge.after)]
        # The reporter's packages and legacy Keras are other variants, across which no range is drawn.
        for last in [one for one in results if one.shows_bug][-1:]:
            clean = [one for one in results if one.shows_bug is False and is_later(one, last)]
            sides += [last, clean[0]] if clean else []
        cell = next((cell for cell in map(runs.cell_of, sides) if cell not in confirmed), None)
        if cell is None:
            return
        confirmed.add(cell)
        runs.confirm(cell)


def _has_run_it(result: Result) -> bool:
    return result.shows_bug is not None or bool(
        result.observation and result.observation.ran_to_end
    )
