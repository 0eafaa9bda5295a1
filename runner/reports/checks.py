"""Puts checks into words: the answer of `check`, the lines of `find`, and the table's section."""

from collections import Counter
from collections.abc import Sequence

from runner.domain.axes import Mode, Target
from runner.domain.checks import FAULTS, OWN_PYTHON, CheckColumn, CheckStatus
from runner.domain.result import CaseInfo
from runner.judge.checks import (
    Finding,
    History,
    Judged,
    findings,
    histories,
    right_instead,
    series_of,
)
from runner.reports import escaping
from runner.reports.phrases import counted, listing, lowered

_MOST_FINDINGS = 25
_MOST_NAMES = 12
_ASPECTS = {
    "value": "value",
    "gradient": "gradient",
    "forward": "forward-mode derivative",
    "second": "second derivative",
}
_PREDICATES = {
    CheckStatus.WRONG: "is wrong",
    CheckStatus.FAILS: "raises an error",
    CheckStatus.MISSING: "is missing",
    CheckStatus.UNDECIDED: "cannot be judged",
    CheckStatus.RIGHT: "is right",
}
_TARGETS = {Target.CPU: "CPU", Target.CUDA: "CUDA", Target.METAL: "Metal"}


def name_target(target: Target) -> str:
    return _TARGETS[target]


def name_setting(column: CheckColumn) -> str:
    """Names all that tells a column apart but its release, such as "CUDA (T4), linux-x86_64"."""
    hardware = name_target(column.target) + (f" ({column.card})" if column.card else "")
    words = [hardware, column.platform + (" (emulated)" if column.is_emulated else "")]
    if column.backend != "tensorflow":
        words.append(f"Keras on {column.backend}")
    if column.variant:
        words.append("as installed by its user" if column.variant == OWN_PYTHON else column.variant)
    return ", ".join(words)


def name_column(column: CheckColumn) -> str:
    version = column.packages.get(column.backend, "")
    is_tensorflow = column.backend == "tensorflow"
    software = f"TensorFlow {column.tensorflow}" if is_tensorflow else f"{column.backend} {version}"
    return f"{software}, {name_setting(column)}"


def totals(column: CheckColumn) -> str:
    counts = _counts(column)
    parts = [f"{counts[status]:,} {status}" for status in CheckStatus if counts[status]]
    return f"{counts.total():,} checks: {', '.join(parts)}"


def answer_lines(judged: Judged, cases: Sequence[CaseInfo], *, in_full: bool) -> list[str]:
    """Returns the answer for one column. `in_full` also spells out what is published or missing."""
    column, control = judged.column, judged.control
    lines = [name_column(column)]
    table = f"the published table for {control.tensorflow} on the CPU" if control else ""
    if judged.new:
        new = counted(len(judged.new), "fault")
        unchecked = _never_made_in(control, judged.new) if control else judged.new
        is_comparable = len(unchecked) < len(judged.new)
        opening = f"{new} here, and not in {table}:" if is_comparable else f"{new}:"
        lines += [f"  {opening}", *_finding_lines(column, judged.new, cases)]
        if control and unchecked:
            names = _names(unchecked)
            lines.append(f"  The table lacks those checks of {names}, so any machine may do this.")
    elif judged.known:
        lines.append(f"  Nothing is wrong here that {table} does not show too.")
    elif _counts(column)[CheckStatus.RIGHT]:
        lines.append("  No check is wrong or fails.")
    else:
        lines.append("  None of these checks could be judged.")
    if judged.known and in_full:
        lines += ["  As published:", *_finding_lines(column, judged.known, cases)]
    elif judged.known:
        lines.append(f"  Wrong or failing, as published: {_names(judged.known)}.")
    if judged.unserved:
        lines.append(f"  No kernel on this GPU, or computed on the CPU: {_names(judged.unserved)}.")
    if in_full and judged.unanswered:
        lines += ["  Not judged:", *_finding_lines(column, judged.unanswered, ())]
    if not control:
        lines.append("  The published table has no column to compare this with.")
    return [*lines, f"  {totals(column)}."]


def _never_made_in(control: CheckColumn, found: Sequence[Finding]) -> list[Finding]:
    made = control.by_check().keys()
    return [finding for finding in found if made.isdisjoint(finding.checks)]


def _finding_lines(
    column: CheckColumn, found: Sequence[Finding], cases: Sequence[CaseInfo]
) -> list[str]:
    lines = []
    for finding in found[:_MOST_FINDINGS]:
        lines.append(f"    {finding.first.operation}: {lowered(headline(finding))}")
        lines.append(f"      {example(finding)}")
        if finding.status.is_fault:
            lines += [f"      {line}" for line in _workarounds(column, finding, cases)]
    if rest := found[_MOST_FINDINGS:]:
        lines.append(f"    And {len(rest)} more: {_names(rest)}.")
    return lines


def _workarounds(column: CheckColumn, finding: Finding, cases: Sequence[CaseInfo]) -> list[str]:
    """Offers what was right in the same run, and the published cases on that operation."""
    ways = []
    if modes := right_instead(column, finding):
        ways.append(f"in {_modes(modes)}")
    if finding.outcome.right_on_cpu:
        ways.append('under `with tf.device("/CPU:0")`')
    lines = [f"Workaround: it is right here {listing(ways)}."] if ways else []
    for case in cases:
        is_for_this_hardware = case.reported_on in (None, column.target)
        if finding.first.operation in case.operations and is_for_this_hardware:
            lines.append(f"See also `tfmatrix find {case.name}`: {case.title}.")
    return lines


