"""Converts a Keras model for another release.

The reference describes the model, the other release builds it anew from that description, and a
third run proves that the new file predicts the same. A `Converter` does this for one model.
"""

import tempfile
import threading
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from runner.domain.axes import Cell, Mode
from runner.domain.case import Data
from runner.domain.errors import RunnerError
from runner.domain.model_rows import ModelStatus
from runner.domain.run import Obstacle
from runner.reports.phrases import lowered
from runner.saved_models.attempts import Attempt, Attempts, Job
from runner.saved_models.comparing import compare
from runner.saved_models.failures import why_it_failed
from runner.saved_models.files import Format
from runner.saved_models.references import name_of


class NotConvertedError(RunnerError):
    """No file could be made that is known to predict the same."""


class Converted(NamedTuple):
    """A new file that has been shown to predict the same."""

    file: Data
    """It lies in the scratch folder."""
    proof: str
    """A sentence on what it was compared with."""
    notes: tuple[str, ...]
    """What was changed, and what was not carried over."""


class Converter:
    """Converts one model for any number of cells, and has it described only once.

    The run that builds a new file never sees the inputs on which that file is then tried.
    """

    def __init__(self, attempts: Attempts, model: Data, reference: Attempt, scratch: Path) -> None:
        self._attempts = attempts
        self._model = model
        self._reference = reference
        self._scratch = scratch
        self._description: Data | None = None
        self._guard = threading.Lock()

    def convert(self, cell: Cell, *, fresh: bool) -> Converted:
        """Returns the new file, once plain `load_model` has opened it and it predicts the same."""
        file, notes = self._build(cell)
        job = Job(format=Format.KERAS, trials=self._reference.report.trials)
        attempt = self._attempts.make(job, file, cell, fresh=fresh)
        tried = finished(attempt, prefix="with the new file, ")
        answer = compare(tried, self._reference, name_of(self._reference.cell))
        if answer.status is ModelStatus.DIFFERS:
            raise NotConvertedError("the new file would predict something else", hint=answer.reason)
        if answer.status is not ModelStatus.SAME:
            message = "the new file could not be shown to predict the same"
            raise NotConvertedError(message, hint=answer.reason)
        self._check_its_training(file, cell)
        return Converted(file, answer.reason, notes)

    def _check_its_training(self, file: Data, cell: Cell) -> None:
        """Raises if the new file lacks the original's draws, or if a step takes it elsewhere."""
        reference = self._reference
        job = Job(format=Format.KERAS, trials=reference.report.trials, way="training")
        their_job = replace(job, format=reference.job.format, options=reference.job.options)
        theirs = self._attempts.make(their_job, self._model, reference.cell)
        if isinstance(theirs, Obstacle) or theirs.report.stage != "done":
            return  # The original cannot be trained either.
        attempt = self._attempts.make(job, file, replace(cell, mode=Mode.AS_WRITTEN))
        ours = finished(attempt, prefix="with the new file in training, ")
        if ours.report.draws != theirs.report.draws:
            only = "the original" if theirs.report.draws else "the new file"
            raise NotConvertedError(f"only {only} would draw in training, as dropout does")
        answer = compare(ours, theirs, name_of(reference.cell))
        if answer.status is ModelStatus.DIFFERS:
            raise NotConvertedError(
                "the new file would train otherwise, as when this Keras weighs a penalty otherwise",
                hint=f"After one step of training, {lowered(answer.reason)}",
            )

    def _build(self, cell: Cell) -> tuple[Data, tuple[str, ...]]:
        """Returns a new file that is not yet proved, with the notes on what was changed."""
        folder = Path(tempfile.mkdtemp(dir=self._scratch))
        job = Job(task="rebuild", format=Format.KERAS)
        # Building predicts nothing, so it has no mode. The proof is made in the cell's own.
        builder = replace(cell, mode=Mode.AS_WRITTEN)
        built = finished(self._attempts.make(job, self._described(), builder, collect=folder))
        return self._attempts.data("model.keras", folder / "model.keras"), built.report.notes

    def _described(self) -> Data:
        """Returns the folder in which the reference has written down the layers and weights."""
        reference = self._reference
        with self._guard:
            if self._description is None:
                folder = Path(tempfile.mkdtemp(dir=self._scratch))
                job = replace(reference.job, task="describe", trials=reference.report.trials)
                finished(self._attempts.make(job, self._model, reference.cell, collect=folder))
                self._description = self._attempts.data("description", folder)
            return self._description


def finished(attempt: Attempt | Obstacle, prefix: str = "") -> Attempt:
    """Returns an attempt that reached its end, or raises with `prefix` before the cause."""
    if isinstance(attempt, Obstacle):
        raise NotConvertedError(attempt.reason.rstrip("."), hint=attempt.remedy)
    if attempt.report.stage != "done" or attempt.observation.fault:
        raise NotConvertedError(f"{prefix}{why_it_failed(attempt)}")
    return attempt
