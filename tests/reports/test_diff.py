import pytest

from runner.reports.diff import Kind, changes, render_changes
from tests.reports.samples import result_set, series

RELEASES = "2.20.0 2.21.0 2.21.1 2.22.0"


def compare(old, new, releases=RELEASES, **more):
    return changes(result_set(series(releases, old)), result_set(series(releases, new, **more)))


@pytest.mark.parametrize(
    ("old", "new", "kinds"),
    [
        ("YYYY", "YYYn", [Kind.FIXED]),
        ("Ynnn", "YnnY", [Kind.CAME_BACK]),
        ("nnnn", "nnnY", [Kind.BROKE]),
        ("YYof", "oYnn", [Kind.CHANGED] * 3),
        ("Y-eY", "-YY ", []),
        ("YYYe", "YYYn", [Kind.FIXED]),
        ("nnn-", "nnnY", [Kind.BROKE]),
        ("YYYY", "eYYY", []),
        ("YY  ", "YY n", [Kind.FIXED]),
        ("YY  ", "Y n ", [Kind.FIXED]),
        ("Yno ", "YnoY", [Kind.CAME_BACK]),
        ("nY  ", "nYYo", []),
        ("   Y", "n  Y", []),
    ],
)
def test_kinds_of_change(old, new, kinds):
    assert [change.kind for change in compare(old, new)] == kinds


def test_an_edited_case_is_never_called_fixed():
    assert [change.kind for change in compare("YYY ", "YYnn", case_hash="edited")] == [Kind.EDITED] * 2


def test_builds_and_other_platforms_are_not_new_releases():
    assert compare("Y ", "Yn", "2.4.0 fork") == compare("YYY ", "nnnn", platform="macos-arm64") == []


def test_fixes_come_first():
    assert render_changes(compare("oYY ", "YYYn")) == (
        "## Fixed (1)\n\n"
        "- bug, cpu eager, linux-x86_64: reproduced on 2.21.1 -> not-reproduced on 2.22.0 (newly tried)\n\n"
        "## Other changes of verdict (1)\n\n"
        "- bug, cpu eager, linux-x86_64: other-failure -> reproduced on 2.20.0\n"
    )
    assert render_changes([]) == "No verdict changed.\n"
