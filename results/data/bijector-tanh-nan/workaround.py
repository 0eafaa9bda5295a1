import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp

BATCH, FEATURES, ACTIONS = 256, 8, 2

# Multiples of 1/8 keep the products exact, on GPUs that multiply at reduced precision too.
rng = np.random.RandomState(0)
OBSERVATIONS = (rng.randint(-8, 9, (BATCH, FEATURES)) / 8).astype("float32")
SHIFT_WEIGHTS = (rng.randint(-8, 9, (FEATURES, ACTIONS)) / 8).astype("float32")
SCALE_WEIGHTS = (rng.randint(-4, 5, (FEATURES, ACTIONS)) / 8).astype("float32")
LOG_SCALE_BIAS = 2.0
# One TensorFlow seed gives different draws in eager, graph and XLA, so the noise comes from NumPy.
NOISE = rng.standard_normal((BATCH, ACTIONS)).astype("float32")

squash = tfp.bijectors.Tanh()


def gaussian(observations):
    shift = tf.matmul(observations, SHIFT_WEIGHTS)
    scale = tf.exp(tf.matmul(observations, SCALE_WEIGHTS) + LOG_SCALE_BIAS)
    return tfp.distributions.Normal(shift, scale)


@tf.function
def sample(observations, noise):
    normal = gaussian(observations)
    raw = normal.loc + normal.scale * noise
    return squash.forward(raw), raw


@tf.function
def score(observations, raw):
    # Scoring the value from before the tanh needs no inverse, and so no cache.
    log_probs = gaussian(observations).log_prob(raw) - squash.forward_log_det_jacobian(raw, event_ndims=0)
    return tf.reduce_sum(log_probs, axis=-1)


def check_against_numpy(log_probs):
    features, noise = OBSERVATIONS.astype("float64"), NOISE.astype("float64")
    log_scale = features @ SCALE_WEIGHTS + LOG_SCALE_BIAS
    raw = features @ SHIFT_WEIGHTS + np.exp(log_scale) * noise
    log_normal = -0.5 * noise**2 - log_scale - 0.5 * np.log(2 * np.pi)
    np.testing.assert_allclose(log_probs, (log_normal + 2 * np.log(np.cosh(raw))).sum(axis=-1), rtol=1e-4, atol=1e-3)


observations, noise = tf.constant(OBSERVATIONS), tf.constant(NOISE)
actions, raw = sample(observations, noise)
log_probs = score(observations, raw).numpy()

saturated = (np.abs(actions.numpy()) >= 1).any(axis=-1)
print(f"of {BATCH} rows, {saturated.sum()} saturated and {np.isfinite(log_probs).sum()} scored finite")
assert saturated.any(), "the check needs saturated rows"
check_against_numpy(log_probs)
