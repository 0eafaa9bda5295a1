"""The compatibility table as GitHub's Markdown. The same results always give the same text."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import accumulate, groupby

from msgspec import Struct

from runner.domain.axes import Cell, Mode, Place, in_mode_order, place_order
from runner.domain.case import Role
from runner.domain.result import Result, ResultSet, Verdict
from runner.judge.conclusion import NEVER_STARTED, Findings, Status, Turn
from runner.judge.errors import is_for_people
from runner.judge.ranges import Hardware, hardware_of
from runner.reports.cases import CaseReport, case_reports, newest_release
from runner.reports.commands import rerun_commands
from runner.reports.escaping import code, fenced, link, table_row, text, with_code_spans
from runner.reports.history import case_history, history_lines
from runner.reports.models import model_sections
from runner.reports.phrases import (
    NEVER_ATTEMPTED,
    CaseScope,
    Scope,
    failure_of,
    for_any_release,
    idle_patches,
    listing,
    place_name,
    places_in,
)
from runner.reports.suite import suite_sections
from runner.system.files import file_name

_TITLE = "# TensorFlow compatibility table"
_CHANGED_MARK = "🔀 changed"
_MARKS = {
    Verdict.REPRODUCED: "🐞 bug",
    Verdict.NOT_REPRODUCED: "✅ ok",
    Verdict.FLAKY: "🎲 flaky",
    Verdict.OTHER_FAILURE: "⚠️ other",
    Verdict.COMPLETED: "🏁 ran",
    Verdict.ERROR: "💥 error",
    Verdict.UNSUPPORTED: "n/a",
    Verdict.NOT_RUN: "not run",
}
_UNCLEAR = (
    Verdict.FLAKY,
    Verdict.OTHER_FAILURE,
    Verdict.COMPLETED,
    Verdict.ERROR,
    Verdict.UNSUPPORTED,
    Verdict.NOT_RUN,
)
_STATES = {
    Status.PRESENT: "🐞 affected",
    Status.FIXED: "✅ fixed",
    Status.CHANGED: _CHANGED_MARK,
    Status.NOT_SEEN: "✅ not reproduced",
    Status.UNDECIDED: "❔ unknown",
}
_MEANINGS = {
    Verdict.REPRODUCED: "The symptom was seen",
    Verdict.NOT_REPRODUCED: "The script behaved correctly",
    Verdict.FLAKY: "Repeats disagreed; n of N is how many showed the symptom",
    Verdict.OTHER_FAILURE: "Neither the symptom nor correct behaviour, so no answer",
    Verdict.COMPLETED: "It ran to its end, and the case declares no symptom, or a measurement cannot tell",
    Verdict.ERROR: "A fault of the runner or the environment",
    Verdict.UNSUPPORTED: "The cell cannot exist, or does not apply to the case",
    Verdict.NOT_RUN: "The machine lacked the hardware or the platform",
}
_LEGEND = "\n".join(
    [
        "## Legend\n",
        table_row(["Mark", "Verdict", "Meaning"]),
        table_row([":--"] * 3),
        *(
            table_row([_MARKS[verdict], f"`{verdict}`", meaning])
            for verdict, meaning in _MEANINGS.items()
        ),
        table_row(
            [
                _CHANGED_MARK,
                "`not-reproduced`",
                "The symptom has gone, but what came instead is not known to be right",
            ]
        ),
        "\nA raised number points to the reason under its table. An empty cell has no result. In a range such as "
        '"2.4.4 to 2.7.4", at least one release of every minor was tried on that hardware, and all agree. '
        "A release that is not named is unknown, not unaffected: a fix can be backported, so a minor's earlier patches "
        "may have a bug that its newest has not. "
        "Unless a platform is named, cpu and cuda are on linux-x86_64 and metal is on macos-arm64.",
    ]
)
_Column = tuple[Hardware, Mode]


class _Reason(Struct, frozen=True):
    """Cells that are not a plain yes or no, for one reason."""

    markdown: str
    results: list[Result]


def render_markdown(results: ResultSet) -> str:
    tests, bugs = results.split()
    others = _tests_and_models(results)
    if not others:
        return _whole(*_parts(bugs))
    start = _whole(*_parts(bugs)).rstrip() if bugs.results else _TITLE
    if bugs.results and tests.results:
        start += "\n\n# The project's tests"
    return "\n\n".join([start, *others]) + "\n"


def render_summary(results: ResultSet, limit: int) -> str:
    """At most `limit` bytes of UTF-8: the whole report, else its overview, else the overview's first rows."""
    whole = render_markdown(results)
    if _size(whole) <= limit:
        return whole
    bugs = results.split()[1]
    if not bugs.results:
        return first_that_fit([_TITLE, *_tests_and_models(results)], limit)
    head, rows, _ = _parts(bugs)
    overview = "\n".join(
        [head, *rows, "", "The tables of each case are left out, to fit the size limit.\n"]
    )
    if _size(overview) <= limit:
        return overview
    room = limit - _size(f"{head}\n\n{_cut_notice(len(rows), len(rows))}")
    kept = []
    for row in rows:
        room -= _size(row) + 1
        if room < 0:
            break
        kept.append(row)
    if kept:
        return "\n".join([head, *kept, "", _cut_notice(len(kept), len(rows))])
    notice = "The report does not fit the size limit.\n"
    return notice if _size(notice) <= limit else ""


