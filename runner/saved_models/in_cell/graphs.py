"""Reads the structure of a loaded Keras model, and hides how the versions of Keras differ in that.

A model's graph is a list of `Call`s. Its signature is a list of specs, one for each input.
"""

from __future__ import annotations

from typing import Any, Iterator, NamedTuple

import numpy as np
import tensorflow as tf

keras = tf.keras
IS_KERAS_3 = hasattr(keras, "ops")


class Call(NamedTuple):
    """One use of a layer in a model's graph."""

    layer: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    outputs: list[Any]


def is_tensor(value: Any) -> bool:
    """Says whether a value is a symbolic tensor of a Keras graph."""
    return hasattr(value, "_keras_history")


def is_built_in(kind: Any) -> bool:
    """Says whether a class or a function is Keras's or TensorFlow's own."""
    package = kind.__module__.partition(".")[0]
    return package in ("keras", "tf_keras", "tensorflow", "tensorflow_core")


def graph_of(model: Any) -> Any:
    """Returns the model's graph of layers. A subclass or an unbuilt Sequential has none."""
    graph = getattr(model, "_functional", None) or model
    return graph if getattr(graph, "_nodes_by_depth", None) else None


def input_structure(model: Any) -> Any:
    """Returns the model's input tensors, nested as it takes them, or None if it has no graph."""
    graph = graph_of(model)
    if graph is None:
        return None
    return graph._inputs_struct if IS_KERAS_3 else graph._nested_inputs


def output_structure(graph: Any) -> Any:
    return graph._outputs_struct if IS_KERAS_3 else graph._nested_outputs


def calls_in(graph: Any) -> list[Call]:
    """Returns the graph's calls. Each comes after those from which it takes its inputs."""
    calls = []
    for depth in sorted(graph._nodes_by_depth, reverse=True):
        calls += [_call(node) for node in graph._nodes_by_depth[depth]]
    return [call for call in calls if type(call.layer).__name__ != "InputLayer"]


def tensors_in(call: Call) -> list[Any]:
    """Returns the symbolic tensors among a call's arguments."""
    return [value for value in tf.nest.flatten([call.args, call.kwargs]) if is_tensor(value)]


def _call(node: Any) -> Call:
    """Reads a node of Keras 3, of Keras 2, or of the earliest tf.keras."""
    if IS_KERAS_3:
        return Call(node.operation, node.arguments.args, node.arguments.kwargs, list(node.outputs))
    if hasattr(node, "call_args"):
        return Call(node.layer, node.call_args, node.call_kwargs, tf.nest.flatten(node.outputs))
    return Call(
        node.outbound_layer,
        (node.input_tensors,),
        node.arguments or {},
        tf.nest.flatten(node.output_tensors),
    )


def all_layers(layer: Any) -> list[Any]:
    """Returns the layer and all that it holds at any depth, the cells of an RNN among them."""
    if hasattr(layer, "_flatten_layers"):
        return list(layer._flatten_layers())
    return [layer, *(inner for inner in layer.submodules if isinstance(inner, keras.layers.Layer))]


def innermost_layers(model: Any) -> list[tuple[Any, list[str]]]:
    """Returns each layer that is no model itself, once, with the names that lead to it."""
    by_id: dict[int, tuple[Any, list[str]]] = {}
    for layer in model.layers:
        if not isinstance(layer, keras.Model):
            by_id.setdefault(id(layer), (layer, [layer.name]))
            continue
        for inner, path in innermost_layers(layer):
            by_id.setdefault(id(inner), (inner, [layer.name, *path]))
    return list(by_id.values())


def spec_of(name: str, tensor: Any) -> dict[str, Any]:
    shape = tf.TensorShape(tensor.shape)
    return {
        "name": name,
        "shape": None if shape.rank is None else shape.as_list(),
        "dtype": dtype_of(tensor),
    }


def dtype_of(tensor: Any) -> str:
    return str(getattr(tensor.dtype, "name", tensor.dtype))


def signature_of(model: Any, most_words: int) -> list[dict[str, Any]]:
    """Returns a spec for each input, with what the model's layers tell of its values."""
    graph = graph_of(model)
    if graph is None:
        return _signature_of_subclass(model, most_words)
    maskings = [layer for layer in all_layers(model) if isinstance(layer, keras.layers.Masking)]
    signature = []
    for tensor in tf.nest.flatten(input_structure(model)):
        spec = spec_of(tensor._keras_history[0].name, tensor)
        if maskings:
            spec["padding"] = float(maskings[0].mask_value)
        spec.update(_wanted_by(list(_readers(graph, [tensor])), most_words))
        signature.append(spec)
    return signature


def _signature_of_subclass(model: Any, most_words: int) -> list[dict[str, Any]]:
    """Returns the one input for which the model was built, or nothing for several or none."""
    built_for = model.get_build_config() if hasattr(model, "get_build_config") else None
    shape = (built_for or {}).get("input_shape") or getattr(model, "_build_input_shape", None)
    if not shape or isinstance(shape, dict) or isinstance(shape[0], (list, tuple)):
        return []
    shape_of_a_row = tf.TensorShape(shape).as_list()[1:]
    spec = {"name": "input", "shape": [None, *shape_of_a_row], "dtype": "float32"}
    return [{**spec, **_wanted_by(all_layers(model), most_words)}]


def _readers(graph: Any, tensors: list[Any]) -> Iterator[Any]:
    """Yields the first layers with weights or a vocabulary that the tensors reach.

    Layers with neither, such as Reshape, are passed through, and inner models are entered.
    """
    reached = set(map(id, tensors))
    for call in calls_in(graph):
        arguments = tensors_in(call)
        if not reached.intersection(map(id, arguments)):
            continue
        inner = graph_of(call.layer)
        has_weights = bool(getattr(call.layer, "weights", None))
        if inner and has_weights:
            pairs = zip(inner.inputs, arguments)
            yield from _readers(inner, [start for start, given in pairs if id(given) in reached])
        elif has_weights or hasattr(call.layer, "get_vocabulary"):
            yield from all_layers(call.layer)
        elif hasattr(call.layer, "num_tokens"):
            yield call.layer
        else:
            reached.update(map(id, call.outputs))


def _wanted_by(layers: list[Any], most_words: int) -> dict[str, Any]:
    """Returns what the layers that read an input expect: words, ids, or a mean and a spread."""
    for layer in layers:
        if hasattr(layer, "get_vocabulary") and not getattr(layer, "invert", False):
            words = np.asarray(layer.get_vocabulary()).tolist()
            return {"words": words[:: len(words) // most_words + 1]}
        if isinstance(layer, keras.layers.Embedding):
            embeddings = [other for other in layers if isinstance(other, keras.layers.Embedding)]
            sizes = [int(embedding.input_dim) for embedding in embeddings]
            return {"ids": sizes[0], "fewest_ids": min(sizes)}
        if getattr(layer, "num_tokens", None):
            return {"ids": int(layer.num_tokens)}
        if type(layer).__name__ == "Normalization" and getattr(layer, "variance", None) is not None:
            mean, variance = np.asarray(layer.mean, float), np.asarray(layer.variance, float)
            return {"mean": mean.tolist(), "spread": np.sqrt(variance).tolist()}
    return {}
