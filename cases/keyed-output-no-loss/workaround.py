import numpy as np
import tensorflow as tf

rooms = tf.keras.Input((2,))
model = tf.keras.Model(rooms, {"price": tf.keras.layers.Dense(1, kernel_initializer="zeros", name="price")(rooms)})
model.compile("sgd", "mae")
assert model.fit(np.ones((4, 2), "float32"), {"price": np.full((4, 1), 7.0)}, verbose=0).history["loss"] == [7]
