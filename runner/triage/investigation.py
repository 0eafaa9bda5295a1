"""A triage from start to end: the sighting, the other releases, then the culprit and the other modes."""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from runner.domain.axes import Cell, Mode, Target, release_order
from runner.domain.background import Need, Reported, Resource
from runner.domain.case import Case, Script
from runner.domain.events import Emit
from runner.domain.result import Result, Verdict
from runner.domain.symptom import Candidate, Symptom
from runner.intake.candidates import Program, Report
from runner.intake.needs import needs_shown
from runner.judge.conclusion import Status
from runner.lab.cells import Cells
from runner.lab.lab import Lab
from runner.matrix.config import Selection
from runner.store.case_info import case_info
from runner.store.merge import reading_order
from runner.triage import causes
from runner.triage.choices import Pick, candidates_in
from runner.triage.claims.account import back_end_of
from runner.triage.claims.base import own_output
from runner.triage.exploring import Exploration, named_latest
from runner.triage.outcome import Outcome
from runner.triage.runs import ReportRuns, Runs
from runner.triage.saving import script_of
from runner.triage.sighting import Finder, Scene, Sighting, unseen, with_short_time_outs

_HARDWARE = {Resource.CUDA: Target.CUDA, Resource.METAL: Target.METAL}
_OF_THE_MACHINE = (*_HARDWARE, Resource.WINDOWS)


class Request(Struct, frozen=True, kw_only=True):
    """How far a triage should go."""

    axes: Selection
    """Releases that are named here are run in place of a search."""
    swap: bool = True
    other_modes: bool = True
    any_python: bool = False
    """Whether the release's usual Python may stand in for the reporter's."""
    forked_repeats: bool = False
    upgrade: bool = False
    """Whether the cells hold the user's own packages, of which the smallest upgrade is wanted."""
    pick: Pick = Pick()


