# /// script
# dependencies = ["tensorflow>=2.5"]
#
# [tool.tfmatrix]
# title = "XLA lets an integer division by zero through"
# issue = "https://github.com/tensorflow/tensorflow/issues/61965"
# symptom = { completes = true }
# correct = { raises = "InvalidArgumentError" }
# ///
import tensorflow as tf


@tf.function(jit_compile=True)
def share(sweets, children):
    return sweets // children


print(share(tf.constant([12, 12]), tf.constant([4, 0])).numpy())
