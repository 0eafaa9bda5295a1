"""What a triage publishes beside its comment: the JSON, which docs/triage.md describes, and the command to rerun it."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

import msgspec

from runner.domain.result import CaseInfo, ResultSet
from runner.domain.run import Options
from runner.intake.candidates import Report
from runner.intake.sources import is_url
from runner.matrix.config import Selection
from runner.reports.answers import answer
from runner.reports.commands import case_words, variant_options
from runner.triage.outcome import Outcome


def triage_document(outcome: Outcome, case: CaseInfo, markdown: str) -> bytes:
    """Other modes and pinned runs stay out of `results`, where they would pass for plain ones."""
    plain = ResultSet(latest=outcome.latest, cases=(case,), results=outcome.results)
    conclusion, upgrade = outcome.conclusion, outcome.upgrade
    needs = outcome.case.report.needs if outcome.case.report else ()
    triage = {
        "answer": answer(conclusion),
        "status": conclusion.status,
        "needs": [need.resource for need in needs],
        "reported": conclusion.own,
        "comment": markdown,
        "environments": outcome.environments,
        "other_modes": outcome.other_modes,
        "legacy": outcome.legacy,
        "candidates": [
            {"number": number, "symptom": one.symptom, "releases": one.releases}
            for number, one in enumerate(outcome.candidates, 1)
        ],
        "swaps": [swap for inquiry in outcome.inquiries for swap in inquiry.swaps],
        "upgrade": {"install": upgrade.install, "result": upgrade.proof}
        if upgrade and upgrade.proof
        else None,
    }
    return encoded(msgspec.structs.asdict(plain) | {"triage": triage})


def encoded(document: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(document)) + b"\n"


def public_name(source: str, report: Report) -> str:
    """A comment gets published, so it holds no login, and no folder above the one that the command was run in."""
    return report.programs[0].header.issue if is_url(source) else public_path(source)


def public_path(path: str) -> str:
    relative = Path(os.path.relpath(path))
    name = (
        os.path.basename(os.path.abspath(path)) if ".." in relative.parts else relative.as_posix()
    )
    return f"./{name}" if name.startswith("-") else name


def rerun_command(
    outcome: Outcome, axes: Selection, options: Options, more: Sequence[str] = ()
) -> str:
    """It names the releases that were run, unless there are candidates, whose numbers hold only for the same search."""
    given, ran = (
        [word.text for word in axes.tensorflow],
        [result.tensorflow for result in outcome.results],
    )
    values = {
        "--tf": ",".join(dict.fromkeys(given if outcome.candidates else ran)),
        "--target": ",".join(axes.targets),
        "--mode": ",".join(axes.modes),
        "--repeat": str(options.repeat or ""),
        "--timeout": f"{options.timeout:g}" if options.timeout else "",
    }
    words = [word for option, value in values.items() if value for word in (option, value)]
    variant = variant_options(result.variant for result in outcome.results[:1])
    return " ".join(
        [
            shlex.join(["tfmatrix", "triage", outcome.source, *words, *more]),
            *variant,
            case_words(outcome.case),
        ]
    ).rstrip()
