# /// script
# dependencies = ["tensorflow>=2"]
#
# [tool.tfmatrix]
# title = "fit finds no loss for a model whose one output has a key"
# issue = "https://github.com/keras-team/keras/issues/18959"
# symptom = { raises = "ValueError" }
# ///
import numpy as np
import tensorflow as tf

rooms = tf.keras.Input((2,))
model = tf.keras.Model(rooms, {"price": tf.keras.layers.Dense(1, kernel_initializer="zeros", name="price")(rooms)})
model.compile("sgd", "mae")
print(model.fit(np.ones((4, 2), "float32"), np.full((4, 1), 7.0), verbose=0).history["loss"])
