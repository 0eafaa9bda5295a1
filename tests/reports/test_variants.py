"""Pins and variables keep results apart in everything that is said."""

import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runner.domain.own_packages import OwnPackages
from runner.domain.symptom import Symptom
from runner.judge.ranges import affected_ranges
from runner.reports.commands import options_for_cell
from runner.reports.diff import changes, render_changes
from runner.reports.markdown import render_markdown
from runner.reports.site import render_site
from tests.reports.samples import MARKUP, VERDICTS, answer_to, result, result_set, series
from tests.reports.test_site import badge_words

LEGACY = {"TF_USE_LEGACY_KERAS": "1"}


def run(release, letter, **more):
    return result(release, letter, mode="as-written", **more)


def along(package, versions, letters, release="2.18.0", **more):
    pairs = zip(versions.split(), letters, strict=True)
    return [
        run(release, letter, pins={package: version}, **more)
        for version, letter in pairs
        if letter != " "
    ]


def test_a_pin_that_hides_the_bug_reads_as_that():
    assert answer_to([run("2.18.0", "Y"), *along("keras", "3.16.0", "n")]) == (
        "As released: reproduces on 2.18.0.\nWith keras==3.16.0: not reproduced on 2.18.0."
    )


def test_releases_under_different_variables_give_no_fix():
    assert answer_to([run("2.18.0", "Y"), run("2.19.0", "n", env=LEGACY)]) == (
        "As released: reproduces on 2.18.0.\nWith TF_USE_LEGACY_KERAS=1: not reproduced on 2.19.0."
    )


def test_a_sole_variant_is_named():
    assert (
        answer_to([run("2.18.0", "n", env=LEGACY)])
        == "With TF_USE_LEGACY_KERAS=1: never reproduced on 2.18.0."
    )


def test_a_range_along_keras_names_the_keras_that_fixed_it():
    assert answer_to(along("keras", "3.6.0 3.9.2 3.10.0 3.11.3 3.12.0 3.16.0", "YYYYnn")) == (
        "With keras==3.6.0 or 3.9.2 to 3.11.3: reproduces on 2.18.0.\n"
        "With keras==3.12.0 or 3.16.0: not reproduced on 2.18.0.\n"
        "With TensorFlow held at 2.18.0, fixed in Keras 3.12.0."
    )


@pytest.mark.parametrize(
    ("package", "versions", "letters", "ending"),
    [
        ("keras", "3.6.0 3.16.0", "Yn", "fixed after Keras 3.6.0, by 3.16.0."),
        ("python", "3.11 3.12", "nY", "broke in Python 3.12."),
        ("wrapt", "1.15.0 2.0.0", "Yn", "fixed after wrapt 1.15.0, by 2.0.0."),
        ("keras", "3.3.0 3.3.1 3.4.0", "YnY", "fixed in Keras 3.3.1; broke in Keras 3.4.0."),
        ("keras", "3.6.0 3.7.0", "fn", "flaky on Keras 3.6.0, then not seen on 3.7.0."),
    ],
)
def test_a_boundary_along_a_package(package, versions, letters, ending):
    assert answer_to(along(package, versions, letters)).endswith(
        f"With TensorFlow held at 2.18.0, {ending}"
    )


def test_a_package_that_moved_with_the_pin_is_named():
    old = run(
        "2.18.0", "Y", pins={"keras": "3.6.0"}, packages={"keras": "3.6.0", "numpy": "1.26.4"}
    )
    new = run("2.18.0", "n", pins={"keras": "3.7.0"}, packages={"keras": "3.7.0", "numpy": "2.0.2"})
    assert answer_to([old, new]).endswith(
        "fixed in Keras 3.7.0 (which also changed NumPy 1.26.4 → 2.0.2)."
    )


def test_opposite_verdicts_make_two_rows_of_one_table_in_any_order():
    results = along("keras", "3.6.0 3.16.0", "Yn")
    table = render_markdown(result_set(results))
    assert (
        "| 2.18.0 | with keras==3.6.0 | 🐞 bug |\n| 2.18.0 | with keras==3.16.0 | ✅ ok |" in table
    )
    assert "| 🐞 affected with keras==3.6.0<br>✅ not reproduced with keras==3.16.0 |" in table
    assert "--case bug --tf 2.18.0 --pin keras==3.6.0 --pin keras==3.16.0\n" in table
    assert "never" not in table
    assert table == render_markdown(result_set(results[::-1]))


@pytest.mark.parametrize(
    ("results", "message"),
    [
        ([run("2.18.0", "Y"), run("2.18.0", "n", env=LEGACY)], "affects TF 2.18.0"),
        (along("keras", "3.6.0 3.16.0", "Yn"), "affects TF 2.18.0 with keras==3.6.0"),
        (
            [run("2.17.0", "Y"), *along("keras", "3.16.0", "n")],
            "not reproduced on TF 2.18.0 with keras==3.16.0",
        ),
    ],
)
def test_a_badge_names_the_variant_that_it_speaks_of(results, message):
    assert badge_words(render_site(result_set(results))["badges/bug.svg"])[1] == message


