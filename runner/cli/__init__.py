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

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_COMMANDS_BY_JOB = {
    "Check my machine": {
        "check": "Does TensorFlow compute correctly here, or in a given release?",
        "doctor": "Say what this machine can run, and how to get the rest.",
    },
    "Upgrade my project": {
        "upgrade": "Move a project to a newer TensorFlow or Python, with a tested patch.",
        "test": "Run a project's pytest suite on several releases.",
        "model": "Will a saved model load, and predict the same? Convert or export it.",
    },
    "Compare my script or training": {
        "run": "Run a script on several releases, and compare its results (the default).",
        "why": "Find the release, package and line behind a difference, and a workaround.",
        "show": "Print results in full: output, traceback and packages.",
        "shell": "Open a shell, or run one command, in a release's environment.",
    },
    "Triage bug reports": {
        "triage": "Find the releases that have the bug of a report.",
        "sweep": "Which of many reports are already fixed?",
        "find": "Look up an operation, a word or an error among the known bugs.",
        "shrink": "Cut a long script down to a short one with the same bug.",
        "export": "Write a folder that repeats one run with Docker alone.",
    },
    "Publish a table of bugs": {
        "plan": "List what a matrix file would run, and why any of it cannot.",
        "report": "Merge result folders, and render them as Markdown, HTML or JSON.",
        "diff": "Show the verdicts that changed between two result folders.",
    },
    "Set up and clean up": {
        "examples": "Copy the manual's examples into this folder.",
        "clean": "Delete the environments and Docker images that tfmatrix has built.",
    },
}
_COMMANDS = [name for commands in _COMMANDS_BY_JOB.values() for name in commands]


class _Commands(click.Group):
    """Imports a command only when it is used, and takes a first word that is none for `run`'s."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"runner.cli.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _COMMANDS))
        for job, commands in _COMMANDS_BY_JOB.items():
            with formatter.section(job):
                formatter.write_dl([(name.ljust(width), text) for name, text in commands.items()])

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args and args[0] not in (*_COMMANDS, "--help", "-h", "--version"):
            # A bare word that names no file is more likely a misspelt command.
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
    """Run your code on any TensorFlow release, and see what changes.

    `tfmatrix train.py --tf 2.15,latest` is short for `tfmatrix run train.py ...`.
    `tfmatrix COMMAND --help` lists the options of a command.
    """


def main() -> NoReturn:
    """Runs the command that was typed, and exits with its status."""
    for number in _STOP_SIGNALS:
        signal.signal(number, _interrupt)
    if sys.platform == "win32":
        sys.exit(
            "error: tfmatrix runs on Linux and macOS. "
            "On Windows, install it and run it within WSL 2."
        )
    # Imports make little garbage, and looking for it takes a tenth of a rerun.
    gc.set_threshold(100_000)
    note_own_secrets(os.environ, sys.argv[1:])
    sys.stdout = _without_secrets(sys.stdout)
    sys.stderr = _without_secrets(sys.stderr)
    status = _run_command()
    gc.freeze()  # Or the exit would collect all that the process is about to give up.
    sys.exit(int(status))


def _run_command() -> int:
    """Returns the command's exit status. An error that is not a bug of ours becomes a message."""
    try:
        return tfmatrix.main(prog_name="tfmatrix", standalone_mode=False) or ExitStatus.COMPLETE
    except click.ClickException as error:
        usage = io.StringIO()
        error.show(usage)
        click.echo(printable(usage.getvalue()), nl=False, err=True)
        return ExitStatus.BAD_INPUT
    except (KeyboardInterrupt, click.Abort):
        _exit_interrupted()
    except (InputError, UnsupportedError) as error:
        _print_error(str(error))
        return ExitStatus.BAD_INPUT
    except RunnerError as error:
        _print_error(str(error))
        return ExitStatus.INCOMPLETE
    except OSError as error:
        _print_error(f"{error.filename or 'this machine'}: {error.strerror or error}")
        return ExitStatus.INCOMPLETE


def _print_error(message: str) -> None:
    click.echo(printable(f"error: {message}"), err=True)


def _exit_interrupted() -> NoReturn:
    click.echo("Interrupted. Finished results are saved, and the same command resumes.", err=True)
    with contextlib.suppress(OSError):
        sys.stdout.flush()
    # A usual exit would wait for threads, and one may still be waiting on Docker or the network.
    os._exit(ExitStatus.INTERRUPTED)


class _Redacting(io.BufferedWriter):
    """Hides the noted secrets in all that is printed, whether it is written as text or as bytes."""

    def write(self, data: Any) -> int:
        text = bytes(data).decode(errors="surrogateescape")
        super().write(without_noted_secrets(text).encode(errors="surrogateescape"))
        return len(data)


def _without_secrets(stream: TextIO) -> TextIO:
    raw = _Redacting(io.FileIO(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(raw, stream.encoding, "backslashreplace", line_buffering=True)


def _interrupt(number: int, frame: FrameType | None) -> None:
    """Stops the command, and ignores further signals, which would cut its clearing up short."""
    for other in _STOP_SIGNALS:
        signal.signal(other, lambda *_: None)
    raise KeyboardInterrupt
