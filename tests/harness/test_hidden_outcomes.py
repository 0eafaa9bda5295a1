"""Scripts whose exit status does not tell what happened, on real TensorFlow."""

import pytest

from tests.support import NEW, case, project, run

pytestmark = pytest.mark.tensorflow
START = "import tensorflow as tf\ndef fail():\n    tf.reshape(tf.ones(3), [2])\n"
FAILS = {"symptom": '{ raises = "InvalidArgumentError" }'}
SCRIPTS = {
    "printed": (
        "try:\n    fail()\nexcept Exception as error:\n    print(error)",
        FAILS,
        "reproduced",
    ),
    "logged": (
        "import logging\ntry:\n    fail()\nexcept Exception:\n    logging.exception('no')",
        FAILS,
        "reproduced",
    ),
    "silent": (
        "try:\n    fail()\nexcept Exception:\n    print('handled')",
        FAILS,
        "not-reproduced",
    ),
    "thread": ("import threading\nthreading.Thread(target=fail).start()", FAILS, "reproduced"),
    "at-exit": ("import atexit\natexit.register(fail)", FAILS, "reproduced"),
    "unit-test": (
        "import unittest\nclass T(unittest.TestCase):\n    def test_it(self):\n        fail()\nunittest.main(exit=False)",
        FAILS,
        "reproduced",
    ),
    "child": (
        "import subprocess, sys\nsubprocess.call([sys.executable, '-c', 'import os; os.abort()'])",
        {"symptom": '{ signal = "SIGABRT" }'},
        "reproduced",
    ),
    "quoted-source": (
        "import warnings\nwarnings.warn('old') or None and print('got nan')",
        {"symptom": '{ prints = "got nan" }'},
        "not-reproduced",
    ),
    "refused-connection": (
        "raise ConnectionRefusedError(111, 'refused')",
        {"symptom": '{ raises = "OSError" }'},
        "other-failure",
    ),
    "gpu-strategy": (
        "with tf.distribute.OneDeviceStrategy('/gpu:0').scope():\n    tf.ones(1)",
        FAILS,
        "unsupported",
    ),
    "gpu-spec": (
        "with tf.device(tf.DeviceSpec(device_type='GPU').to_string()):\n    tf.ones(1)",
        FAILS,
        "unsupported",
    ),
    "gpu-test-skipped": (
        "import unittest\nclass T(unittest.TestCase):\n    @unittest.skip('no GPU')\n    def test_it(self):\n        fail()\nunittest.main()",
        FAILS,
        "unsupported",
    ),
    "tests-never-run": ("def test_it():\n    assert fail()", {}, "unsupported"),
}


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    cases = {name: case(START + code, **header) for name, (code, header, _) in SCRIPTS.items()}
    return run(project(tmp_path_factory.mktemp("hidden"), cases)).verdicts()


@pytest.mark.parametrize("name", SCRIPTS)
def test_the_verdict_follows_what_really_happened(verdicts, name):
    assert verdicts[name] == SCRIPTS[name][2]


def test_a_failure_before_any_trace_is_not_said_to_be_in_xla(tmp_path):
    result = run(project(tmp_path, {"early": case(START + "fail()", **FAILS)}, modes="xla")).result(
        "early"
    )
    assert result["verdict"] == "unsupported"
    assert "before anything is traced" in result["reason"]


def test_an_uncompiled_model_predicts_eagerly(tmp_path):
    code = """
        import tensorflow as tf
        model = tf.keras.Sequential([tf.keras.layers.Lambda(lambda x: (print("eager:", tf.executing_eagerly()), x)[1])])
        model.predict(tf.ones([1, 2]), verbose=0)
    """
    cases = {"predict": case(code, symptom='{ prints = "eager: True" }')}
    assert run(project(tmp_path, cases, NEW, modes="eager")).verdicts() == {"predict": "reproduced"}


def test_code_on_pythonpath_is_run_again_after_an_edit(tmp_path):
    matrix = project(
        tmp_path,
        {"one": case("import mine", symptom='{ raises = "KeyError" }')},
        env={"PYTHONPATH": str(tmp_path)},
    )
    for code, verdict in (("pass", "not-reproduced"), ("raise KeyError", "reproduced")):
        (tmp_path / "mine.py").write_text(code)
        assert run(matrix).verdicts() == {"one": verdict}
