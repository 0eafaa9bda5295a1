"""The interface of a claim: it is given `Facts`, and returns `Criteria`."""

from msgspec import Struct

from runner.domain.axes import Mode
from runner.domain.observation import Observation
from runner.domain.symptom import Symptom
from runner.intake.candidates import Program
from runner.intake.logs import QuotedFailure
from runner.triage.claims import cues
from runner.triage.claims.account import Account
from runner.triage.claims.code import Code


class Facts(Struct, frozen=True, kw_only=True):
    """What one program did where the bug is looked for, and on the releases beside that one."""

    run: Observation
    """The run in which the bug is looked for, usually in the reporter's set-up."""
    second_run: Observation | None = None
    """Another run in the same cell, which shows what the script prints by chance."""
    later: tuple[Observation, ...] = ()
    earlier: tuple[Observation, ...] = ()
    """The runs on later releases, and on earlier ones. Both have the newest first."""
    is_guess: bool = False
    """Whether the reporter may have had another release. Not all that goes wrong is then theirs."""


class Criteria(Struct, frozen=True, kw_only=True):
    """A claim in the terms of a case's header, by which every release is then judged."""

    symptom: Symptom | None
    correct: Symptom | None = None
    origin: str = ""
    """Where the report speaks of it, such as "the title"."""
    mode: Mode = Mode.AS_WRITTEN
    """The mode in which the symptom shows."""
    is_assumed: bool = False
    """Whether the report quotes no error, so that the failure in its set-up is taken as the bug."""


class Claim:
    """One way in which a report may be saying that its program goes wrong."""

    is_recognisable_anywhere = False
    """Whether the report's words are exact enough to find it on a release that is not theirs."""

    def __init__(self, account: Account, program: Program) -> None:
        self.account = account
        self.program = program
        self.code = Code(program)

    def find(self, facts: Facts) -> Criteria | None:
        """Returns the symptom that the run shows and the report speaks of, if there is one.

        The criteria have a `correct` only if one of the other runs has shown that behaviour.
        """
        raise NotImplementedError

    def looked_for(self) -> Criteria | None:
        """Returns what the words alone say, if that is exact enough for an answer of "not seen"."""
        return None

    def rewritten(self, facts: Facts) -> Program | None:
        """Returns the program to try next, if the script's handling of errors may hide the bug."""
        return None

    def is_about_output(self) -> bool:
        """Says whether the values in the report may be the wrong ones.

        A report about an error, a leak or a slowdown often shows values too, which are right.
        """
        account, title = self.account, self.account.title
        if cues.LEAKS.within(title) or cues.SLOWER.within(title):
            return False
        if not account.failures and not account.names_a_signal:
            return True
        if self.has_own_traceback() or cues.FAILS.within(title):
            return False
        return not title or cues.IS_WRONG.within(title) or cues.ABOUT_VALUES.within(title)

    def has_own_traceback(self) -> bool:
        """Says whether the report has a traceback that quotes a line of this program."""
        return any(self.quotes_the_program(failure) for failure in self.account.failures)

    def quotes_the_program(self, failure: QuotedFailure) -> bool:
        return any(line.strip() in failure.quoted for line in self.code.lines)
