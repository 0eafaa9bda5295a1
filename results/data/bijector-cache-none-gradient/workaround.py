import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp

SCALE = np.array([[2.0, 0.0], [0.5, 1.0]], "float32")

prior = tfp.distributions.MultivariateNormalTriL(scale_tril=SCALE)
# The bijector's cache does not know the copy, so log_prob has to compute from it.
draw = prior.sample() + 0.0
with tf.GradientTape() as tape:
    tape.watch(draw)
    density = prior.log_prob(draw)
score = tape.gradient(density, draw)
print("gradient is None:", score is None)

# One fetch for both, or a TF 1 session would draw twice.
draw, score = tf.keras.backend.get_value(tf.stack([draw, score]))
np.testing.assert_allclose(score, -np.linalg.solve(SCALE @ SCALE.T, draw), rtol=1e-4, atol=1e-5)
