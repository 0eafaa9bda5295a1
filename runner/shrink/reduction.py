"""Searches for a smaller program. A `Pass` suggests edits, and the `Reduction` tests them."""

import ast
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice

from runner.lab.search import Mark, bisect
from runner.shrink.dependencies import needed_by
from runner.shrink.program import Edit, Origin, Program, code_lines, origin
from runner.system.threads import background_threads

_LARGE_CUT = 5
"""The lines that an edit must save to be worth a second test."""

_Key = tuple[object, ...]
Pass = Callable[["Reduction"], Iterable[Edit]]
"""Lists edits to a reduction's best program, the most promising first."""


class Reduction:
    """The search for a smaller program that still passes a test.

    `best` always passes. A pass only suggests edits to it, and knows nothing of TensorFlow, runs or
    other passes. This class makes candidates of the edits, and tests those that might work. It
    spends as few tests as it can: a candidate that uses a name which is gone is never tested, no
    text is tested twice, and a refused edit is remembered even after others have changed the
    program around it.

    `essential` names the statements at which the bug shows. They are never deleted. With `protect`,
    no edit may change the meaning of anything that they might depend on. `width` candidates are
    tested at a time, from threads. The test may raise to end the search.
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
        self._refused: set[_Key] = set()
        self._refused_if_undone: list[set[_Key]] = []
        """For each step of the history, what is refused if that step turns out to be luck."""

    @property
    def best(self) -> Program:
        return self.history[-1]

    def try_together(self, suggest: Pass) -> None:
        """Tries all edits at once, and then by halves. It suits edits that mostly work."""
        groups = [list(dict.fromkeys(edit.key for edit in self._open(suggest)))]
        while groups:
            keys = groups.pop()
            wanted = set(keys)
            # The pass is asked anew, since its edits name the nodes of the current best.
            edits = [edit for edit in self._open(suggest) if edit.key in wanted]
            candidate = self._candidate(edits)
            if not edits or (candidate and self._accept_first([(edits, candidate)])):
                continue
            if len(keys) > 1:
                groups += [keys[len(keys) // 2 :], keys[: len(keys) // 2]]

    def try_each(self, suggest: Pass) -> None:
        """Tries edits one by one, with those that earlier ones make possible. Most may fail."""
        passed_over: set[_Key] = set()

        def untried() -> Iterator[tuple[list[Edit], Program]]:
            for edit in self._open(suggest):
                if edit.key not in passed_over and (candidate := self._candidate([edit])):
                    yield [edit], candidate
                else:
                    passed_over.add(edit.key)

        while batch := list(islice(untried(), self._width)):
            self._accept_first(batch)

    def retry_large(self, suggest: Pass) -> None:
        """Tries refused edits again if they would cut much, since the program has changed."""
        lines = code_lines(self.best.text)
        for edit in suggest(self):
            candidate = self._candidate([edit]) if edit.key in self._refused else None
            if candidate and lines - code_lines(candidate.text) >= _LARGE_CUT:
                self._refused.remove(edit.key)
        self.try_each(suggest)

    def confirm(self, strict_test: Callable[[Program], bool]) -> bool:
        """Says whether `best` passes a stricter test.

        If it does not, the first step that fails is undone, with all later ones. What was refused
        since then is open again, for it may have failed only because of that step.
        """
        if len(self.history) == 1 or strict_test(self.best):
            return True
        steps = range(len(self.history))
        first = bisect(steps, lambda step: Mark.of(not strict_test(self.history[step]))).bad
        self._failed.add(self.history[first].text)
        self._refused = self._refused_if_undone[first - 1]
        del self.history[first:]
        del self._refused_if_undone[first - 1 :]
        self._on_progress(self.best)
        return False

    def is_refused(self, key: _Key) -> bool:
        return key in self._refused

    def protects(self, node: ast.AST) -> bool:
        """Says whether a node is in a statement whose meaning no edit may change."""
        return self.best.names.statement(node) in self._protected()

    def _protected(self) -> set[ast.stmt]:
        return _depended_on(self.best, frozenset(self.essential)) if self.protect else set()

    def _open(self, suggest: Pass) -> Iterator[Edit]:
        """Yields those of a pass's edits that are allowed, and have not been refused."""
        for edit in suggest(self):
            is_allowed = edit.keeps_meaning or not any(map(self.protects, edit.replacements))
            if is_allowed and edit.key not in self._refused and not self._deletes_essential(edit):
                yield edit

    def _deletes_essential(self, edit: Edit) -> bool:
        if edit.keeps_meaning:
            return False  # It only moves the statement, as inlining does.
        deleted = [old for old, new in edit.replacements.items() if not new]
        return any(origin(node) in self.essential for old in deleted for node in ast.walk(old))

    def _candidate(self, edits: Sequence[Edit]) -> Program | None:
        """Returns `best` after the edits, unless that cannot work or has been tested before."""
        if not edits:
            return None
        spared = self.essential | set(map(origin, self._protected()))
        candidate = self.best.edited(edits, spared)
        if candidate is None or candidate.text in self._failed:
            return None
        if any(candidate.text == earlier.text for earlier in self.history):
            return None
        return candidate

    def _accept_first(self, batch: Sequence[tuple[list[Edit], Program]]) -> bool:
        """Tests candidates side by side, and makes the first that passes the best, if any does."""
        outcomes = _in_parallel(self._test, [candidate for _, candidate in batch])
        for (edits, candidate), passed in zip(batch, outcomes, strict=True):
            if not passed:
                self._failed.add(candidate.text)
                self._refused |= _keys_to_blame(edits)
        if not any(outcomes):
            return False
        edits, candidate = batch[outcomes.index(True)]
        self.history.append(candidate)
        self._refused_if_undone.append(self._refused | _keys_to_blame(edits))
        self._on_progress(self.best)
        return True


def _keys_to_blame(edits: Sequence[Edit]) -> set[_Key]:
    """Returns what a failed candidate refuses. Of several edits, no single one is to blame."""
    return {edits[0].key} if len(edits) == 1 else set()


@lru_cache(maxsize=1)
def _depended_on(program: Program, essential: frozenset[Origin]) -> set[ast.stmt]:
    return needed_by(program.names, program.statements_from(essential), cautious=True)


def _in_parallel(test: Callable[[Program], bool], programs: Sequence[Program]) -> list[bool]:
    with background_threads(len(programs)) as threads:
        return list(threads.map(test, programs))
