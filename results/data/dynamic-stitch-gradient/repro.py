# /// script
# dependencies = ["tensorflow>=2"]
#
# [tool.tfmatrix]
# title = "dynamic_stitch gives a gradient to values that it overwrote"
# issue = "https://github.com/tensorflow/tensorflow/issues/7397"
# symptom = { prints = "[1.0, 1.0, 1.0]" }
# correct = { prints = "[1.0, 0.0, 1.0]" }
# ///
import tensorflow as tf

readings = tf.Variable([5.0, 6.0, 7.0])
with tf.GradientTape() as tape:
    patched = tf.dynamic_stitch([[0, 1, 2], [1]], [readings, tf.constant([9.0])])
    total = tf.reduce_sum(patched)
print(tape.gradient(total, readings).numpy().tolist())
