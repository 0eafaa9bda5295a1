"""`python -m benchmarks [NAME...]` prints the rows of the table in docs/performance.md."""

import tempfile
from pathlib import Path

import click

from benchmarks import (
    against_tox,
    checking,
    clients,
    commands,
    explaining,
    models,
    overheads,
    reading,
    shrinking,
    training,
    upgrading,
)
from benchmarks.bench import TRAINING_SECONDS, Bench

_BENCHMARKS = {
    measure.__name__: measure
    for measure in (
        against_tox.real,
        against_tox.warm,
        against_tox.docker,
        against_tox.jobs,
        against_tox.cold,
        against_tox.layer,
        against_tox.first_run,
        clients.recording,
        clients.sweep,
        clients.sweep_memory,
        clients.suite,
        commands.small_inputs,
        commands.light_commands,
        commands.action,
        overheads.rerun,
        overheads.start,
        overheads.report,
        shrinking.shrink,
        clients.sweep_pace,
        reading.reading,
        explaining.why,
        models.large_model,
        models.many_models,
        training.training,
        training.many_lines,
        training.large_training,
        upgrading.blockers,
        checking.quick_checks,
        checking.all_checks,
    )
}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(_BENCHMARKS)))
@click.option(
    "--keep",
    type=click.Path(path_type=Path),
    help="Work in this folder, and leave its environments.",
)
@click.option(
    "--rounds",
    type=click.IntRange(1),
    default=3,
    show_default=True,
    help="Take the median of so many.",
)
@click.option(
    "--training-seconds",
    type=click.IntRange(1),
    default=TRAINING_SECONDS,
    show_default=True,
    help="How long the script of `training` runs on one release.",
)
def main(names: tuple[str, ...], keep: Path | None, rounds: int, training_seconds: int) -> None:
    """Run it on an idle machine. All of them take over an hour."""
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench((keep or Path(scratch)).resolve(), rounds, training_seconds)
        bench.folder.mkdir(parents=True, exist_ok=True)
        try:
            for name in names or _BENCHMARKS:
                for row in _BENCHMARKS[name](bench):
                    click.echo(f"| {row} |")
        finally:
            if keep is None:
                bench.runner("clean")


main()
