"""`tfmatrix shell`."""

import os
import shlex
import sys

import click
from msgspec.structs import replace

from runner.cli import options as shared
from runner.cli.loading import load_case_and_cells, load_cells
from runner.cli.progress import Progress, notify
from runner.domain.axes import BackendName
from runner.domain.case import OUR_FOLDER
from runner.domain.errors import InputError, MachineError, UnsupportedError
from runner.domain.result import Verdict
from runner.domain.run import Obstacle, Options, Run
from runner.engine.engine import Engine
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
    if case:
        loaded, found, cells = load_case_and_cells(case, filters, given, backend)
        files = {name: content for one in reversed(found.scripts) for name, content in one.files}
        script = replace(found.scripts[0], files=tuple(files.items()))
    else:
        loaded, cells = load_cells(filters, given, backend)
        empty = replace(
            script_from_text("shell", ""), file_name=_NO_SCRIPT, files=((_NO_SCRIPT, b""),)
        )
        script = loaded.surroundings.around(empty)
    if len(cells) != 1:
        raise InputError(
            f"these select {len(cells)} cells, and a shell needs one",
            where="--tf, --mode, --pin and --env",
        )
    variables = {
        "PS1": f"(tf {cells[0].tensorflow} {cells[0].mode}) $ ",
        "TERM": os.environ.get("TERM", "dumb"),
    }
    with (
        Progress(loaded.machine.cache) as progress,
        Engine(
            loaded.machine,
            loaded.planner,
            loaded.matrix.settings,
            Options(backend=backend),
            progress,
        ) as engine,
    ):

        def before() -> None:
            progress.stop()
            if not words and sys.stdin.isatty():
                how = f"`python {shlex.quote(script.file_name)}` runs the case. " if case else ""
                notify(f"TensorFlow {cells[0]}. {how}`exit` leaves.")

        outcome = engine.open_terminal(
            Run(cell=cells[0], script=script, timeout=0), words, variables, before
        )
    if isinstance(outcome, Obstacle):
        raise (UnsupportedError if outcome.verdict is Verdict.UNSUPPORTED else MachineError)(
            outcome.reason, hint=outcome.remedy
        )
    return outcome
