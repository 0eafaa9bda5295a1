"""One failure forms one group, and two failures never share one."""

from hypothesis import given
from hypothesis import strategies as st

from runner.domain.observation import Observation, Raised
from runner.judge.signatures import signature


def raised(name, message, traceback=""):
    return Observation(
        process="fresh",
        seconds=1,
        exit_code=1,
        exceptions=(Raised((name,), message),),
        traceback=traceback,
    )


def ended(**fields):
    return Observation(process="fresh", seconds=1, **fields)


GROUPS = [
    [
        raised("ValueError", "Shapes (2,) and (3,) differ"),
        raised(
            "ValueError",
            "in converted code:\n\n    repro.py:4 f  *\n        g(x)\n\n    ValueError: Shapes (2,) and (3,) differ\n",
        ),
        raised(
            "StagingError",
            'in user code:\n\n    File "repro.py", line 4, in f  *\n        g(x)\n\n    ValueError: Shapes (2,) and (3,) differ',
        ),
        raised(
            "ValueError",
            "Exception encountered when calling Dense.call().\n\n\x1b[1mShapes (2,) and (3,) differ\x1b[0m\n\nArguments received by Dense.call():\n  x",
        ),
    ],
    [raised("ValueError", "Shapes (2,) and (4,) differ")],
    [raised("TypeError", "Shapes (2,) and (3,) differ")],
    [
        raised(
            "InvalidArgumentError",
            " index out of range\n\t [[node GatherV2_1 (defined at repro.py:3) ]] [Op:__inference_f_12]\n\nFunction call stack:\nf\n",
        ),
        raised(
            "InvalidArgumentError",
            "Graph execution error:\n\nDetected at node 'GatherV2' defined at (most recent call last):\n    File \"repro.py\", line 3, in f\n      g(x)\nNode: 'GatherV2'\nindex out of range\n\t [[{{node GatherV2}}]] [Op:__inference_f_9]",
        ),
        raised(
            "InvalidArgumentError",
            "{{function_node __wrapped__GatherV2_device_/job:localhost}} index out of range",
        ),
    ],
    [
        raised("OSError", "<object at 0x7f00aa11bb22> cannot open /tmp/tmpab12cd34/model/x.h5"),
        raised("OSError", "<object at 0x55e1c0ffee00> cannot open <run>/tmp/tmp9z8y7x6w/x.h5"),
    ],
    [
        raised("TypeError", "__init__() got an unexpected keyword argument 'a'"),
        raised("TypeError", "Layer.__init__() got an unexpected keyword argument 'a'"),
    ],
    [raised("TypeError", "__init__() got an unexpected keyword argument 'b'")],
    [raised("AttributeError", "no attribute 'conv_1'")],
    [raised("AttributeError", "no attribute 'conv_2'")],
    [raised("ValueError", "x" * 400 + "a")],
    [raised("ValueError", "x" * 400 + "b")],
    [raised("AssertionError", "", 'File "repro.py", line 3, in <module>')],
    [raised("AssertionError", "", 'File "repro.py", line 9, in <module>')],
    [
        ended(
            signal="SIGABRT",
            stderr="2020-01-02 03:04:05.678: F tensorflow/core/a.cc:44] Check failed: n >= 0",
        ),
        ended(
            signal="SIGABRT",
            stderr="noise\nF0000 00:00:1700000000.1  77 a.cc:51] Check failed: n >= 0\n",
        ),
    ],
    [
        ended(
            signal="SIGABRT",
            stderr="2020-01-02 03:04:05.678: F tensorflow/core/a.cc:44] Check failed: d < 5",
        )
    ],
    [ended(signal="SIGSEGV", traceback='File "repro.py", line 3 in <module>')],
    [ended(signal="SIGSEGV", traceback='File "repro.py", line 4 in <module>')],
    [ended(exit_code=3)],
    [ended(timed_out=True)],
    [
        ended(exit_code=0, stdout="<tf.Tensor: id=3, numpy=1.5>\n1/1 [=====] - 0s 9ms/step\n"),
        ended(exit_code=0, stdout="<tf.Tensor: numpy=1.5>\n", stderr="WARNING: noise"),
    ],
    [ended(exit_code=0, stdout="<tf.Tensor: numpy=2.5>\n")],
    [ended(exit_code=0, stdout="[[1 2]]\n")],
    [ended(exit_code=0, stdout="[[1 3]]\n")],
    [raised("ValueError", "got [[1 2]]")],
    [raised("ValueError", "got [[1 3]]")],
]


def test_groups_are_exactly_these():
    signatures = [{signature(observation) for observation in group} for group in GROUPS]
    assert [group for group in signatures if len(group) > 1] == []
    assert len(set.union(*signatures)) == len(GROUPS)


def test_what_tf_print_wrote_counts_where_the_script_uses_it():
    noise = "2020-01-02 03:04:05.678: I a.cc:1] Built for AVX\n"
    one, same, other = (
        signature(ended(exit_code=0, stderr=text), True) for text in ("1\n", noise + "1\n", "2\n")
    )
    assert one == same != other


@given(st.text(max_size=300))
def test_any_message_gives_one_short_line(message):
    line = signature(raised("ValueError", message))
    assert line.startswith("ValueError") and len(line) < 200 and "\n" not in line
