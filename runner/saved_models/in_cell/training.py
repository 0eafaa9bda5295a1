"""Trains a loaded Keras model for a few steps, and looks at what it does only in training."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from .predictors import Arrays, KerasModel, named

_STEPS = 3
_RATE = 0.05
_CALLS_TO_SEE_A_DRAW = 8


def is_compiled(model: KerasModel) -> bool:
    return bool(getattr(model.model, "loss", None) and getattr(model.model, "optimizer", None))


def train(model: KerasModel, values: Arrays) -> None:
    """Takes some steps with the file's own loss and optimizer. The harness records them."""
    batch = model.batch_of(values)
    random = np.random.RandomState(0)
    takes_labels = "sparse" in str(model.model.loss).lower()

    def target_for(output: Any) -> Any:
        shape = tuple(output.shape)
        if takes_labels and len(shape) > 1 and shape[-1] > 1:
            return random.randint(shape[-1], size=shape[:-1])
        shares = random.uniform(0.1, 0.9, shape).astype("float32")
        return shares / shares.sum(-1, keepdims=True) if shape[-1] > 1 else shares

    targets = tf.nest.map_structure(target_for, model.model(batch, training=False))
    rows = len(tf.nest.flatten(targets)[0])
    inputs = tf.nest.map_structure(np.asarray, batch)
    model.model.fit(inputs, targets, batch_size=rows, epochs=_STEPS, shuffle=False, verbose=0)


def descend(model: KerasModel, values: Arrays) -> None:
    """Takes one step of plain gradient descent, in the same way on every Keras.

    The step has the penalties and the constraints, and no dropout. It needs no loss in the file.
    """
    weights = model.model.trainable_weights
    with tf.GradientTape() as tape:
        outputs = tf.nest.flatten(model.model(model.batch_of(values), training=False))
        floats = [tf.cast(one, "float32") for one in outputs if _is_dense_float(one)]
        # A sine has a slope whatever the outputs' size, and tells the classes of a softmax apart.
        terms = [tf.reduce_mean(tf.sin(one)) for one in floats] + _penalties(model.model)
        loss = sum((tf.cast(term, "float32") for term in terms), tf.zeros(()))
    pairs = []
    for weight, gradient in zip(weights, tape.gradient(loss, weights)):
        if gradient is not None:
            pairs.append((weight, tf.cast(tf.convert_to_tensor(gradient), "float32")))
    size = float(tf.linalg.global_norm([gradient for _, gradient in pairs])) if pairs else 0
    for weight, gradient in pairs:
        weight.assign_sub(tf.cast(_RATE / max(1, size) * gradient, weight.dtype))
        if weight.constraint:
            weight.assign(weight.constraint(weight))


def _is_dense_float(output: Any) -> bool:
    return isinstance(output, tf.Tensor) and output.dtype.is_floating


def _penalties(model: Any) -> list[Any]:
    """Returns those of the layers. What `Model.add_loss` added is part of the loss."""
    penalties = []
    for layer in model.layers:
        if type(layer).__name__ != "AddLoss":
            penalties += [tf.reduce_sum(penalty) for penalty in layer.losses]
    return penalties


def draws_in_training(model: KerasModel, values: Arrays) -> bool:
    """Says whether the model gives other outputs from call to call, as with dropout."""
    first = named(model.model(model.batch_of(values), training=True))
    for _ in range(_CALLS_TO_SEE_A_DRAW):
        later = named(model.model(model.batch_of(values), training=True))
        for name, output in first.items():
            if output.dtype.kind == "f" and not np.allclose(later[name], output, 1e-4, 0, True):
                return True
    return False
