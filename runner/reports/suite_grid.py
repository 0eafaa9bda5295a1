"""Arranges the results of a project's tests by test and by cell.

The terminal, the table, the JUnit file and the badge all read them through `SuiteGrid`. A row is a
test, or a file or folder that pytest did not get into, or the suite as a whole.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from enum import StrEnum
from itertools import product
from pathlib import PurePosixPath

from msgspec.structs import astuple

from runner.domain.axes import Cell, release_order
from runner.domain.cell_order import cell_order
from runner.domain.result import WHOLE_SUITE, Cause, Result, Verdict
from runner.judge.conclusion import has_failed
from runner.reports.cell_names import cell_label
from runner.reports.phrases import counted
from runner.reports.scopes import Scope


class Outcome(StrEnum):
    """What became of a test, in the word that is shown for it. Totals have this order."""

    PASSED = "passed"
    FAILED = "failed"
    FLAKY = "flaky"
    SKIPPED = "skipped"
    OFF_THE_CELL = "not in this mode or on this device"
    NO_VERDICT = "no verdict"
    NOT_RUN = "not run"


_OUTCOME_OF_VERDICT = {
    Verdict.COMPLETED: Outcome.PASSED,
    Verdict.OTHER_FAILURE: Outcome.FAILED,
    Verdict.FLAKY: Outcome.FLAKY,
    Verdict.UNSUPPORTED: Outcome.SKIPPED,
    Verdict.ERROR: Outcome.NO_VERDICT,
    Verdict.NOT_RUN: Outcome.NOT_RUN,
}
_ANSWERS = (Verdict.COMPLETED, Verdict.OTHER_FAILURE, Verdict.FLAKY)


def outcome_of(result: Result) -> Outcome:
    if result.cause is Cause.MODE_NOT_KEPT:
        return Outcome.OFF_THE_CELL
    return _OUTCOME_OF_VERDICT.get(result.verdict, Outcome.NO_VERDICT)


def file_of(test: str) -> str:
    return test.partition("::")[0]


def spoils(result: Result) -> bool:
    """Says whether a result forbids saying that the tests pass on its release."""
    lacks_an_answer = outcome_of(result) in (Outcome.NO_VERDICT, Outcome.OFF_THE_CELL)
    return has_failed(result) or lacks_an_answer or _was_collected_and_not_run(result)


def _was_collected_and_not_run(result: Result) -> bool:
    return result.verdict is Verdict.NOT_RUN and result.cause is Cause.PROVES_NOTHING


def _is_a_file(name: str) -> bool:
    return "::" not in name and name != WHOLE_SUITE


class SuiteGrid:
    """Holds the results both as `rows`, by test, and as `columns`, by cell in reading order."""

    def __init__(self, results: Sequence[Result]) -> None:
        self.results = results
        self.rows: dict[str, dict[Cell, Result]] = defaultdict(dict)
        columns: dict[Cell, list[Result]] = defaultdict(list)
        for result in results:
            cell = result.cell
            self.rows[result.case][cell] = result
            columns[cell].append(result)
        self.columns = {cell: columns[cell] for cell in sorted(columns, key=cell_order)}
        self.started = [
            cell
            for cell, column in self.columns.items()
            if any(result.runs or _was_collected_and_not_run(result) for result in column)
        ]
        """The cells in which pytest was started."""
        self._skipped_files = {
            (result.case, result.cell): result
            for result in results
            if _is_a_file(result.case) and outcome_of(result) is Outcome.SKIPPED
        }

    def label(self, cell: Cell) -> str:
        return cell_label(cell, among=self.columns)

    def labels_of(self, results: Iterable[Result]) -> list[str]:
        """Returns the labels of the results' cells, in the order of the columns."""
        cells = {result.cell for result in results}
        return [self.label(cell) for cell in self.columns if cell in cells]

    def tests(self) -> list[str]:
        """Returns the rows to show. A skipped file has none where its own tests stand for it."""
        stood_for = set()
        for test, cell in product(self.rows, self.started if self._skipped_files else ()):
            if skipped := self._skip_around(test, cell):
                stood_for.add(skipped.case)
        return [test for test in self.rows if test not in stood_for and any(self.outcomes(test))]

    def outcomes(self, test: str) -> tuple[Outcome | None, ...]:
        """Returns a test's outcome in each cell that started, or None where it is missing."""
        outcomes = []
        for cell in self.started:
            result = self.rows[test].get(cell) or self._skip_around(test, cell)
            outcomes.append(outcome_of(result) if result else None)
        return tuple(outcomes)

    def is_changing(self, test: str) -> bool:
        """Says whether a test's outcome differs between cells.

        One that is merely missing from a cell has not changed, unless it fails where it exists.
        """
        outcomes = set(self.outcomes(test))
        return len(outcomes - {None}) > 1 or outcomes == {None, Outcome.FAILED}

    def totals(self, cell: Cell) -> str:
        """Sums a cell up, as in "3 passed, 1 failed"."""
        column = self.columns[cell]
        whole_suite = self.rows.get(WHOLE_SUITE, {}).get(cell)
        if whole_suite and len(column) == 1:
            return f"no test ran. {whole_suite.reason}"
        files = [result for result in column if _is_a_file(result.case)]
        failed = [file.case for file in files if has_failed(file)]
        skipped = [file.case for file in files if outcome_of(file) is Outcome.SKIPPED]
        counted_apart = {*failed, *skipped, WHOLE_SUITE}
        counts = Counter(
            outcome_of(result) for result in column if result.case not in counted_apart
        )
        parts = [f"{counts[outcome]} {outcome}" for outcome in Outcome if counts[outcome]]
        if failed:
            parts.append(self._files_not_entered(failed, "failed to load"))
        if skipped:
            parts.append(self._files_not_entered(skipped, "skipped whole"))
        ending = f". The suite as a whole: {whole_suite.reason}" if whole_suite else ""
        return ", ".join(parts) + ending

    def is_complete(self) -> bool:
        """Says whether every test has its answer, and every cell has run at least one test."""
        if any(spoils(result) and not has_failed(result) for result in self.results):
            return False
        return all(
            any(result.verdict in _ANSWERS for result in column) for column in self.columns.values()
        )

    def files_missed(self) -> list[tuple[str, Cell, Result | None]]:
        """Returns each file that runs in some cell with each cell that has none of its tests.

        The result says why it was skipped. There is none if pytest did not collect the file.
        """
        cells_by_file: dict[str, set[Cell]] = defaultdict(set)
        for result in self.results:
            if (result.case, result.cell) not in self._skipped_files:
                cells_by_file[file_of(result.case)].add(result.cell)
        # Where the suite as a whole went wrong, that explains what is missing.
        broken = cells_by_file.pop(WHOLE_SUITE, set())
        running = {
            file_of(result.case)
            for result in self.results
            if result.verdict in _ANSWERS and "::" in result.case
        }
        missed = []
        for file, cell in product(sorted(running), self.started):
            if cell not in cells_by_file[file] and cell not in broken:
                missed.append((file, cell, self._skip_around(f"{file}::", cell)))
        return missed

    def first_disagreement(self) -> tuple[Result, Result] | None:
        """Returns a pass and a failure of one test, in the cells that are most alike."""
        for row in self.rows.values():
            results = [row[cell] for cell in self.started if cell in row]
            passes = [result for result in results if result.verdict is Verdict.COMPLETED]
            failures = [result for result in results if result.verdict is Verdict.OTHER_FAILURE]
            if passes and failures:
                return min(product(passes, failures), key=_axes_apart)
        return None

    def failures(self) -> list[list[Result]]:
        """Groups the failures, and the tests with no verdict, by cause, the commonest first."""
        by_cause: dict[str, list[Result]] = defaultdict(list)
        for result in self.results:
            if has_failed(result) or (result.runs and result.verdict is Verdict.ERROR):
                by_cause[result.signature or result.reason].append(result)
        return sorted(by_cause.values(), key=len, reverse=True)

    def off_the_cell(self) -> list[list[Result]]:
        """Groups the tests that passed outside their cell's mode or device by how they left it."""
        by_reason: dict[str, list[Result]] = defaultdict(list)
        for result in self.results:
            if result.runs and outcome_of(result) is Outcome.OFF_THE_CELL:
                by_reason[result.reason].append(result)
        return sorted(by_reason.values(), key=len, reverse=True)

    def passing_releases(self) -> list[str]:
        """Returns those on which a test passed, and none failed or lacks an answer in any cell."""
        passed = {one.tensorflow for one in self.results if one.verdict is Verdict.COMPLETED}
        spoilt = {one.tensorflow for one in self.results if spoils(one)}
        return sorted(passed - spoilt, key=release_order)

    def name_releases(self, releases: Iterable[str]) -> str:
        scope = Scope([column[0] for column in self.columns.values()])
        return scope.name_releases(releases, scope.places)

    def _skip_around(self, test: str, cell: Cell) -> Result | None:
        """Returns the skipped file or folder that kept a test from being collected in a cell."""
        if not self._skipped_files or "::" not in test:
            return None
        file = PurePosixPath(file_of(test))
        for place in (file, *file.parents):
            if skipped := self._skipped_files.get((str(place), cell)):
                return skipped
        return None

    def _files_not_entered(self, files: Sequence[str], what_happened: str) -> str:
        """Says what happened to some files, and how many tests other cells have found in them."""
        known = sum(file_of(test) in files for test in self.rows if "::" in test)
        tests = counted(known, "test") if known else "the tests"
        return f"{counted(len(files), 'file')} {what_happened}, so {tests} there never ran"


def _axes_apart(pair: tuple[Result, Result]) -> int:
    first, second = (astuple(result.cell) for result in pair)
    return sum(one != other for one, other in zip(first, second, strict=True))
