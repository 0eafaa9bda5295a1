"""Shows the rows of saved models as one table, in the terminal and in Markdown.

`_Grid` arranges the rows by file and cell, for both.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from runner.domain.cell_order import cell_order
from runner.domain.model_rows import ModelRow, ModelStatus
from runner.reports.cell_names import cell_label
from runner.reports.columns import aligned_lines
from runner.reports.escaping import code, table_row, text
from runner.reports.phrases import listing

_MARKS = {
    ModelStatus.SAME: "✅",
    ModelStatus.DIFFERS: "🐞",
    ModelStatus.FAILS: "❌",
    ModelStatus.UNDECIDED: "❔",
}
_SHOWN_OF_AN_ID = 6


class _Remark(NamedTuple):
    """What is said once for all the cells in which a file has the same answer and reason."""

    headline: str
    ways_out: tuple[str, ...]


class _Grid:
    """The rows by the name of their file, and then by the label of their cell."""

    def __init__(self, rows: Sequence[ModelRow]) -> None:
        row_of_cell = {cell_order(row): row for row in sorted(rows, key=cell_order)}
        among = list(row_of_cell.values())
        labels = {cell: cell_label(row, among=among) for cell, row in row_of_cell.items()}
        names = _distinct_names(rows)
        self.columns = list(dict.fromkeys(labels.values()))
        self.files: dict[str, dict[str, ModelRow]] = defaultdict(dict)
        for row in rows:
            self.files[names[row.file_key]][labels[cell_order(row)]] = row

    def reference(self, file: str) -> str:
        """Returns the releases that a file was compared with, as a phrase."""
        references = {row.reference for row in self.files[file].values() if row.reference}
        return listing(sorted(references)) if references else "none"

    def statuses(self, file: str) -> list[ModelStatus | None]:
        """Returns a file's answer for each column, with None where it was not tried."""
        rows = self.files[file]
        return [rows[column].status if column in rows else None for column in self.columns]

    def remarks(self, file: str, *, with_same: bool = False) -> list[_Remark]:
        """Returns a remark for each distinct answer of a file, by default leaving out `same`."""
        columns_by_answer: dict[tuple[str, str, tuple[str, ...]], list[str]] = defaultdict(list)
        for column in self.columns:
            row = self.files[file].get(column)
            if row and (with_same or row.status is not ModelStatus.SAME):
                columns_by_answer[row.status, row.reason, row.ways_out].append(column)
            if row and row.training:
                columns_by_answer["training", row.training_reason, ()].append(column)
        return [
            _Remark(f"{status} on {listing(columns)}: {reason}", ways_out)
            for (status, reason, ways_out), columns in columns_by_answer.items()
        ]


def _distinct_names(rows: Sequence[ModelRow]) -> dict[tuple[str, str], str]:
    """Returns a name for each `file_key`. Files that share a name get the start of their ids."""
    row_of_file = {row.file_key: row for row in rows}
    uses = Counter(row.file for row in row_of_file.values())
    names = {}
    for key, row in row_of_file.items():
        needs_id = uses[row.file] > 1 and row.file_id
        names[key] = f"{row.file} ({row.file_id[:_SHOWN_OF_AN_ID]})" if needs_id else row.file
    return names


def model_sections(rows: Sequence[ModelRow]) -> list[str]:
    """Returns blocks of Markdown: the table, then each file's problems with their ways out."""
    grid = _Grid(rows)
    heading = ["Model", "Compared with", *map(text, grid.columns)]
    table = [heading, [":--"] * len(heading)]
    for file in grid.files:
        marks = [f"{_MARKS[status]} {status}" if status else "" for status in grid.statuses(file)]
        table.append([code(file), text(grid.reference(file)), *marks])
    sections = ["## Saved models", "\n".join(map(table_row, table))]
    for file in grid.files:
        lines = []
        for remark in grid.remarks(file):
            lines.append(f"- {text(remark.headline)}")
            lines += [f"  - Workaround: {text(way)}" for way in remark.ways_out]
        if lines:
            sections += [f"### {code(file)}", "\n".join(lines)]
    return sections


def model_lines(rows: Sequence[ModelRow]) -> Iterator[str]:
    """Yields lines for the terminal, with the table last.

    The reason for a `same` is given only when there is a single file.
    """
    grid = _Grid(rows)
    for file in grid.files:
        if remarks := grid.remarks(file, with_same=len(grid.files) == 1):
            yield file
            for remark in remarks:
                yield f"  {remark.headline}"
                yield from (f"    Workaround: {way}" for way in remark.ways_out)
            yield ""
    table = [["Model", "Compared with", *grid.columns]]
    for file in grid.files:
        statuses = [status or "" for status in grid.statuses(file)]
        table.append([file, grid.reference(file), *statuses])
    yield from aligned_lines(table)
