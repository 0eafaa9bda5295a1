"""Which error a report means, and whether a later one is what it wants."""

import pytest

from runner.domain.observation import Observation, Raised
from tests.triage.samples import program_in, report, status_of

ENDS = None
CRASH = "SIGABRT"
CASES = {
    "error-from-the-subjects-module": (
        "fixed",
        ("Dropout accepts 2 without an error", "tf.keras.layers.Dropout(2)", ""),
        ENDS,
        ("ValueError", "The rate is too high", "Dropout", "dropout"),
    ),
    "other-call-on-that-line": (
        "changed",
        (
            "Dropout accepts 2 without an error",
            "tf.keras.layers.Dropout(2)(tf.io.parse_tensor(b''))",
            "",
        ),
        ENDS,
        ("ValueError", "The buffer is too short", "Dropout"),
    ),
    "related-words-before-the-call": (
        "changed",
        ("A negative size is silently taken", "tf.eye(2)\ntf.split(tf.ones(4), [-1, 2])", ""),
        ENDS,
        ("ValueError", "The size is not known", "eye"),
    ),
    "another-class-than-is-wanted": (
        "changed",
        (
            "tf.split accepts a negative size",
            "tf.split(tf.ones(4), [-1, 2])",
            "It should raise a ValueError.",
        ),
        ENDS,
        ("IndexError", "list index out of range in split", "split"),
    ),
    "removed-argument": (
        "changed",
        ("tf.split accepts a negative size", "tf.split(tf.ones(4), sizes=[-1, 2])", ""),
        ENDS,
        ("TypeError", "split() got an unexpected keyword argument 'sizes'", "split"),
    ),
    "unclear-error-becomes-the-wanted-one": (
        "fixed",
        (
            "Unhelpful error from roll",
            "tf.roll(tf.ones(4), 1, 5)  # KeyError: no such slot in the table",
            "### Expected\n\n```\nValueError: the axis is out of range\n```",
        ),
        ("KeyError", "no such slot in the table", "roll"),
        ("ValueError", "the axis is out of range", "roll"),
    ),
    "unclear-error-becomes-another": (
        "changed",
        (
            "Unhelpful error from roll",
            "tf.roll(tf.ones(4), 1, 5)  # KeyError: no such slot in the table",
            "### Expected\n\n```\nValueError: the axis is out of range\n```",
        ),
        ("KeyError", "no such slot in the table", "roll"),
        ("ValueError", "not enough values to unpack", "roll"),
    ),
    "the-error-that-is-called-right": (
        None,
        (
            "Roll is wrong",
            "tf.roll(tf.ones(4), 1, 5)",
            "It should raise `ValueError: the axis is out of range`.",
        ),
        ("ValueError", "the axis is out of range", "roll"),
        ENDS,
    ),
    "the-proper-error-beside-a-crash": (
        None,
        (
            "Roll under XLA",
            "tf.roll(tf.ones(4), 1, 5)",
            "```\nValueError: the axis is out of range\nSIGSEGV\n```",
        ),
        ("ValueError", "the axis is out of range", "roll"),
        ENDS,
    ),
    "error-before-the-crashing-line": (
        "changed",
        ("Roll crashes", "tf.eye(2)\ntf.roll(tf.ones(4), 1, 5)", ""),
        CRASH,
        ("ValueError", "cannot roll this", "eye"),
    ),
    "no-kernel-where-it-crashed": (
        "changed",
        ("A large axis crashes tf.roll", "tf.roll(tf.ones(4), 1, 5)", ""),
        CRASH,
        ("NotFoundError", "Could not find device for node Roll", "roll"),
    ),
    "a-check-where-it-crashed": (
        "fixed",
        ("A large axis crashes tf.roll", "tf.roll(tf.ones(4), 1, 5)", ""),
        CRASH,
        ("InvalidArgumentError", "Roll needs an axis within the rank", "roll"),
    ),
    "other-quotation-marks": (
        "fixed",
        (
            "Roll",
            "tf.roll(tf.ones(4), 1, 5)",
            "```\nValueError: The argument 'axis' of 'roll' is too large\n```",
        ),
        ("ValueError", "The argument `axis` of `roll` is too large", "roll"),
        ENDS,
    ),
    "another-library-is-missing": (
        None,
        (
            "Loading fails",
            "tf.load_library(tf.sysconfig.get_lib())",
            "```\nNotFoundError: /opt/ops/libroll.so not found\n```",
        ),
        ("NotFoundError", "/usr/lib/libgomp.so.1 not found", "load_library"),
        ENDS,
    ),
    "the-same-file-misses-another-library": (
        None,
        (
            "Import fails",
            "tf.load_library('x')",
            "```\nImportError: /lib/libssl.so.3 not found (needed by roll.so)\n```",
        ),
        ("ImportError", "/lib64/libgomp.so.1 not found (needed by roll.so)", "load_library"),
        ENDS,
    ),
    "that-library-is-missing": (
        "fixed",
        (
            "Loading fails",
            "tf.load_library(tf.sysconfig.get_lib())",
            "```\nNotFoundError: /opt/ops/libroll.so not found\n```",
        ),
        ("NotFoundError", "/usr/lib/libroll.so not found", "load_library"),
        ENDS,
    ),
    "module-moves": (
        "present",
        (
            "Helper is gone",
            "tf.keras.backend.f()",
            "AttributeError: module 'keras.api.backend' has no attribute 'f'",
        ),
        (
            "AttributeError",
            "module 'keras._tf_keras.keras.backend' has no attribute 'f'",
            "backend",
        ),
        ("AttributeError", "module 'keras.backend' has no attribute 'f'", "backend"),
    ),
}
"""The status, the report, and how the script ends before and after. An error has a piece of its line, and its modules."""


def run_of(script, ending):
    lines = script.rstrip().split("\n")
    if ending is ENDS:
        return Observation(process="fresh", seconds=1, exit_code=0)
    if ending is CRASH:
        return Observation(
            process="fresh",
            seconds=1,
            signal=CRASH,
            traceback=f'File "repro.py", line {len(lines)}',
        )
    name, message, piece, *modules = ending
    number = next(number for number, line in enumerate(lines, 1) if piece in line)
    traceback = f'  File "repro.py", line {number}, in <module>\n    {lines[number - 1]}\n'
    traceback += "".join(
        f'  File "<env>/keras/{module}.py", line 9, in __init__\n' for module in modules
    )
    return Observation(
        process="fresh",
        seconds=1,
        exit_code=1,
        exceptions=(Raised((name,), message),),
        traceback=traceback,
    )


@pytest.mark.parametrize("name", CASES)
def test_the_status(name):
    status, parts, *endings = CASES[name]
    text = report(*parts)
    old, new = (run_of(program_in(text).script, ending) for ending in endings)
    assert status_of(text, old, old, new) == status
