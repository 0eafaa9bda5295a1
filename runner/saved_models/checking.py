"""Checks one saved model.

A `Check` first finds the model's reference. For each cell it then compares the predictions with
the reference's, confirms any difference, and runs the ways out of what is broken.
"""

import threading
from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec.structs import replace
from packaging.version import Version

from runner.catalog.keras import cell_is_keras_3
from runner.domain.axes import Cell, version_of
from runner.domain.case import Data
from runner.domain.errors import InputError
from runner.domain.model_rows import ModelRow, ModelStatus
from runner.domain.run import Obstacle
from runner.domain.training import TrainingComparison
from runner.reports.phrases import capitalised
from runner.saved_models.attempts import Attempt, Attempts, Job, Layer
from runner.saved_models.comparing import ModelAnswer, compare, first_differing_layer
from runner.saved_models.converting import Converted, Converter, NotConvertedError
from runner.saved_models.failures import cause_of, why_it_failed
from runner.saved_models.files import Format, ModelFile
from runner.saved_models.references import Proposer, name_of, with_tf_keras
from runner.saved_models.rows import row_for, row_for_obstacle

_OPTIONS_FOR_AN_ERROR = ({"compile": False},)
_OPTIONS_FOR_SAFE_MODE = ({"safe_mode": False}, {"compile": False, "safe_mode": False})
"""These let a file run code, so they are tried only if Keras itself has asked for them."""
_HALVES = frozenset(("float16", "bfloat16"))
_BROKEN = (ModelStatus.DIFFERS, ModelStatus.FAILS)


