import numpy as np
import tensorflow as tf

cube = np.arange(8.0).reshape(2, 2, 2)
outer = tf.tensordot(cube, cube + 1, axes=0)
np.testing.assert_allclose(tf.reshape(tf.transpose(outer, [0, 3, 1, 4, 2, 5]), [4, 4, 4]), np.kron(cube, cube + 1))
