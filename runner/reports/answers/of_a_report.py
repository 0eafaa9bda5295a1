"""Answers for a bug report that was triaged.

The answer leads with what became of the bug, and speaks of the reporter's own set-up. The functions
that return a list give the clauses that apply, which are often none.
"""

import shlex
from typing import NamedTuple

from runner.domain.axes import release_order
from runner.domain.background import Reported, Resource
from runner.domain.case import Role
from runner.domain.result import Result, Verdict
from runner.judge import signatures
from runner.judge.conclusion import NEVER_STARTED, Conclusion, Fate, Status, failing_line
from runner.reports.answers import sightings
from runner.reports.answers.drifts import drift_answer
from runner.reports.answers.of_a_case import case_answer
from runner.reports.cell_names import setup_name, with_variant
from runner.reports.history import history
from runner.reports.phrases import failure_of, listing, quoted, sentence, shortened
from runner.reports.scopes import CaseScope, Scope

_LONGEST_QUOTE = 160
_PROBABILITY = "tensorflow-probability"


class _NeedWords(NamedTuple):
    name: str
    advice: str
    """How to settle the report. `{triage}` stands for the command that triages it."""


_NEEDS = {
    Resource.CUDA: _NeedWords(
        "an NVIDIA GPU", "run this on a machine with one: {triage} --target cuda"
    ),
    Resource.METAL: _NeedWords(
        "a Mac with Metal",
        "read the script, and run this on one: {triage} --target metal --backend native",
    ),
    Resource.WINDOWS: _NeedWords(
        "Windows", "run the script there, where tfmatrix does not run: python repro.py"
    ),
    Resource.NETWORK: _NeedWords(
        "the network", "read the script, and run it outside Docker: {triage} --backend native"
    ),
    Resource.FILES: _NeedWords(
        "a file or a package that the report does not hold",
        "name the package with `--with`, or put the file into a copy of the saved script's folder, "
        "and run: tfmatrix triage FOLDER",
    ),
    Resource.MEMORY: _NeedWords("more memory", "run this on a larger machine: {triage}"),
}


def report_answer(conclusion: Conclusion, report: Reported) -> list[str]:
    """Returns the paragraphs of the answer."""
    if fate := conclusion.fate:
        story = sentence(_story_of_the_bug(conclusion, fate))
        lines = [story, " ".join(_caveats(conclusion, report, fate))]
    elif conclusion.drift and conclusion.status is not Status.UNDECIDED:
        lines = drift_answer(conclusion, report, conclusion.drift)
    elif conclusion.status is Status.NEEDS:
        lines = _what_it_needs(report).splitlines()
    elif conclusion.status is Status.NOT_SEEN and conclusion.own:
        lines = [f"Not seen in {_reporters_setup(conclusion.own)}{_nor_elsewhere(conclusion)}."]
    else:
        # A comment's first line is its headline, so a long quotation goes on the next.
        why, _, quotation = _why_undecided(conclusion, report).partition("\n")
        lines = [sentence([f"no answer: {why}"]), quotation and sentence([quotation])]
        ran = [result for result in conclusion.results if result.verdict not in NEVER_STARTED]
        if len(ran) > 1 and not (conclusion.case.symptom or conclusion.drift):
            # With no symptom to look for, how the releases compare is still worth knowing.
            lines += case_answer(conclusion)
    return lines + _beyond_the_report(conclusion)


def _story_of_the_bug(conclusion: Conclusion, fate: Fate) -> list[str]:
    """Returns the clauses for a bug that was seen: its history, and its state today."""
    main, newest = conclusion.main, fate.sighting
    scope = Scope(main.results)
    clauses = history(main, scope, conclusion.case.explanations)
    clauses += sightings.untold_ending(fate, main)

    # The history covers the releases as they come, so a sighting under pins needs its own clause.
    if newest is conclusion.own and newest not in main.results:
        clauses.append(_seen_under_the_reporters_pins(conclusion, newest))
    elif not clauses:
        clauses += _where_it_was_seen(conclusion, newest, scope)

    name = sightings.release_with_its_keras(newest)
    if conclusion.is_still_present:
        return [*clauses, f"still present in the latest release, {name}"]
    return clauses + _doubt_about_the_latest(conclusion, fate)


