"""A model file is parsed only in a cell, and nothing that it points to outside itself is read."""

import json
import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.support import ANY, ROOT, tfmatrix

FILES = ROOT / "tests/saved_models/files"
# Writes models whose weights lie in another file, in each of HDF5's three ways.
POINT_OUTSIDE = """
import shutil, sys, h5py
source, outside = sys.argv[1:]
with h5py.File(outside, "w") as file:
    file["values"] = [1.0, 2.0]
with h5py.File(shutil.copy(source, "link.h5"), "a") as file:
    file["model_weights/far"] = h5py.ExternalLink(outside, "/values")
with h5py.File(shutil.copy(source, "storage.h5"), "a") as file:
    file.create_dataset("model_weights/far", (2,), "u1", external=[(outside, 0, 2)])
with h5py.File(shutil.copy(source, "virtual.h5"), "a") as file:
    layout = h5py.VirtualLayout((2,), "f8")
    layout[:] = h5py.VirtualSource(outside, "values", (2,))
    file.create_virtual_dataset("model_weights/far", layout)
"""


def check(folder, *arguments, **variables):
    options = "--tf", ANY, "--backend", "native", "--json"
    done = tfmatrix("model", *arguments, *options, cwd=folder, **variables)
    return done.status, {row["file"]: row for row in json.loads(done.stdout)["models"]}


@pytest.mark.parametrize("member", ["saved_model.pb", "variables", "assets/words.txt"])
def test_a_link_in_a_saved_model_is_not_followed_out_of_it(member, tmp_path):
    model = shutil.copytree(FILES / "dense-savedmodel", tmp_path / "model")
    (model / "assets").mkdir()
    (model / "assets/words.txt").write_text("private words")
    (model / member).rename(tmp_path / "outside")
    (model / member).symlink_to(tmp_path / "outside")
    status, rows = check(tmp_path, "model")
    assert (status, rows["model"]["status"]) == (2, "undecided")
    assert f"{member} is a link that leads out" in rows["model"]["reason"]
    assert str(tmp_path) not in rows["model"]["reason"]


def test_a_link_in_a_folder_is_not_followed_out_of_it_unless_it_is_named(tmp_path):
    (tmp_path / "outside").write_text("<html>")
    (tmp_path / "models").mkdir()
    (tmp_path / "models/far.h5").symlink_to("../outside")
    (tmp_path / "models/loop.h5").symlink_to("loop.h5")
    status, rows = check(tmp_path, "models")
    assert (status, rows["models/loop.h5"]["status"]) == (2, "fails")
    assert "a link that leads out" in rows["models/far.h5"]["reason"]
    assert "a web page" in check(tmp_path, "models/far.h5")[1]["models/far.h5"]["reason"]


@pytest.mark.tensorflow
def test_hdf5_that_refers_to_another_file_is_not_loaded(tmp_path):
    models = tmp_path / "models"
    models.mkdir()
    command = [sys.executable, "-c", POINT_OUTSIDE, FILES / "gate-2.1.h5", tmp_path / "outside"]
    subprocess.run(command, cwd=models, check=True)
    with zipfile.ZipFile(models / "archive.keras", "w") as archive:
        archive.writestr("config.json", "{}")
        archive.write(models / "link.h5", "model.weights.h5")
    status, rows = check(models, ".", "--saved-on", ANY)
    assert (status, len(rows)) == (2, 4)
    for row in rows.values():
        assert row["status"] == "undecided" and "refers to another file" in row["reason"]


@pytest.mark.tensorflow
def test_a_file_is_read_with_no_parser_on_the_host(tmp_path):
    """Stand-ins that refuse to be imported take the place of the parsers, in the runner alone."""
    (tmp_path / "parsers").mkdir()
    for name in ("h5py", "flatbuffers"):
        (tmp_path / f"parsers/{name}.py").write_text("raise SystemExit('parsed on the host')")
    (tmp_path / "cut.h5").write_bytes((FILES / "dense.h5").read_bytes()[:5000])
    whole = (FILES / "dense-from-222.tflite").read_bytes()
    (tmp_path / "cut.tflite").write_bytes(whole[: len(whole) // 2])
    _, rows = check(tmp_path, "cut.h5", "cut.tflite", PYTHONPATH=f"{tmp_path}/parsers:{ROOT}")
    assert rows["cut.h5"]["reason"] == "It is cut short: it has 5,000 of its 15,144 bytes."
    assert "cut short" in rows["cut.tflite"]["reason"]
