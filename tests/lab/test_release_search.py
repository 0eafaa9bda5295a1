from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.version import Version

from runner.lab.release_search import (
    BLIND_TRIES,
    boundaries,
    release_meant,
    search_releases,
    survey,
)
from runner.lab.search import Mark

PATCHES = [5, 5, 4, 5, 5, 4, 6, 5, 5, 4, 2, 2, 2, 2, 2, 2, 3, 2, 2, 2, 1, 1, 1]
RELEASES = [
    Version("1.15.0"),
    *(
        Version(f"2.{minor}.{patch}")
        for minor, count in enumerate(PATCHES)
        for patch in range(count)
    ),
]
SECOND_MAJOR = RELEASES[1:]
thorough = settings(max_examples=200)


class World:
    def __init__(self, truth, built=(), shy=()):
        self.truth, self.built, self.shy = truth, built, shy
        self.asked, self.confirmed = [], []

    def test(self, release):
        self.asked.append(release)
        return Mark.GOOD if release in self.shy else Mark.of(self.truth(release))

    def confirm(self, release):
        self.confirmed.append(release)
        return Mark.of(self.truth(release))

    def is_built(self, release):
        return release in self.built


def between(broke, fixed="3", *, unknown_before="0"):
    return lambda release: (
        None if release < Version(unknown_before) else Version(broke) <= release < Version(fixed)
    )


def edges(answers):
    return [(str(older), str(newer)) for older, newer in boundaries(answers)]


@pytest.mark.parametrize(
    ("truth", "reported", "expected", "environments"),
    [
        (between("0", "2.1"), "2.0.0", [("2.0.4", "2.1.0")], 4),
        (between("2.9", unknown_before="2.6"), "2.9.0", [("2.8.4", "2.9.0")], 4),
        (between("2.1", unknown_before="2.1"), "2.9.0", [], 7),
        (between("2.4.2"), "2.6.1", [("2.4.1", "2.4.2")], 11),
        (between("2.5", "2.8"), None, [("2.4.4", "2.5.0"), ("2.7.4", "2.8.0")], 13),
    ],
)
def test_usual_bugs_take_few_environments(truth, reported, expected, environments):
    world = World(truth)
    assert edges(search_releases(RELEASES, reported and Version(reported), world)) == expected
    assert len(world.asked) <= environments


def test_a_backport_is_found_and_does_not_hide_the_newer_minors():
    def truth(release):
        return release < Version("2.11") and str(release) not in ("2.8.4", "2.9.3", "2.10.1")

    answers = search_releases(RELEASES, Version("2.8.0"), World(truth, built=[Version("2.9.3")]))
    assert edges(answers) == [("2.10.0", "2.10.1")]
    assert answers[Version("2.11.0")] is Mark.GOOD


def test_a_release_with_no_answer_is_stepped_round():
    def truth(release):
        return None if release == Version("2.12.0") else release < Version("2.15")

    assert edges(search_releases(RELEASES, Version("2.0.0"), World(truth))) == [
        ("2.14.1", "2.15.0")
    ]


def test_a_built_release_near_the_middle_goes_first():
    world = World(between("0", "2.20"), built=[Version("2.9.0"), Version("2.2.0")])
    search_releases(RELEASES, Version("2.0.0"), world)
    assert [str(release) for release in world.asked[:4]] == ["2.0.0", "2.22.0", "2.1.0", "2.9.0"]


def test_a_boundary_that_repeats_overturn_is_searched_again():
    world = World(between("0", "2.3"), shy=[Version("2.1.0")])
    assert edges(search_releases(RELEASES, Version("2.0.0"), world)) == [("2.2.3", "2.3.0")]


def test_tensorflow_1_is_run_only_for_a_report_about_it():
    assert min(search_releases(RELEASES, Version("2.0.0"), World(between("0")))) == Version("2.0.0")
    assert edges(search_releases(RELEASES, RELEASES[0], World(between("0", "2")))) == [
        ("1.15.0", "2.0.0")
    ]


@pytest.mark.parametrize(
    ("reported", "meant"),
    [("2.9", "2.9.0"), ("2.10.10", "2.10.1"), ("1.13.1", "1.15.0"), ("2.99", "2.22.0")],
)
def test_a_reported_version_stands_for_a_release_that_exists(reported, meant):
    assert release_meant(reported, RELEASES) == Version(meant)


def test_a_survey_closes_in_on_a_change_and_gives_up_on_noise():
    steady, noisy = [], []
    survey(
        RELEASES,
        None,
        lambda release: steady.append(release) or release < Version("2.7"),
        lambda _: False,
    )
    survey(RELEASES, None, lambda release: noisy.append(release) or release, lambda _: False)
    assert {Version("2.6.0"), Version("2.7.0")} <= set(steady)
    assert len(noisy) == BLIND_TRIES


@st.composite
def histories(draw, answers=(True, False, None)):
    turns = draw(st.dictionaries(st.sampled_from(RELEASES), st.sampled_from(answers), max_size=8))
    truth, answer = {}, draw(st.sampled_from(answers))
    for release in RELEASES:
        truth[release] = answer = turns.get(release, answer)
    return truth


reports = st.none() | st.sampled_from(RELEASES)
some_releases = st.sets(st.sampled_from(RELEASES), max_size=12)


@thorough
@given(histories(), reports, some_releases)
def test_every_answer_was_run_once_and_every_boundary_confirmed(truth, reported, built):
    world = World(truth.get, built)
    answers = search_releases(RELEASES, reported, world)
    assert answers == {release: Mark.of(truth[release]) for release in world.asked}
    assert len(world.asked) == len(answers)
    assert RELEASES[-1] in answers
    assert {release for boundary in boundaries(answers) for release in boundary} <= set(
        world.confirmed
    )


@thorough
@given(histories(answers=(True, False)), reports, some_releases, some_releases)
def test_where_every_release_answers_a_boundary_is_between_true_neighbours(
    truth, reported, built, shy
):
    for older, newer in boundaries(
        search_releases(RELEASES, reported, World(truth.get, built, shy))
    ):
        assert (older, newer) in pairwise(RELEASES)
        assert truth[older] != truth[newer]


@thorough
@given(st.sampled_from(SECOND_MAJOR), st.sampled_from(SECOND_MAJOR), st.booleans())
def test_a_bug_with_one_boundary_takes_at_most_twelve_environments(turn, reported, is_fix):
    world = World(lambda release: (release < turn) == is_fix)
    if world.truth(reported) and turn != SECOND_MAJOR[0]:
        assert [newer for _, newer in boundaries(search_releases(RELEASES, reported, world))] == [
            turn
        ]
    assert len(world.asked) <= 12
