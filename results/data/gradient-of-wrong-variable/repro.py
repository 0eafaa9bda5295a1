# /// script
# dependencies = ["tensorflow>=2"]
#
# [tool.tfmatrix]
# title = "A tf.function returns the gradient of the variable that it was first given"
# issue = "https://github.com/tensorflow/tensorflow/issues/57365"
# symptom = { prints = "slope: 1.0 offset: 1.0" }
# correct = { prints = "slope: 6.0 offset: 1.0" }
# ///
import tensorflow as tf

slope, offset = tf.Variable(3.0), tf.Variable(5.0)


@tf.function
def gradient_of(variable):
    with tf.GradientTape() as tape:
        loss = slope * slope + offset
    return tape.gradient(loss, variable)


by_offset = gradient_of(offset)
by_slope = gradient_of(slope)
print("slope:", float(by_slope), "offset:", float(by_offset))
