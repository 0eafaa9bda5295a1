# /// script
# dependencies = ["tensorflow>=2.1"]
#
# [tool.tfmatrix]
# title = "Nested forward-mode autodiff fails on a tf.Variable"
# issue = "https://github.com/tensorflow/tensorflow/issues/57358"
# symptom = { raises = "ValueError", message = "variable without handle data" }
# trace = ["derivatives"]
# ///
import numpy as np
import tensorflow as tf

POINT, POWER = 1.1, 3.5
variable = tf.Variable(POINT)


def derivatives():
    x = variable
    tangent = tf.ones([])
    second_order = tf.autodiff.ForwardAccumulator(x, tangent)
    first_order = tf.autodiff.ForwardAccumulator(x, tangent)
    with second_order, first_order:
        y = x**POWER
    slope = first_order.jvp(y)
    return slope, second_order.jvp(slope)


first, second = (float(value) for value in derivatives())
print(f"first derivative: {first:.4f}, second: {second:.4f}")
np.testing.assert_allclose(first, POWER * POINT ** (POWER - 1), rtol=1e-5)
np.testing.assert_allclose(second, POWER * (POWER - 1) * POINT ** (POWER - 2), rtol=1e-5)
