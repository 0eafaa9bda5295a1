"""Finds the tensors, arrays and numbers in an object that is printed, and encodes them."""

from __future__ import annotations

import array
import base64
import json
import sys
import zlib
from collections.abc import Iterator
from typing import Any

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


class Encoder:
    """Keeps the elements of a run's values until they fill `_MOST_BYTES`, and from then on only checksums."""

    def __init__(self) -> None:
        self._room = _MOST_BYTES

    def has_room_for(self, size: int) -> bool:
        """Takes the room if there is."""
        fits = size <= self._room
        self._room -= size * fits
        return fits

    def template(self, printed: object, text: str, values: list[dict[str, Any]]) -> str:
        """`text` with placeholders for the values, which are added to `values`."""
        leaves = [leaf for leaf, _ in zip(_leaves(printed, "", 0), range(_MOST_LEAVES + 1))]
        found = [(path, _elements(leaf)) for path, leaf in leaves] if len(leaves) <= _MOST_LEAVES else []
        if not any(elements for _, elements in found):
            return text.replace(PLACEHOLDER, "?")
        parts = []
        for (path, elements), (_, leaf) in zip(found, leaves):
            parts.append(PLACEHOLDER if elements else _plain(leaf))
            if elements:
                dtype, shape, data = elements
                kept = base64.b64encode(data).decode() if self.has_room_for(len(data)) else None
                values.append(
                    {"dtype": dtype, "shape": shape, "data": kept, "checksum": zlib.crc32(data), "path": path}
                )
        return " ".join(parts)


def _plain(leaf: object) -> str:
    return repr(leaf).replace(PLACEHOLDER, "?") if isinstance(leaf, (str, bytes, type(None))) else type(leaf).__name__


def _leaves(value: Any, path: str, depth: int) -> Iterator[tuple[str, Any]]:
    parts: list[tuple[str, Any]] | None = None
    if type(value).__name__ in _COMPOSITES:
        parts = [(f".{name}", getattr(value, name)) for name in _COMPOSITES[type(value).__name__]]
    elif isinstance(value, dict):
        parts = sorted(((f"[{key!r}]", item) for key, item in value.items()), key=lambda part: part[0])
    elif isinstance(value, (list, tuple)) and not _is_list_of_numbers(value):
        parts = [(f"[{index}]", item) for index, item in enumerate(value[: _MOST_LEAVES + 1])]
    if parts is None or depth == _DEEPEST:
        yield path, value
    else:
        for step, part in parts:
            yield from _leaves(part, path + step, depth + 1)


def _is_list_of_numbers(items: Any) -> bool:
    return len(items) > 0 and set(map(type, items)) <= {int, float}


def _elements(value: Any) -> tuple[str, list[int], bytes] | None:
    """The dtype, the shape and the bytes, or None for what is no value."""
    if type(value) is bool:
        return "bool", [], bytes([value])
    if type(value) is complex:
        return "complex128", [], array.array("d", [value.real, value.imag]).tobytes()
    if type(value) in (int, float) or (isinstance(value, (list, tuple)) and _is_list_of_numbers(value)):
        items, shape = ([value], []) if type(value) in (int, float) else (list(value), [len(value)])
        are_integers = all(type(item) is int for item in items)
        if are_integers and max(map(abs, items)) >= 2**63:
            return "string", shape, json.dumps(list(map(str, items))).encode()
        return "int" if are_integers else "float", shape, array.array("q" if are_integers else "d", items).tobytes()
    numpy: Any = sys.modules.get("numpy")
    if numpy is None:
        return None
    if type(value).__module__.startswith(("tensorflow", "keras", "tf_keras")) and hasattr(type(value), "numpy"):
        try:
            value = numpy.asarray(value.numpy())
        except Exception:  # A symbolic tensor has no elements.
            return None
    return _of_array(numpy.asarray(value)) if isinstance(value, (numpy.ndarray, numpy.generic)) else None


def _of_array(value: Any) -> tuple[str, list[int], bytes] | None:
    name, shape = value.dtype.name, list(value.shape)
    if name == "bfloat16":
        return name, shape, value.astype("<f4").tobytes()
    if value.dtype.kind in "biufc" and value.dtype.isbuiltin == 1:
        return name, shape, value.tobytes()
    if value.dtype.kind in "SUO" and all(isinstance(item, (str, bytes)) for item in value.flat):
        texts = [item.decode("latin-1") if isinstance(item, bytes) else item for item in value.flat]
        return "string", shape, json.dumps(texts).encode()
    return None
