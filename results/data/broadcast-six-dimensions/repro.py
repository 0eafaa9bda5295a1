# /// script
# dependencies = ["tensorflow>=2.4"]
#
# [tool.tfmatrix]
# title = "NumPy's kron fails in TensorFlow for arrays of three dimensions"
# issue = "https://github.com/tensorflow/tensorflow/issues/83037"
# symptom = { raises = "UnimplementedError", message = "is not supported yet" }
# ///
import numpy as np
import tensorflow as tf

cube = np.arange(8.0).reshape(2, 2, 2)
print(tf.experimental.numpy.kron(cube, cube + 1).shape)