class Investigation:
    """The triage of one report, for `triage` and for `sweep`.

    It blocks while the lab runs, and shares only the lab and the cells with other investigations, so a sweep
    runs many at once. It writes no file, and decides no status: `conclude` does that, from the results.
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
        self._cells = cells
        self._request = request
        self._runs = ReportRuns(
            lab,
            emit,
            lambda program, header: around(script_of(report.name, program, header)),
            forked_repeats=request.forked_repeats,
        )
        wanted = [_HARDWARE[need.resource] for need in report.needs if need.resource in _HARDWARE]
        offered = request.axes.targets or (*wanted, Target.CPU)
        here = [
            target
            for target in (*wanted, *offered)
            if target in offered and lab.computer.has_hardware(target)
        ]
        self._target = (here or offered)[0]
        unmet = tuple(need for need in report.needs if _HARDWARE.get(need.resource) not in here[:1])
        self._report = with_short_time_outs(replace(report, needs=unmet))
        releases = request.axes.tensorflow or named_latest(cells)
        self._named = cells.selected(Selection(releases, (self._target,), (Mode.AS_WRITTEN,)))

    def outcome(self, source: str) -> Outcome:
        request = self._request
        sighting, scene = self._finder().find()
        if request.pick != Pick():
            program = request.pick.applied_to(
                sighting.program, self._candidates(sighting.program, scene)
            )
            sighting = (
                unseen(self._report, program)
                if request.pick.wrong
                else replace(sighting, program=program)
            )

        axes = Selection(
            request.axes.tensorflow, request.axes.targets or (self._target,), request.axes.modes
        )
        explored = Exploration(self._runs, self._cells, axes, sighting, scene)
        reported = None if sighting.cell else explored.reported
        explored.carry_out(
            only_the_latest=bool(reported and self._needs(explored.runs, reported, is_seen=False))
        )

        outcome = self._outcome(source, explored, scene)
        if explored.sighting.cell:
            outcome = self._with_causes(outcome, explored.runs)
        is_stated = self._report.programs[0].header.symptom
        if outcome.status is Status.CHANGED or (
            outcome.status is Status.UNDECIDED and not is_stated
        ):
            outcome = replace(outcome, candidates=self._candidates(sighting.program, scene))
        return outcome

    def _finder(self) -> Finder:
        report = self._report
        lacks_machine = any(
            need.is_certain and need.resource in _OF_THE_MACHINE for need in report.needs
        )
        return Finder(
            report=report,
            runs=self._runs,
            cells=self._cells,
            named=self._named,
            any_python=self._request.any_python,
            lacks_machine=lacks_machine and not report.programs[0].header.symptom,
        )

    def _outcome(self, source: str, explored: Exploration, scene: Scene) -> Outcome:
        sighting, runs, reported, legacy = (
            explored.sighting,
            explored.runs,
            explored.reported,
            explored.legacy,
        )
        results = tuple(sorted(explored.results, key=reading_order))
        differences = scene.own.differences if scene.own else ()
        if sighting.cell:
            needs = self._needs(runs, legacy or results[-1], is_seen=True)
        else:
            needs = self._needs(runs, reported or results[0], is_seen=False)
        report = Reported(
            source=source,
            cell=reported.cell if reported else None,
            differences=(*differences, "the rest of the script")
            if sighting.program.cut_short
            else differences,
            variant=results[-1].variant,
            modes=self._request.axes.modes or (sighting.finding.mode,),
            cannot_run=() if needs else tuple(result.cell for result in explored.set_aside),
            needs=needs,
            has_claim=sighting.claim is not None,
            absence_counts=bool(reported and sighting.claim and _is_clean(reported, sighting)),
            error_is_assumed=sighting.finding.is_assumed,
            stand_ins=sighting.program.stand_ins,
        )
        tried = filter(None, [reported, *results, legacy])
        return Outcome(
            case=replace(case_info(Case(self._report.name, (runs.script,))), report=report),
            program=sighting.program,
            header=sighting.header,
            origin=sighting.finding.origin,
            reported=reported,
            results=results,
            legacy=legacy,
            releases=tuple(self._cells.releases.stable()),
            observations={one.cell: seen for one in tried if (seen := runs.observation(one))}
            | runs.references(),
            cells={result.cell: cell for cell, result in runs.results.items()},
        )

    def _candidates(self, program: Program, scene: Scene) -> tuple[Candidate, ...]:
        """They come from the same few cells each time, so that a number still means the same when it is picked."""
        cells = dict.fromkeys(
            [*([scene.own.cell] if scene.own else []), *scene.guessed, *self._named]
        )
        compared = sorted(cells, key=lambda cell: release_order(cell.tensorflow))
        first = compared[0]
        places = {
            f"{cell.tensorflow} {cell.variant}".rstrip(): (program, cell) for cell in compared
        }
        for other in self._report.programs:
            if back_end_of(other) != back_end_of(program):
                places.setdefault(f"{first.tensorflow} on {back_end_of(other)}", (other, first))
        runs = {
            name: [self._runs.first(*place), self._runs.second(*place)]
            for name, place in places.items()
        }
        found = candidates_in(
            {name: list(filter(None, seen)) for name, seen in runs.items() if seen[0]}
        )
        return (*found, *self._candidate_of_modes(program, first))

    def _candidate_of_modes(self, program: Program, cell: Cell) -> list[Candidate]:
        """Whether a script that traces a function prints other values when it runs eagerly."""
        seen = self._runs.first(program, cell)
        if not (
            seen
            and seen.ran_to_end
            and seen.traced
            and any(line.values for line in own_output(seen))
        ):
            return []
        symptom = Symptom(differs=Mode.EAGER.value)
        (result,) = self._runs.of(
            program, replace(program.header, symptom=symptom, correct=None)
        ).run([cell])
        return [Candidate(symptom, (cell.tensorflow,))] if result.shows_bug else []

    def _needs(self, runs: Runs, result: Result, *, is_seen: bool) -> tuple[Need, ...]:
        """What the run lacked and, for a bug that was not seen, the hardware that the report speaks of."""
        seen = runs.observation(result)
        unknown_modules = self._report.programs[0].unknown_modules
        needs = list(needs_shown(seen, unknown_modules)) if seen and not result.shows_bug else []
        if not is_seen:
            named = [need for need in self._report.needs if need.is_certain]
            is_stuck, ran_without_it = (
                seen is not None and seen.timed_out,
                result.verdict is Verdict.NOT_REPRODUCED,
            )
            signs = [need for need in self._report.needs if not need.is_certain]
            needs = named + needs
            needs += [
                need
                for need in signs
                if (is_stuck if need.resource is Resource.NETWORK else ran_without_it)
            ]
            if named and named[0].resource is Resource.METAL:
                needs = [need for need in needs if need.resource is not Resource.CUDA]
        return tuple({need.resource: need for need in reversed(needs)}.values())[::-1]

    def _with_causes(self, outcome: Outcome, runs: Runs) -> Outcome:
        request = self._request
        if request.upgrade:
            outcome = causes.with_upgrade(outcome, runs)
        elif request.swap:
            outcome = causes.with_culprits(outcome, runs)
        symptom = outcome.header.symptom
        if request.other_modes and not request.axes.modes and not (symptom and symptom.is_measured):
            outcome = causes.with_other_modes(outcome, runs)
        return outcome


def _is_clean(reported: Result, sighting: Sighting) -> bool:
    """A crash whose signal is not named has no symptom to judge by, and is absent from any run that ends well."""
    return reported.verdict is (
        Verdict.NOT_REPRODUCED if sighting.finding.symptom else Verdict.COMPLETED
    )