class Check:
    """One model, with what its reference predicted. `row` may be called for many cells at once.

    Making one runs the reference. `name` is the model's name in its rows, and `scratch` is a
    folder for conversions. With `thorough`, inputs are made even though the user gave some.

    It calls the model in one `way`. `ways.Ways` has a check for each.
    """

    def __init__(
        self,
        attempts: Attempts,
        references: Proposer,
        model: ModelFile,
        data: Data,
        name: str,
        scratch: Path,
        *,
        thorough: bool = False,
        way: str = "",
    ) -> None:
        self._attempts = attempts
        self._model = model
        self._data = data
        self._name = name
        make_inputs = thorough or not attempts.extras.inputs
        self._plain_job = Job(format=model.format, make_inputs=make_inputs, way=way)
        self._plain_attempts: dict[Cell, Attempt | Obstacle] = {}
        """What became of a plain load in each cell that was tried as the reference."""
        self._guard = threading.Lock()
        self._reference: Attempt | None = None
        self._converter: Converter | None = None
        self._is_alone = False
        """Whether the reference is only the release under test, so that `same` proves nothing."""
        self._best_candidate = candidate = self._find_best_candidate(references)
        if isinstance(candidate, Attempt) and candidate.has_predicted and not self._is_other_keras:
            self._reference = candidate
            self._converter = Converter(attempts, data, candidate, scratch)
            self._is_alone = references.is_alone(model, candidate.cell)

    @property
    def reference(self) -> str | None:
        """Returns the name of the reference, or None if there is none."""
        return name_of(self._reference.cell) if self._reference else None

    @property
    def reference_attempt(self) -> Attempt | None:
        return self._reference

    @property
    def takes_text(self) -> bool:
        return isinstance(self._best_candidate, Attempt) and self._best_candidate.report.takes_text

    @property
    def why_no_reference(self) -> str:
        """A clause on why nothing can be compared. It is empty if there is a reference."""
        return "" if self._reference else self._why_no_reference()

    def row(self, cell: Cell) -> ModelRow:
        """Tries the model in a cell, and returns the answer with its ways out."""
        attempt = self._attempt_in(cell)
        if isinstance(attempt, Obstacle):
            row = row_for_obstacle(self._name, self._data, cell, attempt)
            return replace(row, reference=self.reference)
        answer = self._answer(attempt)
        if answer.status is ModelStatus.DIFFERS:
            answer = self._confirmed(self._attempts, cell, answer)
        if answer.status is ModelStatus.SAME:
            answer = self._hidden_by_half_precision(attempt) or answer
        ways_out = self._ways_out(attempt) if answer.status in _BROKEN else []
        return replace(
            row_for(self._name, cell, answer.status, answer.reason),
            layer=answer.layer,
            ways_out=tuple(ways_out),
            reference=self.reference,
            file_hash=self._data.digest,
            is_real=not attempt.observation.fault,
        )

    def answer_in_litert(self, cell: Cell) -> ModelAnswer | None:
        """Tries a TFLite file in LiteRT. It is None where that cannot be installed."""
        attempt = self._paced(replace(self._comparable_job, way="litert"), cell)
        return self._answer(attempt) if isinstance(attempt, Attempt) else None

    def training_in(self, cell: Cell) -> TrainingComparison | None:
        """Compares some steps of training, if the file has a loss and an optimizer."""
        reference = self._reference
        if not (reference and reference.report.is_compiled) or cell == reference.cell:
            return None
        job = replace(self._comparable_job, trials=reference.report.trials[:1])
        return self._attempts.compare_training(job, self._data, cell, reference.cell)

    def answer_among(self, attempts: Attempts, cell: Cell) -> ModelAnswer:
        """Tries the model among other code than its reference had, such as an edited project.

        It is loaded as the reference was, and no way out is looked for.
        """
        assert self._reference
        job = replace(self._comparable_job, options=self._reference.job.options)
        attempt = attempts.make(job, self._data, cell, pace=self._reference)
        if isinstance(attempt, Obstacle):
            return _undecided(attempt.reason)
        answer = self._answer(attempt)
        if answer.status is ModelStatus.DIFFERS:
            return self._confirmed(attempts, cell, answer, job.options)
        return answer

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

    def converted(self, cell: Cell, *, fresh: bool) -> Converted:
        """Converts the model for a cell, or raises `NotConvertedError`."""
        if not self._converter:
            why = self._why_no_reference()
            raise NotConvertedError(f"there is nothing to compare a new file with: {why}")
        return self._converter.convert(cell, fresh=fresh)

    def _find_best_candidate(self, references: Proposer) -> Attempt | Obstacle:
        """Returns the first candidate that predicts, else the first that loads, else the first."""
        loaded = []
        for cell in references.candidates(self._model):
            plain = self._attempts.make(self._plain_job, self._data, cell)
            self._plain_attempts[cell] = plain
            attempt = self._loaded_somehow(plain) if isinstance(plain, Attempt) else None
            if attempt and attempt.has_predicted:
                return attempt
            if attempt:
                loaded.append(attempt)
        if not loaded:
            return next(iter(self._plain_attempts.values()))
        if loaded[0].report.stage == "given inputs":
            raise InputError(f"the arrays of --input do not suit it: {cause_of(loaded[0])}")
        return loaded[0]

    def _loaded_somehow(self, plain: Attempt) -> Attempt | None:
        """Returns `plain` if it loaded, or else the first attempt with options that does."""
        if plain.has_loaded:
            return plain
        for attempt in self._with_options(plain, self._plain_job):
            if attempt.has_loaded:
                return attempt
        return None

    def _with_options(self, failed: Attempt, job: Job) -> Iterator[Attempt]:
        """Loads the model again with each set of options that could help, the fewest first."""
        errors = failed.observation.exceptions
        is_whole_model = self._model.format in (Format.HDF5, Format.KERAS)
        if not is_whole_model or failed.report.stage != "loading" or not errors:
            return
        asks_for_unsafe_mode = any("safe_mode" in error.message for error in errors)
        for options in _OPTIONS_FOR_SAFE_MODE if asks_for_unsafe_mode else _OPTIONS_FOR_AN_ERROR:
            attempt = self._paced(replace(job, options=options), failed.cell)
            if isinstance(attempt, Attempt):
                yield attempt

    @property
    def _is_other_keras(self) -> bool:
        """Says whether the best candidate has another major version of Keras than the file.

        It is no reference then, since a layer whose meaning changed would agree with itself.
        """
        candidate = self._best_candidate
        if not (self._model.keras and isinstance(candidate, Attempt) and candidate.has_predicted):
            return False
        return candidate.report.is_keras_3 != self._model.is_keras_3

    def _why_no_reference(self) -> str:
        candidate = self._best_candidate
        if isinstance(candidate, Obstacle):
            return f"the release that saved it could not be run ({candidate.reason.rstrip('.')})"
        name = name_of(candidate.cell)
        if self._is_other_keras:
            keras = self._model.keras
            return f"Keras {keras} saved it, and {name} has another major version of Keras"
        advice = ". Give inputs with --input" if candidate.report.stage == "made inputs" else ""
        return f"on {name}, {why_it_failed(candidate)}{advice}"

    @property
    def _comparable_job(self) -> Job:
        """Returns the job of predicting on the reference's inputs, if there is a reference."""
        if not self._reference:
            return self._plain_job
        return replace(self._plain_job, trials=self._reference.report.trials)

    def _paced(self, job: Job, cell: Cell) -> Attempt | Obstacle:
        return self._attempts.make(job, self._data, cell, pace=self._reference)

    def _attempt_in(self, cell: Cell) -> Attempt | Obstacle:
        """Returns a plain attempt in the cell, reusing one from the search for a reference."""
        earlier = self._plain_attempts.get(cell)
        has_loaded = isinstance(earlier, Attempt) and earlier.has_loaded
        # A candidate that loaded and was passed over was given inputs of its own choosing.
        had_other_inputs = self._reference and has_loaded and earlier is not self._reference
        if earlier is None or had_other_inputs:
            return self._paced(self._comparable_job, cell)
        return earlier

    def _answer(self, attempt: Attempt) -> ModelAnswer:
        """Judges one attempt. A `differs` from here still has to be confirmed."""
        reference = self._reference
        if attempt.observation.fault or attempt.report.stage == "start":
            return _undecided(f"It could not be tried: {why_it_failed(attempt)}.")
        if attempt.has_loaded and reference and not reference.has_values:
            return _undecided(
                "It loads, but every output of the reference is empty. "
                "Give other inputs with --input."
            )
        if not attempt.has_loaded or (reference and not attempt.has_predicted):
            cause = why_it_failed(attempt, loads_elsewhere=bool(reference))
            return ModelAnswer(
                ModelStatus.FAILS, f"{capitalised(cause)}.{self._nor_at_home(attempt)}"
            )
        if not reference:
            why = self._why_no_reference()
            return _undecided(f"It loads, but there is nothing to compare it with: {why}.")
        answer = compare(attempt, reference, name_of(reference.cell))
        if answer.status is ModelStatus.SAME and self._is_alone:
            return _undecided(
                "It loads and predicts, but no other release was found to compare it with. "
                "Name the one that saved it with --saved-on."
            )
        if answer.status is ModelStatus.SAME and attempt is reference:
            return ModelAnswer(ModelStatus.SAME, "It loads and predicts, and is the reference.")
        return answer

    def _nor_at_home(self, failed: Attempt) -> str:
        """Returns a further sentence if the file does not load where it was saved either."""
        candidate = self._best_candidate
        if not isinstance(candidate, Attempt) or candidate.has_loaded or self._reference:
            return ""
        if candidate.cell.tensorflow == failed.cell.tensorflow:
            return ""
        return f" On {name_of(candidate.cell)} too, {why_it_failed(candidate)}."

    def _is_same(self, attempt: Attempt | Obstacle) -> bool:
        return isinstance(attempt, Attempt) and self._answer(attempt).status is ModelStatus.SAME

    def _confirmed(
        self,
        attempts: Attempts,
        cell: Cell,
        difference: ModelAnswer,
        options: dict[str, bool] | None = None,
    ) -> ModelAnswer:
        """Keeps a difference only if fresh processes on both sides show it again.

        Those runs also record each layer's output, so the answer can name the first that differs.
        """
        reference = self._reference
        assert reference
        against = name_of(reference.cell)

        def differs(attempt: Attempt) -> bool:
            return compare(attempt, reference, against).status is ModelStatus.DIFFERS

        job = replace(self._comparable_job, watch=difference.trial)
        their_job = replace(job, options=reference.job.options)
        with self._guard:  # The second cell to ask finds this run in the cache.
            theirs = self._afresh(self._attempts, their_job, reference.cell)
        if theirs and differs(theirs):
            return _undecided(f"It predicts something else each time that {against} loads it.")
        ours = self._afresh(attempts, replace(job, options=options or {}), cell)
        if not (theirs and ours and differs(ours)):
            return _undecided(f"A difference was seen once, and not again. {difference.reason}")
        first = first_differing_layer(ours, theirs)
        if first is None:
            return difference
        layer, values = first
        blame = f"From the same input, {_layer_name(layer)} gives {values} on {against}."
        return difference._replace(reason=f"{blame} {difference.reason}", layer=layer.path[-1])

    def _hidden_by_half_precision(self, attempt: Attempt) -> ModelAnswer | None:
        """Compares layer by layer, where a half float's rounding could hide a change of the end."""
        reference = self._reference
        if not reference or attempt is reference or _HALVES.isdisjoint(reference.report.floats):
            return None
        job = replace(self._comparable_job, watch=0)
        theirs = self._paced(replace(job, options=reference.job.options), reference.cell)
        ours = self._paced(job, attempt.cell)
        if not (isinstance(ours, Attempt) and isinstance(theirs, Attempt)):
            return None
        sure = first_differing_layer(ours, theirs)
        first = sure or first_differing_layer(ours, theirs, or_in_doubt=True)
        if first is None:
            return None
        layer, values = first
        reason = (
            f"From the same input, {_layer_name(layer)} gives {values} "
            f"on {name_of(reference.cell)}. "
            "The output hides that within the rounding of its half floats."
        )
        status = ModelStatus.DIFFERS if sure else ModelStatus.UNDECIDED
        return ModelAnswer(status, reason, 0, layer.path[-1])

    def _afresh(self, attempts: Attempts, job: Job, cell: Cell) -> Attempt | None:
        """Runs a job in a new process, and returns the attempt only if it predicted."""
        attempt = attempts.make(job, self._data, cell, fresh=True)
        return attempt if isinstance(attempt, Attempt) and attempt.has_predicted else None

    def _ways_out(self, broken: Attempt) -> list[str]:
        """Tries each workaround, and returns those that predict the same."""
        if self._reference and self._model.format is Format.TFLITE:
            return self._way_without_delegates(broken.cell)
        if not self._reference or not self._model.is_keras:
            return []
        ways = [
            self._way_by_options(broken),
            self._way_by_tf_keras(broken.cell, self._reference),
            self._way_by_conversion(broken.cell),
        ]
        return [way for way in ways if way]

    def _way_without_delegates(self, cell: Cell) -> list[str]:
        job = replace(self._comparable_job, options={"default_delegates": False})
        if not self._is_same(self._paced(job, cell)):
            return []
        resolver = "tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES"
        return [f"Give the interpreter `experimental_op_resolver_type={resolver}`."]

    def _way_by_options(self, broken: Attempt) -> str | None:
        for attempt in self._with_options(broken, self._comparable_job):
            if self._is_same(attempt):
                return f"Load it with `{_arguments(attempt.job)}`."
        return None

    def _way_by_tf_keras(self, cell: Cell, reference: Attempt) -> str | None:
        if not cell_is_keras_3(cell) or self._model.is_keras_3:
            return None
        job = replace(self._comparable_job, options=reference.job.options)
        if not self._is_same(self._paced(job, with_tf_keras(cell))):
            return None
        also = f", and load it with `{_arguments(job)}`" if job.options else ""
        return f"Install tf-keras and set TF_USE_LEGACY_KERAS=1{also}."

    def _way_by_conversion(self, cell: Cell) -> str | None:
        is_proved_this_way = not self._plain_job.way
        if not is_proved_this_way or not (cell_is_keras_3(cell) or self._model.is_keras_3):
            return None
        try:
            self.converted(cell, fresh=False).file.path.unlink()
        except NotConvertedError:
            return None
        return "Convert it for this release with `--convert NEW.keras`."


def _undecided(reason: str) -> ModelAnswer:
    return ModelAnswer(ModelStatus.UNDECIDED, reason)


def _layer_name(layer: Layer) -> str:
    *models, name = layer.path
    inside = f" in '{models[-1]}'" if models else ""
    return f"the layer '{name}' ({layer.kind}){inside}"


def _newest_like(broken: Cell, working: Mapping[Cell, str]) -> str | None:
    """Returns the name of the newest working cell that has the broken one's mode and target."""
    names: dict[Version, str] = {}
    for cell, name in working.items():
        version = version_of(cell.tensorflow)
        if version and (cell.mode, cell.target) == (broken.mode, broken.target):
            names.setdefault(version, name)
    return names[max(names)] if names else None


def _arguments(job: Job) -> str:
    """Returns a job's options as they are written in a call."""
    return ", ".join(f"{name}={value}" for name, value in job.options.items())
