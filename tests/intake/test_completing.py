"""What is added to a report's code so that it runs: calls, back ends and data sets."""

import json
import subprocess
import sys

import pytest

from runner.domain.errors import InputError
from runner.intake.sources import read_report
from tests import support


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setenv("KERAS_HOME", str(tmp_path / "keras-home"))

    def report_of(text, name="report.md"):
        (tmp_path / name).write_text(text)
        return read_report(str(tmp_path / name))

    return report_of


def fence(code):
    return f"```python\n{code}\n```\n"


@pytest.mark.parametrize(
    ("code", "last_line"),
    [
        ("def test_sum():\n    assert tf.add(1, 1) == 3", "test_sum()"),
        (
            "x = tf.ones(1)\ndef test_sum(self):\n    self.assertAllEqual(x, [2])",
            "test_sum(tf.test.TestCase())",
        ),
        ("def test_file(tmp_path):\n    tf.io.read_file(tmp_path)", "test_file(pathlib.Path())"),
        (
            "class Sums(tf.test.TestCase):\n    def test_one(self):\n        tf.add(1, 1)",
            "unittest.main()",
        ),
        ("class TestSums:\n    def test_one(self):\n        tf.add(1, 1)", "TestSums().test_one()"),
        (
            "@pytest.mark.parametrize('n', [1])\ndef test_n(n):\n    tf.ones(n)",
            'pytest.main([__file__, "-q", "-s"])',
        ),
        ("def helper():\n    return tf.ones(1)\ndef main():\n    print(helper())", "main()"),
        ("x = tf.ones(1)\ndef twice(factor=2):\n    return x * factor", "print(twice())"),
        ("def unused():\n    tf.ones(2)\nprint(tf.ones(1))", "print(tf.ones(1))"),
        ("def test_sum():\n    tf.add(1, 1)\nprint(test_sum())", "print(test_sum())"),
        (
            "class Sums(tf.test.TestCase):\n    def test_one(self):\n        print(1)\ntf.test.main()",
            "tf.test.main()",
        ),
    ],
)
@pytest.mark.parametrize("name", ["report.md", "report.py"])
def test_what_nothing_calls_is_called_once(read, code, last_line, name):
    script = read(fence(code) if name.endswith("md") else code, name).programs[0].script
    assert script.splitlines()[-1] == last_line
    assert script.splitlines().count(last_line) == 1


@pytest.mark.parametrize(
    "ending",
    [
        "model.fit(\n    x,\n    epochs=",
        "print('the lo",
        "def build(size):",
        "for row in tf.range(3):\n    f(row,",
    ],
)
@pytest.mark.parametrize("closing", ["", "\n```\n"])
def test_a_script_that_breaks_off_runs_as_far_as_it_goes(read, ending, closing):
    (program,) = read(
        f"```python\nimport tensorflow as tf\nprint(tf.ones(1))\n{ending}{closing}"
    ).programs
    assert program.script == "import tensorflow as tf\nprint(tf.ones(1))\n"
    assert program.cut_short
    assert "breaks off" in program.notes[0]


def test_a_last_line_that_is_cut_inside_a_name_is_left_out(read):
    assert (
        read("```python\nprint(tf.ones(1))\ntotal = tf.redu")
        .programs[0]
        .script.endswith("print(tf.ones(1))\n")
    )


def test_a_whole_script_is_not_cut_short_and_damage_in_its_middle_is_refused(read):
    assert not read(fence("print(tf.ones(1))")).programs[0].cut_short
    assert read("```python\nprint(tf.ones(1))\n").programs[0].cut_short
    with pytest.raises(InputError, match="not valid Python"):
        read(fence("import tensorflow as tf\nprint(1)\nx = tf.ones(2\nprint(x)"))


def test_a_comment_below_the_last_line_stays_with_the_code(read):
    script = read(fence("x = tf.ones(2)\nx.shape\n# gives (2, 1)")).programs[0].script
    assert script.splitlines()[-2:] == ["print(x.shape)", "# gives (2, 1)"]


def test_a_future_import_of_a_later_snippet_moves_to_the_top(read):
    text = fence("x = tf.ones(1)") + fence("from __future__ import division\nprint(x / 2)")
    compile(read(text).programs[0].script, "script", "exec")


KERAS = "import keras\nprint(keras.ops.ones(1))"
ON_JAX = f"import os\nos.environ['KERAS_BACKEND'] = 'jax'\n{KERAS}"


