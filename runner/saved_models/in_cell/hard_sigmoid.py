"""Keeps the meaning of `hard_sigmoid`, whose slope is 1/5 in Keras 2 and 1/6 in Keras 3.

Each is `clip(slope * x + 0.5, 0, 1)`, so a Rescaling before the new one gives the old one. Scaling
the weights instead would predict the same, but they would then learn at another rate.
"""

from __future__ import annotations

from typing import Any

from .graphs import IS_KERAS_3, keras

NAME = "hard_sigmoid"
_SLOPES = {False: 1 / 5, True: 1 / 6}
"""By whether it is Keras 3."""


def scale_from(from_keras_3: bool) -> float:
    """Returns the factor on the input that gives this Keras's function the other's slope."""
    return _SLOPES[from_keras_3] / _SLOPES[IS_KERAS_3]


def as_layers(scale: float, name: str, dtype: Any, **of_the_last: Any) -> list[Any]:
    """Returns two layers that together compute the other Keras's function."""
    return [
        keras.layers.Rescaling(scale, name=f"{name}_scale", dtype=dtype),
        keras.layers.Activation(NAME, name=f"{name}_{NAME}", dtype=dtype, **of_the_last),
    ]


def as_activation(scale: float, name: str, dtype: Any) -> dict[str, Any] | None:
    """Returns those layers as one serialised activation, or None if this Keras cannot load that."""
    if not hasattr(keras.layers, "Pipeline"):
        return None
    pipeline = keras.layers.Pipeline(as_layers(scale, name, dtype), name=name)
    serialised: dict[str, Any] = keras.activations.serialize(pipeline)
    try:
        keras.activations.get(serialised)
    except ValueError:
        return None
    return serialised
