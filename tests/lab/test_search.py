"""The contract and the invariant of `bisect`, on lists of numbers."""

import math

from hypothesis import given
from hypothesis import strategies as st

from runner.lab.search import MOST_SKIPS, Bracket, Mark, bisect

any_marks = st.lists(st.sampled_from(Mark), max_size=40).map(lambda m: [Mark.GOOD, *m, Mark.BAD])


def searched(marks, **options):
    """Bisects the indexes of `marks`, and returns the turn and the indexes that were tested."""
    tested = []

    def test(index):
        tested.append(index)
        return marks[index]

    return bisect(range(len(marks)), test, **options), tested


@given(any_marks, st.none() | st.integers(0, 6), st.integers(0, 6), st.randoms())
def test_the_answer_is_true_whatever_the_limits_and_the_choice(marks, tries, skips, random):
    turn, tested = searched(
        marks, most_tries=tries, most_skips=skips, choose=lambda left: random.randrange(len(left))
    )
    assert (marks[turn.good], marks[turn.bad]) == (Mark.GOOD, Mark.BAD)
    assert turn.good < turn.bad
    assert turn.between == tuple(range(turn.good + 1, turn.bad))
    assert all(marks[index] is Mark.SKIP for index in turn.between if index in tested)
    assert len(set(tested)) == len(tested)
    assert not {0, len(marks) - 1} & set(tested)
    assert tries is None or len(tested) <= tries
    assert [marks[index] for index in tested].count(Mark.SKIP) <= skips


@given(any_marks)
def test_with_no_limit_only_skips_are_left_between(marks):
    turn, _ = searched(marks, most_skips=len(marks))
    assert all(marks[index] is Mark.SKIP for index in turn.between)


@given(st.integers(1, 200), st.integers(1, 200))
def test_a_single_turn_is_found_in_a_logarithmic_number_of_tries(good, bad):
    turn, tested = searched([Mark.GOOD] * good + [Mark.BAD] * bad)
    assert turn == Bracket(good - 1, good, ())
    assert len(tested) <= math.ceil(math.log2(good + bad - 1))


def test_it_gives_up_where_nothing_answers():
    turn, tested = searched([Mark.GOOD, *[Mark.SKIP] * 30, Mark.BAD])
    assert (turn.good, turn.bad, len(tested)) == (0, 31, MOST_SKIPS)


def test_the_caller_chooses_among_the_items_that_are_left():
    offered = []

    def first(left):
        offered.append("".join(left))
        return 0

    marks = {"b": Mark.SKIP, "c": Mark.GOOD, "d": Mark.BAD}
    assert bisect("abcdef", marks.__getitem__, choose=first) == Bracket("c", "d", ())
    assert offered == ["bcde", "cde", "de"]
