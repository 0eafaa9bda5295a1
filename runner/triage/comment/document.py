"""Puts a comment together, and renders its plain paragraphs."""

import shlex

from runner.domain.axes import Mode
from runner.domain.result import Result
from runner.reports.answers import answer
from runner.reports.escaping import code, fenced, text
from runner.reports.phrases import counted, listing, quoted
from runner.system.secret_text import quotable_code
from runner.triage.comment.notes import notes
from runner.triage.comment.outputs import outputs, side_by_side
from runner.triage.comment.rows import Rows
from runner.triage.comment.tables import results_table
from runner.triage.outcome import Outcome, Upgrade

_LONGEST_SCRIPT = 20_000
"""GitHub refuses a comment of more than 65,536 characters, and one may hold two scripts."""


def comment(outcome: Outcome, rerun: str, small_script: str = "") -> str:
    """Returns the comment. `small_script` is a shrunk script that gives the same verdicts."""
    rows = Rows.of(outcome)
    headline, *details = answer(outcome.conclusion).splitlines()
    paragraphs = [
        f"**{text(headline)}**",
        "\\\n".join(text(line) for line in details),  # A backslash is Markdown's line break.
        _method(outcome, rows),
        results_table(outcome, rows),
        side_by_side(outcome, rows),
        "\n".join(f"- {note}" for note in notes(outcome, rows)),
        _smaller_script(small_script),
        _folded("The script that ran", _script(outcome.program.script)),
        _folded("What it printed", outputs(outcome, rows)),
        fenced(rerun, "sh"),
        _upgrade(outcome.upgrade),
    ]
    return "\n\n".join(paragraph for paragraph in paragraphs if paragraph) + "\n"


def _method(outcome: Outcome, rows: Rows) -> str:
    """Says what the runs were judged by, and in which modes and on which machines they ran."""
    header = outcome.header
    sentences = []
    if header.symptom:
        origin = f", from {text(outcome.origin)}" if outcome.origin else ""
        sentences.append(f"Symptom: {code(quoted(str(header.symptom)))}{origin}.")
    if header.correct:
        sentences.append(f"Correct: {code(quoted(str(header.correct)))}.")
    modes = list(dict.fromkeys(result.mode for result in rows.results))
    how = "as written" if modes == [Mode.AS_WRITTEN] else f"in {listing(modes)} mode"
    machines = list(dict.fromkeys(_machine_of(result) for result in rows.results))
    sentences.append(f"Run {how} on {text(listing(machines))}.")
    return " ".join(sentences)


def _machine_of(result: Result) -> str:
    details = [detail for detail in (result.card, result.platform, result.backend) if detail]
    return f"{result.target} ({', '.join(details)})"


def _smaller_script(script: str) -> str:
    return f"A smaller script with the same verdicts:\n\n{_script(script)}" if script else ""


def _script(script: str) -> str:
    script = quotable_code(script)
    shown = script[:_LONGEST_SCRIPT].strip("\n")
    if len(script) > _LONGEST_SCRIPT:
        shown += "\n# The rest is left out."
    return fenced(shown, "python")


def _folded(summary: str, body: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>" if body else ""


def _upgrade(upgrade: Upgrade | None) -> str:
    if upgrade is None:
        return ""
    if upgrade.proof is None:
        tried = counted(len(upgrade.tried), "package version")
        return f"No upgrade that was tried fixes it ({tried}, and the releases above)."
    packages = dict(upgrade.install)
    python = packages.pop("python", None)
    where = f", on Python {'.'.join(python.split('.')[:2])}" if python else ""
    runs = upgrade.proof.runs
    lead = f"The smallest upgrade that fixes it, in {counted(runs, 'run')} of {runs}{where}:"
    pins = [f"{name}=={version}" for name, version in packages.items()]
    return f"{lead}\n\n{fenced(shlex.join(['pip', 'install', *pins]), 'sh')}"
