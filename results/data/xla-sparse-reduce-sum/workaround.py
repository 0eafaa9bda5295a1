import tensorflow as tf


@tf.function(jit_compile=True)
def clicks_per_user(clicks):
    return tf.math.unsorted_segment_sum(clicks.values, clicks.indices[:, 0], num_segments=3)


totals = clicks_per_user(tf.SparseTensor([[0, 1], [0, 3], [2, 2]], [1.0, 2.0, 5.0], [3, 4]))
assert totals.numpy().tolist() == [3, 0, 5]
