"""Describes a case for its result file."""

from msgspec.structs import replace

from runner.domain.case import Case
from runner.domain.result import CaseInfo, timestamp
from runner.system.secrets import without_secrets


def case_info(case: Case, matrix: str = "") -> CaseInfo:
    info = CaseInfo(
        name=case.name,
        hashes={script.role: script.case_hash for script in case.scripts},
        seen_at=timestamp(),
        title=case.header.title,
        issue=case.header.issue,
        symptom=case.header.symptom,
        tolerance=case.header.tolerance,
        matrix=matrix,
        words=without_secrets(case.words),
        sources={script.role: script.source.decode() for script in case.scripts},
        readme=case.readme,
    )
    texts = {"sources": info.sources, "readme": info.readme, "symptom": info.symptom}
    return replace(info, **without_secrets(texts))
