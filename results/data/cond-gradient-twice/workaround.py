import numpy as np
import tensorflow as tf

w = tf.Variable(3.0)


def gradient(flag):
    with tf.GradientTape() as tape:
        loss = tf.cond(flag, lambda: tf.exp(w) * w, lambda: w * w)
    return tape.gradient(loss, w)


@tf.function
def two_gradients(flag):
    # Each gradient has its own tape and its own cond, so no cond is differentiated twice.
    return gradient(flag), gradient(flag)


for flag, expected in [(True, 4 * np.exp(3)), (False, 6.0)]:
    values = [float(value) for value in two_gradients(tf.constant(flag))]
    np.testing.assert_allclose(values, [expected, expected], rtol=1e-5)
    print(flag, values)
