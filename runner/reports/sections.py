"""One case's section of the Markdown report."""

from collections.abc import Collection, Iterable, Iterator
from itertools import groupby

from runner.model.axes import Mode, Place, in_mode_order
from runner.model.case import Role
from runner.model.result import Result, Verdict
from runner.reports.cases import CaseReport
from runner.reports.commands import rerun_commands
from runner.reports.escaping import code, fenced, link, text
from runner.reports.findings import Findings
from runner.reports.hardware import NEVER_ATTEMPTED
from runner.reports.history import history_lines
from runner.reports.phrases import listing, place_name, places_in
from runner.reports.reasons import Reason, group_reasons
from runner.reports.variants import CaseFindings
from runner.system.files import file_name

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
_Column = tuple[Place, Mode]


def case_section(case: CaseReport, idle: Collection[Place]) -> str:
    """It says nothing of the `idle` places, on which no case was run."""
    return "\n\n".join(filter(None, _blocks(case, idle)))


def table_row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _blocks(case: CaseReport, idle: Collection[Place]) -> Iterator[str]:
    info, findings = case.info, case.findings
    anchor = "" if case.slug == info.name else f'<a id="{case.slug}"></a>'
    yield f"## {anchor}{text(info.name)}"
    yield " · ".join(filter(None, (info.title and text(info.title), info.issue and link(info.issue))))
    yield f"> {text(case.answer)}"
    if info.symptom:
        yield f"Symptom: {text(str(info.symptom))}."
    yield " · ".join(_source_links(case))
    results = [result for result in findings.results if (result.target, result.platform) not in idle]
    reasons = group_reasons(results)
    yield from _grid(findings, results, reasons)
    yield "\n".join(f"{number}. {_reason(reason, findings)}" for number, reason in enumerate(reasons, 1))
    if history := history_lines(findings):
        yield "Boundaries and gaps:"
        yield "\n".join(f"- {text(line)}" for line in history)
    if case.workaround:
        yield text(case.workaround.describe(findings))
        attempts = [*case.workaround.shows_bug, *case.workaround.fails, *case.workaround.untested]
        failures = group_reasons(one for one in attempts if one.script is Role.WORKAROUND)
        yield "\n".join(f"- {_reason(reason, findings)}" for reason in failures)
    if case.stale:
        counted = "1 stale result is" if case.stale == 1 else f"{case.stale} stale results are"
        yield f"{counted} left out: the case has been edited since. Rerun it to replace them."
    yield fenced("\n".join(rerun_commands(info, findings)), "sh")


def _source_links(case: CaseReport) -> Iterator[str]:
    folder = f"data/{file_name(case.info.name)}"
    for role in case.info.sources:
        yield f"[{'The script' if role is Role.REPRO else 'The workaround'}]({folder}/{role}.py)"
    if case.info.readme:
        yield f"[The cause]({folder}/README.md)"


def _grid(case: CaseFindings, results: list[Result], reasons: list[Reason]) -> Iterator[str]:
    """Columns in which nothing ran are left to the numbered reasons."""
    columns = _columns([result for result in results if result.verdict not in NEVER_ATTEMPTED])
    if not columns:
        return
    numbers = {result.cell: number for number, reason in enumerate(reasons, 1) for result in reason.results}
    marks = {(cell := result.cell): _mark(result, numbers.get(cell)) for result in results}

    def rows_of(findings: Findings) -> tuple[tuple[str, tuple[str, ...]], ...]:
        marks_of: dict[str, dict[_Column, str]] = {release: {} for release in findings.scope.releases}
        for result in sorted(findings.results, key=lambda result: result.key):
            if (mark := marks.get(result.cell)) and result.tensorflow not in findings.idle_patches:
                marks_of[result.tensorflow][(result.target, result.platform), result.mode] = mark
        return tuple(_folded_rows(findings, marks_of, columns))

    titles = ["TensorFlow", *([] if case.is_plain else ["Variant"])]
    titles += [f"{place_name(place)} {mode}" for place, mode in columns]
    lines = [table_row(titles), table_row([":--"] * len(titles))]
    for rows, variants in case.grouped_by(rows_of).items():
        variant = [] if case.is_plain else [text(case.name_variants(variants))]
        lines += [table_row([releases, *variant, *cells]) for releases, cells in rows]
    yield "\n".join(lines)
    if hidden := [column for column in _columns(results) if column not in columns]:
        shown = {place for place, _ in columns}
        names = [f"{place_name(place)} {mode}" if place in shown else place_name(place) for place, mode in hidden]
        yield f"Not shown, as nothing ran there: {listing(list(dict.fromkeys(names)))}."


def _columns(results: list[Result]) -> list[_Column]:
    return [
        (place, mode)
        for place in places_in(results)
        for mode in in_mode_order(result.mode for result in results if (result.target, result.platform) == place)
    ]


def _folded_rows(
    findings: Findings, marks_of: dict[str, dict[_Column, str]], columns: list[_Column]
) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Neighbouring releases with the same marks share a row, unless a minor between them was not tried."""
    for marks, releases in groupby(filter(marks_of.get, marks_of), key=marks_of.__getitem__):
        cells = tuple(marks.get(column, "") for column in columns)
        places = {place for place, _ in marks}
        for span in findings.scope.spans(releases, places):
            name = text(span[0] if len(span) == 1 else findings.scope.name_releases(span, places))
            yield name if any(cells) else f"{name}: {next(iter(marks.values()))}", cells


def _mark(result: Result, note: int | None) -> str:
    counted = result.verdict is Verdict.FLAKY and result.shows_bug
    mark = f"🎲 {result.runs_reproduced} of {result.runs}" if counted else MARKS[result.verdict]
    if result.shows_bug and result.measurement and result.measurement.figure:
        mark = f"🐞 {text(result.measurement.figure)}"
    return f"{mark} <sup>{note}</sup>" if note else mark


def _reason(reason: Reason, findings: CaseFindings) -> str:
    signature = "" if reason.signature in reason.text else f" {code(reason.signature)}"
    cells = findings.name_cells(reason.results, briefly=True)
    return f"`{reason.verdict}` on {text(cells)}: {text(reason.text)}{signature}"
