import numpy as np
import tensorflow as tf


def convolve(images):
    # The crash cannot be caught, so refuse the input before the kernel sees it.
    tf.debugging.assert_positive(int(images.shape[-1]), message="the input has no channels")
    return tf.keras.layers.Conv2D(4, 3, kernel_initializer="ones")(images)


image = tf.ones([1, 8, 8, 3])
features = tf.keras.backend.get_value(convolve(image[..., 2:]))
np.testing.assert_allclose(features, np.full((1, 6, 6, 4), 9.0), rtol=1e-5)
print("one channel convolves correctly")

# An InvalidArgumentError is the right ending here.
convolve(image[..., 3:])
