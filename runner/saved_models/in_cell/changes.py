"""What changed in Keras's layers between its versions, and how each change is undone.

An argument is dropped only where it did nothing, or did something only in training. Any other that this Keras does not
know is left in, so that Keras refuses it.
"""

from __future__ import annotations

import inspect
from typing import Any

import numpy as np

from . import graphs
from .graphs import IS_KERAS_3, keras

_HOMES = ("layers", "initializers", "regularizers", "constraints")
_TAKEN_BY_EVERY_LAYER = ("name", "dtype", "trainable", "activity_regularizer")
_OF_NO_EFFECT = {
    *(
        "batch_input_shape",
        "input_shape",
        "input_length",
        "implementation",
        "dynamic",
        "autocast",
        "fused",
    ),
    *(
        "query_shape",
        "key_shape",
        "value_shape",
        "has_input_vocabulary",
        "vocabulary_size",
        "vocabulary_dtype",
    ),
    *("kernel_initializer", "use_one_hot_matmul", "shared_object_id"),
}
_ONLY_IN_TRAINING = {"seed", "rng_type", "virtual_batch_size", "synchronized", "force_generator"}
_RENAMED_IN_KERAS_3 = {
    "LeakyReLU": {"alpha": "negative_slope"},
    "ThresholdedReLU": {"theta": "threshold"},
}
_CLASSES_IN_KERAS_3 = {"ThresholdedReLU": "ReLU", "SyncBatchNormalization": "BatchNormalization"}
_ACTIVATIONS_IN_KERAS_3 = {
    "softmax_v2": "softmax",
    "log_softmax_v2": "log_softmax",
    "swish": "silu",
}
_HARD_SIGMOID_SLOPES = {False: 1 / 5, True: 1 / 6}
"""By whether it is Keras 3. Each is `clip(slope * x + 0.5, 0, 1)`, so scaling `x` turns one into the other."""


class ConversionError(Exception):
    """Its message is for the user as it stands."""


def built_in_class(name: str) -> Any:
    return next(filter(None, (getattr(getattr(keras, home), name, None) for home in _HOMES)), None)


