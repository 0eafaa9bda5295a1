"""Finds a report's bug for the first time: a run that shows what the report speaks of.

- `BugFinder` runs the report's programs, and asks each kind of claim about those runs.
- A `Sighting` is the claim that held, with its symptom and its cell.
- A `Scene` says where the bug was looked for.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product

from msgspec import Struct
from msgspec.structs import replace

from runner.domain.axes import Cell, Mode, release_order
from runner.domain.case import Header
from runner.domain.observation import Observation
from runner.domain.result import Verdict
from runner.intake.candidates import Program, Report, Setup
from runner.lab.cells import Cells
from runner.system.secret_text import revealed_where_public
from runner.triage import setups
from runner.triage.claims import cues
from runner.triage.claims.account import Account
from runner.triage.claims.base import Claim, Criteria, Facts
from runner.triage.claims.endings import Crash, Hang, Stated, UnquotedFailure
from runner.triage.claims.error_claim import is_out_of_date
from runner.triage.claims.measured import Disagreement, Leak, Slowdown
from runner.triage.claims.missing_error import MissingError
from runner.triage.claims.quoted_error import QuotedError
from runner.triage.claims.warned import Warned
from runner.triage.claims.wrong_text import WrongText
from runner.triage.claims.wrong_values import WrongValues
from runner.triage.runs import ReportRuns, ScriptRuns
from runner.triage.setups import OwnSetup

_KINDS_OF_CLAIM = (
    Warned,
    QuotedError,
    Crash,
    Hang,
    MissingError,
    WrongValues,
    UnquotedFailure,
    WrongText,
    # These three come last, since they cost further runs.
    Leak,
    Slowdown,
    Disagreement,
)
"""The claims are asked in this order, and the first that a run bears out is the bug."""
_SHORT_TIME_OUT = 30
_GUESSES_WITH_NOTHING_TO_RECOGNISE = 3


class Sighting(Struct, frozen=True, kw_only=True):
    """A claim of the report, with the criteria by which the releases are judged."""

    program: Program
    claim: Claim | None = None
    criteria: Criteria = Criteria(symptom=None)
    cell: Cell | None = None
    """Where the bug showed. If None, it was not seen, and the symptom is the one to look for."""

    @property
    def header(self) -> Header:
        """The program's header with the criteria in it. A stated `correct` stays as it is."""
        own = self.program.header
        correct = own.correct or self.criteria.correct
        return replace(own, symptom=self.criteria.symptom, correct=correct)


class Scene(Struct, frozen=True):
    """Where a bug was looked for."""

    own: OwnSetup | None
    """The reporter's set-up: the one that shows the bug, or else the likeliest."""
    guessed: tuple[Cell, ...] = ()
    """Releases that were tried in its place. They belong among the results."""


def claims_of(report: Report, program: Program) -> list[Claim]:
    """Returns a claim of each kind, or only the stated one if the program has a symptom."""
    account = Account(report, program)
    if program.header.symptom:
        return [Stated(account, program)]
    return [kind(account, program) for kind in _KINDS_OF_CLAIM]


def what_to_look_for(report: Report, program: Program) -> Sighting:
    """Returns the claim that the report's words alone make likeliest, before anything has run.

    It is never about values, since values that were only read may be the right ones.
    """
    for claim in claims_of(report, program):
        if criteria := claim.looked_for():
            return Sighting(program=program, claim=claim, criteria=criteria)
    return Sighting(program=program)


def with_short_time_outs(report: Report) -> Report:
    """Shortens the time-out of a script that is said to hang, or that loops to show a leak.

    Each of its runs would otherwise take the whole of the usual time-out.
    """
    first = report.programs[0]
    symptom = what_to_look_for(report, first).criteria.symptom
    if first.header.symptom or not (symptom and (symptom.hangs or symptom.leaks)):
        return report
    programs = []
    for program in report.programs:
        header = replace(program.header, timeout=program.header.timeout or _SHORT_TIME_OUT)
        programs.append(replace(program, header=header))
    return replace(report, programs=tuple(programs))


