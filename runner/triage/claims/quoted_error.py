"""`QuotedError`: the run raises an error that the report quotes."""

import ast
import re
from functools import cached_property

from msgspec.structs import replace

from runner.domain.observation import Observation
from runner.domain.symptom import Symptom
from runner.intake.candidates import Program
from runner.intake.logs import QuotedFailure
from runner.judge import symptoms
from runner.triage.claims import cues
from runner.triage.claims.base import Criteria, Facts
from runner.triage.claims.code import variables_in
from runner.triage.claims.error_claim import (
    MISTAKES,
    ErrorClaim,
    is_a_mistake,
    message_of,
    proper_errors,
    symptom_of,
    symptom_of_error,
)

_FILE_NAME = re.compile(r"\b[\w-]+(?=\.[a-z]\w{0,9}\b(?!/))")
"""A file's name without its suffix, such as `libcudnn` in "lib/libcudnn.so.8"."""
_CHARACTERS_SEARCHED_FOR_A_FILE = 1000
_FEWEST_WORDS_OF_A_QUOTATION = 3


class QuotedError(ErrorClaim):
    """The run raises an error whose words, or whose class alone, the report gives."""

    is_recognisable_anywhere = True

    def find(self, facts: Facts) -> Criteria | None:
        if self._quotes_the_wished_error():
            return None
        quoted = self._match(facts.run)
        if quoted is None or quoted.symptom is None:
            return None
        if facts.run.ran_to_end and self._silent_handlers:
            # They could swallow another error on a later release, so only `rewritten` is judged.
            return None
        if better := self._better_error(quoted.symptom, facts):
            return replace(quoted, correct=self.as_correct(better, facts.later))
        return replace(quoted, symptom=self.located(quoted.symptom, facts))

    def looked_for(self) -> Criteria | None:
        if not self.account.failures or self._quotes_the_wished_error():
            return None
        # The first whose traceback quotes the program is the best, and failing that the first.
        return _criteria_of(max(self.account.failures, key=self.quotes_the_program))

    def rewritten(self, facts: Facts) -> Program | None:
        """Makes the script print what it catches, since it may swallow the very error quoted."""
        if not self._silent_handlers or not self.account.failures:
            return None
        if self._quotes_the_wished_error():
            return None
        lines = list(self.code.lines)
        first_statements = [handler.body[0] for handler in self._silent_handlers]
        # Inserting from the bottom up keeps the numbers of the lines above valid.
        for statement in sorted(first_statements, key=lambda node: node.lineno, reverse=True):
            index = statement.lineno - 1
            indent = lines[index][: statement.col_offset]
            lines.insert(index, f"{indent}__import__('traceback').print_exc()")
        return self.code.edited(lines, "made its `except` clauses print the error that they catch")

    @cached_property
    def _silent_handlers(self) -> list[ast.ExceptHandler]:
        """The `except` clauses that may keep quiet about what they catch."""
        handlers = []
        for node in self.code.nodes():
            if not isinstance(node, ast.ExceptHandler):
                continue
            has_room_for_a_line = node.body[0].lineno > node.lineno
            guards_an_import = not variables_in(node).isdisjoint(MISTAKES)
            if has_room_for_a_line and not guards_an_import and not _always_tells(node):
                handlers.append(node)
        return handlers

    def _quotes_the_wished_error(self) -> bool:
        """Says whether the error in the report is the one that it asks for, and not the bug.

        That is so beside a fatal signal. It is so beside a missing error too, unless the report
        calls another error right.
        """
        if self.account.names_a_signal:
            return True
        calls_another_right = any(
            failure.symptom.message for failure in self.account.wanted_failures
        )
        return self.title_misses_an_error() and not calls_another_right

    def _match(self, run: Observation) -> Criteria | None:
        """Returns the error that both the run and the report have, by the best evidence."""
        shown = [
            failure
            for failure in self.account.failures
            if symptoms.shows(run, failure.symptom)
            and not self._misses_another_file(failure.symptom, run)
        ]
        for failure in shown:
            if failure.symptom.message:
                return _criteria_of(failure)
        return self._match_by_the_runs_words(run) or self._match_by_class(shown, run)

    def _match_by_the_runs_words(self, run: Observation) -> Criteria | None:
        """Looks for the run's own message in the report, which may not mark it as an error."""
        for chain in (run.exceptions, *(error.exceptions for error in run.side_errors)):
            if not chain:
                continue
            symptom = symptom_of_error(chain[0])
            message = symptom.message or ""
            if len(message.split(" ")) < _FEWEST_WORDS_OF_A_QUOTATION:
                continue
            passage = self.account.quotes(message)
            if passage and not self._misses_another_file(symptom, run):
                return Criteria(symptom=symptom, origin=passage.source)
        return None

    def _match_by_class(self, shown: list[QuotedFailure], run: Observation) -> Criteria | None:
        """Returns the criteria of a quoted error that shares only its class with the run's.

        A class alone says little, so it counts only if the report has no message for it.
        """
        with_a_message = {
            failure.symptom.raises for failure in self.account.failures if failure.symptom.message
        }
        for failure in shown:
            name = failure.symptom.raises
            if name not in with_a_message and (name in MISTAKES or not is_a_mistake(run)):
                return _criteria_of(failure)
        return None

    def _misses_another_file(self, symptom: Symptom, run: Observation) -> bool:
        """Says whether the run lacks a file or a library that the report never names.

        The words round the name are the same for any file, so they would match by themselves.
        """
        if not (run.exceptions and symptom.message and cues.NOT_FOUND.within(symptom.message)):
            return False
        name = _FILE_NAME.search(message_of(run)[:_CHARACTERS_SEARCHED_FOR_A_FILE])
        return name is not None and not self.account.quotes(name[0])

    def _better_error(self, symptom: Symptom, facts: Facts) -> Observation | None:
        """Returns a later run that raises the error which the report wants, at the same place."""
        statement = self.code.statement_at(facts.run)
        for run in proper_errors(facts.later):
            if self.code.statement_at(run) is not statement or symptoms.shows(run, symptom):
                continue
            if self.is_wanted(run) or self._has_the_class_wanted(run, facts.run):
                return run
        return None

    def _has_the_class_wanted(self, run: Observation, buggy: Observation) -> bool:
        name = symptom_of(run).raises
        is_asked_for = any(
            failure.symptom.raises == name and not failure.symptom.message
            for failure in self.account.wanted_failures
        )
        # A run that only printed its error has no class to compare with.
        is_new = bool(buggy.exceptions) and name != symptom_of(buggy).raises
        return is_asked_for and is_new and self.is_related(run)


def _criteria_of(failure: QuotedFailure) -> Criteria:
    return Criteria(symptom=failure.symptom, origin=failure.source)


def _always_tells(handler: ast.ExceptHandler) -> bool:
    """Says whether a clause raises, prints the traceback or uses the error, with no condition."""
    for statement in handler.body:
        is_conditional = any(isinstance(node, ast.If | ast.IfExp) for node in ast.walk(statement))
        tells = (
            isinstance(statement, ast.Raise)
            or handler.name in variables_in(statement)
            or "print_exc" in ast.dump(statement)
        )
        if tells and not is_conditional:
            return True
    return False