def headline(finding: Finding) -> str:
    return f"{_what(finding)} in {_modes(finding.modes)}."


def _what(finding: Finding) -> str:
    aspect = finding.first.aspect
    return f"Its {_ASPECTS.get(aspect, aspect)} {_PREDICATES[finding.status]}"


def example(finding: Finding) -> str:
    check = finding.first
    return f"{check.operation}{check.sample}, {check.dtype}: {finding.outcome.reason}"


def _modes(modes: Sequence[Mode]) -> str:
    return f"{listing(modes)} mode"


def _names(found: Sequence[Finding]) -> str:
    names = list(dict.fromkeys(finding.first.operation for finding in found))
    rest = len(names) - _MOST_NAMES
    return listing([*names[:_MOST_NAMES], f"{rest} more"] if rest > 0 else names)


def _counts(column: CheckColumn) -> Counter[CheckStatus]:
    counts: Counter[CheckStatus] = Counter()
    for place, count in Counter(column.places()).items():
        counts[column.outcomes[place].status] += count
    return counts


def name_ranges(history: History) -> str:
    stretches = [first if first == last else f"{first} to {last}" for first, last in history.ranges]
    return ", ".join(stretches) + ("" if history.is_checked_on_all else " (not checked on all)")


def history_lines(columns: Sequence[CheckColumn], operation: str) -> list[str]:
    """Says what the checks know of an operation, for each kind of hardware that checked it."""
    lines = []
    for series in series_of(column for column in columns if operation in column.checks):
        found = histories(series, operation, FAULTS)
        span = " to ".join(dict.fromkeys([series[0].tensorflow, series[-1].tensorflow]))
        where = f"{name_setting(series[0])}, checked on {span}"
        lines.append(f"{where}:" if found else f"{where}: no check is wrong or fails.")
        for history in found:
            what = _what(history.newest)
            lines.append(f"  {what} on {name_ranges(history)}, in {_modes(history.modes)}.")
            lines.append(f"    {example(history.newest)}")
        for history in histories(series[-1:], operation, [CheckStatus.MISSING]):
            if history.newest.first.dtype == "float32":
                where = f"on {name_ranges(history)}, in {_modes(history.modes)}"
                lines.append(f"  {_what(history.newest)} {where}: {history.newest.outcome.reason}")
    return lines


def mode_summary(columns: Sequence[CheckColumn], word: str) -> str:
    """For a mode's name, lists what goes wrong in it alone on the newest release. Otherwise ""."""
    if word not in (Mode.GRAPH, Mode.XLA) or not columns:
        return ""
    column = series_of(columns)[0][-1]
    outcomes = column.by_check()
    faults, lacking = [], []
    for check, outcome in outcomes.items():
        eagerly = outcomes.get(check._replace(mode=Mode.EAGER))
        if check.mode == word and eagerly and eagerly.status is CheckStatus.RIGHT:
            if outcome.status.is_fault:
                faults.append((check, outcome))
            elif outcome.status is CheckStatus.MISSING and check.dtype == "float32":
                lacking.append((check, outcome))
    lines = [f"Right eagerly and not in {word} mode, on {name_column(column)}:"]
    for title, pairs in (("Wrong or failing", faults), ("Missing", lacking)):
        lines.append(f"  {title}: {_names(findings(pairs)) if pairs else 'nothing'}.")
    return "\n".join(lines)


def check_sections(columns: Sequence[CheckColumn]) -> list[str]:
    """Returns the Markdown: how much was checked, and then each fault with its releases."""
    sections = ["# Checks of operations"]
    for series in series_of(columns):
        rows = [escaping.table_head(["Release", *(status.capitalize() for status in CheckStatus)])]
        for column in series:
            counts = _counts(column)
            numbers = [f"{counts[status]:,}" for status in CheckStatus]
            rows.append(escaping.table_row([escaping.text(column.tensorflow), *numbers]))
        sections += [f"## {escaping.text(name_setting(series[0]))}", "\n".join(rows)]
        operations = sorted({name for column in series for name in column.faulty_operations()})
        found = [one for name in operations for one in histories(series, name, FAULTS)]
        found.sort(key=lambda one: (not one.is_in_the_last, one.newest.status.rank))
        if found:
            head = escaping.table_head(["Operation", "What", "Releases", "Modes", "Example"])
            sections.append("\n".join([head, *map(_history_row, found)]))
    return sections


def _history_row(history: History) -> str:
    check, outcome = history.newest.first, history.newest.outcome
    mark = "❌ wrong" if outcome.status is CheckStatus.WRONG else "💥 error in the"
    sample = escaping.code(f"{check.sample}, {check.dtype}")
    return escaping.table_row(
        [
            escaping.code(check.operation),
            f"{mark} {escaping.text(_ASPECTS.get(check.aspect, check.aspect))}",
            escaping.text(name_ranges(history)),
            ", ".join(history.modes),
            f"{sample} {escaping.text(outcome.reason)}",
        ]
    )
