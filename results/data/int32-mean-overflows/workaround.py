import numpy as np
import tensorflow as tf


@tf.function
def midpoint(times):
    return tf.reduce_mean(tf.cast(times, tf.int64))


middle = midpoint(np.array([1700000000, 1700000300, 1700000600], "int32")).numpy()
assert middle == 1700000300
print(middle)
