"""Renders a comment's table, which has a row for each cell that was run."""

from runner.catalog.keras import is_legacy_keras
from runner.catalog.packages import display_name
from runner.domain.environment import usual_name
from runner.domain.result import Cause, Result, Verdict
from runner.judge.conclusion import Turn
from runner.judge.ranges import hardware_of
from runner.reports.cell_names import place_name
from runner.reports.columns import aligned_markdown
from runner.reports.escaping import text
from runner.triage.comment.rows import Rows
from runner.triage.outcome import Outcome

_ALWAYS_SHOWN = ("python", "keras", "numpy")
_MOST_SUSPECTS_SHOWN = 2

Columns = dict[str, list[str]]
"""Each column's entries, by its title."""


def results_table(outcome: Outcome, rows: Rows) -> str:
    results = rows.results
    columns = {
        "TensorFlow": [_release(outcome, result) for result in results],
        **_axes_that_vary(results),
        "Behaviour" if rows.groups else "Verdict": _verdicts(outcome, rows),
        **_package_versions(outcome, results),
    }
    lines = [tuple(columns), *zip(*columns.values(), strict=True)]
    return aligned_markdown([[text(entry) for entry in line] for line in lines])


def _release(outcome: Outcome, result: Result) -> str:
    if result is outcome.conclusion.own:
        remark = "nearest to the report" if outcome.report.differences else "as reported"
        return f"{result.tensorflow} ({remark})"
    if result == outcome.legacy:
        return f"{result.tensorflow} (legacy Keras)"
    return result.tensorflow


def _axes_that_vary(results: list[Result]) -> Columns:
    columns = {
        "Target": [place_name(hardware_of(result)) for result in results],
        "Mode": [result.mode.value for result in results],
    }
    return {title: entries for title, entries in columns.items() if len(set(entries)) > 1}


def _verdicts(outcome: Outcome, rows: Rows) -> list[str]:
    labels = {cell: f"group {number}" for cell, number in rows.group_numbers.items()}
    # "not-reproduced" would read as a fix, where the symptom only gave way to something else.
    for (cell, _card), doubt in outcome.conclusion.unproven().items():
        if doubt is Turn.CHANGED:
            labels[cell] = "changed"
    return [labels.get(result.cell) or _verdict(result) for result in rows.results]


def _verdict(result: Result) -> str:
    if result.cause is Cause.IS_REFERENCE:
        return "the reference"
    if result.verdict is Verdict.FLAKY and result.runs_reproduced:
        return f"flaky, {result.runs_reproduced} of {result.runs} runs"
    return f"{result.verdict}, {result.runs} runs" if result.runs > 1 else result.verdict.value


def _package_versions(outcome: Outcome, results: list[Result]) -> Columns:
    """Returns a column for the usual suspects, and each package imported, held or blamed."""
    names = [*_ALWAYS_SHOWN, *outcome.imported_packages]
    versions_by_row = []
    for result in results:
        names += result.pins
        versions = {usual_name(name): result.packages[name] for name in result.packages}
        if is_legacy_keras(result.env) and "tf-keras" in versions:
            versions["keras"] = f"tf-keras {versions['tf-keras']}"
        versions_by_row.append(versions)
    for report in outcome.swap_reports:
        if report.decisive:
            names += list(report.decisive.pins)[:_MOST_SUSPECTS_SHOWN]
    columns = {}
    for name in dict.fromkeys(names):
        if name != "tensorflow" and any(name in versions for versions in versions_by_row):
            columns[display_name(name)] = [versions.get(name, "") for versions in versions_by_row]
    return columns