class Changes:
    """Carries configurations and weights from the Keras that saved them to this one."""

    def __init__(self, from_keras_3: bool, custom_objects: dict[str, Any]) -> None:
        self.notes: list[str] = []
        self._is_upgrade = IS_KERAS_3 and not from_keras_3
        self._own = {
            name
            for name, one in custom_objects.items()
            if callable(one) and not _is_from_keras(one)
        }
        self._scale = _HARD_SIGMOID_SLOPES[from_keras_3] / _HARD_SIGMOID_SLOPES[IS_KERAS_3]

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def name(self, name: str) -> str:
        if "/" not in name or not IS_KERAS_3:
            return name
        self.note("Keras 3 allows no slash in a name, so each is now an underscore.")
        return name.replace("/", "_")

    def translated(self, value: Any) -> Any:
        """A serialised object, or any part of one, as this Keras would have written it."""
        if isinstance(value, list):
            return list(map(self.translated, value))
        if not isinstance(value, dict):
            return value
        if not isinstance(value.get("config"), dict) or "class_name" not in value:
            return {key: self.translated(one) for key, one in value.items()}
        class_name = value["class_name"]
        if class_name.endswith("Policy"):
            return value["config"]["name"]
        if class_name == "__tuple__":
            return tuple(value["config"]["value"])
        config = self.translated(value["config"])
        if config.get("name"):
            config["name"] = self.name(config["name"])
        if class_name in self._own or not (
            built_in_class(class_name) or class_name in _CLASSES_IN_KERAS_3
        ):
            config.pop("batch_input_shape", None)
            return {**value, "config": config}
        return self._built_in(class_name, config, value.get("defaults", []))

    def _built_in(
        self, class_name: str, config: dict[str, Any], defaults: list[str]
    ) -> dict[str, Any]:
        for old, new in _RENAMED_IN_KERAS_3.get(class_name, {}).items():
            before, after = (old, new) if IS_KERAS_3 else (new, old)
            if before in config:
                config[after] = config.pop(before)
        if self._is_upgrade:
            class_name = _CLASSES_IN_KERAS_3.get(class_name, class_name)
            _upgrade(class_name, config)
        if (
            class_name == "Activation"
            and config["activation"] == "hard_sigmoid"
            and self._scale != 1
        ):
            return self._scaled_activation(config)
        kind = built_in_class(class_name)
        if built_in_class(kind.__name__) is kind:
            class_name = kind.__name__  # A former name may still import, and no longer load.
        known = set(inspect.signature(kind.__init__).parameters)
        if issubclass(kind, keras.layers.Layer) and "kwargs" in known:
            known.update(_TAKEN_BY_EVERY_LAYER)
        for name in [name for name in config if name not in known]:
            value = config[name]
            is_idle = (
                name in defaults
                or value is None
                or value is False
                or (name, value) == ("groups", 1)
            )
            if is_idle or name in _OF_NO_EFFECT or name in ("dtype", "trainable"):
                del config[name]
            elif name in _ONLY_IN_TRAINING:
                self.note(
                    f"{class_name}'s argument `{name}`, which acts only in training, was not carried over."
                )
                del config[name]
        home = next(home for home in _HOMES if hasattr(getattr(keras, home), class_name))
        return {
            "module": f"keras.{home}",
            "class_name": class_name,
            "config": config,
            "registered_name": None,
        }

    def _scaled_activation(self, config: dict[str, Any]) -> dict[str, Any]:
        """With no weights to scale, it becomes two layers."""
        self.note(
            f"hard_sigmoid has another slope here, so an Activation now scales its input by {self._scale:.3g}."
        )
        name, dtype = config["name"], config.get("dtype")
        steps = [
            keras.layers.Rescaling(self._scale, name=f"{name}_scale", dtype=dtype),
            keras.layers.Activation("hard_sigmoid", name=f"{name}_hard_sigmoid", dtype=dtype),
        ]
        return {"class_name": "Sequential", "steps": steps, "config": {"name": name}}

    def would_augment(self, layer: Any) -> bool:
        """Keras 3 runs a layer such as RandomZoom in `model(x)` too, unless the model's graph says otherwise."""
        training = inspect.signature(layer.call).parameters.get("training")
        return self._is_upgrade and training is not None and training.default is True

    def arguments(
        self, layer: Any, saved: dict[str, Any], args: list[Any], kwargs: dict[str, Any]
    ) -> list[Any]:
        """Returns the positional arguments of a call, and changes `kwargs` in place."""
        if self._is_upgrade and kwargs.get("training") is not None:
            self.note(
                "In Keras 3, `fit` overrides a `training` argument that the model fixes for one of its layers."
            )
        if self.would_augment(layer):
            kwargs.setdefault("training", False)
        if isinstance(layer, (keras.layers.RNN, keras.layers.Bidirectional)) and isinstance(
            args[0], (list, tuple)
        ):
            sequences, *states = args[0]
            if states:
                kwargs["initial_state"] = states
            return [sequences, *args[1:]]
        if (
            saved.get("config", {}).get("causal")
            and self._is_upgrade
            and graphs.is_built_in(type(layer))
        ):
            kwargs["use_causal_mask"] = True
        return args

    def keep_hard_sigmoid(self, layer: Any) -> None:
        """Scales the weights that feed each hard_sigmoid within a layer, once they have been set."""
        if self._scale == 1 or "hard_sigmoid" in self._own:
            return
        for one in graphs.all_layers(layer):
            scales = (
                self._gate_scales(one)
                if graphs.is_built_in(type(one)) and not hasattr(one, "cell")
                else [1]
            )
            if set(scales) == {1}:
                continue
            self.note(
                f"hard_sigmoid has another slope here, so its weights are scaled by {self._scale:.3g}."
            )
            first_of_two = one.depthwise_kernel if hasattr(one, "pointwise_kernel") else None
            for weight in one.weights:
                if weight is not first_of_two:
                    factors = np.repeat(scales, weight.shape[-1] // len(scales))
                    weight.assign((weight.numpy() * factors).astype(graphs.dtype_of(weight)))

    def _gate_scales(self, layer: Any) -> list[float]:
        """A factor for each equal part of the last axis of the layer's weights."""
        inner, gates = (
            self._scale
            if getattr(getattr(layer, name, None), "__name__", "") == "hard_sigmoid"
            else 1
            for name in ("activation", "recurrent_activation")
        )
        class_name = type(layer).__name__
        if "LSTM" in class_name:
            if inner != 1:
                raise ConversionError(
                    "it applies hard_sigmoid to its state, where no weight can undo the new slope"
                )
            return [gates, gates, 1, gates]
        if "GRU" in class_name:
            return [gates, gates, inner]
        return [inner] if layer.weights else [1]


def _is_from_keras(value: Any) -> bool:
    return bool(getattr(value, "__module__", None)) and graphs.is_built_in(value)


def _upgrade(class_name: str, config: dict[str, Any]) -> None:
    for name in ("activation", "recurrent_activation"):
        if isinstance(config.get(name), str):
            config[name] = _ACTIVATIONS_IN_KERAS_3.get(config[name], config[name])
    if (
        class_name == "BatchNormalization"
        and isinstance(config["axis"], list)
        and len(config["axis"]) == 1
    ):
        (config["axis"],) = config["axis"]
    if class_name in ("Attention", "AdditiveAttention"):
        config.pop("causal", None)
    if class_name == "AdditiveAttention" and config.get("score_mode") == "dot":
        del config["score_mode"]
    if class_name.startswith(("DepthwiseConv", "SeparableConv")):
        for name in ("kernel_regularizer", "kernel_constraint"):
            config.pop(name, None)
    if class_name == "Discretization":
        config.pop(
            "dtype", None
        )  # That of its output in Keras 2. Keras 3 would cast its input to it.
    if class_name.endswith("Transpose") and config.get("output_padding") is None:
        config.pop("output_padding", None)
