"""Whether a workaround holds: it must run correctly in the cells where the repro shows the bug."""

from collections.abc import Sequence

from msgspec import Struct

from runner.model.case import Role
from runner.model.result import Result, Verdict
from runner.reports.phrases import sentence
from runner.reports.variants import CaseFindings


class Workaround(Struct, frozen=True):
    """The cells that show the bug, by what the workaround does in them."""

    holds: list[Result]
    shows_bug: list[Result]
    fails: list[Result]
    untested: list[Result]

    @property
    def summary(self) -> str:
        broken = len(self.shows_bug) + len(self.fails)
        if not self.holds:
            return "does not hold" if broken else "untested"
        if broken:
            return f"holds in {len(self.holds)} of {len(self.holds) + broken + len(self.untested)} cells"
        return "holds where tested" if self.untested else "holds"

    def describe(self, findings: CaseFindings) -> str:
        outcomes = {
            "holds": self.holds,
            "still shows the bug": self.shows_bug,
            "fails in another way": self.fails,
            "has no answer": self.untested,
        }
        if not any(outcomes.values()):
            return "The workaround is untested: no cell shows the bug."
        if self.summary == "holds":
            return "The workaround holds in every cell that shows the bug."
        clauses = [
            f"{verb} on {findings.name_cells(cells, among_those_run=True)}" for verb, cells in outcomes.items() if cells
        ]
        return sentence([f"the workaround {clauses[0]}", *clauses[1:]])


def judge_workaround(results: Sequence[Result]) -> Workaround:
    """`results` are one case's, of both scripts."""
    attempts = {result.cell: result for result in results if result.script is Role.WORKAROUND}
    workaround = Workaround([], [], [], [])
    for result in results:
        if result.script is not Role.REPRO or not result.shows_bug:
            continue
        attempt = attempts.get(result.cell)
        if attempt and attempt.shows_bug is not None:
            (workaround.shows_bug if attempt.shows_bug else workaround.holds).append(attempt)
        elif attempt and attempt.verdict in (Verdict.OTHER_FAILURE, Verdict.FLAKY):
            workaround.fails.append(attempt)
        else:
            workaround.untested.append(attempt or result)
    return workaround
