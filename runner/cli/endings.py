"""Decides how a command ends, from the results of its runs."""

from collections.abc import Sequence

from runner.cli.status import ExitStatus
from runner.domain.axes import Target
from runner.domain.errors import InputError
from runner.domain.result import Cause, Result, Verdict


def check_requirements_were_met(results: Sequence[Result]) -> None:
    """Requirements that no release can meet are bad input, and not an answer about the cells."""
    conflicts = [result for result in results if result.cause is Cause.REQUIREMENTS_CONFLICT]
    if conflicts and not any(result.runs for result in results):
        raise InputError(
            conflicts[-1].reason.rstrip("."), where=f"TensorFlow {conflicts[-1].tensorflow}"
        )


def exit_status(results: Sequence[Result], asked_for: Sequence[Target]) -> ExitStatus:
    """A target is missing if none of its cells could run here: a Mac-only build among CPU rows does not make it so."""
    ran = {result.target for result in results if result.runs}
    missing = {result.target for result in results if result.verdict is Verdict.NOT_RUN} - ran
    has_error = any(result.verdict is Verdict.ERROR for result in results)
    return (
        ExitStatus.INCOMPLETE
        if has_error or missing.intersection(asked_for)
        else ExitStatus.COMPLETE
    )
