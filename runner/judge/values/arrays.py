"""Compares two arrays element by element, and tells rounding from a bug.

`compare_arrays` takes NumPy's arrays, and `compare_values` the `Value`s of a record. A `Precision`
holds the limits for one float type. docs/values.md gives the rules and their reasons.
"""

from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from runner.domain.printed import Agreement, Comparison, Computation, Value
from runner.domain.symptom import Tolerance

Array = NDArray[Any]


class Precision(NamedTuple):
    """The limits for one float type, each relative to the largest element of an array."""

    epsilon: float
    """One step of rounding."""
    rounding: float
    """A difference up to this is rounding."""
    bug: float
    """A difference beyond this is a bug. Between `rounding` and this, we cannot tell."""


_DOUBLE = Precision(epsilon=2.3e-16, rounding=1e-11, bug=1e-7)
_SINGLE = Precision(epsilon=1.2e-7, rounding=2e-5, bug=5e-4)
_PRECISIONS = {
    "float64": _DOUBLE,
    "complex128": _DOUBLE,
    "float32": _SINGLE,
    "complex64": _SINGLE,
    "float16": Precision(epsilon=9.8e-4, rounding=1e-2, bug=0.1),
    "bfloat16": Precision(epsilon=7.9e-3, rounding=5e-2, bug=0.4),
}
_STORED_AS = {"float": "float64", "int": "int64", "bfloat16": "float32"}
_PYTHONS_NUMBERS = {"float", "int"}
_NOT_NUMBERS = {"string", "bytes", "bool"}

_STEPS_OF_CANCELLATION = 16
"""Where large operands cancel, the result may be off by this many of their steps of rounding."""
_MOST_ERROR_OF_A_SUM = 0.25
"""However long a sum is, rounding explains no more than this share of it."""
_FAR_OFF = 0.05
"""An element is far off if it differs by more than this share of its own size."""
_LONGEST_STRING_SHOWN = 60
_NOTHING_KNOWN = Computation()


def compare_arrays(
    ours: Array,
    reference: Array,
    computation: Computation = _NOTHING_KNOWN,
    tolerance: Tolerance | None = None,
) -> Comparison:
    """Compares two arrays. `computation` says how much rounding may have gone into them."""
    ours, reference = _with_strings_as_objects(ours), _with_strings_as_objects(reference)
    our_type, their_type = _type_of(ours), _type_of(reference)
    if mismatch := _mismatch(our_type, their_type):
        return mismatch
    dtypes = our_type.dtype, their_type.dtype
    return _ArrayPair(ours, reference, dtypes, computation, tolerance).compare()


def compare_values(
    ours: Value,
    reference: Value,
    computation: Computation = _NOTHING_KNOWN,
    tolerance: Tolerance | None = None,
    last_place: float = 0.0,
) -> Comparison:
    """Compares two recorded values: by their elements if both were kept, or else by checksum.

    `last_place` is one unit of the last digit, for numbers that were read from text.
    """
    comparison = _mismatch(ours, reference)
    if comparison is None:
        our_elements, their_elements = _elements(ours), _elements(reference)
        if our_elements is None or their_elements is None:
            comparison = _compare_checksums(ours, reference)
        else:
            dtypes = ours.dtype, reference.dtype
            pair = _ArrayPair(
                our_elements, their_elements, dtypes, computation, tolerance, last_place
            )
            comparison = pair.compare()
    if comparison.summary and ours.path:
        return replace(comparison, element=ours.path + comparison.element)
    return comparison


