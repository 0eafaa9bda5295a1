# /// script
# dependencies = ["tensorflow>=2.5"]
#
# [tool.tfmatrix]
# title = "XLA cannot compile tf.scan inside tf.vectorized_map"
# issue = "https://github.com/tensorflow/tensorflow/issues/76891"
# symptom = { raises = "InvalidArgumentError" }
# ///
import tensorflow as tf


@tf.function(jit_compile=True)
def balances(accounts):
    return tf.vectorized_map(lambda payments: tf.scan(lambda total, paid: total * 2 + paid, payments), accounts)


print(balances(tf.constant([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])).numpy())
