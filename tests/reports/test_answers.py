import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runner.cli.progress import Progress
from runner.domain.events import Began, Finished
from runner.domain.observation import Observation, Raised
from runner.domain.symptom import Symptom
from runner.judge.signatures import signature
from runner.reports.markdown import render_markdown
from runner.system.cache import Cache
from tests.reports.samples import MINORS, VERDICTS, answer_to, result, result_set, series

RELEASES = "2.0.4 2.1.4 2.9.3"


def in_modes(eager, graph, xla, **more):
    rows = {"eager": eager, "graph": graph, "xla": xla}
    return [
        one
        for mode, letters in rows.items()
        for one in series(RELEASES, letters, mode=mode, **more)
    ]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("uYY,unn,unn", "Reproduces on 2.1.4 and 2.9.3, eager only."),
        ("uYY,unn,   ", "Reproduces on 2.1.4 and 2.9.3, in eager mode but not graph."),
        ("uYY,uno,uen", "Reproduces on 2.1.4 and 2.9.3, in eager mode."),
        (
            "Ynn,nnn,unn",
            "Reproduces on 2.0.4, in eager mode but not graph. Fixed in 2.1 (by 2.1.4).",
        ),
        (
            "nnn,YYY,uYY",
            "Reproduces on 2.0.4, 2.1.4 and 2.9.3, graph and xla only (no answer for xla on 2.0.4).",
        ),
        (
            " Yn, YY,   ",
            "Reproduces on 2.1.4 and 2.9.3, in graph mode; on 2.1.4, in eager mode. "
            "Fixed after 2.1.4, by 2.9.3 for eager.",
        ),
        ("unn,unn,unn", "Never reproduced on 2.1.4 and 2.9.3."),
        ("  n,  n,  u", "Never reproduced on 2.9.3 (eager and graph)."),
        ("  n,   ,   ", "Never reproduced on 2.9.3, having tried eager mode."),
        (
            "onn,onn,onn",
            "Never reproduced on 2.1.4 and 2.9.3.\nFails in another way on 2.0.4 with TypeError: no x.",
        ),
        (" oo, oo, oo", "It fails on 2.1.4 and 2.9.3 with TypeError: no x."),
        (
            "e f,   ,   ",
            "Reproduces on 2.9.3, in eager mode. Flaky on 2.9.3, in 2 of 5 runs; no answer on 2.0.4.",
        ),
        ("---,   ,   ", "No answer from 3 configurations: 3 not-run. It was not-run."),
        (
            "u-e,   ,   ",
            "No answer from 3 configurations: 1 unsupported, 1 not-run and 1 error.\n"
            "1 configuration: It was unsupported.\n1 configuration: It was not-run.\n1 configuration: It was error.",
        ),
        ("   ,   ,   ", "No results."),
    ],
)
def test_wording(rows, expected):
    assert answer_to(in_modes(*rows.split(","))) == expected


def test_windows_over_every_minor():
    results = series(MINORS, "nnYYYYnnnYYYYYYYYYYYYYYY", mode="as-written")
    assert answer_to(results, "2.22.0") == (
        "Reproduces on 2.1.0 to 2.4.0 and 2.8.0 to 2.22.0. "
        "Broke in 2.1.0; fixed in 2.5.0; broke in 2.8.0; present in the latest release."
    )


def test_a_fix_that_was_backported_reads_as_one():
    results = series("2.2.3 2.3.0 2.3.4 2.4.0 2.4.1 2.5.0", "YYnYnn", mode="as-written")
    assert (
        answer_to(results)
        == "Reproduces on 2.2.3, 2.3.0 and 2.4.0. Fixed in the patches 2.3 (by 2.3.4) and 2.4.1."
    )


def test_an_open_window_says_nothing_of_a_latest_release_that_was_not_tried():
    assert answer_to(in_modes("  Y", "  n", "  n"), "2.22.0").endswith(
        "Not known for the latest release, 2.22.0."
    )


def test_without_a_symptom_releases_are_grouped_by_what_they_did():
    def printing(release, text):
        seen = Observation(process="fresh", seconds=1, exit_code=0, stdout=text)
        return result(release, "c", signature=f"output {text}", observation=seen)

    assert answer_to(
        [result("2.0.4", "o"), printing("2.1.4", "old"), printing("2.9.3", "new")]
    ) == (
        "It runs to its end on 2.1.4; "
        'cannot tell on 2.9.3: "new" against "old", and only its text was recorded; '
        "fails on 2.0.4 with TypeError: no x."
    )


def test_targets_that_disagree_are_both_named():
    results = in_modes("  n", "  n", "  n") + in_modes("  Y", "  n", "  n", target="cuda")
    assert (
        answer_to(results)
        == "Reproduces on 2.9.3 with cuda, eager only; never reproduced on 2.9.3 (cpu)."
    )


def test_hardware_that_was_not_run_is_not_cleared():
    results = in_modes("u n", "u n", "u n") + in_modes("- -", "- -", "- -", target="cuda")
    assert answer_to(results) == "Never reproduced on 2.9.3 (cpu)."


