"""`MissingError`: the script runs to its end, where the report wants an error."""

import ast
from functools import cached_property
from itertools import dropwhile, takewhile

from runner.domain.observation import Observation
from runner.domain.symptom import Symptom
from runner.intake.candidates import Program
from runner.judge import errors, symptoms
from runner.triage.claims import cues
from runner.triage.claims.base import Criteria, Facts
from runner.triage.claims.code import lines_of, telling_words, variables_in, words_called_in
from runner.triage.claims.error_claim import ErrorClaim, proper_errors
from runner.triage.claims.passages import TITLE
from runner.triage.claims.printing import MOST_LINES_IN_A_SYMPTOM, own_output

_START_OF_A_MESSAGE = 24
"""So many characters of an error's message are enough to know a line that prints it."""


class MissingError(ErrorClaim):
    """The run ends well, and the report says that it should not."""

    def find(self, facts: Facts) -> Criteria | None:
        origin = self._where_it_says_so() if facts.run.ran_to_end else ""
        symptom = _symptom_of_ending_well(facts.run) if origin else None
        if symptom is None:
            return None
        for run in proper_errors(facts.later):
            if self._is_the_missing_error(run):
                correct = self.as_correct(run, facts.later)
                return Criteria(symptom=symptom, correct=correct, origin=origin)
        if facts.is_guess:
            return None  # That a script ends well on some release shows nothing by itself.
        # "It should raise or work" is answered by other output too. `WrongValues` judges that.
        if origin != TITLE and _newest_prints_otherwise(facts):
            return None
        return Criteria(symptom=symptom, origin=origin)

    def rewritten(self, facts: Facts) -> Program | None:
        """Comments out a call that rightly raises, and so keeps its twin from being reached.

        Such reports often make the same call twice: once where it is checked, and once where not.
        """
        raising = self._rightly_raising_statement(facts.run)
        if raising is None:
            return None
        dropped = [raising, *self._statements_that_need(raising)]
        kept = [statement for statement in self.code.statements if statement not in dropped]
        has_a_twin = not words_called_in([raising]).isdisjoint(words_called_in(kept))
        if not has_a_twin:
            return None
        lines = list(self.code.lines)
        for number in {number for statement in dropped for number in lines_of(statement)}:
            lines[number - 1] = f"# {lines[number - 1]}"
        note = (
            f"commented out line {raising.lineno}, "
            "which raises the error that the report calls right"
        )
        return self.code.edited(lines, note)

    def _where_it_says_so(self) -> str:
        """Returns where the report says that an error is missing, or else an empty text."""
        account = self.account
        if self.title_misses_an_error():
            return TITLE
        # "It should not raise" has the same words, so the body counts only if nothing fails.
        is_about_a_failure = bool(account.failures) and cues.FAILS.within(account.title)
        if is_about_a_failure or self.has_own_traceback() or account.tells_of(cues.CRASHES):
            return ""
        return account.says(cues.NO_ERROR)

    def _rightly_raising_statement(self, run: Observation) -> ast.stmt | None:
        """Returns the simple statement at which the run raises an error that the report names."""
        if not self.title_misses_an_error():
            return None
        if not any(symptoms.shows(run, error.symptom) for error in self.account.errors):
            return None
        line = self.code.line_at(run)
        for statement in self.code.statements:
            if line in lines_of(statement):
                return statement if isinstance(statement, ast.Expr | ast.Assign) else None
        return None

    def _statements_that_need(self, assignment: ast.stmt) -> list[ast.stmt]:
        """Returns the later statements that use a variable which this one sets."""
        assigned = {
            node.id
            for node in ast.walk(assignment)
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
        }
        return [
            statement
            for statement in self.code.statements
            if statement.lineno > assignment.lineno and assigned & variables_in(statement)
        ]

    def _is_the_missing_error(self, run: Observation) -> bool:
        """Says whether a later release's error is the one that the report asks for."""
        calls = self._calls_in_question()
        if len(calls) > 1:
            return False  # The first to raise ends the run, and the rest may still pass in silence.
        quoted = [error.symptom for error in self.account.errors]
        with_a_message = [symptom for symptom in quoted if symptom.message]
        if self.is_wanted(run) or any(symptoms.shows(run, symptom) for symptom in with_a_message):
            return True
        classes = [Symptom(raises=symptom.raises) for symptom in quoted if symptom.raises]
        if classes and not any(symptoms.shows(run, symptom) for symptom in classes):
            return False
        if not calls:
            # The title names no call, so the one in question is the script's last.
            calls = [top for top in self.code.statements if words_called_in([top])][-1:]
        has_got_there = all(call.lineno <= self.code.line_at(run) for call in calls)
        return has_got_there and self.is_related(run)

    def _calls_in_question(self) -> list[ast.stmt]:
        """Returns the statements that call what the title blames, less any said to be right."""
        return [
            statement
            for statement in self.code.statements
            if not isinstance(statement, ast.FunctionDef | ast.ClassDef)
            and words_called_in([statement]) & self._blamed_subjects
            and not self.code.is_said_to_work(statement)
        ]

    @cached_property
    def _blamed_subjects(self) -> set[str]:
        """The subjects with which the title begins, as in "tile and pad accept a negative range".

        A title names the functions at fault first, and then what they were given.
        """
        words = []
        for word in self.account.title.split():
            words += sorted(telling_words(word)) or [word]
        from_the_first = dropwhile(lambda word: word not in self.subjects, words)
        in_the_list = self.subjects | {"and", "or"}
        return set(takewhile(lambda word: word in in_the_list, from_the_first))


def _symptom_of_ending_well(run: Observation) -> Symptom | None:
    """Returns the symptom of a run that raised nothing, or None if nothing would tell a fix.

    A script that catches its errors ends well either way. Its symptom then includes the values
    that it printed where it got no error.
    """
    if not run.side_errors:
        return Symptom(completes=True)
    signs_of_an_error = []
    for side_error in run.side_errors:
        for error in side_error.exceptions:
            signs_of_an_error += [error.name, errors.folded(error.message)[:_START_OF_A_MESSAGE]]
    lines = [
        line.text
        for line in own_output(run)
        if line.values and not any(sign and sign in line.text for sign in signs_of_an_error)
    ]
    if not lines:
        return None
    return Symptom(completes=True, shows=tuple(lines[-MOST_LINES_IN_A_SYMPTOM:]))


def _newest_prints_otherwise(facts: Facts) -> bool:
    if not facts.later:
        return False
    newest = facts.later[0]
    return newest.ran_to_end and own_output(newest) != own_output(facts.run)
