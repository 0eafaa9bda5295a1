# /// script
# dependencies = ["tensorflow>=2.10"]
#
# [tool.tfmatrix]
# title = "Dataset.save fails in tf.data's debug mode"
# issue = "https://github.com/tensorflow/tensorflow/issues/60861"
# symptom = { message = "NoneType" }
# ///
import tensorflow as tf

tf.data.experimental.enable_debug_mode()
tf.data.Dataset.range(4).save("numbers")
print([int(number) for number in tf.data.Dataset.load("numbers")])
