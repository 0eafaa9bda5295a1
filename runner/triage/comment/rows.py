"""`Rows` holds the results that a comment shows, which its tables, notes and outputs share."""

from msgspec import Struct

from runner.domain.axes import Cell
from runner.domain.result import Result
from runner.judge.values.groups import group_by_behaviour
from runner.triage.outcome import Outcome


class Rows(Struct, frozen=True):
    """The results in a comment's table."""

    results: list[Result]
    groups: list[list[Result]]
    """The results that behave alike. It is empty if there is a symptom to judge them by."""

    @classmethod
    def of(cls, outcome: Outcome) -> "Rows":
        """Leaves out the other modes, which get only a note."""
        conclusion = outcome.conclusion
        results = [
            result
            for result in conclusion.results
            if result is conclusion.own or result not in outcome.other_modes
        ]
        results.sort(key=lambda result: (result.target, result.mode))
        if outcome.header.symptom:
            return cls(results, groups=[])
        groups = group_by_behaviour(results, outcome.case.tolerance)
        return cls(results, [group.results for group in groups])

    @property
    def group_numbers(self) -> dict[Cell, int]:
        """The number of each cell's group, from 1."""
        return {
            result.cell: number for number, group in enumerate(self.groups, 1) for result in group
        }
