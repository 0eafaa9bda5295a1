import numpy as np
import tensorflow as tf


@tf.function(jit_compile=True)
def add_sequences():
    a = tf.RaggedTensor.from_row_splits(tf.ones([5, 3]), [0, 2, 5])
    b = tf.RaggedTensor.from_row_splits(tf.fill([5, 3], 2.0), [0, 2, 5])
    # Both have the same rows, so their flat values can be added with no ragged broadcasting.
    total = a.with_flat_values(a.flat_values + b.flat_values)
    return total.flat_values, total.row_splits


values, row_splits = add_sequences()
np.testing.assert_array_equal(values.numpy(), np.full((5, 3), 3.0))
np.testing.assert_array_equal(row_splits.numpy(), [0, 2, 5])
print(values)
