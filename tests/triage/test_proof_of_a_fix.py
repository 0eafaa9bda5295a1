"""A report is called fixed only with its proof. The runs are real ones, recorded in samples.json."""

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from runner.domain.observation import Raised
from tests.triage.samples import FIXED, NEARLY_FIXED, recorded, status_of

ABOUT_VALUES = [
    "expected-block",
    "only-the-right-value-is-given",
    "side-by-side-in-a-comment",
    "labelled-reference",
]


@pytest.mark.parametrize("name", NEARLY_FIXED)
def test_a_nearly_fixed_bug_is_seen_and_not_called_fixed(name):
    assert status_of(NEARLY_FIXED[name], *recorded()[name]) in ("changed", "present")


@pytest.mark.parametrize("name", FIXED)
def test_a_fixed_bug_is_called_so(name):
    assert status_of(FIXED[name], *recorded()[name]) == "fixed"


@pytest.mark.parametrize("name", NEARLY_FIXED | FIXED)
def test_a_bug_is_present_where_the_later_release_does_the_same(name):
    old, again, _ = recorded()[name]
    assert status_of((NEARLY_FIXED | FIXED)[name], old, again, again) == "present"


@pytest.mark.parametrize("name", FIXED)
def test_what_shows_only_on_a_later_release_is_not_a_sighting(name):
    old, _, new = recorded()[name]
    assert status_of(FIXED[name], new, new, old) is None


@settings(max_examples=150)
@given(st.sampled_from(ABOUT_VALUES), st.data())
def test_fixed_does_not_survive_another_digit(name, data):
    old, again, new = recorded()[name]
    place = data.draw(
        st.sampled_from(
            [
                index
                for index, letter in enumerate(new.stdout.partition(", shape")[0])
                if letter.isdigit()
            ]
        )
    )
    digit = data.draw(st.sampled_from("0123456789"))
    assume(digit != new.stdout[place])
    changed = replace(new, stdout=new.stdout[:place] + digit + new.stdout[place + 1 :])
    assert status_of(FIXED[name], old, again, changed) != "fixed"


@settings(max_examples=60)
@given(st.sampled_from(ABOUT_VALUES), st.data())
def test_fixed_does_not_survive_a_line_that_is_lost_or_still_wrong(name, data):
    old, again, new = recorded()[name]
    before, after = old.stdout.splitlines(), new.stdout.splitlines()
    index = data.draw(
        st.sampled_from([index for index, line in enumerate(after) if line != before[index]])
    )
    after[index : index + 1] = data.draw(
        st.sampled_from([[], [before[index]], [before[index], after[index]]])
    )
    assert status_of(FIXED[name], old, again, replace(new, stdout="\n".join(after))) != "fixed"


@pytest.mark.parametrize("name", FIXED)
@pytest.mark.parametrize(
    "ending",
    [
        {
            "exit_code": 1,
            "exceptions": (
                Raised(("InvalidArgumentError", "ValueError"), "No optimizer is called so"),
            ),
        },
        {"exit_code": None, "signal": "SIGSEGV", "exceptions": ()},
        {"exit_code": None, "timed_out": True, "exceptions": ()},
        {"exit_code": 3, "exceptions": ()},
    ],
    ids=["unrelated-error", "crash", "time-out", "exit-status"],
)
def test_fixed_does_not_survive_another_ending(name, ending):
    old, again, new = recorded()[name]
    own_frame = "\n".join(new.traceback.split("\n")[:3])
    assert (
        status_of(FIXED[name], old, again, replace(new, traceback=own_frame, **ending)) != "fixed"
    )
