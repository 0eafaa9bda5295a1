"""Prints what `run` says when it is done: the outputs, an answer for each case, and the totals."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

import click

from runner.domain.result import Result, ResultSet
from runner.judge.conclusion import disagreement
from runner.lab.whole_output import whole_observation
from runner.reports.cases import CaseReport, case_reports
from runner.reports.commands import why_command
from runner.reports.history import moved_requirements
from runner.reports.outputs import ends_of, output_blocks, output_lines
from runner.reports.phrases import counted, quoted
from runner.system.cache import Cache
from runner.system.text import printable

_LINES_OF_OUTPUT = 20
_MOST_OUTPUTS = 12
_LONGEST_LINE = 300


def print_answers(
    results: ResultSet,
    cache: Cache,
    with_output: bool,
    to_stderr: bool,
    source: str = "",
    arguments: Sequence[str] = (),
) -> None:
    """Prints an answer for each case, and the totals.

    For a single case, `with_output` also shows what each release printed, and the `why` command
    for cells that disagree. `source` is the shell words that name what was run in that command,
    and `arguments` are the script's own.
    """
    in_detail = with_output and len(results.cases) == 1
    lines = [""]
    for case in case_reports(results):
        if not case.results:
            continue
        if in_detail:
            lines += _outputs(case, cache)
        lines += _answer(case)
        if in_detail:
            lines += _how_to_ask_why(case, source, arguments)
    lines += map(printable, moved_requirements(results.results))
    lines += ["", _totals(results.results)]
    click.echo("\n".join(lines), err=to_stderr)


def _outputs(case: CaseReport, cache: Cache) -> Iterator[str]:
    """Yields each different output once, under the names of the cells that gave it."""
    blocks = output_blocks(case.conclusion.results, case.info.tolerance)
    for alike, note in blocks[:_MOST_OUTPUTS]:
        yield click.style(printable(case.names.name_cells(alike) + note), fg="cyan")
        for line in _shortened_output(alike[0], cache) or ["(no output)"]:
            yield f"  {line}".rstrip()
        yield ""
    if len(blocks) > _MOST_OUTPUTS:
        yield f"{counted(len(blocks) - _MOST_OUTPUTS, 'more output')}: see `tfmatrix show`.\n"


def _shortened_output(result: Result, cache: Cache) -> list[str]:
    run = whole_observation(cache, result)
    if run is None:
        return []
    lines = printable("\n".join(output_lines(run, result.values))).splitlines()
    return [
        line if len(line) <= _LONGEST_LINE else quoted(line)
        for line in ends_of(lines, _LINES_OF_OUTPUT)
    ]


def _answer(case: CaseReport) -> Iterator[str]:
    yield click.style(printable(case.info.name), bold=True)
    for line in case.answer.splitlines():
        yield f"  {printable(line)}"
    for cause in case.confirmed_causes:
        yield f"  Cause: {printable(cause)}"


def _how_to_ask_why(case: CaseReport, source: str, arguments: Sequence[str]) -> list[str]:
    """Returns the lines that offer `why`, if two cells disagree and no cause is known yet."""
    pair = None if case.confirmed_causes else disagreement(case.conclusion)
    if pair is None:
        return []
    source = source or shlex.quote(case.info.matrix or case.info.name)
    return ["", "To find the cause:", f"  {printable(why_command(source, *pair, arguments))}"]


def _totals(results: Sequence[Result]) -> str:
    """Returns a line such as "3 results (1 reused): 2 reproduced, 1 not-run."."""
    total = counted(len(results), "result")
    if reused := sum(result.reused for result in results):
        total += f" ({reused} reused)"
    counts = Counter(result.verdict for result in results).most_common()
    tally = ", ".join(f"{count} {verdict}" for verdict, count in counts)
    return f"{total}: {tally}."
