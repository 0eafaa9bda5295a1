import numpy as np
import tensorflow as tf


@tf.function
def whole_years(ages):
    return tf.cast(tf.where(tf.math.is_nan(ages), -1.0, ages), tf.int32)


years = whole_years(np.array([31.5, np.nan, 64.0], "float32")).numpy()
assert years.tolist() == [31, -1, 64]
print(years)
