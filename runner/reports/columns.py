"""Lines up the columns of a table that is read in a terminal."""

from collections.abc import Sequence

from runner.reports.escaping import table_row

Rows = Sequence[Sequence[str]]

_SHORTEST_RULE = "---"
"""Some Markdown readers need three dashes under each heading."""


def aligned_lines(rows: Rows) -> list[str]:
    """Returns a line of plain text for each row, with two spaces between the columns."""
    return ["  ".join(row).rstrip() for row in _padded(rows)]


def aligned_markdown(rows: Rows) -> str:
    """Returns a Markdown table headed by the first row. The entries must be Markdown already."""
    headings, rule, *body = _padded([rows[0], [_SHORTEST_RULE] * len(rows[0]), *rows[1:]])
    full_rule = [dashes.replace(" ", "-") for dashes in rule]
    return "\n".join(table_row(row) for row in (headings, full_rule, *body))


def _padded(rows: Rows) -> list[list[str]]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [list(map(str.ljust, row, widths)) for row in rows]
