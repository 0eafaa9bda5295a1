"""The one abstraction that the passes work on."""

import ast
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import islice

from runner.shrink.names import needed_by
from runner.shrink.program import Edit, Origin, Program, code_lines, origin

_LARGE_CUT = 5

Pass = Callable[["Reduction"], Iterable[Edit]]
"""Lists edits to a reduction's best program, the most promising first."""


class Reduction:
    """The search for a smaller program that still passes a test.

    `best` always passes. A pass only suggests edits to it, and knows nothing of TensorFlow, runs or other passes. This
    class makes candidates of the edits, and tests those that might work. It spends as few tests as it can: a candidate
    that uses a name which is gone is never tested, no text is tested twice, and a refused edit is remembered even
    after others have changed the program around it.

    `essential` names the statements at which the bug shows. They are never deleted. With `protect`, no edit may change
    the meaning of anything that they might depend on. `width` candidates are tested at a time, from threads. The test
    may raise to end the search.
    """

    def __init__(
        self,
        start: Program,
        test: Callable[[Program], bool],
        essential: Collection[Origin] = (),
        width: int = 1,
        on_progress: Callable[[Program], None] = lambda program: None,
    ) -> None:
        self.history = [start]
        self.essential = set(essential)
        self.protect = False
        self._test = test
        self._width = width
        self._on_progress = on_progress
        self._failed: set[str] = set()
        self._refused: set[tuple[object, ...]] = set()
        self._refused_if_undone: list[set[tuple[object, ...]]] = []

    @property
    def best(self) -> Program:
        return self.history[-1]

    def try_together(self, suggest: Pass) -> None:
        """For edits that mostly work: tries them all at once, then by halves."""
        groups = [list(dict.fromkeys(edit.key for edit in self._open(suggest)))]
        while groups:
            keys = groups.pop()
            wanted = set(keys)
            edits = [edit for edit in self._open(suggest) if edit.key in wanted]
            candidate = self._candidate(edits)
            if not edits or (candidate and self._accept_first([(edits, candidate)])):
                continue
            if len(keys) > 1:
                groups += [keys[len(keys) // 2 :], keys[: len(keys) // 2]]

    def try_each(self, suggest: Pass) -> None:
        """For edits that often fail: tries them one by one, including those that earlier ones make possible."""
        passed_over: set[tuple[object, ...]] = set()

        def untried() -> Iterator[tuple[list[Edit], Program]]:
            for edit in self._open(suggest):
                if edit.key not in passed_over and (candidate := self._candidate([edit])):
                    yield [edit], candidate
                else:
                    passed_over.add(edit.key)

        while batch := list(islice(untried(), self._width)):
            self._accept_first(batch)

    def retry_large(self, suggest: Pass) -> None:
        """Gives refused edits that would cut much another chance, since the program has changed around them."""
        lines = code_lines(self.best.text)
        for edit in suggest(self):
            candidate = self._candidate([edit]) if edit.key in self._refused else None
            if candidate and lines - code_lines(candidate.text) >= _LARGE_CUT:
                self._refused.remove(edit.key)
        self.try_each(suggest)

    def confirm(self, strict_test: Callable[[Program], bool]) -> bool:
        """Whether `best` passes a stricter test. If not, the first step that fails it is undone, with all later ones.

        What was refused since then is open again, for it may have failed only because of that step.
        """
        if len(self.history) == 1 or strict_test(self.best):
            return True
        first = bisect_left(
            self.history, True, 1, len(self.history) - 1, key=lambda one: not strict_test(one)
        )
        self._failed.add(self.history[first].text)
        self._refused = self._refused_if_undone[first - 1]
        del self.history[first:], self._refused_if_undone[first - 1 :]
        self._on_progress(self.best)
        return False

    def is_refused(self, key: tuple[object, ...]) -> bool:
        return key in self._refused

    def protects(self, node: ast.AST) -> bool:
        return self.best.names.statement(node) in self._protected()

    def _protected(self) -> set[ast.stmt]:
        return _depended_on(self.best, frozenset(self.essential)) if self.protect else set()

    def _open(self, suggest: Pass) -> Iterator[Edit]:
        for edit in suggest(self):
            is_allowed = edit.keeps_meaning or not any(map(self.protects, edit.replacements))
            if is_allowed and edit.key not in self._refused and not self._deletes_essential(edit):
                yield edit

    def _deletes_essential(self, edit: Edit) -> bool:
        deleted = (
            node for old, new in edit.replacements.items() if not new for node in ast.walk(old)
        )
        return not edit.keeps_meaning and any(origin(node) in self.essential for node in deleted)

    def _candidate(self, edits: Sequence[Edit]) -> Program | None:
        candidate = (
            self.best.edited(edits, self.essential | set(map(origin, self._protected())))
            if edits
            else None
        )
        if candidate is None or candidate.text in self._failed:
            return None
        return (
            None if any(candidate.text == earlier.text for earlier in self.history) else candidate
        )

    def _accept_first(self, batch: Sequence[tuple[list[Edit], Program]]) -> bool:
        candidates = [candidate for _, candidate in batch]
        outcomes = _in_parallel(self._test, candidates)
        for (edits, candidate), passed in zip(batch, outcomes, strict=True):
            if not passed:
                self._failed.add(candidate.text)
                self._refused.update([edits[0].key] if len(edits) == 1 else [])
        if any(outcomes):
            edits, candidate = batch[outcomes.index(True)]
            self.history.append(candidate)
            self._refused_if_undone.append(
                self._refused | ({edits[0].key} if len(edits) == 1 else set())
            )
            self._on_progress(self.best)
        return any(outcomes)


@lru_cache(maxsize=1)
def _depended_on(program: Program, essential: frozenset[Origin]) -> set[ast.stmt]:
    return needed_by(program.names, program.statements_from(essential), cautious=True)


def _in_parallel(test: Callable[[Program], bool], programs: Sequence[Program]) -> list[bool]:
    threads = ThreadPoolExecutor(len(programs))
    try:
        return list(threads.map(test, programs))
    finally:
        # After Ctrl-C the tests end when the pool closes, which is later.
        threads.shutdown(wait=False)