def hardware_note(results: Collection[Result]) -> str:
    """Stands above a table, so that "fixed" is not taken to cover hardware on which nothing ran."""
    ran = _places([result for result in results if result.verdict not in NEVER_STARTED])
    idle = [place for place in _places(results) if place not in ran]
    if not (ran and idle):
        return ""
    answering, silent = (listing(list(map(place_name, places))) for places in (ran, idle))
    return f"Every answer comes from {answering}. Nothing ran on {silent}."


def _idle_hardware(results: Collection[Result]) -> dict[Place, list[str]]:
    """The places where nothing was attempted, with the reasons. Empty if that is true of every place."""
    attempted = _places([result for result in results if result.verdict not in NEVER_ATTEMPTED])
    reasons: dict[Place, set[tuple[Verdict, str]]] = defaultdict(set)
    for result in results if attempted else ():
        if (place := (result.target, result.platform)) not in attempted:
            reasons[place].add((result.verdict, for_any_release(result)))
    return {
        place: [text for _, text in sorted(reasons[place])]
        for place in sorted(reasons, key=place_order)
    }


def _places(results: Collection[Result]) -> list[Place]:
    return sorted({(result.target, result.platform) for result in results}, key=place_order)


def _tests_and_models(results: ResultSet) -> list[str]:
    tests = results.split()[0].results
    sections = list(suite_sections(tests)) if tests else []
    return sections + model_sections(results.models) if results.models else sections


def first_that_fit(blocks: list[str], limit: int, separator: str = "\n\n") -> str:
    """All the blocks if they fit in `limit` bytes, or else the first of them and a notice."""
    if _size(whole := separator.join(blocks) + "\n") <= limit:
        return whole
    notice = "\n\nThe rest is left out, to fit the size limit.\n"
    sizes = accumulate((_size(block + separator) for block in blocks), initial=_size(notice))
    return separator.join(blocks[: sum(size <= limit for size in sizes) - 1]) + notice


def _parts(results: ResultSet) -> tuple[str, list[str], list[str]]:
    newest = newest_release(results)
    column = (
        f"{'Latest' if results.latest else 'Newest tried'} ({text(newest)})" if newest else "Latest"
    )
    titles = table_row(["Bug", "Affected releases", "Modes", column, "Workaround"])
    head = "\n\n".join(
        filter(
            None, (_TITLE, hardware_note(results.results), f"{titles}\n{table_row([':--'] * 5)}")
        )
    )
    idle = _idle_hardware(results.results)
    cases = sorted(
        (case.rank(newest), _overview_row(case, newest), _case_section(case, idle))
        for case in case_reports(results)
    )
    sections = [section for _, _, section in cases]
    if idle:
        reasons = (f"- {place_name(place)}: {text(' '.join(why))}" for place, why in idle.items())
        sections.append("\n".join(["## Hardware on which nothing ran\n", *reasons]))
    return head, [row for _, row, _ in cases], sections


