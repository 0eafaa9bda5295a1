import numpy as np
import tensorflow as tf

photo = tf.keras.Input((3,))
heads = [tf.keras.layers.Dense(2, activation="softmax", kernel_initializer="zeros")(photo) for _ in range(2)]
model = tf.keras.Model(photo, heads)
model.compile("sgd", ["sparse_categorical_crossentropy"] * 2)

labels = [np.array([0, 0, 0, 1]), np.array([1, 1, 0, 1])]
weights = [np.array([1.0, 3.0])[labels[0]], np.array([3.0, 1.0])[labels[1]]]
history = model.fit(np.ones((4, 3), "float32"), labels, sample_weight=weights, verbose=0).history
# Each head starts at a loss of log 2 for each sample, and its weights average 1.5.
np.testing.assert_allclose(history["loss"], [2 * 1.5 * np.log(2)], rtol=1e-5)
