"""`tfmatrix plan`."""

import click
import msgspec

from runner.cli import options as shared
from runner.cli.loading import open_for_plan
from runner.domain.axes import BackendName
from runner.domain.run import Options, PlannedCell
from runner.lab.computer import Computer
from runner.matrix import values
from runner.matrix.config import Given, Selection
from runner.matrix.shards import shards
from runner.reports.columns import aligned_lines
from runner.reports.phrases import counted
from runner.system.text import printable


@click.command("plan", cls=shared.WithArguments)
@click.argument("matrix_file")
@shared.axis_options
@shared.script_options
@shared.case_option
@shared.backend_option
@click.option(
    "--format",
    "form",
    type=click.Choice(["table", "json", "github"], case_sensitive=False),
    default="table",
)
@click.option(
    "--hardware",
    default="cuda,metal",
    help="For github: the runners that exist beside the CPU ones.",
)
def command(
    matrix_file: str,
    filters: Selection,
    given: Given,
    case: tuple[str, ...],
    backend: BackendName | None,
    form: str,
    hardware: str,
) -> None:
    """List the cells of a matrix, and why any will not run. Nothing is built."""
    only = shared.listed(case, "--case")
    opened, plan = open_for_plan(matrix_file, filters, given, Options(backend=backend), only=only)
    if form == "github":
        kinds = [values.target(word) for word in values.words(hardware, "--hardware")]
        click.echo(msgspec.json.encode({"include": shards(plan, opened.matrix.runners, kinds)}))
        return
    rows = [_row(planned, opened.computer) for planned in plan.cells]
    if form == "json":
        click.echo(msgspec.json.format(msgspec.json.encode({"cells": rows})))
    else:
        _print_table(rows)


def _row(planned: PlannedCell, computer: Computer) -> dict[str, object]:
    """Describes one cell, with the keys of `--format json`."""
    cell = planned.cell
    row: dict[str, object] = {
        "tensorflow": cell.tensorflow,
        "target": cell.target,
        "platform": cell.platform,
        "mode": cell.mode,
    }
    variant = cell.variant.without_secrets()
    if variant.pins:
        row["pins"] = dict(variant.pins)
    if variant.env:
        row["env"] = dict(variant.env)
    if variant:
        row["variant"] = str(variant)
    row["python"] = planned.recipe.python if planned.recipe else None
    row["cases"] = [case.name for case in planned.cases]
    availability = computer.for_cell(planned)
    if obstacle := availability.obstacle:
        return row | {"backend": None, "verdict": obstacle.verdict, "reason": obstacle.reason}
    return row | {"backend": availability.backend, "verdict": None, "reason": None}


def _print_table(rows: list[dict[str, object]]) -> None:
    columns = ["tensorflow", "variant", "target", "mode", "platform", "python"]
    if not any("variant" in row for row in rows):
        columns.remove("variant")
    table = [[*columns, "here"]]
    runnable = 0
    for row in rows:
        if row["backend"]:
            here = f"runs ({row['backend']})"
            runnable += 1
        else:
            here = f"{row['verdict']}: {row['reason']}"
        entries = [printable(str(row.get(column) or "-")) for column in columns]
        table.append([*entries, here])
    click.echo("\n".join(aligned_lines(table)))
    click.echo(f"\n{counted(len(rows), 'cell')}, of which {runnable} can run here.")
