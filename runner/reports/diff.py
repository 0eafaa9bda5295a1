"""What changed from one set of results to another."""

from collections.abc import Sequence
from enum import StrEnum
from functools import cache

from msgspec import Struct

from runner.domain.axes import release_order, variant_order, version_of
from runner.domain.case import Role
from runner.domain.result import CaseInfo, Result, ResultSet, Verdict
from runner.judge.conclusion import Turn, has_failed, says_no, turn_at
from runner.judge.ranges import TENSORFLOW, Boundary, series_of, split_into_series, version_along
from runner.reports.escaping import code, text
from runner.reports.phrases import failure_of


class Kind(StrEnum):
    """In the order of the report. Each value is a heading."""

    FIXED = "Fixed"
    CAME_BACK = "Came back"
    BROKE = "Newly affected"
    FAILING = "Newly failing"
    CHANGED = "Other changes of verdict"
    EDITED = "Changed, but the case was edited"


class Difference(Struct, frozen=True):
    kind: Kind
    old: Result | None
    """The same cell, or for a version that is new, the newest earlier version that answered, if there is one."""
    new: Result
    along: str
    """The package in whose version the two cells differ, if they do."""


def changes(old: ResultSet, new: ResultSet) -> list[Difference]:
    cases = {case.name: case for case in new.cases}
    before = {(result.key, result.card): result for result in old.results if result.is_real}
    answered = [result for result in old.results if _is_an_answer(result, cases.get(result.case))]
    series_along = cache(lambda package: split_into_series(answered, package))

    def earlier_answers(result: Result, package: str) -> list[Result]:
        version = version_along(package, result)
        series = (
            series_along(package).get(series_of(result, package), []) if version_of(version) else []
        )
        return [
            one
            for one in series
            if release_order(version_along(package, one)) < release_order(version)
        ]

    found = []
    for result in (result for result in new.results if result.is_real):
        case, along = cases[result.case], TENSORFLOW
        if previous := before.get((result.key, result.card)) or before.get((result.key, "")):
            differs = (previous.verdict, previous.shows_bug) != (result.verdict, result.shows_bug)
        else:
            along = next(
                (axis for axis in (TENSORFLOW, *result.pins) if earlier_answers(result, axis)),
                along,
            )
            previous = next(reversed(earlier_answers(result, along)), None)
            differs = _is_news(case, previous, result)
        if differs:
            seen_before = any(one.shows_bug for one in earlier_answers(result, along))
            found.append(
                Difference(_kind(case, previous, result, seen_before), previous, result, along)
            )
    return sorted(found, key=_order)


def render_changes(changes: Sequence[Difference]) -> str:
    if not changes:
        return "No verdict changed.\n"
    blocks = []
    for kind in Kind:
        if lines := [_line(change) for change in changes if change.kind is kind]:
            blocks.append("\n".join([f"## {kind} ({len(lines)})\n", *lines]))
    return "\n\n".join(blocks) + "\n"


def _is_an_answer(result: Result, case: CaseInfo | None) -> bool:
    """A test, or a script with no symptom, answers by running to its end or by failing."""
    if result.shows_bug or says_no(result) or result.has_no_symptom:
        return True
    return case is not None and case.symptom is None and has_failed(result)


def _is_news(case: CaseInfo, earlier: Result | None, new: Result) -> bool:
    """Whether a cell that is newly tried is listed. A test that fails is, unless it failed in the same way before."""
    if not _is_an_answer(new, case):
        return False
    if earlier is None:
        return case.is_test and has_failed(new)
    if has_failed(earlier) and has_failed(new):
        return case.is_test and earlier.signature != new.signature
    return (bool(earlier.shows_bug), has_failed(earlier)) != (bool(new.shows_bug), has_failed(new))


def _kind(case: CaseInfo, old: Result | None, new: Result, seen_before: bool) -> Kind:
    if has_failed(new) and (
        old is None or (old.has_no_symptom and (case.is_test or old.case_hash == new.case_hash))
    ):
        return Kind.FAILING
    if old is None or (old.case_hash != new.case_hash and not case.is_test):
        return Kind.EDITED
    if old.shows_bug and says_no(new) and turn_at(case, Boundary(old, new)) is Turn.FIXED:
        return Kind.FIXED
    if says_no(old) and new.shows_bug:
        return Kind.CAME_BACK if seen_before else Kind.BROKE
    return Kind.CHANGED


def _order(change: Difference) -> tuple[object, ...]:
    new = change.new
    cell = (
        variant_order(new.variant),
        release_order(new.tensorflow),
        new.target,
        new.platform,
        new.card,
        new.mode,
    )
    return list(Kind).index(change.kind), new.case, new.script, *cell


def _line(change: Difference) -> str:
    old, new = change.old, change.new
    held = series_of(new, change.along)
    script = " (workaround)" if new.script is Role.WORKAROUND else ""
    cell = (f"{new.target} {new.mode}", new.platform, new.card, held.tensorflow, str(held.variant))
    where = ", ".join([text(new.case) + script, *map(text, filter(None, cell))])
    package = "" if change.along == TENSORFLOW else f"{change.along}=="
    now = text(package + version_along(change.along, new))
    was = text(package + version_along(change.along, old)) if old else ""
    failure = (
        f": {code(failure_of(new))}" if change.kind is Kind.FAILING and failure_of(new) else ""
    )
    if old and was == now:
        return f"- {where}: {_verdict(old)} -> {_verdict(new)} on {now}{failure}"
    earlier = f"{_verdict(old)} on {was} -> " if old else ""
    return f"- {where}: {earlier}{_verdict(new)} on {now} (newly tried){failure}"


def _verdict(result: Result) -> str:
    if result.verdict is Verdict.FLAKY and result.shows_bug:
        return f"flaky ({result.runs_reproduced} of {result.runs})"
    return result.verdict
