"""`tfmatrix diff`: lists the verdicts that changed between two sets of results."""

from pathlib import Path

import click

from runner.cli.folders import Sources
from runner.cli.status import ExitStatus
from runner.reports.diff import changes, render_changes


@click.command("diff")
@click.argument("old", type=click.Path(path_type=Path))
@click.argument("new", type=click.Path(path_type=Path))
def command(old: Path, new: Path) -> ExitStatus:
    """Show the verdicts that changed. Each side is a result folder, or a JSON file.
    Exits 1 if any did.
    """
    before = Sources([old])
    after = Sources([new])
    differences = changes(before.merged, after.merged)
    click.echo(render_changes(differences).rstrip("\n"))
    # A damaged file matters more than a change, since it may hide one.
    if damage := before.status or after.status:
        return damage
    return ExitStatus.CHANGED if differences else ExitStatus.COMPLETE
