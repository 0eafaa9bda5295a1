"""The results of a project's tests, by test and by cell, and as Markdown, JUnit XML and a badge."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from operator import ne

from msgspec.structs import astuple

from runner.domain.axes import Cell, Mode, Target, place_order, release_order, variant_order
from runner.domain.result import WHOLE_SUITE, Cause, Result, Verdict
from runner.judge.conclusion import has_failed
from runner.reports.escaping import code, fenced, table_row, text
from runner.reports.history import moved_requirements
from runner.reports.phrases import Scope, counted, listing, place_name, shortened
from runner.system.text import printable

OUTCOMES = {
    Verdict.COMPLETED: "passed",
    Verdict.OTHER_FAILURE: "failed",
    Verdict.FLAKY: "flaky",
    Verdict.UNSUPPORTED: "skipped",
    Verdict.ERROR: "no verdict",
    Verdict.NOT_RUN: "not run",
}
_MARKS = {Verdict.COMPLETED: "✅ ", Verdict.OTHER_FAILURE: "❌ ", Verdict.FLAKY: "❌ "}
_MOST_ROWS = 100
_FEWEST_ALIKE = 3
_MOST_CAUSES = 30
_MOST_NAMED = 5
SUITE_FILES = ("junit.xml", "badge.svg")
_ELEMENTS = {
    Verdict.OTHER_FAILURE: "failure",
    Verdict.FLAKY: "failure",
    Verdict.ERROR: "error",
    Verdict.UNSUPPORTED: "skipped",
    Verdict.NOT_RUN: "skipped",
}


def was_left_out(result: Result) -> bool:
    """Whether pytest collected the test and did not run it."""
    return result.verdict is Verdict.NOT_RUN and result.cause is Cause.PROVES_NOTHING


def spoils(result: Result) -> bool:
    """Whether it forbids saying that the tests pass on its release."""
    return has_failed(result) or was_left_out(result) or result.verdict is Verdict.ERROR


class SuiteGrid:
    """The terminal, the table, the JUnit file and the badge all read a suite's results through this."""

    def __init__(self, results: Sequence[Result]) -> None:
        self.results = results
        self.rows: dict[str, dict[Cell, Result]] = defaultdict(dict)
        columns: dict[Cell, list[Result]] = defaultdict(list)
        for result in results:
            cell = result.cell
            self.rows[result.case][cell] = result
            columns[cell].append(result)
        self.columns = {cell: columns[cell] for cell in sorted(columns, key=_column_order)}
        self.ran = [
            cell
            for cell, own in self.columns.items()
            if any(one.runs or was_left_out(one) for one in own)
        ]

    def label(self, cell: Cell) -> str:
        words = [cell.tensorflow]
        if cell.target is not Target.CPU or len({one.platform for one in self.columns}) > 1:
            words.append(place_name((cell.target, cell.platform)))
        if cell.mode is not Mode.AS_WRITTEN:
            words.append(cell.mode)
        return " ".join([*words, str(cell.variant)]).strip()

    def totals(self, cell: Cell) -> str:
        own = self.columns[cell]
        if len(own) == 1 and own[0].case == WHOLE_SUITE:
            return f"no test ran. {own[0].reason}"
        files = [
            one.case
            for one in own
            if has_failed(one) and "::" not in one.case and one.case != WHOLE_SUITE
        ]
        counts = Counter(one.verdict for one in own if one.case not in (*files, WHOLE_SUITE))
        parts = [
            f"{counts[verdict]} {word}" for verdict, word in OUTCOMES.items() if counts[verdict]
        ]
        if files:
            within = sum(test.partition("::")[0] in files for test in self.rows if "::" in test)
            tests = f"{counted(within, 'test')} there" if within else "the tests there"
            parts.append(f"{counted(len(files), 'file')} failed to load, so {tests} never ran")
        whole = [f". The suite as a whole: {one.reason}" for one in own if one.case == WHOLE_SUITE]
        return "".join([", ".join(parts), *whole])

    def outcomes(self, test: str) -> tuple[Verdict | None, ...]:
        """In each cell that ran. None where the test was not collected."""
        row = self.rows[test]
        return tuple(row[cell].verdict if cell in row else None for cell in self.ran)

    def is_changing(self, test: str) -> bool:
        """A test that is merely missing from a cell has not changed, but one that fails wherever it exists has."""
        outcomes = set(self.outcomes(test))
        return len(outcomes - {None}) > 1 or (
            None in outcomes and Verdict.OTHER_FAILURE in outcomes
        )

    def first_disagreement(self) -> tuple[Result, Result] | None:
        """A pass and a failure of one test, in the cells that are most alike."""
        for row in self.rows.values():
            results = [row[cell] for cell in self.ran if cell in row]
            pairs = [
                (one, other)
                for one in results
                if one.verdict is Verdict.COMPLETED
                for other in results
            ]
            if pairs := [pair for pair in pairs if pair[1].verdict is Verdict.OTHER_FAILURE]:
                return min(
                    pairs, key=lambda pair: sum(map(ne, *(astuple(one.cell) for one in pair)))
                )
        return None

    def failures(self) -> list[list[Result]]:
        """Those with one cause stand together, and the commonest cause comes first."""
        by_cause: dict[str, list[Result]] = defaultdict(list)
        for result in self.results:
            if has_failed(result) or (result.runs and result.verdict is Verdict.ERROR):
                by_cause[result.signature or result.reason].append(result)
        return sorted(by_cause.values(), key=len, reverse=True)

    def passing_releases(self) -> list[str]:
        """Those in which a test passed, and none failed or lacked a verdict, in any cell."""
        spoilt = {one.tensorflow for one in self.results if spoils(one)}
        return sorted(
            {one.tensorflow for one in self.results if one.verdict is Verdict.COMPLETED} - spoilt,
            key=release_order,
        )

    def name_releases(self, releases: Iterable[str]) -> str:
        scope = Scope([own[0] for own in self.columns.values()])
        return scope.name_releases(releases, scope.places)


