"""Rewritten code must give on the latest release the numbers that the original gives on 2.15.1."""

import json
from pathlib import Path

import numpy as np
import pytest

from runner.cli.opening import open_command
from runner.domain.axes import BackendName, Mode, Target, Variant
from runner.domain.observation import Recording
from runner.domain.run import Options
from runner.lab.computer import WhoseCode
from runner.lab.trials import Conditions
from runner.matrix.cases import changed, script_from_text
from runner.upgrade.rewriting import rewrite
from runner.upgrade.rewriting.symbolic import OPERATIONS
from runner.upgrade.rewriting.tf_keras_names import MOVED_MODULES, MOVED_NAMES, PRIVATE_MODULES
from tests.upgrade.rewriting.marks import KERAS_3, OLD, TF_KERAS, rewritten, unmarked

pytestmark = [pytest.mark.tensorflow, pytest.mark.exhaustive]

ALL_CASES = """
import json, numpy, old_code
found = {}
for name in list(vars(old_code)):
    if name.startswith("case_"):
        try:
            parts = [numpy.ravel(numpy.asarray(one)) for one in getattr(old_code, name)()]
            found[name] = [[len(part), *part.astype("float64").tolist()] for part in parts]
        except Exception as error:
            found[name] = repr(error)[:600]
open("answer.json", "w").write(json.dumps(found))
"""
VALUES = {
    "axis": "1",
    "keepdims": "True",
    "dtype": "tf.float16",
    "clip_value_min": "-1.0",
    "clip_value_max": "0.5",
    "alpha": "0.3",
    "approximate": "True",
    "paddings": "[[0, 0], [1, 2]]",
    "shape": "(-1, 3, 1)",
    "num_or_size_splits": "3",
    "num": "3",
    "multiples": "[1, 2]",
    "perm": "[0, 1]",
    "pattern": "(0, 1)",
    "values": "[x, x + 1]",
    "tensors": "[x, x + 1]",
    "condition": "x > 0",
    "y": "x * x",
    "b": "np.ones((3, 2), 'float32')",
}
OPTIONAL = ("axis", "keepdims", "alpha", "approximate", "num")
NEED_AN_AXIS = ("concat", "squeeze", "split", "unstack", "tensorflow.expand_dims")


def calls_of(name, operation):
    """Yields an operation's call with all keywords, by position, and with its defaults."""
    parameters = [one.partition(":")[0] for one in operation.parameters.split()]
    values = {one: VALUES.get(one, "x") for one in parameters}
    if "logical" in name or name.endswith(("any", "all")):
        values |= {one: f"{values[one]} > 0.5" for one in parameters if one not in OPTIONAL}
    if name.endswith("squeeze"):
        values[parameters[0]] = "x[:, :1]"
    if name == "keras.backend.stack":
        values["x"] = VALUES["values"]
    yield ", ".join(f"{one}={value}" for one, value in values.items())
    yield ", ".join(values.values())
    if not name.endswith(NEED_AN_AXIS) and set(OPTIONAL) & set(parameters):
        yield ", ".join(value for one, value in values.items() if one not in OPTIONAL)


def symbolic_cases():
    in_nn = ("elu", "relu", "relu6", "selu", "silu", "swish", "gelu", "leaky_relu", "softsign")
    of_arrays = ("cast", "clip_by_value", "concat", "pad", "reshape", "split", "stack", "tile")
    of_arrays += ("stop_gradient", "transpose", "unstack", "where", "zeros_like", "ones_like")
    of_arrays += ("squeeze", "expand_dims", "matmul")
    code = ""
    for name, operation in OPERATIONS.items():
        module, _, last = name.rpartition(".")
        if module == "keras.backend":
            callee = f"tf.{name}"
        else:
            callee = (
                "tf.nn." if last in in_nn else "tf." if last in of_arrays else "tf.math."
            ) + last
        for number, arguments in enumerate(calls_of(name, operation)):
            code += f"\n\ndef case_{callee.replace('.', '_')}_{number}():\n"
            code += (
                f"    return through_model(lambda x: {callee}({arguments}))  # SYMBOLIC {callee}\n"
            )
    return code


