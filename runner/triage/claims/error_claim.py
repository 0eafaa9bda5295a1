"""What the claims about errors share: telling whether an error has to do with the report."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property

from msgspec.structs import replace

from runner.domain.observation import Observation, Raised
from runner.domain.symptom import Symptom
from runner.intake.needs import needs_shown
from runner.judge import errors, symptoms
from runner.judge.failure import Ending, Failure
from runner.triage.claims import cues
from runner.triage.claims.base import Claim, Facts
from runner.triage.claims.code import lines_of, telling_words, words_called_in

MISTAKES = (
    "NameError",
    "ImportError",
    "ModuleNotFoundError",
    "SyntaxError",
    "IndentationError",
    "EOFError",
)
"""The errors of a script that is incomplete, or that was pasted badly."""
_LIBRARY_FRAME = re.compile(
    r'File "(?!<harness>)[^"\n]*/(?P<module>\w+)\.py", line \d+,? in (?P<function>\w+)'
)
"""A frame of a traceback, or of a crash's stack, whose path has a folder. The script's has none."""


class ErrorClaim(Claim):
    """A claim that must judge whether an error is about the report's subject."""

    @cached_property
    def subjects(self) -> set[str]:
        """The functions and classes that the script calls and the title names."""
        return words_called_in(self.code.statements) & telling_words(self.account.title)

    def is_related(self, run: Observation, more_subjects: Iterable[str] = ()) -> bool:
        """Says whether the run's error comes from one of the subjects, or speaks of the title."""
        subjects = self.subjects.union(more_subjects)
        if functions_passed_through(run) & subjects or _modules_passed_through(run) & self.subjects:
            return True
        words = telling_words(message_of(run))
        return bool(words & (subjects | telling_words(self.account.title)))

    def is_wanted(self, run: Observation) -> bool:
        """Says whether the report quotes the run's error as the right one."""
        message = symptom_of(run).message
        if message and " " in message and self.account.quotes(message, as_wanted=True):
            return True
        return any(
            failure.symptom.message and symptoms.shows(run, failure.symptom)
            for failure in self.account.wanted_failures
        )

    def as_correct(self, right: Observation, later: Sequence[Observation]) -> Symptom:
        """Returns the error of a run that is right, as the `correct` of a header.

        The message is left out, since releases reword it, unless an unrelated error of another run
        would then pass for this one.
        """
        error = symptom_of(right)
        correct = Symptom(raises=error.raises, at=self.code.text_of(self.code.statement_at(right)))
        for run in later:
            if run is right or not symptoms.shows(run, correct):
                continue
            if not (run.exceptions and (self.is_related(run) or self.is_wanted(run))):
                return replace(correct, message=error.message)
        return correct

    def located(self, symptom: Symptom, facts: Facts) -> Symptom:
        """Ties the symptom to its statement, if a later release raises it further down.

        Scripts often end with a counter-example, which raises the same error once the bug is fixed.
        """
        statement = self.code.statement_at(facts.run)
        if statement is None:
            return symptom
        for run in facts.later:
            if symptoms.shows(run, symptom) and self.code.line_at(run) > lines_of(statement)[-1]:
                return replace(symptom, at=self.code.text_of(statement))
        return symptom

    def title_misses_an_error(self) -> bool:
        """Says whether the title complains that no error is raised."""
        title = self.account.title
        if cues.NO_ERROR.within(title):
            return True
        accepts_the_invalid = cues.INVALID.within(title) and cues.SUCCEEDS.within(title)
        is_hinted = cues.NO_ERROR_IN_TITLE.within(title) or accepts_the_invalid
        return is_hinted and not cues.OTHER_COMPLAINT.within(title)


def symptom_of(run: Observation) -> Symptom:
    """Returns the error that a run raised, in words that are likely to hold on other releases."""
    return symptom_of_error(run.exceptions[0])


def symptom_of_error(error: Raised) -> Symptom:
    return Failure(ending=Ending.RAISED, exceptions=(error,)).symptom() or Symptom()


def message_of(run: Observation) -> str:
    """Returns the message of the error that a run raised, without what TensorFlow wraps it in."""
    return errors.essence(errors.innermost(run.exceptions[0]).message)


def is_a_mistake(run: Observation) -> bool:
    """Says whether a run failed for lack of something, and so before it could show any bug."""
    if needs_shown(run):
        return True
    return bool(run.exceptions) and symptom_of(run).raises in MISTAKES


def is_out_of_date(run: Observation) -> bool:
    """Says whether a run failed by a mistake, or on a name or argument that its release lacks."""
    if is_a_mistake(run):
        return True
    return bool(run.exceptions) and cues.API_MOVED.within(errors.essence(run.exceptions[0].message))


def proper_errors(runs: Iterable[Observation]) -> list[Observation]:
    """Returns the runs that raised an error which could be a library's deliberate check."""
    return [run for run in runs if run.exceptions and not run.signal and not is_out_of_date(run)]


def functions_passed_through(run: Observation) -> set[str]:
    """Returns the telling words of the libraries' functions in a run's traceback."""
    frames = _LIBRARY_FRAME.finditer(run.traceback)
    return telling_words(" ".join(frame["function"] for frame in frames))


def _modules_passed_through(run: Observation) -> set[str]:
    frames = _LIBRARY_FRAME.finditer(run.traceback)
    return telling_words(" ".join(frame["module"] for frame in frames))
