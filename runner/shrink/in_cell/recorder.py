"""Reports which statements of a script ran, and what values its expressions had.

It is put in front of the script and runs in the cell, so it is Python 3.7 and imports only the
standard library. Each report is a line of JSON on the real standard output, written at once so
that a crash loses nothing. The script's own output is thrown away.
"""

from __future__ import annotations

import json
import os
from typing import Any

_LONGEST_DATA = 100
_MOST_ELEMENTS = 64
_MOST_LOOKS = 30
"""A value that has been the same this often is taken to be constant. Long loops then stay fast."""
_MAKERS = {"ndarray": "np.array", "EagerTensor": "tf.constant", "ResourceVariable": "tf.Variable"}

_reports = os.dup(1)
os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
_looks: dict[int, int] = {}
_reported: dict[int, object] = {}


def note(number: int, value: Any = None, is_loop_variable: bool = False) -> Any:
    """Reports a value as source code, and passes it on. A later report replaces an earlier one.

    If an expression's value changes, it is reported to have none. Of a loop's variable, each new
    value is reported.
    """
    looks = _looks.get(number, 0) + 1
    _looks[number] = looks
    if looks > _MOST_LOOKS:
        return value
    try:
        source = _as_source(value)
    except Exception:
        source = None
    has_changed = looks > 1 and source != _reported[number]
    if has_changed and not is_loop_variable:
        source = None
        _looks[number] = _MOST_LOOKS
    if looks == 1 or source != _reported[number]:
        _reported[number] = source
        os.write(_reports, (json.dumps([number, *(source or ())]) + "\n").encode())
    return value


def _as_source(value: Any) -> tuple[str, bool] | None:
    """Returns source code for a value, and whether that is exact."""
    if type(value).__name__ in _MAKERS:
        return _array_as_source(value)
    text = _plain(value)
    return (text, True) if len(text) <= _LONGEST_DATA else None


def _array_as_source(value: Any) -> tuple[str, bool] | None:
    """Does so for an array, a tensor or a variable. A long one is rounded, or becomes ones."""
    maker = _MAKERS[type(value).__name__]
    module = maker.partition(".")[0]
    array = value if module == "np" else value.numpy()
    if getattr(array, "dtype", None) is None or array.dtype.kind not in "biuf":
        return None
    # Not every NumPy has `np.bool`.
    dtype = f"dtype={module}.{value.dtype.name}".replace("np.bool", "np.bool_")
    if 0 < array.size <= _MOST_ELEMENTS:
        rounded = array.round(2) if array.dtype.kind == "f" else array
        for candidate, is_exact in ((array, True), (rounded, False)):
            data = _elements(candidate)
            if len(data) <= _LONGEST_DATA:
                return f"{maker}({data}, {dtype})", is_exact
    ones = f"{module}.ones({[int(size) for size in value.shape]}, {dtype})"
    if maker == "tf.Variable":
        ones = f"tf.Variable({ones})"
    return ones, array.size == 0


def _elements(array: Any) -> str:
    if array.ndim == 0:
        return _number(array[()])
    return "[" + ", ".join(map(_elements, array)) + "]"


def _number(value: Any) -> str:
    text = str(value)
    return f"float('{text}')" if text in ("nan", "inf", "-inf") else text


def _plain(value: Any) -> str:
    """Returns source code for a scalar, a dtype or a container of those. It raises for the rest."""
    kind = type(value)
    is_of_numpy = kind.__module__ == "numpy"
    is_like_pythons = is_of_numpy and kind.__name__ in ("int64", "float64", "bool_")
    if kind in (int, float, bool) or is_like_pythons:
        return _number(value)
    if is_of_numpy and getattr(value, "shape", None) == () and value.dtype.kind in "iuf":
        return f"np.{value.dtype.name}({_number(value)})"
    is_a_dtype = kind.__name__ == "DType" and repr(value).startswith("tf.")
    if value is None or kind in (str, bytes) or is_a_dtype:
        return repr(value)
    if kind not in (list, tuple, dict) or len(value) > _MOST_ELEMENTS:
        raise TypeError(kind)
    if kind is dict:
        pairs = [f"{_plain(key)}: {_plain(item)}" for key, item in value.items()]
        return "{" + ", ".join(pairs) + "}"
    items = "".join(f"{_plain(item)}, " for item in value)
    return f"[{items}]" if kind is list else f"({items})"
