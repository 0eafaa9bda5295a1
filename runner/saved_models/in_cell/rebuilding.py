"""Builds a model from what `describing` wrote down, with this release's own layers, and saves it.

A `_Builder` makes the layers, and asks `Changes` to translate each configuration.
"""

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
    """Writes `model.keras` into `out`, and returns what the user should know of it."""
    with open(os.path.join(folder, "model.json")) as file:
        description = json.load(file)
    changes = Changes(description["from_keras_3"], custom_objects)
    if description["was_compiled"]:
        changes.note(
            "The optimizer and its state, the loss and the metrics were not carried over: "
            "compile it to train."
        )
    if description["had_added_losses"]:
        changes.note("What add_loss and add_metric had added was not carried over.")
    builder = _Builder(description["layers"], custom_objects, changes)
    with keras.utils.custom_object_scope(custom_objects):
        model = builder.layer(description["model"])
        if not graphs.graph_of(model):
            _call_once(model, description["signature"])
        builder.set_weights(folder)
        os.makedirs(out, exist_ok=True)
        model.save(os.path.join(out, "model.keras"))
    return changes.notes


def _call_once(model: Any, signature: list[dict[str, Any]]) -> None:
    """Calls a subclassed model on zeros, since only its first call creates its weights."""
    zeros = [tf.zeros([size or 2 for size in spec["shape"]], spec["dtype"]) for spec in signature]
    model(zeros if len(zeros) > 1 else zeros[0])


class _Builder:
    """Makes the layers of a description's table, each once, as they are asked for."""

    def __init__(
        self, table: list[dict[str, Any]], custom_objects: dict[str, Any], changes: Changes
    ) -> None:
        self._table = table
        self._custom_objects = custom_objects
        self._changes = changes
        self._built: dict[int, Any] = {}
        self._names_of_lambdas: set[str] = set()

    def layer(self, place: int) -> Any:
        """Returns the layer at a place in the table. Its weights are set later."""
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
        """Finds a class among the user's own, then among Keras's, and then in its former module."""
        kind = self._custom_objects.get(name) or built_in_class(name)
        if kind is None:
            with contextlib.suppress(ImportError):
                kind = getattr(importlib.import_module(module), name, None)
        # Keras 2 may be installed beside Keras 3, whose models cannot hold its layers.
        is_of_keras_2 = kind and kind.__module__.startswith(("tf_keras", "tensorflow.python"))
        if kind is None or (graphs.IS_KERAS_3 and is_of_keras_2):
            raise ConversionError("this release's Keras has no such layer")
        return kind

    def _model(self, graph: dict[str, Any], name: str, is_sequential: bool) -> Any:
        """Makes a model by repeating the graph's calls. A Sequential stays one where it can."""
        tensors = {spec["id"]: self._input(spec) for spec in graph["takes"]}
        for call in _needed(graph):
            if "layer" in call:
                results = self._call(call, tensors.__getitem__)
            else:
                results = self._replay(call, [tensors[key] for key in call["takes"]])
            tensors.update(zip(call["gives"], results))
        if is_sequential and all("layer" in call for call in graph["calls"]):
            steps = [self.layer(call["layer"]) for call in graph["calls"]]
            # A Sequential cannot hold the switch that such a layer gets.
            if not any(self._changes.would_augment(step) for step in steps):
                return keras.Sequential([self._input(graph["takes"][0]), *steps], name=name)
        inputs = _decoded(graph["inputs"], tensors.__getitem__)
        outputs = _decoded(graph["outputs"], tensors.__getitem__)
        return keras.Model(inputs, outputs, name=name)

    def _input(self, spec: dict[str, Any]) -> Any:
        shape = spec["shape"]
        return keras.Input(
            tuple(shape[1:]), shape[0], dtype=spec["dtype"], name=self._changes.name(spec["name"])
        )

    def _call(self, call: dict[str, Any], tensor: Callable[[int], Any]) -> list[Any]:
        """Calls a layer as it was called before. `tensor` returns the new one for an old id."""
        layer, saved = self.layer(call["layer"]), self._table[call["layer"]]
        with _blamed_on(saved):
            kwargs = _decoded(call["kwargs"], tensor)
            args = self._changes.arguments(layer, saved, _decoded(call["args"], tensor), kwargs)
            if self._changes.would_augment(layer) and kwargs.get("training") is None:
                return [self._changes.only_in_training(layer, args[0])]
            return list(tf.nest.flatten(layer(*args, **kwargs)))

    def _replay(self, call: dict[str, Any], starts: list[Any]) -> list[Any]:
        """Runs Keras's operations in the place of a layer that was only code."""
        with _blamed_on(call):
            outputs = replay(call["operations"], dict(zip(call["starts"], starts)), call["ends"])
        self._changes.note(
            "Lambda layers and TensorFlow operations are now the Keras operations that they ran."
        )
        if call["class_name"] != "Lambda" or len(outputs) != 1 or not graphs.is_tensor(outputs[0]):
            return outputs
        # An Identity keeps the Lambda's name, for `get_layer` and as the name of an output. Names
        # must be unique, so a second call of the same Lambda goes without.
        name = self._changes.name(call["name"])
        if name in self._names_of_lambdas or any(
            layer.name == name for layer in self._built.values()
        ):
            return outputs
        self._names_of_lambdas.add(name)
        return [keras.layers.Identity(name=name, dtype=outputs[0].dtype)(outputs[0])]

    def set_weights(self, folder: str) -> None:
        """Gives each layer that was built its saved weights."""
        for place, saved in enumerate(self._table):
            if saved.get("weights") is not None and place in self._built:
                with _blamed_on(saved):
                    self._set_weights_of(self._built[place], saved["weights"], folder)

    def _set_weights_of(self, layer: Any, saved: list[dict[str, Any]], folder: str) -> None:
        for weight, file in _paired(getattr(layer, "weights", []), saved):
            weight.assign(np.load(os.path.join(folder, file)))
        if not isinstance(layer, keras.layers.Layer):  # An operation of Keras 3.
            return
        for inner in graphs.all_layers(layer):
            if hasattr(
                inner, "finalize_state"
            ):  # Normalization computes with a copy of its weights.
                inner.finalize_state()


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
    """Returns the calls that lead to the outputs. The others only fed a loss or a metric."""
    wanted: set[int] = set()
    _decoded(graph["outputs"], wanted.add)  # This only collects the ids of the tensors.
    calls = []
    for call in reversed(graph["calls"]):
        if wanted.intersection(call["gives"]):
            wanted.update(call["takes"])
            calls.append(call)
    return calls[::-1]


