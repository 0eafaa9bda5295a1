"""Says whether a cell predicted the same as the reference. Whether two arrays agree is the judge's call.

Made inputs can drive a model far from anything that it was trained on. There it may saturate, which hides a difference,
or magnify rounding, which fakes one. So each trial is first weighed by what the reference did with it.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from runner.domain.model_rows import ModelStatus
from runner.domain.printed import Agreement, Comparison, Computation
from runner.judge.values.arrays import compare_arrays
from runner.reports.phrases import counted, listing
from runner.saved_models.attempts import Array, Attempt, Layer

_GIVEN = "the given inputs"
_QUANTISED = ("int8", "uint8", "int16")
_WOBBLES = 32
"""A gap of up to so many times what a nudge of the inputs does to the reference may be rounding."""
_RANDOM = 0.01
"""An output that a nudge moves by this share of its size is random, or as good as random."""
_TELLING = 1e-3
"""An output must vary by this share of its size, and be this far from 0 and from 1, to prove anything."""
_UNDERFLOW = 1e-6
"""Releases disagree on whether a probability of 1e-30 is 0. Gaps under this share of an output's range are left out."""


class Finding(NamedTuple):
    status: ModelStatus
    reason: str
    trial: int | None = None
    """The first in which the outputs differ."""
    layer: str | None = None


def compare(ours: Attempt, reference: Attempt, against: str) -> Finding:
    """`same` needs every trial that can be judged to agree, and each output to have varied with the inputs in them."""
    trials, shapes = reference.report.trials, reference.report.shapes
    for trial, (our_shapes, their_shapes) in enumerate(
        zip(ours.report.shapes, shapes, strict=True)
    ):
        if unlike := _unlike_shapes(our_shapes, their_shapes):
            return Finding(
                ModelStatus.DIFFERS, f"For {trials[trial]['kind']}, {unlike} on {against}.", trial
            )
    findings = [
        finding for name in shapes[0] if (finding := _against_same(name, ours, reference, against))
    ]
    if findings:
        return min(findings, key=lambda finding: finding.status is not ModelStatus.DIFFERS)
    rows = sum(next(iter(trial["inputs"][0]["shape"]), 1) for trial in trials)
    return Finding(
        ModelStatus.SAME, f"It predicts the same as {against}, on {counted(rows, 'input')}."
    )


def _against_same(name: str, ours: Attempt, reference: Attempt, against: str) -> Finding | None:
    """What stands against calling one output the same, if anything does."""
    outputs = [reference.output(trial, name) for trial in range(len(reference.report.trials))]
    scale = min(1.0, max(map(_size, outputs)))
    wobbles = [
        _judged(reference.nudged(trial, name), one, reference, scale)
        for trial, one in enumerate(outputs)
    ]
    # Whole numbers are not nudged, so a small gap is also held against what the other trials showed.
    usual = max((wobble.gap for wobble in wobbles if wobble.gap < _RANDOM), default=0)
    agreeing, doubts = [], []
    for trial, (theirs, wobble) in enumerate(zip(outputs, wobbles, strict=True)):
        kind = reference.report.trials[trial]["kind"]
        found = _judged(ours.output(trial, name), theirs, reference, scale)
        is_explained = _is_explained(found, wobble)
        is_sample = theirs.shape != reference.report.shapes[trial][name]
        where = f"For {kind}, {'a sample of its ' if is_sample else ''}output{name}{found.detail}."
        is_slight = is_explained or 0 < found.gap <= _WOBBLES * usual
        if found.agrees or (is_slight and found.agreement is Agreement.CANNOT_TELL):
            if wobble.gap < _RANDOM:
                agreeing.append(theirs)
        elif found.agreement is Agreement.CANNOT_TELL:
            doubts.append(where)
        elif not is_explained and (kind == _GIVEN or _is_finite(theirs)):
            return Finding(ModelStatus.DIFFERS, where, trial)
    if not agreeing and not doubts and any(map(_is_finite, outputs)):
        doubts.append(
            f"Its output{name} changes from one call to the next on {against}, so it cannot be compared."
        )
    if flaw := _why_it_proves_nothing(agreeing, scale):
        advice = "Give others" if reference.report.trials[0]["kind"] == _GIVEN else "Give real ones"
        doubts.append(
            f"Its output{name} is {flaw} for every input tried, which proves nothing. {advice} with --input."
        )
    return Finding(ModelStatus.UNDECIDED, doubts[0]) if doubts else None


