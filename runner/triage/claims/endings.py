"""The simpler claims about how a script ends: `Stated`, `Crash`, `Hang` and `UnquotedFailure`."""

import ast

from msgspec.structs import replace

from runner.domain.observation import Observation
from runner.domain.symptom import Symptom
from runner.intake.needs import needs_shown
from runner.triage.claims import cues
from runner.triage.claims.base import Claim, Criteria, Facts
from runner.triage.claims.code import lines_of, telling_words, words_called_in
from runner.triage.claims.error_claim import (
    ErrorClaim,
    functions_passed_through,
    is_a_mistake,
    is_out_of_date,
    proper_errors,
    symptom_of,
)
from runner.triage.claims.passages import TITLE

_NO_KERNEL = ("NotFoundError", "UnimplementedError", "NotImplementedError", "InternalError")
"""The errors of an operation that cannot be run at all, whatever it is given."""
_MOSTLY_WAITING = 0.3
"""A run that has used the CPU for less than this share of its time is waiting, not working."""


class _CrashClaim(ErrorClaim):
    """A claim whose bug may be a crash, and whose fix may then be a proper error."""

    def error_that_replaces_the_crash(self, facts: Facts) -> Symptom | None:
        """Returns a later release's error, if the crashing statement raises it for a good reason.

        The reason is good if the report asks for that error, or if it is about the same function
        or argument as the crash.
        """
        statement = self.code.statement_at(facts.run)
        subjects = functions_passed_through(facts.run) | _keywords_in(statement)
        for run in proper_errors(facts.later):
            if statement:
                is_at_the_crash = self.code.statement_at(run) is statement
            else:
                # A crash on one of TensorFlow's own threads leaves no line. Equal output then
                # shows that both runs got equally far.
                is_at_the_crash = run.stdout == facts.run.stdout
            is_a_check = symptom_of(run).raises not in _NO_KERNEL and self.is_related(run, subjects)
            if is_at_the_crash and (is_a_check or self.is_wanted(run)):
                return self.as_correct(run, facts.later)
        return None


class Stated(_CrashClaim):
    """The script's own header, or the user, gave the symptom."""

    is_recognisable_anywhere = True

    def find(self, facts: Facts) -> Criteria | None:
        symptom, correct = self.program.header.symptom, self.program.header.correct
        if symptom and symptom.signal and not correct:
            correct = self.error_that_replaces_the_crash(facts)
        return Criteria(symptom=symptom, correct=correct)

    def looked_for(self) -> Criteria | None:
        return Criteria(symptom=self.program.header.symptom, correct=self.program.header.correct)


class Crash(_CrashClaim):
    """The process dies of a signal, and the report names one or says that it crashes."""

    is_recognisable_anywhere = True

    def find(self, facts: Facts) -> Criteria | None:
        signal = _first_signal_in(facts.run)
        # SIGKILL comes from outside, usually for want of memory.
        if signal is None or signal == "SIGKILL":
            return None
        reported = self.looked_for()
        if reported is None:
            return None
        # The run's own signal is the symptom, whichever one the report names.
        correct = self.error_that_replaces_the_crash(facts)
        return Criteria(symptom=Symptom(signal=signal), correct=correct, origin=reported.origin)

    def looked_for(self) -> Criteria | None:
        for signal, cue in cues.SIGNALS.items():
            if passage := self.account.tells_of(cue):
                return Criteria(symptom=Symptom(signal=signal), origin=passage.source)
        passage = self.account.tells_of(cues.CRASHES)
        return Criteria(symptom=None, origin=passage.source) if passage else None


class Hang(Claim):
    """The run meets its time-out, and the report says that it hangs."""

    def find(self, facts: Facts) -> Criteria | None:
        run = facts.run
        if not run.timed_out:
            return None
        # A long training also meets the time-out. A deadlock does so without working.
        is_waiting = run.cpu_seconds < _MOSTLY_WAITING * run.seconds
        return self.looked_for() if is_waiting or self.account.says(cues.ENDLESS) else None

    def looked_for(self) -> Criteria | None:
        passage = self.account.tells_of(cues.HANGS)
        return Criteria(symptom=Symptom(hangs=True), origin=passage.source) if passage else None


