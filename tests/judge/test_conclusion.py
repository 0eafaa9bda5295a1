"""No status without its proof, and the same status wherever it is shown."""

import json
import re
from pathlib import Path

import msgspec
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from runner.domain.axes import Target
from runner.domain.background import Explanation, Need, Reported, Resource
from runner.domain.case import Role
from runner.domain.observation import Observation, Raised
from runner.domain.result import Cause, Device, ResultSet, Verdict
from runner.domain.symptom import Symptom
from runner.judge.conclusion import Status, conclude, disagreement
from runner.reports.answers import answer
from runner.reports.commands import why_command
from runner.reports.escaping import text
from runner.reports.markdown import render_markdown
from runner.reports.site import render_site
from runner.store import files
from runner.store.migration import migrated
from tests.reports.samples import concluded, result, result_set
from tests.reports.test_site import badge_words, details_of
from tests.support import tfmatrix

LEGACY = {"TF_USE_LEGACY_KERAS": "1"}
CRASH = Symptom(signal="SIGSEGV")
CAUSES = {"n": Cause.CORRECT, "d": Cause.CHANGED, "r": Cause.IS_REFERENCE}


def run(release, letter, **more):
    """Besides the usual letters, `d` is a symptom that has gone without proof of a fix, and `r` is the reference."""
    defaults = {"mode": "as-written", "cause": CAUSES.get(letter, Cause.UNKNOWN), "runs": 5}
    return result(release, {"d": "n", "r": "c"}.get(letter, letter), **defaults | more)


def line(letters):
    return [
        run(f"2.{minor}.0", letter) for minor, letter in enumerate(letters, 17) if letter != " "
    ]


def of_report(results, own=None, latest="2.19.0", symptom=CRASH, **facts):
    report = Reported(source="a.md", cell=own and own.cell, **facts)
    return concluded(results, latest, symptom=symptom, report=report)


def ending(name, line_number, **fields):
    traceback = f'  File "repro.py", line {line_number}, in <module>\n'
    exceptions = (Raised((name,), "No."),) if name else ()
    return Observation(
        process="fresh", seconds=1, exceptions=exceptions, traceback=traceback, **fields
    )


@pytest.mark.parametrize(
    ("letters", "status", "said"),
    [
        ("Ynn", "fixed", "Fixed in 2.18.0."),
        ("Ydd", "changed", "Changed in 2.18.0.\nThe report does not settle whether"),
        ("Ydn", "fixed", "Changed in 2.18.0; fixed by 2.19.0."),
        (
            "Ynd",
            "changed",
            "Fixed in 2.18.0; changed by 2.19.0.\nThe report does not settle whether",
        ),
        (
            "Yoo",
            "changed",
            "Reproduces on 2.17.0; not known for the latest release, 2.19.0, where it fails in another",
        ),
        ("nYY", "present", "Broke in 2.18.0; still present in the latest release, 2.19.0."),
        ("rYY", "present", "Broke in 2.18.0; still present in the latest release, 2.19.0."),
        ("dYY", "present", "Changed in 2.18.0; still present"),
        ("YYY", "present", "Seen as far back as 2.17.0; still present"),
        ("Yue", "undecided", "Reproduces on 2.17.0; not known for the latest release, 2.19.0."),
        (
            "nnn",
            "undecided",
            "No answer: not seen on 2.17.0, 2.18.0 and 2.19.0, and the reporter's own release",
        ),
    ],
)
def test_what_became_of_a_reported_bug(letters, status, said):
    conclusion = of_report(line(letters))
    assert conclusion.status == status
    assert answer(conclusion).startswith(said)


def test_an_older_keras_is_no_fix_of_a_bug_in_a_newer_one():
    own = run("2.15.0", "Y", pins={"keras": "3.0.0"}, packages={"keras": "3.0.0"})
    patch = run("2.15.1", "n", packages={"keras": "2.15.0"})
    conclusion = of_report([own, patch], own)
    assert conclusion.status is Status.UNDECIDED
    assert "fixed" not in answer(conclusion).lower()
    upgraded = of_report([own, patch, run("2.19.0", "n", packages={"keras": "3.9.0"})], own)
    assert (
        answer(upgraded)
        == "Fixed by 2.19.0; seen in the reporter's set-up (2.15.0 with Keras 3.0.0)."
    )


