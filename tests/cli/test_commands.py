"""The commands that need no TensorFlow."""

import json
import subprocess
import sys

import pytest

from tests.support import ROOT, project, tfmatrix

MATRIX = """
tensorflow: [2.10, v2.11]
targets: [CPU, gpu]
modes: [eager, xla]
exclude:
  - {target: cuda, tensorflow: 1.15..2.10}
  - {case: b, mode: xla}
include: [{tensorflow: 2.12.0, target: cpu, mode: graph}]
"""


@pytest.fixture
def matrix(tmp_path):
    path = project(tmp_path / "déjà vu", {"a": "", "b": ""})
    path.write_text(MATRIX)
    return path


def planned(matrix, *options):
    cells = json.loads(tfmatrix("plan", matrix, "--format", "json", *options).stdout)["cells"]
    return [
        " ".join([cell["tensorflow"], cell["target"], cell["mode"], *cell["cases"]])
        for cell in cells
    ]


def test_plan_applies_exclude_and_include(matrix):
    assert planned(matrix) == [
        "2.10.1 cpu eager a b",
        "2.10.1 cpu xla a",
        "2.11.1 cpu eager a b",
        "2.11.1 cpu xla a",
        "2.11.1 cuda eager a b",
        "2.11.1 cuda xla a",
        "2.12.0 cpu graph a b",
    ]


def test_a_filter_replaces_its_axis_and_filters_include(matrix):
    assert planned(matrix, "--tf", "2.13.0", "--target", "cpu", "--case", "b") == [
        "2.13.0 cpu eager b"
    ]
    assert planned(matrix, "--tf", "2.12.0", "--target", "cpu", "--mode", "graph") == [
        "2.12.0 cpu graph a b"
    ]


def test_plan_says_why_a_cell_will_not_run():
    table = tfmatrix("plan", ROOT / "matrix.yaml").stdout
    assert "unsupported: XLA has no compiler for Metal" in table


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (
            ["--tf", "2.9.9"],
            "--tf: TensorFlow 2.9.9 does not exist, or is no longer on the package index. The nearest is 2.9.3",
        ),
        (["--tf", ","], "--tf: selects nothing"),
        (["--mode", "eagre"], "Did you mean 'eager'?"),
        (["--case", "c"], "there is no case 'c'"),
        (["--case", "b", "--mode", "xla"], "nothing is left to run"),
        (["--timeout", "nan"], "--timeout"),
        (["--budget", "12"], "is not a size"),
        (["--jobs", "0"], "--jobs"),
        (["--cells", "2.10.1/cpu"], "is not a cell"),
    ],
)
def test_bad_input_exits_2_before_anything_is_written(matrix, options, said):
    done = tfmatrix(matrix, *options)
    assert done.status == 2
    assert said in done.stderr
    assert not (matrix.parent / "results").exists()


def test_a_release_in_the_file_that_does_not_exist_is_placed(matrix):
    matrix.write_text("tensorflow:\n  - 2.10\n  - 2.0.0a0\n")
    assert f"{matrix}:3: TensorFlow 2.0.0a0" in tfmatrix(matrix).stderr


@pytest.mark.parametrize(
    "arguments", [["missing.yaml"], ["repot"], ["report", "nowhere"], ["diff", ".", "."]]
)
def test_what_is_not_there_exits_2(tmp_path, arguments):
    assert tfmatrix(*arguments, cwd=tmp_path).status == 2


def test_missing_hardware_is_incomplete_only_when_it_was_asked_for(tmp_path):
    matrix = project(tmp_path, {"a": ""}, "2.18.0", targets="cuda")
    hidden = {"CUDA_VISIBLE_DEVICES": ""}
    done = tfmatrix(matrix, "--json", **hidden)
    assert (done.status, done.verdicts()) == (0, {"a": "not-run"})
    assert tfmatrix(matrix, "--target", "cuda", **hidden).status == 3


def test_doctor_says_what_is_missing_and_what_to_do(tmp_path):
    done = tfmatrix("doctor", DOCKER_HOST=f"unix://{tmp_path}/none")
    assert done.status == 0
    assert "Install or start Docker" in done.stdout
    assert "yes: native" in done.stdout


def test_help_loads_no_heavy_library():
    imported = tfmatrix("--help", PYTHONPROFILEIMPORTTIME=1).stderr
    assert not [
        name
        for name in ("docker", "yaml", "jinja2", "rich", "requests", "rattler")
        if f" {name}\n" in imported
    ]


def test_an_error_message_passes_no_terminal_escape_through(tmp_path):
    done = tfmatrix("plan", tmp_path / "\x1b]0;title\x07.yaml")
    assert (done.status, "\x1b" in done.stderr) == (2, False)


@pytest.mark.parametrize(
    "error",
    [
        "TypeError: Could not locate function 'mse'. Make sure custom classes are decorated",
        'Traceback (most recent call last):\n  File "/home/a/b.py", line 9, in <module>\n'
        "ValueError: Could not deserialize 'keras.metrics.mse' because it is not a KerasSaveable subclass",
    ],
)
def test_an_error_finds_its_bug_in_the_published_results(error):
    done = tfmatrix("find", error, "--results", ROOT / "results")
    assert [line for line in done.stdout.splitlines() if not line.startswith(" ")] == [
        "h5-reload-mse"
    ]
    assert "compile=False" in done.stdout


def test_on_windows_any_command_points_to_wsl():
    as_on_windows = "import sys; sys.modules['fcntl'] = None; import runner.cli; sys.platform = 'win32'; runner.cli.main()"
    for arguments in (["matrix.yaml"], ["doctor"], ["--help"]):
        done = subprocess.run(
            [sys.executable, "-c", as_on_windows, *arguments],
            capture_output=True,
            text=True,
            cwd=ROOT,
        )
        assert (done.returncode != 0, done.stderr.count("\n")) == (True, 1)
        assert "WSL" in done.stderr


def test_examples_copies_what_the_manual_uses_and_nothing_over_a_file_of_the_users(tmp_path):
    assert [tfmatrix("examples", cwd=tmp_path).status for _ in range(2)] == [0, 0]
    assert (tmp_path / "cases/h5-reload-mse/repro.py").is_file()
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/matrix.yaml").write_text("mine")
    done = tfmatrix("examples", tmp_path / "mine")
    assert (done.status, [path.read_text() for path in (tmp_path / "mine").iterdir()]) == (
        2,
        ["mine"],
    )
