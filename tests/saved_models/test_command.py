"""`tfmatrix model`, from its arguments to its output and exit status."""

import json
import shutil
from pathlib import Path

import h5py
import pytest

from tests.support import NEW, OLD, needs_old, tfmatrix

FILES = Path(__file__).with_name("files")
SCRIPTS = Path(__file__).with_name("scripts")
BY_HAND = """\
import numpy as np, tensorflow as tf
known = np.load("known.npz")
model = tf.keras.models.load_model("new.keras")
print("gap", np.abs(model([tf.constant(known["ids"]), tf.constant(known["more"])]) - known["y"]).max())
"""


def model(folder, *arguments):
    return tfmatrix("model", *arguments, "--backend", "native", cwd=folder)


def rows(done):
    return {(row["file"], row["tensorflow"]): row for row in json.loads(done.stdout)["models"]}


@pytest.mark.tensorflow
def test_files_that_are_no_models_get_a_row_each_and_are_in_the_report(tmp_path):
    (tmp_path / "cut.h5").write_bytes((FILES / "dense.h5").read_bytes()[:5000])
    (tmp_path / "big.keras").write_text("version https://git-lfs.github.com/spec/v1\n")
    done = model(tmp_path, ".", "--tf", NEW, "--json")
    assert done.status == 2
    assert {
        file: (row["status"], row["reason"], row["layer"], row["ways_out"])
        for (file, _), row in rows(done).items()
    } == {
        "big.keras": (
            "fails",
            "It is a Git LFS pointer, and not the model. Run `git lfs pull`.",
            None,
            [],
        ),
        "cut.h5": ("fails", "It is cut short: it has 5,000 of its 15,144 bytes.", None, []),
    }
    assert (
        "| `cut.h5` | none | ❌ fails |"
        in tfmatrix("report", "tfmatrix-models", cwd=tmp_path).stdout
    )


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["gone.h5"], "gone.h5: does not exist"),
        (["a.keras", "--convert", "a.keras"], "part of the input"),
        (["a.keras", "--convert", "mine.keras"], "was not written by tfmatrix"),
        (["a.keras", "--convert", "new.h5"], "must end in .keras"),
        (["a.keras", "--convert", "new.keras", "--tf", OLD], "one model and one release"),
        (["a.keras", "--saved-on", "2.8..2.9"], "takes one release"),
        (["mine.keras", "--convert", "new.keras"], "mine.keras: it is not HDF5"),
    ],
)
def test_bad_input_is_refused_and_no_file_is_touched(arguments, complaint, tmp_path):
    shutil.copy(FILES / "functional.keras", tmp_path / "a.keras")
    (tmp_path / "mine.keras").write_text("mine")
    done = model(tmp_path, *arguments, "--tf", NEW)
    assert done.status == 2 and complaint in done.stderr
    assert (tmp_path / "mine.keras").read_text() == "mine" and not (tmp_path / "new.keras").exists()
    assert (tmp_path / "a.keras").read_bytes() == (FILES / "functional.keras").read_bytes()


def test_a_model_is_not_loaded_outside_docker_unless_that_is_asked_for(tmp_path):
    done = tfmatrix(
        "model", FILES / "dense.h5", cwd=tmp_path, DOCKER_HOST=f"unix://{tmp_path}/no-engine"
    )
    assert done.status == 3 and "runs only in Docker" in done.stderr


def test_a_graph_with_no_layers_is_not_converted(tmp_path):
    done = model(tmp_path, FILES / "dense-from-222.tflite", "--tf", NEW, "--convert", "new.keras")
    assert done.status == 1 and "Nothing was written: only a Keras model" in done.stdout
    assert not (tmp_path / "new.keras").exists()


@needs_old
@pytest.mark.tensorflow
def test_a_changed_meaning_is_traced_to_its_layer_and_each_way_out_is_run(tmp_path):
    shutil.copy(FILES / "gate-2.1.h5", tmp_path / "gate.h5")
    done = model(tmp_path, "gate.h5", "--tf", f"{OLD},{NEW}", "--json")
    old, new = rows(done)["gate.h5", OLD], rows(done)["gate.h5", NEW]
    assert (done.status, old["status"], new["status"], new["layer"], new["reference"]) == (
        1,
        "same",
        "differs",
        "gate",
        OLD,
    )
    assert [
        word in way
        for word, way in zip(("tf-keras", "--convert", OLD), new["ways_out"], strict=True)
    ] == [True] * 3


@needs_old
@pytest.mark.tensorflow
@pytest.mark.exhaustive
def test_a_converted_model_gives_the_recorded_answers_by_hand(tmp_path):
    shutil.copy(FILES / "two-inputs-2.1.npz", tmp_path / "known.npz")
    done = model(
        tmp_path,
        FILES / "two-inputs-2.1.h5",
        "--tf",
        NEW,
        "--saved-on",
        OLD,
        "--input",
        "known.npz",
        "--convert",
        "new.keras",
    )
    assert done.status == 0 and "optimizer and its state" in done.stdout
    (tmp_path / "case").mkdir()
    (tmp_path / "case/repro.py").write_text(BY_HAND)
    for name in ("known.npz", "new.keras"):
        shutil.move(tmp_path / name, tmp_path / "case")
    (result,) = tfmatrix("case", "--tf", NEW, "--backend", "native", "--json", cwd=tmp_path).results
    assert float(result["observation"]["stdout"].split()[-1]) < 1e-5


@pytest.mark.tensorflow
@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("release", "status", "reference"), [(NEW, "same", "2.15.1"), ("2.15.1", "undecided", "2.15.1")]
)
def test_a_file_that_names_no_release_is_never_the_same_as_itself(
    release, status, reference, tmp_path
):
    with h5py.File(shutil.copy(FILES / "dense.h5", tmp_path), "r+") as file:
        del file.attrs["keras_version"]
    row = rows(model(tmp_path, "dense.h5", "--tf", release, "--json"))["dense.h5", release]
    assert (row["status"], row["reference"]) == (status, reference)
