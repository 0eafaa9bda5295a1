"""No command loses a file, and a file that the user has edited is theirs."""

import subprocess

import pytest

from tests.support import ANY, ROOT, files_in, tfmatrix
from tests.workflows.test_action import run_action

STORED = ROOT / "tests/store/schema-1"
MORE_STORED = ROOT / "tests/store/released-caa3cae"
NATIVELY = ("--tf", ANY, "--backend", "native")


def append(path, text):
    edited = path.read_text() + text
    path.write_text(edited)
    return edited


@pytest.mark.parametrize("name", ["README.md", "index.html"])
def test_an_edited_table_or_page_is_not_replaced(tmp_path, name):
    assert tfmatrix("report", STORED, "--format", "html", "--out", tmp_path).status == 0
    edited = append(tmp_path / name, "My notes.\n")
    done = tfmatrix("report", MORE_STORED, "--format", "html", "--out", tmp_path)
    assert (tmp_path / name).read_text() == edited
    assert done.status == 2
    assert f"{name}: was not written by tfmatrix, or has been edited" in done.stderr


def test_an_edited_dockerfile_is_kept_and_stops_nothing(tmp_path):
    assert tfmatrix("report", STORED, "--out", tmp_path).status == 0
    dockerfile = min(tmp_path.glob("environments/*/*.Dockerfile"))
    edited = append(dockerfile, "RUN my-step\n")
    done = tfmatrix("report", STORED, "--out", tmp_path)
    assert (done.status, dockerfile.read_text()) == (0, edited)
    assert dockerfile.name in done.stderr


@pytest.mark.tensorflow
@pytest.mark.parametrize("out", [".", "data/results"])
def test_nothing_is_written_into_the_data_set(tmp_path, out):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/rows.csv").write_text("1,2\n")
    (tmp_path / "train.py").write_text("print(open('data/rows.csv').read())")
    done = tfmatrix("train.py", *NATIVELY, "--data", "data", "--out", out, cwd=tmp_path)
    assert [path.name for path in (tmp_path / "data").iterdir()] == ["rows.csv"]
    assert done.status == 2
    assert "part of the input" in done.stderr


@pytest.mark.tensorflow
@pytest.mark.exhaustive
def test_kept_files_do_not_depend_on_the_size_of_the_cache(tmp_path):
    """The budget is so small that every run leaves the cache, which is why it is a new one."""
    (tmp_path / "saves.py").write_text("open('weights.bin', 'wb').write(bytes(range(256)) * 4096)")
    own = {"cwd": tmp_path, "TFMATRIX_CACHE": tmp_path / "cache"}
    assert tfmatrix("saves.py", *NATIVELY, **own).status == 0  # Builds the environment.
    for _ in range(2):
        done = tfmatrix("saves.py", *NATIVELY, "--keep-files", "--budget", "1MB", **own)
        (kept,) = files_in(tmp_path / "tfmatrix-results/files")
        assert (done.status, kept.read_bytes()) == (0, bytes(range(256)) * 4096)


@pytest.mark.tensorflow
def test_the_actions_results_can_be_committed(tmp_path):
    def git(*words):
        return subprocess.run(["git", *words], cwd=tmp_path, capture_output=True, text=True).stdout

    git("init")
    (tmp_path / "plain.py").write_text("print(1)")
    assert run_action(tmp_path, matrix="plain.py", tf=ANY).status == 0
    git("add", "tfmatrix-results")
    assert "tfmatrix-results/README.md" in git("diff", "--cached", "--name-only")
