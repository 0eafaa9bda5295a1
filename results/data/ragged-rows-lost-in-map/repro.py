# /// script
# dependencies = ["tensorflow>=2.7"]
#
# [tool.tfmatrix]
# title = "A dataset of ragged rows cannot be batched after rejection_resample"
# issue = "https://github.com/tensorflow/tensorflow/issues/60583"
# symptom = { raises = "InvalidArgumentError", message = "batch" }
# ///
import tensorflow as tf

sentences = tf.data.Dataset.from_tensor_slices(tf.ragged.constant([[4, 8], [15], [16, 23, 42]]))
balanced = sentences.rejection_resample(lambda words: 0, target_dist=[1.0], initial_dist=[1.0])
for _, batch in balanced.batch(3):
    print(batch.to_list())
