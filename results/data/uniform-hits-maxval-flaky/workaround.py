# /// script
# [tool.tfmatrix]
# repeat = 1  # It tries the worst draw itself.
# ///
import numpy as np
import tensorflow as tf

LOW, HIGH = np.float32(10), np.float32(11)


def below_high(values):
    return tf.minimum(values, np.nextafter(HIGH, LOW))


# A run may never draw the bound, so try the largest possible draw as well.
worst = tf.constant(1 - 2**-23) * (HIGH - LOW) + LOW
assert float(worst) == HIGH
assert float(below_high(worst)) < HIGH

prices = below_high(tf.random.uniform([1500000], minval=LOW, maxval=HIGH)).numpy()
assert prices.min() >= LOW
np.testing.assert_allclose(prices.mean(dtype="float64"), 10.5, atol=0.01)
print("reached maxval:", bool(prices.max() >= HIGH))
