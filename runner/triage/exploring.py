"""Judges the other releases by the symptom of a sighting.

`Exploration` runs the releases that were asked for, or searches them. It also gets round a latest
release that cannot run the script at all, as is usual for code that was written for Keras 2.
"""

from collections.abc import Sequence
from itertools import product

from msgspec.structs import replace
from packaging.version import Version

from runner.catalog.keras import is_keras_3, with_legacy_keras
from runner.domain.axes import Cell, Mode, Target, release_order, version_of
from runner.domain.events import Notice
from runner.domain.result import Cause, Result, Verdict
from runner.judge.conclusion import has_failed, is_upgrade_of, results_to_confirm
from runner.judge.values.groups import group_by_behaviour
from runner.lab.cells import Cells
from runner.lab.release_search import search_releases, survey
from runner.lab.search import Mark, bisect
from runner.matrix.config import Selection
from runner.matrix.values import InputText
from runner.triage import setups
from runner.triage.claims.endings import Stated
from runner.triage.claims.error_claim import ErrorClaim, is_out_of_date
from runner.triage.runs import ReportRuns, ScriptRuns
from runner.triage.sighting import Scene, Sighting, facts_of

_TRIES_FOR_A_RELEASE_THAT_RUNS = 3


class Exploration:
    """The results of one sighting across the releases.

    `sighting` may change on the way, when a later release shows what the right behaviour is. All
    the cells are then judged anew, which reuses their runs.
    """

    def __init__(
        self, runs: ReportRuns, cells: Cells, axes: Selection, sighting: Sighting, scene: Scene
    ) -> None:
        """`axes` must name the targets. If it names no releases, they are searched."""
        self.sighting = sighting
        self._all_runs = runs
        self._cells = cells
        self._axes = axes
        self._own = scene.own
        self._reference = self._reference_release()
        # Releases that belong among the results, though neither --tf nor the search asks for them.
        self._extra = list(scene.guessed)
        if self._reference:
            self._extra.append(self._reference)
        self._asked: list[Cell] = []
        self._legacy: Cell | None = None

    @property
    def runs(self) -> ScriptRuns:
        """The runs as the present symptom judges them."""
        return self._all_runs.of(self.sighting.program, self.sighting.header)

    def reported(self) -> Result | None:
        """Returns the result in the reporter's own set-up, if the report names one."""
        return self.runs.run(self._in_mode(self._own.cell)) if self._own else None

    def results(self) -> list[Result]:
        """Returns the results of the releases with their usual packages."""
        return self.runs.run_all(self._asked)

    def legacy(self) -> Result | None:
        """Returns the result with legacy Keras, if the newest release needs that for the script."""
        return self.runs.results[self._legacy] if self._legacy else None

    def set_aside(self) -> list[Result]:
        """Returns the newest releases that cannot run the script, if another can stand in for them.

        A stand-in is any cell that runs the script and is an upgrade of a sighting.
        """
        tried = (self.reported(), *self.results(), self.legacy())
        ran = [result for result in tried if result and _has_run_the_script(result)]
        sightings = [result for result in ran if result.shows_bug]
        has_a_stand_in = any(
            is_upgrade_of(result, other) for result, other in product(ran, sightings)
        )
        return self._blocked() if has_a_stand_in else []

    def carry_out(self, *, only_the_latest: bool = False) -> None:
        """Runs the releases. `only_the_latest` spares a search for a bug that cannot show here."""
        if only_the_latest and not self._axes.tensorflow:
            self._axes = replace(self._axes, tensorflow=named_latest(self._cells))
        self._run_releases()
        self._sharpen()
        if self._get_round_blocked_releases():
            self._run_releases()
            self._sharpen()
        elif self.sighting.criteria.symptom is None and self._compare_with_legacy_keras():
            self._run_releases()

    def start(self) -> Result | None:
        """Returns the result that the others are compared with, where there is no symptom."""
        oldest_first = sorted(self.results(), key=_by_release)
        return self.reported() or next((one for one in oldest_first if one.has_no_symptom), None)

    def _compare_with_legacy_keras(self) -> bool:
        """Tries legacy Keras if Keras 3 may keep the newest release from running the script."""
        start, newest = self.start(), max(self.results(), key=_by_release)
        if start is None or not start.has_no_symptom or not has_failed(newest):
            return False
        return self._meets_keras_3(start, newest) and self._try_legacy_keras(
            self.runs.cell_of(newest)
        )

    def _reference_release(self) -> Cell | None:
        """Returns the release that the symptom compares with, which by definition has no bug."""
        symptom = self.sighting.criteria.symptom
        if not (symptom and symptom.reference and version_of(symptom.reference)):
            return None
        cells = self._cells
        latest = cells.cell(cells.releases.latest(), self._axes.targets[0], Mode.AS_WRITTEN)
        return cells.planner.reference(latest, symptom.reference)

    def _run_releases(self) -> None:
        runs, criteria = self.runs, self.sighting.criteria
        own = self._in_mode(self._own.cell) if self._own else None
        if own and runs.run(own).shows_bug is False:
            runs.confirm(own)  # The bug may be flaky, and the search starts from here.
        modes = self._axes.modes or (criteria.mode,)
        if self._axes.tensorflow:
            chosen = self._cells.selected(replace(self._axes, modes=modes))
        else:
            chosen = self._search(modes)
        extra = [self._in_mode(cell) for cell in self._extra]
        self._asked = list(dict.fromkeys([*extra, *chosen]))
        every_cell = [cell for cell in (*self._asked, own, self._legacy) if cell]
        runs.run_all(every_cell)
        if criteria.symptom:
            _confirm_changes(runs, every_cell)
        else:
            runs.inspect(every_cell)

    def _search(self, modes: Sequence[Mode]) -> list[Cell]:
        """Searches the releases for each target and mode, and returns the cells that it ran."""
        releases = self._cells.releases.stable()
        known = self.sighting.cell or (self._own.cell if self._own else self._reference)
        start = Version(known.tensorflow) if known else None
        asked = []
        for target, mode in product(self._axes.targets, modes):
            tester = _ReleaseTester(self.runs, self._cells, target, mode)
            if self.sighting.criteria.symptom:
                search_releases(releases, start, tester)
            else:
                survey(releases, start, tester.behaviour, tester.is_built)
            asked += tester.asked
        return asked

    def _sharpen(self) -> None:
        """Asks the claim again, now with all the releases. One may show the right behaviour."""
        sighting = self.sighting
        cell = sighting.cell or self._last_sighting()
        if cell is None or sighting.claim is None:
            return
        was_only_looked_for = sighting.cell is None and not isinstance(sighting.claim, Stated)
        if was_only_looked_for and self._is_absent_where_reported():
            # So what shows on the other release is something else than the reported bug.
            notice = "What the report describes shows only where its reporter did not run it."
            self.runs.emit(Notice(notice))
            self.sighting = Sighting(program=sighting.program)
            self._run_releases()
            return
        self.sighting = replace(sighting, cell=cell)
        sharper = self._asked_again(cell)
        if sharper.header == sighting.header:
            return
        if self._all_runs.of(sharper.program, sharper.header).run(cell).shows_bug:
            self.sighting = sharper
            self._run_releases()

    def _asked_again(self, cell: Cell) -> Sighting:
        """Returns the sighting with the criteria that its claim finds in all the runs so far."""
        sighting, runs = self.sighting, self.runs
        claim, symptom = sighting.claim, sighting.criteria.symptom
        observations = {}
        for other, result in runs.results.items():
            if observation := runs.lab.whole(result):
                observations[other] = observation
        if claim is None or symptom is None or symptom.is_measured or cell not in observations:
            return sighting
        second_run = self._all_runs.second_run(sighting.program, cell) if symptom.shows else None
        criteria = claim.find(facts_of(self._all_runs.report, cell, observations, second_run))
        return replace(sighting, criteria=criteria or sighting.criteria)

    def _is_absent_where_reported(self) -> bool:
        """Says whether the reporter's exact set-up ran without the bug."""
        reported = self.reported()
        if self._own is None or reported is None:
            return False
        return not self._own.differences and reported.shows_bug is False

    def _get_round_blocked_releases(self) -> bool:
        """If the newest release cannot run the script, tries legacy Keras, and then older releases.

        Says whether the releases must be judged again.
        """
        blocked, last = self._blocked(), self._last_sighting()
        if not blocked or last is None:
            return False
        newest = self.runs.cell_of(blocked[-1])
        meets_keras_3 = self._meets_keras_3(self.runs.results[last], blocked[-1])
        if meets_keras_3 and self._try_legacy_keras(newest):
            return True
        asked_for = {cell.tensorflow for cell in self._asked}
        asked_for -= {cell.tensorflow for cell in self._extra}
        if len(asked_for) > 1:
            # A search has closed in on that release already, and a list is run as it is given.
            return False
        self._find_newest_that_runs(last, newest)
        return True

    def _try_legacy_keras(self, cell: Cell) -> bool:
        """Says whether the cell runs the script with legacy Keras, and if so keeps that result."""
        notice = f"{cell.tensorflow} cannot run the script, so it is tried with legacy Keras."
        self.runs.emit(Notice(notice))
        legacy = replace(cell, variant=with_legacy_keras(cell.variant))
        if not _has_run_the_script(self.runs.run(legacy)):
            return False
        self._legacy = legacy
        return True

    def _find_newest_that_runs(self, runs_it: Cell, fails: Cell) -> None:
        """Bisects the minors between two releases. Each that is tried joins the results."""

        def test(cell: Cell) -> Mark:
            self._extra.append(cell)
            return Mark.GOOD if _has_run_the_script(self.runs.run(cell)) else Mark.BAD

        between = setups.cells_between(self.runs.lab, self._cells, runs_it, fails)
        bisect(
            [runs_it, *between, fails],
            test,
            most_tries=_TRIES_FOR_A_RELEASE_THAT_RUNS,
            choose=setups.likeliest_to_run,
        )

    def _blocked(self) -> list[Result]:
        """Returns the newest releases, as far back as they cannot run the script, oldest first."""
        last = self._last_sighting()
        if last is None:
            return []
        blocked: list[Result] = []
        for result in sorted(self.results(), key=_by_release, reverse=True):
            if not self._cannot_run(result, self.runs.results[last]):
                break
            blocked.insert(0, result)
        return blocked

    def _cannot_run(self, result: Result, sighting: Result) -> bool:
        """Says whether a later release fails for a reason that has nothing to do with the bug.

        That is so if it fails before the statement in question, lacks a name, or has Keras 3.
        """
        claim, symptom = self.sighting.claim, self.sighting.criteria.symptom
        run = result.observation
        if claim is None or symptom is None or run is None:
            return False
        if result.verdict is not Verdict.OTHER_FAILURE or not run.exceptions:
            return False
        if not is_upgrade_of(result, sighting):
            return False
        if ErrorClaim(claim.account, claim.program).is_wanted(run):
            return False  # It rejects the script, as the report asks.
        bug = claim.code.statement_at(sighting.observation) if sighting.observation else None
        if bug:
            fails_early = claim.code.line_at(run) < bug.lineno
        else:
            # An error in the place of a missing one may be the fix, in words that we do not know.
            fails_early = not symptom.completes
        return fails_early or is_out_of_date(run) or self._meets_keras_3(sighting, result)

    def _meets_keras_3(self, old: Result, new: Result) -> bool:
        """Says whether the script uses Keras, and gets Keras 3 in `new` but not in `old`."""
        return (
            "keras" in self.sighting.program.script
            and not is_keras_3(old.packages, old.env)
            and is_keras_3(new.packages, new.env)
        )

    def _last_sighting(self) -> Cell | None:
        """Returns the newest cell that shows the bug, not counting the one with legacy Keras."""
        results = self.runs.results
        cells = [cell for cell in results if results[cell].shows_bug and cell != self._legacy]
        return max(cells, key=_by_release, default=None)

    def _in_mode(self, cell: Cell) -> Cell:
        """Returns the cell in the mode in which the symptom shows."""
        return replace(cell, mode=self.sighting.criteria.mode)


