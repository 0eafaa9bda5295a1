import numpy as np
import tensorflow as tf

centres = (np.arange(9) + 0.5) / 3 - 0.5
blend = np.stack([np.interp(centres, np.arange(3), row) for row in np.eye(3)], axis=1).astype("float32")


@tf.function
def upscale(tile):
    return tf.matmul(tf.matmul(blend, tile), blend, transpose_b=True)


tile = np.arange(9, dtype="float32").reshape(3, 3) ** 2
np.testing.assert_allclose(upscale(tile), tf.image.resize(tile[None, :, :, None], [9, 9])[0, :, :, 0], atol=1e-3)
print(upscale(tile).numpy())
