"""What a triage publishes beside its comment: its JSON, and the command that reruns it.

docs/triage.md describes the JSON.
"""

import shlex
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from runner.domain.result import CaseInfo, ResultSet
from runner.domain.run import Options
from runner.intake.candidates import Report
from runner.intake.sources import is_url
from runner.matrix.config import Selection
from runner.reports.answers import answer
from runner.reports.commands import case_words, options_for_variant
from runner.system.private_paths import public_path
from runner.triage.outcome import Outcome


def triage_document(outcome: Outcome, case: CaseInfo, markdown: str) -> bytes:
    """Returns the JSON: the usual result object, and all else under the key `triage`."""
    # Other modes and pinned runs stay out of `results`, where they would pass for plain ones.
    plain = ResultSet(latest=outcome.latest, cases=(case,), results=outcome.results)
    conclusion = outcome.conclusion
    candidates = [
        {"number": number, "symptom": candidate.symptom, "releases": candidate.releases}
        for number, candidate in enumerate(outcome.candidates, 1)
    ]
    upgrade = None
    if outcome.upgrade and outcome.upgrade.proof:
        upgrade = {"install": outcome.upgrade.install, "result": outcome.upgrade.proof}
    triage = {
        "answer": answer(conclusion),
        "status": conclusion.status,
        "needs": [need.resource for need in outcome.report.needs],
        "reported": conclusion.own,
        "comment": markdown,
        "environments": outcome.environments,
        "other_modes": outcome.other_modes,
        "legacy": outcome.legacy,
        "candidates": candidates,
        "swaps": outcome.swaps,
        "upgrade": upgrade,
    }
    return encoded(msgspec.structs.asdict(plain) | {"triage": triage})


def encoded(document: object) -> bytes:
    """Returns a document as indented JSON."""
    return msgspec.json.format(msgspec.json.encode(document)) + b"\n"


def public_name(source: str, report: Report) -> str:
    """Returns the source as a comment may name it. An issue's own URL has no login in it."""
    return report.programs[0].header.issue if is_url(source) else public_path(source)


def rerun_command(
    outcome: Outcome, axes: Selection, options: Options, more: Sequence[str] = ()
) -> str:
    """Returns the command that gives the same answer again. `more` are further options."""
    if outcome.candidates:
        # Their numbers hold only for the same --tf, so it is repeated as it was given.
        releases = [word.text for word in axes.tensorflow]
    else:
        releases = [result.tensorflow for result in outcome.results]
    values = {
        "--tf": ",".join(dict.fromkeys(releases)),
        "--target": ",".join(axes.targets),
        "--mode": ",".join(axes.modes),
        "--repeat": str(options.repeat or ""),
        "--timeout": f"{options.timeout:g}" if options.timeout else "",
    }
    words = ["tfmatrix", "triage", outcome.report.source]
    for option, value in values.items():
        if value:
            words += [option, value]
    # All the results have the command line's pins and variables. These options come quoted.
    variant = options_for_variant(outcome.results[0]) if outcome.results else []
    return " ".join([shlex.join([*words, *more]), *variant, case_words(outcome.case)]).rstrip()


def for_readers(outcome: Outcome) -> Outcome:
    """Returns the outcome for a comment, whose readers do not have the folder of the report.

    A script in a project keeps its path, which is the same in every copy of that project.
    """
    source = outcome.report.source
    if is_url(source) or outcome.case.words:
        return outcome
    report = replace(outcome.report, source=public_path(Path(source).name))
    return replace(outcome, case=replace(outcome.case, report=report))
