"""`tfmatrix clean`."""

import click

from runner.cli.progress import notify
from runner.domain.axes import BackendName
from runner.domain.errors import MachineError
from runner.domain.run import Settings
from runner.domain.sizes import format_size
from runner.pool import housekeeping
from runner.pool.machine import Machine
from runner.system.cache import Cache


@click.command("clean")
@click.option("--dry-run", is_flag=True, help="Only show what would go.")
def command(dry_run: bool) -> None:
    """Remove this cache's environments, images, downloads and reusable results. Result folders are not touched."""
    machine = Machine(Cache(), None, Settings())
    for failure in (
        one for one in map(machine.backend, BackendName) if isinstance(one, MachineError)
    ):
        notify(f"Images are left as they are: {failure.message}.")
    total = 0
    for item, goes in (
        ((i, True) for i in housekeeping.cleanable(machine))
        if dry_run
        else housekeeping.clean(machine)
    ):
        click.echo(
            f"{format_size(item.size):>8}  {item.name}{'' if goes else '  (kept: a run is using it)'}"
        )
        total += item.size * goes
    click.echo(f"{'Would free' if dry_run else 'Freed'} up to {format_size(total)}.")
