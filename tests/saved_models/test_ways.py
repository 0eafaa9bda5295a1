"""`tfmatrix model` on each format, in each way that a model is called, and its new files."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support import NEW, tfmatrix

pytestmark = pytest.mark.tensorflow
FILES = Path(__file__).with_name("files")
BUILDER = """\
import tensorflow as tf

def make():
    layers = tf.keras.layers
    return tf.keras.Sequential([tf.keras.Input((5,)), layers.Dense(4, "tanh"), layers.Dense(2)])
"""
SAVER = """
model = make()
tf.train.Checkpoint(net=model).write("named")
model.save_weights("plain")
model.save_weights("only.h5")
"""


def answer(folder, file, *arguments):
    options = *arguments, "--backend", "native", "--json"
    (row,) = json.loads(tfmatrix("model", FILES / file, *options, cwd=folder).stdout)["models"]
    return row


def test_every_signature_counts(tmp_path):
    row = answer(tmp_path, "two-signatures", "--tf", NEW, "--saved-on", NEW)
    assert row["status"] != "same"
    assert row["reason"].startswith("Called by its signature")


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("file", "release", "status", "words"),
    [
        ("two-inputs.h5", NEW, "differs", "with a dict of inputs"),
        ("half-kelvin.h5", NEW, "undecided", "half floats"),
        ("dense-savedmodel", NEW, "fails", "`load_model`"),
        ("classifier", "latest", "same", "the same constant"),
        ("frozen.pb", "latest", "same", ""),
        ("keras-folder", "latest", "same", ""),
        ("arch.json", "2.15.1", "same", ""),
        ("arch.json", "latest", "fails", "the class Sequential"),
        ("tf1-pbtxt", "latest", "same", ""),
        ("tf1-two-tags", "latest", "same", ""),
        ("q-float-io.tflite", "latest", "same", "in LiteRT"),
    ],
)
def test_each_format_gets_its_true_answer(file, release, status, words, tmp_path):
    row = answer(tmp_path, file, "--tf", release)
    assert row["status"] == status, row["reason"]
    assert words in row["reason"]


@pytest.mark.exhaustive
def test_real_inputs_are_quantized_and_not_cast(tmp_path):
    row = answer(tmp_path, "q-int8-io.tflite", "--input", FILES / "images.npy")
    assert row["status"] == "same", row["reason"]


@pytest.mark.exhaustive
def test_a_compiled_model_is_told_whether_it_trains_the_same(tmp_path):
    row = answer(tmp_path, "regressor.h5")
    assert row["status"] == "same"
    assert row["training"] and row["training_reason"]


@pytest.mark.exhaustive
def test_weights_are_checked_in_the_model_that_a_function_builds(tmp_path):
    (tmp_path / "code.py").write_text(BUILDER)
    (tmp_path / "save.py").write_text(BUILDER + SAVER)
    tfmatrix("save.py", "--tf", "2.15.1", "--backend", "native", "--keep-files", cwd=tmp_path)
    for name in ("named.index", "plain.index", "only.h5"):
        (file,) = tmp_path.glob(f"tfmatrix-results/files/**/{name}")
        options = "--build", "code.py:make", "--saved-on", "2.15.1", "--tf", "2.15.1"
        row = answer(tmp_path, file, *options)
        assert row["status"] == "same", row["reason"]


@pytest.mark.exhaustive
def test_a_folder_is_converted_but_for_the_models_that_would_train_otherwise(tmp_path):
    (tmp_path / "old").mkdir()
    for name in ("augment.h5", "lambda-dropout.h5", "unit-norm.h5"):
        shutil.copy(FILES / name, tmp_path / "old")
    done = tfmatrix("model", "old", "--convert", "new", "--backend", "native", cwd=tmp_path)
    assert done.status == 1
    written = sorted(file.name for file in (tmp_path / "new").iterdir())
    assert written == ["augment.keras", "unit-norm.keras"]
    assert "only the original would draw in training" in done.stdout


@pytest.mark.exhaustive
@pytest.mark.parametrize(("form", "runtime"), [("tflite", "LiteRT"), ("onnx", "ONNX Runtime")])
def test_a_recurrent_model_is_exported_and_proved_in_its_runtime(form, runtime, tmp_path):
    row = answer(tmp_path, "bilstm.h5", "--export", f"new.{form}")
    assert row["status"] == "same", row["reason"]
    assert f"{runtime} has run it" in row["reason"]
    assert (tmp_path / f"new.{form}").stat().st_size
