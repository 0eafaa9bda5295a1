import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from runner.judge.printed_values import is_shown, printed_lines


def shown(text, stdout, stderr=""):
    return is_shown(text, [stdout, stderr])


@pytest.mark.parametrize(
    ("text", "output"),
    [
        ("[1, 2]", "tf.Tensor([1 2], shape=(2,), dtype=int32)"),
        ("array([1.+0.j])", "[1. +0.j]"),
        ("(1.5, True)", "(np.float32(1.5), np.True_)"),
        ("(7, 6, 2)", "TensorShape([7, 6, 2])"),
        ("1.07e+09", "compiled: 1073741800.0"),
        ("0.333", "0.33333334"),
        ("0.9882353", "0.9882354"),
        ("loss = NaN", "dense_1 loss: nan"),
        ("0", "-0.0"),
        ("[[1, 2], [3, 4]]", "tf.Tensor(\n[[1 2]\n [3 4]], shape=(2, 2), dtype=int32)"),
        (
            "[[1], [2]]",
            "<tf.Tensor: id=7, shape=(2, 1), dtype=int64, numpy=\narray([[1],\n       [2]])>",
        ),
        ("['a', '']", "[b'a' b'']"),
        ("float64", "<dtype: 'float64'>"),
        ("[]", "tf.Tensor([], shape=(0,), dtype=float32)"),
        ("3", "an open ( bracket\n\x1b[1m3\x1b[0m"),
        ("False\nFalse", "False\nTrue\nFalse"),
    ],
)
def test_the_way_a_value_is_printed_does_not_matter(text, output):
    assert shown(text, output)
    assert shown(text, "", stderr=output)


@pytest.mark.parametrize(
    ("text", "output"),
    [
        ("[-2]", "[-2, -1, 0]"),
        ("1.", "1.4"),
        ("0.5", "0.52"),
        ("0.333", "0.334"),
        ("0.99999994", "1.0"),
        ("0.10000000149011612", "0.1"),
        ("9007199254740993", "9007199254740992"),
        ("-0.0", "0.0"),
        ("inf", "-inf"),
        ("inf", "info"),
        ("2j", "2"),
        ("2.15", "2.15.0"),
        ("xla: 3", "eager: 3"),
        ("[[1, 2]]", "[1 2]"),
        ("tf.Tensor(1, shape=(), dtype=int32)", "tf.Tensor(1, shape=(), dtype=int64)"),
        ("[]", "done"),
        ("False\nFalse", "False\nTrue"),
        ("1\n2", "2\n1"),
    ],
)
def test_another_value_is_not_taken_for_it(text, output):
    assert not shown(text, output)


ARRAYS = arrays.arrays(
    st.sampled_from([np.float32, np.float64, np.int64, np.bool_, np.complex64]),
    arrays.array_shapes(max_dims=3, max_side=4),
)


@settings(derandomize=True, max_examples=60)
@given(ARRAYS)
def test_an_array_matches_however_it_is_laid_out(array):
    assert shown(repr(array), f"label {np.array2string(array, max_line_width=30)}")


@settings(derandomize=True)
@given(st.floats(1e-30, 1e30), st.integers(3, 12))
def test_a_rounded_number_matches_its_source_and_not_a_tenth_more(number, digits):
    text = f"{number:.{digits}e}"
    if printed_lines(text)[0].values[0].digits >= 3:
        assert shown(text, repr(number))
    assert not shown(text, repr(number * 1.1))


@settings(derandomize=True)
@given(st.text("01.e-+j[]() \nnaif'=", max_size=30) | st.text(max_size=30))
def test_any_output_shows_itself(text):
    assert shown(text, text)
