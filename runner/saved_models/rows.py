"""Makes the row of a model in a cell."""

from msgspec.structs import replace

from runner.domain.axes import Cell
from runner.domain.case import Data
from runner.domain.model_rows import ModelRow, ModelStatus
from runner.domain.result import Verdict, timestamp
from runner.domain.run import Obstacle
from runner.system.secret_text import hider_for


def row_for(file: str, cell: Cell, status: ModelStatus, reason: str) -> ModelRow:
    """Returns a row that is dated now. The reason may quote a run, so its secrets are hidden."""
    return ModelRow(
        file=file,
        tensorflow=cell.tensorflow,
        status=status,
        reason=hider_for(b"").hide_in_sentence(reason),
        target=cell.target,
        platform=cell.platform,
        mode=cell.mode,
        variant=str(cell.variant),
        finished_at=timestamp(),
    )


def row_for_obstacle(file: str, data: Data, cell: Cell, obstacle: Obstacle) -> ModelRow:
    """Returns the row of a model that could not be tried in a cell."""
    reason = f"{obstacle.reason} {obstacle.remedy}".rstrip()
    holds_on_any_machine = obstacle.verdict is Verdict.UNSUPPORTED and not obstacle.local
    row = row_for(file, cell, ModelStatus.UNDECIDED, reason)
    return replace(row, file_hash=data.digest, is_real=holds_on_any_machine)
