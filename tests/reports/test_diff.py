import pytest

from runner.domain.result import Cause, Device
from runner.domain.symptom import Symptom
from runner.reports.diff import Kind, changes, render_changes
from runner.store import files
from tests.reports.samples import result, result_set, series
from tests.support import tfmatrix

RELEASES = "2.20.0 2.21.0 2.21.1 2.22.0"


def compare(old, new, releases=RELEASES, **more):
    sides = series(releases, old), series(releases, new, **more)
    return changes(*(result_set(side, symptom=Symptom(hangs=True)) for side in sides))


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
    assert [change.kind for change in compare("YYY ", "YYnn", case_hash="edited")] == [
        Kind.EDITED
    ] * 2


def test_builds_and_other_platforms_are_not_new_releases():
    assert (
        compare("Y ", "Yn", "2.4.0 fork") == compare("YYY ", "nnnn", platform="macos-arm64") == []
    )


def test_fixes_come_first():
    assert render_changes(compare("oYY ", "YYYn")) == (
        "## Fixed (1)\n\n"
        "- bug, cpu eager, linux-x86_64: reproduced on 2.21.1 -> not-reproduced on 2.22.0 (newly tried)\n\n"
        "## Other changes of verdict (1)\n\n"
        "- bug, cpu eager, linux-x86_64: other-failure -> reproduced on 2.20.0\n"
    )
    assert render_changes([]) == "No verdict changed.\n"


@pytest.mark.parametrize(
    ("old", "new", "kinds"),
    [
        ("cc  ", "cc o", [Kind.FAILING]),
        ("cccc", "ccco", [Kind.FAILING]),
        ("   c", "o  c", [Kind.FAILING]),
        ("    ", "   o", [Kind.FAILING]),
        ("cc  ", "cc c", []),
        ("co  ", "co o", []),
        ("co  ", "co c", [Kind.CHANGED]),
    ],
)
def test_a_test_that_fails_where_it_did_not_is_a_change(old, new, kinds):
    sides = (result_set(series(RELEASES, letters), is_test=True) for letters in (old, new))
    assert [change.kind for change in changes(*sides)] == kinds


def test_a_test_that_fails_in_a_new_way_on_a_new_release_is_a_change():
    old = [result("2.20.0", "o")]
    new = [*old, result("2.21.0", "o", signature="KeyError: y")]
    assert len(changes(result_set(old, is_test=True), result_set(new, is_test=True))) == 1


@pytest.mark.parametrize("is_test", [True, False])
def test_the_command_exits_1_when_a_newly_tried_release_fails(tmp_path, is_test):
    for name, letters in (("old", "cc  "), ("new", "cc o")):
        (tmp_path / f"{name}.json").write_bytes(
            files.encode(result_set(series(RELEASES, letters), is_test=is_test))
        )
    done = tfmatrix("diff", "old.json", "new.json", cwd=tmp_path)
    assert done.status == 1
    assert (
        "completed on 2.21.0 -> other-failure on 2.22.0 (newly tried): `TypeError: no x`"
        in done.stdout
    )
    assert tfmatrix("diff", "new.json", "new.json", cwd=tmp_path).status == 0


def test_a_symptom_that_goes_without_proof_is_not_listed_as_fixed():
    assert [change.kind for change in compare("YYYY", "YYYn", cause=Cause.CHANGED)] == [
        Kind.CHANGED
    ]


def test_another_card_is_no_change():
    a100, t4 = (
        [result("2.20.0", letter, target="cuda", device=Device(card))]
        for letter, card in ("YA", "nT")
    )
    assert changes(result_set(a100), result_set(a100 + t4)) == []
