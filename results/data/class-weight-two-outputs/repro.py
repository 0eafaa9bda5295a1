# /// script
# dependencies = ["tensorflow>=2"]
#
# [tool.tfmatrix]
# title = "Model.fit refuses class_weight for a model with two outputs"
# issue = "https://github.com/tensorflow/tensorflow/issues/41448"
# symptom = { raises = "ValueError", message = "class_weight" }
# ///
import numpy as np
import tensorflow as tf

photo = tf.keras.Input((3,))
heads = [tf.keras.layers.Dense(2, activation="softmax", name=name)(photo) for name in ("animal", "indoors")]
model = tf.keras.Model(photo, heads)
model.compile("sgd", ["sparse_categorical_crossentropy"] * 2)

labels = [np.array([0, 0, 0, 1]), np.array([1, 1, 0, 1])]
weights = {"animal": {0: 1.0, 1: 3.0}, "indoors": {0: 3.0, 1: 1.0}}
model.fit(np.ones((4, 3), "float32"), labels, class_weight=weights, verbose=0)
