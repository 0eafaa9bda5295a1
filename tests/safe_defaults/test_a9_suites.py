"""`test` says that a test passed in a mode only if the mode was in force."""

import textwrap

import pytest

from tests.support import ANY, tfmatrix

pytestmark = pytest.mark.tensorflow


def outcomes(folder, tests, mode):
    (folder / "test_a.py").write_text(textwrap.dedent(tests))
    done = tfmatrix(
        "test", "--tf", ANY, "--backend", "native", "--mode", mode, "--json", cwd=folder
    )
    return done.status, {
        name.rpartition(":")[2]: verdict for name, verdict in done.verdicts().items()
    }


def test_a_suite_that_compiles_nothing_does_not_pass_under_xla(tmp_path):
    assert outcomes(tmp_path, "def test_plain(): pass", "xla") == (3, {"test_plain": "unsupported"})


def test_only_the_tests_that_leave_the_mode_lose_their_pass(tmp_path):
    tests = """
        import pytest, tensorflow as tf
        double = tf.function(lambda x: 2 * x)
        def test_plain(): pass
        def test_traces(): assert double(1) == 2
        @pytest.mark.parametrize("number", [1, 2])
        def test_runs_eagerly(number):
            tf.config.experimental_run_functions_eagerly(True)
            double(1)
            tf.config.experimental_run_functions_eagerly(False)
        def test_falls_back_to_the_cpu():
            tf.config.set_soft_device_placement(True)
            with tf.device("/GPU:0"):
                assert double(1) == 2
        def test_fails(): assert double(1) == 3
    """
    assert outcomes(tmp_path, tests, "graph") == (
        1,
        {
            "test_plain": "completed",
            "test_traces": "completed",
            "test_runs_eagerly[1]": "unsupported",
            "test_runs_eagerly[2]": "unsupported",
            "test_falls_back_to_the_cpu": "completed",
            "test_fails": "other-failure",
        },
    )
