"""The Markdown comment to paste into the issue."""

import shlex
from collections import defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import zip_longest

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from runner.catalog.packages import display_name
from runner.intake.candidates import ClaimKind
from runner.model.axes import Mode, release_order
from runner.model.environment import usual_name
from runner.model.result import Result, Verdict
from runner.reports.escaping import code, fenced, text
from runner.reports.outputs import output_lines
from runner.reports.phrases import counted, listing
from runner.reports.requirements import moved_requirements
from runner.triage.headline import blame, headline, not_tried, setup_name, shortened
from runner.triage.outcome import Outcome, Status

_ALWAYS_SHOWN = ("python", "keras", "numpy")
_COMPARED_LINES = 8
_OUTPUT_LINES = 30
_LONGEST_LINE = 300
_LONGEST_SCRIPT = 20_000
"""GitHub refuses a comment of more than 65,536 characters."""


def comment(outcome: Outcome, rerun: str, small_script: str = "") -> str:
    """`small_script` is a shrunk script that gives the same verdicts."""
    results = sorted(outcome.tried, key=lambda result: (result.target, result.mode, release_order(result.tensorflow)))
    notes = [
        _runs_behind_the_fix(outcome),
        *(text(blame(inquiry)) for inquiry in outcome.inquiries),
        *_other_modes(outcome.other_modes),
        *_reasons([result for result in results if not _label(outcome, result)]),
        _crash_became_exception(outcome),
        text(f"The reporter had {listing(outcome.differences)}, and these runs did not.")
        if outcome.differences
        else "",
        *(text(f"The report's code: {note.rstrip('.')}.") for note in outcome.program.notes[:10]),
        *map(text, moved_requirements(results)),
        text(not_tried(outcome)),
    ]
    paragraphs = [
        f"**{text(headline(outcome))}**",
        _method(outcome, results),
        _results_table(outcome, results),
        _side_by_side(outcome),
        "\n".join(f"- {note}" for note in notes if note),
        small_script and f"A smaller script with the same verdicts:\n\n{_script(small_script)}",
        _folded("The script that ran", _script(outcome.program.script)),
        _folded("What it printed", _outputs(outcome)),
        fenced(rerun, "sh"),
        _upgrade(outcome),
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _method(outcome: Outcome, results: list[Result]) -> str:
    header, claim = outcome.header, outcome.claim
    modes = listing(list(dict.fromkeys(result.mode.value for result in results)))
    how = "as written" if modes == Mode.AS_WRITTEN else f"in {modes} mode"
    where = listing(list(dict.fromkeys(f"{one.target} ({one.platform}, {one.backend})" for one in results)))
    origin = f", from {text(claim.source)}" if claim and claim.kind is not ClaimKind.STATED else ""
    sentences = [
        header.symptom and f"Symptom: {code(shortened(str(header.symptom)))}{origin}.",
        header.correct and f"Correct: {code(shortened(str(header.correct)))}.",
        f"Run {how} on {where}.",
    ]
    return " ".join(part for part in sentences if part)


def _results_table(outcome: Outcome, results: list[Result]) -> str:
    own = "nearest to the report" if outcome.differences else "as reported"
    columns = {"TensorFlow": [r.tensorflow + f" ({own})" * (r is outcome.reported) for r in results]}
    for title, values in (("Target", [r.target.value for r in results]), ("Mode", [r.mode.value for r in results])):
        if len(set(values)) > 1:
            columns[title] = values
    title = "Behaviour" if outcome.behaviours else "Verdict"
    columns[title] = [_label(outcome, result) or _verdict(result) for result in results]
    versions = [{usual_name(name): version for name, version in result.packages.items()} for result in results]
    imported = [canonicalize_name(Requirement(dependency).name) for dependency in outcome.header.dependencies]
    pinned = [name for result in results for name in result.pins]
    guilty = [name for one in outcome.inquiries if one.decisive for name in list(one.decisive.pins)[:2]]
    for name in dict.fromkeys([*_ALWAYS_SHOWN, *imported, *pinned, *guilty]):
        if name != "tensorflow" and any(name in held for held in versions):
            columns[display_name(name)] = [held.get(name, "") for held in versions]
    return table([[text(value) for value in row] for row in (columns, *zip(*columns.values(), strict=True))])


def table(rows: Sequence[Sequence[str]]) -> str:
    """Aligned, for it is read in a terminal too. The cells must be Markdown already."""
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    lines = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def _label(outcome: Outcome, result: Result) -> str:
    return next((f"group {n}" for n, group in enumerate(outcome.behaviours, 1) if result in group), "")


def _verdict(result: Result) -> str:
    if result.verdict is Verdict.FLAKY and result.runs_reproduced:
        return f"flaky, {result.runs_reproduced} of {result.runs} runs"
    return f"{result.verdict}, {result.runs} runs" if result.runs > 1 else result.verdict.value


def _side_by_side(outcome: Outcome) -> str:
    """The lines that differ between the last release with the bug and the first that does something else."""
    last = outcome.last_sighting
    later = outcome.change_after(last) if last and outcome.status is Status.CHANGED else None
    if not (last and later):
        return ""
    old, new = _lines(outcome, last), _lines(outcome, later)
    changes = [change for change in SequenceMatcher(None, old, new).get_opcodes() if change[0] != "equal"]
    pairs = [pair for _, a, b, c, d in changes for pair in zip_longest(old[a:b], new[c:d], fillvalue="")]
    rows = [[code(shortened(line)) for line in pair] for pair in pairs[:_COMPARED_LINES]]
    return table([[text(setup_name(last)), text(setup_name(later))], *rows]) if rows else ""


def _runs_behind_the_fix(outcome: Outcome) -> str:
    last = outcome.last_sighting
    fix = outcome.fix_after(last) if last else None
    if not (last and fix):
        return ""
    without = f"{counted(fix.runs, 'run')} on {fix.tensorflow} without the symptom"
    return text(
        f"The fix rests on {without}, against {last.runs_reproduced} of {last.runs} with it on {setup_name(last)}."
    )


def _reasons(results: Sequence[Result]) -> list[str]:
    alike: dict[tuple[Verdict, str], list[Result]] = defaultdict(list)
    for result in results:
        if result.shows_bug is None:
            alike[result.verdict, result.signature or result.reason].append(result)
    return [
        f"{'A different failure' if verdict is Verdict.OTHER_FAILURE else 'No answer'} on "
        f"{listing(list(dict.fromkeys(result.tensorflow for result in group)))}: {code(shortened(group[-1].reason))}"
        for (verdict, _), group in alike.items()
    ]


def _other_modes(results: Sequence[Result]) -> list[str]:
    alike: dict[str, list[str]] = defaultdict(list)
    for result in results:
        detail = ""
        if result.verdict in (Verdict.OTHER_FAILURE, Verdict.ERROR):
            detail = f" ({code(shortened(result.reason))})"
        elif result.verdict is Verdict.UNSUPPORTED:
            detail = f" ({text(shortened(result.reason))})"
        elif (
            result.shows_bug and result.mode is not Mode.EAGER and result.observation and not result.observation.traced
        ):
            detail = " (before any function was traced)"
        alike[result.verdict + detail].append(result.mode)
    verdicts = "; ".join(f"{listing(modes)} {verdict}" for verdict, modes in alike.items())
    return [f"Other modes on {results[0].tensorflow}: {verdicts}."] if results else []


def _crash_became_exception(outcome: Outcome) -> str:
    """For an exception that could not be shown to be the fix, as when it comes from another line."""
    symptom, newest = outcome.header.symptom, outcome.tried[-1]
    raised = newest.observation.exceptions if newest.observation else ()
    if not (raised and symptom and symptom.signal and outcome.status is Status.CHANGED):
        return ""
    return f"If an exception in place of the crash counts as the fix, add {code(f'--correct-raises {raised[0].name}')}."


def _outputs(outcome: Outcome) -> str:
    """One result of each behaviour, or else the last sighting and the first and the newest after it."""
    if outcome.behaviours:
        shown = {f"Group {n}, on {setup_name(group[0])}": group[0] for n, group in enumerate(outcome.behaviours, 1)}
    else:
        first = outcome.last_sighting or outcome.reported or outcome.tried[0]
        later = outcome.after(first)
        shown = {f"On {setup_name(result)}": result for result in (first, *later[:1], *later[-1:])}
    printed = {title: _lines(outcome, result) for title, result in list(shown.items())[:4] if result.runs}
    return "\n\n".join(f"{text(title)}{_output(lines)}" for title, lines in printed.items())


def _output(lines: list[str]) -> str:
    if not lines:
        return ", it runs to its end and prints nothing."
    last = "\n".join(line[:_LONGEST_LINE] for line in lines[-_OUTPUT_LINES:])
    return f"{', at its end' if len(lines) > _OUTPUT_LINES else ''}:\n\n{fenced(last)}"


def _lines(outcome: Outcome, result: Result) -> list[str]:
    seen = outcome.observations.get(result.cell)
    return output_lines(seen) if seen else []


def _script(script: str) -> str:
    cut = "\n# The rest is in the saved case." if len(script) > _LONGEST_SCRIPT else ""
    return fenced(script[:_LONGEST_SCRIPT].strip("\n") + cut, "python")


def _folded(summary: str, body: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>" if body else ""


def _upgrade(outcome: Outcome) -> str:
    upgrade = outcome.upgrade
    if upgrade is None:
        return ""
    if upgrade.proof is None:
        tried = counted(len(upgrade.tried), "package version")
        return f"No upgrade that was tried fixes it ({tried}, and the releases above)."
    python = upgrade.install.get("python")
    where = f", on Python {'.'.join(python.split('.')[:2])}" if python else ""
    packages = [f"{name}=={version}" for name, version in upgrade.install.items() if name != "python"]
    lead = (
        f"The smallest upgrade that fixes it, in {counted(upgrade.proof.runs, 'run')} of {upgrade.proof.runs}{where}:"
    )
    return f"{lead}\n\n{fenced(shlex.join(['pip', 'install', *packages]), 'sh')}"
