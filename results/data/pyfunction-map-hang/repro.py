# /// script
# dependencies = ["tensorflow>=2"]
#
# [tool.tfmatrix]
# title = "A parallel Dataset.map hangs when its py_function calls a tf.function"
# issue = "https://github.com/tensorflow/tensorflow/issues/32454"
# symptom = { hangs = true }
# timeout = 20
# ///
import tensorflow as tf


@tf.function
def jitter(n):
    if n > 0:  # noqa: SIM108
        shift = tf.random.uniform([], 0.0, 1.0)
    else:
        shift = tf.random.uniform([], 5.0, 6.0)
    return tf.cast(n, tf.float32) + shift


def load(n):
    return jitter(n)


data = tf.data.Dataset.range(64).map(lambda n: tf.py_function(load, [n], tf.float32), num_parallel_calls=16)
print("items:", sum(1 for _ in data))
