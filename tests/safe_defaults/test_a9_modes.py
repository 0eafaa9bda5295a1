"""`tfmatrix model` runs a model in the mode that was asked for, or says why it cannot."""

import json

import pytest

from tests.support import NEW, OLD, ROOT, needs_old, tfmatrix

FILES = ROOT / "tests/saved_models/files"
# XLA has no kernel for the conversion between numbers and texts.
SAVE = """\
import os
import tensorflow as tf
from layers import Spelled
os.mkdir("models")
for name, last in (("plain", tf.keras.layers.Dense(2)), ("no-xla", Spelled())):
    model = tf.keras.Sequential([tf.keras.Input([3]), tf.keras.layers.Dense(2), last])
    model.save(f"models/{name}.keras")
    model.export(f"models/{name}")
"""
LAYERS = """\
import tensorflow as tf
class Spelled(tf.keras.layers.Layer):
    def call(self, x):
        return tf.strings.to_number(tf.strings.as_string(x))
"""


def check(folder, *arguments):
    done = tfmatrix("model", *arguments, "--backend", "native", "--json", cwd=folder)
    assert done.stdout.startswith("{"), done.stderr
    return done.status, json.loads(done.stdout)["models"]


@pytest.fixture(scope="module")
def in_xla(tmp_path_factory):
    """The row of each of four models, by its name."""
    folder = tmp_path_factory.mktemp("modes")
    (folder / "saving").mkdir()
    (folder / "saving/repro.py").write_text(SAVE)
    (folder / "saving/layers.py").write_text(LAYERS)
    tfmatrix("saving", "--tf", NEW, "--backend", "native", "--keep-files", cwd=folder)
    (models,) = folder.glob("tfmatrix-results/files/**/models")
    _, rows = check(folder, models, "--code", "saving/layers.py", "--tf", NEW, "--mode", "xla")
    return {row["file"].rpartition("/")[2]: row for row in rows}


@pytest.mark.tensorflow
@pytest.mark.parametrize("ending", ["", ".keras"])
def test_a_model_is_the_same_with_xla_only_if_xla_compiles_it(in_xla, ending):
    assert in_xla[f"plain{ending}"]["status"] == "same"
    refused = in_xla[f"no-xla{ending}"]
    assert refused["status"] == "fails" and "XLA cannot compile" in refused["reason"]
    assert refused["ways_out"] == [], "the reference works, but was never run with XLA"


@pytest.mark.parametrize(
    ("file", "axis", "reason"),
    [
        ("dense-from-222.tflite", "--target=cuda", "runs on the CPU"),
        ("dense-from-222.tflite", "--mode=xla", "has no xla mode"),
        ("dense-from-222.tflite", "--mode=graph", "has no graph mode"),
        ("dense-savedmodel", "--mode=eager", "cannot be run in eager mode"),
    ],
)
def test_a_format_that_cannot_use_the_mode_or_device_is_undecided(file, axis, reason, tmp_path):
    status, (row,) = check(tmp_path, FILES / file, "--tf", NEW, "--saved-on", NEW, axis)
    assert (status, row["status"]) == (3, "undecided") and reason in row["reason"]


@needs_old
@pytest.mark.tensorflow
def test_an_old_keras_model_gets_an_answer_in_eager_and_graph_mode(tmp_path):
    status, rows = check(tmp_path, FILES / "gate-2.1.h5", "--tf", OLD, "--mode", "eager,graph")
    assert (status, [row["status"] for row in rows]) == (0, ["same", "same"])


@needs_old
@pytest.mark.tensorflow
@pytest.mark.exhaustive
def test_a_conversion_is_proved_in_the_mode_that_was_asked_for(tmp_path):
    options = "--tf", NEW, "--mode", "xla", "--convert", "new.keras"
    status, (row,) = check(tmp_path, FILES / "gate-2.1.h5", *options)
    assert (status, row["status"], row["mode"]) == (0, "same", "xla")
    assert (tmp_path / "new.keras").is_file()
