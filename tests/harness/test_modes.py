"""What each mode makes of a script, on real TensorFlow."""

import pytest

from tests.support import NEW, RELEASES, case, project, run

pytestmark = pytest.mark.tensorflow

REPORT = """
import numpy as np
import tensorflow as tf

def where():
    print("eager" if tf.executing_eagerly() else "traced")
"""
SPELLINGS = {
    "decorator": "@tf.function\ndef f(x):\n    where()\n    return x * x\n",
    "compat-v1": "@tf.compat.v1.function\ndef f(x):\n    where()\n    return x * x\n",
    "compat-v2": "@tf.compat.v2.function(autograph=False)\ndef f(x):\n    where()\n    return x * x\n",
    "method": "class M(tf.Module):\n    @tf.function\n    def f(self, x):\n        where()\n        return x * x\nm = M()\nf = m.f\n",
    "nested": "@tf.function\ndef f(x):\n    return tf.function(lambda y: where() or y * y)(x)\n",
}
CALL = "assert float(f(tf.constant(3.0))) == 9.0\n"
SYMPTOM = '{ prints = "eager" }'
CASES = {name: case(REPORT + code + CALL, symptom=SYMPTOM) for name, code in SPELLINGS.items()} | {
    "trace": case(
        REPORT + "def f(x):\n    where()\n    return x * x\n" + CALL, symptom=SYMPTOM, trace='["f"]'
    ),
    "keras": case(
        REPORT
        + "class L(tf.keras.layers.Layer):\n"
        + "    def call(self, x):\n        seen.append(tf.executing_eagerly())\n        return x\n"
        + "seen = []\nmodel = tf.keras.Sequential([tf.keras.layers.Dense(1, input_shape=(2,)), L()])\n"
        + "model.compile('sgd', 'mse')\nmodel.fit(np.ones((2, 2), 'float32'), np.ones((2, 1), 'float32'), verbose=0)\n"
        + "print('eager' if seen[-1] else 'traced')\n",
        symptom=SYMPTOM,
    ),
    "conversions": case(
        REPORT
        + "@tf.function(input_signature=[tf.TensorSpec([], tf.float64)])\ndef f(x):\n    return x + tf.ones([], x.dtype)\n"
        + "@tf.function\ndef g(array):\n    return tf.is_tensor(array), 2\n"
        + "assert f(2).dtype == f(x=2).dtype == tf.float64\nassert [t.numpy() for t in g(np.ones(2))] == [True, 2]\n"
    ),
    "assertion": case(
        REPORT
        + "@tf.function\ndef f(x):\n    tf.debugging.assert_negative(x)\n    return x * x\n"
        + CALL,
        symptom='{ raises = "InvalidArgumentError", message = "did not hold" }',
    ),
    "autograph-error": case(
        REPORT
        + "class Odd(Exception):\n    def __init__(self, a, b):\n        super().__init__(a)\n"
        + "@tf.function\ndef f(x):\n    raise Odd('the real text', 1)\n"
        + CALL,
        symptom='{ raises = "Odd", message = "the real text" }',
    ),
    "quoted-source": case(
        REPORT + "@tf.function\ndef f(x):\n    return len(5) + len('the needle')\n" + CALL,
        symptom='{ message = "the needle" }',
    ),
    "no-function": case(REPORT + "print(tf.constant(1) + 1)\n"),
    "only-in-map": case(
        REPORT + SPELLINGS["decorator"] + "list(tf.data.Dataset.range(2).map(lambda x: f(x)))\n"
    ),
    "own-eager": case(
        REPORT
        + SPELLINGS["decorator"]
        + "tf.config.experimental_run_functions_eagerly(True)\n"
        + CALL
    ),
    "own-device": case(
        REPORT + SPELLINGS["decorator"] + "with tf.device('/GPU:0'):\n    pass\n" + CALL
    ),
    "own-device-traced": case(
        REPORT
        + "@tf.function\ndef f(x):\n    with tf.device('/GPU:0'):\n        return x * x\n"
        + CALL
    ),
    "same-device": case(REPORT + SPELLINGS["decorator"] + "with tf.device('/CPU:0'):\n    " + CALL),
    "v1-session": case(
        REPORT
        + "tf.compat.v1.disable_eager_execution()\nprint(tf.compat.v1.Session().run(tf.constant(1) + 1))\n"
    ),
}
MODES = ("as-written", "eager", "graph", "xla")
YES, NO, DONE, CANNOT = "reproduced", "not-reproduced", "completed", "unsupported"


@pytest.fixture(scope="module", params=RELEASES)
def done(request, tmp_path_factory):
    return run(project(tmp_path_factory.mktemp("modes"), CASES, request.param, modes=MODES))


def across_modes(done, name):
    return [done.result(name, mode=mode)["verdict"] for mode in MODES]


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_of_a_function_follows_the_mode(done, name):
    assert across_modes(done, name) == [NO, YES, NO, NO]
    assert [
        done.result(name, mode=mode)["observation"].get("compiled", 0) > 0 for mode in MODES
    ] == [0, 0, 0, 1]


def test_trace_wraps_a_plain_function_in_graph_and_xla_only(done):
    assert across_modes(done, "trace") == [YES, YES, NO, NO]


def test_a_compiled_keras_model_follows_the_mode(done):
    has_keras_xla = done.results[0]["tensorflow"] == NEW
    assert across_modes(done, "keras") == [NO, YES, NO, NO if has_keras_xla else CANNOT]


def test_eager_converts_arguments_and_results_as_a_real_function_does(done):
    assert across_modes(done, "conversions") == [DONE] * 4


def test_xla_drops_assertions_and_the_reason_says_so(done):
    is_dropped = done.results[0]["tensorflow"] == NEW  # The old release refuses to compile one.
    assert across_modes(done, "assertion") == [YES, YES, YES, NO if is_dropped else "other-failure"]
    assert ("dropped its assertion" in done.result("assertion", mode="xla")["reason"]) == is_dropped


def test_an_exception_is_found_through_autograph(done):
    assert across_modes(done, "autograph-error") == [YES] * 4
    assert len({done.result("autograph-error", mode=mode)["signature"] for mode in MODES}) == 1


def test_source_quoted_in_a_message_is_not_the_message(done):
    assert across_modes(done, "quoted-source") == ["other-failure"] * 4


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("no-function", [DONE, DONE, CANNOT, CANNOT]),
        ("own-eager", [DONE, DONE, CANNOT, CANNOT]),
        ("own-device", [CANNOT] * 4),
        ("own-device-traced", [CANNOT] * 4),
        ("same-device", [DONE] * 4),
        ("v1-session", [DONE, CANNOT, DONE, CANNOT]),
    ],
)
def test_a_mode_or_device_that_was_not_kept_gives_no_answer(done, name, expected):
    assert across_modes(done, name) == expected


def test_a_body_reached_only_through_map_was_never_eager(done):
    assert across_modes(done, "only-in-map")[:3] == [DONE, CANNOT, DONE]
