"""What a model file says of itself, read from real files of 2.15.1 and 2.22.1, whole and damaged."""

import contextlib
import shutil
import zipfile
from pathlib import Path

import h5py
import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runner.domain.errors import InputError
from runner.saved_models.attempts import FileFacts
from runner.saved_models.extras import read_extras
from runner.saved_models.files import (
    MOST_BYTES,
    MOST_MEMBERS,
    Format,
    FoundModel,
    LinkError,
    NotAModelError,
    TooLargeError,
    find_models,
    sniff,
)
from runner.saved_models.identifying import with_facts
from runner.saved_models.in_cell.facts import facts_of
from runner.system.cache import Cache

FILES = Path(__file__).with_name("files")
POINTER = b"version https://git-lfs.github.com/spec/v1\r\noid sha256:00\r\nsize 15144\r\n"


@pytest.fixture(autouse=True, scope="module")
def scratch_folder(tmp_path_factory):
    """An archive's weights are unpacked in the working folder."""
    with contextlib.chdir(tmp_path_factory.mktemp("working")):
        yield


def read_model(path):
    """Does here what the runner and a cell do between them."""
    model = sniff(FoundModel(path))
    facts = facts_of(str(path), model.format, MOST_BYTES, MOST_MEMBERS)
    return with_facts(model, msgspec.convert(facts, FileFacts))


def copied(name, folder, new_name=None):
    copy = shutil.copytree if (FILES / name).is_dir() else shutil.copy
    return Path(copy(FILES / name, folder / (new_name or name)))


@pytest.mark.parametrize(
    ("name", "says"),
    [
        ("dense.h5", (Format.HDF5, "2.15.0", "")),
        ("functional.keras", (Format.KERAS, "2.15.0", "")),
        ("dense-from-222.keras", (Format.KERAS, "3.16.0", "")),
        ("dense-savedmodel", (Format.SAVED_MODEL, "", "2.15.1")),
        ("dense-from-222.tflite", (Format.TFLITE, "", "2.22.1")),
    ],
)
def test_the_content_says_the_format_and_the_version_whatever_the_name(name, says, tmp_path):
    model = read_model(copied(name, tmp_path, "-my modèle (1).keras"))
    assert (model.format, model.keras, model.tensorflow) == says


@pytest.mark.parametrize(
    "name",
    ["dense.h5", "functional.keras", "dense-from-222.tflite", "dense-savedmodel/saved_model.pb"],
)
def test_a_file_that_is_cut_short_or_a_pointer_is_named_as_such(name, tmp_path):
    model = copied(name.partition("/")[0], tmp_path)
    file = tmp_path / name
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with pytest.raises(NotAModelError, match="cut short"):
        read_model(model)
    file.write_bytes(POINTER)
    with pytest.raises(NotAModelError, match="Git LFS pointer"):
        read_model(model)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "empty"), (b"\n<!DOCTYPE html>", "web page"), (b"\x80\x04", "is not HDF5")],
)
def test_other_content_is_named(content, cause, tmp_path):
    (tmp_path / "model.h5").write_bytes(content)
    with pytest.raises(NotAModelError, match=cause):
        read_model(tmp_path / "model.h5")


def test_weights_with_no_model_are_named(tmp_path):
    with zipfile.ZipFile(FILES / "dense-from-222.keras") as archive:
        archive.extract("model.weights.h5", tmp_path)
    with h5py.File(FILES / "dense.h5") as whole, h5py.File(tmp_path / "old.h5", "w") as weights:
        weights.attrs.update(whole["model_weights"].attrs)
    for name in ("model.weights.h5", "old.h5"):
        with pytest.raises(NotAModelError, match="weights and no model"):
            read_model(tmp_path / name)


def test_a_changed_byte_among_the_weights_of_an_archive_is_damage(tmp_path):
    content = bytearray((FILES / "functional.keras").read_bytes())
    content[-2000] ^= 1
    (tmp_path / "model.keras").write_bytes(content)
    with pytest.raises(NotAModelError, match="checksum"):
        read_model(tmp_path / "model.keras")


def test_a_saved_model_that_lacks_its_variables_is_incomplete(tmp_path):
    model = copied("dense-savedmodel", tmp_path)
    next(model.glob("variables/*.data-*")).unlink()
    with pytest.raises(NotAModelError, match="incomplete"):
        read_model(model)


