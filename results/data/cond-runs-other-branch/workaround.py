import tensorflow as tf


@tf.function(input_signature=[tf.TensorSpec([None], tf.int32)])
def normalize(sizes):
    return tf.cond(tf.size(sizes) == 1, lambda: tf.fill(tf.shape(sizes), sizes[0]), lambda: sizes)


assert normalize(tf.constant([8, 16, 32])).numpy().tolist() == [8, 16, 32]
assert normalize(tf.constant([8])).numpy().tolist() == [8]
