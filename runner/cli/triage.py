"""`tfmatrix triage`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from runner.cli import options as shared
from runner.cli.progress import Progress, notify, printable
from runner.cli.status import ExitStatus
from runner.matrix.config import Selection
from runner.model.axes import BackendName
from runner.model.case import Symptom
from runner.model.errors import MachineError
from runner.pool.options import Options

if TYPE_CHECKING:
    from runner.intake.report import Report
    from runner.pool.machine import Machine

_SCRIPT_LINES_SHOWN = 40


@click.command("triage")
@click.argument("source")
@click.option("--dry-run", is_flag=True, help="Print the case that was understood, and run nothing.")
@click.option("--raises", metavar="CLASS", help="The bug raises this exception.")
@click.option("--message", metavar="TEXT", help="The bug fails with this in its message.")
@click.option("--prints", metavar="TEXT", help="The bug prints this.")
@click.option("--signal", metavar="NAME", help="The bug dies of this signal, such as SIGABRT.")
@click.option("--hangs", is_flag=True, help="The bug never ends.")
@click.option("--correct-raises", metavar="CLASS", help="Without the bug, the script raises this.")
@click.option("--correct-prints", metavar="TEXT", help="Without the bug, the script prints this.")
@click.option("--with", "packages", multiple=True, metavar="PACKAGE", help="A further package that the script needs.")
@shared.axis_options
@click.option("--no-swap", is_flag=True, help="Do not swap packages across a boundary to name the culprit.")
@click.option("--out", type=click.Path(path_type=Path), default="triage-results", show_default=True)
@shared.engine_options
@shared.json_option
def command(
    source: str,
    dry_run: bool,
    raises: str | None,
    message: str | None,
    prints: str | None,
    signal: str | None,
    hangs: bool,
    correct_raises: str | None,
    correct_prints: str | None,
    packages: tuple[str, ...],
    filters: Selection,
    no_swap: bool,
    out: Path,
    options: Options,
    as_json: bool,
) -> ExitStatus:
    """Find the releases that have a bug, and print a comment to paste.

    SOURCE is a report's text, a script, a notebook, a case folder or the URL of a GitHub issue. Its code runs in
    Docker only, unless --backend native is given. With --tf, exactly those releases are run.
    """
    from runner.catalog.index import Index
    from runner.catalog.releases import Releases
    from runner.cli.run import exit_status
    from runner.engine.run import case_info
    from runner.intake.sources import is_url, read_source
    from runner.store.folder import ResultFolder
    from runner.system.files import write_atomically
    from runner.triage.case_folder import case_text, save_case
    from runner.triage.comment import comment, document
    from runner.triage.investigation import investigate
    from runner.triage.lab import Lab
    from runner.triage.overrides import Overrides
    from runner.triage.rerun import rerun_command

    symptom = Symptom(raises, message, prints, signal, hangs)
    overrides = Overrides(symptom, Symptom(raises=correct_raises, prints=correct_prints), packages)
    report = overrides.applied_to(read_source(source))
    notify(_understanding(report))
    if dry_run:
        click.echo(printable(case_text(report)), nl=False)
        return ExitStatus.COMPLETE
    notify(_excerpt(report.script))

    machine = _machine(options.backend)
    releases = Releases(Index(machine.cache, notify))
    saved = out / "triaged" / report.name
    folder = ResultFolder(out, on_damage=lambda error: notify(f"warning: {error}"))
    folder.open_for_writing((), None)
    case = save_case(report, saved)
    info = case_info(case)
    folder.open_for_writing([info], releases.latest())
    with Progress(machine.cache) as progress:
        lab = Lab(case, machine, releases, options, folder, progress)
        outcome = investigate(lab, report.version, filters, swap=not no_swap)

    rerun = rerun_command(
        report.header.issue if is_url(source) else source, outcome, filters, options, overrides.as_options()
    )
    markdown = comment(outcome, case.header, rerun)
    write_atomically(saved.with_name(f"{saved.name}.md"), markdown)
    notify("")
    click.echo(document(outcome, info, markdown) if as_json else markdown, nl=False)
    notify(f"\nEnvironments used: {outcome.environments}. The case is saved in {saved}, and the comment beside it.")
    return exit_status([*outcome.results, *outcome.other_modes], asked_for=filters.targets)


def _machine(backend: BackendName | None) -> "Machine":
    from runner.model.plan import Settings
    from runner.pool.machine import Machine
    from runner.system.cache import Cache

    machine = Machine(Cache(), backend or BackendName.DOCKER, Settings())
    if backend is not BackendName.NATIVE and isinstance(machine.docker, MachineError):
        hint = "A report's code runs only in Docker. If you have read it and trust it, add --backend native."
        raise MachineError(machine.docker.message, hint=hint)
    return machine


def _understanding(report: "Report") -> str:
    header = report.header
    no_symptom = "none found, so releases are grouped by what they print (or give one, such as --prints)"
    unknown = ", ".join(report.unknown_modules[:10])
    rows = [
        ("Reported on", report.version or "no version found"),
        ("Symptom", f"{header.symptom} (from {report.symptom_source})" if header.symptom else no_symptom),
        ("Correct", str(header.correct or "")),
        ("Packages", ", ".join(header.dependencies)),
        ("Arguments", shlex.join(header.args)),
        ("Variables", shlex.join(f"{name}={value}" for name, value in header.env)),
        *(("Note", note) for note in report.notes),
        ("Note", unknown and f"no package is known for {unknown}: name it with --with"),
    ]
    return "\n".join(f"{label + ':':<13}{value}" for label, value in rows if value) + "\n"


def _excerpt(script: str) -> str:
    lines = script.strip("\n").split("\n")
    if len(lines) > _SCRIPT_LINES_SHOWN:
        half = _SCRIPT_LINES_SHOWN // 2
        lines[half:-half] = [f"... {len(lines) - 2 * half} more lines: --dry-run prints them all ..."]
    return "".join(f"    {line[:200]}".rstrip() + "\n" for line in lines)
