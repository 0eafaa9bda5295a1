import pytest

from runner.domain.axes import Mode
from runner.domain.observation import Observation, Raised
from runner.domain.result import Cause
from runner.domain.symptom import Symptom
from runner.judge.symptoms import shows
from runner.judge.verdicts import judge_one
from runner.matrix.cases import script_from_text
from tests.support import case


@pytest.mark.parametrize(
    ("wanted", "holds"),
    [
        (("[1.0, 0.0, 0.333]",), True),
        (("[1.0, 0.0, 0.333]", "loss: nan"), True),
        (("[1.0, 0.0, 0.333]", "loss: 0.5"), False),
        (("[1.0, 15.0, 0.333]",), False),
    ],
)
def test_shows_matches_every_value_however_it_is_printed(wanted, holds):
    stdout = "tf.Tensor([1.         0.         0.33333334], shape=(3,), dtype=float32)\nloss: nan\n"
    observation = Observation(process="fresh", seconds=0, exit_code=0, stdout=stdout)
    assert shows(observation, Symptom(shows=wanted)) is holds


def ran(stdout="", stderr="", **more):
    return Observation(
        **{"process": "fresh", "seconds": 0, "exit_code": 0, "stdout": stdout, "stderr": stderr}
        | more
    )


def raised(line):
    traceback = f'Traceback (most recent call last):\n  File "repro.py", line 3, in <module>\n    {line}\nValueError: no'
    return ran(
        exit_code=1, exceptions=(Raised(("builtins.ValueError",), "no"),), traceback=traceback
    )


BOTH = '{ shows = ["a: 1", "b: 2"] }'
NOISY = "the inputs have another structure"
AT_SPLIT = '{ raises = "ValueError", at = "tf.split(" }'


@pytest.mark.parametrize(
    ("symptom", "correct", "run", "cause"),
    [
        (BOTH, None, ran("a: 5\nb: 2"), Cause.NEITHER),
        (BOTH, '{ shows = "a: 5" }', ran("a: 5\nb: 2"), Cause.NEITHER),
        (BOTH, None, ran("a: 5\nb: 6"), Cause.CHANGED),
        (BOTH, '{ shows = ["a: 5", "b: 6"] }', ran("a: 5\nb: 6"), Cause.CORRECT),
        (BOTH, '{ shows = ["a: 5", "b: 2"] }', ran("a: 5\nb: 2"), Cause.CORRECT),
        ('{ shows = "nan" }', None, ran("[1. nan]"), Cause.SYMPTOM_SEEN),
        (
            f'{{ prints = "{NOISY}" }}',
            None,
            ran(stderr="UserWarning: the structure of the inputs"),
            Cause.NEITHER,
        ),
        (
            f'{{ warns = "{NOISY}" }}',
            None,
            ran(stderr="WARNING:absl:the structure of the inputs"),
            Cause.NEITHER,
        ),
        (
            f'{{ warns = "{NOISY}" }}',
            None,
            ran(stderr="WARNING:absl:nesting differs"),
            Cause.CHANGED,
        ),
        (f'{{ warns = "{NOISY}" }}', None, ran(), Cause.CORRECT),
        (
            '{ prints = "the gradient is None: True" }',
            None,
            ran("the gradient is None: False"),
            Cause.CORRECT,
        ),
        (
            f'{{ message = "{NOISY}" }}',
            None,
            ran(stderr=f"WARNING:tensorflow:{NOISY}"),
            Cause.CHANGED,
        ),
        ("{ completes = true }", AT_SPLIT, raised("print(tf.split(x, [-1]))"), Cause.CORRECT),
        ("{ completes = true }", AT_SPLIT, raised("optimizers.get('nosuch')"), Cause.FAILED),
        (AT_SPLIT, None, raised("tf.reshape(x, [2])"), Cause.FAILED),
    ],
)
def test_a_run_is_correct_only_when_every_wrong_thing_has_gone(symptom, correct, run, cause):
    header = {"symptom": symptom} | ({"correct": correct} if correct else {})
    assert (
        judge_one(script_from_text("bug", case("pass", **header)), Mode.AS_WRITTEN, run).cause
        is cause
    )