def test_what_would_unpack_past_the_limit_is_refused_unread(tmp_path):
    with zipfile.ZipFile(copied("functional.keras", tmp_path), "a") as archive:
        archive.writestr("assets/zeros", b"0")
        archive.getinfo("assets/zeros").file_size = 10**11
    with h5py.File(copied("dense.h5", tmp_path), "a") as file:
        file.create_dataset("zeros", (10**6, 10**5), "float32", chunks=(100, 100))
    for name in ("functional.keras", "dense.h5"):
        with pytest.raises(TooLargeError, match=r"past the limit of 4\.0 GB"):
            read_model(tmp_path / name)


@settings(max_examples=300)
@given(
    name=st.sampled_from(
        ["functional.keras", "dense-from-222.tflite", "dense-savedmodel/saved_model.pb"]
    ),
    place=st.integers(-300, 600),
    damage=st.binary(min_size=1, max_size=8),
)
def test_damage_anywhere_is_an_input_error_or_is_left_to_the_cell(
    tmp_path_factory, name, place, damage
):
    content = bytearray((FILES / name).read_bytes())
    content[place : place + len(damage)] = damage
    folder = tmp_path_factory.getbasetemp() / "damaged"
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(content)
    try:
        assert read_model(folder / name.partition("/")[0]).format in Format
    except InputError as error:
        assert error.message.startswith("it")


def test_a_folder_is_searched_at_any_depth_and_each_model_counts_once(tmp_path):
    for folder in ("old", ".git", "venv"):
        (tmp_path / folder).mkdir()
        copied("dense.h5", tmp_path / folder, "A.H5")
    (tmp_path / "venv/pyvenv.cfg").touch()
    (tmp_path / "old/._A.H5").touch()
    saved = copied("dense-savedmodel", tmp_path)
    found = find_models([tmp_path, saved / "saved_model.pb"])
    assert [model.path for model in found] == [saved, tmp_path / "old/A.H5"]
    with pytest.raises(InputError, match="holds no model"):
        find_models([saved / "variables"])


def test_a_link_within_a_saved_model_is_followed_and_one_to_nothing_is_named(tmp_path):
    model = copied("dense-savedmodel", tmp_path)
    (model / "variables").rename(model / "kept")
    (model / "variables").symlink_to("kept")
    assert read_model(model).tensorflow == "2.15.1"
    (model / "gone").symlink_to(model / "nowhere")
    with pytest.raises(NotAModelError, match=r"its file gone is a link to nothing$"):
        read_model(model)


def test_a_soft_link_of_hdf5_is_allowed_unless_it_leads_through_an_external_one(tmp_path):
    model = copied("dense.h5", tmp_path)
    with h5py.File(model, "a") as file:
        file["alias"] = h5py.SoftLink("/model_weights")
        file["model_weights/cycle"] = file["model_weights"]
    assert read_model(model).keras == "2.15.0"
    with h5py.File(model, "a") as file:
        file["model_weights/far"] = h5py.ExternalLink("other.h5", "/")
    with pytest.raises(LinkError, match="an external link"):
        read_model(model)


def test_inputs_must_be_whole_and_plain_arrays(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}]))
    np.savez(tmp_path / "objects.npz", x=np.array([{}]))
    np.save(tmp_path / "cut.npy", np.zeros(100))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "cut.npy").read_bytes()[:300])
    (tmp_path / "text.npy").write_text("1,2,3")
    for name in ("objects.npy", "objects.npz", "cut.npy", "text.npy"):
        with pytest.raises(InputError, match="plain arrays"):
            read_extras([], [tmp_path / name], None, Cache(tmp_path))


def test_code_is_read_as_it_was_saved_and_a_slip_in_it_has_its_line(tmp_path):
    (tmp_path / "my layers.py").write_bytes("x = 'é'\r\n".encode("utf-16"))
    assert read_extras([tmp_path / "my layers.py"], [], None, Cache(tmp_path)).code == (
        ("my layers.py", "x = 'é'\n"),
    )
    (tmp_path / "slip.py").write_text("\nclass Gate(:\n")
    with pytest.raises(InputError, match=r"slip\.py:2"):
        read_extras([tmp_path / "slip.py"], [], None, Cache(tmp_path))
