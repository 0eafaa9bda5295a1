import tensorflow as tf

tf.data.experimental.enable_debug_mode()
tf.data.Dataset.range(4).save("numbers", shard_func=lambda number: tf.constant(0, tf.int64))
assert [int(number) for number in tf.data.Dataset.load("numbers")] == [0, 1, 2, 3]
