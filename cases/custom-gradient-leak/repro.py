# /// script
# dependencies = ["tensorflow>=2"]
#
# [tool.tfmatrix]
# title = "Each trace of a custom gradient stays in memory for good"
# issue = "https://github.com/tensorflow/tensorflow/issues/97697"
# symptom = { leaks = true }
# ///
import numpy as np
import tensorflow as tf


@tf.custom_gradient
def straight_through(values):
    return tf.round(values), lambda upstream: upstream


for trial in range(100):
    scales = np.full(100_000, trial, "float32")
    quantize = tf.function(lambda values, scales=scales: straight_through(values * scales), autograph=False)
    quantize(tf.constant(0.3))
