"""Says whether a cell predicted the same as the reference, as a `ModelAnswer`.

Whether two arrays agree is the judge's call. But made inputs can drive a model far from anything
that it was trained on. There it may saturate, which hides a difference, or magnify rounding, which
fakes one. So each trial is weighed by its wobble: how far the reference's own output moved when the
last bits of its inputs were nudged.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from runner.domain.model_rows import ModelStatus
from runner.domain.printed import Agreement, Comparison, Computation
from runner.judge.values.arrays import compare_arrays
from runner.reports.phrases import counted, listing
from runner.saved_models.attempts import Array, Attempt, Layer

_QUANTISED = ("int8", "uint8", "int16")
_QUANTIZED_STEPS = 2
"""Kernels round each quantized layer in their own way, which can move an output by so many."""
_WOBBLES = 32
"""A gap of up to this many times the wobble may be rounding."""
_RANDOM = 0.01
"""An output that a nudge moves by this share of its size is random, or as good as random."""
_TELLING = 1e-3
"""To prove anything, an output must vary by this share of its size, and be so far from 0 and 1."""
_LEAST_ROOM = 0.1
_UNDERFLOW = 1e-6
"""Releases disagree on whether 1e-30 is 0, so gaps under this share of the scale are ignored."""

Shapes = Mapping[str, tuple[int, ...]]


class ModelAnswer(NamedTuple):
    """The status of a model in one cell, with its reason."""

    status: ModelStatus
    reason: str
    trial: int | None = None
    """The index of the first trial in which the outputs differ."""
    layer: str | None = None
    """The name of the first layer that differs."""
    is_only_constant: bool = False
    """For one output: whether it agrees, and has the very same values in every trial."""


class _Evidence(Enum):
    """What one output shows in one trial."""

    AGREES = auto()
    DIFFERS = auto()
    DOUBTFUL = auto()
    """The gap is too large for rounding, and too small for a bug."""
    NOTHING = auto()
    """The reference itself is random there, strays as far, or overflows on a made input."""


def compare(ours: Attempt, reference: Attempt, against: str) -> ModelAnswer:
    """Compares two attempts on the same trials. `against` is the reference's name.

    `same` needs every trial that can be judged to agree, and each output to have varied in them.
    """
    trials = reference.report.trials
    pairs_of_shapes = zip(ours.report.shapes, reference.report.shapes, strict=True)
    for trial, (our_shapes, their_shapes) in enumerate(pairs_of_shapes):
        if unlike := _unlike_shapes(our_shapes, their_shapes):
            reason = f"For {trials[trial]['kind']}, {unlike} on {against}."
            return ModelAnswer(ModelStatus.DIFFERS, reason, trial)
    doubts, constant = [], []
    names = list(reference.report.shapes[0])
    for name in names:
        objection = _objection(name, ours, reference, against)
        if objection and objection.status is ModelStatus.DIFFERS:
            return objection
        if objection and objection.is_only_constant:
            constant.append(name)
        if objection:
            doubts.append(objection)
    # Fixed labels beside the scores say nothing, and take nothing from what the scores prove.
    if len(doubts) > len(constant) or len(constant) == len(names) > 0:
        return min(doubts, key=lambda doubt: doubt.is_only_constant)
    first_shapes = [trial["inputs"][0]["shape"] for trial in trials]
    rows = sum(shape[0] if shape else 1 for shape in first_shapes)
    reason = f"It predicts the same as {against}, on {counted(rows, 'input')}."
    if constant:
        reason += f" Its {listing([f'output{name}' for name in constant])} is the same constant."
    return ModelAnswer(ModelStatus.SAME, reason)


def _objection(name: str, ours: Attempt, reference: Attempt, against: str) -> ModelAnswer | None:
    """Returns what stands against calling one output the same, or None if nothing does."""
    outputs = [reference.output(trial, name) for trial in range(len(reference.report.trials))]
    scale = min(1.0, max(map(_largest_size, outputs)))
    step = reference.report.steps.get(name, 0)
    wobbles = [
        _compare_outputs(reference.nudged(trial, name), output, reference, scale, step)
        for trial, output in enumerate(outputs)
    ]
    # Whole numbers are not nudged, so a small gap is also held against the other trials' wobbles.
    usual_wobble = max((wobble.gap for wobble in wobbles if wobble.gap < _RANDOM), default=0)
    agreeing = []
    doubts = []
    for trial, theirs in enumerate(outputs):
        comparison = _compare_outputs(ours.output(trial, name), theirs, reference, scale, step)
        is_fair = _is_given(reference, trial) or _is_finite(theirs)
        evidence = _weigh(comparison, wobbles[trial], usual_wobble, is_fair=is_fair)
        if evidence is _Evidence.DIFFERS:
            reason = _where_they_part(name, trial, reference, comparison)
            return ModelAnswer(ModelStatus.DIFFERS, reason, trial)
        if evidence is _Evidence.DOUBTFUL:
            doubts.append(_where_they_part(name, trial, reference, comparison))
        elif evidence is _Evidence.AGREES:
            agreeing.append(theirs)
    if doubts:
        reason = doubts[0]
    elif not agreeing and any(map(_is_finite, outputs)):
        reason = (
            f"Its output{name} changes from one call to the next on {against}, "
            "so it cannot be compared."
        )
    elif flaw := _why_it_proves_nothing(agreeing, scale):
        advice = "Give others" if _is_given(reference, 0) else "Give real ones"
        reason = (
            f"Its output{name} is {flaw} for every input tried, which proves nothing. "
            f"{advice} with --input."
        )
        is_fixed = flaw == "constant" and _is_fixed(outputs)
        return ModelAnswer(ModelStatus.UNDECIDED, reason, is_only_constant=is_fixed)
    else:
        return None
    return ModelAnswer(ModelStatus.UNDECIDED, reason)


def _weigh(
    comparison: Comparison, wobble: Comparison, usual_wobble: float, *, is_fair: bool
) -> _Evidence:
    """Says what a trial shows. It is not fair if made inputs drove the reference to NaN or inf."""
    is_within_wobble = _is_within(comparison, wobble)
    is_in_between = comparison.agreement is Agreement.CANNOT_TELL
    is_slight = is_within_wobble or 0 < comparison.gap <= _WOBBLES * usual_wobble
    if comparison.agrees or (is_in_between and is_slight):
        return _Evidence.AGREES if wobble.gap < _RANDOM else _Evidence.NOTHING
    if is_in_between:
        return _Evidence.DOUBTFUL
    return _Evidence.DIFFERS if is_fair and not is_within_wobble else _Evidence.NOTHING


def _is_within(comparison: Comparison, wobble: Comparison) -> bool:
    """Says whether the reference strays as far from itself as the cell does from the reference."""
    if comparison.gap and wobble.gap:
        return comparison.gap <= _WOBBLES * wobble.gap
    # Texts and integers have no gap to measure, so any change in the reference's own will do.
    return not wobble.agrees and not wobble.gap


def _is_fixed(outputs: Sequence[Array]) -> bool:
    return all(np.array_equal(output, outputs[0]) for output in outputs)


def _is_given(reference: Attempt, trial: int) -> bool:
    """Says whether a trial has the user's own inputs. Only those name an array of theirs."""
    return "key" in reference.report.trials[trial]["inputs"][0]


