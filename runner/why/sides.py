"""The two cells that `why` compares, and the test that puts a further result on one side."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from runner.domain.axes import Cell
from runner.domain.printed import Agreement
from runner.domain.result import Result
from runner.lab.outcomes import goes_wrong
from runner.lab.packages import PinnedCell
from runner.lab.search import Mark
from runner.reports.phrases import failure_of, lowered, quoted
from runner.why.experiments import Experiments


class Side(NamedTuple):
    """A cell, and what the script does there."""

    cell: Cell
    """Unlike the result's own cell, it has the values of secret variables, and so can be run."""
    result: Result


@dataclass(frozen=True)
class Sides:
    """The reference, the other cell, and the means to run the script in further cells."""

    experiments: Experiments
    reference: Side
    other: Side
    is_certain: bool
    """Whether the judge calls the two results different. Otherwise it only cannot tell."""
    theirs: Experiments | None = None
    """Runs the reference's script, where `experiments` may run an edited one."""

    @property
    def of_the_reference(self) -> Experiments:
        """The experiments that run the reference's script."""
        return self.theirs or self.experiments

    def mark(self, result: Result) -> Mark:
        """Marks a result good if it agrees with the reference, and bad if it is like the other."""
        reference, other = self.reference.result, self.other.result
        # Output that varies by itself may not even agree with itself.
        if result is reference:
            return Mark.GOOD
        if result is other:
            return Mark.BAD
        to_reference = self.experiments.compare(result, reference)
        if to_reference.agrees:
            return Mark.GOOD
        if self.experiments.compare(result, other).agrees:
            return Mark.BAD
        # It does a third thing. Unless the script declares its symptom, that is bad too if it is
        # of the other's kind: a wrong value beside a wrong value, or an error beside an error.
        is_of_a_kind = other.shows_bug is None and goes_wrong(result) == goes_wrong(other)
        is_different = to_reference.agreement is Agreement.DIFFERENT
        if self.is_certain and result.is_answer and is_of_a_kind and is_different:
            return Mark.BAD
        return Mark.SKIP

    def is_like_the_other(self, result: Result) -> bool:
        """Says whether a bad result differs from the reference in the way that the other does."""
        return self.experiments.compare(result, self.other.result).agrees

    def outcome_of(self, result: Result, mark: Mark | None = None) -> str:
        """Returns a clause on what a trial has shown. `mark` overrules the usual one."""
        match mark or self.mark(result):
            case Mark.GOOD:
                return "the difference goes"
            case Mark.BAD:
                return "the difference stays"
        return f"there is no answer: {self.doubt_about(result)}"

    def doubt_about(self, result: Result) -> str:
        """Says why a result is on neither side."""
        if failure := failure_of(result):
            return f"it fails ({quoted(failure)})"
        if not result.is_answer:
            return lowered(quoted(result.reason))
        return "it does what neither side does"

    def with_files(self, files: Mapping[str, bytes]) -> Self:
        """Returns sides whose further runs are of a variant, in which `files` are replaced."""
        return self.with_experiments(self.experiments.with_files(files)) if files else self

    def with_experiments(self, experiments: Experiments) -> Self:
        """Returns sides whose further runs are those of `experiments`."""
        return replace(self, experiments=experiments)

    def mirrored(self) -> Self:
        """Returns the same two cells, with the other as the reference."""
        return replace(self, reference=self.other, other=self.reference)

    def run(self, cell: Cell) -> Result:
        """Runs a further cell. It is inspected only if its output cannot be marked without that."""
        result = self.experiments.run(cell)
        both_only_print = result.has_no_symptom and self.other.result.has_no_symptom
        if self.is_certain and both_only_print and self.mark(result) is Mark.SKIP:
            return self.experiments.run(cell, inspect=True)
        return result

    def pinned_runs(self) -> PinnedCell:
        """Returns the means to run the other cell with its release and its packages changed."""
        header = self.experiments.script.header
        return PinnedCell(self.experiments.lab, header, self.other.cell, self.run)
