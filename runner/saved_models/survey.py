"""All that one `tfmatrix model` does with its lab: many models in many cells, or one conversion."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from runner.catalog.releases import Releases
from runner.domain.axes import Cell
from runner.domain.errors import InputError
from runner.domain.events import Answered, Began
from runner.domain.model_rows import ModelRow, ModelStatus
from runner.lab.lab import Lab
from runner.reports.phrases import capitalised
from runner.saved_models.attempts import Attempts
from runner.saved_models.checking import Check, row_for
from runner.saved_models.converting import NotConvertedError
from runner.saved_models.extras import Extras
from runner.saved_models.files import Format, ModelFile, NotAModelError, read_model
from runner.saved_models.references import References
from runner.store.writing import OutputFile
from runner.system.threads import background_threads

_MODELS_AT_A_TIME = 12
"""They go through the cells together, so that TensorFlow stays imported. Each holds its reference's outputs."""


class Survey:
    def __init__(
        self,
        lab: Lab,
        releases: Releases,
        cells: Sequence[Cell],
        extras: Extras,
        saved_on: str | None,
        scratch: Path,
    ) -> None:
        self._lab = lab
        self._cells = cells
        self._attempts = Attempts(lab, extras)
        self._references = References(lab, releases, cells, saved_on)
        self._scratch = scratch
        self.had_bad_input = False
        """Whether a file was no model, was past a limit, or could not take the given inputs."""

    def rows(self, paths: Sequence[Path]) -> Iterator[list[ModelRow]]:
        """Yields each model's rows, one for each cell."""
        self._lab.emit(Began(len(paths) * len(self._cells)))
        with background_threads(self._lab.jobs) as threads:
            for start in range(0, len(paths), _MODELS_AT_A_TIME):
                batch = paths[start : start + _MODELS_AT_A_TIME]
                checks = dict(zip(batch, threads.map(self._opened, batch), strict=True))
                rows = {
                    (path, cell): threads.submit(self._row, str(path), checks[path], cell)
                    for cell in self._cells
                    for path in batch
                }
                for path, check in checks.items():
                    found = {cell: rows[path, cell].result() for cell in self._cells}
                    yield (
                        check.with_newest_that_works(found)
                        if isinstance(check, Check)
                        else list(found.values())
                    )

    def _opened(self, path: Path) -> Check | InputError:
        """One bad file does not keep the others from being checked."""
        try:
            return Check(
                self._attempts, self._references, read_model(path), str(path), self._scratch
            )
        except InputError as error:
            self.had_bad_input = True
            return error

    def _row(self, name: str, check: Check | InputError, cell: Cell) -> ModelRow:
        if isinstance(check, Check):
            row = check.row(cell)
        else:
            status = (
                ModelStatus.FAILS if isinstance(check, NotAModelError) else ModelStatus.UNDECIDED
            )
            row = row_for(
                name, cell, status, f"{capitalised(check.message)}. {check.hint}".rstrip()
            )
        self._lab.emit(Answered(f"{cell}  {name}: {row.status}"))
        return row

    def convert(self, path: Path, name: str, output: OutputFile) -> ModelRow:
        """Returns the row of the new file, which is `name`. Unless that is `same`, nothing was written."""
        (cell,) = self._cells
        try:
            model = _as_keras(read_model(path))
            check = Check(
                self._attempts, self._references, model, name, self._scratch, thorough=True
            )
            converted = check.converted(cell, fresh=True)
        except NotConvertedError as error:
            reason = f"Nothing was written: {error.message}. {error.hint}"
            return row_for(name, cell, ModelStatus.FAILS, reason.rstrip())
        except InputError as error:
            raise InputError(
                error.message, where=error.where or str(path), hint=error.hint
            ) from error
        output.write(converted.file.path)
        written = f"It was converted for TensorFlow {cell.tensorflow}, and loaded there in a fresh process."
        row = row_for(
            name, cell, ModelStatus.SAME, " ".join([written, converted.proof, *converted.notes])
        )
        return replace(row, reference=check.reference, file_hash=converted.file.digest)


def _as_keras(model: ModelFile) -> ModelFile:
    """A SavedModel that Keras 2 wrote still has its layers, and `load_model` reads them."""
    if model.is_keras:
        return model
    if model.format is Format.SAVED_MODEL and (model.path / "keras_metadata.pb").is_file():
        return replace(model, format=Format.KERAS, keras=model.tensorflow)
    raise NotConvertedError(
        "only a Keras model can be converted, and this file holds a graph with no layers"
    )
