"""Turns what earlier releases stored into results that today's rules can judge.

Nothing that was stored is lost or rewritten. A result that `migrated` changes remembers its stored
form, and `as_stored` gives that back whenever the result is written or printed as JSON.

- `with_cause` applies as a file is read.
- `ready_to_add` applies before the results of one cell are added up.
- `migrated` applies once a result has met its case, as the last step of a merge.
"""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from runner.domain.case import Role
from runner.domain.result import CaseInfo, Cause, Evidence, Migration, Result, Verdict
from runner.judge.evidence import age_order
from runner.system.files import digest

_PARTLY_COMPARED = (
    "An earlier release of tfmatrix compared only part of its output. Run it again for an answer."
)


def with_cause(result: Result) -> Result:
    """Marks a reference cell, which results from before there were causes name only in words."""
    if result.cause is Cause.UNKNOWN and result.reason == "This is the reference cell.":
        return replace(result, cause=Cause.IS_REFERENCE)
    return result


def ready_to_add(results: Sequence[Result]) -> list[Result]:
    """Gives the results of one cell the fields that adding them up needs."""
    if all(result == results[0] for result in results[1:]):
        return list(results)  # There is nothing to add, so they stay as they were stored.
    return _with_named_runs([_with_sighting(result) for result in results])


def _with_sighting(result: Result) -> Result:
    """Takes the count off the reason of a flaky result from before `sighting` held the rest."""
    if result.verdict is not Verdict.FLAKY or not result.runs_reproduced or result.sighting:
        return result
    return replace(result, sighting=re.sub(r"^Reproduced in \d+ of \d+ runs\. ", "", result.reason))


def _with_named_runs(results: Sequence[Result]) -> list[Result]:
    """Gives evidence to those results of one cell that were stored before results named their runs.

    Such a result gives way to any that does name its runs, unless it is the newest or a sighting
    that can be trusted: its "no" had no proof, and its "differs" was not repeated.
    """
    unnamed = [result for result in results if result.is_answer and not result.evidence]
    if not unnamed:
        return list(results)
    has_named_runs = any(result.evidence for result in results)
    newest = max(results, key=age_order)
    kept = []
    for result in results:
        is_trusted = result.shows_bug and result.values is None
        if result not in unnamed or result.parts:
            kept.append(result)
        elif is_trusted or result == newest or not has_named_runs:
            kept.append(replace(result, evidence=_evidence_from_counts(result)))
    return kept


def migrated(result: Result, case: CaseInfo) -> Result:
    """Returns a result as this release would have stored it, so far as that can be known."""
    current = result
    if result.verdict is Verdict.NOT_REPRODUCED and result.cause is Cause.UNKNOWN:
        current = _with_what_its_no_proves(current, case)
    if result.requirements and result.package_options is None:
        current = replace(current, package_options=_options_in(result.requirements))
    run = result.observation
    if result.cause is Cause.UNKNOWN and run and run.exceptions:
        # Before there were causes, a long message was cut down to "..." and its end.
        is_cut = run.exceptions[0].message.startswith("...")
        current = replace(current, observation=replace(run, message_lacks_start=is_cut))
    if current == result:
        return result
    return replace(current, migration=Migration(stored=result, current=current))


def as_stored(result: Result) -> Result:
    """Undoes `migrated`. A result that has been changed since is a new one, and stays as it is."""
    if result.migration is None:
        return result
    current = replace(result, migration=None)
    return result.migration.stored if current == result.migration.current else current


def _evidence_from_counts(result: Result) -> Evidence:
    """Names a result's runs after its date, so that each copy of it gives the same names."""
    runs = max(result.runs, 1)
    sightings = max(result.runs_reproduced, 1) if result.shows_bug else 0
    names = [digest(result.finished_at, result.verdict, number)[:8] for number in range(runs)]
    return Evidence(seen=tuple(sorted(names[:sightings])), unseen=tuple(sorted(names[sightings:])))


def _with_what_its_no_proves(result: Result, case: CaseInfo) -> Result:
    """Gives its cause to a `not-reproduced` from before there were causes, if it proves no fix."""
    symptom = case.symptom
    if symptom is None:
        return result
    if symptom.differs:
        return replace(
            result, verdict=Verdict.COMPLETED, cause=Cause.CANNOT_TELL, reason=_PARTLY_COMPARED
        )
    # Other values may be just as wrong. And a text that triage took from a report may be a warning
    # that has only been reworded. Such a case has neither a matrix nor the facts of its report.
    is_text_from_a_report = symptom.prints and not (case.matrix or case.report)
    if result.script is Role.REPRO and (symptom.shows or is_text_from_a_report):
        return replace(result, cause=Cause.CHANGED)
    return result


def _options_in(title: str) -> tuple[str, ...]:
    """Recovers the options from a title such as "req.txt 0a1b2c3d with tqdm, ../keras 4e5f6a7b"."""
    file, _, added = f" {title}".partition(" with ")
    packages = re.split(r", (?![<>=!~])", added)  # A comma before an operator is within one bound.
    options: list[str] = []
    for option, value in [("-r", file.strip()), *(("--with", package) for package in packages)]:
        if value:
            options += [option, re.sub(r" [0-9a-f]{8}$", "", value)]
    return tuple(options)
