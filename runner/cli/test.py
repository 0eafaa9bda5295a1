"""`tfmatrix test`."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

import click
from msgspec.structs import replace

from runner.cli import folders
from runner.cli import options as shared
from runner.cli.endings import check_requirements_were_met, exit_status
from runner.cli.loading import nearby_matrix
from runner.cli.opening import Command, open_command
from runner.cli.status import ExitStatus
from runner.domain.axes import Cell
from runner.domain.errors import InputError
from runner.domain.events import Answered, Began
from runner.domain.result import Result, Verdict
from runner.domain.run import Options
from runner.judge.conclusion import has_failed
from runner.lab.computer import WhoseCode
from runner.matrix.config import Given, Selection
from runner.reports.commands import why_command
from runner.reports.history import moved_requirements
from runner.reports.phrases import counted, shortened
from runner.reports.suite import SUITE_FILES, SuiteGrid, was_left_out
from runner.store import files
from runner.store.folder import ResultFolder
from runner.store.merge import suite_results
from runner.suite.hints import hint_for_options, hints_for
from runner.suite.project import Project
from runner.suite.running import never_started, suite_results_in
from runner.system.text import printable

_MOST_CAUSES = 10


@click.command("test")
@click.argument("arguments", nargs=-1, metavar="[-- PYTEST-ARGS]")
@shared.axis_options
@shared.script_options
@click.option(
    "--out", type=click.Path(path_type=Path), default=folders.FOR_TESTS, show_default=True
)
@shared.engine_options
@shared.json_option
def command(
    arguments: tuple[str, ...],
    filters: Selection,
    given: Given,
    out: Path,
    options: Options,
    as_json: bool,
) -> ExitStatus:
    """Run a project's pytest suite on each release of --tf (by default `latest`). Exit 1 if a test failed.

    The project, by default this folder, is built from its checkout, and its dependencies are taken as of each
    release's day. What follows `--` goes to pytest, which runs in the project's folder. --timeout is for each test.
    """
    opened = open_command(
        WhoseCode.USERS,
        options,
        replace(given, args=arguments),
        nearby_matrix(),
        for_tests=True,
        results=out,
    )
    cells, latest = opened.planner.cells(filters), opened.latest
    folder = opened.open_results(out)
    folder.writer.check(*SUITE_FILES)
    results: list[Result] = []
    try:
        for found in _results_of_each(cells, opened, folder):
            results += found
    finally:
        if has_table := any(result.runs and not never_started(result) for result in results):
            folder.add_tests(results, latest)
            opened.publish(folder)
    _check_something_ran(results, opened.surroundings.project)
    if as_json:
        click.echo(files.encode(suite_results(results, latest)), nl=False)
    lines = list(_summary(results, hints_for(results, opened.surroundings.project)))
    if pair := SuiteGrid(results).first_disagreement():
        test = shlex.join([pair[0].case, *given.options()])
        lines.append(f"To find the cause: {why_command(test, pair[0].cell, pair[1].cell)}")
    if has_table:
        lines.append(f"Table: {out / 'README.md'}")
    click.echo(printable("\n".join(lines)), err=as_json)
    if any(map(has_failed, results)):
        return ExitStatus.TESTS_FAILED
    return (
        ExitStatus.INCOMPLETE
        if any(map(was_left_out, results))
        else exit_status(results, filters.targets)
    )


def _results_of_each(
    cells: Sequence[Cell], opened: Command, folder: ResultFolder
) -> Iterator[list[Result]]:
    suite = opened.surroundings.suite()
    with opened.lab() as lab:
        lab.emit(Began(len(cells)))
        for found in lab.as_finished(lambda cell: suite_results_in(lab, suite, cell), cells):
            if found:
                yield found
                lab.save_environments(folder, found)
                grid = SuiteGrid(found)
                lab.emit(Answered(f"{grid.label(found[0].cell)}: {grid.totals(found[0].cell)}"))


def _check_something_ran(results: Sequence[Result], project: Project | None) -> None:
    tried = [result for result in results if result.runs]
    if tried and all(map(never_started, tried)):
        reason = tried[-1].reason.rstrip(".")
        hint = (
            hint_for_options(reason, project)
            or "Check the project's settings, and what follows `--`."
        )
        raise InputError(reason[0].lower() + reason[1:], hint=hint)
    check_requirements_were_met(results)
    if all(not result.runs and result.verdict is Verdict.UNSUPPORTED for result in results):
        raise InputError(
            results[-1].reason.rstrip("."), where=f"TensorFlow {results[-1].tensorflow}"
        )


def _summary(results: Sequence[Result], hints: Sequence[str]) -> Iterator[str]:
    grid = SuiteGrid(results)
    causes = grid.failures()
    yield ""
    for alike in causes[:_MOST_CAUSES]:
        tests, cells = {one.case for one in alike}, {one.cell for one in alike}
        more = f" and {len(tests) - 1} more" if len(tests) > 1 else ""
        yield f"{alike[0].case}{more}, on {', '.join(grid.label(cell) for cell in grid.columns if cell in cells)}"
        yield f"  {shortened(alike[0].reason, 300)}\n"
    if len(causes) > _MOST_CAUSES:
        yield f"{counted(len(causes) - _MOST_CAUSES, 'more cause')}: see the table.\n"
    yield from hints[:_MOST_CAUSES]
    yield from moved_requirements(results)
    yield from (f"{grid.label(cell)}: {grid.totals(cell)}" for cell in grid.columns)
