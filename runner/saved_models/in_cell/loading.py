"""Loads each format as its users would."""

from __future__ import annotations

import glob
import os
from typing import Any

import h5py
import numpy as np
import tensorflow as tf

from .graph_files import FrozenGraph, SavedModel
from .inputs import InputsError
from .predictors import KerasModel, Predictor
from .runtimes import LiteModel, OnnxModel


def load(job: dict[str, Any], custom_objects: dict[str, Any]) -> Predictor:
    form, path, way = job["format"], job["model"], job["way"]
    if form == "tflite":
        with_delegates = job["options"].get("default_delegates", True)
        return LiteModel(
            path, in_litert=way == "litert", with_delegates=with_delegates, names=job["names"]
        )
    if form == "onnx":
        return OnnxModel(path)
    if form == "savedmodel":
        return SavedModel(path, way)
    if form == "frozen":
        return FrozenGraph(path)
    return KerasModel(_keras_model(job, custom_objects), by_name=way == "dict")


def _keras_model(job: dict[str, Any], custom_objects: dict[str, Any]) -> Any:
    path = job["model"]
    if job["format"] == "json":
        with open(path, encoding="utf-8-sig") as file:
            model = tf.keras.models.model_from_json(file.read(), custom_objects or None)
        (_load_weights if job["weights"] else _fill_weights)(model, job["weights"])
    elif job["format"] in ("weights", "checkpoint"):
        if job["build"] not in custom_objects:
            raise InputsError(f"the file of --build has no function {job['build']}")
        model = custom_objects[job["build"]]()
        _load_weights(model, path)
    else:
        model = tf.keras.models.load_model(path, custom_objects or None, **job["options"])
    return model


def _fill_weights(model: Any, _: object) -> None:
    """Gives an architecture weights that are the same on every release."""
    random = np.random.RandomState(0)
    weights = []
    for old in model.get_weights():
        size = np.sqrt(old.shape[-1] / old.size) if old.ndim > 1 else 0.1
        is_drawn = old.dtype.kind == "f" and old.size
        # A scale or a variance starts at 1, and stays near it.
        centre = 1 if old.size and np.all(old == 1) else 0
        weights.append(centre + random.uniform(-size, size, old.shape) if is_drawn else old)
    model.set_weights(weights)


def _load_weights(model: Any, path: str) -> None:
    if not os.path.isdir(path):
        model.load_weights(_named_for_its_layout(path))
        return
    prefix = glob.glob(os.path.join(path, "*.index"))[0][: -len(".index")]
    # `tf.train.Checkpoint(net=model)` puts the model under a name, and `save_weights` does not.
    keys = [key for key, _ in tf.train.list_variables(prefix)]
    holders = [key.split("/")[0] for key in keys if "/layer_with_weights-0/" in key]
    if holders and not holders[0].startswith("layer_with_weights-"):
        # `restore` would ask for a count of saves, which `Checkpoint.write` leaves out.
        status = tf.train.Checkpoint(**{holders[0]: model}).read(prefix)
    else:
        status = model.load_weights(prefix)
    status.expect_partial().assert_existing_objects_matched()


def _named_for_its_layout(path: str) -> str:
    """Gives weights in Keras 3's layout the ending by which alone Keras knows that layout."""
    if path.endswith(".weights.h5") or not h5py.is_hdf5(path):
        return path
    with h5py.File(path, "r") as file:
        is_new_layout = "vars" in file
    if not is_new_layout:
        return path
    os.symlink(os.path.abspath(path), "renamed.weights.h5")
    return "renamed.weights.h5"
