"""Decides how a command ends, from the results of its runs."""

from collections.abc import Sequence

from runner.cli.status import ExitStatus
from runner.domain.axes import Target
from runner.domain.errors import InputError
from runner.domain.result import Cause, Result, Verdict


def check_requirements_were_met(results: Sequence[Result]) -> None:
    """Raises InputError if no release can meet the requirements. That is bad input, no answer."""
    conflicts = [result for result in results if result.cause is Cause.REQUIREMENTS_CONFLICT]
    if conflicts and not any(result.runs for result in results):
        newest = conflicts[-1]
        raise InputError(newest.reason.rstrip("."), where=f"TensorFlow {newest.tensorflow}")


def exit_status(results: Sequence[Result], asked_for: Sequence[Target]) -> ExitStatus:
    """Returns INCOMPLETE after an error, or if a target that was asked for is missing here.

    A target is missing only if none of its cells ran. A build for Macs among CPU rows is no such.
    """
    if any(result.verdict is Verdict.ERROR for result in results):
        return ExitStatus.INCOMPLETE
    ran = {result.target for result in results if result.runs}
    not_run = {result.target for result in results if result.verdict is Verdict.NOT_RUN}
    if (not_run - ran).intersection(asked_for):
        return ExitStatus.INCOMPLETE
    return ExitStatus.COMPLETE
