"""Lists what changed from one set of results to another.

`changes` finds a `Difference` for each cell that is worth a line, and `render_changes` words them.
A cell that both sets have is compared with itself. One that only the new set has is compared with
the newest earlier version that answered in the old set.
"""

from collections.abc import Sequence
from enum import StrEnum

from msgspec import Struct

from runner.domain.axes import release_order, version_of
from runner.domain.case import Role
from runner.domain.cell_order import SortKey, cell_order_by_variant
from runner.domain.result import CaseInfo, Result, ResultSet, Verdict
from runner.judge.conclusion import Turn, has_failed, says_no, turn_at
from runner.judge.ranges import (
    TENSORFLOW,
    Boundary,
    Series,
    series_of,
    split_into_series,
    version_along,
)
from runner.reports.escaping import code, text
from runner.reports.phrases import failure_of
from runner.system.secret_evidence import on_equal_terms


class Kind(StrEnum):
    """The headings of the report, in their order."""

    FIXED = "Fixed"
    CAME_BACK = "Came back"
    BROKE = "Newly affected"
    FAILING = "Newly failing"
    CHANGED = "Other changes of verdict"
    EDITED = "Changed, but the case was edited"


class Difference(Struct, frozen=True):
    """One line of the report."""

    kind: Kind
    old: Result | None
    """The same cell, or for a newly tried version, the newest earlier one that answered."""
    new: Result
    along: str
    """The package in whose version the two cells differ, if they do."""


def changes(old: ResultSet, new: ResultSet) -> list[Difference]:
    """Returns the differences in the order of the report."""
    cases = {case.name: case for case in new.cases}
    old_results = _OldResults(old, cases)
    differences = []
    for result in new.results:
        if result.is_real and (difference := _difference(cases[result.case], result, old_results)):
            differences.append(difference)
    return sorted(differences, key=_report_order)


def render_changes(differences: Sequence[Difference]) -> str:
    """Returns Markdown with a section for each kind of difference."""
    if not differences:
        return "No verdict changed.\n"
    sections = []
    for kind in Kind:
        if lines := [_line(difference) for difference in differences if difference.kind is kind]:
            sections.append("\n".join([f"## {kind} ({len(lines)})\n", *lines]))
    return "\n\n".join(sections) + "\n"


class _OldResults:
    """The old set, indexed to find what a new result is compared with."""

    def __init__(self, old: ResultSet, cases: dict[str, CaseInfo]) -> None:
        self._by_cell = {
            (result.key, result.card): result for result in old.results if result.is_real
        }
        self._answers = [
            result for result in old.results if _is_an_answer(result, cases.get(result.case))
        ]
        self._series_along: dict[str, dict[Series, list[Result]]] = {}

    def in_same_cell(self, new: Result) -> Result | None:
        """Returns the old result of the same cell: from the same card, or else from none."""
        return self._by_cell.get((new.key, new.card)) or self._by_cell.get((new.key, ""))

    def earlier_answers(self, new: Result, package: str) -> list[Result]:
        """Returns the answers that differ from `new` only in an older `package`, oldest first."""
        version = version_along(package, new)
        if not version_of(version):
            return []  # A custom build comes after no release.
        if package not in self._series_along:
            self._series_along[package] = split_into_series(self._answers, package)
        series = self._series_along[package].get(series_of(new, package), [])
        return [
            old
            for old in series
            if release_order(version_along(package, old)) < release_order(version)
        ]

    def package_that_moved(self, new: Result) -> str:
        """Returns the first of TensorFlow and the pins for which an older version answered."""
        for package in (TENSORFLOW, *new.pins):
            if self.earlier_answers(new, package):
                return package
        return TENSORFLOW