def answer_on(release, files, code):
    """Runs code beside some files in a new process, and returns what it wrote in answer.json."""
    script = script_from_text("rewritten", code)
    script = changed(script, files=(*script.files, *files.items()))
    opened = open_command(WhoseCode.USERS, Options(backend=BackendName.NATIVE, jobs=1))
    cell = opened.planner.cell(release, Target.CPU, Mode.AS_WRITTEN, Variant())
    recording = Recording(kept_files="answer.json")
    conditions = Conditions(fresh_process=True, timeout=900, recording=recording)
    with opened.lab() as lab:
        run = lab.trials(script, conditions).unjudged_run(cell).observation
    assert run.files, run.traceback or run.stderr
    return json.loads(dict(run.files)["answer.json"])


def test_keras_3_gives_the_old_numbers():
    marked = Path(__file__).with_name("old_code.txt").read_text() + symbolic_cases()
    files, blockers = unmarked({"old_code.py": marked})
    edited = rewrite(files, blockers, KERAS_3, baseline=OLD)
    assert edited.left == ()

    before = answer_on(OLD.release, files, ALL_CASES)
    after = answer_on(KERAS_3.release, edited.files, ALL_CASES)

    assert len(before) > 200
    assert {name: error for name, error in before.items() if isinstance(error, str)} == {}
    assert {name: error for name, error in after.items() if isinstance(error, str)} == {}
    for name, parts in before.items():
        for old, new in zip(parts, after[name], strict=True):
            np.testing.assert_allclose(new, old, rtol=2e-5, atol=2e-6, err_msg=name)


PROJECT = {
    "shop/__init__.py": '"""Layers."""\nfrom shop.parts import gate\n',
    "shop/parts.py": """
        import keras.backend
        import tensorflow as tf
        from keras.src.engine import keras_tensor
        from tensorflow.keras import layers

        def gate():
            given = tf.keras.Input((1,))
            assert isinstance(given, keras_tensor.KerasTensor)
            dense = layers.Dense(1, "hard_sigmoid", kernel_initializer=tf.initializers.Ones())
            model = tf.keras.Model(given, dense(tf.concat([given], 1)))
            return float(keras.backend.mean(model(tf.ones((1, 1)))))
        """,
    "score.py": """
        import dependency
        import shop

        print(shop.gate(), dependency.gate())
        """,
    "tests/test_shop.py": """
        from tensorflow.keras import activations
        import tensorflow as tf

        def test_gate():
            print(float(activations.hard_sigmoid(tf.ones(()))), float(tf.keras.activations.hard_sigmoid(tf.ones(()))))
        """,
}
DEPENDENCY = b"""
import tensorflow as tf
from tensorflow.keras import activations

def gate():
    return float(activations.hard_sigmoid(tf.ones(())))
"""
WAYS_IN = {
    "script": "import runpy; runpy.run_path('score.py')",
    "tests": "from tests import conftest, test_shop; test_shop.test_gate()",
    "package first": "import shop, dependency; print(shop.gate(), dependency.gate())",
    "after Keras 3 was used": "from tensorflow.keras import layers; import tensorflow as tf; tf.keras.Input((1,)); import shop; print(shop.gate())",
}
ALL_WAYS_IN = """
import json, pkgutil, subprocess, sys
found = {}
for name, code in %r.items():
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    found[name] = sorted({round(float(one), 3) for one in done.stdout.split()}) or done.stderr[-800:]
for name in %r:
    pkgutil.resolve_name("tf_keras." + name)
open("answer.json", "w").write(json.dumps(found))
"""


def test_tf_keras_is_used_however_the_project_is_entered():
    names = [*MOVED_MODULES.values(), *MOVED_NAMES.values()]
    for public, modules in PRIVATE_MODULES.items():
        names += [f"src.{public}.{module}".replace("..", ".") for module in modules.split()]
    names = [
        name for name in names if not name.startswith("src.testing_infra.")
    ]  # For absl's runner.
    files = {**rewritten(PROJECT, TF_KERAS).files, "dependency.py": DEPENDENCY}

    found = answer_on(TF_KERAS.release, files, ALL_WAYS_IN % (WAYS_IN, names))

    assert found == {way: [0.7] for way in WAYS_IN}  # Keras 3 gives 0.667.
