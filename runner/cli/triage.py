"""`tfmatrix triage`."""

import shlex
from functools import partial
from pathlib import Path

import click
from msgspec.structs import replace

from runner.catalog.packages import display_name
from runner.cli import folders
from runner.cli import options as shared
from runner.cli.endings import check_requirements_were_met, exit_status
from runner.cli.opening import open_command
from runner.cli.progress import notify
from runner.cli.status import ExitStatus
from runner.domain.case import Script
from runner.domain.errors import InputError
from runner.domain.run import Options
from runner.domain.symptom import Symptom
from runner.intake.candidates import Report, Setup
from runner.intake.sources import is_url, read_report
from runner.judge.conclusion import Status
from runner.lab.cells import Cells, with_pins
from runner.lab.computer import WhoseCode
from runner.lab.lab import Lab
from runner.matrix.config import Given, Selection
from runner.matrix.header import header_text
from runner.shrink.shrinking import TIME_LIMIT, shrink
from runner.system.text import printable
from runner.triage import saving
from runner.triage.choices import Overrides, Pick
from runner.triage.comment import comment
from runner.triage.documents import public_name, rerun_command, triage_document
from runner.triage.investigation import Investigation, Request
from runner.triage.outcome import Outcome
from runner.triage.sighting import unseen

_SCRIPT_LINES_SHOWN = 40


@click.command("triage", cls=shared.WithArguments)
@click.argument("source")
@click.option(
    "--dry-run", is_flag=True, help="Print the case that was understood, and run nothing."
)
@click.option("--raises", metavar="CLASS", help="The bug raises this exception.")
@click.option("--message", metavar="TEXT", help="The bug fails with this in its message.")
@click.option("--prints", metavar="TEXT", help="The bug prints this.")
@click.option(
    "--shows",
    multiple=True,
    metavar="VALUES",
    help="The bug prints these values, however they are spaced.",
)
@click.option("--warns", metavar="TEXT", help="The bug logs a warning with this in it.")
@click.option("--signal", metavar="NAME", help="The bug dies of this signal, such as SIGABRT.")
@click.option("--hangs", is_flag=True, help="The bug never ends.")
@click.option("--completes", is_flag=True, help="The bug is that the script raises nothing.")
@click.option("--correct-raises", metavar="CLASS", help="Without the bug, the script raises this.")
@click.option("--correct-prints", metavar="TEXT", help="Without the bug, the script prints this.")
@click.option(
    "--correct-shows",
    multiple=True,
    metavar="VALUES",
    help="Without the bug, it prints these values.",
)
@click.option(
    "--pick",
    multiple=True,
    type=int,
    metavar="N",
    help="This candidate of an earlier answer is the bug.",
)
@click.option(
    "--right", multiple=True, type=int, metavar="N", help="This candidate is the right behaviour."
)
@shared.axis_options
@shared.script_options
@shared.any_python_option
@click.option(
    "--shrink",
    "should_shrink",
    is_flag=True,
    help="Put a smaller script with the same verdicts into the comment.",
)
@click.option(
    "--no-swap", is_flag=True, help="Do not swap packages across a boundary to name the culprit."
)
@click.option(
    "--out", type=click.Path(path_type=Path), default=folders.FOR_TRIAGE, show_default=True
)
@shared.engine_options
@shared.json_option
def command(
    source: str,
    dry_run: bool,
    raises: str | None,
    message: str | None,
    prints: str | None,
    shows: tuple[str, ...],
    warns: str | None,
    signal: str | None,
    hangs: bool,
    completes: bool,
    correct_raises: str | None,
    correct_prints: str | None,
    correct_shows: tuple[str, ...],
    pick: tuple[int, ...],
    right: tuple[int, ...],
    filters: Selection,
    given: Given,
    any_python: bool,
    should_shrink: bool,
    no_swap: bool,
    out: Path,
    options: Options,
    as_json: bool,
) -> ExitStatus:
    """Find the releases that have a bug, and print a comment to paste.

    SOURCE is a report's text, a script, a notebook, a case folder or the URL of a GitHub issue. Its code runs in
    Docker only, unless --backend native is given. With --tf, those releases are run in place of a
    search. With -r, it ends with the smallest upgrade of those packages that fixes the bug.
    """
    symptom = Symptom(raises, message, prints, signal, hangs, completes, shows, warns=warns)
    correct = Symptom(raises=correct_raises, prints=correct_prints, shows=correct_shows)
    packages = tuple(word.text for words, _ in given.packages for word in words)
    overrides, picked = Overrides(symptom, correct, packages), Pick(pick, right)
    report = overrides.applied_to(read_report(source, notify))
    notify(_understanding(report))
    program = report.programs[0]
    if dry_run:
        header = replace(unseen(report, program).header, untrusted=True)
        click.echo(printable(header_text(header) + program.script), nl=False)
        return ExitStatus.COMPLETE
    notify(_excerpt(program.script))
    opened = open_command(WhoseCode.REPORTS, options, given, results=out)
    surroundings = opened.surroundings
    own = surroundings.own
    has_own_packages = bool(own and (own.label or own.is_project))
    if own and has_own_packages:
        report = replace(
            report, setup=Setup(release=own.release or report.setup.release), other_setups=()
        )
    path = Path(source) if source.endswith(".py") and not is_url(source) else None
    around = partial(surroundings.around, path=path)
    cells = Cells(opened.planner, filters)
    folder = opened.open_results(out)
    folders.note_written(opened.cache, out)
    request = Request(
        axes=filters, swap=not no_swap, any_python=any_python, upgrade=has_own_packages, pick=picked
    )
    with opened.lab() as lab:
        outcome = Investigation(lab, cells, request, report, lab.emit, around).outcome(
            public_name(source, report)
        )
        outcome = replace(outcome, case=replace(outcome.case, words=given.words()))
        info = saving.save_results(lab, folder, outcome)
        script = around(saving.script_of(report.name, outcome.program, outcome.header))
        small = _small_script(lab, cells, script, outcome) if should_shrink else ""
    check_requirements_were_met(outcome.tried)
    more = [*overrides.as_options(), *["--any-python"] * any_python, *["--no-swap"] * no_swap]
    more += [] if outcome.candidates else picked.as_options()
    markdown = comment(outcome, rerun_command(outcome, filters, options, more), small)
    saved = (
        out
        / saving.CASES
        / saving.save_case_and_comment(folder.writer, report.name, outcome, markdown)
    )
    notify("")
    click.echo(triage_document(outcome, info, markdown) if as_json else markdown, nl=False)
    notify(
        f"\nEnvironments used: {outcome.environments}. The case is saved in {saved}, and the comment beside it."
    )
    return exit_status([*outcome.results, *outcome.other_modes], asked_for=filters.targets)