@pytest.mark.parametrize(
    ("on_metal", "expected"),
    [
        ("---", "Reproduces on 2.8.4 to 2.10.1."),
        ("YYY", "Reproduces on 2.8.4 to 2.10.1 with cpu; on 2.8.0 to 2.10.0 with metal."),
        (
            "nnn",
            "Reproduces on 2.8.4 to 2.10.1 with cpu; never reproduced on 2.8.0 to 2.10.0 (metal).",
        ),
    ],
)
def test_another_targets_patches_split_no_range(on_metal, expected):
    results = series("2.8.4 2.9.3 2.10.1", "YYY", mode="as-written")
    assert (
        answer_to(
            results + series("2.8.0 2.9.2 2.10.0", on_metal, mode="as-written", target="metal")
        )
        == expected
    )


def test_another_targets_patch_fills_no_gap():
    results = series("2.7.4 2.8.4 2.10.1", "YYY", mode="as-written") + series(
        "2.9.2", "-", mode="as-written", target="metal"
    )
    assert answer_to(results) == "Reproduces on 2.7.4, 2.8.4 and 2.10.1. No answer on 2.9.2."


def test_a_wrong_output_is_quoted():
    observation = Observation(
        process="fresh", seconds=1, exit_code=0, stdout="start\ngradient: nan\n"
    )
    results = [result("2.0.4", "o", signature="output 1a2b3c4d", observation=observation)]
    assert answer_to(results) == 'It fails on 2.0.4 by printing "gradient: nan".'
    assert (
        answer_to(results, symptom=Symptom(prints="gradient: 0"))
        == 'No verdict on the bug: it fails on 2.0.4 by printing "gradient: nan".'
    )


@pytest.mark.parametrize(
    ("message", "quoted"),
    [
        ("No module named 'keras.src.engine'", "No module named 'keras.src.engine'"),
        (
            "Layer dense_3 has 0x7f00aa11bb22 at /a/b/c.py:12",
            "Layer dense_3 has 0x7f00aa11bb22 at /a/b/c.py:12",
        ),
        (
            "It is refused. " * 20 + "Pass `x=1` instead.",
            "It is refused. " * 20 + "Pass `x=1` instead",
        ),
        ("It is refused. " * 200 + "Pass `x=1` instead.", "It is refused. Pass `x=1` instead"),
    ],
)
def test_an_error_is_quoted_exactly_and_keeps_its_advice(message, quoted):
    seen = Observation(
        process="fresh", seconds=1, exit_code=1, exceptions=(Raised(("ValueError",), message),)
    )
    failed = [
        result("2.9.3", "o", observation=seen, signature=signature(seen), reason=signature(seen))
    ]
    assert answer_to(failed).endswith(f"{quoted}.")
    assert quoted in render_markdown(result_set(failed)).partition("1. `other-failure`")[2]


def test_progress_sums_up_what_could_not_run_once(tmp_path, capsys):
    with Progress(Cache(tmp_path)) as progress:
        progress(Began(2 * len(MINORS)))
        for release in MINORS:
            progress(
                Finished((result(release, "u", reason=f"TensorFlow {release} has no wheel."),))
            )
            progress(
                Finished(
                    (result(release, "u", mode="graph", runs=1, reason="Nothing was traced."),)
                )
            )
    assert (
        capsys.readouterr().err
        == "24 unsupported: This release has no wheel.\n24 unsupported: Nothing was traced.\n"
    )


def test_a_build_stands_beside_the_releases():
    results = [
        result("2.4.0", "n", mode="as-written"),
        result("fork", "Y", mode="as-written", platform="macos-arm64"),
    ]
    assert answer_to(results) == (
        "Reproduces on the fork build with cpu/macos-arm64; never reproduced on 2.4.0 (cpu)."
    )


def test_the_workaround_is_no_part_of_the_answer():
    repro = in_modes("uYY", "unn", "unn")
    assert answer_to(repro + in_modes("nnn", "YYY", "ooo", script="workaround")) == answer_to(repro)


def test_thousands_of_windows_still_make_a_short_answer():
    assert len(answer_to(series([f"2.{minor}.0" for minor in range(2000)], "Yn" * 1000))) < 500


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(
    st.lists(
        st.text(alphabet=[*VERDICTS, *"YYnnnn "], min_size=3, max_size=3), min_size=3, max_size=3
    )
)
def test_no_answer_exceeds_its_results(rows):
    results = in_modes(*rows)
    said = answer_to(results, symptom=Symptom(hangs=True))
    columns = ["".join(column) for column in zip(*rows, strict=True)]
    assert said == answer_to(results[::-1], symptom=Symptom(hangs=True))
    assert said.startswith("Reproduces") == any(one.shows_bug for one in results)
    assert "fixed" not in said.lower() or any("n" in row.partition("Y")[2] for row in rows)
    assert "broke" not in said.lower() or any("Y" in row.partition("n")[2] for row in rows)
    for clause in (
        said.splitlines()[0].split(". ")[0].split(";") if said.startswith("Reproduces") else ()
    ):
        claim = clause.partition("(")[0]
        named = [
            column
            for release, column in zip(RELEASES.split(), columns, strict=True)
            if release in claim
        ]
        assert all(set(column) & set("Yf") for column in named)
        if " only" in claim:
            others = [
                index for index, mode in enumerate(("eager", "graph", "xla")) if mode not in claim
            ]
            assert {column[index] for column in named for index in others} == {"n"}
