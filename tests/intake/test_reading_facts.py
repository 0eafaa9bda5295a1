from datetime import UTC, datetime

import pytest

from runner.domain.symptom import Symptom
from runner.intake.blocks import split_blocks
from runner.intake.logs import find_failures
from runner.intake.report import read_blocks
from runner.intake.versions import setups_in

CODE = "```python\nimport tensorflow as tf\nprint(tf.ones(1))\n```\n"
FRAMES = 'Traceback (most recent call last):\n  File "a.py", line 2, in <module>\n    print(tf.ones(1))\n'


def symptom(text):
    failures = find_failures(read_blocks("report", split_blocks(CODE + text)).lines)
    return failures[0].symptom if failures else None


@pytest.mark.parametrize(
    ("log", "raises", "message"),
    [
        (
            f"{FRAMES}ValueError: Shapes (2, 3) and (4,) are not compatible here",
            "ValueError",
            "are not compatible here",
        ),
        (f"{FRAMES}AssertionError", "AssertionError", None),
        (f"{FRAMES}KeyError: 'dense_3/kernel:0'", "KeyError", None),
        (
            f"{FRAMES}my.module.Refusal: the widget is too round",
            "Refusal",
            "the widget is too round",
        ),
        (
            f"{FRAMES}AttributeError: 'EagerTensor' object has no attribute 'size_of'",
            "AttributeError",
            "object has no attribute 'size_of'",
        ),
        (
            f"{FRAMES}tensorflow.python.framework.errors_impl.NotFoundError: {{{{function_node __wrapped__Abs_device_"
            "/job:localhost/device:CPU:0}} No kernel takes bfloat16 inputs. Try float32 [Op:Abs] name: ",
            "NotFoundError",
            "No kernel takes bfloat16 inputs",
        ),
        (
            f"{FRAMES}errors_impl.InvalidArgumentError: Detected unsupported operations when trying to compile graph "
            "__inference_f_9[_XlaMustCompile=true] on XLA_GPU_JIT: Odd (No registered 'Odd' OpKernel for XLA_GPU_JIT "
            "devices compatible with node {{node Odd_2}})",
            "InvalidArgumentError",
            "No registered 'Odd' OpKernel",
        ),
        (
            f"{FRAMES}StagingError: in converted code:\n\n    a.py:3 f  *\n        raise KeyError(why)\n\n"
            "    IndexError: tuple index out of range\n",
            "IndexError",
            "tuple index out of range",
        ),
        (
            f"{FRAMES}InvalidArgumentError: Graph execution error:\n\nDetected at node g defined at (most recent call "
            "last):\n    File \"a.py\", line 2, in f\n      return take(these, three, words)\nNode: 'g'\n"
            "2 root error(s) found.\n  (0) INVALID_ARGUMENT:  segment ids are not increasing\n\t [[{{node g}}]]",
            "InvalidArgumentError",
            "segment ids are not increasing",
        ),
        (
            f"{FRAMES}InvalidArgumentError: Graph execution error:\n\nDetected at node g defined at (most recent call "
            'last):\n  File "a.py", line 2, in <module>\n\n  File "b.py", line 9, in fit\n\nInput is not invertible.\n',
            "InvalidArgumentError",
            "Input is not invertible",
        ),
        (f"{FRAMES}InternalError: Graph execution error:", "InternalError", None),
        (
            f"{FRAMES}ValueError: Exception encountered when calling Pool.call().\n\n\x1b[1mThe window is wider than "
            "the input\x1b[0m\n\nArguments received by Pool.call():\n  • inputs=tf.Tensor(shape=(1,))",
            "ValueError",
            "The window is wider than the input",
        ),
        (
            f"{FRAMES}UnknownError: ZeroDivisionError: division by zero\n{FRAMES}\nZeroDivisionError: division by zero",
            "ZeroDivisionError",
            "division by zero",
        ),
        (
            f"{FRAMES}_FallbackException: Expecting a list\n\nDuring handling of the above exception, another "
            f"exception occurred:\n\n{FRAMES}TypeError: Cannot make a list of it",
            "TypeError",
            "Cannot make a list of it",
        ),
        (
            f"Exception ignored in: <function A.__del__>\n{FRAMES}TypeError: gone\n{FRAMES}OSError: disk has no name",
            "OSError",
            "disk has no name",
        ),
        (
            "-----------\nTypeError        Traceback (most recent call last)\n<ipython-input-3-ab> in <module>\n"
            "      1 import tensorflow as tf\n----> 2 print(tf.ones(1))\n\n1 frames\n/lib/ops.py in ones(shape)\n"
            "    10   raise TypeError(x)\n\nTypeError: shape must be a vector",
            "TypeError",
            "shape must be a vector",
        ),
        ("E       RuntimeError: the tape was used up", "RuntimeError", "the tape was used up"),
    ],
)
@pytest.mark.parametrize("wrap", ["```\n{}\n```", "Log:\n\n{}\n"])
def test_a_log_gives_the_class_and_a_piece_that_does_not_drift(log, raises, message, wrap):
    assert symptom(wrap.format(log)) == Symptom(raises=raises, message=message)


