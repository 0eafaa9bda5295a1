"""What changed from one set of results to another."""

from collections.abc import Sequence
from enum import StrEnum
from functools import cache

from msgspec import Struct

from runner.judge.boundaries import TENSORFLOW, version_along
from runner.judge.ranges import series_of, split_into_series
from runner.model.axes import release_order, variant_order, version_of
from runner.model.case import Role
from runner.model.result import Result, ResultSet, Verdict
from runner.reports.escaping import text


class Kind(StrEnum):
    """In the order of the report. Each value is a heading."""

    FIXED = "Fixed"
    CAME_BACK = "Came back"
    BROKE = "Newly affected"
    CHANGED = "Other changes of verdict"
    EDITED = "Changed, but the case was edited"


class Change(Struct, frozen=True):
    kind: Kind
    old: Result
    """The same cell, or for a version that is new, the newest earlier version that answered."""
    new: Result
    along: str
    """The package in whose version the two cells differ, if they do."""


def changes(old: ResultSet, new: ResultSet) -> list[Change]:
    before = {result.key: result for result in old.results if result.is_real}
    answered = [result for result in old.results if result.shows_bug is not None]
    series_along = cache(lambda package: split_into_series(answered, package))

    def earlier_answers(result: Result, package: str) -> list[Result]:
        version = version_along(package, result)
        series = series_along(package).get(series_of(result, package), []) if version_of(version) else []
        return [one for one in series if release_order(version_along(package, one)) < release_order(version)]

    found = []
    for result in (result for result in new.results if result.is_real):
        along = TENSORFLOW
        if previous := before.get(result.key):
            if previous.verdict is result.verdict and previous.shows_bug == result.shows_bug:
                continue
        else:
            along = next((axis for axis in (TENSORFLOW, *result.pins) if earlier_answers(result, axis)), along)
            previous = next(reversed(earlier_answers(result, along)), None)
            if not previous or result.shows_bug in (None, previous.shows_bug):
                continue
        seen_before = any(one.shows_bug for one in earlier_answers(result, along))
        found.append(Change(_kind(previous, result, seen_before), previous, result, along))
    return sorted(found, key=_order)


def render_changes(changes: Sequence[Change]) -> str:
    if not changes:
        return "No verdict changed.\n"
    blocks = []
    for kind in Kind:
        if lines := [_line(change) for change in changes if change.kind is kind]:
            blocks.append("\n".join([f"## {kind} ({len(lines)})\n", *lines]))
    return "\n\n".join(blocks) + "\n"


def _kind(old: Result, new: Result, seen_before: bool) -> Kind:
    if old.case_hash != new.case_hash:
        return Kind.EDITED
    if (old.verdict, new.verdict) == (Verdict.REPRODUCED, Verdict.NOT_REPRODUCED):
        return Kind.FIXED
    if old.shows_bug is False and new.shows_bug:
        return Kind.CAME_BACK if seen_before else Kind.BROKE
    return Kind.CHANGED


def _order(change: Change) -> tuple[object, ...]:
    new = change.new
    cell = variant_order(new.variant), release_order(new.tensorflow), new.target, new.platform, new.mode
    return list(Kind).index(change.kind), new.case, new.script, *cell


def _line(change: Change) -> str:
    old, new = change.old, change.new
    held = series_of(new, change.along)
    script = " (workaround)" if new.script is Role.WORKAROUND else ""
    cell = (f"{new.target} {new.mode}", new.platform, held.tensorflow, str(held.variant))
    where = ", ".join([text(new.case) + script, *map(text, filter(None, cell))])
    package = "" if change.along == TENSORFLOW else f"{change.along}=="
    was, now = (text(package + version_along(change.along, result)) for result in (old, new))
    if was == now:
        return f"- {where}: {_verdict(old)} -> {_verdict(new)} on {now}"
    return f"- {where}: {_verdict(old)} on {was} -> {_verdict(new)} on {now} (newly tried)"


def _verdict(result: Result) -> str:
    if result.verdict is Verdict.FLAKY and result.shows_bug:
        return f"flaky ({result.runs_reproduced} of {result.runs})"
    return result.verdict
