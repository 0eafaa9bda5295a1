"""Runs a report's programs in the reporter's set-up and on later releases, and asks which fact the report speaks of."""

from collections.abc import Iterator, Sequence
from itertools import product

from msgspec import Struct
from msgspec.structs import replace

from runner.domain.axes import Cell, Mode, release_order
from runner.domain.case import Header
from runner.domain.observation import Observation
from runner.intake.candidates import Program, Report, Setup
from runner.lab.cells import Cells
from runner.triage import setups
from runner.triage.claims import cues
from runner.triage.claims.account import Account
from runner.triage.claims.base import Claim, Finding, Trial
from runner.triage.claims.endings import (
    Crash,
    Hang,
    MissingError,
    QuotedError,
    Stated,
    UnquotedFailure,
    Warned,
    is_out_of_date,
)
from runner.triage.claims.measured import Disagreement, Leak, Slowdown
from runner.triage.claims.output import WrongText, WrongValues
from runner.triage.runs import ReportRuns
from runner.triage.setups import OwnSetup

_KINDS = (
    *(Warned, QuotedError, Crash, Hang, MissingError, WrongValues, UnquotedFailure, WrongText),
    *(Leak, Slowdown, Disagreement),
)
"""In the order in which they are asked. The last three cost further runs."""
_HANG_SECONDS = 30


class Sighting(Struct, frozen=True, kw_only=True):
    """A claim with its symptom. Where nothing was seen, `cell` is None and the symptom is the one to look for."""

    program: Program
    claim: Claim | None = None
    finding: Finding = Finding(symptom=None)
    cell: Cell | None = None

    @property
    def header(self) -> Header:
        own = self.program.header
        return replace(
            own, symptom=self.finding.symptom, correct=own.correct or self.finding.correct
        )


def claims_of(report: Report, program: Program) -> list[Claim]:
    account = Account(report, program)
    return [kind(account, program) for kind in ((Stated,) if program.header.symptom else _KINDS)]


def unseen(report: Report, program: Program) -> Sighting:
    """The claim that the report's words make likeliest. Values that were only read may be the right ones."""
    for claim in claims_of(report, program):
        if finding := claim.looked_for():
            return Sighting(program=program, claim=claim, finding=finding)
    return Sighting(program=program)


def with_short_time_outs(report: Report) -> Report:
    """A script that is said to hang, or that loops to show a leak, would hold every run up for the whole time-out."""
    first = report.programs[0]
    symptom = unseen(report, first).finding.symptom
    if first.header.symptom or not (symptom and (symptom.hangs or symptom.leaks)):
        return report
    headers = (
        replace(one.header, timeout=one.header.timeout or _HANG_SECONDS) for one in report.programs
    )
    programs = tuple(
        replace(one, header=header) for one, header in zip(report.programs, headers, strict=True)
    )
    return replace(report, programs=programs)


class Scene(Struct, frozen=True):
    """Where a bug was looked for."""

    own: OwnSetup | None
    """The reporter's set-up: the one that shows the bug, or else the likeliest."""
    guessed: tuple[Cell, ...] = ()
    """Releases that were tried in its place. They belong among the results."""