def _whole(head: str, rows: list[str], sections: list[str]) -> str:
    if not rows:
        return f"{_TITLE}\n\nThere are no results.\n"
    return "\n\n".join(["\n".join([head, *rows]), *sections, _LEGEND]) + "\n"


def _overview_row(case: CaseReport, newest: str | None) -> str:
    return table_row(
        [
            _with_small_print(f"[{text(case.info.name)}](#{case.slug})", case.info.title),
            _with_small_print(
                text(case.affected_releases), "; ".join(case_history(case.conclusion, case.names))
            ),
            case.affected_modes,
            "<br>".join(
                text(case.qualified(_STATES[one.status], one)) for one in case.standings(newest)
            ),
            case.workaround_summary,
        ]
    )


def _with_small_print(markdown: str, note: str) -> str:
    return f"{markdown}<br><sub>{text(note)}</sub>" if note else markdown


def _cut_notice(shown: int, total: int) -> str:
    return f"Only the first {shown} of {total} bugs are shown, without their tables, to fit the size limit.\n"


def _size(markdown: str) -> int:
    return len(markdown.encode())


def _case_section(case: CaseReport, idle: Collection[Place]) -> str:
    """One case's section. It says nothing of the `idle` places, on which no case was run."""
    return "\n\n".join(filter(None, _blocks(case, idle)))


def _blocks(case: CaseReport, idle: Collection[Place]) -> Iterator[str]:
    info, conclusion = case.info, case.conclusion
    anchor = "" if case.slug == info.name else f'<a id="{case.slug}"></a>'
    yield f"## {anchor}{text(info.name)}"
    yield " · ".join(
        filter(None, (info.title and text(info.title), info.issue and link(info.issue)))
    )
    yield "\\\n".join(f"> {text(line)}" for line in case.answer.splitlines())
    if info.symptom:
        yield f"Symptom: {text(str(info.symptom))}."
    yield from (f"Cause: {with_code_spans(cause)}" for cause in case.confirmed_causes)
    yield " · ".join(_source_links(case))
    results = [
        result for result in conclusion.results if (result.target, result.platform) not in idle
    ]
    reasons = _reasons(results, case.names)
    yield from _grid(case, results, reasons)
    yield "\n".join(f"{number}. {reason.markdown}" for number, reason in enumerate(reasons, 1))
    if history := history_lines(conclusion, case.names):
        yield "Boundaries and gaps:"
        yield "\n".join(f"- {text(line)}" for line in history)
    if workaround := conclusion.workaround:
        yield text(case.workaround_sentence)
        attempts = [*workaround.shows_bug, *workaround.fails, *workaround.untested]
        failures = _reasons([one for one in attempts if one.script is Role.WORKAROUND], case.names)
        yield "\n".join(f"- {reason.markdown}" for reason in failures)
    if case.stale:
        counted = "1 stale result is" if case.stale == 1 else f"{case.stale} stale results are"
        yield f"{counted} left out: the case has been edited since. Rerun it to replace them."
    yield fenced("\n".join(rerun_commands(conclusion)), "sh")


def _source_links(case: CaseReport) -> Iterator[str]:
    folder = f"data/{file_name(case.info.name)}"
    for role in case.info.sources:
        yield f"[{'The script' if role is Role.REPRO else 'The workaround'}]({folder}/{role}.py)"
    if case.info.readme:
        yield f"[The cause]({folder}/README.md)"


