"""The copy of a project, a case's folder or data is whole, and what is left out is named."""

import itertools
import json
import os
import subprocess
import textwrap

import pytest

from tests.support import ANY, command, needs_linux, tfmatrix, variables

LISTS_ITS_FOLDER = """
    import json, os
    walked = os.walk(".", followlinks=True)
    print(json.dumps([os.path.join(at, name)[2:] for at, dirs, files in walked for name in dirs + files]))
"""
NATIVE = ("--tf", ANY, "--backend", "native")


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))


def run(folder, *arguments):
    """Returns what a script found in its working folder, and our messages."""
    done = tfmatrix(*arguments, *NATIVE, "--json", cwd=folder)
    return set(json.loads(done.results[0]["observation"]["stdout"])), done.stderr


@pytest.mark.tensorflow
@pytest.mark.parametrize("out", ["tfmatrix-tests", "tests"])
def test_a_failing_test_is_not_dropped_with_its_folder(tmp_path, out):
    files = {"test_top.py": "def test_b(): pass", "tests/test_a.py": "def test_a(): assert 0"}
    if out != "tests":
        files["tests/data/simple/case.json"] = '{"x": 1}'
    write(tmp_path, files)
    done = tfmatrix("test", *NATIVE, "--json", "--out", out, cwd=tmp_path)
    assert (done.status, done.verdicts().get("tests/test_a.py::test_a")) == (1, "other-failure")


@pytest.mark.tensorflow
def test_a_project_keeps_odd_names_and_fixtures_that_look_generated(tmp_path):
    kept = ["a\xa0b.txt", "c\u3000d/e.txt", "tab\t.txt", "t/.state/x", "t/venv/pyvenv.cfg"]
    kept += ["t/fixtures/a.egg-info/PKG-INFO", ".tracked/x"]
    write(tmp_path, {"s.py": LISTS_ITS_FOLDER, **dict.fromkeys(kept, "")})
    subprocess.run("git init -q && git add .tracked", shell=True, cwd=tmp_path, check=True)
    assert set(kept) <= run(tmp_path, "s.py", "--project", ".")[0]


@needs_linux
def test_whatever_a_project_loses_is_named(tmp_path):
    files = ["s.py", "ignored/a", ".hidden/a", "env/pyvenv.cfg", "env/bin/python", "node_modules/a"]
    write(tmp_path, {".gitignore": "ignored", **dict.fromkeys(files, ""), "latin\udce9": ""})
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    (tmp_path / "vacant").mkdir()
    (tmp_path / "dangling").symlink_to("gone")
    (tmp_path / "itself").symlink_to("itself")
    os.mkfifo(tmp_path / "pipe")
    done = tfmatrix("plan", "s.py", "--project", ".", *NATIVE, cwd=tmp_path)
    lost = ["ignored", ".hidden", "env", "node_modules", "latin", "vacant", "dangling", "itself"]
    assert [name for name in [*lost, "pipe"] if name not in done.stderr] == []
    assert done.status == 0


def link_each_to_each(folder, count=12):
    write(folder, {f"d{number}/file": "" for number in range(count)})
    for here, there in itertools.permutations(range(count), 2):
        (folder / f"d{here}/to{there}").symlink_to(f"../d{there}")


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        (["s.py", "--project", "linked"], 0, "circular link"),
        (["linked"], 2, "is a link to a folder that holds it"),
        (["s.py", "--data", "linked"], 2, "is a link to a folder that holds it"),
        (["s.py", "--data", "itself"], 2, "does not exist"),
    ],
)
def test_links_in_a_cycle_come_to_an_end_and_are_named(tmp_path, arguments, status, said):
    write(tmp_path, {"s.py": "", "linked/repro.py": ""})
    link_each_to_each(tmp_path / "linked")
    (tmp_path / "itself").symlink_to("itself")
    # The limit only keeps a broken walk, which has 12! ways to go, from hanging the tests.
    done = subprocess.run(
        command("plan", *arguments, *NATIVE),
        capture_output=True,
        text=True,
        cwd=tmp_path,
        env=variables(),
        timeout=120,
    )
    assert (done.returncode, said in done.stderr) == (status, True), done.stderr


@pytest.mark.tensorflow
def test_a_case_folder_and_its_data_are_whole(tmp_path):
    kept = ["inputs/data/simple/case.json", "inputs/x", "array.zarr/.zarray", "set/cats/a\xa0b"]
    write(
        tmp_path / "bug", {"repro.py": LISTS_ITS_FOLDER, ".private": "", **dict.fromkeys(kept, "1")}
    )
    (tmp_path / "bug/set/dogs").mkdir()
    found, messages = run(tmp_path, "bug", "--data", "bug/set")
    assert {*kept, "set/dogs"} <= found
    assert ".private" not in found and ".private" in messages
