"""The second half of a conversion: builds a described model from this release's own layers, and saves it."""

from __future__ import annotations

import contextlib
import importlib
import json
import os
from typing import Any, Callable, Iterator

import numpy as np
import tensorflow as tf

from . import graphs
from .changes import Changes, ConversionError, built_in_class
from .graphs import keras
from .operations import replay


def rebuild(folder: str, custom_objects: dict[str, Any], out: str) -> list[str]:
    """Returns what the user should know of the new file."""
    with open(os.path.join(folder, "model.json")) as file:
        description = json.load(file)
    changes = Changes(description["from_keras_3"], custom_objects)
    if description["was_compiled"]:
        changes.note(
            "The optimizer and its state, the loss and the metrics were not carried over: compile it to train."
        )
    if description["had_added_losses"]:
        changes.note("What add_loss and add_metric had added was not carried over.")
    builder = _Builder(description["layers"], custom_objects, changes)
    with keras.utils.custom_object_scope(custom_objects):
        model = builder.layer(description["model"])
        if not graphs.graph_of(model):
            zeros = [
                tf.zeros([size or 2 for size in one["shape"]], one["dtype"])
                for one in description["signature"]
            ]
            model(zeros if len(zeros) > 1 else zeros[0])
        builder.set_weights(folder)
        os.makedirs(out, exist_ok=True)
        model.save(os.path.join(out, "model.keras"))
    return changes.notes


class _Builder:
    def __init__(
        self, table: list[dict[str, Any]], custom_objects: dict[str, Any], changes: Changes
    ) -> None:
        self._table = table
        self._custom_objects = custom_objects
        self._changes = changes
        self._built: dict[int, Any] = {}

    def layer(self, place: int) -> Any:
        if place not in self._built:
            saved = self._table[place]
            with _blamed_on(saved):
                self._built[place] = self._made(saved)
        return self._built[place]

    def _made(self, saved: dict[str, Any]) -> Any:
        name = self._changes.name(saved["name"])
        if "graph" in saved:
            return self._model(saved["graph"], name, saved["is_sequential"])
        if "each_step" in saved:
            return keras.layers.TimeDistributed(self.layer(saved["each_step"]), name=name)
        own = self._changes.translated(
            {key: saved[key] for key in ("class_name", "config", "defaults") if key in saved}
        )
        if "steps" in own:
            return keras.Sequential(own["steps"], name=name)
        if "vocabulary" in saved:
            own["config"].update(vocabulary=None, idf_weights=None)
        layer = self._class(own["class_name"], saved["module"]).from_config(own["config"])
        if "vocabulary" in saved:
            layer.set_vocabulary(saved["vocabulary"], idf_weights=saved["idf_weights"])
        return layer

    def _class(self, name: str, module: str) -> Any:
        """The user's own comes first. Keras 3's operations and the layers of a package are found by their module."""
        found = self._custom_objects.get(name) or built_in_class(name)
        if found is None:
            with contextlib.suppress(ImportError):
                found = getattr(importlib.import_module(module), name, None)
        if found is None or (
            graphs.IS_KERAS_3 and found.__module__.startswith(("tf_keras", "tensorflow.python"))
        ):
            raise ConversionError("this release's Keras has no such layer")
        return found

    def _model(self, graph: dict[str, Any], name: str, is_sequential: bool) -> Any:
        tensors = {one["id"]: self._input(one) for one in graph["takes"]}
        for call in _needed(graph):
            if "layer" in call:
                outputs = self._call(call, tensors.__getitem__)
            else:
                outputs = self._replay(call, [tensors[one] for one in call["takes"]])
            tensors.update(zip(call["gives"], outputs))
        inputs, outputs = (
            _decoded(graph[end], tensors.__getitem__) for end in ("inputs", "outputs")
        )
        steps = [
            self.layer(call["layer"])
            for call in graph["calls"]
            if is_sequential and "layer" in call
        ]
        if (
            is_sequential
            and len(steps) == len(graph["calls"])
            and not any(map(self._changes.would_augment, steps))
        ):
            return keras.Sequential([self._input(graph["takes"][0]), *steps], name=name)
        return keras.Model(inputs, outputs, name=name)

    def _input(self, spec: dict[str, Any]) -> Any:
        shape = spec["shape"]
        return keras.Input(
            tuple(shape[1:]), shape[0], dtype=spec["dtype"], name=self._changes.name(spec["name"])
        )

    def _call(self, call: dict[str, Any], tensor: Callable[[int], Any]) -> list[Any]:
        layer, saved = self.layer(call["layer"]), self._table[call["layer"]]
        with _blamed_on(saved):
            kwargs = _decoded(call["kwargs"], tensor)
            args = self._changes.arguments(layer, saved, _decoded(call["args"], tensor), kwargs)
            return list(tf.nest.flatten(layer(*args, **kwargs)))

    def _replay(self, call: dict[str, Any], starts: list[Any]) -> list[Any]:
        with _blamed_on(call):
            outputs = replay(call["operations"], dict(zip(call["starts"], starts)), call["ends"])
        self._changes.note(
            "Lambda layers and TensorFlow operations are now the Keras operations that they ran."
        )
        if call["class_name"] == "Lambda" and len(outputs) == 1 and graphs.is_tensor(outputs[0]):
            # A layer of the same name, for `get_layer` and for the name of an output. A second call needs another.
            uses = sum(layer.name == call["name"] for layer in self._built.values())
            if not uses:
                named = keras.layers.Identity(
                    name=self._changes.name(call["name"]), dtype=outputs[0].dtype
                )
                self._built[-len(self._built) - 1] = named
                return [named(outputs[0])]
        return outputs

    def set_weights(self, folder: str) -> None:
        for place, saved in enumerate(self._table):
            if saved.get("weights") is not None and place in self._built:
                layer = self._built[place]
                with _blamed_on(saved):
                    for weight, file in _paired(getattr(layer, "weights", []), saved["weights"]):
                        weight.assign(np.load(os.path.join(folder, file)))
                    if isinstance(layer, keras.layers.Layer):
                        self._changes.keep_hard_sigmoid(layer)
                        for one in graphs.all_layers(layer):
                            getattr(one, "finalize_state", lambda: None)()