class _ReleaseTester:
    """Runs releases for `lab.release_search`, on one target and in one mode."""

    def __init__(self, runs: ScriptRuns, cells: Cells, target: Target, mode: Mode) -> None:
        self._runs = runs
        self._cells = cells
        self._target = target
        self._mode = mode
        self.asked: list[Cell] = []

    def test(self, release: Version) -> Mark:
        return _mark(self._run(release))

    def confirm(self, release: Version) -> Mark:
        return _mark(self._runs.confirm(self._cell(release)))

    def is_built(self, release: Version) -> bool:
        return self._runs.lab.is_built(self._cell(release))

    def behaviour(self, release: Version) -> str | None:
        """Names a release's behaviour after the first release that was seen to behave so."""
        result = self._run(release)
        self._runs.inspect(self.asked)
        for group in group_by_behaviour(self._runs.run_all(self.asked), loosely=True):
            if any(member.key == result.key for member in group.results):
                alike = {member.tensorflow for member in group.results}
                return next(cell.tensorflow for cell in self.asked if cell.tensorflow in alike)
        return None

    def _run(self, release: Version) -> Result:
        cell = self._cell(release)
        self.asked.append(cell)
        return self._runs.run(cell)

    def _cell(self, release: Version) -> Cell:
        return self._cells.cell(str(release), self._target, self._mode)