def _difference(case: CaseInfo, new: Result, old_results: _OldResults) -> Difference | None:
    """Returns how a result differs from the old set, or None if that is not worth a line."""
    if old := old_results.in_same_cell(new):
        if (old.verdict, old.shows_bug) == (new.verdict, new.shows_bug):
            return None
        along = TENSORFLOW
        earlier = old_results.earlier_answers(new, along)
    else:
        along = old_results.package_that_moved(new)
        earlier = old_results.earlier_answers(new, along)
        old = earlier[-1] if earlier else None
        if not _is_news(case, old, new):
            return None
    seen_before = any(result.shows_bug for result in earlier)
    return Difference(_kind(case, old, new, seen_before), old, new, along)


def _is_an_answer(result: Result, case: CaseInfo | None) -> bool:
    """Says whether a result tells anything. For a script with no symptom, a failure does too."""
    if result.shows_bug or says_no(result) or result.has_no_symptom:
        return True
    return case is not None and case.symptom is None and has_failed(result)


def _is_news(case: CaseInfo, earlier: Result | None, new: Result) -> bool:
    """Says whether a newly tried cell is listed: it is, if it does otherwise than `earlier`.

    A test that fails is always listed, unless it failed in the same way before.
    """
    if not _is_an_answer(new, case):
        return False
    if earlier is None:
        return case.is_test and has_failed(new)
    if has_failed(earlier) and has_failed(new):
        # The two folders may have been written with different secrets hidden.
        earlier, new = on_equal_terms([earlier, new])
        return case.is_test and earlier.signature != new.signature
    return (bool(earlier.shows_bug), has_failed(earlier)) != (bool(new.shows_bug), has_failed(new))


def _kind(case: CaseInfo, old: Result | None, new: Result, seen_before: bool) -> Kind:
    """Chooses the heading. `seen_before` says that an earlier version showed the bug."""
    if old is None:
        return Kind.FAILING if has_failed(new) else Kind.EDITED
    # A test's hash covers its whole project, which is expected to change between two runs.
    if old.case_hash != new.case_hash and not case.is_test:
        return Kind.EDITED
    if old.has_no_symptom and has_failed(new):
        return Kind.FAILING
    if old.shows_bug and says_no(new) and turn_at(case, Boundary(old, new)) is Turn.FIXED:
        return Kind.FIXED
    if says_no(old) and new.shows_bug:
        return Kind.CAME_BACK if seen_before else Kind.BROKE
    return Kind.CHANGED


def _report_order(difference: Difference) -> SortKey:
    new = difference.new
    heading = list(Kind).index(difference.kind)
    return heading, new.case, new.script, cell_order_by_variant(new, new.card)


def _line(difference: Difference) -> str:
    """Returns a line such as "- bug, cpu eager, linux-x86_64: flaky -> reproduced on 2.9.3"."""
    old, new = difference.old, difference.new
    new_version = _version(new, difference.along)
    if old is None:
        change = f"{_verdict(new)} on {new_version} (newly tried)"
    elif (old_version := _version(old, difference.along)) == new_version:
        change = f"{_verdict(old)} -> {_verdict(new)} on {new_version}"
    else:
        change = f"{_verdict(old)} on {old_version} -> {_verdict(new)} on {new_version}"
        change += " (newly tried)"
    if difference.kind is Kind.FAILING and (failure := failure_of(new)):
        change += f": {code(failure)}"
    return f"- {_what_is_held(new, difference.along)}: {change}"


def _what_is_held(result: Result, along: str) -> str:
    """Names the case, and every axis of the cell but the version of the package `along`."""
    case = text(result.case)
    if result.script is Role.WORKAROUND:
        case += " (workaround)"
    held = series_of(result, along)
    target_and_mode = f"{result.target} {result.mode}"
    axes = (target_and_mode, result.platform, result.card, held.tensorflow, str(held.variant))
    return ", ".join([case, *(text(axis) for axis in axes if axis)])


def _version(result: Result, package: str) -> str:
    version = version_along(package, result)
    return text(version if package == TENSORFLOW else f"{package}=={version}")


def _verdict(result: Result) -> str:
    if result.verdict is Verdict.FLAKY and result.shows_bug:
        return f"flaky ({result.runs_reproduced} of {result.runs})"
    return result.verdict
