"""`tfmatrix export`: writes a folder that reproduces one cell with Docker alone."""

import shlex
from collections.abc import Sequence
from pathlib import Path

import click

from runner.cli import options as shared
from runner.cli.loading import open_for_case
from runner.cli.opening import Command
from runner.cli.progress import notify
from runner.domain.axes import Cell, Platform, Target
from runner.domain.case import Case
from runner.domain.errors import InputError
from runner.domain.run import Options, PlannedCell
from runner.lab.computer import Computer, WhoseCode
from runner.lab.exporting import exported_case
from runner.matrix.config import Given, Selection
from runner.matrix.planning import Planner
from runner.store.writing import Writer
from runner.system.text import printable

_AS_LINUX = {
    Platform.MACOS_ARM64: Platform.LINUX_AARCH64,
    Platform.MACOS_X86_64: Platform.LINUX_X86_64,
}


@click.command("export", cls=shared.WithArguments)
@click.argument("case", metavar="SCRIPT")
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
    """Write a folder that repeats one run with `docker build` and `docker run` alone.

    SCRIPT is a path, a test's id, or the name of a case in the matrix (by default matrix.yaml) or
    in `cases`.
    """
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError("is not empty", where=str(out), hint="Name a new folder.")
    if len(filters.tensorflow) != 1:
        raise InputError("must name one release", where="--tf")
    opened, found = open_for_case(WhoseCode.USERS, case, given, Options(), matrix_file)
    planned = _one_cell(opened, filters, found)
    exported = exported_case(planned)
    writer = Writer.among_the_users_files(out, opened.cache)
    writer.write_all(opened.computer.environment_files(planned) | exported.files)
    for name, reason in exported.left_out.items():
        notify(f"Left out {name}, since {reason}.")
    click.echo(printable(_instructions(planned.cell, out, exported.secrets)))


def _one_cell(opened: Command, filters: Selection, case: Case) -> PlannedCell:
    planner = Planner(
        opened.matrix,
        opened.releases,
        lambda target: _platform(opened.computer, target),
        opened.surroundings.own,
    )
    cells = planner.cells(filters)
    if len(cells) != 1:
        raise InputError(
            f"these select {len(cells)} configurations, and one can be exported",
            where="--tf, --target, --mode, --pin and --env",
        )
    return planner.planned(cells[0], (case,))


def _instructions(cell: Cell, out: Path, secrets: Sequence[str]) -> str:
    options = ["--rm", "--network", "none"]
    if cell.target is Target.CUDA:
        options += ["--gpus", "all"]
    for name in secrets:
        options += ["--env", name]
    lines = [
        f"Wrote {cell} to {out}. To run it:\n",
        f"    docker build -t tf-repro {shlex.quote(str(out))}",
        f"    docker run {shlex.join(options)} tf-repro\n",
    ]
    if secrets:
        lines.append(f"The folder holds no secret, so set {', '.join(secrets)} first.")
    lines.append(
        "With no image registry, build with: --network host --build-arg BASE=tfmatrix-base"
    )
    return "\n".join(lines)


def _platform(computer: Computer, target: Target) -> Platform:
    """Returns the platform to export for. A Mac with no Docker engine still exports for Linux."""
    platform = computer.platform_of(target)
    return _AS_LINUX.get(platform, platform) if target is Target.CPU else platform
