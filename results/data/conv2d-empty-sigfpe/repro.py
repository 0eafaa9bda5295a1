# /// script
# dependencies = ["tensorflow"]
#
# [tool.tfmatrix]
# title = "Conv2D kills the process on an input with no channels"
# issue = "https://github.com/tensorflow/tensorflow/issues/48094"
# symptom = { signal = "SIGFPE" }
# correct = { raises = "InvalidArgumentError" }
# ///
import tensorflow as tf

image = tf.ones([1, 8, 8, 3])
# Off-by-one slice: no channels are left. Expected a Python error at worst.
alpha_channel = image[..., 3:]
print(tf.keras.layers.Conv2D(4, 3)(alpha_channel).shape)
