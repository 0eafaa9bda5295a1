# /// script
# dependencies = ["tensorflow>=2"]
#
# [tool.tfmatrix]
# title = "The gradient of cumprod is wrong at a zero"
# issue = "https://github.com/tensorflow/tensorflow/issues/119430"
# symptom = { prints = "wrong:" }
# correct = { prints = "[1.0, 15.0, 0.0]" }
# ///
import tensorflow as tf

x = tf.Variable([3.0, 0.0, 4.0])
with tf.GradientTape() as tape:
    total = tf.reduce_sum(tf.math.cumprod(x))
# total = a + a*b + a*b*c, so the middle entry should be 3 + 12 = 15
gradient = tape.gradient(total, x).numpy().tolist()
print("right:" if gradient == [1, 15, 0] else "wrong:", gradient)
