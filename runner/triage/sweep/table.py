"""Renders a sweep's answers as a Markdown table, with a section for each status."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import PurePath
from urllib.parse import quote

from runner.judge.conclusion import Status
from runner.reports.escaping import table_row, text, web_address
from runner.reports.phrases import counted
from runner.triage.saving import CASES
from runner.triage.sweep.answers import Entry

_UNPROVEN = "fixed without proof"
_SECTIONS = {
    Status.FIXED: "Seen, and a later release behaves as the report wants.",
    _UNPROVEN: (
        "An earlier release of tfmatrix called these fixed, on less proof than is now needed. "
        "Sweep them again."
    ),
    Status.CHANGED: "Later releases do something else, which is not known to be right.",
    Status.PRESENT: "Seen, and still in the newest release tried.",
    Status.UNCHANGED: "The script gives the results that it gave the reporter.",
    Status.NOT_SEEN: "The reporter's set-up ran without it.",
    Status.NEEDS: "Something is lacking for an answer.",
    Status.UNDECIDED: "It ran, or could not, and nothing follows from that.",
    Status.UNREADABLE: "No script that can be run was found.",
}
"""Each heading with its meaning, in the order of the table."""


def render_table(entries: Sequence[Entry]) -> str:
    blocks = ["# Sweep of bug reports", totals(entries)]
    head = [table_row(["Report", "Answer", "Comment"]), table_row([":--"] * 3)]
    for heading, meaning in _SECTIONS.items():
        rows = [_row(entry) for entry in entries if _heading_of(entry) == heading]
        if rows:
            blocks += [f"## {heading} ({len(rows)})", meaning, "\n".join([*head, *rows])]
    return "\n\n".join(blocks) + "\n"


def in_table_order(entries: Iterable[Entry]) -> list[Entry]:
    """Sorts by section, and then by source. Shorter ones go first, so issue 9 is before 10."""
    headings = list(_SECTIONS)

    def place(entry: Entry) -> tuple[int, int, str]:
        return headings.index(_heading_of(entry)), len(entry.source), entry.source

    return sorted(entries, key=place)


def totals(entries: Sequence[Entry]) -> str:
    """Returns a line such as "3 reports: 1 fixed, 2 present."."""
    if not entries:
        return "No reports."
    counts = Counter(_heading_of(entry) for entry in entries)
    tally = ", ".join(f"{counts[heading]} {heading}" for heading in _SECTIONS if counts[heading])
    return f"{counted(len(entries), 'report')}: {tally}."


def _heading_of(entry: Entry) -> str:
    return _UNPROVEN if entry.outdated and entry.status is Status.FIXED else entry.status


def _row(entry: Entry) -> str:
    if url := web_address(entry.source):
        issue_number = entry.source.rpartition("/")[2]
        report = f"[{text(entry.name or issue_number)}]({url})"
    else:
        report = text(PurePath(entry.source).name)
    if entry.title:
        report += f"<br><sub>{text(entry.title)}</sub>"
    answer = "<br>".join(text(line) for line in entry.answer.splitlines())
    link = f"[To paste]({CASES}/{quote(entry.name)}.md)" if entry.name else ""
    return table_row([report, answer, link])
