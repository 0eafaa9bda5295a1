"""Tries a model in every way that its users call it, and gives one answer for them all.

`same` needs each way to agree: each signature, a list and a dict of inputs, `load_model` for what
Keras saved, both of TFLite's runtimes, and the loss of a few training steps.
"""

from collections.abc import Callable, Mapping

from msgspec.structs import replace

from runner.domain.axes import Cell, minor_of, version_of
from runner.domain.model_rows import ModelRow, ModelStatus
from runner.domain.training import Kind, Part, Sameness
from runner.reports.answers.trainings import name_departure
from runner.reports.phrases import listing, lowered
from runner.saved_models.attempts import LITERT, Attempts
from runner.saved_models.checking import Check
from runner.saved_models.comparing import ModelAnswer
from runner.saved_models.files import Format, ModelFile

MakeCheck = Callable[[ModelFile, str], Check]
"""Makes the check of a model for one way."""

_LOAD_MODEL = "with Keras's `load_model`"
_FIRST_WITH_LITERT = (2, 18)
_MOST_SIGNATURES = 20


def as_keras_model(model: ModelFile) -> ModelFile | None:
    """Returns a SavedModel that Keras 2 wrote as `load_model` sees it, with its layers."""
    if model.format is not Format.SAVED_MODEL or not (model.path / "keras_metadata.pb").is_file():
        return None
    return replace(model, format=Format.KERAS, keras=model.tensorflow)


class Ways:
    """The checks of one model. Making it runs the reference of each."""

    def __init__(self, model: ModelFile, make_check: MakeCheck) -> None:
        self._model = model
        self.usual = make_check(model, "")
        self._further: dict[str, Check] = {}
        self._not_tried: list[str] = []
        reference = self.usual.reference_attempt
        if reference is None:
            return
        ways = reference.report.further_ways
        checks = {_name(way): make_check(model, way) for way in ways[:_MOST_SIGNATURES]}
        self._not_tried += map(_name, ways[_MOST_SIGNATURES:])
        if keras_model := as_keras_model(model):
            checks[_LOAD_MODEL] = make_check(keras_model, "")
        for name, check in checks.items():
            # A dict, or `load_model`, may never have suited it. Text may need a format of its own.
            may_not_apply = name in (_name("dict"), _LOAD_MODEL) or check.takes_text
            if check.why_no_reference and may_not_apply:
                self._not_tried.append(name)
            else:
                self._further[name] = check

    @property
    def size(self) -> int:
        """About how many bytes the references' outputs take."""
        references = [check.reference_attempt for check in (self.usual, *self._further.values())]
        return sum(reference.size for reference in references if reference)

    def row(self, cell: Cell) -> ModelRow:
        """Returns the answer of the first way that is not the same, or else says what was tried."""
        row = self.usual.row(cell)
        if row.status is not ModelStatus.SAME:
            return row
        others = {name: check.row(cell) for name, check in self._further.items()}
        if answer := self._in_litert(cell):
            others["in LiteRT"] = replace(row, status=answer.status, reason=answer.reason)
        for name, other in sorted(others.items(), key=lambda pair: _is_undecided(pair[1])):
            if other.status is not ModelStatus.SAME:
                return _as_called(name, other)
        tried = f" It does so {listing(list(others))} too." if others else ""
        left = f" It was not tried {listing(self._not_tried, 'or')}." if self._not_tried else ""
        return self._with_training(replace(row, reason=row.reason + tried + left), cell)

    def answer_among(self, attempts: Attempts, cell: Cell) -> ModelAnswer:
        """Tries each way among other code than its reference had, such as an edited project."""
        answer = self.usual.answer_among(attempts, cell)
        for name, check in self._further.items():
            if answer.status is ModelStatus.SAME and not check.why_no_reference:
                answer = check.answer_among(attempts, cell)
                answer = answer._replace(reason=f"Called {name}, {lowered(answer.reason)}")
        return answer

    def with_newest_that_works(self, rows: Mapping[Cell, ModelRow]) -> list[ModelRow]:
        return self.usual.with_newest_that_works(rows)

    def _in_litert(self, cell: Cell) -> ModelAnswer | None:
        version = version_of(cell.tensorflow)
        has_litert = version and minor_of(version) >= _FIRST_WITH_LITERT
        if self._model.format is Format.TFLITE and (
            has_litert or LITERT in dict(cell.variant.pins)
        ):
            return self.usual.answer_in_litert(cell)
        return None

    def _with_training(self, row: ModelRow, cell: Cell) -> ModelRow:
        """Adds whether it trains the same. Another loss shows in `evaluate`, and is not `same`."""
        training = self.usual.training_in(cell)
        if training is None:
            return row
        if training.sameness is Sameness.SAME:
            line = f"It trains the same, in {training.steps} steps."
        elif training.sameness is Sameness.UNDECIDED:
            line = f"Cannot tell whether it trains the same: {training.doubt}."
        elif not training.departures:
            line = f"`fit` fails with the optimizer and the loss in the file: {training.doubt}"
        else:
            departures = (name_departure(one, with_place=False) for one in training.departures)
            line = f"It does not train the same. {' '.join(departures)}"
        row = replace(row, training=training.sameness, training_reason=line)
        if any(
            one.part is Part.LOSS and one.kind is not Kind.METRIC for one in training.departures
        ):
            reason = f"It predicts the same as {row.reference}, but its loss is another."
            return replace(row, status=ModelStatus.DIFFERS, reason=reason)
        return row


def _name(way: str) -> str:
    if way == "dict":
        return "with a dict of inputs"
    _, tags, signature = way.split(" ", 2)
    return f"by its signature '{signature}'" + ("" if tags == "serve" else f" for the tags {tags}")


def _is_undecided(row: ModelRow) -> bool:
    return row.status is ModelStatus.UNDECIDED


def _as_called(name: str, row: ModelRow) -> ModelRow:
    """Words the row of a further way. The usual one has predicted the same, so it is a way out."""
    usual = {
        _LOAD_MODEL: "Load it with `tf.saved_model.load`, and call its signature.",
        _name("dict"): "Give it its inputs as a list.",
    }
    ways_out = (usual[name],) if name in usual and not _is_undecided(row) else ()
    reason = f"Called {name}, {lowered(row.reason)}"
    return replace(row, reason=reason, ways_out=(*ways_out, *row.ways_out))