@pytest.mark.parametrize(
    ("text", "version"),
    [
        ("- TensorFlow version (use command below): 2.6\n- Python version: 2.7", "2.6"),
        ("- **TensorFlow version (use command below)**: 2.0.0b1", "2.0.0"),
        ("### TensorFlow version\n\ntf2.10\n\n### Python version\n\n3.9", "2.10"),
        ("Tensorflow Version\n\n2.2.0-dev20200123", "2.2.0.dev0"),
        ("TF version: v1.12.1-55105-gabc123 2.6.0-dev20210418", "2.6.0.dev0"),
        ("TensorFlow version: v2.4.0-49-g85c8b2a817f", "2.4.0"),
        ("TensorFlow version: v1.12.1-55105-gabc123", None),
        ("- TensorFlow version:\n- Python version: 2.7\nSeen with tensorflow-gpu==2.1.0", "2.1.0"),
        (
            'TensorFlow version:\n- Keras version: 2.4.3\n1. TF 1.0: `python -c "import tensorflow"`',
            None,
        ),
        ("It worked in TF 2.3 but fails on TF2.4.1.", "2.4.1"),
        ("tensorflow-probability 1.2 with tf-nightly 2.18.0.dev20240817", "2.18.0.dev0"),
        ("Have you reproduced the bug with TensorFlow Nightly?\n\nYes", None),
    ],
)
def test_the_reported_version(text, version):
    assert setups_in(text.split("\n"))[0].release == version


@pytest.mark.parametrize(
    ("line", "unmatched"),
    [
        ("Only a debug build stops here.", ("a debug build",)),
        ("Compile it with --config=dbg first.", ("a debug build",)),
        ("==7==ERROR: AddressSanitizer: SEGV on unknown address", ("a debug build",)),
        ("malloc(): invalid size (unsorted)", ("a different memory layout",)),
        ("double free or corruption (out)", ("a different memory layout",)),
        ("I tried to debug it, and to build the model with tf.debugging on.", ()),
        ("Call free() when you are done.", ()),
    ],
)
def test_what_the_reporter_had_that_no_cell_has(line, unmatched):
    assert setups_in([line])[0].unmatched == unmatched


def named(text):
    return [
        (setup.release, dict(setup.packages).get("keras")) for setup in setups_in(text.split("\n"))
    ]


