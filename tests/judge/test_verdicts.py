"""The rows of the verdict table, and their order."""

import pytest

from runner.domain.axes import Mode
from runner.domain.case import Header, Role, Script
from runner.domain.observation import Observation, Raised
from runner.domain.symptom import Symptom
from runner.judge.verdicts import judge

KEY_ERROR = Raised(("builtins.KeyError", "builtins.LookupError"), "'the\n  \x1b[1mkey\x1b[0m'")
PY_FUNCTION = Raised(
    ("errors.UnknownError",),
    'ValueError: bad\nTraceback (most recent call last):\n\n  File "x", line 1\n    quoted\n\nValueError: bad',
)


def seen(**fields):
    return Observation(
        process="fresh", seconds=1, **{"exit_code": 1 if "exceptions" in fields else 0, **fields}
    )


def verdict(observations, symptom=None, correct=None, mode=Mode.AS_WRITTEN):
    script = Script(
        "c",
        Role.REPRO,
        "repro.py",
        (("repro.py", b""),),
        Header(symptom=symptom, correct=correct),
        "",
        "",
    )
    return judge(script, mode, observations if isinstance(observations, list) else [observations])


@pytest.mark.parametrize(
    ("observation", "symptom", "expected"),
    [
        (
            seen(exceptions=(KEY_ERROR,)),
            Symptom(raises="LookupError", message="the key"),
            "reproduced",
        ),
        (
            seen(exceptions=(KEY_ERROR,)),
            Symptom(raises="KeyError", message="other"),
            "other-failure",
        ),
        (seen(exceptions=(KEY_ERROR,)), Symptom(raises="Error"), "other-failure"),
        (seen(exceptions=(PY_FUNCTION, KEY_ERROR)), Symptom(raises="KeyError"), "reproduced"),
        (
            seen(exceptions=(PY_FUNCTION, KEY_ERROR)),
            Symptom(raises="KeyError", message="bad"),
            "other-failure",
        ),
        (
            seen(exceptions=(PY_FUNCTION,)),
            Symptom(raises="ValueError", message="bad"),
            "reproduced",
        ),
        (seen(exceptions=(PY_FUNCTION,)), Symptom(raises="tf.errors.UnknownError"), "reproduced"),
        (seen(exceptions=(PY_FUNCTION,)), Symptom(message="quoted"), "other-failure"),
        (seen(stderr="KeyError: 'k'"), Symptom(raises="KeyError"), "not-reproduced"),
        (seen(stdout="nan", exceptions=(KEY_ERROR,)), Symptom(prints="nan"), "reproduced"),
        (seen(stdout="nan"), Symptom(prints="nan", raises="KeyError"), "not-reproduced"),
        (seen(truncated=True, searched=(("nan", True),)), Symptom(prints="nan"), "reproduced"),
        (
            seen(exit_code=None, signal="SIGABRT", stderr="Check failed"),
            Symptom(signal="SIGABRT", message="Check"),
            "reproduced",
        ),
        (seen(exit_code=None, signal="SIGSEGV"), Symptom(signal="SIGABRT"), "other-failure"),
        (seen(exit_code=None, timed_out=True), Symptom(hangs=True), "reproduced"),
        (seen(exit_code=None, timed_out=True), Symptom(prints="nan"), "other-failure"),
        (seen(stdout="nan", fault="the memory limit"), Symptom(prints="nan"), "error"),
        (
            seen(stdout="nan", overrides=("it asks for a GPU",)),
            Symptom(prints="nan"),
            "unsupported",
        ),
        (seen(), None, "completed"),
        (seen(exit_code=2), None, "other-failure"),
    ],
)
def test_one_run(observation, symptom, expected):
    assert verdict(observation, symptom).verdict == expected


@pytest.mark.parametrize(
    ("observation", "correct", "expected"),
    [
        (seen(stdout="15"), Symptom(prints="15"), "not-reproduced"),
        (seen(stdout="16"), Symptom(prints="15"), "other-failure"),
        (
            seen(stdout="15", exit_code=None, signal="SIGSEGV"),
            Symptom(prints="15"),
            "other-failure",
        ),
        (seen(exceptions=(KEY_ERROR,)), Symptom(raises="KeyError"), "not-reproduced"),
        (seen(), Symptom(raises="KeyError"), "other-failure"),
    ],
)
def test_correct_says_what_right_behaviour_is(observation, correct, expected):
    assert verdict(observation, Symptom(prints="nan"), correct).verdict == expected


def test_a_mode_that_acted_on_nothing_comes_before_the_symptom():
    nan = Symptom(prints="nan")
    assert verdict(seen(stdout="nan"), nan, mode=Mode.GRAPH).verdict == "unsupported"
    assert verdict(seen(stdout="nan", traced=1), nan, mode=Mode.XLA).verdict == "unsupported"
    assert (
        verdict(seen(stdout="nan", traced=1, compiled=1), nan, mode=Mode.XLA).verdict
        == "reproduced"
    )
    assert (
        verdict(
            seen(exceptions=(KEY_ERROR,), traced=1), Symptom(raises="KeyError"), mode=Mode.XLA
        ).verdict
        == "reproduced"
    )


def test_repeats_that_disagree_are_flaky_and_counted():
    judgement = verdict(
        [seen(), seen(stdout="nan"), seen(), seen(stdout="nan"), seen()], Symptom(prints="nan")
    )
    assert (judgement.verdict, judgement.runs_reproduced, judgement.runs) == ("flaky", 2, 5)
    assert "2 of 5" in judgement.reason
    assert judgement.observation.stdout == "nan"
    assert (
        verdict([seen(stdout="nan"), seen(fault="lost")], Symptom(prints="nan")).verdict
        == "reproduced"
    )
