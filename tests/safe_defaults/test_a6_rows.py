"""The row of one model file never replaces that of another, and shows no private path.

The files are no models, so that each gets its own reason with no environment.
"""

import json
import shutil

from tests.support import NEW, tfmatrix

EMPTY, PAGE, OTHER = b"", b"<html>", b"\x80\x04"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def check(folder, *arguments, **variables):
    folder.mkdir(exist_ok=True)
    done = tfmatrix(
        "model", *arguments, "--tf", NEW, "--backend", "native", cwd=folder, **variables
    )
    assert done.status == 2, done.stderr


def stored(results):
    (file,) = results.rglob("models.json")
    return json.loads(file.read_text())["models"]


def reasons(results):
    return sorted(row["reason"][:11] for row in stored(results))


def test_files_whose_paths_end_alike_keep_a_row_each_and_a_rerun_replaces_its_own(tmp_path):
    write(tmp_path / "a/x/m.h5", EMPTY)
    write(tmp_path / "b/x/m.h5", PAGE)
    results = tmp_path / "work/tfmatrix-models"
    check(tmp_path / "work", "../a/x/m.h5")
    check(tmp_path / "work", "../b/x/m.h5")
    assert reasons(results) == ["It is a web", "It is empty"]
    assert (results / "README.md").read_text().count("❌ fails") == 2
    write(tmp_path / "a/x/m.h5", OTHER)
    check(tmp_path / "work", "../b/x/m.h5", tmp_path / "a/x/m.h5")
    assert reasons(results) == ["It is a web", "It is not H"]
    assert [row["file"] for row in stored(results)] == ["a/x/m.h5", "b/x/m.h5"]


def test_files_of_one_name_in_two_working_folders_share_a_result_folder(tmp_path):
    write(tmp_path / "a/m.h5", EMPTY)
    write(tmp_path / "b/m.h5", PAGE)
    check(tmp_path / "a", "m.h5", "--out", "../results")
    check(tmp_path / "b", "m.h5", "--out", "../results")
    check(tmp_path, "a/m.h5", "--out", "results")
    assert reasons(tmp_path / "results") == ["It is a web", "It is empty"]


def test_a_rerun_in_a_project_that_was_moved_replaces_its_row(tmp_path):
    write(tmp_path / "before/m.h5", EMPTY)
    check(tmp_path / "before", "m.h5")
    shutil.move(tmp_path / "before", tmp_path / "after")
    write(tmp_path / "after/m.h5", PAGE)
    check(tmp_path / "after", "m.h5")
    assert reasons(tmp_path / "after/tfmatrix-models") == ["It is a web"]


def test_neither_the_home_folder_nor_the_way_to_a_far_file_is_published(tmp_path):
    files = tmp_path / "ada-lovelace/m.h5", tmp_path / "secret-client/models/v2/m.h5"
    for file in files:
        write(file, EMPTY)
    check(tmp_path / "work", *files, HOME=tmp_path / "ada-lovelace")
    results = tmp_path / "work/tfmatrix-models"
    assert [row["file"] for row in stored(results)] == ["m.h5", "v2/m.h5"]
    assert tmp_path.name not in (results / "README.md").read_text()
