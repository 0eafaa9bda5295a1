"""Knows what changed in Keras's layers between its versions. `Changes` undoes each change.

An argument is dropped only if it did nothing, or did something only in training. Any other that
this Keras does not know is left in, so that Keras refuses it.
"""

from __future__ import annotations

import inspect
from typing import Any

from . import graphs, hard_sigmoid
from .graphs import IS_KERAS_3, keras

_HOMES = ("layers", "initializers", "regularizers", "constraints")
_TAKEN_BY_EVERY_LAYER = ("name", "dtype", "trainable", "activity_regularizer")
_OF_NO_EFFECT = {
    "autocast",
    "batch_input_shape",
    "dtype",
    "dynamic",
    "fused",
    "has_input_vocabulary",
    "implementation",
    "input_length",
    "input_shape",
    "kernel_initializer",
    "key_shape",
    "query_shape",
    "shared_object_id",
    "trainable",
    "use_one_hot_matmul",
    "value_shape",
    "vocabulary_dtype",
    "vocabulary_size",
}
"""Arguments that cannot change a prediction, in a class that does not take them."""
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
_ACTIVATION_ARGUMENTS = ("activation", "recurrent_activation")


class ConversionError(Exception):
    """Its message is for the user as it stands."""


def built_in_class(name: str) -> Any:
    """Returns this Keras's layer, initializer, regularizer or constraint of a name, or None."""
    home = _home_of(name)
    return getattr(getattr(keras, home), name) if home else None


def _home_of(name: str) -> str | None:
    """Returns the module of Keras that has a class, such as "layers"."""
    for home in _HOMES:
        if getattr(getattr(keras, home), name, None):
            return home
    return None


