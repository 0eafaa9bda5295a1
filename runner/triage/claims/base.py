"""The runs that a report's claims are held against, and what a claim finds in them."""

import ast
import re
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from runner.domain.axes import Mode
from runner.domain.observation import Observation
from runner.domain.symptom import Symptom
from runner.intake.candidates import Program
from runner.intake.logs import Failure
from runner.judge import errors
from runner.judge.printed_values import PrintedLine, is_not_finite, printed_lines
from runner.system.syntax import parse_python
from runner.triage.claims import cues
from runner.triage.claims.account import Account

_MOST_LINES = 300
_LONGEST_LINE = 3000
_SUMMARY = re.compile(r'^\s*Model: ".*?Non-trainable params:[^\n]*', re.DOTALL | re.MULTILINE)
_PROGRESS = re.compile(r"Epoch \d+/|\d+/(?:\d+|Unknown) |Train on \d|.*\d\.\d+\.\d")
"""With lines that print a version, which differ between any two releases."""


class Trial(Struct, frozen=True, kw_only=True):
    """What one program did where the bug is looked for, and on the releases that it is compared with."""

    seen: Observation
    again: Observation | None = None
    """A second run in the same place, which tells what the script prints by chance."""
    later: tuple[Observation, ...] = ()
    earlier: tuple[Observation, ...] = ()
    """Like `later`, the newest first."""
    is_guess: bool = False
    """The reporter is not known to have had this release, so what merely happens there need not be the bug."""


class Finding(Struct, frozen=True, kw_only=True):
    """A claim in the terms of a case's header, by which every release is then judged."""

    symptom: Symptom | None
    correct: Symptom | None = None
    origin: str = ""
    """Where the report speaks of it."""
    mode: Mode = Mode.AS_WRITTEN
    is_assumed: bool = False
    """The report quotes no error, so the failure in its set-up is taken to be the bug."""


class Claim:
    """One way in which a report may be saying that its program goes wrong.

    A claim starts from what the runs did, and asks whether the report speaks of that.
    """

    is_known_anywhere = False
    """Whether the report describes it well enough to be recognised on a release that the reporter did not have."""

    def __init__(self, account: Account, program: Program) -> None:
        self.account = account
        self.program = program

    def find(self, trial: Trial) -> Finding | None:
        """The symptom that the trial shows and the report speaks of. It has a `correct` only if a run bore that out."""
        raise NotImplementedError

    def looked_for(self) -> Finding | None:
        """What the report's words alone say, where they are exact enough for a clean run to mean "not seen"."""
        return None

    def rewritten(self, trial: Trial) -> Program | None:
        """The program to try next, if the script's own handling of errors may hide the bug."""
        return None

    @property
    def is_raised_here(self) -> bool:
        """Whether the report has a traceback that quotes a line of this program."""
        return any(map(self.quotes_the_program, self.account.failures))

    @property
    def is_about_output(self) -> bool:
        """Where a report is about an error, a leak or a slowdown, the values that it shows are not the wrong ones."""
        account, title = self.account, self.account.title
        if cues.LEAKS.within(title) or cues.SLOWER.within(title):
            return False
        if not (account.failures or account.names_a_signal):
            return True
        is_titled_so = cues.IS_WRONG.within(title) or cues.ABOUT_VALUES.within(title) or not title
        return is_titled_so and not self.is_raised_here and not cues.FAILS.within(title)

    def quotes_the_program(self, failure: Failure) -> bool:
        return any(line.strip() in failure.quoted for line in self.program.script.split("\n"))

    @cached_property
    def statements(self) -> list[ast.stmt]:
        tree = parse_python(self.program.script)
        return tree.body if tree else []

    def line_at(self, run: Observation) -> int:
        """The line of the program, outside any function, at which the run raised or crashed. 0 if it is not known."""
        lines = errors.script_lines(run)
        # The log of a crash has the innermost frame first, and a traceback has it last.
        return lines[0 if run.exceptions else -1] - self.program.lines_above if lines else 0

    def statement_at(self, run: Observation) -> ast.stmt | None:
        """The smallest statement round that line. Pythons disagree on the line within a statement."""
        line = self.line_at(run)
        nodes = (
            node for top in self.statements for node in ast.walk(top) if isinstance(node, ast.stmt)
        )
        return max(
            (node for node in nodes if line in lines_of(node)),
            key=lambda node: node.lineno,
            default=None,
        )

    def text_of(self, statement: ast.stmt | None) -> str | None:
        lines = self.program.script.split("\n")
        return (
            "\n".join(lines[number - 1].strip() for number in lines_of(statement))
            if statement
            else None
        )


def lines_of(statement: ast.stmt) -> range:
    return range(statement.lineno, (statement.end_lineno or statement.lineno) + 1)


def own_output(run: Observation) -> list[PrintedLine]:
    """What the script printed, less Keras's summaries and progress, timings and versions. `tf.print` is included."""
    stderr = "\n".join(line for line in errors.own_lines(run.stderr) if line not in run.quoted)
    lines = printed_lines(_SUMMARY.sub("", run.stdout))
    lines += [line for line in printed_lines(stderr) if line.values and len(line.words) <= 3]
    return [line for line in lines if _is_telling(line)][-_MOST_LINES:]


def as_shown(line: PrintedLine, output: list[PrintedLine]) -> str:
    """A line as an entry of `shows`. It is repeated as often as it matches, so that it has gone when one match has."""
    return "\n".join(one.text for one in output if line.is_shown_by(one)) or line.text


def without_words(figure: PrintedLine) -> PrintedLine:
    return replace(figure, words=())


def _is_telling(line: PrintedLine) -> bool:
    if any(map(is_not_finite, line.values)):
        return True
    is_noise = _PROGRESS.match(line.text) or cues.TIMING_LABEL.within(" ".join(line.words))
    return (
        not is_noise
        and len(line.text) <= _LONGEST_LINE
        and bool(line.values or line.words or line.shapes)
    )