@pytest.mark.parametrize(
    ("words", "code", "back_ends"),
    [
        ("It is wrong.", KERAS, [None]),
        ("PyTorch gives another sum, and keras.backend.sum is not like numpy.", KERAS, [None]),
        ("It is wrong.", ON_JAX, ["jax"]),
        ("I use the JAX backend.", KERAS, ["jax"]),
        ("Backend: torch", KERAS, ["torch"]),
        ("    $ KERAS_BACKEND=jax python bug.py", KERAS, ["jax"]),
        (
            "It works with the tensorflow and torch backends, but not with jax.",
            KERAS,
            ["jax", None],
        ),
        ("It fails on the jax and tensorflow back ends.", KERAS, [None, "jax"]),
        ("The jax backend is fine. With the TensorFlow backend it fails.", ON_JAX, [None]),
        ("This works with the torch backend.", KERAS, [None]),
        ('    File "/lib/keras/src/backend/jax/numpy.py", line 3, in ones', KERAS, ["jax"]),
    ],
)
def test_the_back_end_that_a_report_is_about_comes_first(read, words, code, back_ends):
    programs = read(f"{fence(code)}\n{words}\n").programs
    assert [dict(program.header.env).get("KERAS_BACKEND") for program in programs] == back_ends
    for program, back_end in zip(programs, back_ends, strict=True):
        assert "environ" not in code or f"= '{back_end or 'tensorflow'}'" in program.script


def test_a_back_end_that_no_cell_has_is_not_the_reporters_set_up(read):
    assert read(f"{fence(KERAS)}It fails on the OpenVINO backend.").setup.unmatched == (
        "Keras's openvino back end",
    )


DIGITS = "(x, y), _ = tf.keras.datasets.mnist.load_data()\nprint(x.shape, x.dtype, int(y.max()))"


def test_a_data_set_is_made_up_unless_the_user_has_it(read, tmp_path):
    report = read(fence(DIGITS))
    assert (report.programs[0].stand_ins, report.needs, report.programs[0].unknown_modules) == (
        ("mnist",),
        (),
        (),
    )
    (tmp_path / "keras-home/datasets").mkdir(parents=True)
    (tmp_path / "keras-home/datasets/mnist.npz").write_bytes(b"real")
    (tmp_path / "keras-home/datasets/private.csv").write_bytes(b"mine")
    (program,) = read(fence(DIGITS)).programs
    assert program.stand_ins == ()
    assert sorted(dict(program.files)) == ["keras-data/mnist.npz", "keras_data.py"]


def test_a_loader_that_is_imported_later_gets_the_users_own_file(read, tmp_path):
    (tmp_path / "keras-home/datasets").mkdir(parents=True)
    (tmp_path / "keras-home/datasets/mnist.npz").write_text("real")
    (program,) = read(fence("from keras.datasets import mnist\nprint(mnist.load_data())")).programs
    loader = "get_file = None\ndef load_data(): return open(get_file('mnist.npz', origin='https://a/mnist.npz')).read()"
    files = {
        **dict(program.files),
        "bug.py": program.script.encode(),
        "keras/datasets/mnist.py": loader.encode(),
    }
    for name, content in files.items():
        (tmp_path / "case" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "case" / name).write_bytes(content)
    assert (
        subprocess.check_output([sys.executable, tmp_path / "case/bug.py"], text=True) == "real\n"
    )


@pytest.mark.exhaustive
def test_keras_loads_made_up_data_of_the_real_shapes(tmp_path):
    shapes = {
        "mnist": (60000, 28, 28),
        "fashion_mnist": (60000, 28, 28),
        "cifar10": (50000, 32, 32, 3),
        "cifar100": (50000, 32, 32, 3),
        "imdb": (25000,),
        "reuters": (8982,),
        "boston_housing": (404, 13),
    }
    checks = [
        f"assert tf.keras.datasets.{name}.load_data()[0][0].shape == {shape}"
        for name, shape in shapes.items()
    ]
    text = fence("\n".join([*checks, "raise KeyError('all were loaded')"])) + fence(
        "KeyError: 'all were loaded'"
    )
    (tmp_path / "data.md").write_text(f"TensorFlow {support.ANY}\n\n{text}")
    options = "--tf", support.ANY, "--mode", "as-written", "--backend", "native", "--json"
    done = support.tfmatrix("triage", "data.md", *options, cwd=tmp_path, KERAS_HOME=str(tmp_path))
    assert json.loads(done.stdout)["triage"]["status"] == "present"