class Changes:
    """Carries configurations and weights from the Keras that saved them to this one."""

    def __init__(self, from_keras_3: bool, custom_objects: dict[str, Any]) -> None:
        self.notes: list[str] = []
        self._is_upgrade = IS_KERAS_3 and not from_keras_3
        self._own = {
            name
            for name, value in custom_objects.items()
            if callable(value) and not _is_from_keras(value)
        }
        self._scale = hard_sigmoid.scale_from(from_keras_3)

    def note(self, text: str) -> None:
        """Adds a sentence for the user, unless it is there already."""
        if text not in self.notes:
            self.notes.append(text)

    def name(self, name: str) -> str:
        """Returns a layer's name in a form that this Keras allows."""
        if "/" not in name or not IS_KERAS_3:
            return name
        self.note("Keras 3 allows no slash in a name, so each is now an underscore.")
        return name.replace("/", "_")

    def translated(self, value: Any) -> Any:
        """Returns a serialised object, or any part of one, as this Keras would write it."""
        if isinstance(value, list):
            return list(map(self.translated, value))
        if not isinstance(value, dict):
            return value
        if not isinstance(value.get("config"), dict) or "class_name" not in value:
            return {key: self.translated(item) for key, item in value.items()}
        class_name = value["class_name"]
        if class_name.endswith("Policy"):
            return value["config"]["name"]
        if class_name == "__tuple__":
            return tuple(value["config"]["value"])
        config = self.translated(value["config"])
        if config.get("name"):
            config["name"] = self.name(config["name"])
        is_known = built_in_class(class_name) or class_name in _CLASSES_IN_KERAS_3
        if class_name in self._own or not is_known:
            config.pop("batch_input_shape", None)
            return {**value, "config": config}
        return self._built_in(class_name, config, value.get("defaults", []))

    def _built_in(
        self, class_name: str, config: dict[str, Any], defaults: list[str]
    ) -> dict[str, Any]:
        """Translates one of Keras's own objects. `defaults` are the arguments left as they came."""
        for old, new in _RENAMED_IN_KERAS_3.get(class_name, {}).items():
            before, after = (old, new) if IS_KERAS_3 else (new, old)
            if before in config:
                config[after] = config.pop(before)
        if self._is_upgrade:
            class_name = _CLASSES_IN_KERAS_3.get(class_name, class_name)
            _upgrade(class_name, config)
        kind = built_in_class(class_name)
        if built_in_class(kind.__name__) is kind:
            class_name = kind.__name__  # A former name may still import, and no longer load.
        self._drop_unknown_arguments(kind, class_name, config, defaults)
        steps = self._keep_hard_sigmoid(kind, config)
        if steps:
            return {"class_name": "Sequential", "steps": steps, "config": {"name": config["name"]}}
        return {
            "module": f"keras.{_home_of(class_name)}",
            "class_name": class_name,
            "config": config,
            "registered_name": None,
        }

    def _drop_unknown_arguments(
        self, kind: Any, class_name: str, config: dict[str, Any], defaults: list[str]
    ) -> None:
        """Removes each argument that the class does not take, if no prediction needs it."""
        known = set(inspect.signature(kind.__init__).parameters)
        if issubclass(kind, keras.layers.Layer) and "kwargs" in known:
            known.update(_TAKEN_BY_EVERY_LAYER)
        for name, value in list(config.items()):
            if name in known:
                continue
            is_off = value is None or value is False or (name, value) == ("groups", 1)
            if is_off or name in defaults or name in _OF_NO_EFFECT:
                del config[name]
            elif name in _ONLY_IN_TRAINING:
                self.note(
                    f"{class_name}'s argument `{name}`, which acts only in training, "
                    "was not carried over."
                )
                del config[name]

    def _keep_hard_sigmoid(self, kind: Any, config: dict[str, Any]) -> list[Any]:
        """Gives each hard_sigmoid in `config` its former slope.

        Where this Keras cannot hold that in the layer, it returns the layers that take its place.
        """
        if self._scale == 1 or hard_sigmoid.NAME in self._own:
            return []
        for argument in _ACTIVATION_ARGUMENTS:
            if config.get(argument) != hard_sigmoid.NAME:
                continue
            self.note(
                f"hard_sigmoid has another slope here, so its input is scaled by {self._scale:.3g}."
            )
            name = f"{config['name']}_{argument}"
            activation = hard_sigmoid.as_activation(self._scale, name, config.get("dtype"))
            if activation is None:
                return self._with_activation_after(kind, config)
            config[argument] = activation
        return []

    def _with_activation_after(self, kind: Any, config: dict[str, Any]) -> list[Any]:
        """Returns a layer without its hard_sigmoid, and then the layers that compute that."""
        if "recurrent_initializer" in config:
            raise ConversionError(
                "hard_sigmoid has another slope here, and only a newer Keras 3 can keep the former "
                "one inside a recurrent layer. Convert it for the latest release"
            )
        name = config["name"]
        regularizer = keras.regularizers.get(config.pop("activity_regularizer", None))
        plain = kind.from_config({**config, "activation": "linear", "name": f"{name}_linear"})
        after = hard_sigmoid.as_layers(
            self._scale, name, config.get("dtype"), activity_regularizer=regularizer
        )
        return [plain, *after]

    def would_augment(self, layer: Any) -> bool:
        """Says whether Keras 3 would run a layer such as RandomZoom in a plain `model(x)`."""
        training = inspect.signature(layer.call).parameters.get("training")
        return self._is_upgrade and training is not None and training.default is True

    def only_in_training(self, layer: Any, images: Any) -> Any:
        """Calls a layer that augments, so that `fit` uses it and a plain `model(x)` does not.

        `training=False` would hold in `fit` too, and `training=True` in every later layer. A
        Dropout changes a 1 only in training, so it serves as the switch.
        """
        augmented = layer(images)
        if tuple(augmented.shape) != tuple(images.shape):
            if type(layer).__name__.startswith("Random"):
                raise ValueError("it changes the size at random, and would do so in `model(x)` too")
            return layer(images, training=False)  # It only resizes or crops.
        self.note("Augmentation layers have a switch beside them, to act only in training.")
        unchanged = keras.ops.cast(images, augmented.dtype)
        one = keras.ops.ones_like(keras.ops.max(unchanged, axis=-1, keepdims=True))
        is_training = keras.ops.not_equal(keras.layers.Dropout(0.5)(one), 1)
        return keras.ops.where(is_training, augmented, unchanged)

    def arguments(
        self, layer: Any, saved: dict[str, Any], args: list[Any], kwargs: dict[str, Any]
    ) -> list[Any]:
        """Returns the positional arguments of a call, and changes `kwargs` in place."""
        if self._is_upgrade and kwargs.get("training") is not None:
            self.note(
                "In Keras 3, `fit` overrides a `training` argument "
                "that the model fixes for one of its layers."
            )
        is_recurrent = isinstance(layer, (keras.layers.RNN, keras.layers.Bidirectional))
        if is_recurrent and isinstance(args[0], (list, tuple)):
            # Keras 2 records the initial states in one list with the sequences.
            sequences, *states = args[0]
            if states:
                kwargs["initial_state"] = states
            return [sequences, *args[1:]]
        was_causal = saved.get("config", {}).get("causal")  # Once an argument of Attention itself.
        if was_causal and self._is_upgrade and graphs.is_built_in(type(layer)):
            kwargs["use_causal_mask"] = True
        return args


def _is_from_keras(value: Any) -> bool:
    return bool(getattr(value, "__module__", None)) and graphs.is_built_in(value)


def _upgrade(class_name: str, config: dict[str, Any]) -> None:
    """Changes a configuration of Keras 2 in place, where Keras 3 wants it otherwise."""
    for name in _ACTIVATION_ARGUMENTS:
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
        # In Keras 2 that is its output's dtype. Keras 3 would cast its input to it.
        config.pop("dtype", None)
    if class_name.endswith("Transpose") and config.get("output_padding") is None:
        config.pop("output_padding", None)
