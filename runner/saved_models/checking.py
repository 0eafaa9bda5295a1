"""Checks one saved model: finds its reference, tries it in other cells, and runs the ways out of each failure."""

import threading
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path

from msgspec.structs import replace
from packaging.version import Version

from runner.catalog.keras import cell_is_keras_3
from runner.domain.axes import Cell, version_of
from runner.domain.case import Data
from runner.domain.errors import InputError
from runner.domain.model_rows import ModelRow, ModelStatus
from runner.domain.result import Verdict, timestamp
from runner.domain.run import Obstacle
from runner.reports.phrases import capitalised
from runner.saved_models.attempts import Attempt, Attempts, Job
from runner.saved_models.comparing import Finding, compare, first_differing_layer
from runner.saved_models.converting import Converted, Converter, NotConvertedError
from runner.saved_models.failures import why_it_failed
from runner.saved_models.files import ModelFile
from runner.saved_models.references import References, name_of, with_tf_keras

_LENIENT = ({"compile": False}, {"safe_mode": False}, {"compile": False, "safe_mode": False})
_BROKEN = (ModelStatus.DIFFERS, ModelStatus.FAILS)


def row_for(file: str, cell: Cell, status: ModelStatus, reason: str) -> ModelRow:
    return ModelRow(
        file=file,
        tensorflow=cell.tensorflow,
        status=status,
        reason=reason,
        target=cell.target,
        platform=cell.platform,
        mode=cell.mode,
        variant=str(cell.variant),
        finished_at=timestamp(),
    )


def row_for_obstacle(file: str, data: Data, cell: Cell, obstacle: Obstacle) -> ModelRow:
    """Returns the row of a model that could not be tried in a cell."""
    row = row_for(
        file, cell, ModelStatus.UNDECIDED, f"{obstacle.reason} {obstacle.remedy}".rstrip()
    )
    is_real = obstacle.verdict is Verdict.UNSUPPORTED and not obstacle.local
    return replace(row, file_hash=data.digest, is_real=is_real)


