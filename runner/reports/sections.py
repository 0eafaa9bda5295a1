"""One case's section of the Markdown report."""

from collections.abc import Iterable, Iterator

from runner.model.axes import Cell
from runner.model.case import Role
from runner.model.result import Result, Verdict
from runner.reports.cases import CaseReport
from runner.reports.commands import rerun_command
from runner.reports.escaping import code, fenced, link, text
from runner.reports.findings import NEVER_STARTED, Findings
from runner.reports.history import history_lines
from runner.reports.phrases import listing, place_name
from runner.reports.reasons import Reason, group_reasons

MARKS = {
    Verdict.REPRODUCED: "🐞 bug",
    Verdict.NOT_REPRODUCED: "✅ ok",
    Verdict.FLAKY: "🎲 flaky",
    Verdict.OTHER_FAILURE: "⚠️ other",
    Verdict.COMPLETED: "🏁 ran",
    Verdict.ERROR: "💥 error",
    Verdict.UNSUPPORTED: "n/a",
    Verdict.NOT_RUN: "not run",
}


def case_section(case: CaseReport) -> str:
    return "\n\n".join(filter(None, _blocks(case)))


def table_row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _blocks(case: CaseReport) -> Iterator[str]:
    info, findings = case.info, case.findings
    anchor = "" if case.slug == info.name else f'<a id="{case.slug}"></a>'
    yield f"## {anchor}{text(info.name)}"
    yield " · ".join(filter(None, (info.title and text(info.title), info.issue and link(info.issue))))
    yield f"> {text(case.answer)}"
    if info.symptom:
        yield f"Symptom: {text(str(info.symptom))}."
    reasons = group_reasons(findings.results, findings.scope)
    yield from _grid(findings, reasons)
    yield "\n".join(f"{number}. {_reason(reason, findings)}" for number, reason in enumerate(reasons, 1))
    if history := history_lines(findings):
        yield "Boundaries and gaps:"
        yield "\n".join(f"- {text(line)}" for line in history)
    if case.workaround:
        yield text(case.workaround.describe(findings.ran_scope))
        attempts = [*case.workaround.shows_bug, *case.workaround.fails, *case.workaround.untested]
        failures = group_reasons((one for one in attempts if one.script is Role.WORKAROUND), findings.scope)
        yield "\n".join(f"- {_reason(reason, findings)}" for reason in failures)
    if case.stale:
        counted = "1 stale result is" if case.stale == 1 else f"{case.stale} stale results are"
        yield f"{counted} left out: the case has been edited since. Rerun it to replace them."
    yield fenced(rerun_command(info), "sh")


def _grid(findings: Findings, reasons: list[Reason]) -> Iterator[str]:
    """Columns in which nothing ran are left to the numbered reasons."""
    scope = findings.scope
    hidden_verdicts = NEVER_STARTED - {Verdict.ERROR}
    tried = {(one.target, one.platform, one.mode) for one in findings.results if one.verdict not in hidden_verdicts}
    columns = [ranges for ranges in findings.series if (*ranges.place, ranges.mode) in tried]
    if not columns:
        return
    numbers = {result.cell: number for number, reason in enumerate(reasons, 1) for result in reason.results}
    in_order = sorted(findings.results, key=lambda result: result.key)
    marks = {(cell := result.cell): _mark(result, numbers.get(cell)) for result in in_order}
    rows = [
        table_row(["TensorFlow", *(f"{place_name(column.place)} {column.mode}" for column in columns)]),
        table_row([":--"] * (len(columns) + 1)),
    ]
    any_mark = {cell.tensorflow: mark for cell, mark in marks.items()}
    for release in (release for release in scope.releases if release not in findings.idle_patches):
        cells = [marks.get(Cell(release, column.target, column.platform, column.mode), "") for column in columns]
        rows.append(table_row([text(release) if any(cells) else f"{text(release)}: {any_mark[release]}", *cells]))
    yield "\n".join(rows)
    if hidden := [ranges for ranges in findings.series if (*ranges.place, ranges.mode) not in tried]:
        shown = {column.place for column in columns}
        names = [f"{place_name(one.place)}{f' {one.mode}' if one.place in shown else ''}" for one in hidden]
        yield f"Not shown, as nothing ran there: {listing(list(dict.fromkeys(names)))}."


def _mark(result: Result, note: int | None) -> str:
    counted = result.verdict is Verdict.FLAKY and result.shows_bug
    mark = f"🎲 {result.runs_reproduced} of {result.runs}" if counted else MARKS[result.verdict]
    return f"{mark} <sup>{note}</sup>" if note else mark


def _reason(reason: Reason, findings: Findings) -> str:
    signature = "" if reason.signature in reason.text else f" {code(reason.signature)}"
    cells = findings.scope.name_cells(reason.results, briefly=True)
    return f"`{reason.verdict}` on {text(cells)}: {text(reason.text)}{signature}"
