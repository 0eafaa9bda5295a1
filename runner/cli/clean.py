"""`tfmatrix clean`."""

import click

from runner.cli.progress import notify
from runner.domain.axes import BackendName
from runner.domain.errors import MachineError
from runner.domain.run import Settings
from runner.domain.sizes import format_size
from runner.lab.computer import WhoseCode, open_computer
from runner.system.cache import Cache


@click.command("clean")
@click.option("--dry-run", is_flag=True, help="Only show what would go.")
def command(dry_run: bool) -> None:
    """Remove this cache's environments, images, downloads and reusable results.

    Result folders are not touched.
    """
    computer = open_computer(WhoseCode.USERS, None, Settings(), Cache())
    for name in BackendName:
        failure = computer.describe_backend(name)
        if isinstance(failure, MachineError):
            notify(f"Images are left as they are: {failure.message}.")
    freed = 0
    for item in computer.cached_items() if dry_run else computer.clean():
        line = f"{format_size(item.size):>8}  {item.name}"
        if item.is_in_use:
            line += "  (kept: a run is using it)"
        else:
            freed += item.size
        click.echo(line)
    click.echo(f"{'Would free' if dry_run else 'Freed'} up to {format_size(freed)}.")
