# /// script
# dependencies = ["tensorflow>=2"]
#
# [tool.tfmatrix]
# title = "The mean of large int32 values depends on the mode"
# issue = "https://github.com/tensorflow/tensorflow/issues/102043"
# symptom = { differs = "eager" }
# ///
import numpy as np
import tensorflow as tf


@tf.function
def midpoint(times):
    return tf.reduce_mean(times)


print(midpoint(np.array([1700000000, 1700000300, 1700000600], "int32")).numpy())
