# /// script
# dependencies = ["tensorflow>=2.5"]
#
# [tool.tfmatrix]
# title = "XLA cannot compile the gradient of the matrix exponential"
# issue = "https://github.com/tensorflow/tensorflow/issues/77693"
# symptom = { raises = "InvalidArgumentError" }
# ///
import tensorflow as tf


@tf.function(jit_compile=True)
def sensitivity(rates):
    with tf.GradientTape() as tape:
        tape.watch(rates)
        survival = tf.linalg.trace(tf.linalg.expm(rates))
    return tape.gradient(survival, rates)


print(sensitivity(tf.constant([[-1.0, 0.0], [0.0, -2.0]])).numpy())
