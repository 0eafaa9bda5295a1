"""Runs on Keras 2: saves models of many structures, with inputs and the answer of their first output."""

import os

import numpy as np
import tensorflow as tf
from own_layers import Attention, Block, OldGate, Subclassed, TokensAndPlaces, bent

keras, L, K = tf.keras, tf.keras.layers, tf.keras.backend
random = np.random.RandomState(3)


def floats(*shape):
    return random.laplace(0.2, 1.5, size=(6, *shape)).astype("float32")


def ids(*shape):
    return random.randint(7, size=(6, *shape))


def functional(function, *shapes):
    inputs = [keras.Input(shape) for shape in shapes]
    return keras.Model(inputs, function(*inputs))


def siamese():
    tower = keras.Sequential([L.Dense(4, activation="relu"), L.BatchNormalization(), L.Dense(3)])
    distance = L.Lambda(
        lambda pair: K.sqrt(K.sum(K.square(pair[0] - pair[1]), axis=1, keepdims=True))
    )
    return functional(lambda a, b: distance([tower(a), tower(b)]), (5,), (5,)), floats(5), floats(5)


def shared_functional():
    inner = functional(lambda x: L.Dense(5, name="block/dense")(x), (5,))
    return (
        functional(lambda a, b: L.Concatenate()([inner(inner(a)), inner(b)]), (5,), (5,)),
        floats(5),
        floats(5),
    )


def translator():
    def both(source, target):
        _, *states = L.LSTM(4, return_state=True)(L.Embedding(7, 3, mask_zero=True)(source))
        return L.Dense(7, "softmax")(L.LSTM(4, return_sequences=True)(target, initial_state=states))

    return functional(both, (None,), (None, 2)), ids(5).astype("float32"), floats(4, 2)


def operations():
    def run(x):
        y = L.Dense(6)(x)
        heads = tf.transpose(tf.reshape(y, (tf.shape(y)[0], -1, 2, 3)), (0, 2, 1, 3))
        scores = tf.nn.softmax(tf.matmul(heads, heads, transpose_b=True) / tf.sqrt(3.0))
        a, b = tf.split(tf.reduce_mean(scores @ heads, axis=[1, 2]), [1, -1], axis=-1)
        return tf.concat(
            [1 - a, tf.clip_by_value(b, -1, 1) * [2.0, 3.0], tf.nn.swish(y[:, -1, ::2])], -1
        )

    return functional(run, (None, 4)), floats(5, 4)


def video():
    frame = keras.Sequential(
        [L.Conv2D(2, 3, input_shape=(6, 6, 1)), L.Lambda(lambda x: x / 2), L.Flatten()]
    )
    layers = [
        L.TimeDistributed(frame, input_shape=(3, 6, 6, 1)),
        L.TimeDistributed(L.Activation("hard_sigmoid")),
    ]
    return keras.Sequential(
        [*layers, L.TimeDistributed(L.Lambda(lambda x: x[:, :9])), L.GRU(2)]
    ), floats(3, 6, 6, 1)


def transfer():
    base = functional(lambda x: L.BatchNormalization()(L.Conv2D(3, 3)(x)), (None, None, 3))
    base.trainable = False
    augment = keras.Sequential([L.RandomFlip(), L.RandomRotation(0.2)])
    head = keras.Sequential([L.GlobalAveragePooling2D(), L.Dense(2)])
    return functional(
        lambda x: head(base(augment(x) / 127.5 - 1, training=False)), (9, 9, 3)
    ), floats(9, 9, 3) * 90


def keyed():
    inputs = {"z": keras.Input((3,), name="wide"), "a": keras.Input((2,), name="deep")}
    both = L.Concatenate()([inputs["z"], inputs["a"]])
    return (
        keras.Model(inputs, {"score": L.Dense(2)(both), "tag": L.Dense(3, "softmax")(both)}),
        floats(2),
        floats(3),
    )


def added_loss():
    model = functional(lambda x: L.Dense(3)(x), (4,))
    model.add_loss(tf.reduce_mean(model.output**2))
    model.compile("adam")
    return model, floats(4)


def stateful():
    return keras.Sequential(
        [L.LSTM(3, stateful=True, batch_input_shape=(6, 4, 2)), L.Dense(1)]
    ), floats(4, 2)


def transformer():
    layers = [
        keras.Input((5,)),
        TokensAndPlaces(5, 7, 4),
        Block(4),
        Attention(),
        L.Dense(2, activation=bent),
    ]
    return keras.Sequential(layers), ids(5).astype("float32")


def subclassed():
    return Subclassed(), floats(4)


def half_precision():
    layers = [
        keras.Input((4,)),
        L.Dense(8, dtype="mixed_float16"),
        L.Activation("linear", dtype="float32"),
    ]
    return keras.Sequential(layers), floats(4)


def two_axes():
    return functional(lambda x: L.LayerNormalization(axis=[1, 2], name="norm")(x), (4, 4)), floats(
        4, 4
    )


def layer_as_activation():
    return keras.Sequential([L.Dense(3, activation=L.LeakyReLU(0.05), input_shape=(4,))]), floats(4)


def causal():
    return functional(
        lambda x: L.MultiHeadAttention(1, 3)(x, x, use_causal_mask=True), (4, 3)
    ), floats(4, 3)


def time_major():
    return functional(L.LSTM(3, time_major=True, return_sequences=True), (4, 2)), floats(4, 2)


def old_gate():
    return keras.Sequential([L.Dense(3, input_shape=(4,)), OldGate(name="gate")]), floats(4)


def hidden_by_saturation():
    return keras.Sequential(
        [L.Dense(4, "hard_sigmoid", input_shape=(4,)), L.Rescaling(1, 1e3), L.ReLU(6)]
    ), floats(4)


def sampling():
    return functional(lambda x: L.Dropout(0.5)(L.Dense(9)(x), training=True), (4,)), floats(4)


os.makedirs("models")
for make in (
    *(
        siamese,
        shared_functional,
        translator,
        operations,
        video,
        transfer,
        keyed,
        added_loss,
        stateful,
        transformer,
    ),
    *(
        subclassed,
        half_precision,
        two_axes,
        layer_as_activation,
        causal,
        time_major,
        old_gate,
        hidden_by_saturation,
    ),
    sampling,
):
    model, *data = make()
    given = dict(zip("az", data)) if make is keyed else data if len(data) > 1 else data[0]  # noqa: B905
    model(given)
    for weight in model.weights:
        values = random.normal(0, 0.5, size=weight.shape)
        weight.assign(np.abs(values) + 0.3 if "variance" in weight.name else values)
    model.reset_states()
    np.savez(
        f"models/{make.__name__}.npz", *data, y=tf.nest.flatten(model(given, training=False))[0]
    )
    model.save(
        f"models/{make.__name__}.{'keras' if make in (subclassed, keyed, transformer) else 'h5'}"
    )
