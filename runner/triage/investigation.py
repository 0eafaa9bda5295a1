"""Leads a triage from start to end: the sighting, the other releases, and then the causes.

A `Request` says how far to go, and an `Investigation` carries it out for one report.
"""

from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from runner.domain.axes import Cell, Mode, Target
from runner.domain.background import Need, Reported, Resource
from runner.domain.case import Case, Header, Script
from runner.domain.events import Emit
from runner.domain.result import Result, Verdict
from runner.domain.symptom import Candidate
from runner.intake.candidates import Program, Report
from runner.intake.needs import needs_shown
from runner.judge.conclusion import Status
from runner.lab.cells import Cells
from runner.lab.lab import Lab
from runner.lab.trials import Conditions
from runner.matrix.config import Selection
from runner.store.case_info import case_info
from runner.store.merge import reading_order
from runner.triage import causes
from runner.triage.candidates import list_candidates
from runner.triage.choices import Pick
from runner.triage.claims.base import Facts
from runner.triage.claims.matching import Matching
from runner.triage.claims.output import Output
from runner.triage.claims.wrong_values import values_still_wrong
from runner.triage.comparing import why_not_comparable, with_seeds
from runner.triage.exploring import Exploration, named_latest
from runner.triage.outcome import Outcome
from runner.triage.runs import ReportRuns, ScriptRuns
from runner.triage.saving import script_of
from runner.triage.sighting import (
    BugFinder,
    Scene,
    Sighting,
    facts_of,
    what_to_look_for,
    with_short_time_outs,
)

_TARGET_FOR = {Resource.CUDA: Target.CUDA, Resource.METAL: Target.METAL}
_KINDS_OF_MACHINE = (*_TARGET_FOR, Resource.WINDOWS)
_HARDWARE_NAMES = {Resource.CUDA: "a GPU", Resource.METAL: "a Mac", Resource.WINDOWS: "Windows"}


class Request(Struct, frozen=True, kw_only=True):
    """How far a triage should go."""

    axes: Selection
    """Releases that are named here are run in place of a search."""
    swap: bool = True
    """Whether packages are swapped across each boundary, to find the one to blame."""
    other_modes: bool = True
    any_python: bool = False
    """Whether the release's usual Python may stand in for the reporter's."""
    forked_repeats: bool = False
    """See `lab.trials.Conditions`."""
    upgrade: bool = False
    """Whether the cells hold the user's own packages, of which the smallest upgrade is wanted."""
    pick: Pick = Pick()


