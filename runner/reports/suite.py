"""Writes the results of a project's tests for the terminal, and as Markdown, JUnit and a badge."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from runner.domain.result import Result, Verdict
from runner.reports.escaping import code, fenced, table_row, text
from runner.reports.history import moved_requirements
from runner.reports.phrases import counted, listing, shortened
from runner.reports.suite_grid import Outcome, SuiteGrid, file_of, spoils
from runner.system.text import printable

SUITE_FILES = ("junit.xml", "badge.svg")
_MARKS = {Outcome.PASSED: "✅ ", Outcome.FAILED: "❌ ", Outcome.FLAKY: "❌ "}
_JUNIT_ELEMENTS = {
    Verdict.OTHER_FAILURE: "failure",
    Verdict.FLAKY: "failure",
    Verdict.ERROR: "error",
    Verdict.UNSUPPORTED: "skipped",
    Verdict.NOT_RUN: "skipped",
}
_MOST_ROWS = 100
_FEWEST_NAMED_OF_A_KIND = 3
_MOST_CAUSES = 30
_MOST_CAUSES_IN_A_TERMINAL = 10
_MOST_NAMED = 5
_LONGEST_NAME = 200
_LONGEST_REASON = 300


def summary_lines(grid: SuiteGrid, hints: Sequence[str]) -> list[str]:
    """Returns what `test` prints at its end: what went wrong, what to try, and the totals."""
    most = _MOST_CAUSES_IN_A_TERMINAL
    causes = [*grid.failures(), *grid.off_the_cell()]
    lines = [""]
    for alike in causes[:most]:
        others = len({result.case for result in alike}) - 1
        more = f" and {others} more" if others else ""
        lines.append(f"{alike[0].case}{more}, on {', '.join(grid.labels_of(alike))}")
        lines.append(f"  {shortened(alike[0].reason, _LONGEST_REASON)}\n")
    if len(causes) > most:
        lines.append(f"{counted(len(causes) - most, 'more cause')}: see the table.\n")
    missed = grid.files_missed()
    for file, cell, skipped in missed[:most]:
        why = skipped.reason if skipped else "pytest did not collect it."
        lines.append(f"{file} runs elsewhere, but not on {grid.label(cell)}. {why}")
    if len(missed) > most:
        lines.append(f"And {len(missed) - most} more like these.")
    lines += hints[:most]
    lines += moved_requirements(grid.results)
    lines += [f"{grid.label(cell)}: {grid.totals(cell)}" for cell in grid.columns]
    return lines


def suite_sections(results: Sequence[Result]) -> list[str]:
    """Returns the Markdown of the table: the totals, what changes, what fails, and the rest."""
    grid = SuiteGrid(results)
    changing, failing, steady = [], [], []
    for test in grid.tests():
        if grid.is_changing(test):
            changing.append(test)
        elif {Outcome.FAILED, Outcome.FLAKY} & set(grid.outcomes(test)):
            failing.append(test)
        else:
            steady.append(test)

    totals = [[text(grid.label(cell)), text(grid.totals(cell))] for cell in grid.columns]
    sections = [_table(["Cell", "Tests"], totals), *map(text, moved_requirements(results))]
    if changing:
        sections.append(f"## {counted(len(changing), 'test')} with different outcomes")
        sections.append(_outcome_table(grid, changing))
    if failing:
        sections.append(f"## {counted(len(failing), 'test')} failing everywhere")
        sections.append(_outcome_table(grid, failing))
    sections += _cause_sections(grid, "Failures", grid.failures())
    sections += _cause_sections(grid, "Not in the mode or on the device", grid.off_the_cell())
    if steady:
        sections.append(f"## {counted(len(steady), 'test')} with no failure")
        sections += _steady_sections(grid, steady)
    return sections


def suite_files(results: Sequence[Result]) -> dict[str, str]:
    """Returns the text of each of `SUITE_FILES`."""
    grid = SuiteGrid(results)
    return dict(zip(SUITE_FILES, (_junit(grid), _badge(grid)), strict=True))


def _outcome_table(grid: SuiteGrid, tests: Sequence[str]) -> str:
    """Gives each test a row. Where that is too many, tests with the same outcomes share one."""
    by_outcomes: dict[tuple[Outcome | None, ...], list[str]] = defaultdict(list)
    for test in tests:
        by_outcomes[grid.outcomes(test)].append(test)
    most_named = len(tests)
    if most_named > _MOST_ROWS:
        most_named = max(_FEWEST_NAMED_OF_A_KIND, _MOST_ROWS // len(by_outcomes))
    rows: list[list[str]] = []
    not_shown = 0
    for outcomes, names in sorted(by_outcomes.items(), key=lambda group: -len(group[1])):
        if len(rows) >= _MOST_ROWS:
            not_shown += len(names)
            continue
        marks = [_MARKS.get(outcome, "") + outcome if outcome else "" for outcome in outcomes]
        rows += [[code(shortened(name, _LONGEST_NAME)), *marks] for name in names[:most_named]]
        if len(names) > most_named:
            rows.append([f"and {len(names) - most_named} more like these", *marks])
    table = _table(["Test", *(text(grid.label(cell)) for cell in grid.started)], rows)
    return f"{table}\n\n{_more_in_junit(not_shown, 'test')}" if not_shown else table


def _cause_sections(grid: SuiteGrid, title: str, causes: Sequence[Sequence[Result]]) -> list[str]:
    if not causes:
        return []
    sections = [f"## {title}", *(_cause(grid, alike) for alike in causes[:_MOST_CAUSES])]
    if len(causes) > _MOST_CAUSES:
        sections.append(_more_in_junit(len(causes) - _MOST_CAUSES, "cause"))
    return sections


def _cause(grid: SuiteGrid, alike: Sequence[Result]) -> str:
    """Describes the results that share a cause, with the details of the first."""
    tests = list(dict.fromkeys(result.case for result in alike))
    named = [code(shortened(test, _LONGEST_NAME)) for test in tests[:_MOST_NAMED]]
    if len(tests) > _MOST_NAMED:
        named.append(f"{len(tests) - _MOST_NAMED} more")
    cells = listing([text(label) for label in grid.labels_of(alike)])
    parts = [f"**{text(shortened(alike[0].reason, _LONGEST_REASON))}**"]
    parts.append(f"{listing(named)}, on {cells}.")
    run = alike[0].observation
    if run and (details := run.traceback or run.stderr or run.stdout):
        parts.append(_folded("Details", fenced(details)))
    return "\n\n".join(parts)


def _steady_sections(grid: SuiteGrid, tests: Sequence[str]) -> list[str]:
    """Sums up, by file, the tests that have one outcome wherever they exist."""
    counts_by_file: dict[str, Counter[Outcome]] = defaultdict(Counter)
    for test in tests:
        counts_by_file[file_of(test)].update(
            {outcome for outcome in grid.outcomes(test) if outcome}
        )
    rows = []
    for file, counts in counts_by_file.items():
        sums = [f"{count} {outcome}" for outcome, count in counts.items()]
        rows.append([code(file), ", ".join(sums)])
    sections = [_table(["File", "Wherever they exist"], rows[:_MOST_ROWS])]
    if len(rows) > _MOST_ROWS:
        sections.append(_more_in_junit(len(rows) - _MOST_ROWS, "file"))
    if len(tests) <= _MOST_ROWS:
        sections.append(_folded("Each test", _outcome_table(grid, tests)))
    return sections


def _table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(map(table_row, (titles, [":--"] * len(titles), *rows)))


def _folded(title: str, body: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"


def _more_in_junit(count: int, noun: str) -> str:
    return f"{counted(count, f'more {noun}')}: see `junit.xml`."


def _junit(grid: SuiteGrid) -> str:
    """Writes a `testsuite` for each cell."""
    from xml.etree import ElementTree

    root = ElementTree.Element("testsuites", name="tfmatrix")
    for cell, results in grid.columns.items():
        label = printable(grid.label(cell))
        counts = Counter(_JUNIT_ELEMENTS.get(result.verdict) for result in results)
        suite = ElementTree.SubElement(
            root,
            "testsuite",
            name=f"TensorFlow {label}",
            tests=str(len(results)),
            failures=str(counts["failure"]),
            errors=str(counts["error"]),
            skipped=str(counts["skipped"]),
        )
        for result in results:
            file, _, name = printable(result.case).partition("::")
            run = result.observation
            test = ElementTree.SubElement(
                suite,
                "testcase",
                classname=f"{file} [{label}]",  # Many viewers merge the tests of equal names.
                name=name or file,
                time=str(run.seconds if run else 0),
            )
            if element := _JUNIT_ELEMENTS.get(result.verdict):
                detail = ElementTree.SubElement(test, element, message=printable(result.reason))
                detail.text = printable(run.traceback) if run else ""
    document = ElementTree.tostring(root, encoding="unicode")
    return f'<?xml version="1.0" encoding="utf-8"?>\n{document}\n'


def _badge(grid: SuiteGrid) -> str:
    """Draws the releases that pass. It is green only if every cell ran tests and none failed."""
    # The page's package brings Jinja, which is slow to import.
    from runner.reports.site.badges import GREEN, RED, YELLOW, draw_badge

    passing = grid.passing_releases()
    message = f"TF {grid.name_releases(passing)}" if passing else "no release tried"
    if not passing:
        colour = RED
    elif any(map(spoils, grid.results)) or not grid.is_complete():
        colour = YELLOW
    else:
        colour = GREEN
    return draw_badge("tests pass on", printable(message), colour, f"Tests pass on {message}")
