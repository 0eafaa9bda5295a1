"""`tfmatrix run`."""

import contextlib
import shlex
from pathlib import Path

import click
from msgspec.structs import replace

from runner.cli import folders
from runner.cli import options as shared
from runner.cli.answers import print_answers
from runner.cli.endings import check_requirements_were_met, exit_status
from runner.cli.loading import is_matrix, open_for_plan
from runner.cli.opening import Command
from runner.cli.progress import notify
from runner.cli.published import published_notes
from runner.cli.status import ExitStatus
from runner.domain.errors import InputError, RunnerError
from runner.domain.result import CaseInfo, Result, ResultSet, Verdict
from runner.domain.run import Options, Plan
from runner.domain.seeds import FEWEST_SEEDS, MOST_SEEDS
from runner.matrix.cases import CasePath
from runner.matrix.config import Given, Selection
from runner.reports.comparison_rows import comparison_rows
from runner.store import files
from runner.store.case_info import case_info
from runner.store.folder import ResultFolder
from runner.store.history import with_known_history
from runner.suite.hints import hints_for
from runner.system.private_paths import public_path
from runner.system.text import printable


@click.command("run", cls=shared.WithArguments)
@click.argument("source")
@shared.axis_options
@shared.script_options
@shared.case_option
@click.option(
    "--cells", metavar="CELLS", help="For a matrix: the cells that `plan --format github` lists."
)
@click.option(
    "--require-hardware",
    is_flag=True,
    help="Exit 3 if this machine lacks hardware that a run needs.",
)
@click.option("--out", type=click.Path(path_type=Path), help="The result folder.")
@click.option(
    "--keep-files", is_flag=True, help="Copy the files that each run wrote into the result folder."
)
@shared.steps_option
@click.option(
    "--seeds",
    type=click.IntRange(FEWEST_SEEDS, MOST_SEEDS),
    metavar="N",
    help="Run the whole script with N other seeds on each side, and compare its final metrics.",
)
@shared.engine_options
@shared.json_option
def command(
    source: str,
    filters: Selection,
    given: Given,
    case: tuple[str, ...],
    cells: str | None,
    require_hardware: bool,
    out: Path | None,
    keep_files: bool,
    steps: int | None,
    seeds: int | None,
    options: Options,
    as_json: bool,
) -> ExitStatus:
    """Run a script on several releases or in several modes, and compare its results.

    SOURCE is a script, a notebook or a test's id. It runs on --tf (by default `latest`), and its
    results go to `tfmatrix-results`. What follows `--` goes to the script. If it trains a model,
    the answer says whether it trains the same.

    SOURCE can also be a matrix file, whose results and table go to `results` beside it.

    Exit 0 whenever the answer is complete, even if it is a failure or a difference, and 3 if a run
    could not be made. To fail a build on a change, use `test` or `diff`.
    """
    if cells is not None and (filters.tensorflow or filters.targets or filters.modes):
        raise InputError("cannot be combined with --tf, --target or --mode", where="--cells")
    if steps and seeds:
        problem = "cannot be combined with --steps, which stops a run before it has final metrics"
        raise InputError(problem, where="--seeds")
    given = replace(given, steps=steps or 0)
    out = out or _default_folder(source)
    only = shared.listed(case, "--case")
    options = replace(options, keep_files=keep_files, seeds=seeds or 0)
    opened, plan = open_for_plan(
        source, filters, given, options, only=only, cells=cells, results=out
    )
    folder = folders.result_folder(out)
    cases = _described_cases(opened, plan, source, filters)
    cases = folder.open_for_writing(cases, opened.latest)
    results = _carry_out(opened, plan, folder, is_shard=cells is not None)

    this_run = ResultSet(latest=opened.latest, cases=tuple(cases), results=tuple(results))
    if as_json:
        click.echo(files.encode(this_run, comparisons=comparison_rows(this_run)), nl=False)
    typed = shlex.join([source, *given.options()])
    print_answers(this_run, opened.cache, not is_matrix(source), as_json, typed, given.args or ())
    for hint in hints_for(results, opened.surroundings.project, opened.matrix.path):
        notify(hint)
    for note in published_notes(results, opened.cache):
        notify(note)
    click.echo(printable(f"Table: {folder.path / 'README.md'}"), err=as_json)

    check_requirements_were_met(results)
    if require_hardware and any(result.verdict is Verdict.NOT_RUN for result in results):
        return ExitStatus.INCOMPLETE
    return exit_status(results, asked_for=filters.targets)


def _default_folder(source: str) -> Path:
    return Path(source).parent / "results" if is_matrix(source) else folders.FOR_SCRIPTS


def _described_cases(
    opened: Command, plan: Plan, source: str, filters: Selection
) -> list[CaseInfo]:
    """Describes the cases for the result folder, with the source that a rerun command names."""
    path, test = CasePath.of(source)
    shown = public_path(path, must_lead_back=not path.is_absolute())
    if test:
        shown += f"::{test}"
    described = [case_info(case, shown) for case in plan.cases]
    if is_matrix(source) and _leaves_the_matrix(opened, plan, filters):
        described = [replace(case, beyond_matrix=True) for case in described]
    return with_known_history(opened.cache, Path(source), described)


def _leaves_the_matrix(opened: Command, plan: Plan, filters: Selection) -> bool:
    """Says whether --tf, --target or --mode has chosen a cell that the matrix does not have."""
    if not (filters.tensorflow or filters.targets or filters.modes):
        return False
    if not (opened.matrix.axes.tensorflow or opened.matrix.include):
        return True
    own_cells = opened.planner.cells(Selection(pins=filters.pins, env=filters.env))
    return not {planned.cell for planned in plan.cells} <= set(own_cells)


def _carry_out(opened: Command, plan: Plan, folder: ResultFolder, is_shard: bool) -> list[Result]:
    """Runs the plan and writes the table. After Ctrl-C, the table has what was finished."""
    try:
        with opened.lab() as lab:
            results = lab.carry_out(plan.work, folder, is_shard=is_shard)
    except KeyboardInterrupt:
        with contextlib.suppress(RunnerError):
            opened.publish(folder)
        raise
    opened.publish(folder)
    return results