class Check:
    """One model, with what its reference predicted. `row` may be called for many cells at once.

    `scratch` is an empty folder for conversions. With `thorough`, inputs are made even though the user gave some.
    """

    def __init__(
        self,
        attempts: Attempts,
        references: References,
        model: ModelFile,
        data: Data,
        name: str,
        scratch: Path,
        thorough: bool = False,
    ) -> None:
        self._attempts = attempts
        self._model = model
        self._name = name
        self._data = data
        self._job = Job(format=model.format, make_inputs=thorough or not attempts.extras.inputs)
        self._tried: dict[Cell, Attempt | Obstacle] = {}
        self._guard = threading.Lock()
        self._reference: Attempt | None = None
        self._converter: Converter | None = None
        self.reference: str | None = None
        """Its name."""
        self._source = self._find_reference(references)
        self._is_alone = isinstance(self._source, Attempt) and references.is_alone(
            model, self._source.cell
        )
        if (
            isinstance(self._source, Attempt)
            and self._source.has_predicted
            and not self._is_other_keras
        ):
            self._reference, self.reference = self._source, name_of(self._source.cell)
            self._converter = Converter(attempts, self._data, self._source, scratch)

    def _find_reference(self, references: References) -> Attempt | Obstacle:
        """The first candidate that predicts, with any options. Where none does, the first that got furthest."""
        loaded = []
        for cell in references.candidates(self._model):
            self._tried[cell] = plain = self._attempts.make(self._job, self._data, cell)
            attempt = next(
                filter(_has_loaded, chain([plain], self._leniently(plain, self._job))), None
            )
            if isinstance(attempt, Attempt):
                if attempt.has_predicted:
                    return attempt
                loaded.append(attempt)
        if loaded and loaded[0].report.stage == "given inputs":
            raise InputError(
                f"the arrays of --input do not suit it: {why_it_failed(loaded[0]).partition(': ')[2]}"
            )
        return [*loaded, *self._tried.values()][0]

    def _leniently(self, failed: Attempt | Obstacle, job: Job) -> Iterator[Attempt | Obstacle]:
        """Loads it again with each set of options that could help, the fewest first."""
        if (
            not isinstance(failed, Attempt)
            or not self._model.is_keras
            or failed.report.stage != "loading"
        ):
            return
        is_guarded = any("safe_mode" in link.message for link in failed.observation.exceptions)
        for options in _LENIENT if failed.observation.exceptions else ():
            if is_guarded == ("safe_mode" in options):
                yield self._attempts.make(
                    replace(job, options=options), self._data, failed.cell, pace=self._reference
                )

    def row(self, cell: Cell) -> ModelRow:
        attempt = self._tried.get(cell)
        if attempt is None or (
            self._reference and _has_loaded(attempt) and attempt is not self._reference
        ):
            attempt = self._attempts.make(
                self._against_reference, self._data, cell, pace=self._reference
            )
        finding = self._finding(attempt)
        ways_out: tuple[str, ...] = ()
        if isinstance(attempt, Obstacle):
            is_real = attempt.verdict is Verdict.UNSUPPORTED and not attempt.local
        else:
            is_real = not attempt.observation.fault
            if finding.status is ModelStatus.DIFFERS:
                finding = self._confirmed(cell, finding)
            if finding.status in _BROKEN:
                ways_out = tuple(self._ways_out(attempt))
        return replace(
            row_for(self._name, cell, finding.status, finding.reason),
            layer=finding.layer,
            ways_out=ways_out,
            reference=self.reference,
            file_hash=self._data.digest,
            is_real=is_real,
        )

    @property
    def _against_reference(self) -> Job:
        return (
            replace(self._job, trials=self._reference.report.trials)
            if self._reference
            else self._job
        )

    def _finding(self, attempt: Attempt | Obstacle) -> Finding:
        if isinstance(attempt, Obstacle):
            return Finding(ModelStatus.UNDECIDED, f"{attempt.reason} {attempt.remedy}".rstrip())
        if attempt.observation.fault or attempt.report.stage == "start":
            return Finding(
                ModelStatus.UNDECIDED, f"It could not be tried: {why_it_failed(attempt)}."
            )
        if attempt.has_loaded and self._reference and not self._reference.has_values:
            reason = "It loads, but every output of the reference is empty. Give other inputs with --input."
            return Finding(ModelStatus.UNDECIDED, reason)
        if not attempt.has_loaded or (self._reference and not attempt.has_predicted):
            cause = why_it_failed(attempt, loads_elsewhere=bool(self._reference))
            return Finding(ModelStatus.FAILS, f"{capitalised(cause)}.")
        if not self._reference:
            return Finding(
                ModelStatus.UNDECIDED,
                f"It loads, but there is nothing to compare it with: {self._lack}.",
            )
        finding = compare(attempt, self._reference, name_of(self._reference.cell))
        if self._is_alone and finding.status is ModelStatus.SAME:
            lack = "no other release was found to compare it with. Name the one that saved it with --saved-on"
            return Finding(ModelStatus.UNDECIDED, f"It loads and predicts, but {lack}.")
        if attempt is self._reference and finding.status is ModelStatus.SAME:
            return Finding(ModelStatus.SAME, "It loads and predicts, and is the reference.")
        return finding

    @property
    def _is_other_keras(self) -> bool:
        """Keras 3 is no reference for a file of Keras 2, or the reverse: a changed meaning would agree with itself."""
        source, model = self._source, self._model
        if not (model.keras and isinstance(source, Attempt) and source.has_predicted):
            return False
        return source.report.is_keras_3 != model.is_keras_3

    @property
    def _lack(self) -> str:
        """Why there is no reference."""
        source = self._source
        if isinstance(source, Obstacle):
            return f"the release that saved it could not be run ({source.reason.rstrip('.')})"
        if self._is_other_keras:
            return f"Keras {self._model.keras} saved it, and {name_of(source.cell)} has another major version of Keras"
        advice = ". Give inputs with --input" if source.report.stage == "made inputs" else ""
        return f"on {name_of(source.cell)}, {why_it_failed(source)}{advice}"

    def _confirmed(self, cell: Cell, finding: Finding) -> Finding:
        """A difference counts once fresh processes show it on both sides. They also record each layer's output."""
        assert self._reference
        against = name_of(self._reference.cell)
        job = replace(self._against_reference, watch=finding.trial)
        with self._guard:  # The second cell to ask finds it in the cache.
            theirs = self._afresh(
                replace(job, options=self._reference.job.options), self._reference.cell
            )
        if theirs and compare(theirs, self._reference, against).status is ModelStatus.DIFFERS:
            return Finding(
                ModelStatus.UNDECIDED,
                f"It predicts something else each time that {against} loads it.",
            )
        ours = self._afresh(job, cell)
        if (
            not theirs
            or not ours
            or compare(ours, self._reference, against).status is not ModelStatus.DIFFERS
        ):
            return Finding(
                ModelStatus.UNDECIDED,
                f"A difference was seen once, and not again. {finding.reason}",
            )
        first = first_differing_layer(ours, theirs)
        if first is None:
            return finding
        layer, values = first
        inside = f" in '{layer.path[-2]}'" if len(layer.path) > 1 else ""
        named = f"From the same input, the layer '{layer.path[-1]}' ({layer.kind}){inside} gives {values} on {against}."
        return finding._replace(reason=f"{named} {finding.reason}", layer=layer.path[-1])

    def _afresh(self, job: Job, cell: Cell) -> Attempt | None:
        attempt = self._attempts.make(job, self._data, cell, fresh=True)
        return attempt if isinstance(attempt, Attempt) and attempt.has_predicted else None

    def _ways_out(self, broken: Attempt) -> Iterator[str]:
        if not self._reference or not self._model.is_keras:
            return
        job, cell = self._against_reference, broken.cell
        for lenient in self._leniently(broken, job):
            if isinstance(lenient, Attempt) and self._is_same(lenient):
                yield f"Load it with `{_arguments(lenient.job)}`."
                break
        if cell_is_keras_3(cell) and not self._model.is_keras_3:
            job = replace(job, options=self._reference.job.options)
            if self._is_same(
                self._attempts.make(job, self._data, with_tf_keras(cell), pace=self._reference)
            ):
                also = f", and load it with `{_arguments(job)}`" if job.options else ""
                yield f"Install tf-keras and set TF_USE_LEGACY_KERAS=1{also}."
        if cell_is_keras_3(cell) or self._model.is_keras_3:
            try:
                self.converted(cell, fresh=False).file.path.unlink()
            except NotConvertedError:
                return
            yield "Convert it for this release with `--convert NEW.keras`."

    def _is_same(self, attempt: Attempt | Obstacle) -> bool:
        return self._finding(attempt).status is ModelStatus.SAME

    def converted(self, cell: Cell, *, fresh: bool) -> Converted:
        if not self._converter:
            raise NotConvertedError(f"there is nothing to compare a new file with: {self._lack}")
        return self._converter.convert(cell, fresh)

    def with_newest_that_works(self, rows: Mapping[Cell, ModelRow]) -> list[ModelRow]:
        """Adds the last way out, which is known only when all of the model's rows are."""
        working = {
            cell: cell.tensorflow
            for cell, row in rows.items()
            if row.status is ModelStatus.SAME and not (cell.variant.pins or cell.variant.env)
        }
        reference = self._reference
        if reference and not reference.job.options and self._is_same(reference):
            working.setdefault(reference.cell, name_of(reference.cell))
        completed = []
        for cell, row in rows.items():
            if row.status in _BROKEN and (newest := _newest_like(cell, working)):
                way = f"Use TensorFlow {newest}, the newest release that was tried and works."
                row = replace(row, ways_out=(*row.ways_out, way))
            completed.append(row)
        return completed


def _newest_like(broken: Cell, working: Mapping[Cell, str]) -> str | None:
    """Returns the name of the newest working cell that has the broken one's mode and target."""
    names: dict[Version, str] = {}
    for cell, name in working.items():
        version = version_of(cell.tensorflow)
        if version and (cell.mode, cell.target) == (broken.mode, broken.target):
            names.setdefault(version, name)
    return names[max(names)] if names else None


def _has_loaded(attempt: Attempt | Obstacle) -> bool:
    return isinstance(attempt, Attempt) and attempt.has_loaded


def _arguments(job: Job) -> str:
    return ", ".join(f"{name}={value}" for name, value in job.options.items())
