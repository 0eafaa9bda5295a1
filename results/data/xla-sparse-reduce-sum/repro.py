# /// script
# dependencies = ["tensorflow>=2.5"]
#
# [tool.tfmatrix]
# title = "XLA cannot compile tf.sparse.reduce_sum"
# issue = "https://github.com/tensorflow/tensorflow/issues/74131"
# symptom = { raises = "InvalidArgumentError", message = "SparseReduceSum" }
# ///
import tensorflow as tf


@tf.function(jit_compile=True)
def clicks_per_user(clicks):
    return tf.sparse.reduce_sum(clicks, axis=1)


print(clicks_per_user(tf.SparseTensor([[0, 1], [0, 3], [2, 2]], [1.0, 2.0, 5.0], [3, 4])).numpy())