def test_a_workaround_is_judged_in_the_variant_that_shows_the_bug():
    results = [
        run("2.18.0", "Y"),
        run("2.18.0", "Y", env=LEGACY),
        run("2.18.0", "n", script="workaround", env=LEGACY),
    ]
    assert (
        "The workaround holds on 2.18.0 with TF_USE_LEGACY_KERAS=1; has no answer on 2.18.0 as released."
        in (render_markdown(result_set(results)))
    )


def test_a_cells_options_survive_a_shell_and_hold_no_digest():
    found = run(
        "2.18.0", "Y", pins={"keras": "3.6.0"}, env={"A": MARKUP, "HF_TOKEN": "sha256:0123456789ab"}
    )
    options = options_for_cell(found)
    assert shlex.split(options)[6:10] == ["--pin", "keras==3.6.0", "--env", f"A={MARKUP}"]
    assert options.endswith(' --env HF_TOKEN="$HF_TOKEN"')


@pytest.mark.parametrize(
    ("label", "options"),
    [("", []), ("my req.txt 0a1b2c3d", ["-r", "my req.txt"])],
)
def test_a_checkout_is_named_in_the_answer_and_comes_back_as_an_option(label, options):
    own = OwnPackages(label=label, added=("tqdm>=4, <5",))
    found = run(
        "2.18.0",
        "n",
        requirements=f"{own.title}, ../keras 4e5f6a7b",
        package_options=(*options, "--with", "tqdm>=4, <5", "--with", "../keras"),
    )
    assert answer_to([found]).startswith(
        f"With {label}{' with ' if label else ''}tqdm>=4, <5, ../keras 4e5f6a7b: never"
    )
    assert shlex.split(options_for_cell(found))[6:] == [
        *options,
        "--with",
        "tqdm>=4, <5",
        "--with",
        "../keras",
    ]


def test_the_diff_compares_like_with_like():
    old = result_set([run("2.17.0", "Y"), *along("keras", "3.6.0", "Y")])
    assert (
        changes(old, result_set([run("2.17.0", "n", env=LEGACY), run("2.19.0", "n", env=LEGACY)]))
        == []
    )
    assert render_changes(changes(old, result_set(along("keras", "3.6.0 3.16.0", "nn")))) == (
        "## Fixed (2)\n\n"
        "- bug, cpu as-written, linux-x86_64, keras==3.6.0: reproduced -> not-reproduced on 2.18.0\n"
        "- bug, cpu as-written, linux-x86_64, 2.18.0: reproduced on keras==3.6.0 -> not-reproduced on keras==3.16.0 "
        "(newly tried)\n"
    )


def test_hundreds_of_variants_still_make_a_short_answer():
    results = [
        run(f"2.{number}.0", "Yn"[number % 2], env={"SEED": str(number)}) for number in range(300)
    ]
    assert len(answer_to(results)) < 600


VARIANTS = [{}, {"env": LEGACY}, {"pins": {"keras": "3.6.0"}}, {"pins": {"keras": "3.7.0"}}]
VARIANTS.append({"pins": {"keras": "3.8.0"}, "env": LEGACY})
ROWS = st.lists(
    st.text(alphabet=[*VERDICTS, *"YYYnnn    "], min_size=3, max_size=3), min_size=5, max_size=5
)


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(ROWS)
def test_a_change_is_claimed_only_along_one_axis(rows):
    results = [
        one
        for more, row in zip(VARIANTS, rows, strict=True)
        for one in series("2.17 2.18 2.19", row, **more)
    ]
    said = answer_to(results, symptom=Symptom(hangs=True))
    lines = [*rows, *map("".join, zip(rows[2], rows[3], strict=True))]
    assert ("fixed" in said.lower()) <= any("n" in line.partition("Y")[2] for line in lines)
    assert ("broke" in said.lower()) <= any("Y" in line.partition("n")[2] for line in lines)
    assert ("reproduces" in said.lower()) == any(one.shows_bug for one in results)
    assert not ("never reproduced" in said.lower() and "reproduces" in said.lower())
    assert render_markdown(result_set(results)) == render_markdown(result_set(results[::-1]))
    for axis, held in (
        ("tensorflow", lambda one: one.variant),
        ("keras", lambda one: (one.tensorflow, one.env)),
    ):
        edges = [edge for ranges in affected_ranges(results, axis) for edge in ranges.boundaries]
        assert all(held(edge.before) == held(edge.after) for edge in edges)