@pytest.mark.parametrize(
    ("text", "setups"),
    [
        ("I tried Keras 2.13 and 3.4.1.", [(None, "3.4.1"), (None, "2.13")]),
        ("TensorFlow 2.17.0, Keras 3.5.0, Python 3.11", [("2.17.0", "3.5.0")]),
        ("keras==3.3.3 works, and keras==3.4.0 does not", [(None, "3.4.0")]),
        ("Keras version: 3.8.0\nIt still happens in 3.9.2", [(None, "3.8.0"), (None, "3.9.2")]),
        ("### TensorFlow version\n\n2.11, 2.12.1 (cuda 11.8)", [("2.12.1", None), ("2.11", None)]),
        ("### TensorFlow version\n\ntf-nightly, 2.14.0", [("2.14.0", None)]),
        ("After I went from TF 2.8 to 2.9 it is slow.", [("2.9", None)]),
        ("It works on TF 2.7 and 2.8, and fails on 2.10.", [("2.10", None)]),
        ("It fails on Keras 3.3. It works with Keras 2.15 and TensorFlow 2.15.", [(None, "3.3")]),
        (
            "- TensorFlow library (version, if pip package or github SHA): 2.13.0",
            [("2.13.0", None)],
        ),
        ("TF 2.15\nNCCL version 2.16.5\nThe loss goes to 2.5x of that", [("2.15", None)]),
        ("The sum is 2.25 in Keras.", [(None, None)]),
    ],
)
def test_every_version_that_is_named_and_not_said_to_work(text, setups):
    assert named(text) == setups


def test_a_log_dates_a_report_that_names_no_version():
    (setup,) = setups_in(
        ["2021-13-01 noise", "2021-03-04 10:00:00.1: I loader.cc:49] Opened a library"]
    )
    assert (setup.release, setup.written) == (None, datetime(2021, 3, 4, tzinfo=UTC).timestamp())


@pytest.mark.parametrize(
    ("title", "needs"),
    [
        ("Wrong score on macro averages", []),
        ("The sum is wrong on machines with many cores", []),
        ("Noise repeats on a MacBook", ["metal"]),
        ("Casts differ on the GPU of an Apple M2", ["metal"]),
        ("Casts are wrong with CUDA", ["cuda"]),
        ("Could not load libcudnn.so.8", ["cuda"]),
        ("It fails on both CPU and GPU", []),
    ],
)
def test_the_hardware_that_a_title_names(title, needs):
    assert [
        need.resource for need in read_blocks("r", split_blocks(CODE), title=title).needs
    ] == needs


def test_versions_are_paired_only_with_the_release_on_their_line():
    first, second = setups_in(["It fails on TF 2.16.1.", "Also TF 2.18.0 with Keras 3.8.0."])
    assert (first.release, first.packages) == ("2.16.1", ())
    assert (second.release, second.packages) == ("2.18.0", (("keras", "3.8.0"),))


def test_a_tracebacks_python_is_noted_and_is_no_pin():
    (setup,) = setups_in(['File "/usr/lib/python3.7/site-packages/keras/a.py", line 3, in f'])
    assert (setup.python, setup.python_in_paths) == (None, "3.7")


@pytest.mark.parametrize(
    ("words", "variables"),
    [
        ("Run it with `TF_DETERMINISTIC_OPS=1`.", {"TF_DETERMINISTIC_OPS": "1"}),
        ("I set XLA_FLAGS to --xla_dump_to", {"XLA_FLAGS": "--xla_dump_to"}),
        ("To turn them off, set the environment variable `TF_ENABLE_ONEDNN_OPTS=0`.", None),
    ],
)
def test_a_variable_that_is_only_named_makes_a_second_program(words, variables):
    first, *others = read_blocks("report", split_blocks(CODE + words)).programs
    assert first.header.env == ()
    assert [dict(other.header.env) for other in others] == ([variables] if variables else [])


def test_a_script_that_writes_summaries_gets_tensorboard():
    code = "```python\nimport tensorflow as tf\ntf.summary.scalar('loss', 1.0, step=0)\n```\n"
    (program,) = read_blocks("report", split_blocks(code)).programs
    assert program.header.dependencies == ("tensorflow", "tensorboard")
