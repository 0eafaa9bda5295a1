"""The command `tfmatrix model`, which checks saved models on other releases, or converts one."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import click

from runner.cli import folders
from runner.cli import options as shared
from runner.cli.loading import nearby_matrix
from runner.cli.opening import Command, open_command
from runner.cli.status import ExitStatus
from runner.domain.axes import Cell, Target
from runner.domain.errors import InputError
from runner.domain.model_rows import ModelRow, ModelStatus
from runner.domain.result import ResultSet
from runner.domain.run import Options
from runner.lab.computer import WhoseCode
from runner.matrix.config import Given, Selection
from runner.matrix.values import InputText
from runner.reports.models import model_lines
from runner.saved_models.extras import read_extras
from runner.saved_models.files import FoundModel, find_models
from runner.saved_models.naming import with_file_ids, with_public_names
from runner.saved_models.survey import Survey
from runner.store import files
from runner.store.writing import OutputFile
from runner.system.files import note_input
from runner.system.text import printable

_PATH = click.Path(path_type=Path)


@click.command("model")
@click.argument("paths", nargs=-1, required=True, type=_PATH, metavar="FILE...")
@shared.axis_options
@click.option(
    "--code",
    multiple=True,
    type=_PATH,
    help="A file whose classes and functions become custom objects.",
)
@click.option(
    "--input",
    "inputs",
    multiple=True,
    type=_PATH,
    help="A .npy or .npz file. [default: made inputs]",
)
@click.option(
    "--saved-on",
    metavar="RELEASE",
    help="The release to compare with. [default: what the file says]",
)
@click.option(
    "--convert",
    "new_file",
    type=_PATH,
    metavar="NEW.keras",
    help="Write a file that --tf can load.",
)
@shared.script_options
@click.option(
    "--out", type=_PATH, default=folders.FOR_MODELS, show_default=True, help="The result folder."
)
@shared.engine_options
@shared.json_option
def command(
    paths: tuple[Path, ...],
    filters: Selection,
    code: tuple[Path, ...],
    inputs: tuple[Path, ...],
    saved_on: str | None,
    new_file: Path | None,
    given: Given,
    out: Path,
    options: Options,
    as_json: bool,
) -> ExitStatus:
    """Say whether saved models load on each release of --tf (by default `latest`), and predict the
    same.

    FILE is HDF5, .keras, a SavedModel, TFLite, or a folder of them. Exit 0 only if every answer is
    `same`. A model can run code, so it is loaded in Docker only, unless --backend native is given.
    """
    models = find_models(paths)
    opened = open_command(WhoseCode.MODEL_FILES, options, given, nearby_matrix(), results=out)
    cells = opened.planner.cells(filters)
    extras = read_extras(code, inputs, opened.surroundings, opened.cache)
    reference = _one_release(opened, saved_on) if saved_on else None
    for model in models:
        if model.path.exists():  # A folder may hold a link to nothing, or to itself.
            note_input(model.path)
    if new_file:
        _check_conversion(new_file, models, cells)
    output = new_file and OutputFile(new_file, opened.cache)
    folder = opened.open_results(out)
    rows: list[ModelRow] = []
    try:
        with (
            tempfile.TemporaryDirectory(prefix="tfmatrix-") as scratch,
            opened.lab() as lab,
        ):
            survey = Survey(lab, opened.releases, cells, extras, reference, Path(scratch))
            if new_file and output:
                rows.append(survey.convert(models[0], str(new_file), output))
            else:
                for rows_of_a_model in survey.rows(models):
                    rows += rows_of_a_model
    finally:  # The answers that were reached are kept, even after Ctrl-C.
        rows = with_file_ids(rows, out)
        # A conversion that failed made no file, so there is nothing for a row to be about.
        stored = [row for row in rows if not new_file or row.status is ModelStatus.SAME]
        if stored:
            folder.add_models(with_public_names(stored))
            opened.publish(folder)
    if as_json:
        click.echo(files.encode(ResultSet(latest=opened.latest, models=tuple(rows))), nl=False)
    click.echo(printable("\n".join(["", *_answer_lines(rows, new_file, out)])), err=as_json)
    return ExitStatus.BAD_INPUT if survey.had_bad_input else _exit_status(rows)


def _one_release(opened: Command, saved_on: str) -> str:
    """Returns the exact release that --saved-on names."""
    releases = opened.planner.versions(InputText(saved_on, "--saved-on"), Target.CPU)
    if len(releases) > 1:
        raise InputError("takes one release", where="--saved-on")
    return releases[0]


def _answer_lines(rows: Sequence[ModelRow], new_file: Path | None, out: Path) -> list[str]:
    if new_file is None:
        return [*model_lines(rows), "", f"Table: {out / 'README.md'}"]
    (row,) = rows
    return [f"Wrote {new_file}.", row.reason] if row.status is ModelStatus.SAME else [row.reason]


def _check_conversion(new_file: Path, models: Sequence[FoundModel], cells: Sequence[Cell]) -> None:
    """Raises unless --convert has one model, one cell and a name that it may write."""
    if len(models) > 1 or len(cells) > 1:
        raise InputError("takes one model and one release", where="--convert")
    if new_file.suffix != ".keras":
        raise InputError("must end in .keras, or Keras will not open it", where=str(new_file))
    if models[0].path.is_dir() and new_file.resolve().is_relative_to(models[0].path.resolve()):
        raise InputError("lies in the model, which is never changed", where=str(new_file))


def _exit_status(rows: Sequence[ModelRow]) -> ExitStatus:
    statuses = {row.status for row in rows}
    if statuses & {ModelStatus.DIFFERS, ModelStatus.FAILS}:
        return ExitStatus.MODEL_BREAKS
    return ExitStatus.INCOMPLETE if ModelStatus.UNDECIDED in statuses else ExitStatus.COMPLETE
