"""`tfmatrix why`, from its arguments to its output.

Most scripts here use NumPy alone and differ along a variable, which takes a fraction of TensorFlow's time.
"""

import json
import textwrap
from pathlib import Path

import pytest

from tests.support import ANY, NEW, ROOT, tfmatrix

pytestmark = pytest.mark.tensorflow
SCRIPTS = Path(__file__).with_name("scripts")
SIDES = ("--env", "SIDE=old", "--env", "SIDE=new")
LIBRARY = """\
import numpy as np
exec(open("library.txt").read())
"""
UNWATCHED = """\
import os, random
IS_NEW = os.environ["SIDE"] == "new"
def gate(x): return np.clip(x * (1 / 6 if IS_NEW else 0.2) + 0.5, 0, 1)
def third(x): return x * np.float32(1 / 3) if IS_NEW else x / np.float32(3)
def release(): return 2.0 + IS_NEW
def noise(): return np.random.rand(3)
def fragile(old, new): return 1 / (random.SystemRandom().random() >= (new if IS_NEW else old))
"""


def why(folder, *arguments):
    done = tfmatrix("why", *arguments, "--backend", "native", "--json", cwd=folder)
    assert done.status == 0, done.stderr
    printed = json.loads(done.stdout)
    return printed["why"] | {"runs": printed["runs"], "text": done.stderr}


def why_of(folder, code):
    """The code begins at line 3."""
    (folder / "bug").mkdir(exist_ok=True)
    (folder / "bug/repro.py").write_text(LIBRARY + textwrap.dedent(code))
    (folder / "bug/library.txt").write_text(UNWATCHED)
    return why(folder, "bug", "--tf", ANY, *SIDES)


def test_it_names_the_first_line_that_matters_then_stores_it_and_needs_no_run_the_second_time(
    tmp_path,
):
    code = """\
        unrelated = release()
        def score(x):
            return np.sum(2 * gate(x - 1))
        print(np.exp(score(np.arange(3.0) + noise())))
    """
    found = why_of(tmp_path, code)
    assert (found["file"], found["line"], found["switch"]) == ("repro.py", 5, "SIDE")
    assert [cause["operation"] for cause in found["causes"]] == ["gate(x - 1)"]
    table = (tmp_path / "tfmatrix-results/README.md").read_text()
    assert ("repro.py:5" in table, "differs on" in table, "cannot tell on" in table) == (
        True,
        True,
        False,
    )
    again = why_of(tmp_path, code)
    assert (again["runs"], again["line"]) == (0, 5)


def test_a_wrong_value_that_is_fed_to_a_draw_is_not_put_down_to_chance(tmp_path):
    found = why_of(tmp_path, "middle = gate(np.ones(2))\nprint(np.random.normal(middle, 0.001))\n")
    assert (found["difference"], found["line"]) == ("values", 3)


def test_two_causes_are_both_named(tmp_path):
    found = why_of(tmp_path, "a = gate(np.ones(2))\nb = a * 2\nc = release()\nprint(b, c)\n")
    assert [(cause["line"], cause["is_taken_away"]) for cause in found["causes"]] == [
        (3, True),
        (5, True),
    ]
    assert found["way_out"] == "export SIDE=old"


@pytest.mark.parametrize(
    ("code", "difference"),
    [
        ("print(np.ones(3) * 2)", "none"),
        ("print(third(np.arange(20, dtype='float32')))", "rounding"),
        ("print(noise() * 2)", "chance"),
    ],
)
def test_where_the_cells_agree_it_names_nothing(tmp_path, code, difference):
    found = why_of(tmp_path, code)
    assert found["difference"] == difference
    assert {found[key] for key in ("releases", "package", "switch", "file", "line", "way_out")} == {
        None
    }


