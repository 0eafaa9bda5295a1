"""Builds what needs no pool: a project's wheel, and the environment's files for an export."""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec.structs import replace

from runner.backends.docker import context
from runner.catalog.data import catalog
from runner.domain.axes import Cell, Target
from runner.domain.case import Header
from runner.domain.environment import Recipe
from runner.domain.errors import InputError, MachineError, RunnerError, UnsupportedError
from runner.domain.run import Settings
from runner.environments import locking
from runner.environments.provisioner import Provisioner
from runner.environments.sources import BuildError, Sources
from runner.environments.wheel_building import Builder, Files
from runner.pool import bounds, housekeeping
from runner.pool.machine import Machine
from runner.system.cancel import Cancellation


def project_wheel(
    machine: Machine, settings: Settings, folder: Path, files: Mapping[str, bytes], python: str
) -> Path:
    """Returns the wheel of a project's files. It is built once, and needs no pool."""
    python = python or catalog().newest.python
    with (
        _provisioner("project", machine, settings) as provisioner,
        Sources(provisioner, _builder(machine, Header()), python) as sources,
    ):
        try:
            return sources.from_checkout("the project", folder, files)
        except BuildError as error:
            raise InputError(
                error.message, where=str(folder), hint=f"See {provisioner.log_path}"
            ) from error


def exported_environment(
    machine: Machine, settings: Settings, cell: Cell, recipe: Recipe, header: Header
) -> Files:
    """Returns the cell's Dockerfile and all that it copies, but for the script. It needs no pool.

    Source packages come as wheels that are already built.
    """
    builder = _builder(machine, header)
    with _provisioner(recipe.name, machine, settings) as provisioner:
        lock = locking.lock_for(provisioner, builder, recipe)
        if unmet := bounds.unmet_by_lock(header, cell, recipe, lock):
            raise UnsupportedError(unmet)
        if extras := bounds.extras(bounds.dependencies(header, cell), recipe, lock):
            known = locking.known_derived_lock(machine.cache, lock, extras)
            lock = known or locking.derived_lock(provisioner, builder, recipe, lock, extras)
        for backend in machine.working():
            backend.prepare_export(provisioner)
        with Sources(provisioner, builder, lock.packages["python"]) as sources:
            return context.cell_files(cell, lock, sources)


@contextlib.contextmanager
def _provisioner(name: str, machine: Machine, settings: Settings) -> Iterator[Provisioner]:
    """Yields a provisioner, with an owner mark of its own, for work outside a pool."""
    with contextlib.ExitStack() as held:
        owner = held.enter_context(housekeeping.ownership(machine.cache))
        try:
            yield Provisioner(name, machine.cache, Cancellation(), owner, settings.build_timeout)
        except RunnerError:
            held.close()  # It has left nothing for the next command to clear up.
            raise


def _builder(machine: Machine, header: Header) -> Builder:
    """Returns the builder of the back end on which this machine would run the script."""
    placement = machine.place_target(Target.CPU, machine.platform_of(Target.CPU))
    obstacle = machine.refuses_strangers(placement) if header.untrusted else None
    if obstacle is None:
        return placement.backend.builder

    # Most locks need no build, so the refusal waits until one does.
    def refuse(*_: object) -> str:
        raise MachineError(
            "the script was taken from a report, so its source packages are built only in Docker"
        )

    return replace(placement.backend.builder, run=refuse)
