"""Saved models as one table, for the terminal and for Markdown."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from runner.domain.axes import Mode, Target
from runner.domain.model_rows import ModelRow, ModelStatus
from runner.reports.escaping import code, table_row, text
from runner.reports.phrases import listing

_MARKS = {
    ModelStatus.SAME: "✅",
    ModelStatus.DIFFERS: "🐞",
    ModelStatus.FAILS: "❌",
    ModelStatus.UNDECIDED: "❔",
}


class _Finding(NamedTuple):
    """What is said once for all the cells of a file that share it."""

    headline: str
    ways_out: tuple[str, ...]


class _Grid:
    def __init__(self, rows: Sequence[ModelRow]) -> None:
        self._has_platforms = len({row.platform for row in rows}) > 1
        self.columns = list(
            dict.fromkeys(map(self._label, sorted(rows, key=lambda row: row.column)))
        )
        self.files: dict[str, dict[str, ModelRow]] = defaultdict(dict)
        for row in rows:
            self.files[row.file][self._label(row)] = row

    def reference(self, file: str) -> str:
        return listing(
            sorted({row.reference for row in self.files[file].values() if row.reference})
            or ["none"]
        )

    def statuses(self, file: str) -> list[ModelStatus | None]:
        return [row.status if row else None for row in map(self.files[file].get, self.columns)]

    def findings(self, file: str, *, with_same: bool = False) -> list[_Finding]:
        alike: dict[tuple[ModelStatus, str, tuple[str, ...]], list[str]] = defaultdict(list)
        for column in self.columns:
            row = self.files[file].get(column)
            if row and (with_same or row.status is not ModelStatus.SAME):
                alike[row.status, row.reason, row.ways_out].append(column)
        return [
            _Finding(f"{status} on {listing(columns)}: {reason}", ways_out)
            for (status, reason, ways_out), columns in alike.items()
        ]

    def _label(self, row: ModelRow) -> str:
        parts = [row.tensorflow]
        if row.target is not Target.CPU:
            parts.append(row.target)
        if self._has_platforms:
            parts.append(row.platform)
        if row.mode is not Mode.AS_WRITTEN:
            parts.append(row.mode)
        return " ".join([*parts, row.variant]).rstrip()


def model_sections(rows: Sequence[ModelRow]) -> list[str]:
    """Markdown: the table, and then each file's failures and differences with their ways out."""
    grid = _Grid(rows)
    table = [
        ["Model", "Compared with", *map(text, grid.columns)],
        [":--"] * (len(grid.columns) + 2),
    ]
    for file in grid.files:
        marks = [f"{_MARKS[status]} {status}" if status else "" for status in grid.statuses(file)]
        table.append([code(file), text(grid.reference(file)), *marks])
    sections = ["## Saved models", "\n".join(map(table_row, table))]
    for file in grid.files:
        lines = []
        for finding in grid.findings(file):
            lines += [
                f"- {text(finding.headline)}",
                *(f"  - Way out: {text(way)}" for way in finding.ways_out),
            ]
        if lines:
            sections += [f"### {code(file)}", "\n".join(lines)]
    return sections


def model_lines(rows: Sequence[ModelRow]) -> Iterator[str]:
    """For the terminal, with the table last. Why a release is `same` is said only for a single file."""
    grid = _Grid(rows)
    for file in grid.files:
        if findings := grid.findings(file, with_same=len(grid.files) == 1):
            yield file
            for finding in findings:
                yield f"  {finding.headline}"
                yield from (f"    Way out: {way}" for way in finding.ways_out)
            yield ""
    table = [["Model", "Compared with", *grid.columns]]
    table += [
        [file, grid.reference(file), *(status or "" for status in grid.statuses(file))]
        for file in grid.files
    ]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for line in table:
        yield "  ".join(
            cell.ljust(width) for cell, width in zip(line, widths, strict=True)
        ).rstrip()
