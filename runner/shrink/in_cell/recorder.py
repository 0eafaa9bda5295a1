"""Put in front of an instrumented script, to report which statements ran and what values expressions had.

It runs in the cell, so it is Python 3.7 and imports only the standard library. Each report is a line of JSON on the
real standard output, written at once so that a crash loses nothing. The script's own output is thrown away.
"""

from __future__ import annotations

import json
import os
from typing import Any

_LONGEST_DATA = 100
_MOST_ELEMENTS = 64
_MOST_LOOKS = 30

_reports = os.dup(1)
os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
_looks: dict[int, int] = {}
_reported: dict[int, object] = {}


def note(number: int, value: Any = None, is_loop_variable: bool = False) -> Any:
    """Reports a value as source code and passes it on. Of a loop's variable, each new value is reported."""
    looks = _looks[number] = _looks.get(number, 0) + 1
    if looks <= _MOST_LOOKS:
        try:
            written = _written(value)
        except Exception:
            written = None
        if looks > 1 and written != _reported[number] and not is_loop_variable:
            written, _looks[number] = None, _MOST_LOOKS
        if looks == 1 or written != _reported[number]:
            _reported[number] = written
            os.write(_reports, (json.dumps([number, *(written or ())]) + "\n").encode())
    return value


def _written(value: Any) -> tuple[str, bool] | None:
    """Source code for the value, and whether it is exact. An array that is too long is rounded, or becomes ones."""
    kind = type(value).__name__
    if kind not in ("ndarray", "EagerTensor", "ResourceVariable"):
        text = _plain(value)
        return (text, True) if len(text) <= _LONGEST_DATA else None
    module, maker = ("np", "array") if kind == "ndarray" else ("tf", "constant")
    dtype = f"dtype={module}.{value.dtype.name}".replace("np.bool", "np.bool_")
    shape = [int(size) for size in value.shape]
    array = value if kind == "ndarray" else value.numpy()
    if getattr(array, "dtype", None) is None or array.dtype.kind not in "biuf":
        return None
    versions = (
        [array, array.round(2) if array.dtype.kind == "f" else array]
        if 0 < array.size <= _MOST_ELEMENTS
        else []
    )
    for data, is_exact in zip(map(_elements, versions), (True, False)):
        if len(data) <= _LONGEST_DATA:
            return (
                f"{module}.{'Variable' if kind == 'ResourceVariable' else maker}({data}, {dtype})",
                is_exact,
            )
    ones = f"{module}.ones({shape}, {dtype})"
    return f"tf.Variable({ones})" if kind == "ResourceVariable" else ones, array.size == 0


def _elements(array: Any) -> str:
    return "[" + ", ".join(map(_elements, array)) + "]" if array.ndim else _number(array[()])


def _number(value: Any) -> str:
    text = str(value)
    return f"float('{text}')" if text in ("nan", "inf", "-inf") else text


def _plain(value: Any) -> str:
    kind = type(value)
    if kind in (int, float, bool) or (
        kind.__module__ == "numpy" and kind.__name__ in ("int64", "float64", "bool_")
    ):
        return _number(value)
    if (
        kind.__module__ == "numpy"
        and getattr(value, "shape", None) == ()
        and value.dtype.kind in "iuf"
    ):
        return f"np.{value.dtype.name}({_number(value)})"
    if (
        value is None
        or kind in (str, bytes)
        or (kind.__name__ == "DType" and repr(value).startswith("tf."))
    ):
        return repr(value)
    if kind not in (list, tuple, dict) or len(value) > _MOST_ELEMENTS:
        raise TypeError(kind)
    if kind is dict:
        return (
            "{" + ", ".join(f"{_plain(key)}: {_plain(item)}" for key, item in value.items()) + "}"
        )
    items = "".join(f"{_plain(item)}, " for item in value)
    return f"[{items}]" if kind is list else f"({items})"