class Investigation:
    """The triage of one report, for `triage` and for `sweep`.

    It shares only the lab and the cells with other investigations, so a sweep runs many at once,
    each in a thread. It writes no file. It decides no status either: `conclude` does that.
    """

    def __init__(
        self,
        lab: Lab,
        cells: Cells,
        request: Request,
        report: Report,
        emit: Emit,
        around: Callable[[Script], Script] = lambda script: script,
    ) -> None:
        """`around` puts a script into the user's project, and gives it their data and arguments."""

        def make_script(program: Program, header: Header) -> Script:
            return around(script_of(report.name, program, header))

        self._lab = lab
        self._cells = cells
        self._request = request
        conditions = Conditions(forked_repeats=request.forked_repeats)
        self._runs = ReportRuns(lab, report, emit, make_script, conditions)
        self._target = _choose_target(lab, report.needs, request.axes.targets)
        self._report = with_short_time_outs(_without_need_met_by(self._target, lab, report))
        releases = request.axes.tensorflow or named_latest(cells)
        self._named = cells.selected(Selection(releases, (self._target,), (Mode.AS_WRITTEN,)))

    def outcome(self, source: str) -> Outcome:
        """Runs the triage. `source` is the report as a published command may name it."""
        sighting, scene = self._finder().find()
        sighting = self._with_pick(sighting, scene)
        explored = self._explore(sighting, scene)
        outcome = self._outcome_of(source, explored, scene)
        if explored.sighting.cell:
            outcome = self._with_causes(outcome, explored.runs)
        elif outcome.conclusion.drift:
            outcome = self._with_every_program_compared(outcome, scene)
        if self._needs_a_reader(outcome):
            outcome = replace(outcome, candidates=self._candidates(sighting.program, scene))
        return outcome

    @property
    def _states_its_symptom(self) -> bool:
        """Whether the script's header or the user's options give the symptom."""
        return self._report.programs[0].header.symptom is not None

    def _finder(self) -> BugFinder:
        lacks_machine = any(
            need.is_certain and need.resource in _KINDS_OF_MACHINE for need in self._report.needs
        )
        return BugFinder(
            report=self._report,
            runs=self._runs,
            cells=self._cells,
            named=self._named,
            any_python=self._request.any_python,
            lacks_machine=lacks_machine and not self._states_its_symptom,
        )

    def _with_pick(self, sighting: Sighting, scene: Scene) -> Sighting:
        """Applies `--pick`, which replaces the symptom that was found, and `--right`."""
        pick = self._request.pick
        if not (pick.wrong or pick.right):
            return sighting
        program = pick.applied_to(sighting.program, self._candidates(sighting.program, scene))
        if pick.wrong:
            return what_to_look_for(self._report, program)
        return replace(sighting, program=program)

    def _explore(self, sighting: Sighting, scene: Scene) -> Exploration:
        asked = self._request.axes
        axes = Selection(asked.tensorflow, asked.targets or (self._target,), asked.modes)
        explored = Exploration(self._runs, self._cells, axes, sighting, scene)
        # If the reporter's own set-up lacks something here, so would every release of a search.
        reported = None if sighting.cell else explored.reported()
        lacks_something = reported is not None and bool(self._needs_of_an_unseen_bug(reported))
        explored.carry_out(only_the_latest=lacks_something)
        return explored

    def _with_every_program_compared(self, first: Outcome, scene: Scene) -> Outcome:
        """Returns the outcome of a program that has changed, or else that of the first.

        With no symptom, nothing says which of a report's programs has the bug.
        """
        first = self._seeded_if_that_helps(first, scene)
        if first.status is not Status.UNCHANGED:
            return first
        for program in self._report.programs[1:]:
            explored = self._explore(Sighting(program=program), scene)
            other = self._outcome_of(first.report.source, explored, scene)
            other = self._seeded_if_that_helps(other, scene)
            if other.status is Status.CHANGED:
                return other
        return first

    def _seeded_if_that_helps(self, outcome: Outcome, scene: Scene) -> Outcome:
        """Compares the releases again with fixed seeds, if random numbers hid their results."""
        drift = outcome.conclusion.drift
        if drift is None or outcome.status is not Status.UNDECIDED or not drift.start.values:
            return outcome
        seeded = with_seeds(outcome.program) if drift.start.values.unseeded else None
        if seeded is None:
            return outcome
        explored = self._explore(Sighting(program=seeded), scene)
        again = self._outcome_of(outcome.report.source, explored, scene, outcome.report)
        return outcome if again.status is Status.UNDECIDED else again

    def _outcome_of(
        self, source: str, explored: Exploration, scene: Scene, known: Reported | None = None
    ) -> Outcome:
        """`known` are the facts of the report, if an earlier exploration has found them."""
        sighting, runs = explored.sighting, explored.runs
        reported, legacy = explored.reported(), explored.legacy()
        results = tuple(sorted(explored.results(), key=reading_order))
        observations = {}
        for result in (reported, *results, legacy):
            if result and (observation := self._lab.whole(result)):
                observations[result.cell] = observation
        case = case_info(Case(self._report.name, (runs.script,)))
        return Outcome(
            case=replace(
                case, report=known or self._facts_of_the_report(source, explored, scene, results)
            ),
            program=sighting.program,
            header=sighting.header,
            origin=sighting.criteria.origin,
            reported=reported,
            results=results,
            legacy=legacy,
            releases=tuple(self._cells.releases.stable()),
            observations=observations | runs.reference_runs(),
            cells={result.cell: cell for cell, result in runs.results.items()},
        )

    def _facts_of_the_report(
        self, source: str, explored: Exploration, scene: Scene, results: Sequence[Result]
    ) -> Reported:
        """Returns what `conclude` must know beside the results."""
        sighting, reported = explored.sighting, explored.reported()
        if sighting.cell:
            needs = _first_for_each_resource(self._lacked_by(explored.legacy() or results[-1]))
        else:
            needs = self._needs_of_an_unseen_bug(reported or results[0])
        differences = scene.own.differences if scene.own else ()
        if sighting.program.cut_short:
            differences += ("the rest of the script",)
        start = None if sighting.criteria.symptom else explored.start()
        facts = start and self._facts_about(start, explored)
        doubt = ""
        if start and facts:
            doubt = why_not_comparable(self._report, sighting.program, start, facts)
        return Reported(
            source=source,
            cell=reported.cell if reported else None,
            differences=differences,
            variant=results[-1].variant,
            modes=self._request.axes.modes or (sighting.criteria.mode,),
            cannot_run=() if needs else tuple(result.cell for result in explored.set_aside()),
            needs=needs,
            has_claim=sighting.claim is not None,
            absence_counts=reported is not None and _is_without_the_claim(reported, sighting),
            error_is_assumed=sighting.criteria.is_assumed,
            stand_ins=sighting.program.stand_ins,
            still_wrong_in=self._still_wrong_in(explored),
            is_comparable=bool(facts) and not doubt,
            doubt=doubt,
            other_hardware=tuple(
                _HARDWARE_NAMES[need.resource]
                for need in self._report.needs
                if start and need.resource in _HARDWARE_NAMES
            ),
        )

    def _facts_about(self, result: Result, explored: Exploration) -> Facts | None:
        """Returns a result's run with a second one, or None if it has no run."""
        cell = explored.runs.cell_of(result)
        run = self._lab.whole(result)
        if run is None:
            return None
        second_run = self._runs.second_run(explored.sighting.program, cell)
        return facts_of(self._report, cell, {cell: run}, second_run)

    def _still_wrong_in(self, explored: Exploration) -> tuple[Cell, ...]:
        """Returns the cells that have lost the reported error, and not the reported values."""
        sighting = explored.sighting
        symptom = sighting.criteria.symptom
        if not (sighting.cell and sighting.claim and symptom and symptom.raises):
            return ()
        facts = self._facts_about(explored.runs.run(sighting.cell), explored)
        if facts is None or self._states_its_symptom:
            return ()
        matching = Matching(sighting.claim.account, sighting.program.script, facts)
        is_own_check = symptom.raises == "AssertionError"
        cells = []
        for result in explored.runs.results.values():
            run = self._lab.whole(result) if result.shows_bug is False else None
            if run and values_still_wrong(matching, Output(run), is_own_check=is_own_check):
                cells.append(result.cell)
        return tuple(cells)

    def _lacked_by(self, result: Result) -> list[Need]:
        """Returns what a run's error shows to be missing here, such as a file or the network."""
        run = self._lab.whole(result)
        if run is None or result.shows_bug:
            return []
        return list(needs_shown(run, self._report.programs[0].unknown_modules))

    def _needs_of_an_unseen_bug(self, result: Result) -> tuple[Need, ...]:
        """Returns what the report says it needs, what the run lacked, and then mere signs."""
        certain = [need for need in self._report.needs if need.is_certain]
        needs = [*certain, *self._lacked_by(result)]
        run = self._lab.whole(result)
        for sign in self._report.needs:
            if sign.is_certain:
                continue
            # A sign counts only once the run fits it: stuck for the network, clean for hardware.
            if sign.resource is Resource.NETWORK:
                fits = run is not None and run.timed_out
            else:
                fits = result.verdict is Verdict.NOT_REPRODUCED
            if fits:
                needs.append(sign)
        if certain and certain[0].resource is Resource.METAL:
            # The GPU that such a script misses is the Mac's.
            needs = [need for need in needs if need.resource is not Resource.CUDA]
        return _first_for_each_resource(needs)

    def _with_causes(self, outcome: Outcome, runs: ScriptRuns) -> Outcome:
        request = self._request
        if request.upgrade:
            outcome = causes.with_upgrade(outcome, runs)
        elif request.swap:
            outcome = causes.with_culprits(outcome, runs)
        symptom = outcome.header.symptom
        is_measured = symptom is not None and symptom.is_measured
        if request.other_modes and not request.axes.modes and not is_measured:
            outcome = causes.with_other_modes(outcome, runs)
        return outcome

    def _needs_a_reader(self, outcome: Outcome) -> bool:
        """Says whether a pick among the candidates could settle the answer."""
        if outcome.status is Status.UNDECIDED:
            return not self._states_its_symptom
        return outcome.status in (Status.CHANGED, Status.UNCHANGED)

    def _candidates(self, program: Program, scene: Scene) -> tuple[Candidate, ...]:
        # They come from the same few cells each time, and not from all that a search has run, so
        # that a number still means the same when it is picked.
        own = [scene.own.cell] if scene.own else []
        cells = [*own, *scene.guessed, *self._named]
        return list_candidates(self._runs, self._report, program, cells)


