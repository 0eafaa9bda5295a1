"""Only what we wrote is replaced, renamed or removed."""

import shutil
import subprocess

import pytest

from runner.domain.errors import InputError
from runner.store.writing import OutputFile, Writer
from runner.system.cache import Cache
from runner.system.text import read_text
from tests.store.test_results import SCHEMA_1
from tests.support import files_in, tfmatrix

LEDGER_OF_901E487 = SCHEMA_1.with_name("released-901e487-ledger")


def test_a_file_is_ours_until_the_user_edits_it(tmp_path):
    Writer(tmp_path).write("triaged/a/repro.py", "one")
    Writer(tmp_path).write("triaged/a/repro.py", "two")
    (tmp_path / "triaged/a/repro.py").write_text("edited")
    with pytest.raises(InputError, match="not written by tfmatrix"):
        Writer(tmp_path).write("triaged/a/repro.py", "three")
    assert (tmp_path / "triaged/a/repro.py").read_text() == "edited"


def test_what_the_command_has_read_is_not_changed_though_we_wrote_it(tmp_path):
    Writer(tmp_path).write("triaged/a.md", "a comment")
    read_text(tmp_path / "triaged/a.md", 100)
    with pytest.raises(InputError, match="part of the input"):
        Writer(tmp_path).write("triaged/a.md", "another")


@pytest.mark.parametrize("name", ["../outside", "/outside", "mine/within", "link"])
def test_no_name_leads_to_a_file_of_the_users(tmp_path, name):
    (tmp_path / "mine").write_text("mine")
    (tmp_path / "link").symlink_to("mine")
    with pytest.raises(InputError):
        Writer(tmp_path).write(name, "ours")
    assert (tmp_path / "link").read_text() == "mine"


def test_removing_a_folder_leaves_the_users_files_in_it(tmp_path):
    Writer(tmp_path).write("files/a/deep/ours.txt", "ours")
    (tmp_path / "files/a/mine.txt").write_text("mine")
    Writer(tmp_path).remove("files/a")
    assert [path.name for path in (tmp_path / "files/a").iterdir()] == ["mine.txt"]


def test_one_named_file_is_replaced_only_if_we_wrote_it(tmp_path):
    cache, folder = Cache(tmp_path / "cache"), tmp_path / "work"
    OutputFile(folder / "small.py", cache).write("one")
    OutputFile(folder / "small.py", cache).write("two")
    assert {path.name: path.read_text() for path in folder.iterdir()} == {"small.py": "two"}
    (folder / "mine.py").write_text("mine")
    with pytest.raises(InputError, match="not written by tfmatrix"):
        OutputFile(folder / "mine.py", cache)


def test_a_readme_of_the_users_is_kept_though_the_folder_holds_results(tmp_path):
    stored = shutil.copytree(SCHEMA_1, tmp_path / "results")
    (stored / "README.md").write_text("mine")
    done = tfmatrix("report", SCHEMA_1, "--out", stored)
    assert (done.status, (stored / "README.md").read_text()) == (2, "mine")
    assert "not written by tfmatrix" in done.stderr


def test_the_users_own_json_under_data_is_neither_read_nor_renamed(tmp_path):
    stored = shutil.copytree(SCHEMA_1, tmp_path / "results")
    mine = [stored / "data/metrics.json", stored / "data/chained-gather-nd/notes.json"]
    for path in mine:
        path.write_text('{"loss": 1}')
    done = tfmatrix("report", SCHEMA_1, "--out", stored)
    assert (done.status, [path.read_text() for path in mine]) == (0, ['{"loss": 1}'] * 2)
    assert "damaged" not in done.stderr


def test_a_scratch_folder_stays_out_of_git_status(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    for name in ("tfmatrix-results", "results"):
        assert tfmatrix("report", SCHEMA_1, "--out", tmp_path / name).status == 0
    status = subprocess.run(
        ["git", "status", "--short"], cwd=tmp_path, capture_output=True, text=True
    ).stdout
    assert status == "?? results/\n"


def test_a_file_stays_ours_when_git_changes_its_line_ends(tmp_path):
    Writer(tmp_path).write("README.md", "one\ntwo\n")
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert Writer(tmp_path).can_write("README.md")


def test_two_writers_of_one_folder_know_each_others_files(tmp_path):
    first, second = Writer(tmp_path), Writer(tmp_path)
    for turn, writer in enumerate([first, second, first, second]):
        writer.write("README.md", f"table {turn}")
    assert (tmp_path / "README.md").read_text() == "table 3"


def test_the_ledger_of_commit_901e487_still_tells_our_files_from_edited_ones(tmp_path):
    """The fixture is a real run with --keep-files. That release did not list tables or locks."""
    folder = shutil.copytree(LEDGER_OF_901E487, tmp_path / "results")
    names = [path.relative_to(folder).as_posix() for path in files_in(folder)]
    names.remove(".tfmatrix-files")
    assert all(map(Writer(folder).can_write, names))

    Writer(folder).write("new.txt", "brings the ledger up to date")
    assert all(map(Writer(folder).can_write, names))
    for name in (name for name in names if not name.endswith(".json")):
        with (folder / name).open("a") as file:
            file.write("mine")
        assert not Writer(folder).can_write(name), name