def _column_order(cell: Cell) -> tuple[object, ...]:
    place = place_order((cell.target, cell.platform))
    return (
        release_order(cell.tensorflow),
        variant_order(cell.variant),
        place,
        list(Mode).index(cell.mode),
    )


def suite_sections(results: Sequence[Result]) -> list[str]:
    grid = SuiteGrid(results)
    tests = [test for test in grid.rows if any(grid.outcomes(test))]
    changing = dict.fromkeys(filter(grid.is_changing, tests))
    rest = [test for test in tests if test not in changing]
    failing = dict.fromkeys(
        test for test in rest if {Verdict.OTHER_FAILURE, Verdict.FLAKY} & set(grid.outcomes(test))
    )
    sections = [
        _table(
            ["Cell", "Tests"],
            ([text(grid.label(cell)), text(grid.totals(cell))] for cell in grid.columns),
        )
    ]
    sections += map(text, moved_requirements(results))
    if changing:
        sections += [
            f"## {counted(len(changing), 'test')} with different outcomes",
            _outcomes(grid, list(changing)),
        ]
    if failing:
        sections += [
            f"## {counted(len(failing), 'test')} failing in every cell",
            _outcomes(grid, list(failing)),
        ]
    if causes := grid.failures():
        sections += ["## Failures", *(_failure(grid, alike) for alike in causes[:_MOST_CAUSES])]
    if len(causes) > _MOST_CAUSES:
        sections.append(f"{counted(len(causes) - _MOST_CAUSES, 'more cause')}: see `junit.xml`.")
    if steady := [test for test in rest if test not in failing]:
        sections += [f"## {counted(len(steady), 'test')} with no failure", *_steady(grid, steady)]
    return sections


