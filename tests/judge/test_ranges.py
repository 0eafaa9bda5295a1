import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runner.domain.axes import Variant, version_of
from runner.judge.conclusion import Change, turn_at
from runner.judge.ranges import affected_ranges
from runner.reports.history import also_changed, name_change
from runner.reports.scopes import Scope
from tests.reports.samples import VERDICTS, concluded, result, series

RELEASES = (
    "1.15.5 2.0.0 2.0.1 2.0.4 2.1.0rc1 2.1.0 2.1.4 2.2.0 2.3.4 2.4.0 2.5.0.dev20210101 fork".split()  # noqa: SIM905
)
ROWS = st.text(
    alphabet=[*VERDICTS, "Y", "n", " "], min_size=len(RELEASES), max_size=len(RELEASES)
).filter(str.strip)
quick = settings(derandomize=True, database=None, deadline=None, max_examples=200)


def name_boundary(boundary):
    return name_change(Change(turn_at(concluded([]).case, boundary), boundary, []))


def ranges_of(releases, letters):
    (ranges,) = affected_ranges(reversed(series(releases, letters)))
    return ranges


@pytest.mark.parametrize(
    ("releases", "letters", "wording"),
    [
        ("2.0.4 2.9.3", "Yn", "fixed after 2.0.4, by 2.9.3"),
        ("2.0.4 2.1.4", "Yn", "fixed in 2.1 (by 2.1.4)"),
        ("2.0.4 2.1.0", "Yn", "fixed in 2.1.0"),
        ("2.9.3 2.10.0", "nY", "broke in 2.10.0"),
        ("1.15.5 2.0.0", "nY", "broke in 2.0.0"),
        ("2.9.1 2.9.2", "Yn", "fixed in 2.9.2"),
        ("2.9.0 2.9.3", "Yn", "fixed after 2.9.0, by 2.9.3"),
        ("2.0.0 2.0.4 2.1.0", "Yon", "fixed after 2.0.0, by 2.1.0"),
        ("2.9.3 2.10.0rc1", "Yn", "fixed in 2.10 (by 2.10.0rc1)"),
        ("2.9.0rc0 2.10.0", "Yn", "fixed after 2.9.0rc0, by 2.10.0"),
        ("2.22.0 2.23.0.dev20261202", "Yn", "fixed after 2.22.0, by nightly 2.23.0.dev20261202"),
        ("2.22.0 3.0.0", "Yn", "fixed after 2.22.0, by 3.0.0"),
        ("2.0.4 2.1.0", "fn", "flaky on 2.0.4, then not seen on 2.1.0"),
    ],
)
def test_a_boundary_is_as_exact_as_the_releases_run(releases, letters, wording):
    assert [name_boundary(boundary) for boundary in ranges_of(releases, letters).boundaries] == [
        wording
    ]


@pytest.mark.parametrize("letter", "ocu-e")
def test_only_a_no_ends_a_window(letter):
    ranges = ranges_of("2.0.4 2.1.0", f"Y{letter}")
    assert (ranges.boundaries, ranges.unanswered) == ([], ("2.1.0",))


def test_several_windows_and_their_gaps():
    ranges = ranges_of("1.15.5 2.1.0 2.2.0 2.3.0 2.9.0 2.10.0", "YnYoYn")
    assert [window.releases for window in ranges.windows] == [("1.15.5",), ("2.2.0", "2.9.0")]
    assert (ranges.untried, ranges.unanswered) == (("2.0", "2.4 to 2.8"), ("2.3.0",))


@pytest.mark.parametrize(
    ("letters", "breaks"),
    [("YYnYn", []), ("nYnYn", ["2.3.0"]), ("YnnYn", ["2.4.0"]), ("YYnnY", ["2.4.4"])],
)
def test_a_minor_that_lacks_a_backported_fix_is_no_regression(letters, breaks):
    boundaries = ranges_of("2.2.0 2.3.0 2.3.4 2.4.0 2.4.4", letters).boundaries
    assert [boundary.after.tensorflow for boundary in boundaries if not boundary.is_fix] == breaks


