"""Chooses the inputs that a model is tried on.

A trial is a recipe, and not the arrays: NumPy's `RandomState` gives the same numbers on every release.
"""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Any, Callable, Dict, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from .predictors import Arrays, Predictor

Trial = Dict[str, Any]
GIVEN = "the given inputs"


class InputsError(Exception):
    """Its message is for the user as it stands."""


class Kind(NamedTuple):
    floats: Callable[[Any, list[int]], Any]
    ids: int
    """Integers stay below this, where the model does not say how many ids it knows."""


_NORMAL, _SAFEST, _PADDED = "normal random inputs", "inputs from 0 to 1", "padded inputs"
_WHOLE, _SMALL = "whole numbers", "small inputs"
_KINDS = {
    _NORMAL: Kind(lambda random, shape: random.standard_normal(shape), 10),
    _SAFEST: Kind(lambda random, shape: random.random_sample(shape), 2),
    "inputs up to 255": Kind(lambda random, shape: random.random_sample(shape) * 255, 100),
    _PADDED: Kind(lambda random, shape: random.standard_normal(shape) * 4, 5),
    _WHOLE: Kind(lambda random, shape: random.randint(10, size=shape), 1000),
    _SMALL: Kind(lambda random, shape: random.standard_normal(shape) * 0.02, 3),
    "tiny inputs": Kind(lambda random, shape: random.standard_normal(shape) * 1e-4, 20),
    "large inputs": Kind(lambda random, shape: random.standard_normal(shape) * 30, 256),
}
MOST_TRIALS = len(_KINDS)
_KINDS_FOR_LARGE_INPUTS = 4
_LARGE_INPUT = 50_000
_VALUES_IN_A_BATCH = 20_000
_MOST_ROWS = 64
_OPEN_SIZES = (32, 8, 96, 224, 1024, 16_384)
_WORDS = ("the", "a", "good", "bad", "not", "very", "film", "is", "0", "1")
_UNKNOWN_WORDS = ("Zyxq!", "Éclair,")
_ROUNDING = 2e-7


def made_trials(model: Predictor, is_needed: bool) -> list[Trial]:
    """One of each kind. Where a dimension is open, the padded trial has another size than the rest if it can."""
    try:
        rows, size = _sizes_that_fit(model)
    except Exception:
        if is_needed:
            raise
        return []
    kinds = list(_KINDS)[
        : _KINDS_FOR_LARGE_INPUTS if _values_in_a_row(model, size) > _LARGE_INPUT else None
    ]
    trials = {kind: _trial(model, kind, rows, size) for kind in kinds}
    longer = _trial(model, _PADDED, rows, size + 5)
    if longer != trials[_PADDED]:
        with contextlib.suppress(Exception):
            model.predict(values_of(longer, []))
            trials[_PADDED] = longer
    return list(trials.values())


