import numpy as np
import tensorflow as tf


def exponential(matrix):
    small = matrix / 16
    result = term = tf.eye(2)
    for order in range(1, 6):
        term = term @ small / order
        result += term
    for _ in range(4):
        result = result @ result
    return result


@tf.function(jit_compile=True)
def sensitivity(rates):
    with tf.GradientTape() as tape:
        tape.watch(rates)
        survival = tf.linalg.trace(exponential(rates))
    return tape.gradient(survival, rates)


np.testing.assert_allclose(sensitivity(tf.constant([[-1.0, 0.0], [0.0, -2.0]])), np.diag(np.exp([-1, -2])), atol=1e-4)
