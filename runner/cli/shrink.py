"""`tfmatrix shrink`: checks its input, has `runner.shrink` cut the script, and writes it."""

from pathlib import Path

import click
import msgspec

from runner.cli import options as shared
from runner.cli.loading import open_for_case
from runner.cli.progress import notify
from runner.cli.status import ExitStatus
from runner.domain.case import OUR_FOLDER, Script
from runner.domain.errors import InputError
from runner.domain.run import Options
from runner.lab.computer import WhoseCode
from runner.matrix import values
from runner.matrix.config import Given, Selection
from runner.matrix.values import InputText
from runner.reports.cell_names import cell_label
from runner.shrink.shrinking import TIME_LIMIT, Shrunk, shrink
from runner.store.writing import OutputFile
from runner.system.secret_text import check_code_has_no_secret
from runner.system.text import printable


@click.command("shrink", cls=shared.WithArguments)
@click.argument("case", metavar="SCRIPT")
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

    SCRIPT is a file, a case folder, or the name of a case. Name a release that lacks the bug in
    --tf too, and the result keeps that side of the boundary. It runs in Docker only, unless
    --backend native is given.
    """
    seconds = values.seconds(InputText(time_limit, "--time-limit"), "the time limit")
    opened, loaded = open_for_case(WhoseCode.CUT_UP, case, given, options)
    cells = opened.planner.cells(filters)
    script = loaded.scripts[0]
    _check_can_be_shrunk(script, case, out)

    output = OutputFile(out, opened.cache)
    with opened.lab() as lab:
        shrunk = shrink(lab, script, cells, seconds, output.write)
    output.write(shrunk.text)

    notes = [*shrunk.notes, *_what_it_may_need(script, given)]
    if as_json:
        click.echo(_as_json(shrunk, lab.runs, notes))
    else:
        click.echo(printable(shrunk.text), nl=False)
    notify("\n".join(["", *_summary(shrunk, lab.runs, out), *notes]))
    return ExitStatus.COMPLETE


def _check_can_be_shrunk(script: Script, case: str, out: Path) -> None:
    is_our_driver_of_tests = script.file_name.startswith(f"{OUR_FOLDER}/")
    if is_our_driver_of_tests:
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
    check_code_has_no_secret(script.source, where=case)


def _what_it_may_need(script: Script, given: Given) -> list[str]:
    """Returns a note if the smaller script was run beside other files."""
    if given.project:
        return ["It ran in the project, and may need it."]
    if others := [name for name, _ in script.files if name != script.file_name]:
        return [f"It ran beside other files, and may need them: {', '.join(others)}."]
    return []


def _as_json(shrunk: Shrunk, runs: int, notes: list[str]) -> bytes:
    document = {
        "runs": runs,
        "lines_before": shrunk.lines_before,
        "lines_after": shrunk.lines_after,
        "verdicts": {str(baseline.cell): baseline.trial.verdict for baseline in shrunk.baselines},
        "notes": notes,
    }
    return msgspec.json.format(msgspec.json.encode(document))


def _summary(shrunk: Shrunk, runs: int, out: Path) -> list[str]:
    cells = [baseline.cell for baseline in shrunk.baselines]
    verdicts = "; ".join(
        f"{baseline.trial.verdict} on {cell_label(baseline.cell, cells)}"
        for baseline in shrunk.baselines
    )
    return [
        f"Wrote {out}: from {shrunk.lines_before} lines to {shrunk.lines_after}, in {runs} runs.",
        f"Still {verdicts}.",
    ]