def _judged(ours: Array, theirs: Array, reference: Attempt, scale: float) -> Comparison:
    """Rounding can tip a quantised output by one step, and a rare label among thousands."""
    hazards: tuple[str, ...] = ()
    if (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype):
        if theirs.dtype.kind == "f":
            with np.errstate(all="ignore"):
                ours = np.where(np.abs(ours - theirs) <= _UNDERFLOW * scale, theirs, ours)
        elif theirs.dtype.name in _QUANTISED or np.sum(ours != theirs) < _TELLING * theirs.size:
            hazards = ("threshold",)
    return compare_arrays(ours, theirs, Computation(reference.report.floats, hazards=hazards))


def _is_explained(found: Comparison, wobble: Comparison) -> bool:
    """Whether the reference strays as far from itself. Texts and integers have no gap to measure."""
    if not found.gap or not wobble.gap:
        return not wobble.agrees and not wobble.gap
    return found.gap <= _WOBBLES * wobble.gap


def _unlike_shapes(ours: dict[str, tuple[int, ...]], theirs: dict[str, tuple[int, ...]]) -> str:
    if ours.keys() != theirs.keys():
        names = [
            listing([f"output{name}" for name in one] or ["nothing"]) for one in (ours, theirs)
        ]
        return "it gives {}, against {}".format(*names)
    unlike = (name for name in theirs if ours[name] != theirs[name])
    return next(
        (f"output{name} has the shape {ours[name]}, against {theirs[name]}" for name in unlike), ""
    )


def _is_float(array: Array) -> bool:
    return array.dtype.kind in "fc"


def _is_finite(array: Array) -> bool:
    return not _is_float(array) or bool(np.isfinite(array).all())


def _size(array: Array) -> float:
    return float(np.abs(array[np.isfinite(array)]).max(initial=0)) if _is_float(array) else 0.0


def _why_it_proves_nothing(outputs: Sequence[Array], scale: float) -> str:
    """Empty where some place in the output took telling values that varied from one input to another."""
    by_shape = defaultdict(list)
    for output in map(np.atleast_1d, outputs):
        by_shape[output.shape[1:]].append(output)
    if any(_varies(alike, scale) for alike in by_shape.values()):
        return ""
    if outputs and not _is_float(outputs[0]):
        return "constant"
    values = np.concatenate([[], *(output[np.isfinite(output)].real for output in outputs)])
    if not values.size:
        return "NaN or infinite"
    return (
        "saturated"
        if np.ptp(values) > 0.5 and (np.abs(values - values.round()) <= _TELLING).all()
        else "constant"
    )


def _varies(outputs: Sequence[Array], scale: float) -> bool:
    """Each is held against its own size, since the judge's limit for rounding is relative to that."""
    if not _is_float(outputs[0]):
        rows = np.concatenate(outputs)
        return bool((rows != rows[:1]).any())
    telling = []
    for output in outputs:
        sizes = np.abs(output)
        is_at_an_end = (sizes <= _TELLING * max(scale, _size(output))) | (
            np.abs(sizes - 1) <= _TELLING
        )
        telling.append(
            np.where(is_at_an_end | ~np.isfinite(output), np.nan, output.real.astype("float32"))
        )
    rows = np.concatenate(telling)
    highest, lowest = np.fmax.reduce(rows, initial=np.nan), np.fmin.reduce(rows, initial=np.nan)
    return bool((highest - lowest > _TELLING * np.fmax(np.abs(highest), np.abs(lowest))).any())


def first_differing_layer(ours: Attempt, reference: Attempt) -> tuple[Layer, str] | None:
    """The layers before it agree, so it was given the same input. Returns it with both of its values."""
    outputs = defaultdict(list)
    for layer, output in ours.layers:
        outputs[layer.path].append(output)
    for layer, theirs in reference.layers:
        if outputs[layer.path]:
            output = outputs[layer.path].pop(0)
            if output.dtype.kind == theirs.dtype.kind != "U":
                output = output.astype(
                    theirs.dtype
                )  # A wider integer on the way changes no prediction.
            found = _judged(output, theirs, reference, scale=1)
            if found.agreement is Agreement.DIFFERENT:
                return layer, re.sub(r"^[^:]*: | \([^()]*differ\)$", "", found.detail)
    return None
