"""Answers for a case or a plain script: where its bug shows, or else what the script does.

Each variant gets an answer of its own, and variants with the same answer share it. The functions
that return a list give the clauses that apply, which are often none.
"""

from collections.abc import Sequence
from functools import partial

from runner.domain.axes import version_of
from runner.domain.result import Result, Verdict
from runner.judge.conclusion import Conclusion, Findings, Status
from runner.judge.ranges import hardware_of
from runner.reports.answers import sightings
from runner.reports.answers.behaviours import MOST_FAILURES, behaviours, why_nothing_ran
from runner.reports.answers.trainings import training_lines
from runner.reports.history import history, name_change, package_history
from runner.reports.outputs import NameCells
from runner.reports.phrases import capitalised, counted, lowered, quoted, sentence
from runner.reports.scopes import CaseScope, Scope, idle_patches

_MOST_VARIANTS = 8
_LONGEST_LINE = 160


def case_answer(conclusion: Conclusion) -> list[str]:
    """Returns the paragraphs of the answer."""
    names = CaseScope(conclusion)
    if conclusion.trainings:
        return _answer_on_the_training(conclusion, names)
    if names.is_plain:
        (scope,) = names.scopes.values()
        (findings,) = conclusion.by_variant.values()
        return [_variant_answer(conclusion, findings, scope)]
    ran = [result for findings in conclusion.by_variant.values() for result in findings.ran]
    if not conclusion.fates and any(result.has_no_symptom for result in ran):
        return _variants_compared(conclusion, names, ran)
    return _variants_one_by_one(conclusion, names)


def _answer_on_the_training(conclusion: Conclusion, names: CaseScope) -> list[str]:
    """Says whether a script trains the same, and then where it fails or was not run."""
    ran = [result for findings in conclusion.by_variant.values() for result in findings.ran]
    failed = [result for result in ran if not result.has_no_symptom]
    # Packages that all cells share would only lengthen each name.
    first_scope, *other_scopes = names.scopes.values()
    name_cells: NameCells = names.name_cells if other_scopes else first_scope.name_cells
    clauses = behaviours(failed, name_cells, conclusion.case)
    lines = training_lines(conclusion.trainings, name_cells)
    lines += [sentence([f"it {clause}"]) for clause in clauses]
    for variant, findings in conclusion.by_variant.items():
        scope = names.scopes[variant]
        if details := _breaks(findings, scope) + _unanswered(findings, scope):
            lines.append(sentence([names.qualified("; ".join(details), [variant])]))
    return lines


def _variants_compared(conclusion: Conclusion, names: CaseScope, ran: list[Result]) -> list[str]:
    """Answers for a script with no symptom, whose variants are compared with each other."""
    clauses = behaviours(ran, names.name_cells, conclusion.case)
    lines = [_what_it_does("it", clauses)]
    variants_by_breaks = names.grouped_by(
        lambda findings, scope: "; ".join(_breaks(findings, scope))
    )
    for breaks, variants in variants_by_breaks.items():
        if breaks:
            lines.append(sentence([f"{names.name_variants(variants)}, {breaks}"]))
    return lines


def _variants_one_by_one(conclusion: Conclusion, names: CaseScope) -> list[str]:
    """Gives each variant's answer after its name, and then the changes along pinned packages."""
    variants_of = names.grouped_by(partial(_variant_answer, conclusion))
    answers = list(variants_of)
    if len(answers) > _MOST_VARIANTS:
        # Some have to go, and those that show the bug are the ones to keep.
        answers.sort(key=lambda answer: not conclusion.by_variant[variants_of[answer][0]].affected)
    lines = []
    for answer in answers[:_MOST_VARIANTS]:
        lines.append(f"{capitalised(names.name_variants(variants_of[answer]))}: {lowered(answer)}")
    if left_out := sum(len(variants_of[answer]) for answer in answers[_MOST_VARIANTS:]):
        lines.append(f"The table has {counted(left_out, 'more variant')}.")
    return lines + [sentence([clause]) for clause in package_history(conclusion)[:_MOST_VARIANTS]]


def _variant_answer(conclusion: Conclusion, findings: Findings, scope: Scope) -> str:
    if not findings.results:
        return "No results."
    if not findings.ran:
        return why_nothing_ran(findings.results)
    if findings.has_answers:
        return _answer_on_the_bug(conclusion, findings, scope)
    return _answer_with_no_verdict(conclusion, findings, scope)


