"""`tfmatrix find`: looks an error up among the stored bugs."""

import sys
from pathlib import Path

import click

from runner.cli.folders import Sources, folders_to_search
from runner.cli.status import ExitStatus
from runner.reports.cases import CaseReport, case_reports
from runner.reports.error_search import is_about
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
    if error == ("-",):
        pasted = decode(sys.stdin.buffer.read(_MOST_BYTES), "standard input")
    else:
        pasted = " ".join(error)
    sources = Sources([folder] if folder else folders_to_search(Cache()))
    matches = [case for case in case_reports(sources.merged) if is_about(pasted, case.error_keys)]
    for case in matches:
        _print_bug(case)
    if matches:
        return sources.status
    searched = len(sources.merged.cases)
    click.echo(f"None of the {searched} bugs gave that error. `tfmatrix triage` takes a new one.")
    return sources.status or ExitStatus.NO_MATCH


def _print_bug(case: CaseReport) -> None:
    lines = [case.info.title, *case.answer.splitlines()]
    lines += [f"Cause: {cause}" for cause in case.confirmed_causes]
    if case.remedy:
        lines.append(f"Workaround: {case.remedy}")
    lines.append(case.info.issue)
    click.echo(click.style(printable(case.info.name), bold=True))
    for line in lines:
        if line:
            click.echo("  " + " ".join(printable(line).split()))
