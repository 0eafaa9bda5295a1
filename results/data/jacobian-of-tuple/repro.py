# /// script
# dependencies = ["tensorflow>=2"]
#
# [tool.tfmatrix]
# title = "GradientTape.jacobian refuses a tuple of outputs"
# issue = "https://github.com/tensorflow/tensorflow/issues/56912"
# symptom = { raises = "AttributeError", message = "'tuple' object has no attribute 'shape'" }
# ///
import tensorflow as tf

point = tf.Variable([3.0, 4.0])
with tf.GradientTape() as tape:
    outputs = tf.reduce_sum(point), point * point
print(tape.jacobian(outputs, point))
