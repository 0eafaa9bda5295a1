import shlex

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace

from runner.reports.markdown import render_markdown, render_summary
from tests.reports.samples import MARKUP, MINORS, result, result_set, series

PARSER = MarkdownIt("commonmark").enable("table")
RELEASES = "2.0.4 2.1.4 2.9.3"


def overview(results, **more):
    return render_markdown(result_set(results, **more)).splitlines()[4]


def full_matrix(cases):
    return [
        one
        for case in range(cases)
        for target in ("cpu", "cuda", "metal")
        for mode in ("as-written", "eager", "graph", "xla")
        for one in series(
            [*MINORS, "fork"],
            "uooYYYYYnnnnnfYYYYYYYYYn-",
            case=f"c{case}",
            target=target,
            mode=mode,
        )
    ]


def test_the_overview_row():
    results = series(RELEASES, "Ynn") + series(RELEASES, "nnn", script="workaround")
    assert overview(results, latest="2.9.3", title="It breaks") == (
        "| [bug](#bug)<br><sub>It breaks</sub> | 2.0.4<br><sub>fixed in 2.1 (by 2.1.4)</sub> "
        "| eager | ✅ fixed | holds |"
    )


@pytest.mark.parametrize(
    ("letters", "state"),
    [
        ("nnY", "affected"),
        ("nnn", "not reproduced"),
        ("Yno", "unknown"),
        ("Yn ", "unknown"),
        ("nfn", "unknown"),
    ],
)
def test_the_state_in_the_latest_release(letters, state):
    assert f" {state} |" in overview(series(RELEASES, letters), latest="2.9.3")


@pytest.mark.parametrize(
    ("letters", "summary", "sentence"),
    [
        ("Ynn", "holds", "holds in every cell that shows the bug."),
        ("nnY", "holds in 1 of 2 cells", "holds on 2.1.4; still shows the bug on 2.9.3."),
        ("nn ", "holds where tested", "holds on 2.1.4; has no answer on 2.9.3."),
        ("noo", "does not hold", "fails in another way on 2.1.4 and 2.9.3."),
        ("n--", "untested", "has no answer on 2.1.4 and 2.9.3."),
    ],
)
def test_a_workaround_counts_only_where_the_bug_shows(letters, summary, sentence):
    page = render_markdown(
        result_set(series(RELEASES, "nYY") + series(RELEASES, letters, script="workaround"))
    )
    assert f"| {summary} |" in page
    assert f"The workaround {sentence}" in page


def test_every_unclear_cell_has_its_reason_and_idle_columns_collapse():
    no_plugin = [
        result(one, "u", target="metal", reason=f"TensorFlow {one} has no plugin.")
        for one in RELEASES.split()
    ]
    page = render_markdown(result_set(series(RELEASES, "ofY") + no_plugin))
    assert "| TensorFlow | cpu eager |\n" in page
    assert "| 2.1.4 | 🎲 2 of 5 <sup>1</sup> |" in page
    assert "2. `other-failure` on 2.0.4 (cpu): `TypeError: no x`" in page
    assert "- metal: This release has no plugin." in page
    assert "Minors not tried: 2.2 to 2.8." in page


def test_platforms_get_columns_of_their_own():
    page = render_markdown(
        result_set([result("2.9.3", "Y"), result("2.9.3", "n", platform="macos-arm64")])
    )
    assert "| cpu eager | cpu/macos-arm64 eager |" in page


def test_hardware_on_which_nothing_ran_is_spoken_of_once():
    results = [
        result("2.9.3", letter, case=case, target=on)
        for case in "ab"
        for letter, on in (["Y", "cpu"], ["-", "cuda"])
    ]
    page = render_markdown(result_set(results))
    assert page.count("It was not-run.") == 1
    assert "cuda" not in page.partition("## a")[2].partition("## Hardware")[0]


def test_hardware_that_ran_another_case_is_explained_under_this_one():
    results = [
        result("2.9.3", "n"),
        result("fork", "-", target="cuda"),
        result("2.9.3", "n", case="c", target="cuda"),
    ]
    page = render_markdown(result_set(results))
    assert "| fork: not run <sup>1</sup> |  |" in page
    assert "Not shown, as nothing ran there: cuda." in page


