"""Writes a loaded model down in a form that any Keras can read. That is half of a conversion.

The description is a `_Table` of layers, in which a model is a layer that lists its calls of other
layers. A layer that is only code, such as a Lambda, is traced to the TensorFlow operations that it
runs. Tensors are known by their `id`. `rebuilding` is the other half.
"""

from __future__ import annotations

import inspect
import json
import os
from typing import Any

import numpy as np
import tensorflow as tf

from . import graphs
from .changes import built_in_class
from .graphs import Call, keras

_ONLY_CODE = (
    "Lambda",
    "TFOpLambda",
    "SlicingOpLambda",
    "TensorFlowOpLayer",
    "InstanceMethod",
    "InstanceProperty",
)
_FOR_TRAINING = ("AddLoss", "AddMetric")


def describe(
    model: Any, signature: list[dict[str, Any]], folder: str, skipped_compile: bool = False
) -> None:
    """Writes `model.json` into the folder, and a .npy file for each weight."""
    os.makedirs(folder, exist_ok=True)
    table = _Table(folder)
    description = {
        "model": table.place_of(model, signature),
        "signature": signature,
        "layers": table.layers,
        "from_keras_3": graphs.IS_KERAS_3,
        "was_compiled": skipped_compile or getattr(model, "optimizer", None) is not None,
        "had_added_losses": any(
            type(layer).__name__ in _FOR_TRAINING for layer in graphs.all_layers(model)
        ),
    }
    with open(os.path.join(folder, "model.json"), "w") as file:
        json.dump(description, file, default=_plain)


class _Table:
    """The described layers. Each refers to those that it holds by their places in the table."""

    def __init__(self, folder: str) -> None:
        self.layers: list[dict[str, Any]] = []
        self._folder = folder
        self._places: dict[int, tuple[int, Any]] = {}
        """By a layer's `id`. The layer is held too, so that no other can get that `id`."""

    def place_of(self, layer: Any, takes: list[dict[str, Any]]) -> int:
        """Returns a layer's place, and describes it only once, however many models share it.

        `takes` has the shape and dtype of each of its inputs.
        """
        if id(layer) not in self._places:
            self.layers.append(
                {
                    "name": layer.name,
                    "class_name": type(layer).__name__,
                    **self._details(layer, takes),
                }
            )
            self._places[id(layer)] = len(self.layers) - 1, layer
        return self._places[id(layer)][0]

    def _details(self, layer: Any, takes: list[dict[str, Any]]) -> dict[str, Any]:
        """Describes a model by its graph, TimeDistributed by its layer, and others as they are."""
        is_sequential = isinstance(layer, keras.Sequential)
        graph = graphs.graph_of(layer)
        if graph is None and is_sequential:
            graph = _chained(layer.layers, takes[0])
        if graph is not None and graphs.is_built_in(type(layer)):
            return {"graph": self._graph(graph), "is_sequential": is_sequential}
        if type(layer) is keras.layers.TimeDistributed:
            step = {**takes[0], "shape": [None, *takes[0]["shape"][2:]]}
            inner = _chained([layer.layer], step) if _is_only_code(layer.layer) else layer.layer
            return {"each_step": self.place_of(inner, [step])}
        return self._configuration_and_state(layer)

    def _configuration_and_state(self, layer: Any) -> dict[str, Any]:
        details = {"module": type(layer).__module__, "config": layer.get_config()}
        if hasattr(layer, "get_vocabulary"):
            details.update(_vocabulary(layer))
        elif hasattr(layer, "bin_boundaries"):  # Its weight serves only `adapt`.
            details["config"].update(bin_boundaries=list(layer.bin_boundaries), num_bins=None)
        else:
            weights = getattr(layer, "weights", [])
            details["weights"] = [
                self._saved(weight, index) for index, weight in enumerate(weights)
            ]
        details["class_name"] = type(layer).__name__
        # The round trip turns Keras's own objects into plain dictionaries and lists.
        details["config"] = json.loads(json.dumps(details["config"], default=_plain))
        return dict(_with_defaults(details))

    def _graph(self, graph: Any) -> dict[str, Any]:
        inputs = graphs.input_structure(graph)
        return {
            "takes": [{**_spec(tensor), "id": id(tensor)} for tensor in tf.nest.flatten(inputs)],
            "inputs": _encoded(inputs),
            "calls": [
                self._call(call)
                for call in graphs.calls_in(graph)
                if type(call.layer).__name__ not in _FOR_TRAINING
            ],
            "outputs": _encoded(graphs.output_structure(graph)),
        }

    def _call(self, call: Call) -> dict[str, Any]:
        tensors = graphs.tensors_in(call)
        ends = {"takes": list(map(id, tensors)), "gives": list(map(id, call.outputs))}
        if _is_only_code(call.layer):
            return {
                **ends,
                "name": call.layer.name,
                "class_name": type(call.layer).__name__,
                **_traced(call, tensors),
            }
        layer = self.place_of(call.layer, list(map(_spec, tensors)))
        return {
            **ends,
            "layer": layer,
            "args": _encoded(list(call.args)),
            "kwargs": _encoded(call.kwargs),
        }

    def _saved(self, weight: Any, number: int) -> dict[str, Any]:
        """Writes a weight to a file, and returns what is needed to find its place again."""
        file = f"{len(self.layers)}-{number}.npy"
        value = np.asarray(weight.numpy())
        np.save(
            os.path.join(self._folder, file),
            value.astype("float32") if value.dtype.name == "bfloat16" else value,
        )
        return {"file": file, "name": weight.name, "shape": value.shape}