def _where_they_part(name: str, trial: int, reference: Attempt, comparison: Comparison) -> str:
    kind = reference.report.trials[trial]["kind"]
    is_sample = reference.output(trial, name).shape != reference.report.shapes[trial][name]
    output = "a sample of its output" if is_sample else "output"
    located = replace(comparison, element=f"{output}{name}{comparison.element}")
    return f"For {kind}, {located.detail}."


def _compare_outputs(
    ours: Array, theirs: Array, reference: Attempt, scale: float, step: float = 0
) -> Comparison:
    """Has the judge compare two arrays, less underflow. `scale` is their size, and at most 1.

    `step` is that of a quantized output, which is all the precision that it has.
    """
    hazards: tuple[str, ...] = ()
    if (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype):
        if step:
            is_near = np.abs(ours.astype(float) - theirs) < (_QUANTIZED_STEPS + 0.5) * step
            ours = np.where(is_near, theirs, ours)
        if theirs.dtype.kind == "f":
            with np.errstate(all="ignore"):
                ours = np.where(np.abs(ours - theirs) <= _UNDERFLOW * scale, theirs, ours)
        elif theirs.dtype.name in _QUANTISED or np.sum(ours != theirs) < _TELLING * theirs.size:
            # Rounding can tip a quantised output by one step, or a rare label among thousands.
            hazards = ("threshold",)
    return compare_arrays(ours, theirs, Computation(reference.report.floats, hazards=hazards))


