# /// script
# dependencies = ["tensorflow>=2.5"]
#
# [tool.tfmatrix]
# title = "XLA cannot compile the sum of two ragged tensors"
# issue = "https://github.com/tensorflow/tensorflow/issues/56595"
# symptom = { raises = "InvalidArgumentError", message = "Detected unsupported operations" }
# ///
import tensorflow as tf


@tf.function(jit_compile=True)
def add_sequences():
    a = tf.RaggedTensor.from_row_splits(tf.ones([5, 3]), [0, 2, 5])
    b = tf.RaggedTensor.from_row_splits(tf.fill([5, 3], 2.0), [0, 2, 5])
    return (a + b).flat_values


print(add_sequences())
