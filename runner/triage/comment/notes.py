"""Words the list of notes under a comment's table: what the answer rests on, and what it lacks."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby

from packaging.version import Version

from runner.domain.axes import minor_of, version_of
from runner.domain.result import Cause, Result, Verdict
from runner.judge.conclusion import Fate, Status
from runner.lab.packages import Swap
from runner.lab.swaps import SwapReport
from runner.reports.cell_names import setup_name
from runner.reports.escaping import code, text
from runner.reports.history import moved_requirements
from runner.reports.phrases import counted, failure_of, listing, lowered, quoted
from runner.triage.comment.rows import Rows
from runner.triage.outcome import Outcome

_MOST_CHANGES_TO_THE_CODE = 10
_MOST_PACKAGES_NAMED = 4


def notes(outcome: Outcome, rows: Rows) -> list[str]:
    """Returns each note as Markdown."""
    ungrouped = [result for result in rows.results if result.cell not in rows.group_numbers]
    listed = [
        *map(text, _evidence(outcome.conclusion.fate)),
        *(text(blame(report)) for report in outcome.swap_reports),
        _other_modes(outcome.other_modes),
        *_reasons_for_no_verdict(ungrouped),
        *map(text, _departures_from_the_report(outcome)),
        *map(text, moved_requirements(rows.results)),
        text(not_tried(outcome)),
    ]
    return [note for note in listed if note]


def blame(report: SwapReport) -> str:
    """Says what swapping packages across a boundary showed, with its evidence."""
    lead = f"From {report.before.tensorflow} to {report.after.tensorflow}"
    if report.decisive:
        suspects = report.suspects
        who = suspects[0] if len(suspects) == 1 else "a dependency"
        return f"{lead}, {who} moved the verdict: {_effect_of(report.decisive, report)}."
    rest = [name for name in (*report.changed, *report.one_sided) if name not in report.cleared]
    if not report.cleared and not rest:
        return f"{lead}, TensorFlow moved the verdict: no other package changed."
    if not report.cleared:
        why = f"{_some_of(rest)} changed too, and no swap gave an answer"
        return f"{lead}, the cause is not known: {why}."
    swapped = f"swapping {_some_of(report.cleared)} changed nothing"
    if not rest:
        return f"{lead}, TensorFlow moved the verdict: {swapped}."
    suspects_left = f"TensorFlow or what was not swapped ({_some_of(rest)})"
    return f"{lead}, the verdict moved with {suspects_left}: {swapped}."


def not_tried(outcome: Outcome) -> str:
    """Names the minors that were not run, and the patches that were not of the other minors."""
    tried = {version_of(result.tensorflow) for result in outcome.conclusion.results}
    tried_minors = {minor_of(version) for version in tried if version}
    is_minor_tried = {}
    spans = []
    for (major, minor), patches in groupby(outcome.releases, key=minor_of):
        is_minor_tried[f"{major}.{minor}"] = (major, minor) in tried_minors
        if (major, minor) in tried_minors:
            spans += _untried_spans({str(patch): patch in tried for patch in patches})
    spans += _untried_spans(is_minor_tried)
    spans.sort(key=lambda span: Version(span[0]))
    names = [first if first == last else f"{first} to {last}" for first, last in spans]
    return f"Not tried: {', '.join(names)}." if names else ""


def _untried_spans(is_tried: Mapping[str, bool]) -> list[tuple[str, str]]:
    """Returns the first and the last name of each stretch that was not tried."""
    spans = []
    for was_tried, stretch in groupby(is_tried, key=is_tried.get):
        if not was_tried:
            names = list(stretch)
            spans.append((names[0], names[-1]))
    return spans


def _evidence(fate: Fate | None) -> list[str]:
    """Says how many runs a fix rests on, and what a measurement found."""
    if fate is None:
        return []
    sighting, proof = fate.sighting, fate.proof
    sentences = []
    if proof and fate.status is Status.FIXED:
        sentences.append(
            f"The fix rests on {counted(proof.runs, 'run')} on {setup_name(proof)} without the "
            f"symptom, against {sighting.runs_reproduced} of {sighting.runs} with it on "
            f"{setup_name(sighting)}."
        )
    if sighting.measurement:
        sentences.append(f"On {setup_name(sighting)}, {lowered(sighting.reason)}")
    return sentences


def _effect_of(decisive: Swap, report: SwapReport) -> str:
    """Describes the smallest swap that moved the verdict."""
    side = report.side_of(decisive)
    swap = decisive
    if culprit := report.culprit:
        nearest = {culprit.package: culprit.good if side.shows_bug else culprit.bad}
        swap = next(other for other in report.swaps if other.moved and other.pins == nearest)
    changes = listing(
        [f"{name} {pin} in place of {side.packages[name]}" for name, pin in swap.pins.items()]
    )
    if drawn_along := [name for name in report.suspects if name not in swap.pins]:
        changes += f" (which also changes {_some_of(drawn_along)})"
    effect = "has the bug" if swap.result.shows_bug else "does not have the bug"
    return f"with {changes}, TensorFlow {side.tensorflow} {effect}"


def _other_modes(results: Sequence[Result]) -> str:
    if not results:
        return ""
    modes_by_verdict: dict[str, list[str]] = defaultdict(list)
    for result in results:
        verdict = str(result.verdict)
        if result.verdict in (Verdict.OTHER_FAILURE, Verdict.ERROR, Verdict.UNSUPPORTED):
            verdict += f" ({_reason_of(result)})"
        modes_by_verdict[verdict].append(result.mode)
    clauses = [f"{listing(modes)} {verdict}" for verdict, modes in modes_by_verdict.items()]
    return f"Other modes on {results[0].tensorflow}: {'; '.join(clauses)}."


def _reasons_for_no_verdict(results: Sequence[Result]) -> list[str]:
    """Returns a note for each way in which releases said neither yes nor no."""
    alike: dict[tuple[Verdict, str], list[Result]] = defaultdict(list)
    for result in results:
        if result.shows_bug is None and result.cause is not Cause.IS_REFERENCE:
            alike[result.verdict, result.signature or result.reason].append(result)
    reasons = []
    for (verdict, _), group in alike.items():
        lead = "A different failure" if verdict is Verdict.OTHER_FAILURE else "No answer"
        releases = list(dict.fromkeys(result.tensorflow for result in group))
        reasons.append(f"{lead} on {text(listing(releases))}: {_reason_of(group[-1])}")
    return reasons


def _reason_of(result: Result) -> str:
    if result.verdict is Verdict.OTHER_FAILURE and (failure := failure_of(result)):
        return code(failure)
    return text(quoted(result.reason))


def _departures_from_the_report(outcome: Outcome) -> list[str]:
    """Says how the set-up and the code that were run differ from the reporter's."""
    sentences = []
    if differences := outcome.report.differences:
        sentences.append(f"The reporter had {listing(differences)}, and these runs did not.")
    for change in outcome.program.notes[:_MOST_CHANGES_TO_THE_CODE]:
        sentences.append(f"The report's code: {change.rstrip('.')}.")
    return sentences


def _some_of(packages: list[str]) -> str:
    """Lists the first few packages, and counts the rest. A single one left over is named too."""
    left_over = len(packages) - _MOST_PACKAGES_NAMED
    if left_over <= 1:
        return listing(packages)
    return listing([*packages[:_MOST_PACKAGES_NAMED], f"{left_over} more packages"])