def test_the_reporters_python_does_not_hide_a_fix_of_the_release_as_it_comes():
    own = run("2.17.0", "Y", pins={"python": "3.13"}, packages={"python": "3.13.1"})
    others = [replace(one, packages={"python": "3.12.1"}) for one in line("Ynn")]
    assert of_report([own, *others], own).status is Status.FIXED


@pytest.mark.parametrize(
    ("keras", "letter", "status"),
    [("2.3", "Y", "present"), ("2.3", "n", "fixed"), ("3.1", "n", "undecided")],
)
def test_legacy_keras_answers_for_a_bug_of_keras_2_alone(keras, letter, status):
    own, plain = run("2.17.0", "Y", packages={"keras": keras}), run("2.19.0", "o")
    conclusion = of_report(
        [own, plain, run("2.19.0", letter, env=LEGACY)], own, cannot_run=(plain.cell,)
    )
    assert conclusion.status == status
    assert ("2.19.0 with legacy Keras" in answer(conclusion)) == (keras == "2.3")


def test_a_bug_is_not_present_in_a_latest_release_that_no_longer_runs_its_script():
    results = line("YYo")
    conclusion = of_report(results, cannot_run=(results[-1].cell,))
    assert conclusion.status is Status.CHANGED
    assert "not known for the latest release, 2.19.0, where it fails" in answer(conclusion)


def test_a_release_that_still_prints_the_reported_values_is_no_fix():
    results = line("Ynn")
    still_wrong = tuple(result.cell for result in results[1:])
    assert of_report(results, still_wrong_in=still_wrong).status is Status.CHANGED


@pytest.mark.parametrize(
    ("letter", "facts", "status"),
    [
        ("n", {}, "not-seen"),
        ("n", {"absence_counts": False}, "undecided"),
        ("n", {"differences": ("a nightly build",)}, "undecided"),
        ("n", {"stand_ins": ("mnist",)}, "undecided"),
        ("n", {"needs": (Need(Resource.CUDA, "on a GPU"),)}, "needs"),
        *((letter, {}, "undecided") for letter in "oue-"),
    ],
)
def test_not_seen_needs_the_reporters_own_set_up_to_have_run(letter, facts, status):
    results = line(f"{letter}nn")
    assert of_report(results, results[0], **{"absence_counts": True} | facts).status == status


def test_a_sighting_with_stand_in_data_says_so():
    assert "It was seen with stand-in data for mnist." in answer(
        of_report(line("YYY"), stand_ins=("mnist",))
    )


@pytest.mark.parametrize(("raises_at", "status"), [(1, "changed"), (3, "fixed"), (4, "fixed")])
def test_an_error_before_the_statement_that_crashed_is_no_fix(raises_at, status):
    results = [
        run("2.17.0", "Y", observation=ending("", 2, signal="SIGSEGV")),
        run("2.18.0", "n", observation=ending("ValueError", raises_at)),
    ]
    assert (
        concluded(results, symptom=CRASH, sources={Role.REPRO: "a()\nb(\n1)\nc()\n"}).status
        == status
    )


def test_a_script_that_exits_before_the_statement_that_failed_is_not_fixed():
    exits = Observation(process="fresh", seconds=1, exit_code=0, exited_at=1)
    results = [
        run("2.17.0", "Y", observation=ending("KeyError", 2)),
        run("2.18.0", "n", observation=exits),
    ]
    sources = {Role.REPRO: "a()\nb()\n"}
    assert (
        concluded(results, symptom=Symptom(raises="KeyError"), sources=sources).status
        is Status.CHANGED
    )


