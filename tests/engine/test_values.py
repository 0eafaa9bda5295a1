"""Values, leaks and slowdowns, on real TensorFlow."""

import json

import pytest

from tests.support import ANY, NEW, OLD, case, needs_old, project, run, tfmatrix

pytestmark = pytest.mark.tensorflow
TRACED = "import time\nimport tensorflow as tf\n@tf.function\ndef f(x):\n    return {}\n{}\n"
DIFFERS = '{ differs = "eager" }'
SHOW = "print(f(tf.range(3000.0)))"


def test_differs_sees_the_middle_of_an_array_and_is_not_fooled_by_chance(tmp_path, backend):
    scripts = {
        "one-element": TRACED.format(
            "tf.where(tf.equal(x, 1500), x * (2 - tf.executing_eagerly()), x)", SHOW
        ),
        "rounding": TRACED.format("x * (1 + 2e-7 * tf.executing_eagerly())", SHOW),
        "random": TRACED.format("x * tf.random.normal([])", SHOW),
        "timing": TRACED.format(
            "x", f"began = time.time()\n{SHOW}\nprint('took', time.time() - began)"
        ),
    }
    done = run(
        project(
            tmp_path,
            {name: case(code, symptom=DIFFERS) for name, code in scripts.items()},
            modes="graph",
        ),
        backend=backend,
    )
    assert done.verdicts() == {
        "one-element": "reproduced",
        "rounding": "not-reproduced",
        "random": "completed",
        "timing": "not-reproduced",
    }
    assert "at [1500]: 3000.0 against 1500.0" in done.result("one-element")["reason"]


def test_a_reference_from_another_machine_is_judged_in_the_merge(tmp_path):
    """No GPU is at hand, so the second folder is a real run on the CPU that is relabelled."""
    code = "import os, tensorflow as tf\nprint(tf.constant([1.0, float(os.environ['SECOND'])]))"
    matrix = project(tmp_path, {"sum": case(code, symptom='{ differs = "cpu" }')})
    for name, second in (("cpu", 2), ("cuda", 3)):
        document = json.loads(run(matrix, "--env", f"SECOND={second}").stdout)
        document["results"][0] |= {"env": {}, "target": name}
        (tmp_path / f"{name}.json").write_text(json.dumps(document))
    merged = tfmatrix("report", tmp_path / "cuda.json", tmp_path / "cpu.json", "--format", "json")
    assert merged.verdicts("target") == {("cpu",): "completed", ("cuda",): "reproduced"}


@needs_old
def test_with_no_symptom_the_answer_names_the_line_that_changed(tmp_path):
    code = "import tensorflow as tf\nprint(tf.__version__, tf.exp(1.0))\nprint(tf.constant([1.0, 2 + hasattr(tf.nn, 'gelu')]))\n"
    (tmp_path / "model.py").write_text(code)
    done = tfmatrix("model.py", "--tf", f"{OLD},{NEW}", "--backend", "native", cwd=tmp_path)
    assert f"differs on {NEW}: line 3, at [1]: 3.0 against 2.0" in done.stdout


def test_a_leak_is_told_from_memory_that_levels_off(tmp_path):
    code = "import sys, time\nkept = {}\nfor _ in range(30):\n    kept.append(b'x' * 2**21)\n    time.sleep(0.03)\n"
    scripts = {
        "leak": code.format("vars(sys).setdefault('kept', [])"),
        "grows-then-other-work": code.format("[]") + "time.sleep(0.8)",
        "one-allocation": "import time\ntime.sleep(0.2)\nkept = b'x' * 2**26\ntime.sleep(0.4)",
    }
    done = run(
        project(
            tmp_path,
            {name: case(one, symptom="{ leaks = true }") for name, one in scripts.items()},
            ANY,
        )
    )
    assert done.verdicts() == {
        "leak": "reproduced",
        "grows-then-other-work": "completed",
        "one-allocation": "not-reproduced",
    }
    assert done.result("leak")["observation"]["peak_megabytes"] > 180
