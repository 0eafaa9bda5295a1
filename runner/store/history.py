"""Remembers the texts that this machine has seen a case have, so that merging need not trust any clock."""

from collections.abc import Sequence
from pathlib import Path

from runner.domain.result import CaseInfo
from runner.system.cache import Cache, recall, remember
from runner.system.files import digest


def with_known_history(cache: Cache, source: Path, cases: Sequence[CaseInfo]) -> list[CaseInfo]:
    """The cases of the matrix or script at `source`, each with its earlier texts, whichever folders those went to."""
    path = cache.index / f"cases-{digest(str(source.resolve()))}.json"
    known = recall(path, dict[str, CaseInfo]) or {}
    current = {
        case.name: case.following(known[case.name]) if case.name in known else case
        for case in cases
    }
    remember(path, known | current)
    return list(current.values())
