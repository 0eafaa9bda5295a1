"""`tfmatrix shrink`."""

from pathlib import Path

import click
import msgspec

from runner.cli import options as shared
from runner.cli.loading import load_case_and_cells
from runner.cli.progress import Progress, notify
from runner.cli.status import ExitStatus
from runner.cli.strangers import isolated_machine
from runner.domain.axes import BackendName
from runner.domain.case import OUR_FOLDER
from runner.domain.errors import InputError
from runner.domain.run import Options
from runner.engine.engine import Engine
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
    isolated_machine(options.backend, "Cut-up code")
    loaded, named, cells = load_case_and_cells(
        case, filters, given, options.backend or BackendName.DOCKER
    )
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
    output = OutputFile(out, loaded.machine.cache)
    with (
        Progress(loaded.machine.cache) as progress,
        Engine(loaded.machine, loaded.planner, loaded.matrix.settings, options, progress) as engine,
    ):
        small = shrink(engine, script, cells, seconds, output.write)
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
                    {"runs": engine.runs, **sizes, "verdicts": verdicts, "notes": notes}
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
                f"Wrote {out}: from {small.lines_before} lines to {small.lines_after}, in {engine.runs} runs.",
                f"Still {kept}.",
                *notes,
            ]
        )
    )
    return ExitStatus.COMPLETE
