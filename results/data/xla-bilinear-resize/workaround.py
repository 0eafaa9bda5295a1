import numpy as np
import tensorflow as tf

centres = (np.arange(12) + 0.5) / 3 - 0.5
blend = np.stack([np.interp(centres, np.arange(4), row) for row in np.eye(4)], axis=1).astype("float32")


@tf.function
def upscale(tile):
    return tf.matmul(tf.matmul(blend, tile), blend, transpose_b=True)


tile = np.arange(1, 17, dtype="float32").reshape(4, 4) ** 2
np.testing.assert_allclose(upscale(tile), tf.image.resize(tile[None, :, :, None], [12, 12])[0, :, :, 0], atol=1e-3)
print(upscale(tile).numpy())
