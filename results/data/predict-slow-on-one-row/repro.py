# /// script
# dependencies = ["tensorflow>=2"]
#
# [tool.tfmatrix]
# title = "Model.predict got many times slower for a single row"
# issue = "https://github.com/tensorflow/tensorflow/issues/40261"
# symptom = { slower = "2.0" }
# ///
import numpy as np
import tensorflow as tf

state = tf.keras.Input((8,))
policy = tf.keras.Model(state, tf.keras.layers.Dense(3)(state))
for _ in range(25):
    policy.predict(np.zeros((1, 8), "float32"), verbose=0)
