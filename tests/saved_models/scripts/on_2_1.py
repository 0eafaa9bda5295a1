"""Saved the two files of 2.1.0 in ../files."""

import numpy as np
import tensorflow as tf

keras, L = tf.keras, tf.keras.layers
tf.random.set_seed(0)
ids, more = keras.Input((None,), name="ids"), keras.Input((3,), name="more")
joined = L.concatenate([L.GlobalAveragePooling1D()(L.Embedding(50, 2, "uniform")(ids)) * 40, more])
gate = keras.Sequential(
    [L.Dense(4, name="before"), L.Activation("hard_sigmoid", name="gate")], name="inner"
)
model = keras.Model([ids, more], L.Dense(2)(gate(joined)))
model.compile("adam", "mse")
model.save("two-inputs-2.1.h5")
x = {
    "ids": np.random.RandomState(0).randint(50, size=(5, 7)),
    "more": np.linspace(-3, 3, 15).reshape(5, 3),
}
np.savez("two-inputs-2.1.npz", y=model.predict(x), **x)

start = keras.Input((4,))
keras.Model(start, L.Dense(2, "hard_sigmoid", name="gate")(L.Dense(3)(start))).save("gate-2.1.h5")
