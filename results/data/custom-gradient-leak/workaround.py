import tensorflow as tf


@tf.custom_gradient
def straight_through(values):
    return tf.round(values), lambda upstream: upstream


quantize = tf.function(lambda values, scales: straight_through(values * scales), autograph=False)
for trial in range(2500):
    rounded = quantize(tf.constant(0.3), tf.fill([100_000], float(trial)))
assert float(rounded[0]) == 750
