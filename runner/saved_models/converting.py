"""Converts a Keras model for another release: the reference describes it, and the other release builds it anew."""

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
from runner.saved_models.attempts import Attempt, Attempts, Job
from runner.saved_models.comparing import compare
from runner.saved_models.failures import why_it_failed
from runner.saved_models.files import Format
from runner.saved_models.references import name_of


class NotConvertedError(RunnerError):
    """No file could be made that is known to predict the same."""


class Converted(NamedTuple):
    file: Data
    """It lies in the scratch folder."""
    proof: str
    notes: tuple[str, ...]
    """What was changed, and what was not carried over."""


class Converter:
    """One model's conversions. The half that builds the new file never sees the inputs that it is then tried on."""

    def __init__(self, attempts: Attempts, model: Data, reference: Attempt, scratch: Path) -> None:
        self._attempts = attempts
        self._model = model
        self._reference = reference
        self._scratch = scratch
        self._description: Data | None = None
        self._guard = threading.Lock()

    def convert(self, cell: Cell, fresh: bool) -> Converted:
        """Returns the new file, once plain `load_model` has opened it and it has predicted the same."""
        folder = Path(tempfile.mkdtemp(dir=self._scratch))
        # Building predicts nothing, so it has no mode. The proof is made in the cell's own.
        builder = replace(cell, mode=Mode.AS_WRITTEN)
        built = self._done(
            Job(task="rebuild", format=Format.KERAS), self._described(), builder, collect=folder
        )
        file = self._attempts.data("model.keras", folder / "model.keras")
        job = Job(format=Format.KERAS, trials=self._reference.report.trials)
        tried = self._done(job, file, cell, fresh=fresh, subject="with the new file, ")
        finding = compare(tried, self._reference, name_of(self._reference.cell))
        if finding.status is ModelStatus.DIFFERS:
            raise NotConvertedError(
                "the new file would predict something else", hint=finding.reason
            )
        if finding.status is not ModelStatus.SAME:
            raise NotConvertedError(
                "the new file could not be shown to predict the same", hint=finding.reason
            )
        return Converted(file, finding.reason, built.report.notes)

    def _described(self) -> Data:
        with self._guard:
            if self._description is None:
                folder = Path(tempfile.mkdtemp(dir=self._scratch))
                job = replace(
                    self._reference.job, task="describe", trials=self._reference.report.trials
                )
                self._done(job, self._model, self._reference.cell, collect=folder)
                self._description = self._attempts.data("description", folder)
            return self._description

    def _done(
        self,
        job: Job,
        data: Data,
        cell: Cell,
        *,
        fresh: bool = False,
        collect: Path | None = None,
        subject: str = "",
    ) -> Attempt:
        attempt = self._attempts.make(job, data, cell, fresh=fresh, collect=collect)
        if isinstance(attempt, Obstacle):
            raise NotConvertedError(attempt.reason.rstrip("."), hint=attempt.remedy)
        if attempt.report.stage != "done" or attempt.observation.fault:
            raise NotConvertedError(f"{subject}{why_it_failed(attempt)}")
        return attempt
