"""Renders what the script printed: whole outputs, and the lines in which two of them differ."""

from difflib import SequenceMatcher
from itertools import zip_longest

from msgspec.structs import replace

from runner.domain.axes import Cell, Mode, Target
from runner.domain.observation import Observation
from runner.domain.result import Result
from runner.judge import signatures
from runner.judge.conclusion import Conclusion, Status
from runner.reports.cell_names import setup_name
from runner.reports.columns import aligned_markdown
from runner.reports.escaping import code, fenced, text
from runner.reports.outputs import ends_of, output_blocks, output_lines
from runner.reports.phrases import counted, quoted, shortened
from runner.triage.comment.rows import Rows
from runner.triage.outcome import Outcome

_COMPARED_LINES = 8
_LONGEST_COMPARED_LINE = 160
_MOST_OUTPUTS = 5
_OUTPUT_LINES = 30
_LONGEST_LINE = 300


def side_by_side(outcome: Outcome, rows: Rows) -> str:
    """Returns a table of the lines that differ, where a reader must say which run is right."""
    sides = _sides_to_compare(outcome.conclusion, rows)
    runs = [outcome.observations[side.cell] for side in sides if side.cell in outcome.observations]
    if len(runs) < 2:
        return ""
    pairs = _differing_lines(_compared_lines(runs[0]), _compared_lines(runs[1]))
    if not pairs:
        return ""
    table = [[text(setup_name(side)) for side in sides]]
    for pair in pairs[:_COMPARED_LINES]:
        table.append([code(shortened(line, _LONGEST_COMPARED_LINE)) for line in pair])
    if len(pairs) > _COMPARED_LINES:
        table.append([f"and {counted(len(pairs) - _COMPARED_LINES, 'more line')}", ""])
    return aligned_markdown(table)


def outputs(outcome: Outcome, rows: Rows) -> str:
    """Returns the output of the few runs that tell most, each under a title."""
    cells = _one_of_each_behaviour(outcome, rows) if rows.groups else _around_the_sighting(outcome)
    blocks = [
        _titled_output(title, outcome.observations[cell])
        for title, cell in cells.items()
        if cell in outcome.observations
    ]
    return "\n\n".join(blocks[:_MOST_OUTPUTS])


def _sides_to_compare(conclusion: Conclusion, rows: Rows) -> list[Result]:
    """Returns the two results that a reader must choose between, or none if there is no need."""
    fate, ran = conclusion.fate, conclusion.main.ran
    if fate and fate.proof and fate.status is Status.CHANGED:
        return [fate.sighting, fate.proof]
    if conclusion.drift and conclusion.status is Status.CHANGED:
        return [conclusion.drift.start, conclusion.drift.other]
    if fate or conclusion.status is not Status.UNDECIDED or not ran:
        return []
    first = conclusion.own or ran[0]
    other_groups = [group for group in rows.groups if first not in group]
    return [first, other_groups[-1][-1] if other_groups else ran[-1]]


def _differing_lines(old: list[str], new: list[str]) -> list[tuple[str, str]]:
    pairs: list[tuple[str, str]] = []
    changes = SequenceMatcher(None, old, new).get_opcodes()
    for kind, old_start, old_end, new_start, new_end in changes:
        if kind != "equal":
            pairs += zip_longest(old[old_start:old_end], new[new_start:new_end], fillvalue="")
    return pairs


def _compared_lines(run: Observation) -> list[str]:
    error = signatures.quote(run) if run.exceptions else ""
    return [*_lines_before_the_error(run), error] if error else output_lines(run)


def _lines_before_the_error(run: Observation) -> list[str]:
    return output_lines(replace(run, exceptions=(), exit_code=0, signal=None))


def _one_of_each_behaviour(outcome: Outcome, rows: Rows) -> dict[str, Cell]:
    """Returns a cell for each different output, by its title."""
    grouped = [result for group in rows.groups for result in group]
    cells = {}
    for results, _lines in output_blocks(grouped, outcome.case.tolerance):
        first = results[0]
        cells[f"Group {rows.group_numbers[first.cell]}, on {setup_name(first)}"] = first.cell
    return cells


def _around_the_sighting(outcome: Outcome) -> dict[str, Cell]:
    """Returns the last sighting, its reference, and the first and the newest cell after it.

    If the bug was not seen, they are the reporter's set-up and the newest cell.
    """
    conclusion = outcome.conclusion
    if conclusion.fate:
        first, later = conclusion.fate.sighting, conclusion.fate.later
    else:
        results = conclusion.main.results or conclusion.results
        first, later = conclusion.own or results[0], results[-1:]
    cells = {f"On {setup_name(first)}": first.cell}
    reference = _reference_of(first)
    if reference and reference in outcome.observations:
        cells[f"On the reference, {reference}"] = reference
    for result in (*later[:1], *later[-1:]):
        if result.cell != reference:
            cells[f"On {setup_name(result)}"] = result.cell
    return cells


def _reference_of(result: Result) -> Cell | None:
    """Returns the cell that a measurement compared with. It names a mode, a target or a release."""
    if result.measurement is None:
        return None
    name = result.measurement.reference
    if name in list(Mode):
        return replace(result.cell, mode=Mode(name))
    if name in list(Target):
        return replace(result.cell, target=Target(name))
    return replace(result.cell, tensorflow=name)


def _titled_output(title: str, run: Observation) -> str:
    # A traceback ends with the error itself, which is then not shown twice.
    has_traceback = run.exceptions and run.traceback
    printed = _lines_before_the_error(run) if has_traceback else output_lines(run)
    lines = [*ends_of(printed, _OUTPUT_LINES), *ends_of(run.traceback.splitlines(), _OUTPUT_LINES)]
    if not lines:
        return f"{text(title)}, it runs to its end and prints nothing."
    fitting = [line if len(line) <= _LONGEST_LINE else quoted(line) for line in lines]
    return f"{text(title)}:\n\n" + fenced("\n".join(fitting))
