# /// script
# dependencies = ["tensorflow>=2.5"]
#
# [tool.tfmatrix]
# title = "A function that logs a TensorBoard scalar cannot be compiled with XLA"
# issue = "https://github.com/tensorflow/tensorflow/issues/39798"
# symptom = { raises = "InvalidArgumentError" }
# ///
import tensorflow as tf

writer = tf.summary.create_file_writer("logs")


@tf.function(jit_compile=True)
def step(errors):
    loss = tf.reduce_mean(tf.square(errors))
    tf.summary.write("loss", loss, step=0)
    return loss


with writer.as_default():
    print(float(step(tf.constant([1.0, 3.0]))))
