"""Compares two arrays element by element, and tells rounding from a bug."""

from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from runner.domain.printed import Agreement, Comparison, Computation, Value
from runner.domain.symptom import Tolerance

Array = NDArray[Any]


class Precision(NamedTuple):
    """Differences are relative to an array's largest element. Between `rounding` and `bug`, we cannot tell."""

    epsilon: float
    rounding: float
    bug: float


_DOUBLE, _SINGLE = Precision(2.3e-16, 1e-11, 1e-7), Precision(1.2e-7, 2e-5, 5e-4)
_PRECISIONS = {
    **dict.fromkeys(("float64", "complex128"), _DOUBLE),
    **dict.fromkeys(("float32", "complex64"), _SINGLE),
    "float16": Precision(9.8e-4, 1e-2, 0.1),
    "bfloat16": Precision(7.9e-3, 5e-2, 0.4),
}
_STORED_AS = {"float": "float64", "int": "int64", "bfloat16": "float32"}
_STEPS_OF_CANCELLATION = 16
_NOTHING_KNOWN = Computation()


def compare_arrays(
    ours: Array,
    reference: Array,
    computation: Computation = _NOTHING_KNOWN,
    tolerance: Tolerance | None = None,
) -> Comparison:
    """The detail begins with the index at which they part."""
    ours, reference = (
        one.astype(object) if one.dtype.kind in "SU" else one for one in (ours, reference)
    )
    one, other = (
        Value("string" if a.dtype == object else a.dtype.name, a.shape) for a in (ours, reference)
    )
    return _mismatch(one, other) or _compare(
        one, other, ours, reference, computation, tolerance, 0.0
    )


def compare_values(
    ours: Value,
    reference: Value,
    computation: Computation = _NOTHING_KNOWN,
    tolerance: Tolerance | None = None,
    last_place: float = 0.0,
) -> Comparison:
    """`last_place` is one unit of the last digit, for numbers that were read from text."""
    if mismatch := _mismatch(ours, reference):
        return mismatch
    a, b = _elements(ours), _elements(reference)
    if a is not None and b is not None:
        return _compare(ours, reference, a, b, computation, tolerance, last_place)
    if ours.checksum and (ours.dtype, ours.checksum) == (reference.dtype, reference.checksum):
        return Comparison(Agreement.IDENTICAL)
    if ours.dtype == "bytes":
        return Comparison(
            Agreement.CANNOT_TELL,
            f"{ours.path}: not the same bytes, but they may hold a date or version",
        )
    return Comparison(
        Agreement.CANNOT_TELL, f"{ours.path}: not the same bits, and too large to have been kept"
    )


def _mismatch(one: Value, other: Value) -> Comparison | None:
    """Python's own numbers may stand for NumPy's, since libraries change which of the two they return."""
    if one.shape != other.shape:
        return Comparison(
            Agreement.DIFFERENT, f"{one.path}: shape {one.shape} against {other.shape}"
        )
    dtypes = {one.dtype, other.dtype}
    if len(dtypes) > 1 and (dtypes & {"string", "bytes", "bool"} or not dtypes & {"float", "int"}):
        return Comparison(Agreement.DIFFERENT, f"{one.path}: {one.dtype} against {other.dtype}")
    return None


def _compare(
    one: Value,
    other: Value,
    a: Array,
    b: Array,
    computation: Computation,
    tolerance: Tolerance | None,
    last_place: float,
) -> Comparison:
    with np.errstate(all="ignore"):
        unequal = (a != b) & ~((a != a) & (b != b))
        if not unequal.any():
            return _compare_signs_of_zero(one, a, b, tolerance)
        if one.dtype == "string":
            return Comparison(Agreement.DIFFERENT, _place(one, a, b, unequal, unequal))
        if a.dtype.kind in "biu" and b.dtype.kind in "biu" and tolerance is None:
            return _compare_integers(one, a, b, unequal, computation)
        precision = _precision([one.dtype, other.dtype], computation)
        return _compare_floats(one, a, b, unequal, precision, last_place, computation, tolerance)


def _compare_signs_of_zero(
    value: Value, a: Array, b: Array, tolerance: Tolerance | None
) -> Comparison:
    """For arrays that are equal as numbers. The bits within a NaN mean nothing, but the sign of a zero can."""
    if a.dtype.kind not in "fc" or b.dtype.kind not in "fc":
        return Comparison(Agreement.IDENTICAL)
    parts = ((a.real, b.real), (a.imag, b.imag))
    flipped = np.any([(x == 0) & (np.signbit(x) != np.signbit(y)) for x, y in parts], axis=0)
    if not flipped.any():
        return Comparison(Agreement.IDENTICAL)
    if tolerance:
        return Comparison(Agreement.ROUNDING)
    place = _place(value, a, b, flipped, flipped)
    return Comparison(
        Agreement.CANNOT_TELL, f"{place}, but the order of operations can change the sign of a zero"
    )


