import numpy as np
import tensorflow as tf

steps = tf.keras.Input((2, 1))
masked = tf.keras.layers.Masking(0.0)(steps)
out = tf.keras.layers.Dense(1, kernel_initializer="ones")(masked)
model = tf.keras.Model(steps, out)


def masked_error(x, y):
    # Give the metric the mask as weights, rather than rely on Keras to pass it along.
    metric = tf.keras.metrics.MeanAbsoluteError()
    mask = (x != 0).any(axis=-1).astype("float32")
    return float(tf.keras.backend.get_value(metric(y, model.predict(x, verbose=0), sample_weight=mask)))


x = np.array([[[2.0], [0.0]]], "float32")
y = np.array([[[2.0], [8.0]]], "float32")
error = masked_error(x, y)
assert error == 0.0
# The padded step must not count in the denominator either.
assert masked_error(x, y + 1) == 1.0
print("mae:", error)