def _unlike_shapes(ours: Shapes, theirs: Shapes) -> str:
    """Returns a clause on how the outputs differ in their names or shapes, or "" if in neither."""
    if ours.keys() != theirs.keys():
        return f"it gives {_output_names(ours)}, against {_output_names(theirs)}"
    for name, shape in theirs.items():
        if ours[name] != shape:
            return f"output{name} has the shape {ours[name]}, against {shape}"
    return ""


def _output_names(shapes: Shapes) -> str:
    return listing([f"output{name}" for name in shapes]) if shapes else "nothing"


def _is_float(array: Array) -> bool:
    return array.dtype.kind in "fc"


def _is_finite(array: Array) -> bool:
    return not _is_float(array) or bool(np.isfinite(array).all())


def _largest_size(array: Array) -> float:
    """Returns the largest finite absolute value, or 0 for an array that holds no floats."""
    return float(np.abs(array[np.isfinite(array)]).max(initial=0)) if _is_float(array) else 0.0


def _why_it_proves_nothing(outputs: Sequence[Array], scale: float) -> str:
    """Returns a word for what is wrong with an output's values, or "" if they can be trusted."""
    by_shape_of_row = defaultdict(list)
    for output in map(np.atleast_1d, outputs):
        by_shape_of_row[output.shape[1:]].append(output)
    if any(_varies(alike, scale) for alike in by_shape_of_row.values()):
        return ""
    if outputs and not _is_float(outputs[0]):
        return "constant"
    finite_parts = [output[np.isfinite(output)].real for output in outputs]
    values = np.concatenate(finite_parts) if finite_parts else np.empty(0)
    if not values.size:
        return "NaN or infinite"
    # A saturated sigmoid, softmax or tanh gives only whole numbers, and more than one of them.
    are_whole = (np.abs(values - values.round()) <= _TELLING).all()
    return "saturated" if are_whole and np.ptp(values) > 0.5 else "constant"


def _varies(outputs: Sequence[Array], scale: float) -> bool:
    """Says whether some place in an output takes telling values that differ from row to row."""
    if not _is_float(outputs[0]):
        rows = np.concatenate(outputs)
        return bool((rows != rows[:1]).any())
    rows = np.concatenate([_telling_values(output, scale) for output in outputs])
    highest = np.fmax.reduce(rows, initial=np.nan)  # Unlike `max`, `fmax` passes over NaN.
    lowest = np.fmin.reduce(rows, initial=np.nan)
    # Each place is held against its own size, since the judge's limit for rounding is relative.
    sizes = np.fmax(np.abs(highest), np.abs(lowest))
    # A confident probability moves little, though much for its distance from 1.
    room = np.where(sizes < 1, np.clip(1 - sizes, _LEAST_ROOM * sizes, sizes), sizes)
    return bool((highest - lowest > _TELLING * room).any())


def _telling_values(output: Array, scale: float) -> Array:
    """Returns the output with NaN in place of each value that is not finite, or is near 0 or ±1."""
    sizes = np.abs(output)
    is_near_zero = sizes <= _TELLING * max(scale, _largest_size(output))
    is_near_one = np.abs(sizes - 1) <= _TELLING
    says_nothing = is_near_zero | is_near_one | ~np.isfinite(output)
    return np.where(says_nothing, np.nan, output.real.astype("float32"))


def first_differing_layer(
    ours: Attempt, reference: Attempt, *, or_in_doubt: bool = False
) -> tuple[Layer, str] | None:
    """Returns the first layer whose output differs, with a phrase that gives both values.

    The layers before it agree, so it was given the same input on both sides. `or_in_doubt` also
    takes one whose gap is too large for rounding, and too small to prove a difference.
    """
    our_outputs = defaultdict(list)  # A shared layer has one for each call.
    for layer, output in ours.layers:
        our_outputs[layer.path].append(output)
    for layer, theirs in reference.layers:
        if not our_outputs[layer.path]:
            continue
        output = our_outputs[layer.path].pop(0)
        if output.dtype.kind == theirs.dtype.kind != "U":
            output = output.astype(theirs.dtype)  # A wider integer on the way changes nothing.
        comparison = _compare_outputs(output, theirs, reference, scale=1)
        if comparison.agreement is Agreement.DIFFERENT or (or_in_doubt and not comparison.agrees):
            return layer, comparison.summary
    return None
