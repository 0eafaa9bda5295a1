"""Decides, from what the reporter's set-up really did, which of a report's claims holds and what would fix it."""

from msgspec import Struct
from msgspec.structs import replace

from runner.intake.candidates import Claim, ClaimKind, Program, Report
from runner.judge import symptoms
from runner.model.case import Header, Symptom
from runner.model.observation import Observation


class Confirmation(Struct, frozen=True, kw_only=True):
    """A claim that a run bore out."""

    program: Program
    claim: Claim
    header: Header
    """The program's header with the `symptom` that was seen, and `correct` where that is known."""
    seen: Observation


def confirm(report: Report, program: Program, seen: Observation) -> Confirmation | None:
    """The first of the program's claims that the run bears out. Measured claims are left to the engine."""
    for claim in program.claims:
        if claim.kind is not ClaimKind.MEASURED and claim.symptom and symptoms.shows(seen, claim.symptom):
            header = replace(program.header, symptom=claim.symptom, correct=claim.correct)
            return Confirmation(program=program, claim=claim, header=header, seen=seen)
    return None


def clean_error(confirmation: Confirmation, later: Observation) -> Symptom | None:
    """The `correct` to adopt, if another release raises a proper error in place of a crash or of silence."""
    return None


def is_fixed(confirmation: Confirmation, later: Observation) -> bool:
    """Whether a run without the symptom does what the report wants, and not merely something else."""
    return symptoms.behaves(later, confirmation.header.correct)
