import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.version import Version

from runner.catalog.releases import Exact, Minors, parse_spec
from runner.domain.errors import InputError

MINORS = st.tuples(st.integers(1, 3), st.integers(0, 30))


@pytest.mark.parametrize(
    "text", ["2.10", "v2.10", "V2.10", "tf2.10", "TF 2.10", "2.10.x", "2.10.*", " 2.10 .. 2.10 "]
)
def test_spellings_of_a_minor(text):
    assert parse_spec(text) == Minors((2, 10), (2, 10))


@pytest.mark.parametrize(
    ("text", "version"),
    [("2.9.0", "2.9.0"), ("2.9.0-RC1", "2.9.0rc1"), ("v2.15.0.post1", "2.15.0.post1")],
)
def test_spellings_of_an_exact_version(text, version):
    assert parse_spec(text) == Exact(Version(version))


@pytest.mark.parametrize(
    "text", ["2", "two", "2.9.1..2.10", "2.10..2.9", "2.9..", "1.2.3.4", "2..9"]
)
def test_what_is_no_release_is_refused(text):
    with pytest.raises(InputError, match="here: "):
        parse_spec(text, "here")


@given(MINORS, MINORS, MINORS, st.integers(0, 5))
def test_a_range_holds_every_patch_of_its_minors_and_no_other(one, other, minor, patch):
    first, last = sorted([one, other])
    span = parse_spec("{}.{}..{}.{}".format(*first, *last))
    assert (Version("{}.{}.{}".format(*minor, patch)) in span) == (first <= minor <= last)
