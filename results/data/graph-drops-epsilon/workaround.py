import numpy as np
import tensorflow as tf


@tf.function
def log_miss(hit):
    return tf.math.log(tf.maximum(1.0 - hit, 1e-8))


logs = log_miss(np.array([0.1, 0.9, 1.0], "float32")).numpy()
np.testing.assert_allclose(logs, np.log([0.9, 0.1, 1e-8]), rtol=1e-4)
print(logs)