def test_rounding_that_grows_is_no_bug_in_a_later_line(tmp_path):
    code = """\
        x = np.linspace(0.1, 0.9, 9, dtype="float32")
        for _ in range(60):
            y = third(x)
            x = np.float32(11.7) * y * (1 - x)
        print(x)
    """
    found = why_of(tmp_path, code)
    assert (found["difference"], found["line"]) == ("grown-rounding", None)
    assert "From repro.py:5" in found["text"]


def test_a_failed_check_leads_to_the_value_and_an_error_to_its_own_line(tmp_path):
    found = why_of(tmp_path, "value = gate(1.0)\nassert abs(value - 0.7) < 1e-6\n")
    assert (found["line"], found["fails_at"]["line"]) == (3, 4)
    found = why_of(tmp_path, "def pick():\n    return [0, 1, 2][int(release())]\npick()\n")
    assert (found["difference"], found["line"]) == ("failure", 4)


@pytest.mark.parametrize(("rates", "difference"), [("0, 0.75", "failure"), ("0.5, 0.5", "flaky")])
def test_a_flaky_failure_is_blamed_on_the_cell_only_if_the_reference_never_has_it(
    tmp_path, rates, difference
):
    found = why_of(tmp_path, f"import random\nfragile({rates})\n")
    assert (found["difference"], found["switch"]) == (
        difference,
        "SIDE" if difference == "failure" else None,
    )


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--tf", NEW], "there is only one configuration"),
        (["--tf", NEW, "--mode", "eager,graph,xla"], "was given more"),
        (["--tf", NEW, "--mode", "eager,graph", *SIDES], "in more than one way"),
    ],
)
def test_anything_but_two_cells_along_one_axis_exits_2(tmp_path, options, said):
    done = tfmatrix(
        "why", ROOT / "examples/surprise.py", "--backend", "native", *options, cwd=tmp_path
    )
    assert (done.status, said in done.stderr, list(tmp_path.iterdir())) == (2, True, [])


@pytest.mark.exhaustive
def test_a_rewrite_across_two_lines_is_found_though_watching_one_of_them_stops_it(tmp_path):
    found = why(tmp_path, ROOT / "examples/surprise.py", "--tf", NEW, "--mode", "eager,graph")
    assert (found["file"], found["line"], found["switch"]) == ("surprise.py", 7, "constant_folding")
    assert found["causes"][0]["rewritten_with"] == [6]
    assert '"constant_folding": False' in found["way_out"]


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("script", "modes", "lines", "switch"),
    [
        ("two_causes.py", "eager,xla", [8, 9], "xla,constant_folding"),
        ("in_a_loop.py", "eager,xla", [5], "xla"),
        ("trains.py", "eager,xla", [12], "xla"),
        (
            "counts_calls.py",
            "eager,graph",
            [],
            None,
        ),  # No line gives another result: one runs less often.
        ("unseeded.py", "eager,graph", [], None),
    ],
)
def test_lines_inside_graphs(tmp_path, script, modes, lines, switch):
    found = why(tmp_path, SCRIPTS / script, "--tf", NEW, "--mode", modes)
    assert ([cause["line"] for cause in found["causes"]], found["switch"]) == (lines, switch)


@pytest.mark.exhaustive
def test_a_line_in_a_parallel_map_is_found(tmp_path):
    assert why(tmp_path, SCRIPTS / "in_a_dataset.py", "--tf", "2.15.1,2.16.1")["line"] == 6


@pytest.mark.exhaustive
def test_inside_a_model_with_random_weights_it_names_the_layer(tmp_path):
    found = why(tmp_path, SCRIPTS / "in_a_model.py", "--tf", "2.15.1,2.16.1")
    assert [(cause["line"], cause["layer"]) for cause in found["causes"]] == [(13, "gate (Dense)")]
    assert 'name="gate"' in found["causes"][0]["made_at"]["operation"]
    # Its runs had their draws held, so the table gets their cause and not their results.
    table = (tmp_path / "tfmatrix-results/README.md").read_text()
    assert "it first shows at in_a_model.py:13" in table


