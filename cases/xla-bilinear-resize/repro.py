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
    return tf.image.resize(tile, [9, 9])


print(upscale(np.arange(9, dtype="float32").reshape(1, 3, 3, 1) ** 2).numpy()[0, :, :, 0])
