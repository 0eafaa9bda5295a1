# /// script
# dependencies = ["tensorflow"]
#
# [tool.tfmatrix]
# title = "The eager gradient of two chained gather_nd calls fails"
# issue = "https://github.com/tensorflow/tensorflow/issues/26608"
# symptom = { raises = "AttributeError", message = "Tensor.graph is meaningless" }
# trace = ["gradients"]
# ///
import numpy as np
import tensorflow as tf

# Small whole numbers keep the products exact, on GPUs that multiply at reduced precision too.
rng = np.random.RandomState(0)
inputs = rng.randint(-4, 5, (8, 4)).astype("float32")
kernel = tf.Variable(rng.randint(-4, 5, (4, 6)).astype("float32"))
bias = tf.Variable(np.full(6, 0.5, "float32"))

# Only indices of shape (N, 1) give gather_nd a sparse gradient.
SHORTLIST = np.array([[6], [1], [4], [3]], "int32")
FINALISTS = np.array([[2], [0]], "int32")


def gradients(batch):
    with tf.GradientTape() as tape:
        hidden = tf.nn.relu(tf.matmul(batch, kernel) + bias)
        chosen = tf.gather_nd(tf.gather_nd(hidden, SHORTLIST), FINALISTS)
        loss = tf.reduce_sum(chosen)
    return tape.gradient(loss, [kernel, bias])


kernel_gradient, bias_gradient = gradients(tf.constant(inputs))

rows = inputs[SHORTLIST[:, 0]][FINALISTS[:, 0]]
active = (rows @ kernel.numpy() + bias.numpy() > 0).astype("float32")
np.testing.assert_allclose(kernel_gradient.numpy(), rows.T @ active)
np.testing.assert_allclose(bias_gradient.numpy(), active.sum(axis=0))
print("both gradients match NumPy")
