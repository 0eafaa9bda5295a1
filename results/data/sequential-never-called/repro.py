# /// script
# dependencies = ["tensorflow>=2"]
#
# [tool.tfmatrix]
# title = "A built Sequential model has no input or output"
# issue = "https://github.com/keras-team/keras/issues/20116"
# symptom = { message = "has never been called and thus has no defined" }
# ///
import tensorflow as tf

model = tf.keras.Sequential([tf.keras.Input((4,)), tf.keras.layers.Dense(3), tf.keras.layers.Dense(1)])
probe = tf.keras.Model(model.input, [model.layers[0].output, model.output])
print([tuple(output.shape) for output in probe(tf.ones([2, 4]))])
