import numpy as np
import tensorflow as tf


# Not a tf.function: py_function runs its body eagerly, where a Python branch works as it is.
def jitter(n):
    shift = tf.random.uniform([], 0.0, 1.0) if n > 0 else tf.random.uniform([], 5.0, 6.0)
    return tf.cast(n, tf.float32) + shift


def load(n):
    return jitter(n)


data = tf.data.Dataset.range(64).map(lambda n: tf.py_function(load, [n], tf.float32), num_parallel_calls=16)
items = np.array([float(item) for item in data])

lowest = np.array([5, *range(1, 64)])
np.testing.assert_allclose(items, lowest + 0.5, rtol=0, atol=0.5)
print("items:", len(items))
