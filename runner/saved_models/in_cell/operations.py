"""Replays traced TensorFlow operations as Keras 3's own, which a .keras file holds with no code.

Values that do not depend on the model's inputs are NumPy arrays. So are shapes, which are arrays of
objects with None for an open dimension. Each replay takes an operation's attributes (`at`, in the
table), and then its inputs.
"""

from __future__ import annotations

import functools
from typing import Any, Callable

import numpy as np

from .changes import ConversionError
from .graphs import IS_KERAS_3, is_tensor, keras

_SAME_NAME = (
    *("Abs", "Exp", "Expm1", "Log", "Log1p", "Sqrt", "Rsqrt", "Square", "Erf"),
    *("Sin", "Cos", "Tan", "Sinh", "Cosh", "Tanh", "Floor", "Ceil", "Round", "Sign"),
    *("Sigmoid", "Relu", "Relu6", "Elu", "Selu", "Softplus", "Softsign", "Softmax"),
    *("Add", "Maximum", "Minimum", "Equal", "Less", "Greater", "Reciprocal"),
)
# The function of `keras.ops` for each operation whose inputs it takes just as they are.
_SAME_ARGUMENTS = {
    **{name: name.lower() for name in _SAME_NAME},
    "Asin": "arcsin",
    "Acos": "arccos",
    "Atan": "arctan",
    "Atan2": "arctan2",
    "LogSoftmax": "log_softmax",
    "AddV2": "add",
    "Sub": "subtract",
    "Mul": "multiply",
    "RealDiv": "divide",
    "DivNoNan": "divide_no_nan",
    "Neg": "negative",
    "Pow": "power",
    "FloorDiv": "floor_divide",
    "FloorMod": "mod",
    "ClipByValue": "clip",
    "NotEqual": "not_equal",
    "LessEqual": "less_equal",
    "GreaterEqual": "greater_equal",
    "IsNan": "isnan",
    "LogicalAnd": "logical_and",
    "LogicalOr": "logical_or",
    "LogicalNot": "logical_not",
    "SelectV2": "where",
    "ZerosLike": "zeros_like",
    "OnesLike": "ones_like",
    "StopGradient": "stop_gradient",
}
_REDUCTIONS = ("Sum", "Mean", "Max", "Min", "Prod", "Any", "All")
_Replay = Callable[..., Any]


def replay(operations: dict[str, Any], starts: dict[str, Any], ends: list[str]) -> list[Any]:
    """Returns the tensors named `ends`, computed from the Keras tensors in `starts`."""
    if not IS_KERAS_3:
        raise ConversionError("Keras 2 has no operations that could take the place of its code")

    @functools.lru_cache(maxsize=None)
    def outputs_of(name: str) -> list[Any]:
        operation = operations[name]
        if operation["type"] == "Const":
            return [np.array(operation["value"]["array"], operation["value"]["dtype"])]
        function = _replay_of(operation["type"])
        result = function(operation["attributes"], *map(value_of, operation["inputs"]))
        outputs = result if isinstance(result, list) else [result]
        return [output if is_tensor(output) else _constant(output) for output in outputs]

    def value_of(tensor: str) -> Any:
        name, _, place = tensor.rpartition(":")
        return starts[tensor] if tensor in starts else outputs_of(name)[int(place)]

    return list(map(value_of, ends))


def _constant(value: Any) -> Any:
    """Returns an array. A part of a shape that has no open dimension becomes plain integers."""
    array = np.asarray(value)
    is_known_shape = array.dtype == object and None not in array.ravel().tolist()
    return array.astype("int32") if is_known_shape else array


def _known(value: Any) -> Any:
    """Returns a constant as Python's numbers and lists, or raises if it is no constant."""
    if is_tensor(value) or value.dtype == object:
        raise ConversionError("it computes with a size or an axis that is known only when it runs")
    return value.tolist()


def _operand(value: Any) -> Any:
    """Turns a scalar into a Python number, which takes the dtype of the tensor beside it."""
    return value if is_tensor(value) or (value.ndim and value.dtype != object) else _known(value)