def _seen_under_the_reporters_pins(conclusion: Conclusion, own: Result) -> str:
    clause = f"seen in {_reporters_setup(own)}"
    if own.tensorflow in _clean_releases(conclusion):
        clause += f", but not on {own.tensorflow} as it comes"
    return clause


def _where_it_was_seen(conclusion: Conclusion, newest: Result, scope: Scope) -> list[str]:
    """Names the sightings of a bug that has no history, since it neither came nor went."""
    if conclusion.is_still_present:
        # The next clause names the newest sighting.
        oldest = next(result for result in conclusion.results if result.shows_bug)
        if oldest.tensorflow == newest.tensorflow:
            return []
        return [f"seen as far back as {oldest.tensorflow}"]
    if newest in conclusion.main.results:
        return [f"reproduces {sightings.where_it_reproduces(conclusion.main, scope)}"]
    return [f"reproduces on {sightings.release_with_its_keras(newest)}"]


def _doubt_about_the_latest(conclusion: Conclusion, fate: Fate) -> list[str]:
    """Says that the latest release gave no answer, and why if it ran."""
    latest = conclusion.latest
    if not latest or conclusion.is_gone_from_latest:
        return []
    clause = f"not known for the latest release, {latest}"
    for result in conclusion.results:
        is_in_question = result.tensorflow == latest and result.mode is fate.sighting.mode
        if is_in_question and result.verdict is Verdict.OTHER_FAILURE:
            return [f"{clause}, where it {_what_it_does_instead(result)}"]
    return [clause]


def _what_it_does_instead(failed: Result) -> str:
    if failed.observation and failed.observation.timed_out:
        return "runs out of time"
    if failed.signature and not signatures.failure_signature(failed):
        return "prints something else"
    if line := failing_line(failed):
        return f"fails in another way, at line {line}"
    return "fails in another way"


def _caveats(conclusion: Conclusion, report: Reported, fate: Fate) -> list[str]:
    """Returns a sentence for each thing that a reader should know before trusting a sighting."""
    notes = []
    if fate.status is Status.CHANGED and any(result.shows_bug is False for result in fate.later):
        notes.append("The report does not settle whether the new output is right.")
    notes += _companion_that_moved(conclusion, fate)
    if report.stand_ins:
        notes.append(f"It was seen with stand-in data for {listing(report.stand_ins)}.")
    own = conclusion.own
    if own and own.shows_bug is False:
        nearest = "the nearest to " if report.differences else ""
        notes.append(f"It was not seen in {nearest}{_reporters_setup(own)}.")
    elif own and own.verdict in NEVER_STARTED:
        notes.append(f"The reporter's set-up ({setup_name(own)}) could not be run.")
    if report.error_is_assumed:
        notes.append(
            "The report quotes no error, so the failure in its set-up is taken to be the bug."
        )
    if report.variant:
        notes.append(f"The releases were run {with_variant(report.variant)}.")
    return notes


def _companion_that_moved(conclusion: Conclusion, fate: Fate) -> list[str]:
    """Names TensorFlow Probability if the script uses it, and no swap has said who is to blame."""
    source = conclusion.case.sources.get(Role.REPRO, "")
    if fate.proof is None or conclusion.case.explanations or "tensorflow_probability" not in source:
        return []
    before, after = (one.packages.get(_PROBABILITY) for one in (fate.sighting, fate.proof))
    if not (before and after) or before == after:
        return []
    return [
        f"TensorFlow Probability went from {before} to {after} with those releases, "
        "so the change may be that package's."
    ]


def _what_it_needs(report: Reported) -> str:
    """Says what the bug needs that this machine lacks, and how to settle the first of those."""
    first = report.needs[0]
    lead = "Needs" if first.is_certain else "Not seen here, and may need"
    lacking = listing([_NEEDS[need.resource].name for need in report.needs])
    evidence = shortened(quoted(first.words), _LONGEST_QUOTE)
    command = shlex.join(["tfmatrix", "triage", report.source])
    advice = _NEEDS[first.resource].advice.format(triage=command)
    return f'{lead} {lacking} ("{evidence}").\nTo settle it, {advice}'


