import tensorflow as tf

point = tf.Variable([3.0, 4.0])
with tf.GradientTape(persistent=True) as tape:
    outputs = tf.reduce_sum(point), point * point
assert [tape.jacobian(output, point).numpy().tolist() for output in outputs] == [[1, 1], [[6, 0], [0, 8]]]