def _compare_integers(
    value: Value, a: Array, b: Array, unequal: Array, computation: Computation
) -> Comparison:
    gaps = np.where(unequal, np.maximum(np.abs(a.astype(float) - b.astype(float)), 1), 0)
    place = _place(value, a, b, gaps, unequal)
    from_floats = "threshold" in computation.hazards or (
        value.dtype == "int" and bool(computation.floats)
    )
    if gaps.max() == 1 and from_floats:
        return Comparison(
            Agreement.CANNOT_TELL, f"{place}, but rounding may have tipped a float over a threshold"
        )
    return Comparison(Agreement.DIFFERENT, place)


def _compare_floats(
    value: Value,
    a: Array,
    b: Array,
    unequal: Array,
    precision: Precision,
    last_place: float,
    computation: Computation,
    tolerance: Tolerance | None,
) -> Comparison:
    wide = complex if "c" in (a.dtype.kind, b.dtype.kind) else float
    x, y = a.astype(wide), b.astype(wide)
    finite = np.isfinite(x) & np.isfinite(y)
    if (broken := unequal & ~finite).any():
        return Comparison(Agreement.DIFFERENT, _place(value, a, b, broken, broken))
    gaps = np.where(finite, np.abs(x - y), 0)
    sizes = np.where(finite, np.maximum(np.abs(x), np.abs(y)), 0)
    gap, size = float(gaps.max()), float(sizes.max())
    relative = gap / size if size else 0.0
    allowed = (
        tolerance.atol + tolerance.rtol * np.abs(y) if tolerance else precision.rounding * size
    )
    beyond = gaps > allowed
    if not beyond.any():
        swamped = gaps > max(precision.bug, 0.05) * sizes
        if (
            tolerance is None
            and swamped.sum() * (1000 if precision.bug < 0.01 else 10) >= swamped.size
        ):
            place = _place(value, a, b, gaps * swamped, swamped)
            return Comparison(
                Agreement.CANNOT_TELL,
                f"{place}, but rounding in the larger values beside it can do that",
            )
        return Comparison(Agreement.ROUNDING, gap=relative)
    place = _place(value, a, b, gaps * beyond, beyond, f"off by {(gaps * beyond).max():.2g}")
    if gap <= 1.01 * last_place:
        agreement = Agreement.ROUNDING if relative <= precision.bug else Agreement.CANNOT_TELL
        return Comparison(
            agreement, f"{place}, but that is one unit of the last digit printed", relative
        )
    doubt = "" if tolerance else _doubt(gap, size, precision, computation, x, y)
    if doubt:
        return Comparison(Agreement.CANNOT_TELL, f"{place}, but {doubt}", relative)
    return Comparison(Agreement.DIFFERENT, place, relative)


def _doubt(
    gap: float, size: float, precision: Precision, computation: Computation, x: Array, y: Array
) -> str:
    if gap <= _STEPS_OF_CANCELLATION * precision.epsilon * computation.largest_operand:
        return f"rounding can do that among operands as large as {computation.largest_operand:.2g}"
    if gap <= min(computation.longest_sum * precision.epsilon, 0.25) * size:
        return f"rounding can do that in a sum of {computation.longest_sum:,} terms"
    if gap == 1 and "threshold" in computation.hazards and np.array_equal(np.round(x - y), x - y):
        return "rounding may have tipped a float over a threshold"
    return (
        "that is more than rounding usually does, and less than a bug"
        if gap <= precision.bug * size
        else ""
    )


def _precision(dtypes: list[str], computation: Computation) -> Precision:
    """That of the narrowest float on the way. A Python float has mostly come out of a float32 tensor."""
    return max(
        (_PRECISIONS[name] for name in (*dtypes, *computation.floats) if name in _PRECISIONS),
        default=_SINGLE,
    )


def _elements(value: Value) -> Array | None:
    """None where they were not kept, or are damaged: a result file may come from anyone."""
    try:
        if value.data is None:
            return None
        if value.dtype == "string":
            return np.array(msgspec.json.decode(value.data, type=list[str]), dtype=object).reshape(
                value.shape
            )
        elements = np.frombuffer(value.data, _STORED_AS.get(value.dtype, value.dtype)).reshape(
            value.shape
        )
    except (TypeError, ValueError, msgspec.MsgspecError):
        return None
    return elements if elements.dtype.kind in "biufc" else None


def _place(value: Value, a: Array, b: Array, gaps: Array, counted: Array, size: str = "") -> str:
    """Such as "[2, 0]: 1.5 against 1.25 (off by 0.25; 3 of 12 elements differ)"."""
    index = tuple(map(int, np.unravel_index(np.argmax(gaps), a.shape)))
    at = f"[{', '.join(map(str, index))}]" if index else ""
    count = f"{int(np.sum(counted)):,} of {a.size:,} elements differ" if a.size > 1 else ""
    notes = "; ".join(filter(None, (size, count)))
    ours, theirs = (
        repr(one[index])[:60] if one.dtype == object else str(one[index]) for one in (a, b)
    )
    return f"{value.path}{at}: {ours} against {theirs}{f' ({notes})' if notes else ''}"
