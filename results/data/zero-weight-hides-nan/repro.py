# /// script
# dependencies = ["tensorflow>=2"]
#
# [tool.tfmatrix]
# title = "Multiplying by zero hides a NaN in a graph, and not eagerly"
# issue = "https://github.com/tensorflow/tensorflow/issues/119428"
# symptom = { differs = "eager" }
# ///
import numpy as np
import tensorflow as tf


@tf.function
def total(fit, penalty):
    return fit + penalty * 0.0


print(total(np.array([0.5, 0.25], "float32"), np.array([3.0, np.nan], "float32")).numpy())
