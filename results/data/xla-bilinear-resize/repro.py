# /// script
# dependencies = ["tensorflow>=2"]
#
# [tool.tfmatrix]
# title = "Bilinear resizing gives other pixels under XLA"
# issue = "https://github.com/tensorflow/tensorflow/issues/118344"
# symptom = { differs = "eager" }
# ///
import numpy as np
import tensorflow as tf


@tf.function
def upscale(tile):
    return tf.image.resize(tile, [12, 12])


print(upscale(np.arange(1, 17, dtype="float32").reshape(1, 4, 4, 1) ** 2).numpy()[0, :, :, 0])