def _grid(case: CaseReport, results: list[Result], reasons: list[_Reason]) -> Iterator[str]:
    """Columns in which nothing ran are left to the numbered reasons."""
    columns = _columns([result for result in results if result.verdict not in NEVER_ATTEMPTED])
    if not columns:
        return
    numbers = {
        _key(result): number
        for number, reason in enumerate(reasons, 1)
        for result in reason.results
    }
    unproven = case.conclusion.unproven()
    marks = {
        (key := _key(result)): _mark(result, unproven.get(key), numbers.get(key))
        for result in results
    }

    def rows_of(findings: Findings, scope: Scope) -> tuple[tuple[str, tuple[str, ...]], ...]:
        marks_of: dict[str, dict[_Column, str]] = {release: {} for release in scope.releases}
        left_out = idle_patches(findings.results)
        for result in findings.results:
            if (mark := marks.get(_key(result))) and result.tensorflow not in left_out:
                marks_of[result.tensorflow][hardware_of(result), result.mode] = mark
        return tuple(_folded_rows(scope, marks_of, columns))

    names = case.names
    titles = ["TensorFlow"] if names.is_plain else ["TensorFlow", "Variant"]
    titles += [text(f"{place_name(place)} {mode}") for place, mode in columns]
    lines = [table_row(titles), table_row([":--"] * len(titles))]
    for rows, variants in names.grouped_by(rows_of).items():
        variant = [] if names.is_plain else [text(names.name_variants(variants))]
        lines += [table_row([releases, *variant, *cells]) for releases, cells in rows]
    yield "\n".join(lines)
    if hidden := [column for column in _columns(results) if column not in columns]:
        shown = {place for place, _ in columns}
        empty = [
            f"{place_name(place)} {mode}" if place in shown else place_name(place)
            for place, mode in hidden
        ]
        yield text(f"Not shown, as nothing ran there: {listing(list(dict.fromkeys(empty)))}.")


def _columns(results: list[Result]) -> list[_Column]:
    return [
        (place, mode)
        for place in places_in(results)
        for mode in in_mode_order(result.mode for result in results if hardware_of(result) == place)
    ]


def _folded_rows(
    scope: Scope, marks_of: dict[str, dict[_Column, str]], columns: list[_Column]
) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Neighbouring releases with the same marks share a row, unless a minor between them was not tried."""
    for marks, releases in groupby(filter(marks_of.get, marks_of), key=marks_of.__getitem__):
        cells = tuple(marks.get(column, "") for column in columns)
        places = {place for place, _ in marks}
        for span in scope.spans(releases, places):
            name = text(span[0] if len(span) == 1 else scope.name_releases(span, places))
            yield name if any(cells) else f"{name}: {next(iter(marks.values()))}", cells


def _mark(result: Result, doubt: Turn | None, note: int | None) -> str:
    if doubt is Turn.CHANGED:
        mark = _CHANGED_MARK
    elif result.shows_bug and result.measurement and result.measurement.figure:
        mark = f"🐞 {text(result.measurement.figure)}"
    elif result.shows_bug and result.verdict is Verdict.FLAKY:
        mark = f"🎲 {result.runs_reproduced} of {result.runs}"
    else:
        mark = _MARKS[result.verdict]
    return f"{mark} <sup>{note}</sup>" if note else mark


def _reasons(results: Iterable[Result], names: CaseScope) -> list[_Reason]:
    """What ran comes first, then oldest first."""
    groups: dict[tuple[Verdict, str, str], list[Result]] = defaultdict(list)
    for result in sorted(
        (one for one in results if one.verdict in _UNCLEAR),
        key=lambda one: _UNCLEAR.index(one.verdict),
    ):
        signature = result.signature if is_for_people(result.signature) else ""
        by_signature = signature and result.verdict is not Verdict.FLAKY
        groups[result.verdict, signature, "" if by_signature else for_any_release(result)].append(
            result
        )
    reasons = []
    for (verdict, signature, general), group in groups.items():
        last = group[-1]
        is_alike = all(result.reason == last.reason for result in group)
        parts = [
            text(last.reason if is_alike else general or f"On {last.tensorflow}: {last.reason}")
        ]
        if signature:
            # The reason of a plain failure is its signature, which is for comparing and not for quoting.
            parts = (
                [code(failure_of(last))]
                if verdict is Verdict.OTHER_FAILURE
                else [*parts, code(failure_of(last))]
            )
        if (
            signature
            and last.mode in (Mode.GRAPH, Mode.XLA)
            and last.observation
            and not last.observation.traced
        ):
            parts.append("(before anything was traced)")
        cells = text(names.name_cells(group, briefly=True))
        reasons.append(_Reason(f"`{verdict}` on {cells}: {' '.join(parts)}", group))
    return reasons


def _key(result: Result) -> tuple[Cell, str]:
    return result.cell, result.card
