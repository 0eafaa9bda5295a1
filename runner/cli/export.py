"""`tfmatrix export`."""

import shlex
import shutil
from pathlib import Path

import click

from runner.catalog.index import Index
from runner.catalog.releases import Releases
from runner.cli import options as shared
from runner.cli.loading import named_case
from runner.cli.progress import notify
from runner.engine.export import exported_files
from runner.matrix.config import Matrix, Selection, load_matrix
from runner.matrix.planning import Planner
from runner.model.axes import Mode, Platform, Target
from runner.model.errors import InputError
from runner.pool.machine import Machine
from runner.system.cache import Cache
from runner.system.files import write_atomically


@click.command("export")
@click.argument("case")
@shared.axis_options
@click.option("--out", required=True, type=click.Path(path_type=Path), help="A new or empty folder.")
@click.option("--matrix", "matrix_file", type=click.Path(path_type=Path), help="For names, builds and settings.")
def command(case: str, filters: Selection, out: Path, matrix_file: Path | None) -> None:
    """Write a folder that reproduces one cell with `docker build` and `docker run` alone.

    CASE is a path, or the name of a case of the matrix (by default matrix.yaml) or in `cases`.
    """
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError("is not empty", where=str(out), hint="Name a new folder.")
    if len(filters.tensorflow) != 1:
        raise InputError("must name one release", where="--tf")
    path = matrix_file or Path("matrix.yaml")
    matrix = load_matrix(path) if matrix_file or path.exists() else Matrix(path=path, axes=Selection())
    machine = Machine(Cache(), None, matrix.settings)
    planner = Planner(matrix, Releases(Index(machine.cache, notify)), lambda target: _platform(machine, target))
    cells = [
        planner.cell(version, target, mode, variant)
        for variant in planner.variants(filters)
        for target in filters.targets or [Target.CPU]
        for mode in filters.modes or [Mode.AS_WRITTEN]
        for version in planner.versions(filters.tensorflow[0], target)
    ]
    if len(cells) != 1:
        raise InputError(
            f"these select {len(cells)} cells, and one can be exported", where="--tf, --target, --mode, --pin and --env"
        )
    planned = planner.planned(cells[0], (named_case(case, matrix),))
    for name, content in exported_files(machine, planned, matrix.settings).items():
        if isinstance(content, Path):
            shutil.copyfile(content, out / name)
        else:
            write_atomically(out / name, content)
    gpus = " --gpus all" * (cells[0].target is Target.CUDA)
    click.echo(f"Wrote {cells[0]} to {out}. To run it:\n\n    docker build -t tf-repro {shlex.quote(str(out))}")
    click.echo(f"    docker run --rm --network none{gpus} tf-repro\n")
    click.echo("With no image registry, build with: --network host --build-arg BASE=tfmatrix-base")


def _platform(machine: Machine, target: Target) -> Platform:
    """A Mac with no engine still exports for Linux."""
    platform = machine.platform_of(target)
    as_linux = {Platform.MACOS_ARM64: Platform.LINUX_AARCH64, Platform.MACOS_X86_64: Platform.LINUX_X86_64}
    return as_linux.get(platform, platform) if target is Target.CPU else platform
