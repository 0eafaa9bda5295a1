"""`tfmatrix export`."""

import shlex
from pathlib import Path

import click
import msgspec

from runner.backends.docker import context
from runner.cli import options as shared
from runner.cli.loading import load_case_and_cells
from runner.domain.axes import Platform, Target
from runner.domain.case import OUR_FOLDER
from runner.domain.errors import InputError, UnsupportedError
from runner.domain.run import PlannedCell, Settings
from runner.matrix.config import Given, Selection
from runner.matrix.planning import Planner
from runner.pool import bounds
from runner.pool.environments import exported_environment
from runner.pool.machine import Machine
from runner.store.writing import Writer
from runner.system.data import files_in

_AS_LINUX = {
    Platform.MACOS_ARM64: Platform.LINUX_AARCH64,
    Platform.MACOS_X86_64: Platform.LINUX_X86_64,
}


@click.command("export", cls=shared.WithArguments)
@click.argument("case")
@shared.axis_options
@shared.script_options
@click.option(
    "--out", required=True, type=click.Path(path_type=Path), help="A new or empty folder."
)
@click.option(
    "--matrix",
    "matrix_file",
    type=click.Path(path_type=Path),
    help="For names, builds and settings.",
)
def command(
    case: str, filters: Selection, given: Given, out: Path, matrix_file: Path | None
) -> None:
    """Write a folder that reproduces one cell with `docker build` and `docker run` alone.

    CASE is a path, a test's id, or the name of a case of the matrix (by default matrix.yaml) or in `cases`.
    """
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError("is not empty", where=str(out), hint="Name a new folder.")
    if len(filters.tensorflow) != 1:
        raise InputError("must name one release", where="--tf")
    loaded, found = load_case_and_cells(case, filters, given, None, matrix_file)[:2]
    machine = loaded.machine
    planner = Planner(
        loaded.matrix,
        loaded.releases,
        lambda target: _platform(machine, target),
        loaded.surroundings.own,
    )
    cells = planner.cells(filters)
    if len(cells) != 1:
        raise InputError(
            f"these select {len(cells)} cells, and one can be exported",
            where="--tf, --target, --mode, --pin and --env",
        )
    writer = Writer.among_the_users_files(out, machine.cache)
    for name, content in _exported_files(
        machine, planner.planned(cells[0], (found,)), loaded.matrix.settings
    ).items():
        writer.write(name, content)
    gpus = " --gpus all" if cells[0].target is Target.CUDA else ""
    click.echo(
        f"Wrote {cells[0]} to {out}. To run it:\n\n    docker build -t tf-repro {shlex.quote(str(out))}"
    )
    click.echo(f"    docker run --rm --network none{gpus} tf-repro\n")
    click.echo("With no image registry, build with: --network host --build-arg BASE=tfmatrix-base")


def _platform(machine: Machine, target: Target) -> Platform:
    """A Mac with no engine still exports for Linux."""
    platform = machine.platform_of(target)
    return _AS_LINUX.get(platform, platform) if target is Target.CPU else platform


def _exported_files(
    machine: Machine, planned: PlannedCell, settings: Settings
) -> dict[str, bytes | Path]:
    cell, recipe, case = planned.cell, planned.recipe, planned.cases[0]
    header = case.header
    if not cell.platform.is_linux:
        raise UnsupportedError(
            f"Docker cannot run {cell.platform} cells", hint="Run the case natively on a Mac."
        )
    if recipe is None or planned.unsupported or bounds.unmet_by_release(header, recipe):
        raise UnsupportedError(
            planned.unsupported or (recipe and bounds.unmet_by_release(header, recipe)) or ""
        )
    first = case.scripts[0]
    job = {
        "scripts": {f"{script.role}.py": script.file_name for script in case.scripts},
        "trace": header.trace,
        "args": header.args,
        "env": dict(header.env),
        "data": {one.name: one.digest for one in first.data},
        "executables": first.executables,
        "import_path": first.import_path,
    }
    scripts = [script.file_name for script in case.scripts]
    data = {
        f"{one.digest}/{name}".rstrip("/"): file
        for one in first.data
        for name, file in files_in(one.path).items()
    }
    return {
        **exported_environment(machine, settings, cell, recipe, header),
        **{f"case/{name}": content for script in case.scripts for name, content in script.files},
        **{f"case/{OUR_FOLDER}/data/{name}": file for name, file in data.items()},
        "job.json": msgspec.json.encode(job) + b"\n",
        "README.md": context.render("export.md.j2", cell=cell, scripts=scripts).encode(),
    }
