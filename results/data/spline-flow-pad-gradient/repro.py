# /// script
# dependencies = ["tensorflow", "tensorflow-probability>=0.11"]
#
# [tool.tfmatrix]
# title = "Gradients of a neural spline flow abort in PadGrad on Apple's ML Compute fork"
# issue = "https://github.com/apple/tensorflow_macos/issues/246"
# symptom = { raises = "AbortedError", message = "No MLCTrainingGraph has been found" }
# trace = ["loss_and_gradients"]
# ///
import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp

BATCH, DIMENSIONS, CONDITIONS, BINS = 16, 3, 2, 32
LOW, SPAN, FLOOR, BASE_SCALE = -1.0, 2.0, 0.01, 0.25

# Reduced-precision products on recent GPUs would move the knots by more than the checks allow.
if hasattr(tf.config.experimental, "enable_tensor_float_32_execution"):
    tf.config.experimental.enable_tensor_float_32_execution(False)

rng = np.random.RandomState(0)
POINTS = rng.uniform(-0.9, 0.9, (BATCH, DIMENSIONS)).astype("float32")
CONTEXT = rng.standard_normal((BATCH, CONDITIONS)).astype("float32")


def from_numpy(shape, dtype=None):
    return tf.constant(rng.normal(0, 0.2, tuple(shape)), tf.float32)


def conditioner(outputs):
    network = tfp.bijectors.AutoregressiveNetwork(
        outputs,
        event_shape=[DIMENSIONS],
        conditional=True,
        conditional_event_shape=[CONDITIONS],
        hidden_units=[10, 10],
        activation="tanh",
        kernel_initializer=from_numpy,
        bias_initializer=from_numpy,
    )
    # The first call creates the weights, which must not happen inside a trace.
    network(tf.constant(POINTS), conditional_input=tf.constant(CONTEXT))
    return network


# Bin widths, bin heights, and the slopes at the inner knots.
networks = [conditioner(BINS), conditioner(BINS), conditioner(BINS - 1)]
variables = [network.trainable_variables for network in networks]


def loss_and_gradients(points, context):
    with tf.GradientTape() as tape:
        widths, heights, slopes = [network(points, conditional_input=context) for network in networks]
        spline = tfp.bijectors.RationalQuadraticSpline(
            FLOOR + (SPAN - BINS * FLOOR) * tf.nn.softmax(widths),
            FLOOR + (SPAN - BINS * FLOOR) * tf.nn.softmax(heights),
            FLOOR + tf.nn.softplus(slopes),
            range_min=LOW,
        )
        flow = tfp.distributions.TransformedDistribution(tfp.distributions.Normal(0.0, BASE_SCALE), spline)
        loss = -tf.reduce_sum(flow.log_prob(points)) / BATCH
    return loss, tape.gradient(loss, variables)


def numpy_network(weights):
    # Keras lists weights in depth order; their shapes tell the three kinds apart.
    biases = [w for w in weights if w.ndim == 1]
    kernels = [w for w in weights if w.ndim == 2 and len(w) != CONDITIONS]
    context_kernels = [w for w in weights if w.ndim == 2 and len(w) == CONDITIONS]
    hidden = POINTS
    for kernel, context_kernel, bias in zip(kernels, context_kernels, biases):
        output = hidden @ kernel + CONTEXT @ context_kernel + bias
        hidden = np.tanh(output)
    return output.reshape(BATCH * DIMENSIONS, -1)


def numpy_bins(logits):
    return FLOOR + (SPAN - BINS * FLOOR) * np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)


def numpy_loss(weights):
    widths, heights, slopes = [numpy_network(group) for group in weights]
    widths, heights = numpy_bins(widths), numpy_bins(heights)
    slopes = np.pad(FLOOR + np.logaddexp(0, slopes), [(0, 0), (1, 1)], "constant", constant_values=1)

    y = POINTS.astype("float64").reshape(-1)
    row, k = np.arange(len(y)), (LOW + heights.cumsum(axis=1) <= y[:, None]).sum(axis=1)
    width, height, left, right = widths[row, k], heights[row, k], slopes[row, k], slopes[row, k + 1]
    rise = y - (LOW + heights.cumsum(axis=1)[row, k] - height)

    # Within its bin the spline is a ratio of quadratics in t, so its inverse is a quadratic's root.
    secant = height / width
    bend = left + right - 2 * secant
    a, b, c = height * (secant - left) + rise * bend, height * left - rise * bend, -secant * rise
    t = 2 * c / (-b - np.sqrt(b**2 - 4 * a * c))
    x = LOW + widths.cumsum(axis=1)[row, k] - width * (1 - t)
    mixed = t * (1 - t)
    derivative = secant**2 * (right * t**2 + 2 * secant * mixed + left * (1 - t) ** 2) / (secant + bend * mixed) ** 2

    log_normal = -0.5 * (x / BASE_SCALE) ** 2 - np.log(BASE_SCALE * np.sqrt(2 * np.pi))
    return -(log_normal - np.log(derivative)).sum() / BATCH


def numpy_slope(weights, array, direction, step=1e-7):
    array += step * direction
    above = numpy_loss(weights)
    array -= 2 * step * direction
    below = numpy_loss(weights)
    array += step * direction
    return (above - below) / (2 * step)


loss, gradients = loss_and_gradients(tf.constant(POINTS), tf.constant(CONTEXT))

weights = [[variable.numpy().astype("float64") for variable in group] for group in variables]
np.testing.assert_allclose(float(loss), numpy_loss(weights), rtol=1e-4)
for array, gradient in zip(tf.nest.flatten(weights), tf.nest.flatten(gradients)):
    direction = rng.standard_normal(array.shape)
    slope = np.sum(gradient.numpy() * direction)
    np.testing.assert_allclose(slope, numpy_slope(weights, array, direction), rtol=1e-2, atol=1e-2)
print(f"loss {float(loss):.4f} and all {len(tf.nest.flatten(gradients))} gradients match NumPy")