def _small_script(lab: Lab, cells: Cells, script: Script, outcome: Outcome) -> str:
    """Shrinks it with the verdicts held on both sides of the newest boundary, or where the bug was last seen."""
    fate, changes = outcome.conclusion.fate, outcome.conclusion.main.changes
    if fate is None:
        notify("There is nothing to shrink, since the bug was not seen.")
        return ""
    fix = [fate.proof] if fate.proof and fate.status is Status.FIXED else []
    sides = (
        [changes[-1].boundary.before, changes[-1].boundary.after]
        if changes
        else [fate.sighting, *fix]
    )
    held = [with_pins(cells.cell(one.tensorflow, one.target, one.mode), one.pins) for one in sides]
    try:
        return shrink(lab, script, held, TIME_LIMIT, lambda _: None).text
    except InputError as error:
        notify(f"Not shrunk: {error}")
        return ""


def _understanding(report: Report) -> str:
    program, setup = report.programs[0], report.setup
    header = program.header
    named = [*([("python", setup.python)] if setup.python else []), *setup.packages]
    versions = [
        setup.release or "no version found",
        *(f"{display_name(name)} {version}" for name, version in named),
    ]
    said = unseen(report, program).finding
    symptom = f"{said.symptom} (from {said.origin})" if said.origin else str(said.symptom)
    unknown = ", ".join(program.unknown_modules[:10])
    rows = [
        ("Reported on", ", ".join(versions)),
        ("Symptom", symptom if said.symptom else "to be chosen from what the runs do"),
        ("Correct", str(header.correct or "")),
        *(
            ("Needs" if need.is_certain else "May need", f"{need.resource} ({need.words[:80]!r})")
            for need in report.needs
        ),
        ("Packages", ", ".join(header.dependencies)),
        ("Arguments", shlex.join(header.args)),
        ("Variables", shlex.join(f"{name}={value}" for name, value in header.env)),
        *(("Note", note) for note in program.notes),
        ("Note", unknown and f"no package is known for {unknown}: name it with --with"),
    ]
    return "\n".join(f"{label + ':':<13}{value}" for label, value in rows if value) + "\n"


def _excerpt(script: str) -> str:
    lines = script.strip("\n").split("\n")
    if len(lines) > _SCRIPT_LINES_SHOWN:
        half = _SCRIPT_LINES_SHOWN // 2
        lines[half:-half] = [
            f"... {len(lines) - 2 * half} more lines: --dry-run prints them all ..."
        ]
    return "".join(f"    {line[:200]}".rstrip() + "\n" for line in lines)
