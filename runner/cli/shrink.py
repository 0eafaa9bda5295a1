"""`tfmatrix shrink`."""

from pathlib import Path

import click
import msgspec

from runner.cli import options as shared
from runner.cli.loading import open_for_case
from runner.cli.progress import notify
from runner.cli.status import ExitStatus
from runner.domain.case import OUR_FOLDER
from runner.domain.errors import InputError
from runner.domain.run import Options
from runner.lab.computer import WhoseCode
from runner.matrix import values
from runner.matrix.config import Given, Selection
from runner.matrix.values import InputText
from runner.shrink.shrinking import TIME_LIMIT, shrink
from runner.store.writing import OutputFile
from runner.system.text import printable


@click.command("shrink", cls=shared.WithArguments)
@click.argument("case")
@shared.axis_options
@shared.script_options
@click.option(
    "--out", required=True, type=click.Path(path_type=Path), help="The file for the smaller script."
)
@click.option(
    "--time-limit",
    metavar="SECONDS",
    default=str(TIME_LIMIT),
    show_default=True,
    help="For the search.",
)
@shared.engine_options
@shared.json_option
def command(
    case: str,
    filters: Selection,
    given: Given,
    out: Path,
    time_limit: str,
    options: Options,
    as_json: bool,
) -> ExitStatus:
    """Write a smaller script that gives the same verdict on each release and in each mode given.

    CASE is a script, a case folder, or the name of a case. Name a release that lacks the bug in --tf too, and the
    result keeps that side of the boundary. It runs in Docker only, unless --backend native is given.
    """
    seconds = values.seconds(InputText(time_limit, "--time-limit"), "the time limit")
    opened, named = open_for_case(WhoseCode.CUT_UP, case, given, options)
    cells = opened.planner.cells(filters)
    script = named.scripts[0]
    if script.file_name.startswith(f"{OUR_FOLDER}/"):
        raise InputError(
            "is a test, and only a script can be shrunk",
            where=case,
            hint="`tfmatrix why` takes a test.",
        )
    if Path(case).exists() and out.resolve().is_relative_to(Path(case).resolve()):
        raise InputError(
            "is part of the input, which is never changed",
            where=str(out),
            hint="Name another file.",
        )
    output = OutputFile(out, opened.cache)
    with opened.lab() as lab:
        small = shrink(lab, script, cells, seconds, output.write)
    output.write(small.text)
    verdicts = {str(held.cell): held.trial.verdict for held in small.held}
    notes = list(small.notes)
    if given.project:
        notes.append("It ran in the project, and may need it.")
    elif data := [name for name, _ in script.files if name != script.file_name]:
        notes.append(f"It ran beside the case's files, and may need them: {', '.join(data)}.")
    if as_json:
        sizes = {"lines_before": small.lines_before, "lines_after": small.lines_after}
        click.echo(
            msgspec.json.format(
                msgspec.json.encode(
                    {"runs": lab.runs, **sizes, "verdicts": verdicts, "notes": notes}
                )
            )
        )
    else:
        click.echo(printable(small.text), nl=False)
    kept = "; ".join(f"{verdict} on {cell}" for cell, verdict in verdicts.items())
    notify(
        "\n".join(
            [
                "",
                f"Wrote {out}: from {small.lines_before} lines to {small.lines_after}, in {lab.runs} runs.",
                f"Still {kept}.",
                *notes,
            ]
        )
    )
    return ExitStatus.COMPLETE