class _ArrayPair(NamedTuple):
    """Two arrays of one shape, and all that bears on their comparison."""

    ours: Array
    theirs: Array
    dtypes: tuple[str, str]
    """As the script had them. The arrays may hold them in a wider type."""
    computation: Computation
    tolerance: Tolerance | None
    last_place: float = 0.0

    def compare(self) -> Comparison:
        ours, theirs = self.ours, self.theirs
        with np.errstate(all="ignore"):
            both_nan = (ours != ours) & (theirs != theirs)
            unequal = (ours != theirs) & ~both_nan
            if not unequal.any():
                return self._compare_signs_of_zero()
            if self.dtypes[0] == "string":
                return self._difference(unequal)
            are_integers = ours.dtype.kind in "biu" and theirs.dtype.kind in "biu"
            if are_integers and self.tolerance is None:
                return self._compare_integers(unequal)
            return self._compare_floats(unequal)

    def _compare_signs_of_zero(self) -> Comparison:
        """Compares arrays that are equal as numbers, in which 0.0 may yet stand against -0.0."""
        ours, theirs = self.ours, self.theirs
        if ours.dtype.kind not in "fc" or theirs.dtype.kind not in "fc":
            return Comparison(Agreement.IDENTICAL)
        flipped = _flipped_zeros(ours.real, theirs.real) | _flipped_zeros(ours.imag, theirs.imag)
        if not flipped.any():
            return Comparison(Agreement.IDENTICAL)
        if self.tolerance:
            return Comparison(Agreement.ROUNDING)
        doubt = "the order of operations can change the sign of a zero"
        return self._difference(flipped).with_doubt(doubt)

    def _compare_integers(self, unequal: Array) -> Comparison:
        # Two large integers can be one float, and are still at least 1 apart.
        distances = np.abs(self.ours.astype(float) - self.theirs.astype(float))
        gaps = np.where(unequal, np.maximum(distances, 1), 0)
        difference = self._difference(unequal, gaps)
        may_be_a_rounded_float = self.dtypes[0] == "int" and bool(self.computation.floats)
        if gaps.max() == 1 and (may_be_a_rounded_float or "threshold" in self.computation.hazards):
            return difference.with_doubt("rounding may have tipped a float over a threshold")
        return difference

    def _compare_floats(self, unequal: Array) -> Comparison:
        wide_type = complex if "c" in (self.ours.dtype.kind, self.theirs.dtype.kind) else float
        ours, theirs = self.ours.astype(wide_type), self.theirs.astype(wide_type)
        finite = np.isfinite(ours) & np.isfinite(theirs)
        if (unequal_and_not_finite := unequal & ~finite).any():
            return self._difference(unequal_and_not_finite)

        gaps = np.where(finite, np.abs(ours - theirs), 0)
        sizes = np.where(finite, np.maximum(np.abs(ours), np.abs(theirs)), 0)
        gap, size = float(gaps.max()), float(sizes.max())
        relative_gap = gap / size if size else 0.0
        if self.tolerance:
            beyond = gaps > self.tolerance.atol + self.tolerance.rtol * np.abs(theirs)
        else:
            beyond = gaps > self._precision.rounding * size
        if not beyond.any():
            return self._swamped(gaps, sizes) or Comparison(Agreement.ROUNDING, gap=relative_gap)

        difference = replace(
            self._difference(beyond, gaps * beyond, says_gap=True), gap=relative_gap
        )
        if gap <= 1.01 * self.last_place:  # The subtraction has rounded too.
            difference = difference.with_doubt("that is one unit of the last digit printed")
            is_slight = relative_gap <= self._precision.bug
            return replace(difference, agreement=Agreement.ROUNDING) if is_slight else difference
        doubt = "" if self.tolerance else self._why_rounding_may_do_it(gap, size, ours - theirs)
        return difference.with_doubt(doubt) if doubt else difference

    def _swamped(self, gaps: Array, sizes: Array) -> Comparison | None:
        """Returns a doubt if many small elements are far off, which large ones beside them hide.

        A few always are, where terms cancel: one in 1,000 is allowed, and one in 10 of half floats.
        """
        if self.tolerance:
            return None
        far_off = gaps > max(self._precision.bug, _FAR_OFF) * sizes
        one_allowed_in = 10 if self._precision > _SINGLE else 1000
        if far_off.sum() * one_allowed_in < far_off.size:
            return None
        difference = self._difference(far_off, gaps * far_off)
        return difference.with_doubt("rounding in the larger values beside it can do that")

    def _why_rounding_may_do_it(self, gap: float, size: float, differences: Array) -> str:
        """Returns how rounding could explain an unusually large gap. It is empty if it cannot."""
        epsilon = self._precision.epsilon
        largest_operand, terms = self.computation.largest_operand, self.computation.longest_sum
        if gap <= _STEPS_OF_CANCELLATION * epsilon * largest_operand:
            return f"rounding can do that among operands as large as {largest_operand:.2g}"
        if gap <= min(terms * epsilon, _MOST_ERROR_OF_A_SUM) * size:
            return f"rounding can do that in a sum of {terms:,} terms"
        may_have_tipped = gap == 1 and "threshold" in self.computation.hazards
        if may_have_tipped and np.array_equal(np.round(differences), differences):
            return "rounding may have tipped a float over a threshold"
        if gap <= self._precision.bug * size:
            return "that is more than rounding usually does, and less than a bug"
        return ""

    @property
    def _precision(self) -> Precision:
        """That of the narrowest float on the way. A Python float has mostly been a float32."""
        names = (*self.dtypes, *self.computation.floats)
        return max((_PRECISIONS[name] for name in names if name in _PRECISIONS), default=_SINGLE)

    def _difference(
        self, differing: Array, gaps: Array | None = None, *, says_gap: bool = False
    ) -> Comparison:
        """Describes the element with the largest gap, or else the first that differs.

        With `says_gap`, it also says how large that gap is.
        """
        gaps = differing if gaps is None else gaps
        index = tuple(map(int, np.unravel_index(np.argmax(gaps), self.ours.shape)))
        extents = [f"off by {gaps.max():.2g}"] if says_gap else []
        if self.ours.size > 1:
            extents.append(f"{int(np.sum(differing)):,} of {self.ours.size:,} elements differ")
        return Comparison(
            Agreement.DIFFERENT,
            f"{_spelled(self.ours, index)} against {_spelled(self.theirs, index)}",
            element=str(list(index)) if index else "",
            extent="; ".join(extents),
        )


