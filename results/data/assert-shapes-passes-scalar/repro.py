# /// script
# dependencies = ["tensorflow>=2"]
#
# [tool.tfmatrix]
# title = "assert_shapes accepts a scalar where a vector is asked for"
# issue = "https://github.com/tensorflow/tensorflow/issues/44888"
# symptom = { prints = "accepted as a vector" }
# correct = { raises = "ValueError" }
# ///
import tensorflow as tf

loss_per_example = tf.reduce_mean([0.25])
tf.debugging.assert_shapes([(loss_per_example, (1,))])
print("accepted as a vector")
