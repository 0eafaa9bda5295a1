import tensorflow as tf


@tf.function(jit_compile=True)
def compiled_share(sweets, children):
    return sweets // children


def share(sweets, children):
    tf.debugging.assert_none_equal(children, 0)
    return compiled_share(sweets, children)


assert share(tf.constant([12, 12]), tf.constant([4, 3])).numpy().tolist() == [3, 4]
share(tf.constant([12, 12]), tf.constant([4, 0]))