def _mismatch(ours: Value, theirs: Value) -> Comparison | None:
    """Returns the difference in shape or type, or None if their elements can be compared."""
    if ours.shape != theirs.shape:
        return Comparison(Agreement.DIFFERENT, f"shape {ours.shape} against {theirs.shape}")
    dtypes = {ours.dtype, theirs.dtype}
    # Python's own numbers may stand for NumPy's: libraries change which of the two they return.
    are_interchangeable = bool(dtypes & _PYTHONS_NUMBERS) and not dtypes & _NOT_NUMBERS
    if len(dtypes) > 1 and not are_interchangeable:
        return Comparison(Agreement.DIFFERENT, f"{ours.dtype} against {theirs.dtype}")
    return None


def _compare_checksums(ours: Value, theirs: Value) -> Comparison:
    if ours.checksum and (ours.dtype, ours.checksum) == (theirs.dtype, theirs.checksum):
        return Comparison(Agreement.IDENTICAL)
    if ours.dtype == "bytes":
        doubt = "they may hold a date or version"
        return Comparison(Agreement.CANNOT_TELL, "not the same bytes", doubt=doubt)
    return Comparison(Agreement.CANNOT_TELL, "not the same bits, and too large to have been kept")


def _elements(value: Value) -> Array | None:
    """Returns None if they were not kept, or are damaged: a result file may come from anyone."""
    if value.data is None:
        return None
    try:
        if value.dtype == "string":
            strings = msgspec.json.decode(value.data, type=list[str])
            return np.array(strings, dtype=object).reshape(value.shape)
        dtype = _STORED_AS.get(value.dtype, value.dtype)
        elements = np.frombuffer(value.data, dtype).reshape(value.shape)
    except (TypeError, ValueError, msgspec.MsgspecError):
        return None
    return elements if elements.dtype.kind in "biufc" else None


def _with_strings_as_objects(array: Array) -> Array:
    """NumPy's string types include their length, which must not count as another type."""
    return array.astype(object) if array.dtype.kind in "SU" else array


def _type_of(array: Array) -> Value:
    return Value("string" if array.dtype == object else array.dtype.name, array.shape)


def _flipped_zeros(ours: Array, theirs: Array) -> Array:
    flipped: Array = (ours == 0) & (np.signbit(ours) != np.signbit(theirs))
    return flipped


def _spelled(array: Array, index: tuple[int, ...]) -> str:
    element = array[index]
    return repr(element)[:_LONGEST_STRING_SHOWN] if array.dtype == object else str(element)
