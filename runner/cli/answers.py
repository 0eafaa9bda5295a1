"""What `run` prints when it is done."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

import click

from runner.domain.result import ResultSet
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
    """For a single case, `with_output` also shows what each release printed, and how to ask why they disagree.

    `source` is the shell words that name what was run, and `arguments` are the script's own.
    """
    lines = [""]
    is_single = with_output and len(results.cases) == 1
    for case in (case for case in case_reports(results) if case.results):
        if is_single:
            lines += _outputs(case, cache)
        said = [*case.answer.splitlines(), *(f"Cause: {cause}" for cause in case.confirmed_causes)]
        lines += [
            click.style(printable(case.info.name), bold=True),
            *(f"  {printable(line)}" for line in said),
        ]
        if is_single and not case.confirmed_causes and (pair := disagreement(case.conclusion)):
            command = why_command(
                source or shlex.quote(case.info.matrix or case.info.name), *pair, arguments
            )
            lines += ["", "To find the cause:", f"  {printable(command)}"]
    lines += map(printable, moved_requirements(results.results))
    counts = Counter(result.verdict for result in results.results).most_common()
    total = counted(len(results.results), "result")
    if reused := sum(result.reused for result in results.results):
        total += f" ({reused} reused)"
    lines += ["", f"{total}: {', '.join(f'{count} {verdict}' for verdict, count in counts)}."]
    click.echo("\n".join(lines), err=to_stderr)


def _outputs(case: CaseReport, cache: Cache) -> Iterator[str]:
    blocks = output_blocks(case.conclusion.results, case.info.tolerance)
    for results, note in blocks[:_MOST_OUTPUTS]:
        first = results[0]
        seen = whole_observation(cache, first)
        yield click.style(printable(f"{case.names.name_cells(results)}{note}"), fg="cyan")
        lines = ends_of(
            printable("\n".join(output_lines(seen, first.values))).splitlines() if seen else [],
            _LINES_OF_OUTPUT,
        )
        for line in lines or ["(no output)"]:
            yield f"  {line if len(line) <= _LONGEST_LINE else quoted(line)}".rstrip()
        yield ""
    if len(blocks) > _MOST_OUTPUTS:
        yield f"{counted(len(blocks) - _MOST_OUTPUTS, 'more output')}: see `tfmatrix show`.\n"
