import tensorflow as tf

x = tf.constant([-1.0, 0.5, 2.0])
gate = tf.keras.activations.hard_sigmoid(x)
print(gate * x)
