"""A sweep's table, in Markdown."""

from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath
from urllib.parse import quote

from runner.reports.escaping import text, web_address
from runner.reports.phrases import counted
from runner.reports.sections import table_row
from runner.triage.documents import Entry
from runner.triage.outcome import Status

TITLE = "# Sweep of bug reports"
_MEANINGS = {
    Status.FIXED: "Seen, and a later release behaves as the report wants.",
    Status.CHANGED: "Seen, and later releases do something else, which is not known to be right.",
    Status.PRESENT: "Seen, and still in the newest release tried.",
    Status.NOT_SEEN: "The reporter's set-up ran without it.",
    Status.NEEDS: "Something is lacking for an answer.",
    Status.UNDECIDED: "It ran, or could not, and nothing follows from that.",
    Status.UNREADABLE: "No script that can be run was found.",
}


def totals(entries: Sequence[Entry]) -> str:
    counts = Counter(entry.status for entry in entries)
    tally = ", ".join(f"{counts[status]} {status}" for status in Status if counts[status])
    return f"{counted(len(entries), 'report')}{': ' * bool(tally)}{tally}."


def render_table(entries: Sequence[Entry]) -> str:
    blocks = [TITLE, totals(entries)]
    for status, meaning in _MEANINGS.items():
        if rows := [_row(entry) for entry in entries if entry.status is status]:
            head = [table_row(["Report", "Answer", "Comment"]), table_row([":--"] * 3)]
            blocks += [f"## {status} ({len(rows)})", meaning, "\n".join([*head, *rows])]
    return "\n\n".join(blocks) + "\n"


def _row(entry: Entry) -> str:
    url = web_address(entry.source)
    name = (
        f"[{text(entry.name or entry.source.rpartition('/')[2])}]({url})" if url else text(PurePath(entry.source).name)
    )
    title = f"<br><sub>{text(entry.title)}</sub>" if entry.title else ""
    return table_row(
        [name + title, text(entry.answer), f"[To paste](triaged/{quote(entry.name)}.md)" if entry.name else ""]
    )