def _choose_target(lab: Lab, needs: Sequence[Need], allowed: Sequence[Target]) -> Target:
    """Returns the hardware that the report is about if it is here, or else the first that is."""
    wanted = [_TARGET_FOR[need.resource] for need in needs if need.resource in _TARGET_FOR]
    allowed = allowed or (*wanted, Target.CPU)
    for target in (*wanted, *allowed):
        if target in allowed and lab.computer.has_hardware(target):
            return target
    return allowed[0]


def _without_need_met_by(target: Target, lab: Lab, report: Report) -> Report:
    if not lab.computer.has_hardware(target):
        return report
    unmet = tuple(need for need in report.needs if _TARGET_FOR.get(need.resource) is not target)
    return replace(report, needs=unmet)


def _first_for_each_resource(needs: Sequence[Need]) -> tuple[Need, ...]:
    """Keeps the first need of each resource, in the place of that resource's last one."""
    from_the_end = {need.resource: need for need in reversed(needs)}
    return tuple(reversed(from_the_end.values()))


def _is_without_the_claim(result: Result, sighting: Sighting) -> bool:
    """Says whether a result would have shown what the report claims, and did not."""
    if sighting.claim is None:
        return False
    if sighting.criteria.symptom:
        return result.verdict is Verdict.NOT_REPRODUCED
    # A crash whose signal is not named has no symptom. Any run that ends well is without it.
    return result.verdict is Verdict.COMPLETED