def _sizes_that_fit(model: Predictor) -> tuple[int, int]:
    """How many rows to give the model, and a size for its open dimensions. Raises the first error if none fits.

    A size that leaves nothing of the output, as when a layer crops more than there is, is the last choice.
    """
    if not model.signature or any(one["shape"] is None for one in model.signature):
        raise InputsError("it does not say what shape its inputs have")
    errors, too_small = [], []
    tried: list[Trial] = []
    for most_rows in (_MOST_ROWS, 1):
        for size in _OPEN_SIZES:
            values = _values_in_a_row(model, size)
            rows = min(most_rows, max(2, _VALUES_IN_A_BATCH // values))
            trial = _trial(model, _SAFEST, rows, size)
            if trial not in tried and (not tried or values < 20 * _LARGE_INPUT):
                tried.append(trial)
                try:
                    if any(output.size for output in model.predict(values_of(trial, [])).values()):
                        return rows, size
                    too_small.append((rows, size))
                except Exception as error:
                    errors.append(error)
    if too_small:
        return too_small[0]
    raise errors[0]


def _values_in_a_row(model: Predictor, size: int) -> int:
    return sum(
        int(np.prod([known or size for known in one["shape"][1:]])) for one in model.signature
    )


def _trial(model: Predictor, kind: str, rows: int, size: int) -> Trial:
    def shape(known: list[Any]) -> list[int]:
        return [one or (size if axis else rows) for axis, one in enumerate(known)]

    return {
        "kind": kind,
        "inputs": [{**one, "shape": shape(one["shape"])} for one in model.signature],
    }


def given_trial(model: Predictor, paths: list[str]) -> Trial:
    """Matches the arrays to the model's inputs by name, or else in order."""
    arrays = _read(paths)
    specs = model.signature or [
        {"name": name, "shape": None, "dtype": _dtype_for(array)} for name, array in arrays.items()
    ]
    names = [spec["name"] for spec in specs]
    if set(names) <= set(arrays):
        keys = names
    elif len(arrays) == len(specs):
        keys = list(arrays)
    elif len(specs) == 1 and "x" in arrays:
        keys = ["x"]
    else:
        raise InputsError(
            f"the model's inputs are {', '.join(names)}, and the arrays are {', '.join(arrays)}"
        )
    chosen = [
        {**spec, "key": key, "shape": _fitted(spec, arrays[key].shape)}
        for spec, key in zip(specs, keys)
    ]
    return {"kind": GIVEN, "inputs": chosen}


def _dtype_for(array: Any) -> str:
    return {"U": "string", "S": "string", "f": "float32"}.get(
        array.dtype.kind, str(array.dtype.name)
    )


def _fitted(spec: dict[str, Any], shape: tuple[int, ...]) -> list[int]:
    """Adds the batch's dimension to a single example, or a last dimension of one."""
    wanted = spec["shape"]
    for fitted in (list(shape), [*shape, 1], [1, *shape]):
        if wanted is None or (
            len(fitted) == len(wanted)
            and all(want in (None, have) for want, have in zip(wanted[1:], fitted[1:]))
        ):
            return fitted
    raise InputsError(
        f"the input {spec['name']} takes the shape {tuple(wanted)}, and the array has {shape}"
    )


def _read(paths: list[str]) -> Arrays:
    arrays: Arrays = {}
    for path in paths:
        found = np.load(path, allow_pickle=False)
        arrays.update(
            {f"array {len(arrays) + 1}": found} if isinstance(found, np.ndarray) else found
        )
    return arrays


def signature_in(trials: list[Trial], signature: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The model's own, or for a model that has none, that of the inputs which it took."""
    return signature or [{**one, "shape": [None, *one["shape"][1:]]} for one in trials[0]["inputs"]]


def values_of(trial: Trial, given: list[str]) -> Arrays:
    if trial["kind"] == GIVEN:
        arrays = _read(given)
        return {
            one["name"]: _cast(arrays[one["key"]].reshape(one["shape"]), one["dtype"])
            for one in trial["inputs"]
        }
    random = np.random.RandomState(list(_KINDS).index(trial["kind"]))
    return {
        one["name"]: _cast(_made(one, trial["kind"], random), one["dtype"])
        for one in trial["inputs"]
    }


def _cast(array: Any, dtype: str) -> Any:
    return array.astype({"string": "str", "bfloat16": "float32"}.get(dtype, dtype))


def _made(spec: dict[str, Any], kind: str, random: Any) -> Any:
    shape, dtype = spec["shape"], spec["dtype"]
    if dtype == "string":
        return _texts(spec.get("words") or list(_WORDS), shape, random)
    if "words" in spec:
        values = random.choice([*spec["words"], 1], size=shape)
    elif "ids" in spec:
        # Where one input feeds several Embeddings, the ids of the first may be too many for another.
        limits = {_SAFEST: 2, _NORMAL: spec["ids"], _WHOLE: spec["ids"]}
        values = random.randint(
            min(spec["ids"], limits.get(kind, spec.get("fewest_ids", spec["ids"]))), size=shape
        )
    elif dtype in ("uint8", "int8", "int16"):
        values = random.randint(
            np.iinfo(dtype).min, np.iinfo(dtype).max + 1, size=shape
        ) * _row_scales(shape, random)
    elif dtype == "bool" or "int" in dtype:
        values = random.randint(2 if dtype == "bool" else _KINDS[kind].ids, size=shape)
    else:
        values = _KINDS[kind].floats(random, shape) * (
            1 if kind == _WHOLE else _row_scales(shape, random)
        )
        if "mean" in spec and kind in (_NORMAL, _SMALL):
            with contextlib.suppress(
                ValueError
            ):  # The input may be reshaped before it is normalised.
                values = np.broadcast_to(values * spec["spread"] + spec["mean"], shape)
    if kind == _PADDED and len(shape) > 1:
        return _padded(np.array(values), 0 if "ids" in spec else spec.get("padding", 0), random)
    return np.array(values)


def _padded(values: Any, padding: float, random: Any) -> Any:
    """Up to half of each row, at its end or at its start."""
    for place, row in enumerate(values):
        length = random.randint(len(row) // 2 + 1)
        (row if place % 2 else row[::-1])[:length] = padding
    return values


def _row_scales(shape: list[int], random: Any) -> Any:
    """Rows of noise are otherwise so alike that a model which averages gives them all one answer."""
    return random.uniform(0.3, 1, size=shape[:1] + [1] * (len(shape) - 1))


def _texts(words: list[str], shape: list[int], random: Any) -> Any:
    """Half are single words, for a lookup, and half are sentences, for a layer that splits them."""
    known = [*words, *(word.upper() for word in words[:3]), *_UNKNOWN_WORDS]
    lengths = [random.choice([1, random.randint(2, 12)]) for _ in range(int(np.prod(shape)))]
    return np.array([" ".join(random.choice(known, size=length)) for length in lengths]).reshape(
        shape
    )


def nudged(values: Arrays) -> Arrays:
    """The same but for the last bit or two. Whole numbers stay, since they may be ids."""
    random = np.random.RandomState(0)

    def nudge(array: Any) -> Any:
        if array.dtype.kind != "f":
            return array
        changed = array * (1 + random.uniform(-_ROUNDING, _ROUNDING, size=array.shape))
        return np.where(array == np.round(array), array, changed).astype(array.dtype)

    return {name: nudge(array) for name, array in values.items()}