@pytest.mark.exhaustive
@pytest.mark.parametrize("releases", [f"2.15.1,{NEW}", f"{NEW},2.15.1"])
def test_keras_is_named_in_either_order_and_the_table_agrees(tmp_path, releases):
    code = "import tensorflow as tf\nprint(tf.keras.activations.hard_sigmoid(tf.ones(2)))\n"
    (tmp_path / "bug.py").write_text(code)
    found = why(tmp_path, "bug.py", "--tf", releases)
    assert (found["package"], found["switch"]) == ("keras", "legacy_keras")
    assert ("tf-keras" in found["way_out"]) == releases.startswith("2.15")
    table = (tmp_path / "tfmatrix-results/README.md").read_text()
    assert (f"differs on 2.16.1 and {NEW}" in table, "cannot tell on" in table) == (True, False)
    assert "| 2.15.1 |" in table


def test_a_test_that_numpy_broke_names_numpy_and_a_pin_that_makes_it_pass(tmp_path):
    (tmp_path / "pyproject.toml").write_text(
        '[project]\nname = "p"\nversion = "1"\n[tool.setuptools]\npy-modules = []\n'
    )
    (tmp_path / "test_a.py").write_text(
        "import numpy as np\n\n\ndef test_a():\n    assert np.in1d([1], [1]).all()\n"
    )
    found = why(tmp_path, "test_a.py::test_a", "--tf", f"{NEW},latest")
    assert (found["package"], found["package_versions"]["differs"][:4], found["line"]) == (
        "numpy",
        "2.4.",
        5,
    )
    pin = found["way_out"].removeprefix("pip install ")
    assert tfmatrix("test", "--backend", "native", "--pin", pin, cwd=tmp_path).status == 0


def test_the_line_may_be_in_any_file_of_a_project(tmp_path):
    files = {
        "pyproject.toml": '[project]\nname = "p"\nversion = "1"\ndependencies = ["tensorflow"]\n[tool.setuptools]\npy-modules = ["scores"]\n',
        "library.txt": UNWATCHED,
        "scores.py": LIBRARY + "def score(x):\n    opened = gate(x) * x\n    return opened.sum()\n",
        "test_scores.py": "import numpy as np\nfrom scores import score\ndef test_it():\n    assert np.isclose(score(np.ones(2)), 1.4)\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    found = why(tmp_path, "test_scores.py::test_it", "--tf", NEW, *SIDES)
    assert (found["file"], found["line"], found["fails_at"]["file"]) == (
        "scores.py",
        4,
        "test_scores.py",
    )


def test_a_case_of_a_matrix_gets_its_cause_and_no_further_cells(tmp_path):
    why_of(tmp_path, "print(release())\n")
    (tmp_path / "matrix.yaml").write_text(f"tensorflow: ['{ANY}']\ncases: [bug]\n")
    tfmatrix("matrix.yaml", "--backend", "native", "--out", "table", cwd=tmp_path)
    why(tmp_path, "bug", "--tf", ANY, *SIDES, "--out", "table")
    assert len(tfmatrix("report", "table", "--format", "json", cwd=tmp_path).results) == 1
    assert "repro.py:3" in (tmp_path / "table/README.md").read_text()


def test_a_secret_in_a_wrong_value_is_not_in_the_answer(tmp_path):
    secret = "q7Zr-made-up-K2vX9"
    (tmp_path / "bug.py").write_text(
        "import os\nimport numpy as np\n"
        'names = np.array([os.environ["SIDE"] + os.environ["API_TOKEN"]])\n'
        'print(float(names[0].startswith("new")))\n'
    )
    found = why(tmp_path, "bug.py", "--tf", ANY, *SIDES, "--env", f"API_TOKEN={secret}")
    assert (found["line"], "<***" in found["causes"][0]["values"]) == (3, True)
    assert secret not in json.dumps(found)
