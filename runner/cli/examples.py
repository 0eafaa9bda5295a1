"""`tfmatrix examples`."""

from pathlib import Path

import click

from runner.store.writing import Writer
from runner.system.cache import Cache
from runner.system.files import shipped
from runner.system.text import printable

_PARTS = ("examples", "cases", "skills")


@click.command("examples")
@click.argument("folder", type=click.Path(path_type=Path), default=".")
def command(folder: Path) -> None:
    """Copy the manual's examples to FOLDER.

    With them come the published bugs' cases, a matrix.yaml and the skill for coding agents. Nothing
    is written if a file of yours is in the way.
    """
    root = shipped("matrix.yaml").parent
    files = {"matrix.yaml": root / "matrix.yaml"}
    for part in _PARTS:
        for path in sorted(shipped(part).rglob("*")):
            if path.is_file() and "__pycache__" not in path.parts:
                files[path.relative_to(root).as_posix()] = path
    Writer.among_the_users_files(folder, Cache()).write_all(files)
    parts = ", ".join(_PARTS)
    click.echo(printable(f"{folder.resolve()} now has matrix.yaml and the folders {parts}."))
