# /// script
# dependencies = ["tensorflow>=2"]
#
# [tool.tfmatrix]
# title = "tf.random.uniform sometimes returns its excluded upper bound"
# issue = "https://github.com/tensorflow/tensorflow/issues/51465"
# symptom = { prints = "reached maxval: True" }
# repeat = 10
# ///
import tensorflow as tf

# The upper bound is documented as excluded. No seed: it shows only in some runs.
prices = tf.random.uniform([1500000], minval=10.0, maxval=11.0)
print("reached maxval:", bool(tf.reduce_max(prices) >= 11.0))
