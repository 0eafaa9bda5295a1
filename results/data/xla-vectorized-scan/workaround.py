import tensorflow as tf


@tf.function(jit_compile=True)
def balances(accounts):
    return tf.transpose(tf.scan(lambda total, paid: total * 2 + paid, tf.transpose(accounts)))


assert balances(tf.constant([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])).numpy().tolist() == [[1, 4, 11], [4, 13, 32]]
