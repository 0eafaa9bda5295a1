"""The command line. Each command is a module with a `command`, loaded only when it is used."""

import contextlib
import gc
import importlib
import io
import os
import signal
import sys
from types import FrameType
from typing import Any, NoReturn, TextIO

import click

from runner.cli.status import ExitStatus
from runner.domain.errors import InputError, RunnerError, UnsupportedError, spelling_hint
from runner.system.secrets import note_own_secrets, without_noted_secrets
from runner.system.text import printable

_COMMANDS = {
    "run": "Run a script or a matrix, and write its results and table (the default).",
    "show": "Print results in full: output, traceback and packages.",
    "shell": "Open a shell, or run one command, in a cell.",
    "triage": "From a bug report or a script to the affected releases.",
    "sweep": "Which of many reports are already fixed?",
    "shrink": "From a long script to a short one with the same bug.",
    "test": "Run a project's pytest suite on several releases.",
    "why": "From a difference to its release, package, switch and line, and a way out.",
    "model": "Will a saved model load, and predict the same? If not, convert it.",
    "find": "Look an error up in a result folder.",
    "plan": "List the cells of a matrix, and why any will not run.",
    "report": "Merge result folders, and render them.",
    "diff": "Show the verdicts that changed between two result folders.",
    "export": "Write a folder that reproduces one cell with Docker alone.",
    "examples": "Copy the manual's examples into this folder.",
    "doctor": "Say what this machine can run, and how to get the rest.",
    "clean": "Free our cache and our images.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return (
            importlib.import_module(f"runner.cli.{cmd_name}").command
            if cmd_name in _COMMANDS
            else None
        )

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args and args[0] not in (*_COMMANDS, "--help", "-h", "--version"):
            if args[0].isalpha() and not os.path.exists(args[0]):
                raise InputError(
                    f"'{args[0]}' is neither a command nor a file",
                    hint=spelling_hint(args[0], _COMMANDS),
                )
            args = ["run", *args]
        return super().parse_args(ctx, args)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="tf-repro-matrix")
def tfmatrix() -> None:
    """In which TensorFlow releases, on which hardware and in which mode does a bug happen?

    `tfmatrix bug.py` and `tfmatrix matrix.yaml` are short for `tfmatrix run ...`.
    """


def main() -> NoReturn:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    if sys.platform == "win32":
        sys.exit(
            "error: tfmatrix runs on Linux and macOS. On Windows, install it and run it within WSL 2."
        )
    gc.set_threshold(
        100_000
    )  # Imports make little garbage, and looking for it takes a tenth of a rerun.
    note_own_secrets(os.environ, sys.argv[1:])
    sys.stdout, sys.stderr = _without_secrets(sys.stdout), _without_secrets(sys.stderr)
    try:
        status = tfmatrix.main(prog_name="tfmatrix", standalone_mode=False) or ExitStatus.COMPLETE
    except click.ClickException as error:
        shown = io.StringIO()
        error.show(shown)
        click.echo(printable(shown.getvalue()), nl=False, err=True)
        status = ExitStatus.BAD_INPUT
    except (KeyboardInterrupt, click.Abort):
        click.echo(
            "Interrupted. Finished results are saved, and the same command resumes.", err=True
        )
        with contextlib.suppress(OSError):
            sys.stdout.flush()
        os._exit(
            ExitStatus.INTERRUPTED
        )  # A thread may still be waiting on the engine or the network.
    except RunnerError as error:
        click.echo(printable(f"error: {error}"), err=True)
        status = (
            ExitStatus.BAD_INPUT
            if isinstance(error, InputError | UnsupportedError)
            else ExitStatus.INCOMPLETE
        )
    except OSError as error:
        click.echo(
            printable(f"error: {error.filename or 'this machine'}: {error.strerror or error}"),
            err=True,
        )
        status = ExitStatus.INCOMPLETE
    gc.freeze()  # Or the exit would collect all that the process is about to give up.
    sys.exit(int(status))


class _Redacting(io.BufferedWriter):
    def write(self, data: Any) -> int:
        text = bytes(data).decode(errors="surrogateescape")
        super().write(without_noted_secrets(text).encode(errors="surrogateescape"))
        return len(data)


def _without_secrets(stream: TextIO) -> TextIO:
    raw = _Redacting(io.FileIO(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(raw, stream.encoding, "backslashreplace", line_buffering=True)


def _interrupt(number: int, frame: FrameType | None) -> None:
    """A second signal must not cut the clearing up short. That has a time limit of its own."""
    for other in (signal.SIGINT, signal.SIGTERM):
        signal.signal(other, lambda *_: None)
    raise KeyboardInterrupt
