"""Reads the structure of a loaded Keras model. What differs between the versions of Keras in that is kept here."""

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
    return hasattr(value, "_keras_history")


def is_built_in(kind: Any) -> bool:
    return kind.__module__.partition(".")[0] in (
        "keras",
        "tf_keras",
        "tensorflow",
        "tensorflow_core",
    )


def graph_of(model: Any) -> Any:
    """The model as a graph of layers. None for a subclass, and for a Sequential that has never seen an input."""
    graph = getattr(model, "_functional", None) or model
    return graph if getattr(graph, "_nodes_by_depth", None) else None


def input_structure(model: Any) -> Any:
    graph = graph_of(model)
    return graph and (graph._inputs_struct if IS_KERAS_3 else graph._nested_inputs)


def output_structure(graph: Any) -> Any:
    return graph._outputs_struct if IS_KERAS_3 else graph._nested_outputs


def calls_in(graph: Any) -> list[Call]:
    """Each comes after those that it takes its inputs from."""
    nodes = [
        node
        for depth in sorted(graph._nodes_by_depth, reverse=True)
        for node in graph._nodes_by_depth[depth]
    ]
    return [call for call in map(_call, nodes) if type(call.layer).__name__ != "InputLayer"]


def _call(node: Any) -> Call:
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
    """The layer and all that it holds, at any depth, the cells of an RNN among them."""
    if hasattr(layer, "_flatten_layers"):
        return list(layer._flatten_layers())
    return [layer, *(one for one in layer.submodules if isinstance(one, keras.layers.Layer))]


def innermost_layers(model: Any) -> list[tuple[Any, list[str]]]:
    """The layers of a model and of the models in it, each once, with the names that lead to it."""
    found: dict[int, tuple[Any, list[str]]] = {}
    for layer in model.layers:
        for inner, path in (
            innermost_layers(layer) if isinstance(layer, keras.Model) else [(layer, [])]
        ):
            found.setdefault(id(inner), (inner, [layer.name, *path]))
    return list(found.values())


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
    graph = graph_of(model)
    if graph is None:
        built_for: dict[str, Any] = getattr(model, "get_build_config", dict)() or {}
        shape = built_for.get("input_shape") or getattr(model, "_build_input_shape", None) or [[]]
        if isinstance(shape, dict) or isinstance(shape[0], (list, tuple)):
            return []
        spec = {
            "name": "input",
            "shape": [None, *tf.TensorShape(shape).as_list()[1:]],
            "dtype": "float32",
        }
        return [{**spec, **_wanted_by(all_layers(model), most_words)}]
    masks = [
        float(layer.mask_value)
        for layer in all_layers(model)
        if isinstance(layer, keras.layers.Masking)
    ]
    padding = {"padding": masks[0]} if masks else {}
    return [
        {
            **spec_of(one._keras_history[0].name, one),
            **padding,
            **_wanted_by(list(_readers(graph, [one])), most_words),
        }
        for one in tf.nest.flatten(input_structure(model))
    ]


def _readers(graph: Any, tensors: list[Any]) -> Iterator[Any]:
    """The first layers with weights or a vocabulary that the tensors reach, with the layers that those hold."""
    reached = set(map(id, tensors))
    for call in calls_in(graph):
        arguments = list(filter(is_tensor, tf.nest.flatten([call.args, call.kwargs])))
        if not reached.intersection(map(id, arguments)):
            continue
        inner = graph_of(call.layer)
        if inner and getattr(call.layer, "weights", None):
            yield from _readers(
                inner, [one for one, given in zip(inner.inputs, arguments) if id(given) in reached]
            )
        elif getattr(call.layer, "weights", None) or hasattr(call.layer, "get_vocabulary"):
            yield from all_layers(call.layer)
        elif hasattr(call.layer, "num_tokens"):
            yield call.layer
        else:
            reached.update(map(id, call.outputs))


def _wanted_by(layers: list[Any], most_words: int) -> dict[str, Any]:
    """What the layers that read an input tell of its values: a vocabulary, a number of ids, or a mean and a spread."""
    for layer in layers:
        if hasattr(layer, "get_vocabulary") and not getattr(layer, "invert", False):
            words = np.asarray(layer.get_vocabulary()).tolist()
            return {"words": words[:: len(words) // most_words + 1]}
        if isinstance(layer, keras.layers.Embedding):
            sizes = [
                int(one.input_dim) for one in layers if isinstance(one, keras.layers.Embedding)
            ]
            return {"ids": sizes[0], "fewest_ids": min(sizes)}
        if getattr(layer, "num_tokens", None):
            return {"ids": int(layer.num_tokens)}
        if type(layer).__name__ == "Normalization" and getattr(layer, "variance", None) is not None:
            mean, variance = np.asarray(layer.mean, float), np.asarray(layer.variance, float)
            return {"mean": mean.tolist(), "spread": np.sqrt(variance).tolist()}
    return {}
