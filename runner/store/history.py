"""Remembers the texts that this machine has seen a case have, so that merging needs no clock."""

from collections.abc import Sequence
from pathlib import Path

from runner.domain.result import CaseInfo
from runner.system.cache import Cache, recall, remember
from runner.system.files import digest


def with_known_history(cache: Cache, source: Path, cases: Sequence[CaseInfo]) -> list[CaseInfo]:
    """Returns the cases of the matrix or script at `source`, each with its earlier texts.

    The history is kept in the cache, so it covers texts whose results went to other folders.
    """
    path = cache.index / f"cases-{digest(str(source.resolve()))}.json"
    known = recall(path, dict[str, CaseInfo]) or {}
    current = {}
    for case in cases:
        current[case.name] = case.following(known[case.name]) if case.name in known else case
    remember(path, known | current)
    return list(current.values())
