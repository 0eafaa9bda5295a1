"""`tfmatrix sweep`."""

import re
import textwrap
from pathlib import Path

import click
from msgspec.structs import replace

from runner.cli import options as shared
from runner.cli.opening import NO_MATRIX, open_command
from runner.cli.progress import notify
from runner.cli.status import ExitStatus
from runner.domain.axes import Target
from runner.domain.errors import InputError
from runner.domain.events import Answered, Began
from runner.domain.run import Options, Settings
from runner.judge.conclusion import Status
from runner.lab.cells import Cells
from runner.lab.computer import WhoseCode
from runner.matrix.config import Given, Selection
from runner.matrix.values import InputText
from runner.system.text import printable
from runner.triage.documents import encoded
from runner.triage.investigation import Request
from runner.triage.sweep.folder import ANSWERS, Entry, Sweep, SweepFolder, in_table_order, totals
from runner.triage.sweep.sweeping import Sweeper, gather

_SETTINGS = Settings(timeout=30)


@click.command("sweep")
@click.argument("sources", nargs=-1, required=True)
@click.option(
    "--label",
    "labels",
    multiple=True,
    help="Of a tracker's open issues, only those with this label.",
)
@click.option(
    "--search",
    is_flag=True,
    help="Find where each bug came and went. It builds many more environments.",
)
@shared.axis_options
@shared.package_options
@shared.any_python_option
@click.option(
    "--shard", metavar="N/COUNT", help="Only this part of the reports. `report` merges the folders."
)
@click.option("--out", type=click.Path(path_type=Path), default="sweep-results", show_default=True)
@shared.engine_options
@shared.json_option
def command(
    sources: tuple[str, ...],
    labels: tuple[str, ...],
    search: bool,
    filters: Selection,
    given: Given,
    any_python: bool,
    shard: str | None,
    out: Path,
    options: Options,
    as_json: bool,
) -> ExitStatus:
    """Say which of many reports are already fixed. Nothing is posted.

    SOURCES are files, folders of them, issue URLs, or a tracker's URL. Each report runs in its reporter's set-up and
    on --tf (by default `latest`), in Docker only unless --backend native is given. A run may take 30 s.
    """
    if search and filters.tensorflow:
        raise InputError("cannot be combined with --tf", where="--search")
    index, count = _shard(shard or "1/1")
    folder = SweepFolder(out, on_damage=lambda error: notify(f"warning: {error}"))
    folder.check()
    chosen = [
        source
        for source in gather(sources, labels, out, notify)
        if source.is_in_shard(index, count)
    ]
    matrix = replace(NO_MATRIX, settings=_SETTINGS)
    opened = open_command(WhoseCode.REPORTS, options, given, matrix)
    cells, own = Cells(opened.planner, filters), opened.surroundings.own
    axes = (
        filters
        if search or filters.tensorflow
        else replace(filters, tensorflow=(InputText("latest", "--tf"),))
    )
    if axes.tensorflow:
        # A misspelt release is an error once, and not for each report.
        cells.selected(replace(axes, targets=(Target.CPU,)))
    request = Request(
        axes=axes, swap=search, other_modes=False, any_python=any_python, forked_repeats=True
    )
    entries: list[Entry] = []
    folder.writer.make_folder()
    (out / ANSWERS).mkdir(parents=True, exist_ok=True)
    try:
        with opened.lab() as lab:
            lab.emit(Began(len(chosen)))
            for entry in Sweeper(lab, cells, request, folder, own).entries(chosen):
                entries.append(entry)
                lab.emit(Answered(f"{entry.name or entry.source}: {entry.status}"))
    finally:
        table = folder.write_table()
    _print(in_table_order(entries), cells.releases.latest(), table, as_json)
    return (
        ExitStatus.COMPLETE if all(entry.complete for entry in entries) else ExitStatus.INCOMPLETE
    )


def _print(entries: list[Entry], latest: str | None, table: Path, as_json: bool) -> None:
    if as_json:
        click.echo(encoded(Sweep(latest=latest, reports=tuple(entries))), nl=False)
    news = [entry for entry in entries if entry.status in (Status.FIXED, Status.CHANGED)]
    paragraphs = [f"{entry.source}\n{textwrap.indent(entry.answer, '  ')}" for entry in news]
    click.echo(
        printable("\n" + "\n\n".join([*paragraphs, f"{totals(entries)}\nTable: {table}"])),
        err=as_json,
    )


def _shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", text.strip())
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise InputError(
            f"'{text}' is not a shard", where="--shard", hint="Write, for example, 2/8."
        )
    return int(found[1]), int(found[2])
