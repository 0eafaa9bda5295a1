"""`tfmatrix find`."""

import sys
from pathlib import Path

import click

from runner.cli.folders import Sources, folders_to_search
from runner.cli.status import ExitStatus
from runner.reports.cases import case_reports, is_about
from runner.system.cache import Cache
from runner.system.text import decode, printable

_MOST_BYTES = 2**20


@click.command("find")
@click.argument("error", nargs=-1, required=True)
@click.option(
    "--results",
    "folder",
    type=click.Path(path_type=Path),
    help="[default: the usual result folders]",
)
def command(error: tuple[str, ...], folder: Path | None) -> ExitStatus:
    """Find the bugs that gave an error. Exits 1 if there is none.

    ERROR is its message, or a part of it. With `-`, a whole traceback is read from standard input.
    """
    pasted = (
        decode(sys.stdin.buffer.read(_MOST_BYTES), "standard input")
        if error == ("-",)
        else " ".join(error)
    )
    sources = Sources([folder] if folder else folders_to_search(Cache()))
    found = [case for case in case_reports(sources.merged) if is_about(pasted, case.error_keys)]
    for case in found:
        lines = [
            case.info.title,
            *case.answer.splitlines(),
            *(f"Cause: {cause}" for cause in case.confirmed_causes),
            case.remedy and f"Workaround: {case.remedy}",
            case.info.issue,
        ]
        click.echo(click.style(printable(case.info.name), bold=True))
        click.echo(
            "".join(f"  {' '.join(printable(line).split())}\n" for line in lines if line), nl=False
        )
    if not found:
        click.echo(
            f"None of the {len(sources.merged.cases)} bugs gave that error. `tfmatrix triage` takes a new one."
        )
    return sources.status or (ExitStatus.COMPLETE if found else ExitStatus.NO_MATCH)
