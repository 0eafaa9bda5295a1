"""A small model with fixed weights: its predictions, a gradient, and three steps of training."""

import numpy as np
import tensorflow as tf

x = np.linspace(-1, 1, 24, dtype="float32").reshape(6, 4)
y = np.sin(x.sum(axis=1, keepdims=True))
model = tf.keras.Sequential([tf.keras.Input((4,)), tf.keras.layers.Dense(8, "tanh"), tf.keras.layers.Dense(1)])
model.set_weights([np.cos(np.arange(one.size)).reshape(one.shape) / 2 for one in model.get_weights()])


@tf.function
def step():
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((model(x) - y) ** 2)
    gradients = tape.gradient(loss, model.trainable_variables)
    for variable, gradient in zip(model.trainable_variables, gradients):
        variable.assign_sub(0.1 * gradient)
    return loss, gradients[0]


print(model(x))
for _ in range(3):
    print(step())
