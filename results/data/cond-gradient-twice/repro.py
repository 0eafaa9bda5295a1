# /// script
# dependencies = ["tensorflow"]
#
# [tool.tfmatrix]
# title = "A second gradient through tf.cond fails inside tf.function"
# issue = "https://github.com/tensorflow/tensorflow/issues/43631"
# symptom = { raises = "AssertionError" }
# ///
import tensorflow as tf

w = tf.Variable(3.0)


@tf.function
def two_gradients(flag):
    with tf.GradientTape(persistent=True) as tape:
        loss = tf.cond(flag, lambda: tf.exp(w) * w, lambda: w * w)
    first = tape.gradient(loss, w)
    second = tape.gradient(loss, w)
    return first, second


print(two_gradients(tf.constant(True)))
