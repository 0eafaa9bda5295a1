"""Says what columns of checks amount to: what is new on a machine, and each fault's releases."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from runner.domain.axes import Mode, Target, minor_of, version_of
from runner.domain.checks import CHECK_MODES, Check, CheckColumn, CheckStatus, Outcome


class Finding(NamedTuple):
    """The checks of one operation and aspect that have the same status, in one column."""

    status: CheckStatus
    checks: tuple[Check, ...]
    """The plainest comes first."""
    outcome: Outcome
    """That of the first."""

    @property
    def first(self) -> Check:
        return self.checks[0]

    @property
    def modes(self) -> list[Mode]:
        return [mode for mode in CHECK_MODES if any(check.mode is mode for check in self.checks)]


class Judged(NamedTuple):
    """A column, held against the published table."""

    column: CheckColumn
    control: CheckColumn | None
    """The published column of the same minor release on the CPU."""
    new: list[Finding]
    """The faults that it does not show. Those that are right there come first."""
    known: list[Finding]
    unserved: list[Finding]
    """What fell back to the CPU, or is right there and has no kernel on this GPU."""
    unanswered: list[Finding]
    """All that is `missing` or `undecided`."""


class History(NamedTuple):
    """One operation, aspect and status over the releases of one series."""

    newest: Finding
    ranges: list[tuple[str, str]]
    """The first and the last release of each unbroken stretch."""
    modes: list[Mode]
    is_in_the_last: bool
    """Whether the newest release that was checked has it."""
    is_checked_on_all: bool
    """False if some release has made none of these checks, as when it had only the quick set."""


def control_for(column: CheckColumn, published: Iterable[CheckColumn]) -> CheckColumn | None:
    """Returns the published column on the CPU for the same release, or else the same minor."""
    version = version_of(column.tensorflow)
    candidates = []
    for other in published:
        theirs = version_of(other.tensorflow)
        is_plain = other.target is Target.CPU and not (other.variant or other.is_emulated)
        is_same_minor = version and theirs and minor_of(version) == minor_of(theirs)
        # Another back end of Keras does not use TensorFlow, so the release means nothing to it.
        is_alike = is_same_minor or column.backend != "tensorflow"
        if is_plain and is_alike and other.backend == column.backend:
            candidates.append(other)
    return max(
        candidates, key=lambda one: (one.tensorflow == column.tensorflow, one.key), default=None
    )


def judge_column(column: CheckColumn, published: Iterable[CheckColumn]) -> Judged:
    control = control_for(column, published)
    theirs = control.by_check() if control else {}
    right_there, unknown, known, unserved = [], [], [], []
    ours = column.by_check()
    for check, outcome in ours.items():
        there = theirs[check].status if check in theirs else None
        if there is None and _is_published_in_another_mode(check, ours, theirs):
            there = outcome.status
        if outcome.status.is_fault and there is CheckStatus.RIGHT:
            right_there.append((check, outcome))
        elif outcome.status.is_fault and there is not outcome.status:
            unknown.append((check, outcome))
        elif outcome.status.is_fault:
            known.append((check, outcome))
        has_no_kernel = outcome.status is CheckStatus.MISSING and there is CheckStatus.RIGHT
        if outcome.fell_back or (has_no_kernel and column.target is not Target.CPU):
            unserved.append((check, outcome))
    new = findings(right_there) + findings(unknown)
    open_statuses = (CheckStatus.MISSING, CheckStatus.UNDECIDED)
    unanswered = findings(pair for pair in ours.items() if pair[1].status in open_statuses)
    return Judged(column, control, new, findings(known), findings(unserved), unanswered)


def _is_published_in_another_mode(
    check: Check, ours: Mapping[Check, Outcome], theirs: Mapping[Check, Outcome]
) -> bool:
    """Says whether the same call has this fault in another mode, both here and in the table.

    The quick set, which is all that the table has for most releases, leaves out some modes.
    """
    status = ours[check].status
    for mode in CHECK_MODES:
        twin = check._replace(mode=mode)
        if twin in theirs and theirs[twin].status is status:
            return status.is_fault and (twin not in ours or ours[twin].status is status)
    return False


def findings(outcomes: Iterable[tuple[Check, Outcome]]) -> list[Finding]:
    """Groups checks by status, operation and aspect. Wrong values come first."""
    groups = defaultdict(list)
    for check, outcome in sorted(outcomes, key=lambda pair: _plainness(pair[0])):
        is_derivative = check.aspect != "value"
        groups[outcome.status.rank, is_derivative, check.operation, check.aspect].append(
            (check, outcome)
        )
    found = []
    for _, pairs in sorted(groups.items()):
        outcome = pairs[0][1]
        found.append(Finding(outcome.status, tuple(check for check, _ in pairs), outcome))
    return found


def right_instead(column: CheckColumn, finding: Finding) -> list[Mode]:
    """Returns the modes in which each of a finding's checks is right in the same column."""
    outcomes = dict(column.of_operation(finding.first.operation))
    modes = []
    for mode in CHECK_MODES:
        there = [outcomes.get(check._replace(mode=mode)) for check in finding.checks]
        if all(one and one.status is CheckStatus.RIGHT for one in there):
            modes.append(mode)
    return modes


def series_of(columns: Iterable[CheckColumn]) -> list[list[CheckColumn]]:
    """Groups the columns that differ in their release alone, each oldest first."""
    series = defaultdict(list)
    for column in sorted(columns, key=lambda one: one.key):
        series[column.setting].append(column)
    return list(series.values())


def histories(
    series: Sequence[CheckColumn], operation: str, statuses: Sequence[CheckStatus]
) -> list[History]:
    """Folds an operation's findings into ranges of the releases that checked it."""
    columns = [column for column in series if operation in column.checks]
    by_kind: dict[tuple[int, str], dict[int, Finding]] = defaultdict(dict)
    for place, column in enumerate(columns):
        chosen = [pair for pair in column.of_operation(operation) if pair[1].status in statuses]
        for finding in findings(chosen):
            by_kind[finding.status.rank, finding.first.aspect][place] = finding
    found = []
    for kind in sorted(by_kind, key=lambda kind: (kind[0], kind[1] != "value", kind[1])):
        by_place = by_kind[kind]
        ranges = []
        for has_it, places in groupby(range(len(columns)), key=by_place.__contains__):
            stretch = [columns[place].tensorflow for place in places]
            if has_it:
                ranges.append((stretch[0], stretch[-1]))
        newest = by_place[max(by_place)]
        modes = {mode for finding in by_place.values() for mode in finding.modes}
        in_order = [mode for mode in CHECK_MODES if mode in modes]
        checks = {check for finding in by_place.values() for check in finding.checks}
        is_checked_on_all = all(_has_any(column, checks) for column in columns)
        is_in_the_last = len(columns) - 1 in by_place
        found.append(History(newest, ranges, in_order, is_in_the_last, is_checked_on_all))
    return found


def _has_any(column: CheckColumn, checks: set[Check]) -> bool:
    """Says whether a column has made one of the checks, which are all of one operation."""
    operation = next(iter(checks)).operation
    return any(check in checks for check, _ in column.of_operation(operation))


def _plainness(check: Check) -> tuple[object, ...]:
    is_unusual = not check.sample.endswith("small")
    return check.dtype != "float32", is_unusual, check.sample, CHECK_MODES.index(check.mode)