def _why_undecided(conclusion: Conclusion, report: Reported) -> str:
    """Says why a bug that was not seen cannot be called absent. The earliest obstacle is named."""
    if conclusion.own:
        result = conclusion.own
    elif conclusion.main.results:
        result = conclusion.main.results[-1]
    else:
        return "nothing was run"
    if conclusion.own and not report.differences:
        where = f"in {_reporters_setup(result)}"
    else:
        where = f"on {setup_name(result)}"
    return (
        _why_it_did_not_finish(result, where)
        or _why_it_was_not_matched(conclusion, report, result, where)
        or _why_a_clean_run_is_no_proof(conclusion, report, result, where)
    )


def _why_it_did_not_finish(result: Result, where: str) -> str:
    """Returns "" if the script ran to its end."""
    run = result.observation
    if result.verdict in NEVER_STARTED:
        reason = run.fault if run and run.fault else result.reason
        return f"the script could not be run {where}\n{quoted(reason)}"
    if run and run.timed_out:
        return f"the script ran out of time {where}"
    if run and not run.ran_to_end:
        failure = failure_of(result)
        return f"{where} the script fails in a way that the report does not describe\n{failure}"
    return ""


def _why_it_was_not_matched(
    conclusion: Conclusion, report: Reported, result: Result, where: str
) -> str:
    """Returns "" if the run can be held against what the report claims."""
    symptom = conclusion.case.symptom
    if report.doubt:
        return f"{where} {report.doubt}"
    if drift := conclusion.drift:
        newest = drift.other.tensorflow
        return (
            f"the script's results {where} cannot be compared with those on {newest}\n"
            f"{quoted(drift.comparison.detail)}"
        )
    if not report.has_claim:
        return "the script runs, and none of what it does could be matched with the report"
    if symptom and result.verdict is not Verdict.NOT_REPRODUCED:
        return f"{where} the report's claim could not be tested\n{quoted(result.reason)}"
    if not report.absence_counts and (conclusion.own or not symptom):
        return f"{where} the script runs, but what it does could not be matched with the report"
    return ""


def _why_a_clean_run_is_no_proof(
    conclusion: Conclusion, report: Reported, result: Result, where: str
) -> str:
    if not conclusion.own:
        clean = _clean_releases(conclusion) or [result.tensorflow]
        return f"not seen on {listing(clean)}, and the reporter's own release is not known"
    not_seen = f"not seen {where}{_nor_elsewhere(conclusion)}"
    if report.differences:
        return f"{not_seen}, but the reporter had {listing(report.differences)}"
    return f"{not_seen}, but {listing(report.stand_ins)} was stand-in data"


def _beyond_the_report(conclusion: Conclusion) -> list[str]:
    """Names newer sightings in modes or variants that the triage did not ask about.

    The status leaves those out, so "fixed" would otherwise hide them.
    """
    told = [release_order(fate.sighting.tensorflow) for fate in conclusion.fates]
    newest_told = max(told, default=None)
    untold = [
        result
        for result in conclusion.results
        if result.shows_bug
        and (newest_told is None or release_order(result.tensorflow) > newest_told)
    ]
    if not untold:
        return []
    cells = CaseScope(conclusion).name_cells(untold)
    return [f"Beyond what the report asks, it reproduces on {cells}."]


def _reporters_setup(own: Result) -> str:
    return f"the reporter's set-up ({setup_name(own)})"


def _nor_elsewhere(conclusion: Conclusion) -> str:
    """Returns a suffix that names the clean releases other than the reporter's own, or ""."""
    own_release = conclusion.own.tensorflow if conclusion.own else None
    others = [release for release in _clean_releases(conclusion) if release != own_release]
    return f", nor on {listing(others)}" if others else ""


def _clean_releases(conclusion: Conclusion) -> list[str]:
    """Returns the releases that ran as they come and did not show the bug, oldest first."""
    clean = [result.tensorflow for result in conclusion.main.results if result.shows_bug is False]
    return list(dict.fromkeys(clean))
