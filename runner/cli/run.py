"""`tfmatrix run`."""

import contextlib
import shlex
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import click
from msgspec.structs import replace

from runner.cli import folders
from runner.cli import options as shared
from runner.cli.answers import print_answers
from runner.cli.loading import is_matrix, load_plan
from runner.cli.progress import Progress, notify
from runner.cli.status import ExitStatus
from runner.domain.axes import Target
from runner.domain.errors import InputError, RunnerError
from runner.domain.result import Cause, Result, ResultSet, Verdict
from runner.domain.run import Options
from runner.engine.engine import Engine
from runner.engine.results import case_info
from runner.matrix.cases import CasePath
from runner.matrix.config import Given, Selection, shown_path
from runner.reports.markdown import render_markdown
from runner.reports.phrases import counted
from runner.reports.suite import suite_files
from runner.store import files
from runner.store.folder import ResultFolder
from runner.store.history import with_known_history
from runner.store.merge import merge
from runner.store.observations import ObservationCache
from runner.suite.hints import hints_for
from runner.system.cache import Cache
from runner.system.files import file_name
from runner.system.text import printable


@click.command("run", cls=shared.WithArguments)
@click.argument("source")
@shared.axis_options
@shared.script_options
@shared.case_option
@click.option(
    "--cells", metavar="CELLS", help="Exactly these cells, as `plan --format github` lists them."
)
@click.option(
    "--require-hardware",
    is_flag=True,
    help="Exit 3 if this machine lacks the hardware for any cell.",
)
@click.option("--out", type=click.Path(path_type=Path), help="The result folder.")
@click.option(
    "--keep-files", is_flag=True, help="Copy the files that each run wrote into the result folder."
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
    options: Options,
    as_json: bool,
) -> ExitStatus:
    """Run a matrix, and write its results, locks, Dockerfiles and table.

    SOURCE is a matrix file, whose results go to `results` beside it. It can also be a script, a case folder or a
    test's id, which runs on --tf (by default `latest`), and whose results go to `tfmatrix-results`. What follows `--`
    goes to the script.
    """
    if cells is not None and (filters.tensorflow or filters.targets or filters.modes):
        raise InputError("cannot be combined with --tf, --target or --mode", where="--cells")
    out = out or (Path(source).parent / "results" if is_matrix(source) else folders.FOR_SCRIPTS)
    only = shared.listed(case, "--case")
    loaded, plan = load_plan(
        source, filters, given, options.backend, only=only, cells=cells, results=out
    )
    machine, planner, latest = loaded.machine, loaded.planner, loaded.releases.latest(refresh=False)
    folder = ResultFolder(out, on_damage=lambda error: notify(f"warning: {error}"))
    described = [case_info(one, _as_shown(source)) for one in plan.cases]
    cases = tuple(
        folder.open_for_writing(with_known_history(machine.cache, Path(source), described), latest)
    )
    folders.note_written(machine.cache, folder.path)
    try:
        with (
            Progress(machine.cache) as progress,
            Engine(
                machine, planner, plan.settings, replace(options, keep_files=keep_files), progress
            ) as engine,
        ):
            results = engine.carry_out(plan.work, folder, is_shard=cells is not None)
    except KeyboardInterrupt:
        with contextlib.suppress(RunnerError):
            write_table(folder)
        raise
    write_table(folder)
    found = ResultSet(latest=latest, cases=cases, results=tuple(results))
    if as_json:
        click.echo(files.encode(found), nl=False)
    typed = shlex.join([source, *given.options()])
    print_answers(found, machine.cache, not is_matrix(source), as_json, typed, given.args or ())
    for hint in hints_for(results, loaded.surroundings.project, loaded.matrix.path):
        notify(hint)
    click.echo(printable(f"Table: {folder.path / 'README.md'}"), err=as_json)
    if keep_files:
        _copy_written_files(results, machine.cache, folder)
    check_requirements_were_met(results)
    if require_hardware and any(result.verdict is Verdict.NOT_RUN for result in results):
        return ExitStatus.INCOMPLETE
    return exit_status(results, asked_for=filters.targets)


def write_table(folder: ResultFolder) -> None:
    """With the JUnit file and the badge, if the folder holds a project's tests."""

    def render() -> str:
        merged = merge(folder.read())
        if tests := merged.split()[0].results:
            for name, text in suite_files(tests).items():
                folder.add_file(name, text)
        return render_markdown(merged)

    folder.write_table(render)


def check_requirements_were_met(results: Sequence[Result]) -> None:
    """Requirements that no release can meet are bad input, and not an answer about the cells."""
    conflicts = [result for result in results if result.cause is Cause.REQUIREMENTS_CONFLICT]
    if conflicts and not any(result.runs for result in results):
        raise InputError(
            conflicts[-1].reason.rstrip("."), where=f"TensorFlow {conflicts[-1].tensorflow}"
        )


def exit_status(results: Sequence[Result], asked_for: Sequence[Target]) -> ExitStatus:
    """A target is missing if none of its cells could run here: a Mac-only build among CPU rows does not make it so."""
    ran = {result.target for result in results if result.runs}
    missing = {result.target for result in results if result.verdict is Verdict.NOT_RUN} - ran
    has_error = any(result.verdict is Verdict.ERROR for result in results)
    return (
        ExitStatus.INCOMPLETE
        if has_error or missing.intersection(asked_for)
        else ExitStatus.COMPLETE
    )


def _copy_written_files(results: Sequence[Result], cache: Cache, folder: ResultFolder) -> None:
    copied = 0
    for result in results:
        seen = ObservationCache(cache).whole(result) or result.observation
        place = f"files/{file_name(result.case)}/{file_name(str(result.cell).replace(' ', '-'))}/{result.script}"
        folder.writer.remove(place)
        for name, content in seen.files.items() if seen else ():
            if ".." not in PurePosixPath(name).parts:
                folder.add_file(f"{place}/{name}", content)
                copied += 1
        if seen and seen.files_left_out:
            notify(
                f"{result.case} on {result.cell}: not kept, past 32 MiB: {', '.join(seen.files_left_out)}"
            )
    notify(f"Kept {counted(copied, 'file')} under {folder.path / 'files'}.")


def _as_shown(source: str) -> str:
    path, test = CasePath.of(source)
    return f"{shown_path(path)}::{test}" if test else shown_path(path)