def _answer_on_the_bug(conclusion: Conclusion, findings: Findings, scope: Scope) -> str:
    """Says where the bug shows and what became of it. Each other failure then gets a line."""
    if findings.affected:
        where = [
            f"reproduces {sightings.where_it_reproduces(findings, scope)}",
            *sightings.never_affected(findings, scope),
        ]
        details = [
            *history(findings, scope, conclusion.case.explanations),
            *sightings.untold_ending(findings.fates[0], findings),
            *_in_the_latest_release(conclusion, findings),
            *_newest_measurement(findings),
            *_flakiness(findings, scope),
        ]
    else:
        clean = [result for result in findings.ran if result.shows_bug is False]
        # "Never" would be false if another variant shows the bug.
        negation = "not" if conclusion.fates else "never"
        where = [f"{negation} reproduced on {sightings.name_clean_cells(clean, scope)}"]
        details = []
    details += _unanswered(findings, scope)
    headline = f"{sentence(where)} {sentence(details)}".rstrip()
    failures = behaviours(
        findings.inconclusive,
        scope.ran.name_cells,
        conclusion.case,
        verb="fails in another way",
    )
    return "\n".join([headline, *(sentence([clause]) for clause in failures)])


def _answer_with_no_verdict(conclusion: Conclusion, findings: Findings, scope: Scope) -> str:
    """Says what the script does, where no cell said yes or no to a bug."""
    is_plain_script = not (conclusion.case.symptom or conclusion.case.report)
    if is_plain_script or any(result.has_no_symptom for result in findings.ran):
        lead = "it"
    else:
        lead = "no verdict on the bug: it"
    clauses = behaviours(findings.ran, scope.ran.name_cells, conclusion.case)
    lines = [_what_it_does(lead, clauses)]
    if details := _breaks(findings, scope) + _unanswered(findings, scope):
        lines.append(sentence(details))
    return "\n".join(lines)


def _what_it_does(lead: str, clauses: Sequence[str]) -> str:
    """Returns "LEAD CLAUSE; CLAUSE.", with a line for each clause if it is long."""
    one_line = sentence([f"{lead} " + "; ".join(clauses)])
    if len(one_line) <= _LONGEST_LINE:
        return one_line
    return sentence([f"{lead} " + ";\n".join(clauses)])


def _in_the_latest_release(conclusion: Conclusion, findings: Findings) -> list[str]:
    """Says that the bug is in the latest release, or may be. A fix is told by the history."""
    latest = conclusion.latest
    if not latest:
        return []
    variant = findings.results[0].variant
    # A pin that was tried on one old release need not say that the latest is unknown.
    is_side_check = bool(variant) and len(conclusion.by_variant) > 1
    if is_side_check and all(result.tensorflow != latest for result in findings.results):
        return []
    status = conclusion.status_on(latest, variant)
    if status is Status.PRESENT:
        return ["present in the latest release"]
    has_no_end = any(ranges.windows and not ranges.windows[-1].fixed for ranges in findings.series)
    if status is Status.UNDECIDED and has_no_end:
        return [f"not known for the latest release, {latest}"]
    return []


def _newest_measurement(findings: Findings) -> list[str]:
    """For a leak or a slowdown, gives its size on the newest release that shows it."""
    for result in reversed(findings.ran):
        measurement = result.measurement
        if not (result.shows_bug and measurement):
            continue
        if not measurement.figure:
            return [f"on {result.tensorflow} {lowered(quoted(result.reason))}"]
        subject = "it takes" if measurement.ratio else "its memory"
        return [f"on {result.tensorflow} {subject} {measurement.figure}"]
    return []


def _flakiness(findings: Findings, scope: Scope) -> list[str]:
    """Says where the bug shows only sometimes, and how often."""
    flaky = [
        result for result in findings.ran if result.verdict is Verdict.FLAKY and result.shows_bug
    ]
    if not flaky:
        return []
    with_bug = sum(result.runs_reproduced for result in flaky)
    runs = sum(result.runs for result in flaky)
    return [f"flaky on {scope.ran.name_cells(flaky)}, in {with_bug} of {runs} runs"]


def _unanswered(findings: Findings, scope: Scope) -> list[str]:
    """Names the releases on which nothing ran, unless the hardware that did run cannot run them."""
    settled = {result.tensorflow for result in findings.ran} | idle_patches(findings.results)
    for result in findings.results:
        if result.verdict is Verdict.UNSUPPORTED and hardware_of(result) in scope.ran.places:
            settled.add(result.tensorflow)
    missed = {result.tensorflow for result in findings.results if not result.is_real} - settled
    if findings.affected:
        # A custom build that was not run matters only while the bug may live nowhere else.
        missed = {release for release in missed if version_of(release)}
    return [f"no answer on {scope.name_releases(missed, scope.places)}"] if missed else []


def _breaks(findings: Findings, scope: Scope) -> list[str]:
    """Says where a script with no symptom began to fail."""
    has_several_series = len(scope.ran.places) > 1 or len(scope.ran.modes) > 1
    clauses = []
    for change in findings.breaks[-MOST_FAILURES:]:
        limits = f" for {scope.name_series(change.series)}" if has_several_series else ""
        clauses.append(name_change(change) + limits)
    return clauses