def test_equal_neighbours_share_a_row_and_a_gap_parts_them():
    page = render_markdown(result_set(series(MINORS[:9], "YYYnn nno")))
    rows = [
        line.split(" | ")[0][2:] for line in page.splitlines() if line.startswith(("| 1.", "| 2."))
    ]
    assert rows == ["1.15.5 to 2.1.0", "2.2.0 and 2.3.0", "2.5.0 and 2.6.0", "2.7.0"]


def test_open_bugs_come_first():
    states = {"a": "nnn", "b": "Ynn", "c": "YYo", "d": "nnY"}
    page = render_markdown(
        result_set([one for name in states for one in series(RELEASES, states[name], case=name)])
    )
    assert [
        line[3]
        for line in page.splitlines()
        if line.startswith(("| [", "## ")) and "Legend" not in line
    ] == [*"dcba"] * 2


def test_a_range_that_gave_way_to_another_failure_says_so():
    assert "| 2.1.0 (another failure on 2.2.0 to 2.4.0)<br>" in overview(
        series(MINORS[1:7], "nYooon")
    )


def test_a_build_on_idle_hardware_is_not_cleared():
    page = render_markdown(
        result_set([result("2.9.3", "n"), result("fork", "-", platform="macos-arm64")])
    )
    assert "Every answer comes from cpu. Nothing ran on cpu/macos-arm64." in page
    assert (
        "Never reproduced on 2.9.3 (cpu), having tried eager mode. No answer on the fork build."
        in page
    )


def test_stale_results_are_mentioned_and_answer_nothing():
    page = render_markdown(result_set([], stale=series(RELEASES, "YYY")))
    assert "3 stale results are left out" in page
    assert "Reproduces" not in page


def test_an_unchanged_rerun_gives_the_same_text():
    results = full_matrix(2)
    again = [
        replace(one, reused=True, finished_at="2027-01-01T00:00:00Z") for one in reversed(results)
    ]
    assert render_markdown(result_set(again)) == render_markdown(result_set(results))


def test_users_text_adds_no_markup():
    def tags(words):
        results = [
            result("2.9.3", "o", case=words, reason=words, signature=f"E{words}"),
            result(words, "Y", case=words),
        ]
        tokens = PARSER.parse(render_markdown(result_set(results, title=words, issue=words)))
        inline = [
            child for token in tokens for child in token.children or () if child.type != "text"
        ]
        html = [
            child.content
            for child in inline
            if child.type == "html_inline" and "<a id" not in child.content
        ]
        return [token.type for token in tokens], [child.type for child in inline], html

    assert tags(MARKUP) == tags("A|b")


def test_the_rerun_command_survives_a_shell():
    tokens = PARSER.parse(
        render_markdown(result_set([result("2.9.3", "Y", case="it's $x")], matrix="my dir/m.yaml"))
    )
    (command,) = [token.content for token in tokens if token.type == "fence"]
    assert shlex.split(command) == ["tfmatrix", "my dir/m.yaml", "--case", "it's $x"]


def test_sixteen_full_cases_stay_far_below_githubs_limit():
    assert len(render_markdown(result_set(full_matrix(16))).encode()) < 200_000


def test_a_summary_degrades_within_its_limit_and_says_so():
    results = result_set([result("2.9.3", "Y", case=f"é{number}") for number in range(30)])
    whole = render_markdown(results)
    assert render_summary(results, len(whole.encode())) == whole
    assert render_summary(results, len(whole.encode()) - 1).count("🐞 affected") == 30
    for limit in range(0, 3000, 97):
        summary = render_summary(results, limit)
        assert len(summary.encode()) <= limit
        assert "size limit" in summary or limit == 0
        assert all(
            line in whole.splitlines() for line in summary.splitlines() if line.startswith("|")
        )


@pytest.mark.parametrize(
    ("on_metal", "has_row"), [("-", False), ("u", False), ("Y", True), ("e", True)]
)
def test_a_patch_that_only_idle_hardware_has_gets_no_row(on_metal, has_row):
    table = render_markdown(
        result_set([result("2.9.3", "Y"), result("2.9.2", on_metal, target="metal")])
    )
    assert ("\n| 2.9.2" in table) == has_row
