# /// script
# dependencies = ["tensorflow>=2"]
#
# [tool.tfmatrix]
# title = "A tf.function fails in the branch of tf.cond that is not taken"
# issue = "https://github.com/tensorflow/tensorflow/issues/60805"
# symptom = { raises = "InvalidArgumentError", message = "Input to reshape is a tensor with 3 values" }
# ///
import tensorflow as tf


@tf.function(input_signature=[tf.TensorSpec([None], tf.int32)])
def normalize(sizes):
    return tf.cond(tf.size(sizes) == 1, lambda: tf.fill(tf.shape(sizes), tf.reshape(sizes, [])), lambda: sizes)


print(normalize(tf.constant([8, 16, 32])).numpy())
