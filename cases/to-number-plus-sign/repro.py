# /// script
# dependencies = ["tensorflow>=2"]
#
# [tool.tfmatrix]
# title = "tf.strings.to_number refuses an integer with a plus sign"
# issue = "https://github.com/tensorflow/tensorflow/issues/62191"
# symptom = { raises = "InvalidArgumentError", message = "could not correctly convert string" }
# ///
import tensorflow as tf

offsets = tf.constant(["-05", "+09"])
print(tf.strings.to_number(offsets, tf.int32).numpy())