def _is_only_code(layer: Any) -> bool:
    return type(layer).__name__ in _ONLY_CODE and graphs.is_built_in(type(layer))


def _spec(tensor: Any) -> dict[str, Any]:
    return graphs.spec_of(tensor._keras_history[0].name, tensor)


def _chained(layers: list[Any], takes: dict[str, Any]) -> Any:
    """Returns a model that calls the layers in turn, on an input of that spec."""
    start = end = keras.Input(takes["shape"][1:], dtype=takes["dtype"])
    for layer in layers:
        end = layer(end)
    return keras.Model(start, end)


def _vocabulary(layer: Any) -> dict[str, Any]:
    lookup = getattr(layer, "_lookup_layer", layer)
    weights = lookup.idf_weights.numpy() if getattr(lookup, "output_mode", "") == "tf_idf" else None
    return {"vocabulary": layer.get_vocabulary(), "idf_weights": weights}


def _with_defaults(value: Any) -> Any:
    """Adds to each built-in object in a configuration the arguments that have their default.

    Another Keras that lacks such an argument can safely drop it.
    """
    if isinstance(value, list):
        return [_with_defaults(item) for item in value]
    if not isinstance(value, dict):
        return value
    marked = {key: _with_defaults(item) for key, item in value.items()}
    kind = built_in_class(value["class_name"]) if "class_name" in value else None
    if kind and isinstance(value.get("config"), dict):
        marked["defaults"] = _left_at_default(kind, value["config"])
    return marked


def _left_at_default(kind: Any, config: dict[str, Any]) -> list[str]:
    names = []
    for name, parameter in inspect.signature(kind.__init__).parameters.items():
        default = parameter.default
        as_in_json = list(default) if isinstance(default, tuple) else default
        if name in config and as_in_json == config[name]:
            names.append(name)
    return names


def _traced(call: Call, tensors: list[Any]) -> dict[str, Any]:
    """Returns the TensorFlow operations that a call runs, with the names of its two ends."""

    def run(*placeholders: Any) -> Any:
        stand_ins = dict(zip(map(id, tensors), placeholders))
        args, kwargs = tf.nest.map_structure(
            lambda value: stand_ins.get(id(value), value), (call.args, call.kwargs)
        )
        return tf.nest.flatten(call.layer(*args, **kwargs))

    specs = [tf.TensorSpec(tensor.shape, tensor.dtype) for tensor in tensors]
    function = tf.function(run, autograph=False).get_concrete_function(*specs)
    operations = function.graph.get_operations()
    return {
        "starts": [tensor.name for tensor in function.inputs[: len(tensors)]],
        "ends": [tensor.name for tensor in function.outputs],
        "operations": {operation.name: _operation(operation) for operation in operations},
    }


def _operation(operation: Any) -> dict[str, Any]:
    """Describes an operation by its inputs, and those of its attributes that JSON can hold."""
    if operation.type == "Const":
        value = np.asarray(tf.get_static_value(operation.outputs[0]))
        return {"type": "Const", "value": _encoded(value)}
    attributes = {}
    for name in operation.node_def.attr:
        attribute = operation.get_attr(name)
        is_internal = name.startswith("_") or name in ("Tin", "Tout")
        if not is_internal and isinstance(attribute, (int, float, bytes, list, tf.DType)):
            attributes[name] = attribute
    inputs = [tensor.name for tensor in operation.inputs]
    return {"type": operation.type, "inputs": inputs, "attributes": attributes}


def _encoded(value: Any) -> Any:
    """Returns an argument as JSON. What JSON lacks goes under a key that says what it is."""
    if graphs.is_tensor(value):
        return {"tensor": id(value)}
    if isinstance(value, dict):
        return {"dict": {key: _encoded(item) for key, item in value.items()}}
    if isinstance(value, tuple):
        return {"tuple": list(map(_encoded, value))}
    if isinstance(value, list):
        return list(map(_encoded, value))
    if isinstance(value, slice):
        return {"slice": [value.start, value.stop, value.step]}
    if isinstance(value, np.ndarray) or tf.is_tensor(value):
        array = np.asarray(value)
        return {"array": array.tolist(), "dtype": array.dtype.name}
    return {"ellipsis": None} if value is Ellipsis else value


def _plain(value: Any) -> Any:
    """Returns a stand-in for a value that `json` cannot write by itself."""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, tf.TensorShape):
        return value.as_list()
    if isinstance(value, tf.DType):
        return value.name
    if hasattr(value, "get_config"):
        return {"class_name": type(value).__name__, "config": value.get_config()}
    if hasattr(value, "__wrapped__") and not callable(value):
        return value.__wrapped__
    if callable(value):
        return value.__name__
    if hasattr(value, "__array__"):
        return np.asarray(value).tolist()
    raise TypeError(f"a {type(value).__name__} in its configuration cannot be written down")