def _replay_of(kind: str) -> _Replay:
    """Returns the function that replays a type of operation, or raises if there is none."""
    ops = keras.ops
    if kind in _SAME_ARGUMENTS:
        return lambda _, *values: getattr(ops, _SAME_ARGUMENTS[kind])(*map(_operand, values))
    if kind in _REDUCTIONS:
        return lambda at, x, axis: getattr(ops, kind.lower())(
            x, axis=_known(axis), keepdims=at["keep_dims"]
        )
    others: dict[str, _Replay] = {
        "Identity": lambda _, x: x,
        "IdentityN": lambda _, *values: list(values),
        "AddN": lambda _, *values: functools.reduce(ops.add, values),
        "BiasAdd": lambda _, x, bias: ops.add(x, bias),
        "SquaredDifference": lambda _, x, y: ops.square(ops.subtract(_operand(x), _operand(y))),
        "LeakyRelu": lambda at, x: ops.leaky_relu(x, at["alpha"]),
        "Cast": lambda at, x: ops.cast(_operand(x), at["DstT"]),
        "ArgMax": lambda at, x, axis: ops.cast(ops.argmax(x, _known(axis)), at["output_type"]),
        "ArgMin": lambda at, x, axis: ops.cast(ops.argmin(x, _known(axis)), at["output_type"]),
        "Shape": lambda _, x: np.array(x.shape, dtype=object),
        "Rank": lambda _, x: np.int32(len(x.shape)),
        "Range": lambda _, *limits: np.arange(*map(_known, limits), dtype=limits[0].dtype),
        "Fill": lambda _, shape, value: np.full(_known(shape), value),
        "Reshape": _reshape,
        "ExpandDims": lambda _, x, axis: ops.expand_dims(x, int(np.ravel(_known(axis))[0])),
        "Squeeze": _squeeze,
        "Transpose": lambda _, x, order: ops.transpose(x, _known(order)),
        "ReverseV2": lambda _, x, axes: functools.reduce(ops.flip, _known(axes), x),
        "Tile": lambda _, x, times: ops.tile(x, _known(times)),
        "StridedSlice": _strided_slice,
        "GatherV2": _gather,
        "ConcatV2": lambda _, *values: _library(values[:-1]).concatenate(
            list(values[:-1]), _known(values[-1])
        ),
        "Pack": lambda at, *values: _library(values).stack(list(values), at["axis"]),
        "Unpack": lambda at, x: [_along(x, at["axis"], place) for place in range(at["num"])],
        "Split": lambda at, axis, x: _split(
            x, [x.shape[_known(axis)] // at["num_split"]] * at["num_split"], axis
        ),
        "SplitV": lambda _, x, sizes, axis: _split(x, _known(sizes), axis),
        "Pad": lambda _, x, widths: ops.pad(x, _known(widths)),
        "MirrorPad": lambda at, x, widths: ops.pad(x, _known(widths), mode=at["mode"].lower()),
        "MatMul": lambda at, x, y: _product(x, y, at["transpose_a"], at["transpose_b"]),
        "BatchMatMulV2": lambda at, x, y: _product(x, y, at["adj_x"], at["adj_y"]),
        "Einsum": lambda at, *values: ops.einsum(at["equation"], *values),
        "ResizeBilinear": functools.partial(_resize, "bilinear"),
        "ResizeNearestNeighbor": functools.partial(_resize, "nearest"),
    }
    if kind not in others:
        raise ConversionError(
            f"it runs the operation {kind}, for which we know no equal in Keras 3"
        )
    return others[kind]


def _library(values: Any) -> Any:
    """Returns NumPy for values that are all constants, and else Keras's operations."""
    return keras.ops if any(map(is_tensor, values)) else np


def _reshape(_: dict[str, Any], x: Any, shape: Any) -> Any:
    if is_tensor(shape) or shape.dtype != object:
        return keras.ops.reshape(x, tuple(_known(shape)))
    sizes = tuple(-1 if size is None else int(size) for size in shape)
    if sizes.count(-1) > 1:
        # The layer keeps the batch's dimension, which leaves room for one more that is open.
        return keras.layers.Reshape(sizes[1:], dtype=x.dtype)(x)
    return keras.ops.reshape(x, sizes)


def _squeeze(attributes: dict[str, Any], x: Any) -> Any:
    rank = len(x.shape)
    axes = [axis % rank for axis in attributes["squeeze_dims"]]
    if not axes:
        axes = [axis for axis in range(rank) if x.shape[axis] == 1]
    return functools.reduce(keras.ops.squeeze, sorted(axes, reverse=True), x)


def _strided_slice(attributes: dict[str, Any], x: Any, *bounds: Any) -> Any:
    """Rebuilds a subscript such as `x[..., 1:, None]`. Each mask has a bit for each part."""
    key: list[Any] = []
    for index, (begin, end, stride) in enumerate(zip(*map(_known, bounds))):
        bit = 1 << index
        if attributes["ellipsis_mask"] & bit:
            key.append(Ellipsis)
        elif attributes["new_axis_mask"] & bit:
            key.append(None)
        elif attributes["shrink_axis_mask"] & bit:
            key.append(begin)
        else:
            start = None if attributes["begin_mask"] & bit else begin
            stop = None if attributes["end_mask"] & bit else end
            key.append(slice(start, stop, stride))
    return x[tuple(key)]


def _along(x: Any, axis: int, key: Any) -> Any:
    """Subscripts one axis of a tensor."""
    return x[(slice(None),) * (axis % len(x.shape)) + (key,)]


def _split(x: Any, sizes: list[int], axis: Any) -> list[Any]:
    """Cuts a tensor into parts of those sizes, of which one may be -1 for the rest."""
    rest = x.shape[_known(axis)] - sum(sizes) - 1 if -1 in sizes else 0
    ends = np.cumsum([rest if size == -1 else size for size in sizes]).tolist()
    return [_along(x, _known(axis), slice(start, end)) for start, end in zip([0, *ends], ends)]


def _gather(attributes: dict[str, Any], x: Any, places: Any, axis: Any) -> Any:
    if attributes.get("batch_dims"):
        raise ConversionError("it gathers within a batch, for which we know no equal in Keras 3")
    return _library([x, places]).take(x, places, axis=_known(axis))


def _product(x: Any, y: Any, transposes_x: bool, transposes_y: bool) -> Any:
    def transposed(matrices: Any) -> Any:
        rank = len(matrices.shape)
        return keras.ops.transpose(matrices, [*range(rank - 2), rank - 1, rank - 2])

    left = transposed(x) if transposes_x else x
    right = transposed(y) if transposes_y else y
    return keras.ops.matmul(left, right)


def _resize(interpolation: str, attributes: dict[str, Any], x: Any, size: Any) -> Any:
    if not attributes.get("half_pixel_centers"):
        raise ConversionError("it resizes as TensorFlow 1 did, which Keras 3 cannot")
    return keras.layers.Resizing(*_known(size), interpolation=interpolation)(x)
