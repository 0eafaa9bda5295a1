"""The Markdown comment to paste into the issue."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from runner.model.axes import Mode, release_order
from runner.model.case import Header, Symptom
from runner.model.environment import usual_name
from runner.model.result import CaseInfo, Result, ResultSet, Verdict
from runner.reports.escaping import code, fenced, text
from runner.reports.phrases import listing
from runner.triage.outcome import Outcome, blame, headline, not_tried

_PACKAGES = {"python": "Python", "keras": "Keras", "numpy": "NumPy", "tensorflow-probability": "TFP"}
_ALWAYS_SHOWN = ("python", "keras", "numpy")
_LONGEST_REASON = 160
_OUTPUT_LINES = 8


def comment(outcome: Outcome, header: Header, rerun: str) -> str:
    symptom = header.symptom
    packages: list[str] = [canonicalize_name(Requirement(dependency).name) for dependency in header.dependencies]
    packages += [name for inquiry in outcome.inquiries if inquiry.decisive for name in list(inquiry.decisive.pins)[:2]]
    results = sorted(outcome.results, key=lambda result: (result.target, result.mode, release_order(result.tensorflow)))
    groups = {} if symptom else _groups(results)
    notes = [
        *(text(blame(inquiry)) for inquiry in outcome.inquiries),
        *_other_modes(outcome.other_modes),
        *([] if groups else _reasons(results)),
        *_crash_became_exception(results, symptom),
        text(not_tried(outcome)),
    ]
    paragraphs = [
        f"**{text(_no_symptom(groups) if groups else headline(outcome))}**",
        _method(results, symptom),
        _table(results, groups, packages),
        *(_behaviour(label, group[0]) for label, group in groups.items()),
        "\n".join(f"- {note}" for note in notes if note),
        fenced(rerun, "sh"),
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def document(outcome: Outcome, case: CaseInfo, markdown: str) -> bytes:
    """For --json. Other modes and swapped runs stay out of `results`, where they would pass for plain ones."""
    plain = ResultSet(latest=outcome.latest, cases=(case,), results=outcome.results)
    triage = {
        "answer": headline(outcome),
        "comment": markdown,
        "environments": outcome.environments,
        "other_modes": outcome.other_modes,
        "swaps": [swap for inquiry in outcome.inquiries for swap in inquiry.swaps],
    }
    return msgspec.json.format(msgspec.json.encode(msgspec.structs.asdict(plain) | {"triage": triage})) + b"\n"


def _method(results: list[Result], symptom: Symptom | None) -> str:
    modes = listing(list(dict.fromkeys(result.mode.value for result in results)))
    how = "as written" if modes == Mode.AS_WRITTEN else f"in {modes} mode"
    where = listing(list(dict.fromkeys(f"{one.target} ({one.platform}, {one.backend})" for one in results)))
    return (f"Symptom: {code(str(symptom))}. " if symptom else "") + f"Run {how} on {where}."


def _table(results: list[Result], groups: dict[str, list[Result]], packages: Sequence[str]) -> str:
    labels = {result.key: label for label, group in groups.items() for result in group}
    columns = {"TensorFlow": [result.tensorflow for result in results]}
    for title, values in (
        ("Target", [one.target.value for one in results]),
        ("Mode", [one.mode.value for one in results]),
    ):
        if len(set(values)) > 1:
            columns[title] = values
    columns["Behaviour" if groups else "Verdict"] = [labels.get(result.key) or _verdict(result) for result in results]
    versions = [{usual_name(name): version for name, version in result.packages.items()} for result in results]
    for name in dict.fromkeys([*_ALWAYS_SHOWN, *packages]):
        if name != "tensorflow" and any(name in held for held in versions):
            columns[_PACKAGES.get(name, name)] = [held.get(name, "") for held in versions]
    cells = [[text(value) for value in (title, *values)] for title, values in columns.items()]
    widths = [max(3, *map(len, column)) for column in cells]
    rows = [[cell.ljust(width) for cell, width in zip(row, widths, strict=True)] for row in zip(*cells, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _verdict(result: Result) -> str:
    if result.verdict is Verdict.FLAKY and result.runs_reproduced:
        return f"flaky, {result.runs_reproduced} of {result.runs} runs"
    return f"{result.verdict}, {result.runs} runs" if result.runs > 1 else result.verdict.value


def _reasons(results: Sequence[Result]) -> list[str]:
    alike: dict[tuple[Verdict, str], list[Result]] = defaultdict(list)
    for result in results:
        if result.shows_bug is None:
            alike[result.verdict, result.signature or result.reason].append(result)
    return [
        f"{'A different failure' if verdict is Verdict.OTHER_FAILURE else 'No answer'} on "
        f"{listing(list(dict.fromkeys(result.tensorflow for result in group)))}: {_reason(group[-1])}"
        for (verdict, _), group in alike.items()
    ]


def _reason(result: Result) -> str:
    reason = result.reason
    return code(reason if len(reason) <= _LONGEST_REASON else reason[: _LONGEST_REASON - 1] + "…")


def _other_modes(results: Sequence[Result]) -> list[str]:
    alike: dict[str, list[str]] = defaultdict(list)
    for result in results:
        detail = f" ({_reason(result)})" if result.verdict in (Verdict.OTHER_FAILURE, Verdict.ERROR) else ""
        if result.verdict is Verdict.UNSUPPORTED:
            detail = f" ({text(result.reason.rstrip('.'))})"
        elif (
            result.shows_bug and result.mode is not Mode.EAGER and result.observation and not result.observation.traced
        ):
            detail = " (before any function was traced)"
        alike[result.verdict + detail].append(result.mode)
    verdicts = "; ".join(f"{listing(modes)} {verdict}" for verdict, modes in alike.items())
    return [f"Other modes on {results[0].tensorflow}: {verdicts}."] if results else []


def _crash_became_exception(results: list[Result], symptom: Symptom | None) -> list[str]:
    raised = [
        result.observation.exceptions[0].name
        for result in results[-1:]
        if result.verdict is Verdict.OTHER_FAILURE and result.observation and result.observation.exceptions
    ]
    if not (raised and symptom and symptom.signal and any(result.shows_bug for result in results)):
        return []
    return [f"If an exception in place of the crash counts as the fix, add {code(f'--correct-raises {raised[0]}')}."]


def _groups(results: list[Result]) -> dict[str, list[Result]]:
    alike: dict[tuple[Verdict, str], list[Result]] = defaultdict(list)
    for result in results:
        if result.verdict in (Verdict.COMPLETED, Verdict.OTHER_FAILURE, Verdict.FLAKY):
            alike[result.verdict, result.signature].append(result)
    return {f"group {number}": group for number, group in enumerate(alike.values(), 1)}


def _no_symptom(groups: dict[str, list[Result]]) -> str:
    if len(groups) == 1:
        return "No symptom was given, and every release tried behaves alike. Whether that is right is your call."
    return f"No symptom was given, and the releases tried behave in {len(groups)} ways. Which is right is your call."


def _behaviour(label: str, result: Result) -> str:
    label = label.capitalize()
    if result.verdict is Verdict.FLAKY:
        return f"{label} varies from run to run."
    if result.verdict is Verdict.OTHER_FAILURE:
        return f"{label} fails: {_reason(result)}"
    lines = result.observation.stdout.strip("\n").splitlines() if result.observation else []
    if not lines:
        return f"{label} runs to its end and prints nothing."
    shown = "\n".join(line[:_LONGEST_REASON] for line in lines[-_OUTPUT_LINES:])
    return f"{label} prints{', at its end' if len(lines) > _OUTPUT_LINES else ''}:\n\n{fenced(shown)}"
