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


def quantizer(scales):
    @tf.custom_gradient
    def straight_through(values):
        return tf.round(values), lambda upstream: upstream

    def sensitivity(value):
        return tf.gradients(straight_through(value * scales), value)[0]

    return tf.function(sensitivity, autograph=False)


for trial in range(150):
    quantizer(np.full(60_000, trial, "float32"))(tf.constant(0.3))
