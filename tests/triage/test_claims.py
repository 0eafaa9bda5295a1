"""What the comment says, against worlds whose truth is known."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from msgspec.structs import replace
from packaging.version import Version

from runner.domain.axes import BackendName, Mode, Platform, Target
from runner.domain.background import Reported
from runner.domain.case import Header, Role
from runner.domain.measurement import Measurement
from runner.domain.observation import FaultKind, Observation, Raised
from runner.domain.result import CaseInfo, Cause, Result, Verdict
from runner.domain.symptom import Candidate, Symptom
from runner.intake.candidates import Program
from runner.lab.release_search import search_releases
from runner.lab.search import Mark
from runner.lab.swaps import find_culprit
from runner.reports.answers import answer
from runner.triage import preview
from runner.triage.comment.document import comment
from runner.triage.comment.notes import blame, not_tried
from runner.triage.outcome import Outcome

RELEASES = tuple(
    Version(f"2.{minor}.{patch}") for minor in range(12) for patch in range(3 if minor < 8 else 1)
)
VERDICTS = {True: Verdict.REPRODUCED, False: Verdict.NOT_REPRODUCED, None: Verdict.OTHER_FAILURE}
thorough = settings(max_examples=200)


def result(release, shows_bug, **fields):
    fixed = {
        "case": "bug",
        "script": Role.REPRO,
        "target": Target.CPU,
        "platform": Platform.LINUX_X86_64,
    }
    fixed |= {
        "mode": Mode.AS_WRITTEN,
        "backend": BackendName.DOCKER,
        "case_hash": "",
        "lock_hash": "",
        "reason": "So.",
    }
    fixed |= {
        "runs": 5,
        "runs_reproduced": 5 * bool(shows_bug),
        "cause": Cause.CORRECT if shows_bug is False else Cause.UNKNOWN,
    }
    return Result(
        **fixed
        | {"tensorflow": str(release), "verdict": VERDICTS[shows_bug], "finished_at": ""}
        | fields
    )


def outcome(*results, symptom=None, **more):
    header = Header(symptom=symptom)
    fields = {"program": Program(script="pass", header=header), "header": header}
    fields["case"] = CaseInfo(
        name="bug", hashes={}, seen_at="", symptom=symptom, report=Reported(source="a.md")
    )
    fields["observations"] = {one.cell: one.observation for one in results if one.observation}
    return Outcome(results=results, releases=RELEASES, **fields | more)


class World:
    def __init__(self, turns, built):
        self.truth, answer = {}, None
        for release in RELEASES:
            self.truth[release] = answer = turns.get(release, answer)
        self.test = self.confirm = lambda release: Mark.of(self.truth[release])
        self.is_built = built.__contains__


releases = st.sampled_from(RELEASES)
worlds = st.builds(
    World, st.dictionaries(releases, st.sampled_from([True, False, None])), st.sets(releases)
)


@thorough
@given(worlds, st.none() | releases)
def test_the_answer_claims_only_what_the_releases_run_support(world, reported):
    ran = {release: world.truth[release] for release in search_releases(RELEASES, reported, world)}
    found = outcome(
        *(result(release, said) for release, said in ran.items()), symptom=Symptom(hangs=True)
    )
    said = answer(found.conclusion).lower()
    for verb, named in re.findall(r"(fixed|broke) in (\d+\.\d+\.\d+)", said):
        previous = RELEASES[RELEASES.index(Version(named)) - 1]
        assert (ran[previous], ran[Version(named)]) == (verb == "fixed", verb == "broke")
    for verb, older, newer in re.findall(r"(fixed|broke) after ([\d.]+), by (\d+\.\d+\.\d+)", said):
        assert (ran[Version(older)], ran[Version(newer)]) == (verb == "fixed", verb == "broke")
    assert ("still present" in said) == (ran[RELEASES[-1]] is True)
    assert "never reproduced" not in said
    assert said.startswith("no answer") == (True not in ran.values())

    untried = set()
    for first, last in re.findall(r"(\d[\d.]*\d)(?: to (\d[\d.]*\d))?", not_tried(found)):
        low, high = Version(first).release, Version(last or first).release
        untried |= {release for release in RELEASES if low <= release.release[: len(low)] <= high}
    assert untried == set(RELEASES) - set(ran)


def test_later_failures_of_another_kind_are_not_a_fix():
    later = result("2.11.0", None, signature="TypeError: no `x` | @someone <b>")
    text = comment(
        outcome(result("2.3.0", True), later, symptom=Symptom(raises="KeyError")),
        "tfmatrix triage a.md",
    )
    assert text.startswith(
        "**Reproduces on 2.3.0; not known for the latest release, 2.11.0, where it fails in another"
    )
    assert "fixed" not in text.lower()
    assert "A different failure on 2.11.0" in text
    assert "<b>" not in MarkdownIt().render(text)


def test_a_release_that_is_wrong_in_another_way_is_not_where_it_broke():
    results = (
        result("2.9.0", False, cause=Cause.CHANGED),
        result("2.10.0", True),
        result("2.11.0", False),
    )
    found = outcome(*results, symptom=Symptom(shows=("1 0 0",)))
    assert answer(found.conclusion).startswith("Changed in 2.10.0; fixed in 2.11.0")


def test_candidates_are_numbered_and_the_command_that_picks_one_keeps_the_arguments_last():
    candidates = (
        Candidate(Symptom(signal="SIGFPE"), ("2.3.0",)),
        Candidate(Symptom(raises="KeyError"), ("2.11.0",)),
    )
    found = outcome(
        result("2.3.0", True),
        result("2.11.0", None),
        symptom=Symptom(signal="SIGFPE"),
        candidates=candidates,
    )
    found = replace(found, case=replace(found.case, words=("--", "a b")))
    rerun = "tfmatrix triage a.md -- 'a b'"
    text = preview.candidates(found, rerun)
    assert "1. On 2.3.0: dies of SIGFPE\n  2. On 2.11.0: raises KeyError" in text
    assert text.endswith("tfmatrix triage a.md --pick N -- 'a b'")
    assert "--pick" not in comment(found, rerun)


def test_a_comment_has_the_traceback_and_what_the_reference_printed():
    traceback = 'Traceback (most recent call last):\n  File "repro.py", line 3, in <module>\nKeyError: lost\n'
    raised = Observation(
        process="fresh", seconds=1, exceptions=(Raised(("KeyError",), "lost"),), traceback=traceback
    )
    text = comment(
        outcome(result("2.3.0", True, observation=raised), symptom=Symptom(raises="KeyError")), ""
    )
    assert f"```\n{traceback}```" in text

    right, wrong = (
        Observation(process="fresh", seconds=1, exit_code=0, stdout=text)
        for text in ("0.7", "0.67")
    )
    reference = result(
        "2.2.0", None, verdict=Verdict.COMPLETED, cause=Cause.IS_REFERENCE, observation=right
    )
    differing = result("2.3.0", True, observation=wrong, measurement=Measurement(reference="2.2.0"))
    text = comment(outcome(reference, differing, symptom=Symptom(differs="2.2.0")), "")
    assert text.startswith("**Broke in 2.3.0")
    assert "On the reference, 2.2.0 cpu as-written:\n\n```\n0.7\n```" in text


def test_a_run_that_was_stopped_shows_why_and_no_hash():
    stopped = Observation(
        process="fresh",
        seconds=1,
        fault="it reached the runner's memory limit",
        fault_kind=FaultKind.MEMORY_LIMIT,
    )
    text = comment(outcome(result("2.3.0", None, verdict=Verdict.ERROR, observation=stopped)), "")
    assert "```\nNo verdict: it reached the runner's memory limit.\n```" in text


def test_with_no_symptom_releases_are_grouped_by_what_they_print():
    def printing(release, output):
        observation = Observation(process="fresh", seconds=1, exit_code=0, stdout=output)
        return result(
            release, None, verdict=Verdict.COMPLETED, signature=output, observation=observation
        )

    first, second = printing("2.0.0", "nan"), printing("2.1.0", "1.5")
    text = comment(outcome(first, second), "")
    assert "cannot tell on 2.1.0" in text
    assert re.findall(r"\| (group \d)", text) == ["group 1", "group 2"]
    assert "Group 2, on 2.1.0:\n\n```\n1.5\n```" in text


NAMES = ["python", "keras", "numpy", "wrapt", "six", "zipp", "tensorflow-cpu"]


class Packages:
    """The bug shows where `cause` is at version 2."""

    def __init__(self, cause, stuck=(), breaks=()):
        self.cause, self.stuck, self.breaks, self.runs = cause, set(stuck), set(breaks), 0
        self.sides = self._result("2.1.0", {}), self._result("2.2.0", {})

    def resolves(self, release, pins):
        return not self.stuck & set(pins)

    def versions(self, package):
        return ["1", "2"]

    def run(self, release, pins):
        self.runs += 1
        return self._result(release, pins)

    def _result(self, release, pins):
        packages = dict.fromkeys(NAMES, release[2]) | pins
        return result(
            release,
            None if self.breaks & set(pins) else packages[self.cause] == "2",
            packages=packages,
        )


def test_a_guilty_package_is_named_with_its_evidence():
    packages = Packages("wrapt", stuck=["keras"])
    assert blame(find_culprit(*packages.sides, packages, 8)) == (
        "From 2.1.0 to 2.2.0, wrapt moved the verdict: "
        "with wrapt 1 in place of 2, TensorFlow 2.2.0 does not have the bug."
    )


def test_one_environment_clears_every_package():
    packages = Packages("tensorflow-cpu")
    assert "TensorFlow moved the verdict" in blame(find_culprit(*packages.sides, packages, 8))
    assert packages.runs == 1


names = st.sampled_from(NAMES)


@thorough
@given(st.builds(Packages, names, st.sets(names), st.sets(names, max_size=1)), st.integers(0, 8))
def test_nothing_innocent_is_blamed_and_nothing_guilty_cleared(packages, environments):
    report = find_culprit(*packages.sides, packages, environments)
    assert packages.runs <= environments
    assert packages.cause not in report.cleared
    assert not report.decisive or packages.cause in report.decisive.pins
    assert "TensorFlow moved" not in blame(report) or packages.cause == "tensorflow-cpu"


def test_a_package_that_only_one_side_has_is_never_cleared():
    packages = Packages("tensorflow-cpu")
    before, after = packages.sides
    before.packages["keras-nightly"] = before.packages.pop("keras")
    said = blame(find_culprit(before, after, packages, 8))
    assert "TensorFlow or what was not swapped (keras and keras-nightly)" in said


def test_other_output_is_changed_and_is_shown_beside_the_old():
    old, new = (
        Observation(process="fresh", seconds=1, exit_code=0, stdout=text)
        for text in ("[0.]", "[7.]")
    )
    results = (
        result("2.3.0", True, observation=old),
        result("2.11.0", False, observation=new, cause=Cause.CHANGED),
    )
    found = outcome(*results, symptom=Symptom(shows=("[0.]",)))
    assert found.conclusion.status == "changed"
    assert "fixed" not in answer(found.conclusion).lower()
    assert re.search(r"`\[0\.\]` +\| `\[7\.\]`", comment(found, ""))


def test_a_rare_bug_is_not_called_fixed_on_a_few_clean_runs():
    rare = result("2.3.0", None, verdict=Verdict.FLAKY, runs=20, runs_reproduced=1)
    assert outcome(rare, result("2.11.0", False)).conclusion.status == "undecided"
    assert outcome(rare, result("2.11.0", False, runs=100)).conclusion.status == "fixed"
