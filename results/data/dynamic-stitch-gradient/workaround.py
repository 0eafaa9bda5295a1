import tensorflow as tf

readings = tf.Variable([5.0, 6.0, 7.0])
with tf.GradientTape() as tape:
    patched = tf.tensor_scatter_nd_update(readings, [[1]], [9.0])
    total = tf.reduce_sum(patched)
assert patched.numpy().tolist() == [5, 9, 7]
print(tape.gradient(total, readings).numpy().tolist())
