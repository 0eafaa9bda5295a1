import tensorflow as tf

sentences = tf.data.Dataset.from_tensor_slices(tf.ragged.constant([[4, 8], [15], [16, 23, 42]]))
balanced = sentences.rejection_resample(lambda words: 0, target_dist=[1.0], initial_dist=[1.0])
batches = balanced.apply(tf.data.experimental.dense_to_ragged_batch(3))
assert [batch.to_list() for _, batch in batches] == [[[4, 8], [15], [16, 23, 42]]]