def test_a_custom_build_forms_no_boundary():
    ranges = ranges_of("2.4.0 mlcompute", "nY")
    assert (ranges.windows, ranges.affected) == ((), ["mlcompute"])


def test_platforms_scripts_and_modes_stay_apart():
    others = [
        {"platform": "macos-arm64"},
        {"script": "workaround"},
        {"mode": "xla"},
        {"case": "b"},
        {"target": "cuda"},
    ]
    found = affected_ranges(
        [result("2.0.4", "Y"), *(result("2.1.0", "n", **other) for other in others)]
    )
    assert [ranges.boundaries for ranges in found] == [[]] * 6


def test_a_boundary_names_what_else_changed():
    old = result(
        "2.15.1",
        "n",
        packages={"python": "3.10.1", "keras": "2.15.0", "numpy": "1.26.4", "six": "1"},
    )
    new = result(
        "2.16.1",
        "Y",
        packages={"python": "3.12.2", "keras": "3.0.5", "numpy": "1.26.4", "six": "2"},
    )
    (boundary,) = affected_ranges([old, new])[0].boundaries
    assert also_changed(boundary) == "Python 3.10.1 → 3.12.2, Keras 2.15.0 → 3.0.5"


def test_a_minor_that_had_no_release_zero_starts_at_its_first():
    (boundary,) = ranges_of("2.15.1 2.16.1", "nY").boundaries
    assert name_boundary(boundary) == "broke in 2.16.1"


def test_a_no_from_a_mode_that_never_had_the_bug_does_not_clear_a_release():
    found = concluded(
        series("2.0.4 2.1.4 2.2.0", "Yon") + series("2.0.4 2.1.4 2.2.0", "nnn", mode="graph")
    )
    statuses = [
        found.status_on(release, Variant()) for release in ("2.0.4", "2.1.4", "2.2.0", "2.3.0")
    ]
    assert statuses == ["present", "undecided", "fixed", "undecided"]


@quick
@given(ROWS)
def test_windows_hold_every_yes_and_no_no(letters):
    said = dict(zip(RELEASES[:-1], letters, strict=False))
    ranges = ranges_of(RELEASES, letters)
    assert [one for window in ranges.windows for one in window.releases] == [
        one for one in said if said[one] in "Yf"
    ]
    for window in ranges.windows:
        assert (
            "n"
            not in letters[RELEASES.index(window.releases[0]) : RELEASES.index(window.releases[-1])]
        )


@quick
@given(ROWS)
def test_no_boundary_claims_more_than_was_run(letters):
    boundaries = ranges_of(RELEASES, letters).boundaries
    answers = re.sub("[^Yn]", "", letters[:-1].replace("f", "Y"))
    assert sum(boundary.is_fix for boundary in boundaries) == answers.count("Yn")
    assert sum(not boundary.is_fix for boundary in boundaries) <= answers.count("nY")
    for boundary in boundaries:
        before, after = boundary.before.tensorflow, boundary.after.tensorflow
        crossed = letters[RELEASES.index(before) : RELEASES.index(after) + 1]
        assert name_boundary(boundary).startswith("fixed") == (crossed[0] + crossed[-1] == "Yn")
        assert name_boundary(boundary).startswith("broke") == (crossed[0] + crossed[-1] == "nY")
        if " in " in name_boundary(boundary):
            assert not crossed[1:-1].strip()
            assert after.startswith(
                "2.0" if before == "1.15.5" else (before[:3], f"2.{int(before[2]) + 1}")
            )


@quick
@given(ROWS)
def test_a_span_covers_every_minor_and_nothing_but_what_it_was_given(letters):
    results = series(RELEASES, letters)
    chosen = [one.tensorflow for one in results if one.shows_bug]
    scope = Scope(results)
    spans = scope.spans(chosen, scope.places)
    assert sorted(release for span in spans for release in span) == sorted(chosen)
    for span in (span for span in spans if len(span) > 1):
        assert set(letters[RELEASES.index(span[0]) : RELEASES.index(span[-1])]) <= set("Yf ")
        minors = {-1 if release == "1.15.5" else version_of(release).minor for release in span}
        assert minors == set(range(min(minors), max(minors) + 1))
