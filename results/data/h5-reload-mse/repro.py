# /// script
# dependencies = ["tensorflow"]
#
# [tool.tfmatrix]
# title = "A model compiled with the loss 'mse' cannot be reloaded from HDF5"
# issue = "https://github.com/keras-team/keras/issues/19330"
# symptom = { message = "mse'" }
# ///
import numpy as np
import tensorflow as tf

model = tf.keras.Sequential([tf.keras.layers.Dense(1, input_shape=(3,))])
model.compile(optimizer="sgd", loss="mse")
model.save("regressor.h5")

again = tf.keras.models.load_model("regressor.h5")
print(again.predict(np.ones((2, 3), "float32"), verbose=0).shape)