class UnquotedFailure(ErrorClaim):
    """The run raises, and the report only says that it fails.

    A script that comes with no report need not say so, if another release runs it to its end.
    """

    def find(self, facts: Facts) -> Criteria | None:
        run, account = facts.run, self.account
        if not run.exceptions or not self._may_be_the_bug(run):
            return None
        symptom = self.located(symptom_of(run), facts)
        if not account.has_prose and _ends_well_elsewhere(facts):
            return Criteria(symptom=symptom, origin="the runs")
        # Any error will do in the reporter's own set-up. Elsewhere it must fit the title, and so
        # must a name that a module lacks, which is usually a mistake of the script's.
        must_be_related = facts.is_guess or _lacks_a_name_in_a_module(run, symptom)
        if is_a_mistake(run) or (must_be_related and not self.is_related(run)):
            return None
        if symptom.raises == "AssertionError" and (origin := account.says(cues.IS_WRONG)):
            # It is the script's own check, whose message holds values that vary between releases.
            return Criteria(symptom=replace(symptom, message=None), origin=origin, is_assumed=True)
        origin = self._where_it_is_said_to_fail(run)
        if origin and self._is_raised_by_the_call_in_question(run):
            return Criteria(symptom=symptom, origin=origin, is_assumed=True)
        return None

    def _where_it_is_said_to_fail(self, run: Observation) -> str:
        """Returns where the report says so of its script, and not of a control that should fail."""
        if cues.FAILS.within(self.account.title):
            return TITLE
        passage = self.account.tells_of(cues.FAILS)
        return passage.source if passage and not self._has_a_twin_that_passes(run) else ""

    def _has_a_twin_that_passes(self, run: Observation) -> bool:
        """Says whether the script has called the title's function before, with no error."""
        line = self.code.line_at(run)
        before = [one for one in self.code.statements if lines_of(one)[-1] < line]
        return bool(words_called_in(before) & self._subjects_called_at(line))

    def _subjects_called_at(self, line: int) -> set[str]:
        """Returns those of the title's functions that the statement at a line calls."""
        statements = [one for one in self.code.statements if line in lines_of(one)]
        return words_called_in(statements) & self.subjects

    def _is_raised_by_the_call_in_question(self, run: Observation) -> bool:
        """Says whether the error fits the title, or a library raised it at the main call."""
        if self.is_related(run):
            return True
        if not functions_passed_through(run) and "site-packages" not in run.traceback:
            return False
        line = self.code.line_at(run)
        if self._subjects_called_at(line):
            return True
        rest = [one for one in self.code.statements if one.lineno > line]
        # If a call that the title names is still to come, the script failed on its way there.
        return not words_called_in(rest) & self.subjects

    def _may_be_the_bug(self, run: Observation) -> bool:
        """Says whether nothing points to another cause of the error, or to another bug."""
        if needs_shown(run) or self.program.cut_short:
            return False
        if self.code.is_said_to_work(self.code.statement_at(run)):
            return False
        # A report that shows a fatal signal, like one that misses an error, wants a clean error.
        wants_an_error = self.account.names_a_signal or self.title_misses_an_error()
        return not wants_an_error and not self.account.failures


def _keywords_in(statement: ast.stmt | None) -> set[str]:
    """Returns the telling words of the keyword arguments in a statement."""
    nodes = ast.walk(statement) if statement else ()
    return telling_words(
        " ".join(node.arg or "" for node in nodes if isinstance(node, ast.keyword))
    )


def _first_signal_in(run: Observation) -> str | None:
    """Returns the signal that ended the run, or else one that ended a child process of it."""
    for signal in (run.signal, *(error.signal for error in run.side_errors)):
        if signal:
            return signal
    return None


def _ends_well_elsewhere(facts: Facts) -> bool:
    others = list(facts.earlier)
    # A script that uses a name which came later has no bug on the releases before that.
    if not is_out_of_date(facts.run):
        others += facts.later
    return any(run.ran_to_end for run in others)


def _lacks_a_name_in_a_module(run: Observation, symptom: Symptom) -> bool:
    return symptom.raises == "AttributeError" and run.exceptions[0].message.startswith("module ")
