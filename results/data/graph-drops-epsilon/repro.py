# /// script
# dependencies = ["tensorflow>=2"]
#
# [tool.tfmatrix]
# title = "A graph loses the epsilon that guards a logarithm"
# issue = "https://github.com/tensorflow/tensorflow/issues/47548"
# symptom = { differs = "eager" }
# ///
import numpy as np
import tensorflow as tf


@tf.function
def log_miss(hit):
    return tf.math.log(1.0 - hit + 1e-8)


print(log_miss(np.array([0.1, 0.9, 1.0], "float32")).numpy())