class Finder(Struct, frozen=True, kw_only=True):
    """Looks for the bug of one report."""

    report: Report
    runs: ReportRuns
    cells: Cells
    named: Sequence[Cell]
    """The releases that were asked for, or else the latest. Each trial compares with them."""
    any_python: bool
    lacks_machine: bool
    """The report is about hardware that is not here, so what the CPU does may be just what it expects."""

    def find(self) -> tuple[Sighting, Scene]:
        """The reporter's set-ups speak first. Where the report names none, a few releases stand in for them."""
        first = self.report.programs[0]
        owns = list(
            filter(None, map(self._nearest, (self.report.setup, *self.report.other_setups)))
        )
        scene, found = Scene(owns[0] if owns else None), None
        if not first.header.symptom:
            for own in owns:
                if found := self._first([own.cell]):
                    return found, Scene(own)
            found, guessed = self._beside(owns[0]) if owns else self._by_guess()
            scene = replace(
                scene, guessed=tuple(replace(cell, mode=Mode.AS_WRITTEN) for cell in guessed)
            )
        return found or (
            Sighting(program=first) if self.lacks_machine else unseen(self.report, first)
        ), scene

    def _nearest(self, setup: Setup) -> OwnSetup | None:
        """The most faithful set-up that can be built and run."""
        first, target = self.report.programs[0], self.named[0].target
        tried = setups.own_setups(
            self.runs.lab, self.cells, setup, first, target, any_python=self.any_python
        )
        working = (
            one for one in tried[:-1] if not self.lacks_machine and self.runs.first(first, one.cell)
        )
        return next(working, None) or next(reversed(tried), None)

    def _beside(self, own: OwnSetup) -> tuple[Sighting | None, list[Cell]]:
        """A claim that does not show in the reporter's set-up proves nothing elsewhere, if that could be run whole."""
        found = self._first(setups.before_nightly(self.cells, self.report.setup, own))
        seen = self.runs.first(self.report.programs[0], own.cell)
        if not found and (seen is None or is_out_of_date(seen)):
            found = self._first(self.named, is_guess=True)
        elif not found and seen and (own.differences or not seen.ran_to_end):
            found = self._first(self.named, is_guess=True, only_known=True)
        return found, [found.cell] if found and found.cell else []

    def _by_guess(self) -> tuple[Sighting | None, list[Cell]]:
        if (found := self._first(self.named[::-1], is_guess=True)) or len(self.named) > 1:
            return found, []
        guesses = setups.guessed_cells(self.runs.lab, self.cells, self.report.setup, self.named[0])
        for guess in guesses:
            # A script that comes with no report has a symptom only once another release does otherwise.
            if found := replace(self, named=[*self.named, guess])._first(
                [guess, *self.named], is_guess=True
            ):
                return found, [guess]
        return None, guesses

    def _first(
        self, cells: Sequence[Cell], *, is_guess: bool = False, only_known: bool = False
    ) -> Sighting | None:
        """The first claim that the judge bears out."""
        for cell, program in product(cells, self.report.programs):
            for sighting in self._sightings(
                program, cell, is_guess=is_guess, only_known=only_known
            ):
                if (
                    sighting.cell
                    and self.runs.of(sighting.program, sighting.header)
                    .run([sighting.cell])[0]
                    .shows_bug
                ):
                    return sighting
        return None

    def _sightings(
        self, program: Program, cell: Cell, *, is_guess: bool, only_known: bool
    ) -> Iterator[Sighting]:
        others = self.runs.first_in_each(program, list(dict.fromkeys([cell, *self.named])))
        seen = others.pop(cell, None)
        if seen is None:
            return
        trial = replace(
            trial_of(cell, seen, others), again=self.runs.second(program, cell), is_guess=is_guess
        )
        claims = [
            claim
            for claim in claims_of(self.report, program)
            if self._may_ask(claim, only_known=only_known)
        ]
        for claim in claims:
            if finding := claim.find(trial):
                yield Sighting(
                    program=program,
                    claim=claim,
                    finding=finding,
                    cell=replace(cell, mode=finding.mode),
                )
        if program in self.report.programs:
            for rewritten in filter(None, (claim.rewritten(trial) for claim in claims)):
                yield from self._sightings(
                    rewritten, cell, is_guess=is_guess, only_known=only_known
                )

    def _may_ask(self, claim: Claim, *, only_known: bool) -> bool:
        if self.lacks_machine:
            title = self.report.title
            return claim.is_known_anywhere and not (
                cues.CPU.within(title) or cues.COMPARES.within(title)
            )
        return claim.is_known_anywhere or not only_known


def trial_of(cell: Cell, seen: Observation, others: dict[Cell, Observation]) -> Trial:
    """The same release counts as later, since it then comes with newer packages than the reporter's."""
    newest_first = sorted(
        others, key=lambda one: (release_order(one.tensorflow), not one.variant.env), reverse=True
    )
    is_later = {
        one: release_order(one.tensorflow) >= release_order(cell.tensorflow) for one in others
    }
    return Trial(
        seen=seen,
        later=tuple(others[one] for one in newest_first if is_later[one]),
        earlier=tuple(others[one] for one in newest_first if not is_later[one]),
    )
