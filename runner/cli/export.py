"""`tfmatrix export`."""

import shlex
from pathlib import Path

import click

from runner.cli import options as shared
from runner.cli.loading import open_for_case
from runner.domain.axes import Platform, Target
from runner.domain.errors import InputError
from runner.domain.run import Options
from runner.lab.computer import Computer, WhoseCode
from runner.matrix.config import Given, Selection
from runner.matrix.planning import Planner
from runner.store.writing import Writer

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
    opened, found = open_for_case(WhoseCode.USERS, case, given, Options(), matrix_file)
    computer = opened.computer
    planner = Planner(
        opened.matrix,
        opened.releases,
        lambda target: _platform(computer, target),
        opened.surroundings.own,
    )
    cells = planner.cells(filters)
    if len(cells) != 1:
        raise InputError(
            f"these select {len(cells)} cells, and one can be exported",
            where="--tf, --target, --mode, --pin and --env",
        )
    writer = Writer.among_the_users_files(out, computer.cache)
    for name, content in computer.exported_files(planner.planned(cells[0], (found,))).items():
        writer.write(name, content)
    gpus = " --gpus all" if cells[0].target is Target.CUDA else ""
    click.echo(
        f"Wrote {cells[0]} to {out}. To run it:\n\n    docker build -t tf-repro {shlex.quote(str(out))}"
    )
    click.echo(f"    docker run --rm --network none{gpus} tf-repro\n")
    click.echo("With no image registry, build with: --network host --build-arg BASE=tfmatrix-base")


def _platform(computer: Computer, target: Target) -> Platform:
    """A Mac with no engine still exports for Linux."""
    platform = computer.platform_of(target)
    return _AS_LINUX.get(platform, platform) if target is Target.CPU else platform
