"""`tfmatrix shell`."""

import os
import shlex
import sys

import click
from msgspec.structs import replace

from runner.cli import options as shared
from runner.cli.loading import nearby_matrix, open_for_case
from runner.cli.opening import Command, open_command
from runner.cli.progress import notify
from runner.domain.axes import BackendName, Cell
from runner.domain.case import OUR_FOLDER, Script
from runner.domain.errors import InputError
from runner.domain.run import Obstacle, Options
from runner.lab.computer import WhoseCode
from runner.matrix.cases import script_from_text
from runner.matrix.config import Given, Selection

_NO_SCRIPT = f"{OUR_FOLDER}/empty.py"


@click.command("shell", cls=shared.WithArguments)
@click.argument("case", required=False, metavar="[SCRIPT]")
@shared.axis_options
@shared.script_options
@shared.backend_option
def command(case: str | None, filters: Selection, given: Given, backend: BackendName | None) -> int:
    """Open a shell in one release's environment, or run the command that follows `--` there.

    SCRIPT is a path, a test's id, or the name of a case of matrix.yaml. Its files, or those of
    --project, are in the working folder, and `python repro.py` runs it in the chosen mode. They are
    copies, and go when the shell ends. The exit status is the command's.
    """
    words = given.args or ()
    opened, script = _open(case, replace(given, args=None), Options(backend=backend))
    cell = _only_cell(opened.planner.cells(filters))
    variables = {
        "PS1": f"(tf {cell.tensorflow} {cell.mode}) $ ",
        "TERM": os.environ.get("TERM", "dumb"),
    }

    def hand_over_the_terminal() -> None:
        opened.progress.stop()
        if not words and sys.stdin.isatty():
            how = f"`python {shlex.quote(script.file_name)}` runs the script. " if case else ""
            notify(f"TensorFlow {cell}. {how}`exit` leaves.")

    with opened.lab() as lab:
        status = lab.open_terminal(script, cell, words, variables, hand_over_the_terminal)
    if isinstance(status, Obstacle):
        raise status.as_error()
    return status


def _open(case: str | None, given: Given, options: Options) -> tuple[Command, Script]:
    """Opens the command, and returns it with a script that has all the files of the shell."""
    if not case:
        opened = open_command(WhoseCode.USERS, options, given, nearby_matrix())
        empty = script_from_text("shell", "")
        empty = replace(empty, file_name=_NO_SCRIPT, files=((_NO_SCRIPT, b""),))
        return opened, opened.surroundings.around(empty)
    opened, loaded = open_for_case(WhoseCode.USERS, case, given, options)
    files: dict[str, bytes] = {}
    for script in reversed(loaded.scripts):  # The repro's files take precedence.
        files.update(script.files)
    return opened, replace(loaded.scripts[0], files=tuple(files.items()))


def _only_cell(cells: list[Cell]) -> Cell:
    if len(cells) != 1:
        problem = f"these select {len(cells)} configurations, and a shell needs one"
        raise InputError(problem, where="--tf, --mode, --pin and --env")
    return cells[0]
