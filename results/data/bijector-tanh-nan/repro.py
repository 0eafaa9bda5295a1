# /// script
# dependencies = ["tensorflow", "tensorflow-probability"]
#
# [tool.tfmatrix]
# title = "A tanh-squashed policy scores its own samples as NaN under tf.function"
# issue = "https://github.com/tensorflow/probability/issues/840"
# symptom = { raises = "FloatingPointError", message = "log_prob is NaN, and only where tanh saturated" }
# ///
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

# One instance for sampling and scoring: in older TFP releases each bijector has its own cache.
squash = tfp.bijectors.Tanh()


def gaussian(observations):
    shift = tf.matmul(observations, SHIFT_WEIGHTS)
    scale = tf.exp(tf.matmul(observations, SCALE_WEIGHTS) + LOG_SCALE_BIAS)
    return tfp.distributions.Normal(shift, scale)


def draw(observations, noise):
    normal = gaussian(observations)
    return squash.forward(normal.loc + normal.scale * noise)


def log_prob(observations, actions):
    policy = tfp.distributions.TransformedDistribution(gaussian(observations), squash)
    return tf.reduce_sum(policy.log_prob(actions), axis=-1)


@tf.function
def sample(observations, noise):
    return draw(observations, noise)


@tf.function
def score(observations, actions):
    return log_prob(observations, actions)


@tf.function
def sample_and_score(observations, noise):
    return log_prob(observations, draw(observations, noise))


def check_against_numpy(log_probs):
    features, noise = OBSERVATIONS.astype("float64"), NOISE.astype("float64")
    log_scale = features @ SCALE_WEIGHTS + LOG_SCALE_BIAS
    raw = features @ SHIFT_WEIGHTS + np.exp(log_scale) * noise
    log_normal = -0.5 * noise**2 - log_scale - 0.5 * np.log(2 * np.pi)
    np.testing.assert_allclose(log_probs, (log_normal + 2 * np.log(np.cosh(raw))).sum(axis=-1), rtol=1e-4, atol=1e-3)


observations, noise = tf.constant(OBSERVATIONS), tf.constant(NOISE)
actions = sample(observations, noise)
log_probs = score(observations, actions).numpy()

saturated = (np.abs(actions.numpy()) >= 1).any(axis=-1)
print(f"of {BATCH} rows, {saturated.sum()} saturated and {np.isnan(log_probs).sum()} scored NaN")
assert 0 < saturated.sum() < BATCH, "the proof needs rows of both kinds"

# Control: tracing alone does no harm. Within one function the cache hits.
check_against_numpy(sample_and_score(observations, noise).numpy())

# Control: a cache miss alone does. An equal copy of the actions fails with nothing traced.
copy = tf.constant(actions.numpy())
np.testing.assert_array_equal(np.isnan(log_prob(observations, copy).numpy()), saturated)

if np.isnan(log_probs).any():
    # Not every saturated row need be NaN: early XLA scores an action of +1 as a finite number.
    assert np.isfinite(log_probs[~saturated]).all(), "an unsaturated row failed too"
    raise FloatingPointError("log_prob is NaN, and only where tanh saturated")
check_against_numpy(log_probs)
