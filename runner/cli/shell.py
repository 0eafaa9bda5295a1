"""`tfmatrix shell`."""

import os
import shlex
import sys

import click
from msgspec.structs import replace

from runner.cli import options as shared
from runner.cli.loading import nearby_matrix, open_for_case
from runner.cli.opening import open_command
from runner.cli.progress import notify
from runner.domain.axes import BackendName
from runner.domain.case import OUR_FOLDER
from runner.domain.errors import InputError, MachineError, UnsupportedError
from runner.domain.result import Verdict
from runner.domain.run import Obstacle, Options
from runner.lab.computer import WhoseCode
from runner.matrix.cases import script_from_text
from runner.matrix.config import Given, Selection

_NO_SCRIPT = f"{OUR_FOLDER}/empty.py"


@click.command("shell", cls=shared.WithArguments)
@click.argument("case", required=False)
@shared.axis_options
@shared.script_options
@shared.backend_option
def command(case: str | None, filters: Selection, given: Given, backend: BackendName | None) -> int:
    """Open a shell in one cell, or run the command that follows `--` there. The exit status is the command's.

    CASE is a path, a test's id, or the name of a case of matrix.yaml. Its files, or those of --project, are in the
    working folder, and `python repro.py` runs it in the cell's mode. They are copies, and go when the shell ends.
    """
    words, given = given.args or (), replace(given, args=None)
    options = Options(backend=backend)
    if case:
        opened, found = open_for_case(WhoseCode.USERS, case, given, options)
        files = {name: content for one in reversed(found.scripts) for name, content in one.files}
        script = replace(found.scripts[0], files=tuple(files.items()))
    else:
        opened = open_command(WhoseCode.USERS, options, given, nearby_matrix())
        empty = replace(
            script_from_text("shell", ""), file_name=_NO_SCRIPT, files=((_NO_SCRIPT, b""),)
        )
        script = opened.surroundings.around(empty)
    cells = opened.planner.cells(filters)
    if len(cells) != 1:
        raise InputError(
            f"these select {len(cells)} cells, and a shell needs one",
            where="--tf, --mode, --pin and --env",
        )
    variables = {
        "PS1": f"(tf {cells[0].tensorflow} {cells[0].mode}) $ ",
        "TERM": os.environ.get("TERM", "dumb"),
    }
    with opened.lab() as lab:

        def before() -> None:
            opened.progress.stop()
            if not words and sys.stdin.isatty():
                how = f"`python {shlex.quote(script.file_name)}` runs the case. " if case else ""
                notify(f"TensorFlow {cells[0]}. {how}`exit` leaves.")

        outcome = lab.open_terminal(script, cells[0], words, variables, before)
    if isinstance(outcome, Obstacle):
        raise (UnsupportedError if outcome.verdict is Verdict.UNSUPPORTED else MachineError)(
            outcome.reason, hint=outcome.remedy
        )
    return outcome
