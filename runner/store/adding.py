"""Adds the results of a command that is running to those that a file holds."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from runner.domain.result import Result
from runner.store.merge import in_turn


class StoredResults:
    """The stored results, grouped by the script's text and the cell. A group has one per card."""

    def __init__(self, results: Iterable[Result]) -> None:
        self._groups: dict[object, list[Result]] = defaultdict(list)
        for result in results:
            self._groups[result.case_hash, result.key].append(result)

    def add(self, result: Result) -> Result:
        """Adds a new result, and returns what the command that made it should say.

        That is the result itself, unless the stored runs change its verdict.
        """
        key = result.case_hash, result.key
        before = self._groups[key]
        self._groups[key] = [_stored_twin(new, before) for new in in_turn([*before, result])]
        for standing in self._groups[key]:
            is_other_verdict = result.is_real and standing.verdict is not result.verdict
            if standing.card == result.card and is_other_verdict:
                return replace(standing, reused=result.reused)
        return result

    def all(self) -> list[Result]:
        return [result for group in self._groups.values() for result in group]


def _stored_twin(new: Result, stored: list[Result]) -> Result:
    """Returns the stored result that says the same as `new`, or else `new`.

    An unchanged rerun must leave the files as they are, or git would show changes.
    """
    has_just_run = bool(new.runs) and not new.reused
    for old in stored:
        finished_at = new.finished_at if has_just_run else old.finished_at
        if old == replace(new, reused=old.reused, finished_at=finished_at):
            return old
    return new