def _paired(weights: list[Any], saved: list[dict[str, Any]]) -> list[tuple[Any, str]]:
    """Returns each weight with the file of its value.

    Releases order a layer's weights differently, so they are matched by name and shape. What is
    left over is matched by shape alone.
    """
    unused = list(saved)
    files: dict[int, str] = {}
    for by_name in (True, False):
        for index, weight in enumerate(weights):
            matches = [entry for entry in unused if _fits(weight, entry, by_name)]
            if matches and index not in files:
                files[index] = matches[0]["file"]
                unused.remove(matches[0])
    if unused or len(files) < len(weights):
        before = [tuple(entry["shape"]) for entry in saved]
        now = [tuple(weight.shape) for weight in weights]
        raise ConversionError(f"its weights had the shapes {before}, and here they have {now}")
    return [(weight, files[index]) for index, weight in enumerate(weights)]


def _fits(weight: Any, saved: dict[str, Any], by_name: bool) -> bool:
    if list(weight.shape) != saved["shape"]:
        return False
    return not by_name or _short(weight.name) == _short(saved["name"])


def _short(name: str) -> str:
    """Returns "kernel" for "dense/kernel:0"."""
    return name.rpartition("/")[2].partition(":")[0]


def _decoded(value: Any, tensor: Callable[[int], Any]) -> Any:
    """Undoes `describing._encoded`. `tensor` returns what stands for the tensor of an id."""
    if isinstance(value, list):
        return [_decoded(item, tensor) for item in value]
    if not isinstance(value, dict):
        return value
    if "tensor" in value:
        return tensor(value["tensor"])
    if "dict" in value:
        return {key: _decoded(item, tensor) for key, item in value["dict"].items()}
    if "tuple" in value:
        return tuple(_decoded(value["tuple"], tensor))
    if "slice" in value:
        return slice(*value["slice"])
    return np.array(value["array"], value["dtype"]) if "array" in value else Ellipsis