def named_latest(cells: Cells) -> tuple[InputText, ...]:
    """Returns the latest release as a value for `Selection.tensorflow`."""
    return (InputText(cells.releases.latest(), "the latest release"),)


def _mark(result: Result) -> Mark:
    if result.cause is Cause.IS_REFERENCE:
        return Mark.GOOD  # The release that the others are compared with has no bug by definition.
    return Mark.of(result.shows_bug)


def _confirm_changes(runs: ScriptRuns, cells: Sequence[Cell]) -> None:
    """Repeats both sides of every change, until the repeats move no boundary."""
    confirmed: set[Cell] = set()
    while True:
        results = results_to_confirm(runs.results[cell] for cell in cells)
        sides = [runs.cell_of(result) for result in results]
        unconfirmed = [cell for cell in sides if cell not in confirmed]
        if not unconfirmed:
            return
        confirmed.add(unconfirmed[0])
        runs.confirm(unconfirmed[0])


def _has_run_the_script(result: Result) -> bool:
    """Says whether a run got far enough to tell anything of the bug."""
    ran_to_end = result.observation is not None and result.observation.ran_to_end
    return result.shows_bug is not None or ran_to_end


def _by_release(item: Cell | Result) -> tuple[bool, Version, str]:
    return release_order(item.tensorflow)
