import tensorflow as tf

offsets = tf.constant(["-05", "+09"])
assert tf.strings.to_number(tf.strings.regex_replace(offsets, r"^\+", ""), tf.int32).numpy().tolist() == [-5, 9]
