"""Two sets of 24 scripts: eight real bugs three times, and eight small scripts in three sizes."""

from pathlib import Path

ROOT = Path(__file__).parents[1]
_BUGS = (
    "bijector-cache-none-gradient",
    "cond-gradient-twice",
    "cumprod-gradient-zero",
    "h5-reload-mse",
    "metric-ignores-mask",
    "module-dict-wrapper",
    "multinomial-zero-prob",
    "xla-ragged-add",
)
REAL_BUGS = {
    f"{name}-{copy}": (ROOT / "cases" / name / "repro.py").read_text() + f"COPY = {copy}\n"
    for name in _BUGS
    for copy in range(3)
}

_KINDS = {
    "arithmetic": "print(tf.reduce_sum(tf.matmul(tf.ones([N, N]), tf.eye(N))))",
    "indexing": "print(tf.gather_nd(tf.reshape(tf.range(N * N), [N, N]), [[0, 1], [1, 0]]))",
    "gradient": (
        "x = tf.Variable(tf.ones([N]))\n"
        "with tf.GradientTape() as tape:\n    y = tf.reduce_sum(tf.math.cumprod(x))\n"
        "print(tape.gradient(y, x))"
    ),
    "function": "@tf.function\ndef f(x):\n    return x * x if x > 0 else -x\n"
    "print(f(tf.constant(N)))",
    "dataset": "print(sum(int(n) for n in tf.data.Dataset.range(N).map(lambda n: n * 2)))",
    "ragged": "print(tf.RaggedTensor.from_row_lengths(tf.range(N), [1, N - 1]).to_tensor())",
    "convolution": "print(tf.nn.conv2d(tf.ones([1, N, N, 1]), "
    "tf.ones([2, 2, 1, 1]), 1, 'SAME').shape)",
    "keras": "print(tf.keras.layers.Dense(N)(tf.ones([2, N])).shape)",
}
IMPORT = "import tensorflow as tf\n"
SCRIPTS = {
    f"{kind}-{size}": f"{IMPORT}N = {size}\n{code}\n"
    for kind, code in _KINDS.items()
    for size in (4, 8, 16)
}
