"""Runs a report's candidate programs, and keeps the one that really shows what the report says."""

from collections.abc import Callable, Collection

from msgspec.structs import replace

from runner.intake.candidates import Claim, ClaimKind, Program, Report
from runner.intake.confirmation import Confirmation, confirm
from runner.intake.controls import without_control
from runner.model.axes import Cell, Mode
from runner.model.case import Header
from runner.triage.runs import Runs

RunsOf = Callable[[Program, Header], Runs]

ANYWHERE = frozenset((ClaimKind.STATED, ClaimKind.QUOTED, ClaimKind.WARNING, ClaimKind.VALUES))
"""Claims that describe the bug well enough to recognize it on a release that is not the reporter's."""
_MAY_BE_FLAKY = (ClaimKind.STATED, ClaimKind.QUOTED, ClaimKind.CRASHES, ClaimKind.WARNING)


def find_sighting(report: Report, cell: Cell, kinds: Collection[ClaimKind], runs_of: RunsOf) -> Confirmation | None:
    """The first claim of those kinds that holds in the cell. Measured claims cost most, so they come last."""
    claims = [(program, [claim for claim in program.claims if claim.kind in kinds]) for program in report.programs]
    for program, own in claims:
        if found := _seen_in_a_run(report, program, [claim for claim in own if not _is_measured(claim)], cell, runs_of):
            return found
    for program, own in claims[:1]:
        for claim in filter(_is_measured, own):
            header = header_for(program, claim)
            (result,) = runs_of(program, header).run([replace(cell, mode=mode_for(claim))])
            if result.shows_bug and result.observation:
                return Confirmation(program=program, claim=claim, header=header, seen=result.observation)
    return None


def header_for(program: Program, claim: Claim | None) -> Header:
    """For a claim that no run has confirmed. Values that were only read may be the right ones, so they are not used."""
    if claim is None or claim.kind in (ClaimKind.VALUES, ClaimKind.MISSING_ERROR, ClaimKind.FAILS):
        return program.header
    return replace(program.header, symptom=claim.symptom, correct=claim.correct or program.header.correct)


def likeliest_claim(program: Program) -> Claim | None:
    """For a bug that was not seen. A measurement that the title does not ask for was only a guess."""
    telling = (claim for claim in program.claims if claim.words and (claim.in_title or not _is_measured(claim)))
    return next(telling, None)


def mode_for(claim: Claim | None) -> Mode:
    return Mode(claim.mode) if claim and claim.mode else Mode.AS_WRITTEN


def _seen_in_a_run(
    report: Report, program: Program, claims: list[Claim], cell: Cell, runs_of: RunsOf
) -> Confirmation | None:
    looked_for = [claim.symptom for claim in claims if claim.symptom]
    seen = runs_of(program, program.header).observe(cell, looked_for) if claims else None
    while seen and (found := confirm(report, replace(program, claims=tuple(claims)), seen)):
        runs = runs_of(program, found.header)
        if runs.run([cell])[0].shows_bug if found.claim.kind in _MAY_BE_FLAKY else runs.shows_twice(cell):
            return found
        claims.remove(found.claim)
    shorter = without_control(replace(program, claims=tuple(claims)), seen) if seen else None
    return _seen_in_a_run(report, shorter, list(shorter.claims), cell, runs_of) if shorter else None


def _is_measured(claim: Claim) -> bool:
    return claim.symptom is not None and claim.symptom.is_measured
