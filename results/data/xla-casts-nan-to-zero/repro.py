# /// script
# dependencies = ["tensorflow>=2"]
#
# [tool.tfmatrix]
# title = "NaN is cast to another integer under XLA"
# issue = "https://github.com/tensorflow/tensorflow/issues/126212"
# symptom = { differs = "eager" }
# ///
import numpy as np
import tensorflow as tf


@tf.function
def whole_years(ages):
    return tf.cast(ages, tf.int32)


print(whole_years(np.array([31.5, np.nan, 64.0], "float32")).numpy())
