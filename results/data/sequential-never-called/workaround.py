import tensorflow as tf

model = tf.keras.Sequential([tf.keras.Input((4,)), tf.keras.layers.Dense(3), tf.keras.layers.Dense(1)])
probe = tf.keras.Model(model.inputs[0], [model.layers[0].output, model.outputs[0]])
assert [tuple(output.shape) for output in probe(tf.ones([2, 4]))] == [(2, 3), (2, 1)]