def _outcomes(grid: SuiteGrid, tests: Sequence[str]) -> str:
    """A row for each test. Where that is too many, tests with the same outcomes share a row."""
    alike: dict[tuple[Verdict | None, ...], list[str]] = defaultdict(list)
    for test in tests:
        alike[grid.outcomes(test)].append(test)
    each = len(tests) if len(tests) <= _MOST_ROWS else max(_FEWEST_ALIKE, _MOST_ROWS // len(alike))
    rows, shown = list[list[str]](), 0
    for outcomes, names in sorted(alike.items(), key=lambda item: -len(item[1])):
        if len(rows) < _MOST_ROWS:
            marks = [
                _MARKS.get(verdict, "") + OUTCOMES[verdict] if verdict else ""
                for verdict in outcomes
            ]
            rows += [[code(shortened(name, 200)), *marks] for name in names[:each]]
            if len(names) > each:
                rows.append([f"and {len(names) - each} more like these", *marks])
            shown += len(names)
    table = _table(["Test", *(text(grid.label(cell)) for cell in grid.ran)], rows)
    if shown < len(tests):
        return f"{table}\n\n{counted(len(tests) - shown, 'more test')}: see `junit.xml`."
    return table


def _failure(grid: SuiteGrid, alike: Sequence[Result]) -> str:
    tests = list(dict.fromkeys(result.case for result in alike))
    cells = {result.cell for result in alike}
    named = [code(shortened(test, 200)) for test in tests[:_MOST_NAMED]]
    if len(tests) > _MOST_NAMED:
        named.append(f"{len(tests) - _MOST_NAMED} more")
    where = listing([text(grid.label(cell)) for cell in grid.columns if cell in cells])
    seen = alike[0].observation
    details = seen and (seen.traceback or seen.stderr or seen.stdout)
    parts = [f"**{text(shortened(alike[0].reason, 300))}**", f"{listing(named)}, on {where}."]
    return "\n\n".join(
        [*parts, f"<details><summary>Details</summary>\n\n{fenced(details)}\n\n</details>"]
        if details
        else parts
    )


def _steady(grid: SuiteGrid, tests: Sequence[str]) -> Iterator[str]:
    files: dict[str, Counter[str]] = defaultdict(Counter)
    for test in tests:
        files[test.partition("::")[0]][OUTCOMES[next(filter(None, grid.outcomes(test)))]] += 1
    sums = [
        [code(name), ", ".join(f"{count} {word}" for word, count in own.items())]
        for name, own in files.items()
    ]
    yield _table(["File", "In each cell that has them"], sums[:_MOST_ROWS])
    if len(sums) > _MOST_ROWS:
        yield f"{counted(len(sums) - _MOST_ROWS, 'more file')}: see `junit.xml`."
    if len(tests) <= _MOST_ROWS:
        yield f"<details><summary>Each test</summary>\n\n{_outcomes(grid, tests)}\n\n</details>"


def _table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(map(table_row, (titles, [":--"] * len(titles), *rows)))


def suite_files(results: Sequence[Result]) -> dict[str, str]:
    grid = SuiteGrid(results)
    return dict(zip(SUITE_FILES, (_junit(grid), _badge(grid)), strict=True))


def _junit(grid: SuiteGrid) -> str:
    """A `testsuite` for each cell. The cell is also in each class name, since many viewers merge equal names."""
    from xml.etree import ElementTree

    root = ElementTree.Element("testsuites", name="tfmatrix")
    for cell, results in grid.columns.items():
        label = printable(grid.label(cell))
        counts = Counter(_ELEMENTS.get(result.verdict) for result in results)
        totals = {
            "tests": len(results),
            "failures": counts["failure"],
            "errors": counts["error"],
            "skipped": counts["skipped"],
        }
        suite = ElementTree.SubElement(
            root,
            "testsuite",
            {"name": f"TensorFlow {label}"} | {k: str(n) for k, n in totals.items()},
        )
        for result in results:
            file, _, name = printable(result.case).partition("::")
            seen = result.observation
            attributes = {
                "classname": f"{file} [{label}]",
                "name": name or file,
                "time": str(seen.seconds if seen else 0),
            }
            test = ElementTree.SubElement(suite, "testcase", attributes)
            if element := _ELEMENTS.get(result.verdict):
                detail = ElementTree.SubElement(test, element, message=printable(result.reason))
                detail.text = printable(seen.traceback) if seen else ""
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _badge(grid: SuiteGrid) -> str:
    from runner.reports.site.badges import (  # The page brings Jinja, which is slow.
        GREEN,
        RED,
        YELLOW,
        draw_badge,
    )

    passing = grid.passing_releases()
    message = f"TF {grid.name_releases(passing)}" if passing else "no release tried"
    colour = RED if not passing else YELLOW if any(map(spoils, grid.results)) else GREEN
    return draw_badge("tests pass on", printable(message), colour, f"Tests pass on {message}")
