"""`tfmatrix plan`."""

import click
import msgspec

from runner.cli import options as shared
from runner.cli.loading import open_for_plan
from runner.domain.axes import BackendName
from runner.domain.run import Options, Plan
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
    elif form == "json":
        click.echo(
            msgspec.json.format(msgspec.json.encode({"cells": _rows(plan, opened.computer)}))
        )
    else:
        _print_table(_rows(plan, opened.computer))


def _rows(plan: Plan, computer: Computer) -> list[dict[str, object]]:
    rows = []
    for planned in plan.cells:
        placement = computer.for_cell(planned)
        obstacle, variant = placement.obstacle, planned.cell.variant.without_secrets()
        rows.append(
            {
                **{
                    axis: getattr(planned.cell, axis)
                    for axis in ("tensorflow", "target", "platform", "mode")
                },
                **{
                    key: dict(pairs)
                    for key, pairs in (("pins", variant.pins), ("env", variant.env))
                    if pairs
                },
                **({"variant": str(variant)} if variant else {}),
                "python": planned.recipe and planned.recipe.python,
                "cases": [case.name for case in planned.cases],
                "backend": None if obstacle else placement.backend,
                "verdict": obstacle and obstacle.verdict,
                "reason": obstacle and obstacle.reason,
            }
        )
    return rows


def _print_table(rows: list[dict[str, object]]) -> None:
    variant = ["variant"] if any("variant" in row for row in rows) else []
    columns = ("tensorflow", *variant, "target", "mode", "platform", "python")
    table = [[*columns, "here"]]
    for row in rows:
        here = (
            f"runs ({row['backend']})" if row["backend"] else f"{row['verdict']}: {row['reason']}"
        )
        table.append([*(printable(str(row.get(column) or "-")) for column in columns), here])
    click.echo("\n".join(aligned_lines(table)))
    click.echo(
        f"\n{counted(len(rows), 'cell')}, of which {sum(bool(row['backend']) for row in rows)} can run here."
    )
