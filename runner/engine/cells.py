"""The cells that a triage may run."""

from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from runner.catalog.releases import Releases
from runner.domain.axes import Cell, Mode, Place, Target
from runner.domain.environment import OwnPackages
from runner.domain.errors import InputError
from runner.matrix.config import Matrix, Selection
from runner.matrix.planning import Planner
from runner.pool.machine import Machine


class Cells:
    """Makes cells without a matrix file.

    A command has one, which all its reports share. Every cell has the pins and variables of the command line.
    """

    def __init__(
        self, releases: Releases, machine: Machine, axes: Selection, own: OwnPackages | None = None
    ) -> None:
        self.releases = releases
        self.planner = Planner(
            Matrix(path=Path("triage"), axes=Selection()), releases, machine.platform_of, own
        )
        self._machine = machine
        self._variant, *others = self.planner.variants(axes)
        if others:
            raise InputError(
                "takes one value here",
                where="--pin or --env",
                hint="`tfmatrix run` takes them as axes.",
            )

    def cell(self, release: str, target: Target, mode: Mode) -> Cell:
        return self.planner.cell(release, target, mode, self._variant)

    def selected(self, axes: Selection) -> list[Cell]:
        return [
            self.cell(cell.tensorflow, cell.target, cell.mode) for cell in self.planner.cells(axes)
        ]

    @property
    def cpu(self) -> Place:
        return Target.CPU, self._machine.platform_of(Target.CPU)

    def has_hardware(self, target: Target) -> bool:
        return (
            self._machine.place_target(target, self._machine.platform_of(target)).obstacle is None
        )


def with_pins(cell: Cell, pins: Mapping[str, str]) -> Cell:
    return replace(cell, variant=cell.variant.with_pins(pins))