def facts_of(
    report: Report, cell: Cell, runs: Mapping[Cell, Observation], second_run: Observation | None
) -> Facts:
    """Returns the run in `cell`, with the other runs sorted into later and earlier releases."""
    report_text = "\n".join([report.title, *(line.text for line in report.lines)])

    def readable(run: Observation) -> Observation:
        # A password may be an ordinary word of the quoted error, which must still match.
        return run.with_text_changed(lambda text: revealed_where_public(text, report_text))

    def age(other: Cell) -> tuple[object, bool]:
        # Within a release, a cell with variables such as legacy Keras counts as the older.
        return release_order(other.tensorflow), not other.variant.env

    later, earlier = [], []
    for other in sorted(runs, key=age, reverse=True):
        if other == cell:
            continue
        # The same release counts as later, since it has newer packages than the reporter had.
        if release_order(other.tensorflow) >= release_order(cell.tensorflow):
            later.append(readable(runs[other]))
        else:
            earlier.append(readable(runs[other]))
    return Facts(
        run=readable(runs[cell]),
        second_run=second_run and readable(second_run),
        later=tuple(later),
        earlier=tuple(earlier),
    )


def _shows_beyond_chance(runs: ScriptRuns, sighting: Sighting, cell: Cell) -> bool:
    """Says whether a cell shows the symptom, and a draw did not just happen to give its values."""
    if not runs.run(cell).shows_bug:
        return False
    symptom = sighting.criteria.symptom
    if symptom and symptom.shows and "random" in sighting.program.script:
        return runs.confirm(cell).verdict is Verdict.REPRODUCED
    return True


