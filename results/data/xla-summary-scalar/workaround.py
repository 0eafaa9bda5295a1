import tensorflow as tf

writer = tf.summary.create_file_writer("logs")


@tf.function(jit_compile=True)
def step(errors):
    return tf.reduce_mean(tf.square(errors))


loss = step(tf.constant([1.0, 3.0]))
with writer.as_default():
    assert tf.summary.write("loss", loss, step=0)
assert float(loss) == 5