@pytest.mark.parametrize(
    ("symptom", "matrix", "status"),
    [
        (Symptom(raises="KeyError"), "", "fixed"),
        (Symptom(prints="wrong"), "matrix.yaml", "fixed"),
        (Symptom(prints="a warning"), "", "changed"),
        (Symptom(shows=("1 0",)), "matrix.yaml", "changed"),
        (Symptom(differs="eager"), "matrix.yaml", "undecided"),
    ],
)
def test_a_no_that_an_earlier_release_stored_is_a_fix_only_where_that_was_proof(
    symptom, matrix, status
):
    results = [run("2.17.0", "Y"), run("2.18.0", "n", cause=Cause.UNKNOWN)]
    case = concluded(results, symptom=symptom, matrix=matrix).case
    assert conclude(case, [migrated(one, case) for one in results]).status == status


def test_a_stored_identical_that_was_false_is_not_repeated():
    table = tfmatrix("report", Path(__file__).parents[1] / "store/released-caa3cae").stdout
    section = table.partition("## differs")[2].partition("\n## ")[0]
    assert "compared only part of its output" in section
    assert not re.search("identical|ever reproduced|✅", section)


def test_cards_stay_apart_and_are_named():
    def on(card, letters):
        return [
            replace(one, target=Target.CUDA, device=card and Device(card)) for one in line(letters)
        ]

    results = [*on("A100", "YY"), *on("T4", "nn"), *on(None, "  u")]
    conclusion = concluded(results, symptom=CRASH)
    assert answer(conclusion) == (
        "Reproduces on 2.17.0 and 2.18.0 with cuda on A100; never reproduced on 2.17.0 and 2.18.0 (cuda on T4)."
    )
    assert "| 2.17.0 and 2.18.0 | 🐞 bug | ✅ ok |" in render_markdown(result_set(results))
    assert (
        len({one["place"] for one in details_of(render_site(result_set(results)))["results"]}) == 2
    )
    assert concluded([*on("A100", "Y"), *on("T4", " n")], symptom=CRASH).status is Status.UNDECIDED


def test_a_script_with_no_symptom_that_starts_to_fail_broke():
    conclusion = concluded(line("coo"))
    assert answer(conclusion).endswith("\nBroke in 2.18.0.")
    assert "ixed" not in answer(concluded(line("occ")))
    assert why_command("'a b.py'", *disagreement(conclusion), ["-n", "2"]) == (
        "tfmatrix why 'a b.py' --tf 2.17.0,2.18.0 -- -n 2"
    )


def test_why_is_offered_the_cell_without_the_bug_first():
    results = [
        run("2.18.0", "Y", mode="graph"),
        run("2.18.0", "n", mode="xla"),
        run("2.17.0", "n", mode="eager"),
    ]
    pair = disagreement(concluded(results, symptom=CRASH))
    assert why_command("a.py", *pair) == "tfmatrix why a.py --tf 2.18.0 --mode xla,graph"
    assert disagreement(concluded(line("YYY"), symptom=CRASH)) is None


def test_a_confirmed_cause_is_shown_in_the_answer_the_table_and_the_page():
    results = line("nY")
    cause = Explanation(
        before=results[0].cell,
        after=results[1].cell,
        package="keras",
        versions=("3.4.1", "3.5.0"),
        adjacent=True,
        line=7,
        way_out="pip install keras==3.4.1",
    )
    stored = result_set(results, explanations=(cause,))
    said = "Between 2.17.0 and 2.18.0, it comes with Keras 3.5.0; it first shows at line 7"
    assert f"Cause: {said}; a workaround is `pip install keras==3.4.1`.\n" in render_markdown(
        stored
    )
    assert (
        "Broke in Keras 3.5.0, which changes between TensorFlow 2.17.0 and 2.18.0"
        in render_markdown(stored)
    )
    assert details_of(render_site(stored))["confirmed"][0].startswith(said)
    far_apart = result_set(results, explanations=(replace(cause, adjacent=False),))
    assert "2.18.0, through Keras (3.4.1 to 3.5.0)" in render_markdown(far_apart)


LINES = st.text(alphabet="YYnnddfoue ", min_size=3, max_size=3).filter(str.strip)
quick = settings(derandomize=True, database=None, deadline=None, max_examples=60)


