"""What `tfmatrix model` stores and prints. This is a public format: see docs/models.md before changing it."""

from collections.abc import Iterable
from enum import StrEnum

from msgspec import Struct

from runner.domain.axes import Mode, Platform, Target, release_order


class ModelStatus(StrEnum):
    SAME = "same"
    DIFFERS = "differs"
    FAILS = "fails"
    UNDECIDED = "undecided"


class ModelRow(Struct, frozen=True, kw_only=True):
    """What became of one saved model in one cell."""

    file: str
    tensorflow: str
    status: ModelStatus
    reason: str
    layer: str | None = None
    """The first that gives another output from the same input."""
    ways_out: tuple[str, ...] = ()
    """Each was run, and predicted the same as the reference."""
    reference: str | None = None
    """The release whose predictions it was compared with."""
    target: Target = Target.CPU
    platform: Platform = Platform.LINUX_X86_64
    mode: Mode = Mode.AS_WRITTEN
    variant: str = ""
    """The cell's pins, variables and requirements, as text."""
    file_hash: str = ""
    finished_at: str = ""
    is_real: bool = True
    """False where the row speaks of the machine that tried, such as a failed build, and not of the model."""

    @property
    def column(self) -> tuple[object, ...]:
        """The cell, in a form that sorts in reading order."""
        return release_order(self.tensorflow), self.variant, self.target, self.platform, self.mode


def merged_rows(rows: Iterable[ModelRow]) -> tuple[ModelRow, ...]:
    """The newest row for each file and cell, in reading order. Rows for a file's earlier content are dropped."""
    by_age = sorted(rows, key=lambda row: (row.finished_at, row.file_hash, row.reason))
    current = {row.file: row.file_hash for row in by_age}
    kept = {
        (row.file, row.column): row
        for row in sorted(by_age, key=lambda row: row.is_real)
        if row.file_hash == current[row.file]
    }
    return tuple(kept[key] for key in sorted(kept))
