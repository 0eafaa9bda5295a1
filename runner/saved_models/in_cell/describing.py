"""The first half of a conversion: on the release that saved a model, writes it down in a form that any Keras can read.

The description is a table of layers, in which a model is a layer that lists its calls of other layers. A layer that is
only code, such as a Lambda, is traced to the TensorFlow operations that it runs.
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
    def __init__(self, folder: str) -> None:
        self.layers: list[dict[str, Any]] = []
        self._folder = folder
        self._places: dict[int, tuple[int, Any]] = {}
        """By `id`. The layer is held too, so that its `id` is never given to another."""

    def place_of(self, layer: Any, takes: list[dict[str, Any]]) -> int:
        """Describes a layer once, however many models share it. `takes` has the shape and dtype of its inputs."""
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
        details = {"module": type(layer).__module__, "config": layer.get_config()}
        if hasattr(layer, "get_vocabulary"):
            details.update(_vocabulary(layer))
        elif hasattr(layer, "bin_boundaries"):  # Its weight serves only `adapt`.
            details["config"].update(bin_boundaries=list(layer.bin_boundaries), num_bins=None)
        else:
            details["weights"] = [
                self._saved(weight, n) for n, weight in enumerate(getattr(layer, "weights", []))
            ]
        config = json.loads(json.dumps(details["config"], default=_plain))
        return _with_defaults({**details, "class_name": type(layer).__name__, "config": config})  # type: ignore[no-any-return]

    def _graph(self, graph: Any) -> dict[str, Any]:
        inputs = graphs.input_structure(graph)
        return {
            "takes": [{**_spec(one), "id": id(one)} for one in tf.nest.flatten(inputs)],
            "inputs": _encoded(inputs),
            "calls": [
                self._call(call)
                for call in graphs.calls_in(graph)
                if type(call.layer).__name__ not in _FOR_TRAINING
            ],
            "outputs": _encoded(graphs.output_structure(graph)),
        }

    def _call(self, call: Call) -> dict[str, Any]:
        tensors = list(filter(graphs.is_tensor, tf.nest.flatten([call.args, call.kwargs])))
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
    start = end = keras.Input(takes["shape"][1:], dtype=takes["dtype"])
    for layer in layers:
        end = layer(end)
    return keras.Model(start, end)


def _vocabulary(layer: Any) -> dict[str, Any]:
    lookup = getattr(layer, "_lookup_layer", layer)
    weights = lookup.idf_weights.numpy() if getattr(lookup, "output_mode", "") == "tf_idf" else None
    return {"vocabulary": layer.get_vocabulary(), "idf_weights": weights}


def _with_defaults(value: Any) -> Any:
    """Notes, for each built-in object in a configuration, the arguments that were left at this release's default."""
    if isinstance(value, list):
        return list(map(_with_defaults, value))
    if not isinstance(value, dict):
        return value
    marked = {key: _with_defaults(one) for key, one in value.items()}
    kind = built_in_class(value["class_name"]) if "class_name" in value else None
    if kind and isinstance(value.get("config"), dict):
        parameters = inspect.signature(kind.__init__).parameters
        defaults = {
            name: list(p.default) if isinstance(p.default, tuple) else p.default
            for name, p in parameters.items()
        }
        marked["defaults"] = [
            name
            for name, one in value["config"].items()
            if name in defaults and defaults[name] == one
        ]
    return marked


def _traced(call: Call, tensors: list[Any]) -> dict[str, Any]:
    def run(*placeholders: Any) -> Any:
        stand_ins = dict(zip(map(id, tensors), placeholders))
        args, kwargs = tf.nest.map_structure(
            lambda one: stand_ins.get(id(one), one), (call.args, call.kwargs)
        )
        return tf.nest.flatten(call.layer(*args, **kwargs))

    specs = [tf.TensorSpec(one.shape, one.dtype) for one in tensors]
    function = tf.function(run, autograph=False).get_concrete_function(*specs)
    return {
        "starts": [one.name for one in function.inputs[: len(tensors)]],
        "ends": [one.name for one in function.outputs],
        "operations": {
            operation.name: _operation(operation) for operation in function.graph.get_operations()
        },
    }


def _operation(operation: Any) -> dict[str, Any]:
    if operation.type == "Const":
        return {
            "type": "Const",
            "value": _encoded(np.asarray(tf.get_static_value(operation.outputs[0]))),
        }
    attributes = {name: operation.get_attr(name) for name in operation.node_def.attr}
    simple = {
        name: one
        for name, one in attributes.items()
        if isinstance(one, (int, float, bytes, list, tf.DType))
    }
    simple = {
        name: one for name, one in simple.items() if name[0] != "_" and name not in ("Tin", "Tout")
    }
    return {
        "type": operation.type,
        "inputs": [one.name for one in operation.inputs],
        "attributes": simple,
    }


def _encoded(value: Any) -> Any:
    """An argument as JSON, with each value that JSON lacks under a key that says what it is."""
    if graphs.is_tensor(value):
        return {"tensor": id(value)}
    if isinstance(value, dict):
        return {"dict": {key: _encoded(one) for key, one in value.items()}}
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
    """What `json` cannot write by itself."""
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
