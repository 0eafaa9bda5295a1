"""Does all that one `tfmatrix model` asks of its lab: many models in many cells, or one conversion.

A `Survey` opens each file, and hands those that are models to a `Ways` each.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from runner.catalog.releases import Releases
from runner.domain.axes import Cell, Mode, Target
from runner.domain.case import Data
from runner.domain.errors import InputError
from runner.domain.events import Answered, Began, Notice
from runner.domain.model_rows import ModelRow, ModelStatus
from runner.lab.lab import Lab
from runner.reports.phrases import capitalised, counted, listing
from runner.saved_models.attempts import Attempts
from runner.saved_models.checking import Check
from runner.saved_models.converting import NotConvertedError
from runner.saved_models.exporting import export
from runner.saved_models.extras import Extras
from runner.saved_models.files import Format, FoundModel, ModelFile, NotAModelError, sniff
from runner.saved_models.identifying import identify
from runner.saved_models.references import References, name_of
from runner.saved_models.rows import row_for, row_for_obstacle
from runner.saved_models.ways import Ways, as_keras_model
from runner.store.writing import OutputFile
from runner.system.threads import background_threads

_OPENED_AT_A_TIME = 12
_BYTES_OF_A_BATCH = 50 * 2**20
"""A batch of models goes through the cells together, so that TensorFlow stays imported in each.

