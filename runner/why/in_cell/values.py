"""Recognises, converts and replaces single values: tensors, arrays, variables and numbers.

Types are mostly told by their names. That works on every release, and imports no library before
the script does.
"""

from __future__ import annotations

import contextlib
import json
import sys
from typing import Any

import numpy as np

LIBRARIES = ("tensorflow", "keras", "tf_keras")
_COMPOSITES = ("RaggedTensor", "SparseTensor", "IndexedSlices")
_TENSORS = ("EagerTensor", "SymbolicTensor", "Tensor", "ArrayImpl", "Parameter")
"""The classes of TensorFlow, JAX and PyTorch."""

# Python's own numbers have dtypes of their own in an entry, and NumPy alone cannot read bfloat16.
_PYTHON_DTYPES = {"float64": "float", "int64": "int"}
_STORED_AS = {"float": "float64", "int": "int64", "bfloat16": "float32"}


def is_tracing() -> bool:
    """Says whether TensorFlow is building a graph, so that tensors have no elements yet."""
    tf: Any = sys.modules.get("tensorflow")
    return hasattr(tf, "executing_eagerly") and not tf.executing_eagerly()


def is_variable(value: Any) -> bool:
    """Says whether it is a variable of TensorFlow or of Keras."""
    kind = type(value)
    has_the_methods = all(hasattr(kind, name) for name in ("assign", "dtype", "numpy"))
    return has_the_methods and kind.__module__.startswith(LIBRARIES)


def is_composite(value: Any) -> bool:
    """Says whether it is made of several tensors, as a ragged or a sparse tensor is."""
    return type(value).__name__ in _COMPOSITES


def is_leaf(value: Any) -> bool:
    """Says whether it is recorded whole, as one entry. A list of floats counts as an array."""
    if value is None or isinstance(value, (bool, int, float, complex, np.ndarray, np.generic)):
        return True
    if is_variable(value):
        return True
    kind = type(value)
    if kind is list:
        return bool(value) and all(type(item) is float for item in value)
    return kind.__name__ in _TENSORS and kind.__module__.startswith(("tensorflow", "jax", "torch"))


def is_real_tensor(value: Any) -> bool:
    """Says whether it is a tensor, and not a placeholder from which Keras builds a model."""
    kind = type(value).__name__
    # Before 2.4, a placeholder is a graph's tensor that is met while no graph is traced.
    is_of_a_graph = kind in ("Tensor", "SymbolicTensor") and hasattr(value, "op")
    if "KerasTensor" in kind or (is_of_a_graph and not is_tracing()):
        return False
    return is_composite(value) or (is_leaf(value) and hasattr(value, "dtype"))


def as_array(value: Any) -> Any:
    """Returns the value as a NumPy array, or None if it has no elements that can be compared.

    None and strings become arrays of objects.
    """
    try:
        if value is None or isinstance(value, str):
            return np.array(str(value), object)
        if hasattr(value, "detach"):  # PyTorch's tensor.
            value = value.detach().cpu()
        array = np.array(value.numpy() if hasattr(value, "numpy") else value)
    except Exception:
        return None
    if array.dtype.kind in "SUO":
        is_text = all(isinstance(item, (str, bytes)) for item in array.flat)
        return array.astype(object) if is_text else None
    is_numeric = array.dtype.name == "bfloat16" or array.dtype.kind in "biufc"
    return array if is_numeric else None


def encoded(array: Any, is_python: bool) -> tuple[str, bytes]:
    """Returns the dtype and the data of an array, as `domain.printed.Value` has them."""
    if array.dtype == object:
        texts = [
            item.decode("latin-1") if isinstance(item, bytes) else ascii(item)[1:-1]
            for item in array.flat
        ]
        return "string", json.dumps(texts).encode()
    dtype = array.dtype.name
    if dtype == "bfloat16":
        return dtype, array.astype("float32").tobytes()
    if is_python:
        dtype = _PYTHON_DTYPES.get(dtype, dtype)
    return dtype, array.tobytes()


def decoded(dtype: str, shape: list[int], data: bytes) -> Any:
    """Returns the array that `encoded` was given."""
    if dtype == "string":
        texts = [text.encode("latin-1") for text in json.loads(data)]
        return np.array(texts, object).reshape(shape)
    return np.frombuffer(data, _STORED_AS.get(dtype, dtype)).reshape(shape).copy()


def replaced(value: Any, array: Any, dtype: str) -> Any:
    """Returns `array` as the same kind of thing as `value`. It raises where that cannot be done."""
    library = type(value).__module__.partition(".")[0]
    is_text = array.dtype == object
    if is_text and array.shape == () and array[()] == b"None":
        return None
    if is_variable(value):
        value.assign(array)
        return value
    if library in ("jax", "jaxlib", "torch"):
        held = sys.modules["keras"].ops.convert_to_tensor(array, dtype)
        if getattr(value, "requires_grad", False):
            # This adds zero, through which PyTorch's gradients reach the script's own tensor.
            return held + (value - value.detach()).nan_to_num()
        return held
    # None in the place of numbers is taken for a gradient that this cell does not have.
    if library.startswith("tensorflow") or (value is None and not is_text):
        tf = sys.modules["tensorflow"]
        held = tf.constant(array, value.dtype if dtype in ("float", "int") else dtype)
        is_alike = value is not None and (held.dtype, held.shape) == (value.dtype, value.shape)
        return in_place_of(value, held) if is_alike else held
    if is_text:
        raise TypeError("the form of a container cannot be held")
    if library == "builtins":
        return array.tolist()
    return array if isinstance(value, np.ndarray) else array[()]


def in_place_of(tensor: Any, held: Any) -> Any:
    """Returns a tensor with the elements of `held`, and the gradient and Keras mask of `tensor`."""
    tf = sys.modules["tensorflow"]

    def pass_gradient_on(own: Any, given: Any) -> Any:
        return tf.identity(given), lambda upstream: (upstream, None)

    if tensor.dtype.is_floating or tensor.dtype.is_complex:
        held = tf.custom_gradient(pass_gradient_on)(tensor, held)
    with contextlib.suppress(AttributeError):
        held._keras_mask = tensor._keras_mask
    return held
