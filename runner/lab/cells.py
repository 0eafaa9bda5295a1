"""Makes cells for a command that chooses its own releases as it goes, such as `triage`."""

from collections.abc import Mapping

from msgspec.structs import replace

from runner.domain.axes import Cell, Mode, Target
from runner.domain.errors import InputError
from runner.matrix.config import Selection
from runner.matrix.planning import Planner


class Cells:
    """Makes cells that all have the pins and variables of the command line."""

    def __init__(self, planner: Planner, axes: Selection) -> None:
        """Raises InputError if `axes` gives a pin or a variable more than one value."""
        self.planner = planner
        self.releases = planner.releases
        self._variant, *others = planner.variants(axes)
        if others:
            raise InputError(
                "takes one value here",
                where="--pin or --env",
                hint="`tfmatrix run` takes them as axes.",
            )

    def cell(self, release: str, target: Target, mode: Mode) -> Cell:
        """Returns the cell for one release, target and mode."""
        return self.planner.cell(release, target, mode, self._variant)

    def selected(self, axes: Selection) -> list[Cell]:
        """Returns a cell for each release, target and mode that `axes` names."""
        cells = self.planner.cells(axes)
        return [self.cell(cell.tensorflow, cell.target, cell.mode) for cell in cells]


def with_pins(cell: Cell, pins: Mapping[str, str]) -> Cell:
    """Returns the cell with those packages held at those versions."""
    return replace(cell, variant=cell.variant.with_pins(pins))