It ends once its references' outputs take this much memory.
"""

_USUAL_GIGABYTES = 1.2
"""Environments for the CPU take from 0.4 to 2."""

_Rows = Mapping[Cell, ModelRow]
"""The rows that say why a file cannot be tried."""


class _Read(NamedTuple):
    name: str
    model: ModelFile
    data: Data


class Survey:
    """Checks or converts the models of one command."""

    def __init__(
        self,
        lab: Lab,
        releases: Releases,
        cells: Sequence[Cell],
        extras: Extras,
        saved_on: str | None,
    ) -> None:
        self._lab = lab
        self._cells = cells
        self._attempts = Attempts(lab, extras)
        self._references = References(lab, releases, cells, saved_on)
        self._scratch = lab.scratch()
        self._latest = releases.latest(refresh=False)
        self.had_bad_input = False
        """Whether a file was no model, was refused, or could not take the given inputs."""

    def rows(self, models: Sequence[FoundModel]) -> Iterator[list[ModelRow]]:
        """Yields each model's rows, one for each cell."""
        self._lab.emit(Began(len(models) * len(self._cells)))
        with background_threads(self._lab.jobs) as threads:
            read = list(threads.map(self._read, models))
            self._forecast([one.model for one in read if isinstance(one, _Read)])
            for batch in self._batches(read, threads):
                futures = {
                    (index, cell): threads.submit(self._row, opened, cell)
                    for cell in self._cells
                    for index, opened in enumerate(batch)
                }
                for index, opened in enumerate(batch):
                    rows = {cell: futures[index, cell].result() for cell in self._cells}
                    if isinstance(opened, Ways):
                        yield opened.with_newest_that_works(rows)
                    else:
                        yield list(rows.values())

    def _batches(
        self, read: Sequence[_Read | _Rows], threads: Executor
    ) -> Iterator[list[Ways | _Rows]]:
        """Runs the models' references, and yields as many at a time as fit in memory."""
        batch: list[Ways | _Rows] = []
        for start in range(0, len(read), _OPENED_AT_A_TIME):
            batch += threads.map(self._open, read[start : start + _OPENED_AT_A_TIME])
            if sum(one.size for one in batch if isinstance(one, Ways)) >= _BYTES_OF_A_BATCH:
                yield batch
                batch = []
        yield batch

    def _read(self, found: FoundModel) -> _Read | _Rows:
        """Learns which release saved a file. A bad file does not stop the others."""
        name = _name_of(found.path)
        try:
            sniffed = sniff(found, has_builder=bool(self._attempts.extras.builder))
            data = self._attempts.model_data(found.path)
            model = identify(self._attempts, sniffed, data, self._cells)
        except InputError as error:
            return self._refuse(name, error)
        if isinstance(model, ModelFile):
            return _Read(name, model, data)
        return {cell: row_for_obstacle(name, data, cell, model[cell]) for cell in self._cells}

    def _forecast(self, models: Sequence[ModelFile]) -> None:
        """Says what is going to be built, since a folder of old models may need much."""
        cells = [replace(cell, mode=Mode.AS_WRITTEN) for cell in self._cells]
        for model in models:
            cells += self._references.candidates(model)[:1]
        names = []
        for cell in dict.fromkeys(cells):
            if not (self._lab.obstacle(cell) or self._lab.is_built(cell)):
                names.append(name_of(cell))
        if names:
            size = len(names) * _USUAL_GIGABYTES
            words = f"This needs {counted(len(names), 'more environment')}, about {size:.0f} GB"
            self._lab.emit(Notice(f"{words}: {listing(names)}."))

    def _open(self, read: _Read | _Rows) -> Ways | _Rows:
        """Runs a model's reference."""
        if not isinstance(read, _Read):
            return read
        try:
            return Ways(read.model, partial(self._check, read.data, read.name))
        except InputError as error:
            return self._refuse(read.name, error)

    def _refuse(self, name: str, error: InputError) -> _Rows:
        self.had_bad_input = True
        is_no_model = isinstance(error, NotAModelError)
        status = ModelStatus.FAILS if is_no_model else ModelStatus.UNDECIDED
        reason = f"{capitalised(error.message)}. {error.hint}".rstrip()
        return {cell: row_for(name, cell, status, reason) for cell in self._cells}

    def _check(self, data: Data, name: str, model: ModelFile, way: str) -> Check:
        has_own_inputs = way.startswith("signature")
        arguments = self._attempts, self._references, model, data, name, self._scratch
        return Check(*arguments, thorough=has_own_inputs, way=way)

    def _row(self, opened: Ways | _Rows, cell: Cell) -> ModelRow:
        row = opened.row(cell) if isinstance(opened, Ways) else opened[cell]
        self._lab.emit(Answered(f"{cell}  {row.file}: {row.status}"))
        return row

    def convert(self, found: FoundModel, name: str, output: OutputFile, of_many: bool) -> ModelRow:
        """Returns the row of the new file `name`. Unless that is `same`, nothing was written.

        A file that is no model raises InputError, unless it is one `of_many`.
        """
        (cell,) = self._cells
        try:
            check = self._open_for_conversion(found, name, cell)
            converted = check.converted(cell, fresh=True)
        except NotConvertedError as error:
            return _not_written(name, cell, error)
        except InputError as error:
            if of_many:
                self.had_bad_input = True
                return _not_written(name, cell, error)
            where = error.where or str(found.path)
            raise InputError(error.message, where=where, hint=error.hint) from error
        output.write(converted.file.path)
        sentences = [
            f"It was converted for TensorFlow {cell.tensorflow}, "
            "and loaded there in a fresh process.",
            converted.proof,
            *converted.notes,
        ]
        row = row_for(name, cell, ModelStatus.SAME, " ".join(sentences))
        return replace(row, reference=check.reference, file_hash=converted.file.digest)

    def export(self, found: FoundModel, name: str, output: OutputFile, form: Format) -> ModelRow:
        """Returns the row of the new file `name`, for the newest release that could make it."""
        newest = self._cells[-1]
        runtime = self._lab.planner.cell(self._latest, Target.CPU, Mode.AS_WRITTEN, newest.variant)
        try:
            check = self._open_for_conversion(found, name, newest)
            reference = check.reference_attempt
            if reference is None:
                why = check.why_no_reference
                raise NotConvertedError(f"there is nothing to compare a new file with: {why}")
            data = self._attempts.model_data(found.path)
            cell, made = export(self._attempts, data, reference, self._cells, form, runtime)
        except NotConvertedError as error:
            return _not_written(name, newest, error)
        output.write(made.file.path)
        sentences = [f"TensorFlow {name_of(cell)} converted it.", made.proof, *made.notes]
        row = row_for(name, cell, ModelStatus.SAME, " ".join(sentences))
        return replace(row, reference=check.reference, file_hash=made.file.digest)

    def _open_for_conversion(self, found: FoundModel, name: str, cell: Cell) -> Check:
        sniffed = sniff(found, has_builder=bool(self._attempts.extras.builder))
        if not sniffed.is_keras and not as_keras_model(sniffed):
            raise NotConvertedError(
                "only a Keras model can be converted, and this file holds a graph with no layers"
            )
        data = self._attempts.model_data(found.path)
        # Only the new file has to run in the cell's mode, which a SavedModel may be unable to.
        reader = replace(cell, mode=Mode.AS_WRITTEN)
        model = identify(self._attempts, sniffed, data, [reader])
        if not isinstance(model, ModelFile):
            raise NotConvertedError(model[reader].reason.rstrip("."), hint=model[reader].remedy)
        model = as_keras_model(model) or model
        return Check(
            self._attempts, self._references, model, data, name, self._scratch, thorough=True
        )


def _not_written(name: str, cell: Cell, error: NotConvertedError | InputError) -> ModelRow:
    reason = f"Nothing was written: {error.message}. {error.hint}"
    return row_for(name, cell, ModelStatus.FAILS, reason.rstrip())


def _name_of(path: Path) -> str:
    """Returns a path as text that JSON can hold, even if its bytes are in another encoding."""
    return os.fsencode(path).decode(errors="backslashreplace")
