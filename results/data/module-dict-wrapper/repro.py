# /// script
# dependencies = ["tensorflow>=2"]
#
# [tool.tfmatrix]
# title = "A tf.function cannot return a dict stored on a tf.Module"
# issue = "https://github.com/tensorflow/tensorflow/issues/62217"
# symptom = { raises = "TypeError", message = "does not support '_DictWrapper' objects" }
# ///
import tensorflow as tf

holder = tf.Module()


@tf.function
def stats(values):
    holder.last = {"low": tf.reduce_min(values), "high": tf.reduce_max(values)}
    return holder.last


print("high:", float(stats(tf.constant([1.0, 4.0]))["high"]))
