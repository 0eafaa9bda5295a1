"""What is read in a report's text before anything has run."""

import pytest
from msgspec.structs import replace

from runner.domain.case import Header
from runner.domain.symptom import Symptom
from runner.triage.claims.account import Account
from runner.triage.sighting import what_to_look_for
from tests.triage.samples import read

CODE = "```python\nimport tensorflow as tf\nprint(tf.ones(1))\n```\n"
FRAMES = 'Traceback (most recent call last):\n  File "a.py", line 2, in <module>\n    print(tf.ones(1))\n'


def symptom(text):
    report = read(CODE + text)
    return what_to_look_for(report, report.programs[0]).criteria.symptom


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("```\nSegmentation fault (core dumped)\n```", Symptom(signal="SIGSEGV")),
        (
            "```\n2024-01-01 10:00:00.1: F core/shape.cc:45] Non-OK-status: Init()\n```",
            Symptom(signal="SIGABRT"),
        ),
        (
            "It dies of a floating point exception. It should raise ValueError: bad size.",
            Symptom(signal="SIGFPE"),
        ),
        (
            "I get `TypeError: axis must be known` every time.",
            Symptom("TypeError", "axis must be known"),
        ),
        ("> KeyError: no such slot", Symptom("KeyError", "no such slot")),
        (
            "It stops with the error “No tape is recording now.”",
            Symptom(message="No tape is recording now"),
        ),
        (
            "### Current behavior\n```shell\nThis raises a `LookupError`.\n```",
            Symptom(raises="LookupError"),
        ),
        ("The second call never returns.", Symptom(hangs=True)),
        (f"```\n{FRAMES}KeyboardInterrupt\n```", Symptom(hangs=True)),
        (
            "It prints 2.\n\n**Describe the expected behavior**\n\n```\nValueError: size is negative\n```",
            None,
        ),
        ("It prints 2, where it should fail with ValueError: size is negative", None),
        (
            f"```\n[1.]\nException ignored in: <function A.__del__>\n{FRAMES}TypeError: gone\n```",
            None,
        ),
        ("Error:\n\nThe sum is off by one.", None),
    ],
)
def test_other_ways_of_saying_what_happens(text, expected):
    assert symptom(text) == expected


@pytest.mark.parametrize(
    ("text", "happens", "wanted"),
    [
        ("It returns 4 instead of 5.", ["4"], ["5"]),
        ("I expected `[1, 2]`, but got `[2, 1]`.", ["2 1"], ["1 2"]),
        ("NumPy gives 7 and TensorFlow gives 8.", ["8"], ["7"]),
        ("The first call returns 3, as it should. The second returns 9.", ["9"], ["3"]),
        ("The output should not be NaN.", ["nan"], []),
        ("It returns 3 tensors when the size is 12.", [], []),
        ("Expected output:\n\n```\n[6]\n```\n\nBut I get:\n\n```\n[7]\n```", ["7"], ["6"]),
        ("With NumPy it prints\n\n```\n0.25\n```\n\nand here:\n\n```\n0.5\n```", ["0.5"], ["0.25"]),
        ("```\nexpected: 11 actual: 13\n```", ["13"], ["11"]),
        (
            "### What I expect\n\n`(2, 3)`\n\n### What happens\n\nIt gives `(3, 2)`.",
            ["3 2"],
            ["2 3"],
        ),
        (
            "```\n<tf.Tensor: shape=(2,), dtype=int32, numpy=array([4, 4], dtype=int32)>\n```",
            ["4 4"],
            [],
        ),
        ("### TensorFlow version\n\n2.16\n\n### Python version\n\n3.11", [], []),
    ],
)
def test_values_are_told_apart_as_what_happens_and_what_is_wanted(text, happens, wanted):
    report = read(CODE + text)
    figures = [one for one in Account(report, report.programs[0]).figures if one.is_claimed]
    found = [
        (" ".join(value.text for value in one.shown.values), one.passage.is_wanted)
        for one in figures
    ]
    assert sorted(found) == sorted(
        [(one, False) for one in happens] + [(one, True) for one in wanted]
    )


def test_a_list_that_is_never_closed_is_one_figure():
    report = read(f"{CODE}Output: [{'1.25, ' * 7300}")
    assert len(Account(report, report.programs[0]).figures) == 1


def test_in_a_report_about_another_back_end_tensorflow_is_the_reference():
    report = read(CODE + "JAX gives 3, while TensorFlow gives 4.")
    program = replace(report.programs[0], header=Header(env=(("KERAS_BACKEND", "jax"),)))
    figures = Account(replace(report, programs=(program,)), program).figures
    assert [(one.shown.values[0].text, one.passage.is_wanted) for one in figures] == [
        ("3", False),
        ("4", True),
    ]
