import numpy as np
import tensorflow as tf


def log_prob(counts, probs):
    orderings = tf.math.lgamma(tf.reduce_sum(counts) + 1) - tf.reduce_sum(tf.math.lgamma(counts + 1))
    # xlogy takes 0 * log(0) to be 0.
    return orderings + tf.reduce_sum(tf.math.xlogy(counts, probs))


probs = tf.constant([0.5, 0.0, 0.5])
possible = float(log_prob(tf.constant([4.0, 0.0, 6.0]), probs))
impossible = float(log_prob(tf.constant([4.0, 1.0, 5.0]), probs))

# 210 of the 1,024 sequences of ten throws have four of the first face.
np.testing.assert_allclose(possible, np.log(210 / 1024), rtol=1e-4)
assert impossible == -np.inf
print("log_prob:", possible)
