"""What TensorFlow and Keras write, compared between Keras 2 and Keras 3, and between modes."""

import pytest

from tests.support import NEW, case, project, run, tfmatrix

pytestmark = [pytest.mark.tensorflow, pytest.mark.exhaustive]
TRAINING = """
import numpy as np
import tensorflow as tf
tf.keras.utils.set_random_seed(0)
x = np.linspace(-2, 2, 64, dtype="float32").reshape(32, 2)
model = tf.keras.Sequential([tf.keras.Input((2,)), tf.keras.layers.Dense(1, activation="{}")])
model.compile("sgd", "mse", metrics=["mae"])
"""
SAME, CHANGED = TRAINING.format("sigmoid"), TRAINING.format("hard_sigmoid")
SHUFFLED_DATASET = """
model.fit(tf.data.Dataset.from_tensor_slices((x, x[:, :1])).shuffle(32, seed=1).batch(8), epochs=2, verbose=0)
print(model(x[:2]))
"""
SHUFFLED_ARRAYS = "model.fit(x, x[:, :1], batch_size=8, epochs=2, verbose=0)\nprint(model(x[:2]))"
BETWEEN_RELEASES = {
    "versions": (
        """
        import datetime, platform, sys
        import numpy as np
        import tensorflow as tf
        began = datetime.datetime.now()
        print(sys.version, sys.version_info[:2], platform.python_version(), np.__version__, tf.version.GIT_VERSION)
        print(tf.__version__, tf.keras.layers.Dense.__name__, [np.float32(0.5)], tf.ragged.constant([[1.5], []]))
        print("took", datetime.datetime.now() - began, tf.Variable([1.0]), tf.constant(["a"]), tf.__file__)
        """,
        "not-reproduced",
    ),
    "deprecated-call": (
        """
        import tensorflow as tf
        print(tf.compat.v1.to_float([1]), tf.compat.v1.arg_max([1, 2], 0))
        """,
        "not-reproduced",
    ),
    "same-progress": (
        SAME + "model.fit(x, x[:, :1], epochs=2, verbose=2)\nprint(model.predict(x[:2]))",
        "not-reproduced",
    ),
    "saved-and-loaded": (
        SAME + "model.save('m.keras')\nprint(tf.keras.models.load_model('m.keras')(x[:2]))",
        "not-reproduced",
    ),
    "only-progress": (CHANGED + "print('start')\nmodel.evaluate(x, x[:, :1])", "reproduced"),
    "presentation": (
        SAME
        + """
import importlib.metadata, time
model.summary()
model.summary(print_fn=lambda text, **_: print(text))
callbacks = [
    tf.keras.callbacks.ModelCheckpoint("b.weights.h5", save_best_only=True, save_weights_only=True, verbose=1),
    tf.keras.callbacks.LearningRateScheduler(lambda epoch: 0.1 / (epoch + 1), verbose=1),
]
began = time.time()
history = model.fit(x, x[:, :1], 8, 2, validation_data=(x, x[:, :1]), shuffle=False, callbacks=callbacks)
print(f"took {time.time() - began:.1f} seconds", importlib.metadata.version("protobuf"))
print(model, model.layers, history, model.outputs, model.weights[0])
print(f"{dict(mean=x.mean())}", model.evaluate(x, x[:, :1], 8, return_dict=True))
""",
        "not-reproduced",
    ),
    "only-logged": (
        CHANGED
        + "import absl.logging; absl.logging.set_verbosity('info')\n"
        + "tf.keras.utils.disable_interactive_logging()\nmodel.evaluate(x, x[:, :1], 8)",
        "reproduced",
    ),
    # With one seed, Keras 2 and Keras 3 really go through the batches in other orders.
    "other-shuffles": (SAME + SHUFFLED_DATASET, "completed"),
}
TRACED = "import tensorflow as tf\n@tf.function\ndef f(x):\n    {}\nprint('start')\nf(tf.ones(2))\nf(tf.ones(2))"
BETWEEN_MODES = {
    "same-tf-print": (TRACED.format("print('tracing', x); tf.print('x', x)"), "not-reproduced"),
    "tf-print": (
        TRACED.format("tf.print('x', x * (9 - 5 * tf.executing_eagerly()))"),
        "reproduced",
    ),
    "file": (
        TRACED.format("tf.io.write_file('out.txt', str(tf.executing_eagerly()))"),
        "reproduced",
    ),
}


@pytest.mark.parametrize(
    ("scripts", "reference", "mode"),
    [(BETWEEN_RELEASES, "2.15.1", "as-written"), (BETWEEN_MODES, "eager", "graph")],
)
def test_every_route_counts_and_healthy_output_agrees(tmp_path, scripts, reference, mode):
    cases = {
        name: case(code, symptom=f'{{ differs = "{reference}" }}')
        for name, (code, _) in scripts.items()
    }
    done = run(project(tmp_path, cases, NEW, modes=mode), "--jobs", 1)
    reasons = "\n".join(f"{one['case']}: {one['reason']}" for one in done.results)
    assert done.verdicts() == {name: verdict for name, (_, verdict) in scripts.items()}, reasons


def test_a_seeded_training_is_different_where_the_shuffles_are_the_same(tmp_path):
    code = (
        "import os"
        + TRAINING.replace('"{}"', 'os.environ["ACT"]')
        + SHUFFLED_ARRAYS
        + SHUFFLED_DATASET
    )
    (tmp_path / "train.py").write_text(code)
    axes = "--tf", NEW, "--env", "ACT=relu", "--env", "ACT=tanh"
    done = tfmatrix("train.py", *axes, "--backend", "native", "--jobs", 1, cwd=tmp_path)
    assert f"not train the same on {NEW} with ACT=tanh as on {NEW} with ACT=relu" in done.stdout
    assert "Its activation is tanh against relu." in done.stdout
