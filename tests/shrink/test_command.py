"""`tfmatrix shrink` on real TensorFlow."""

import json

import pytest

from tests.support import ANY, NEW, ROOT, case, run, tfmatrix

pytestmark = pytest.mark.tensorflow
LONG = """\
import json
import numpy as np
import tensorflow as tf


def load(count, verbose=False):
    rows = np.arange(count * 3, dtype="float32").reshape(count, 3)
    if verbose:
        print(json.dumps(rows.tolist()))
    return rows


def summary(rows):
    return {"mean": float(rows.mean())}


readings = load(5)
print(summary(readings))
scale = tf.Variable(2.0)
for epoch in range(3):
    scale.assign_add(0.5)
pairs = tf.reshape(readings * scale, [-1, 2])
print(pairs.shape)
"""


def shrink(folder, text, *options, release=ANY):
    (folder / "bug.py").write_text(text)
    done = tfmatrix(
        "shrink",
        "bug.py",
        "--tf",
        release,
        "--backend",
        "native",
        "--out",
        "small.py",
        *options,
        cwd=folder,
    )
    assert (folder / "bug.py").read_text() == text
    return done


def test_a_script_with_no_header_becomes_a_short_case_with_the_same_failure(tmp_path):
    figures = json.loads(shrink(tmp_path, LONG, "--json").stdout)
    small = (tmp_path / "small.py").read_text()
    assert figures["lines_after"] <= 5 < figures["lines_before"]
    assert "tf.reshape(" in small
    assert not [dead for dead in ("json", "summary", "verbose", "epoch", "raise ") if dead in small]
    assert run(tmp_path / "small.py", "--tf", ANY, "--out", tmp_path / "out").verdicts() == {
        "small": "reproduced"
    }


def test_a_printed_symptom_is_still_computed(tmp_path):
    code = 'import tensorflow as tf\nunused = tf.ones(9)\nvalue = tf.sqrt(-1.0)\nif tf.math.is_nan(value):\n    print("BUG")\n'
    assert shrink(tmp_path, case(code, symptom='{ prints = "BUG" }')).status == 0
    small = (tmp_path / "small.py").read_text()
    assert ("unused" in small, "tf.sqrt(-1.0)" in small, "is_nan" in small) == (False, True, True)


def test_a_wrong_value_from_tensorflow_does_not_become_a_constant(tmp_path):
    code = """\
import sys
import tensorflow as tf
x = tf.Variable([3.0, 0.0, 4.0])
with tf.GradientTape() as tape:
    total = tf.reduce_sum(tf.math.cumprod(x))
g = tape.gradient(total, x)
inv = 1 / float(g[1])
print(inv)
"""
    assert shrink(tmp_path, code, release=NEW).status == 0
    small = (tmp_path / "small.py").read_text()
    assert ("cumprod(x)" in small, "tape.gradient" in small, "import sys" in small) == (
        True,
        True,
        False,
    )


@pytest.mark.exhaustive
def test_a_class_and_its_loops_go_and_the_bug_stays(tmp_path):
    figures = json.loads(
        shrink(tmp_path, (ROOT / "examples/search.py").read_text(), "--json", release=NEW).stdout
    )
    small = (tmp_path / "small.py").read_text()
    assert figures["lines_after"] <= 10
    assert not [gone for gone in ("class ", "for ", "def ") if f"\n{gone}" in small]
    verdicts = run(
        tmp_path / "small.py", "--tf", f"2.15.1,{NEW}", "--out", tmp_path / "out"
    ).verdicts("tensorflow")
    assert verdicts == {("2.15.1",): "not-reproduced", (NEW,): "reproduced"}


def test_a_file_of_the_users_is_not_replaced(tmp_path):
    (tmp_path / "small.py").write_text("mine\n")
    assert (shrink(tmp_path, LONG).status, (tmp_path / "small.py").read_text()) == (2, "mine\n")


@pytest.mark.parametrize(
    ("header", "options", "said"),
    [
        ({"symptom": '{ raises = "KeyError" }'}, [], "does not show its symptom to begin with"),
        ({"symptom": "{ leaks = true }"}, [], "cannot be shrunk honestly"),
        ({}, ["--out", "bug.py"], "is part of the input"),
    ],
)
def test_what_cannot_be_shrunk_exits_2(tmp_path, header, options, said):
    done = shrink(tmp_path, case("print(1)\n", **header), *options)
    assert (done.status, (tmp_path / "small.py").exists()) == (2, False)
    assert said in done.stderr


def test_a_secret_becomes_neither_a_constant_nor_the_symptom(tmp_path):
    secret = "q7Zr-made-up-K2vX9"
    code = 'import os\nunused = 1\ntoken = os.environ["API_TOKEN"]\nnumber = int(token)\n'
    done = shrink(tmp_path, code, "--env", f"API_TOKEN={secret}")
    small = (tmp_path / "small.py").read_text()
    assert (done.status, "unused" in small, "API_TOKEN" in small) == (0, False, True)
    assert "made-up" not in small + done.stdout + done.stderr
