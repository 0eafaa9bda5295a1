import numpy as np
import tensorflow as tf


@tf.function
def total(fit, penalty):
    return fit + tf.math.multiply_no_nan(penalty, 0.0)


losses = total(np.array([0.5, 0.25], "float32"), np.array([3.0, np.nan], "float32")).numpy()
assert losses.tolist() == [0.5, 0.25]
print(losses)
