"""Says whether a case's workaround holds in the cells that show its bug."""

from collections.abc import Sequence

from msgspec import Struct

from runner.domain.case import Role
from runner.domain.result import Cause, Result
from runner.judge.conclusion.proof import has_failed


class Workaround(Struct, frozen=True):
    """The cells that show the bug, by what the workaround does in them.

    Each is the workaround's result, or the repro's where the workaround has none.
    """

    holds: list[Result]
    shows_bug: list[Result]
    fails: list[Result]
    untested: list[Result]


def assess_workaround(results: Sequence[Result]) -> Workaround:
    """Sorts the cells in which the repro shows the bug. `results` are those of both scripts."""
    attempts = {
        (result.cell, result.card): result for result in results if result.script is Role.WORKAROUND
    }
    workaround = Workaround(holds=[], shows_bug=[], fails=[], untested=[])
    for result in results:
        if result.script is not Role.REPRO or not result.shows_bug:
            continue
        attempt = attempts.get((result.cell, result.card))
        if attempt is None:
            workaround.untested.append(result)
        elif attempt.shows_bug:
            workaround.shows_bug.append(attempt)
        elif has_failed(attempt) or attempt.cause is Cause.CHANGED:
            workaround.fails.append(attempt)
        elif attempt.shows_bug is False:
            workaround.holds.append(attempt)
        else:
            workaround.untested.append(attempt)
    return workaround
