"""The rows that a released version stored open whole, and merge with new ones.

The folder is a real run of `tfmatrix model gate.h5 cut.h5 ../a/x/m.h5 --tf 2.1.0` at commit
901e487, before rows had a `file_id`. It stays as it is for good.
"""

import json
import shutil

import pytest
from msgspec.structs import replace

from runner.store.folder import ResultFolder
from runner.store.merge import merge
from tests.support import ROOT, tfmatrix

RELEASED = ROOT / "tests/store/released-901e487-models"


@pytest.fixture
def folder(tmp_path):
    copy = ResultFolder(shutil.copytree(RELEASED, tmp_path / "results"), on_damage=pytest.fail)
    copy.open_for_writing([], None)
    return copy


def rows_in(folder):
    return merge(folder.read()).models


def rerun(folder, name, **changes):
    """Stores a new row on 2.18.0 beside the old one, and returns each release and if it has an id."""
    (old,) = [row for row in rows_in(folder) if row.file == name]
    folder.add_models(
        [replace(old, tensorflow="2.18.0", file_id=f"id of {name}", finished_at="2100", **changes)]
    )
    assert len({row.file for row in rows_in(folder)}) == 3
    return [(row.tensorflow, bool(row.file_id)) for row in rows_in(folder) if row.file == name]


def test_it_opens_whole(tmp_path):
    (file,) = RELEASED.rglob("models.json")
    on_disk = json.loads(file.read_text())["models"]
    done = tfmatrix("report", RELEASED, "--format", "json", "--out", tmp_path)
    opened = json.loads(done.stdout)["models"]
    assert len(on_disk) == 3
    assert all(old.items() <= new.items() for old, new in zip(on_disk, opened, strict=True))
    released = (RELEASED / "README.md").read_text().replace("Way out:", "Workaround:")
    assert tfmatrix("report", RELEASED).stdout.strip() in released


def test_a_new_row_of_the_same_file_joins_the_old_one(folder):
    assert rerun(folder, "gate.h5") == [("2.1.0", True), ("2.18.0", True)]
    assert rerun(folder, "x/m.h5", is_shortened=True) == [("2.1.0", True), ("2.18.0", True)]


def test_a_new_row_of_an_edited_file_replaces_the_old_one(folder):
    assert rerun(folder, "gate.h5", file_hash="edited") == [("2.18.0", True)]


def test_another_file_whose_path_ends_alike_leaves_the_old_row(folder):
    rows = rerun(folder, "x/m.h5", is_shortened=True, file_hash="other")
    assert rows == [("2.1.0", False), ("2.18.0", True)]
