"""Finds the tensors, arrays and numbers behind a piece of output, and encodes them at full precision."""

from __future__ import annotations

import array
import base64
import hashlib
import json
import re
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

PLACEHOLDER = "\ufffc"
_MOST_BYTES = 4 * 2**20
_MOST_LEAVES = 500
_DEEPEST = 8
_COMPOSITES = {
    "RaggedTensor": ("values", "row_splits"),
    "RaggedTensorValue": ("values", "row_splits"),
    "SparseTensor": ("indices", "values", "dense_shape"),
    "IndexedSlices": ("indices", "values"),
}


class Elements(NamedTuple):
    dtype: str
    shape: list[int]
    data: bytes


class Span(NamedTuple):
    """The stretch of a text in which a value is written."""

    start: int
    end: int
    elements: Elements
    path: str = ""


class Encoder:
    """Keeps the elements of a run's values until they fill `_MOST_BYTES`, and from then on only checksums."""

    def __init__(self) -> None:
        self._room = _MOST_BYTES

    def value(self, elements: Elements, path: str = "", text: str = "") -> dict[str, Any]:
        dtype, shape, data = elements
        kept = None
        if len(data) <= self._room:
            self._room -= len(data)
            kept = base64.b64encode(data).decode()
        return {
            "dtype": dtype,
            "shape": shape,
            "data": kept,
            "checksum": checksum(data),
            "path": path,
            "text": text,
        }

    def template(self, text: str, spans: list[Span]) -> tuple[str, list[dict[str, Any]]]:
        """`text` with a placeholder for each span, and their values. A span within an earlier one is passed over."""
        parts, values, at = [], [], 0
        for span in sorted(spans, key=lambda one: (one.start, one.start != one.end, -one.end)):
            if span.start >= at:
                parts.append(escaped(text[at : span.start]))
                values.append(
                    self.value(
                        span.elements, escaped(span.path), escaped(text[span.start : span.end])
                    )
                )
                at = span.end
        return PLACEHOLDER.join([*parts, escaped(text[at:])]), values


def checksum(data: bytes) -> int:
    """It has 52 bits, so that any reader of JSON keeps it exact."""
    return int(hashlib.sha1(data).hexdigest()[:13], 16)


def escaped(text: str) -> str:
    return text.replace(PLACEHOLDER, "\\ufffc").encode("utf-8", "backslashreplace").decode("utf-8")


def spans_in(text: str, printed: object, offset: int = 0) -> list[Span]:
    """The values of `printed`, whose `str` is `text`. The text around them stays text, and is compared as such."""
    leaves = [leaf for leaf, _ in zip(_leaves(printed, "", 0), range(_MOST_LEAVES + 1))]
    spans, at = [], 0
    for path, leaf in leaves if len(leaves) <= _MOST_LEAVES else ():
        found = (
            [(step, _elements(part)) for step, part in _parts(leaf, path)]
            if path is not None
            else []
        )
        if not isinstance(leaf, (str, bytes, int)) and not any(elements for _, elements in found):
            continue
        spelling = text if leaf is printed else repr(leaf)
        start = _find(spelling, text, at)
        if start < 0:
            continue
        at = start + len(spelling)
        for step, elements in found:
            if elements:
                spans.append(Span(offset + start, offset + at, elements, step))
                start = at
    return spans


def _find(spelling: str, text: str, at: int) -> int:
    """A number must stand alone: the 1 of `[a1, 1]` is the second."""
    if len(spelling) > 30:
        return text.find(spelling, at)
    found = re.compile(rf"(?<![\w.]){re.escape(spelling)}(?![\w.])").search(text, at)
    return found.start() if found else -1


def _leaves(value: Any, path: str, depth: int) -> Iterator[tuple[str | None, Any]]:
    """In the order in which they are written. A dictionary's keys have no path."""
    if depth < _DEEPEST and isinstance(value, dict):
        for key, item in value.items():
            yield None, key
            yield from _leaves(item, f"{path}[{key!r}]", depth + 1)
    elif depth < _DEEPEST and isinstance(value, (list, tuple)) and not _is_list_of_numbers(value):
        for index, item in enumerate(value[: _MOST_LEAVES + 1]):
            yield from _leaves(item, f"{path}[{index}]", depth + 1)
    else:
        yield path, value


def _parts(leaf: Any, path: str) -> Iterator[tuple[str, Any]]:
    names = _COMPOSITES.get(type(leaf).__name__)
    if names is None:
        yield path, leaf
    for name in names or ():
        yield from _parts(getattr(leaf, name), f"{path}.{name}")


def _is_list_of_numbers(items: Any) -> bool:
    return type(items) in (list, tuple) and len(items) > 0 and set(map(type, items)) <= {int, float}


def _elements(value: Any) -> Elements | None:
    """None for what is no value."""
    if type(value) is bool:
        return Elements("bool", [], bytes([value]))
    if type(value) is complex:
        return Elements("complex128", [], array.array("d", [value.real, value.imag]).tobytes())
    if type(value) in (int, float) or _is_list_of_numbers(value):
        items, shape = ([value], []) if type(value) in (int, float) else (list(value), [len(value)])
        if not all(type(item) is int for item in items):
            return Elements("float", shape, array.array("d", items).tobytes())
        if max(map(abs, items)) >= 2**63:
            return Elements("string", shape, json.dumps(list(map(str, items))).encode())
        return Elements("int", shape, array.array("q", items).tobytes())
    numpy: Any = sys.modules.get("numpy")
    if numpy is None:
        return None
    if type(value).__module__.startswith(("tensorflow", "keras", "tf_keras")) and hasattr(
        type(value), "numpy"
    ):
        try:
            value = numpy.asarray(value.numpy())
        except Exception:  # A symbolic tensor has no elements.
            return None
    return (
        of_array(value)
        if type(value) is numpy.ndarray or isinstance(value, numpy.generic)
        else None
    )


def of_array(given: Any) -> Elements | None:
    value = sys.modules["numpy"].asarray(given)
    name, shape = value.dtype.name, list(value.shape)
    if name == "bfloat16":
        return Elements(name, shape, value.astype("<f4").tobytes())
    if value.dtype.kind in "biufc" and value.dtype.isbuiltin == 1:
        return Elements(name, shape, value.tobytes())
    if value.dtype.kind in "SUO" and all(isinstance(item, (str, bytes)) for item in value.flat):
        texts = [item.decode("latin-1") if isinstance(item, bytes) else item for item in value.flat]
        return Elements("string", shape, json.dumps(texts).encode())
    return None
