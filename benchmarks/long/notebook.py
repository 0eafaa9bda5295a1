# /// script
# [tool.tfmatrix]
# symptom = { raises = "InvalidArgumentError", message = "Input to reshape is a tensor" }
# ///
import math

import numpy as np
import tensorflow as tf

print("TensorFlow", tf.__version__)
rng = np.random.RandomState(0)
widths = rng.randint(20, 90, size=40)
heights = rng.randint(20, 90, size=40)
areas = widths * heights
print("mean area", areas.mean())
print("largest", areas.argmax())
aspect = widths / heights
keep = (aspect > 0.5) & (aspect < 2)
widths, heights = widths[keep], heights[keep]
print(len(widths), "pictures kept")

LEVELS = 3
BASE = 2 ** math.ceil(math.log2(np.median(widths) / 4))
strides = [BASE * 2**level for level in range(LEVELS)]
print("strides", strides)
histogram, edges = np.histogram(aspect, bins=5)
for count, edge in zip(histogram, edges):
    print(f"{edge:.2f}", "#" * count)

picture = tf.constant(rng.rand(1, 32, 32, 3), tf.float32)
gray = tf.image.rgb_to_grayscale(picture)
blurred = tf.nn.avg_pool2d(gray, 3, 1, "SAME")
print("contrast", float(tf.math.reduce_std(blurred)))


@tf.function(input_signature=[tf.TensorSpec([None], tf.int32)])
def per_level(values):
    is_single = tf.size(values) == 1
    spread = tf.cond(is_single, lambda: tf.fill(tf.shape(values), tf.reshape(values, [])), lambda: values)
    return tf.maximum(spread, 1)


single = per_level(tf.constant([BASE]))
print("one stride", single.numpy())
levels = per_level(tf.constant(strides))
cells = [(32 // int(stride)) ** 2 for stride in levels]
print("cells", cells)
print("anchors", 9 * sum(cells))