class BugFinder(Struct, frozen=True, kw_only=True):
    """Looks for the bug of one report."""

    report: Report
    runs: ReportRuns
    cells: Cells
    named: Sequence[Cell]
    """The releases that were asked for, or else the latest. Each run is compared with theirs."""
    any_python: bool
    lacks_machine: bool
    """Whether the report is about hardware that is not here. The CPU may then be the right side."""

    def find(self) -> tuple[Sighting, Scene]:
        """Returns the first sighting, or else what to look for, and where it has looked.

        The reporter's set-ups are tried first. If the report names none, a few releases are.
        """
        own_setups = self._own_setups()
        likeliest = own_setups[0] if own_setups else None
        if self._first_program.header.symptom:
            return self._what_to_look_for(), Scene(likeliest)
        for own in own_setups:
            if sighting := self._first_sighting([own.cell]):
                return sighting, Scene(own)
        if likeliest:
            sighting = self._find_on_other_releases(likeliest)
            guessed = [sighting.cell] if sighting and sighting.cell else []
        else:
            sighting, guessed = self._find_by_guessing()
        scene = Scene(likeliest, tuple(replace(cell, mode=Mode.AS_WRITTEN) for cell in guessed))
        return sighting or self._what_to_look_for(), scene

    @property
    def _first_program(self) -> Program:
        return self.report.programs[0]

    def _what_to_look_for(self) -> Sighting:
        if self.lacks_machine:
            return Sighting(program=self._first_program)
        return what_to_look_for(self.report, self._first_program)

    def _own_setups(self) -> list[OwnSetup]:
        named = (self.report.setup, *self.report.other_setups)
        return [own for setup in named if (own := self._nearest_to(setup))]

    def _nearest_to(self, setup: Setup) -> OwnSetup | None:
        """Returns the most faithful set-up that can be built and run, if it names a release."""
        program, target = self._first_program, self.named[0].target
        choices = setups.own_setups(
            self.runs.lab, self.cells, setup, program, target, any_python=self.any_python
        )
        if not choices:
            return None
        *with_pins, plain = choices
        # Without the reporter's hardware, their exact packages are not worth a build.
        if not self.lacks_machine:
            for choice in with_pins:
                if self.runs.first_run(program, choice.cell):
                    return choice
        return plain

    def _find_on_other_releases(self, own: OwnSetup) -> Sighting | None:
        """Looks for a bug that did not show in the reporter's set-up.

        If that set-up was exact and ran the whole script, what shows elsewhere is another bug.
        """
        before_nightly = setups.before_nightly(self.cells, self.report.setup, own)
        if sighting := self._first_sighting(before_nightly):
            return sighting
        run = self.runs.first_run(self._first_program, own.cell)
        if run is None or is_out_of_date(run):
            return self._first_sighting(self.named, is_guess=True)
        if own.differences or not run.ran_to_end:
            return self._first_sighting(self.named, is_guess=True, only_recognisable=True)
        return None

    def _find_by_guessing(self) -> tuple[Sighting | None, list[Cell]]:
        """Looks for the bug of a report that names no release. Returns the guesses to keep too."""
        sighting = self._first_sighting(self.named[::-1], is_guess=True)
        if sighting or len(self.named) > 1:  # The user's own list of releases is not added to.
            return sighting, []
        guesses = setups.guessed_cells(self.runs.lab, self.cells, self.report.setup, self.named[0])
        if self._what_to_look_for().claim is None:
            # Each guess is a build, and only an error or a crash can be recognised far back.
            guesses = guesses[:_GUESSES_WITH_NOTHING_TO_RECOGNISE]
        for guess in guesses:
            # The named release is asked again: a script that comes with no report has a symptom
            # only once another release does otherwise.
            finder = replace(self, named=[*self.named, guess])
            if sighting := finder._first_sighting([guess, *self.named], is_guess=True):
                return sighting, [guess]
        return None, guesses

    def _first_sighting(
        self, cells: Sequence[Cell], *, is_guess: bool = False, only_recognisable: bool = False
    ) -> Sighting | None:
        """Returns the first claim whose symptom the judge finds in one of the cells.

        `is_guess` is as in `Facts`. `only_recognisable` admits only the claims that can be
        recognised on any release.
        """
        for cell, program in product(cells, self.report.programs):
            proposals = self._proposals(
                program, cell, is_guess=is_guess, only_recognisable=only_recognisable
            )
            for sighting in proposals:
                runs = self.runs.of(sighting.program, sighting.header)
                if sighting.cell and _shows_beyond_chance(runs, sighting, sighting.cell):
                    return sighting
        return None

    def _proposals(
        self, program: Program, cell: Cell, *, is_guess: bool, only_recognisable: bool
    ) -> Iterator[Sighting]:
        """Yields what each claim finds in the program's run, and then in rewrites of it."""
        runs = self.runs.first_runs(program, list(dict.fromkeys([cell, *self.named])))
        if cell not in runs:
            return
        second_run = self.runs.second_run(program, cell)
        facts = replace(facts_of(self.report, cell, runs, second_run), is_guess=is_guess)
        claims = self._claims_to_ask(program, only_recognisable=only_recognisable)
        for claim in claims:
            if criteria := claim.find(facts):
                in_its_mode = replace(cell, mode=criteria.mode)
                yield Sighting(program=program, claim=claim, criteria=criteria, cell=in_its_mode)
        if program not in self.report.programs:
            return  # A rewrite is not rewritten again.
        for claim in claims:
            if rewritten := claim.rewritten(facts):
                yield from self._proposals(
                    rewritten, cell, is_guess=is_guess, only_recognisable=only_recognisable
                )

    def _claims_to_ask(self, program: Program, *, only_recognisable: bool) -> list[Claim]:
        title = self.report.title
        if self.lacks_machine and (cues.CPU.within(title) or cues.COMPARES.within(title)):
            return []  # The report compares devices, so it may quote just what the CPU does.
        claims = claims_of(self.report, program)
        if self.lacks_machine or only_recognisable:
            return [claim for claim in claims if claim.is_recognisable_anywhere]
        return claims
