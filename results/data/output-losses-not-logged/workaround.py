import numpy as np
import tensorflow as tf

flat = tf.keras.Input((3,))
heads = [tf.keras.layers.Dense(1, kernel_initializer="zeros", name=name)(flat) for name in ("rent", "deposit")]
model = tf.keras.Model(flat, heads)
model.compile("sgd", ["mae", "mae"], metrics=[["mae"], ["mae"]])
history = model.fit(np.ones((2, 3), "float32"), [np.full((2, 1), 5.0), np.full((2, 1), 9.0)], verbose=0).history
assert history["rent_mae"] == [5]