@contextlib.contextmanager
def _blamed_on(saved: dict[str, Any]) -> Iterator[None]:
    """Names the innermost layer at which anything went wrong."""
    try:
        yield
    except LayerError:
        raise
    except Exception as error:
        raise LayerError(f"the layer '{saved['name']}' ({saved['class_name']})") from error


class LayerError(Exception):
    """Its message names a layer, and its cause says what went wrong there."""


def _needed(graph: dict[str, Any]) -> list[dict[str, Any]]:
    """The calls that lead to the outputs. Others only fed a loss or a metric."""
    wanted: set[int] = set()
    _decoded(graph["outputs"], wanted.add)
    calls = []
    for call in reversed(graph["calls"]):
        if wanted.intersection(call["gives"]):
            wanted.update(call["takes"])
            calls.append(call)
    return calls[::-1]


def _paired(weights: list[Any], saved: list[dict[str, Any]]) -> list[tuple[Any, str]]:
    """Each weight with the file of its value: the first of its name and shape, or else the first of its shape."""
    left = list(saved)
    files: dict[int, str] = {}
    for by_name in (True, False):
        for place, weight in enumerate(weights):
            for one in left if place not in files else ():
                if list(weight.shape) == one["shape"] and (
                    not by_name or _short(weight.name) == _short(one["name"])
                ):
                    files[place] = one["file"]
                    left.remove(one)
                    break
    if left or len(files) < len(weights):
        shapes = [tuple(one["shape"]) for one in saved], [tuple(weight.shape) for weight in weights]
        raise ConversionError(
            "its weights had the shapes {}, and here they have {}".format(*shapes)
        )
    return [(weight, files[place]) for place, weight in enumerate(weights)]


def _short(name: str) -> str:
    return name.rpartition("/")[2].partition(":")[0]


def _decoded(value: Any, tensor: Callable[[int], Any]) -> Any:
    if isinstance(value, list):
        return [_decoded(one, tensor) for one in value]
    if not isinstance(value, dict):
        return value
    if "tensor" in value:
        return tensor(value["tensor"])
    if "dict" in value:
        return {key: _decoded(one, tensor) for key, one in value["dict"].items()}
    if "tuple" in value:
        return tuple(_decoded(value["tuple"], tensor))
    if "slice" in value:
        return slice(*value["slice"])
    return np.array(value["array"], value["dtype"]) if "array" in value else Ellipsis
