"""Puts into words what a script printed: whether its numbers change, and the output itself."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from runner.domain.observation import Observation
from runner.domain.printed import PLACEHOLDER, STDERR, Agreement, Printed
from runner.domain.result import Result, Verdict
from runner.domain.symptom import Tolerance
from runner.judge import errors
from runner.judge.references import name_left_out, name_rounding
from runner.judge.values.comparison import DEVICE, TIMINGS, VERSIONS
from runner.judge.values.groups import Contrast, Group, contrasts, group_by_behaviour
from runner.reports.phrases import counted

NameCells = Callable[[Sequence[Result]], str]
_MOST_CLAUSES = 4


def number_clauses(
    results: Sequence[Result], name_cells: NameCells, tolerance: Tolerance | None
) -> list[str]:
    """For results that ran to their end. Each clause goes on from "it", and a difference has both its sides named."""
    groups = group_by_behaviour(results, tolerance)
    if not groups:
        return []
    found = contrasts(groups, tolerance)
    different = [one for one in found if one.comparison.agreement is Agreement.DIFFERENT]
    doubtful = [one for one in found if one not in different]

    variants = {result.variant for result in results}

    def sides(contrast: Contrast, joint: str) -> str:
        """Where all are compared with one group, the first clause has named it."""
        is_named = all(one.references == groups[0].results for one in found) and len(variants) == 1
        reference = "" if is_named else f" {joint} {name_cells(contrast.references)}"
        return f"{name_cells(contrast.others)}{reference}: {contrast.comparison.detail}"

    clauses = [
        f"runs to its end on {name_cells(groups[0].results)}{_likeness(groups[0], tolerance)}"
    ]
    clauses += [f"differs on {sides(contrast, 'from')}" for contrast in different[:_MOST_CLAUSES]]
    if len(different) > _MOST_CLAUSES:
        clauses.append(f"differs in {counted(len(different) - _MOST_CLAUSES, 'more way')}")
    alike = [group for group in groups[1:] if len(group.results) > 1][:_MOST_CLAUSES]
    clauses += [
        f"agrees on {name_cells(group.results)}{_likeness(group, tolerance)}" for group in alike
    ]
    if doubtful:
        references = {id(result): result for contrast in doubtful for result in contrast.references}
        others = {id(result): result for contrast in doubtful for result in contrast.others}
        references = {
            key: result for key, result in references.items() if key not in others
        } or references
        joined = Contrast(list(references.values()), list(others.values()), doubtful[0].comparison)
        clauses.append(f"cannot tell on {sides(joined, 'against')}")
    return clauses


def output_blocks(
    results: Sequence[Result], tolerance: Tolerance | None
) -> list[tuple[list[Result], str]]:
    """The results for which the output of the first can be shown, each with a note on how the others differ from it.

    Cells that print their own versions agree, but each is shown with its own text.
    """
    blocks = []
    for group in group_by_behaviour(results, tolerance):
        by_names: dict[object, list[Result]] = defaultdict(list)
        for result in group.results:
            names = (
                result.values.cell_names
                if result.values and group.left_out & {VERSIONS, DEVICE}
                else {}
            )
            by_names[frozenset(names.values())].append(result)
        notes = [", equal but for rounding"] if group.rounding is not None else []
        notes += [", with other timings"] if TIMINGS in group.left_out else []
        blocks += [(alike, "".join(notes) if len(alike) > 1 else "") for alike in by_names.values()]
    return blocks


def output_lines(observation: Observation, values: Printed | None = None) -> list[str]:
    """What a person would want to see of a run: its output, less TensorFlow's logging, and how it ended."""
    lines = [
        line.rpartition("\r")[2]
        for line in observation.stdout.rstrip("\n").split("\n")
        if observation.stdout
    ]
    lines += _own_lines(observation.stderr, values or Printed())
    if observation.exceptions:
        error = observation.exceptions[0]
        lines += f"{error.name}: {error.message}".strip().splitlines()
    elif observation.fault:
        lines.append(f"No verdict: {observation.fault}.")
    elif not observation.ran_to_end:
        lines.append(errors.signature(observation))
    return [line for line in lines if not line.lstrip().startswith('File "<harness>')]


def ends_of(lines: Sequence[str], most: int) -> list[str]:
    if len(lines) <= most:
        return list(lines)
    return [
        *lines[: most // 2],
        f"[... {len(lines) - most} more lines ...]",
        *lines[-(most // 2) :],
    ]


def _own_lines(stderr: str, values: Printed) -> list[str]:
    """The script's own log reads like a library's, and only the record tells them apart."""
    own = set(errors.own_lines(stderr))
    logged = [one.text for one in values.prints if one.stream == STDERR and one.writer == "script"]
    starts = tuple(filter(None, {text.partition(PLACEHOLDER)[0].strip() for text in logged}))

    def is_own(line: str) -> bool:
        after_absl_prefix = line.partition("] ")[2]
        return line in own or line.startswith(starts) or after_absl_prefix.startswith(starts)

    return list(filter(is_own, stderr.splitlines()))


def _likeness(group: Group, tolerance: Tolerance | None) -> str:
    values = group.results[0].values
    if len(group.results) == 1 or group.results[0].verdict is not Verdict.COMPLETED:
        return ""
    left_out = name_left_out(group.left_out)
    if group.rounding is not None:
        return f", with values equal but for {name_rounding(group.rounding, group.tf32, tolerance)}{left_out}"
    return (
        f", and prints nothing{left_out}"
        if values and not values.prints
        else f", with identical output{left_out}"
    )