@quick
@given(LINES, st.booleans())
@example("Yne", True)
@example("Yno", True)
def test_the_table_the_page_and_the_badge_give_the_conclusion_of_what_was_stored(
    letters, is_report
):
    results = line(letters)
    live = (
        of_report(results, results[0], absence_counts=True)
        if is_report
        else concluded(results, "2.19.0", symptom=CRASH)
    )
    stored = ResultSet(latest="2.19.0", cases=(live.case,), results=tuple(reversed(results)))
    stored = msgspec.json.decode(files.encode(stored), type=ResultSet)
    table, site = render_markdown(stored), render_site(stored)
    assert all(f"> {text(said)}" in table for said in answer(live).splitlines())
    (bug,) = json.loads(re.search(r'id="data"[^>]*>(.*?)</script>', site["index.html"])[1])["bugs"]
    assert bug["answer"] == answer(live)
    is_fixed = {"✅ fixed |" in table, badge_words(site["badges/bug.svg"])[1].startswith("fixed")}
    assert is_fixed == {live.status is Status.FIXED and letters.endswith("n")}


@pytest.mark.parametrize("is_report", [True, False])
@pytest.mark.parametrize(
    "what", ["mode", "variable", "card", "platform", "older package", "cause", "luck"]
)
def test_no_fix_survives_a_change_in_anything_else(what, is_report):
    sighting, fix = (
        run("2.17.0", "Y", target="cuda", device=Device("A100")),
        {"target": "cuda", "device": Device("A100")},
    )

    def status(*results):
        return (
            of_report(results, sighting) if is_report else concluded(results, symptom=CRASH)
        ).status

    assert status(sighting, run("2.18.0", "n", **fix)) is Status.FIXED
    fix |= {
        "mode": {"mode": "xla"},
        "variable": {"env": {"A": "1"}},
        "card": {"device": Device("T4")},
        "platform": {"platform": "linux-aarch64"},
        "older package": {"pins": {"keras": "2.0"}},
        "cause": {"cause": Cause.CHANGED},
        "luck": {"runs": 1},
    }[what]
    if what == "luck":
        sighting = replace(sighting, verdict=Verdict.FLAKY, runs_reproduced=2)
    assert status(sighting, run("2.18.0", "n", **fix)) is not Status.FIXED


def test_a_reports_answer_hides_no_later_sighting_in_another_mode():
    said = answer(of_report([*line("Ynn"), run("2.19.0", "Y", mode="xla")]))
    assert said == "Fixed in 2.18.0.\nBeyond what the report asks, it reproduces on 2.19.0 (xla)."


PLACES = [
    {},
    {"target": "cuda"},
    {"target": "cuda", "device": Device("T4")},
    {"target": "cuda", "device": Device("L4")},
]
VARIANTS = [{}, {"env": LEGACY}, {"pins": {"keras": "3.0.0"}}, {"pins": {"keras": "3.1.0"}}]
ANY_RESULT = st.builds(
    lambda release, letter, mode, place, variant: run(
        release, letter, mode=mode, **place, **variant
    ),
    st.sampled_from(["2.17.0", "2.18.0", "2.19.0", "fork"]),
    st.sampled_from("YYYnndrfocue-"),
    st.sampled_from(["as-written", "as-written", "xla"]),
    st.sampled_from(PLACES),
    st.sampled_from(VARIANTS),
)


@quick
@given(
    st.lists(ANY_RESULT, min_size=1, max_size=8, unique_by=lambda one: (one.cell, one.card)),
    st.integers(0, 3),
)
def test_any_results_can_be_shown_and_their_order_does_not_matter(results, kind):
    def conclusion_of(ordered):
        if kind < 2:
            return concluded(ordered, "2.19.0", symptom=CRASH if kind else None)
        return of_report(ordered, results[0] if kind == 2 else None)

    conclusion = conclusion_of(results)
    assert answer(conclusion) == answer(conclusion_of(results[::-1]))
    if conclusion.status is Status.FIXED:
        assert conclusion.fate.sighting.shows_bug
        assert conclusion.fate.proof.cause in (Cause.CORRECT, Cause.IS_REFERENCE)
    stored = ResultSet(latest="2.19.0", cases=(conclusion.case,), results=tuple(results))
    assert text(answer(conclusion).splitlines()[0]) in render_markdown(stored)
    assert len(details_of(render_site(stored))["results"]) == len(conclusion.results)
