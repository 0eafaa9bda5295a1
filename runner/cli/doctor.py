"""`tfmatrix doctor`."""

import os
import shutil

import click

from runner.catalog.index import Index
from runner.catalog.releases import Releases
from runner.cli.options import budget_bytes
from runner.environments.budget import default_limit
from runner.model.axes import BackendName, Target
from runner.model.errors import MachineError
from runner.model.plan import Settings
from runner.model.sizes import format_size
from runner.pool.machine import Machine
from runner.system.cache import Cache


@click.command("doctor")
def command() -> None:
    """Say what this machine can run, and how to get the rest."""
    machine = Machine(Cache(), None, Settings())
    host, docker = machine.working()[-1].host, machine.backend(BackendName.DOCKER)
    rows = {
        "machine": f"{host.platform}, {host.processor}, {host.cores} cores, {format_size(host.memory)} of memory",
        "docker": str(docker) if isinstance(docker, MachineError) else docker.description,
        **{str(target): _target(machine, target) for target in Target},
        "releases": _releases(machine),
        "cache": _cache(machine),
    }
    for name, text in rows.items():
        click.echo(f"{click.style(name.ljust(9), bold=True)} {text}")


def _target(machine: Machine, target: Target) -> str:
    placement = machine.place_target(target, machine.platform_of(target))
    if placement.obstacle:
        return f"no: {placement.obstacle.reason}. {placement.obstacle.remedy}"
    cards = "".join(f", {gpu.name} (driver {gpu.driver or 'unknown'})" for gpu in placement.gpus)
    return f"yes: {placement.backend.name}{cards}{f', because {placement.why_not_the_best}' if placement.why_not_the_best else ''}"


def _releases(machine: Machine) -> str:
    notices: list[str] = []
    releases = Releases(Index(machine.cache, notices.append))
    platform = machine.platform_of(Target.CPU)
    try:
        here = [version for version in releases.stable() if releases.published(version, Target.CPU, platform)]
    except MachineError as error:
        return str(error)
    return " ".join([f"{here[0]} to {here[-1]} have wheels for {platform}." if here else "none has a wheel.", *notices])


def _cache(machine: Machine) -> str:
    used = sum(item.size for item in machine.inventory())
    budget = budget_bytes(os.environ.get("TFMATRIX_BUDGET")) or default_limit(machine.cache, used)
    free = shutil.disk_usage(machine.cache.root).free
    return f"{machine.cache.root}: {format_size(used)} of a {format_size(budget)} budget, {format_size(free)} free"
