"""Codes the state of a release or a result as one letter, which keeps the page small.

`STATES` in assets/model.js has the symbol, the colour and the name of each letter.
"""

from collections.abc import Iterable

from runner.domain.result import Result, Verdict
from runner.judge.conclusion import Move, ReleaseState, move_between

NO_RESULT = " "
OF_STATE = {
    ReleaseState.SHOWN: "Y",
    ReleaseState.FLAKY: "f",
    ReleaseState.PARTLY_ANSWERED: "?",
    ReleaseState.TOO_FEW_RUNS: "l",
    ReleaseState.UNPROVEN: "p",
    ReleaseState.CHANGED: "d",
    ReleaseState.FIXED: "n",
    ReleaseState.CLEAR: "n",
}
_OF_NO_ANSWER = {
    Verdict.OTHER_FAILURE: "o",
    Verdict.FLAKY: "v",
    Verdict.COMPLETED: "c",
    Verdict.ERROR: "e",
    Verdict.NOT_RUN: "-",
    Verdict.UNSUPPORTED: "u",
}
"""For results that say neither yes nor no. Those that say more about a release come first."""


def letter_of(result: Result, state: ReleaseState | None) -> str:
    """Returns a result's letter. `state` is what was concluded from it, if anything."""
    if state:
        return OF_STATE[state]
    if result.shows_bug is None:
        return _OF_NO_ANSWER[result.verdict]
    # A workaround's result has no state, so its own verdict is shown.
    if not result.shows_bug:
        return OF_STATE[ReleaseState.CLEAR]
    return OF_STATE[ReleaseState.FLAKY if result.verdict is Verdict.FLAKY else ReleaseState.SHOWN]


def most_telling(verdicts: Iterable[Verdict]) -> str:
    """Returns the letter for a release with no state, from the verdicts that it has instead."""
    present = set(verdicts)
    for verdict, letter in _OF_NO_ANSWER.items():
        if verdict in present:
            return letter
    return NO_RESULT


def moves() -> dict[str, Move]:
    """Returns what a move does, by the letters of its start and its end. Any other is unknown."""
    known: dict[str, Move] = {}
    for start, start_letter in OF_STATE.items():
        for end, end_letter in OF_STATE.items():
            if (move := move_between(start, end)) is not Move.UNKNOWN:
                known[start_letter + end_letter] = move
    return known
