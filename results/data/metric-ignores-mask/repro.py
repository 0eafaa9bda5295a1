# /// script
# dependencies = ["tensorflow"]
#
# [tool.tfmatrix]
# title = "Compiled Keras metrics count masked time steps"
# issue = "https://github.com/tensorflow/tensorflow/issues/40002"
# symptom = { prints = "mae: 4.0" }
# ///
import numpy as np
import tensorflow as tf

steps = tf.keras.Input((2, 1))
masked = tf.keras.layers.Masking(0.0)(steps)
out = tf.keras.layers.Dense(1, kernel_initializer="ones")(masked)
model = tf.keras.Model(steps, out)
model.compile(optimizer="sgd", loss="mse", metrics=[tf.keras.metrics.MeanAbsoluteError()])

# Step one is predicted exactly and step two is padding, so the error should be 0.
x = np.array([[[2.0], [0.0]]], "float32")
y = np.array([[[2.0], [8.0]]], "float32")
print("mae:", float(model.evaluate(x, y, verbose=0)[1]))
