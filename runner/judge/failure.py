"""Describes how a run failed, in one form whether it raised, crashed, hung or exited.

- `failure_in` makes a `Failure` from a run, and `failure_behind` from a stored result.
- `Ending` says which kind of failure it is.
- A `Frame` is one line of the user's code on the way to the failure.
"""

import ast
import re
from collections.abc import Collection, Mapping
from enum import Enum, auto
from typing import NamedTuple

from msgspec import Struct

from runner.domain.case import Role
from runner.domain.observation import Observation, Raised, SideError
from runner.domain.result import Result, Verdict
from runner.domain.symptom import Symptom
from runner.judge import errors
from runner.system.syntax import parse_python

# The user's files have relative paths. The paths of an environment and of the harness begin with a
# name in angle brackets, and the files that we add to a run lie in `.tfmatrix/`.
USERS_FILE = r'(?![</~]|\.tfmatrix/)([^"\n]+\.py)'
_USERS_FRAME = re.compile(rf'File "{USERS_FILE}", line (\d+)')

_LINES_SEARCHED_FOR_A_MESSAGE = 40
_CALLS_THAT_CHECK = frozenset(
    ("abort", "check_numerics", "exit", "_exit", "fail", "kill", "quit", "raise_signal")
)
"""Functions that a script calls in order to fail. So is any whose name begins with "assert"."""


class Ending(Enum):
    RAISED = auto()
    """An exception was not caught. The process may have crashed or hung afterwards."""
    TIMED_OUT = auto()
    CRASHED = auto()
    """A signal ended the process."""
    EXITED = auto()
    """The script ended itself with a status other than 0."""
    SIDE_ERROR = auto()
    """It ran to its end, but showed an error on the way, such as one that it caught."""


class Frame(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Failure(Struct, frozen=True, kw_only=True):
    """How one run failed."""

    ending: Ending
    exceptions: tuple[Raised, ...] = ()
    """The exception, then its causes. For a `SIDE_ERROR`, they are those of that error."""
    signal: str | None = None
    timed_out: bool = False
    frames: tuple[Frame, ...] = ()
    """The frames in the user's own files. The outermost comes first, for every kind of ending."""

    @property
    def error(self) -> Raised | None:
        """The exception that was first raised, without AutoGraph's or `py_function`'s wrapping."""
        return errors.innermost(self.exceptions[0]) if self.exceptions else None

    @property
    def innermost_frame(self) -> Frame | None:
        return self.frames[-1] if self.frames else None

    @property
    def script_lines(self) -> list[int]:
        """The lines of those frames that are in the script itself, outermost first."""
        return [frame.line for frame in self.frames if frame.file == self.frames[0].file]

    def symptom(self, *, with_message: bool = True) -> Symptom | None:
        """Returns a symptom that this failure shows, and is likely to show on other releases too.

        Returns None for an ending that no symptom can name, such as an exit status.
        """
        if self.error:
            message = None
            if with_message:
                lines = errors.lines_without_frames(self.error.message)
                message = errors.stable_piece(lines[:_LINES_SEARCHED_FOR_A_MESSAGE])
            return Symptom(raises=self.error.name, message=message)
        if self.signal or self.timed_out:
            return Symptom(signal=self.signal, hangs=self.timed_out)
        return None

    def ends_in_own_check(self, sources: Mapping[str, str | bytes]) -> bool:
        """Says whether the user's code failed on purpose, as by `assert`, `raise` or `sys.exit(1)`.

        Such a failure is the echo of a wrong value, and not the bug itself. `sources` has the text
        of each of the user's files by its name. Frames in other files are passed over.
        """
        if any(link.name == "AssertionError" for link in self.exceptions):
            return True
        known_frames = [frame for frame in self.frames if frame.file in sources]
        if not known_frames:
            return False
        file, line = known_frames[-1]
        return any(map(_is_a_check, _simple_statements_at(sources[file], line)))


def failure_in(run: Observation, handled: Collection[str] = ()) -> Failure | None:
    """Returns how a run failed, or None if it ran to its end and showed no error.

    `handled` lists the places of side errors that do not count, such as "caught".
    """
    if run.exceptions:
        ending = Ending.RAISED
    elif run.timed_out:
        ending = Ending.TIMED_OUT
    elif run.signal:
        ending = Ending.CRASHED
    elif run.exit_code:
        ending = Ending.EXITED
    else:
        shown = [error for error in shown_errors(run) if error.place not in handled]
        return failure_of_side_error(shown[0]) if shown else None
    frames = frames_in(run.traceback)
    if ending in (Ending.TIMED_OUT, Ending.CRASHED):
        frames = frames[::-1]  # faulthandler wrote this stack, and it lists the innermost first.
    return Failure(
        ending=ending,
        exceptions=run.exceptions,
        signal=run.signal,
        timed_out=run.timed_out,
        frames=frames,
    )


def failure_of_side_error(error: SideError) -> Failure:
    return Failure(
        ending=Ending.SIDE_ERROR,
        exceptions=error.exceptions,
        signal=error.signal,
        frames=frames_in(error.traceback),
    )


def failure_behind(result: Result) -> Failure | None:
    """Returns the failure of the run that a result keeps, less errors that its verdict ignored."""
    if result.observation is None:
        return None
    looks_for_errors = result.verdict is not Verdict.COMPLETED and result.measurement is None
    handled = handled_places(result.script, looks_for_errors=looks_for_errors)
    return failure_in(result.observation, handled)


def fatal_failure_in(run: Observation | None) -> Failure | None:
    """Returns the failure that ended a run. Errors that the run survived do not count."""
    failure = failure_in(run) if run else None
    return None if failure is None or failure.ending is Ending.SIDE_ERROR else failure


def is_same_ending(run: Observation | None, other: Observation | None) -> bool:
    """Says whether both runs reached their end, or both failed in the same way.

    The same way is the same class of exception, the same signal, a time-out or an exit status.
    Messages and lines may differ, so it holds across releases and across edits of a script.
    A run that never took place ends like no other.
    """
    if run is None or other is None:
        return False
    return _way_of_ending(run) == _way_of_ending(other)


def handled_places(script: Role, *, looks_for_errors: bool) -> tuple[str, ...]:
    """Returns the places of the side errors that are no failure of a script.

    Where nothing is looked for, an error that the script caught and printed is only output. A
    workaround may always print an error and then go another way.
    """
    if not looks_for_errors:
        return ("caught", "recovered")
    return ("recovered",) if script is Role.WORKAROUND else ()


def shown_errors(run: Observation) -> list[SideError]:
    """Returns the errors that a run survived, less those of a library's own clearing up."""
    return [error for error in run.side_errors if not error.in_library]


def frames_in(traceback: str) -> tuple[Frame, ...]:
    """Returns the frames of the user's own files, in the order in which the text has them."""
    return tuple(Frame(file, int(line)) for file, line in _USERS_FRAME.findall(traceback))


def _way_of_ending(run: Observation) -> tuple[object, ...]:
    failure = fatal_failure_in(run)
    if failure is None:
        return ()
    exception_class = failure.exceptions[0].name if failure.exceptions else None
    return failure.ending, exception_class, failure.signal, failure.timed_out


def _simple_statements_at(source: str | bytes, line: int) -> list[ast.stmt]:
    """Returns the statements that cover a line and hold no others.

    Pythons disagree on which line of a long statement a frame names, so the text of that one line
    would not do.
    """
    tree = parse_python(source)
    if tree is None:
        return []
    statements = []
    for node in ast.walk(tree):
        is_compound = hasattr(node, "body") or isinstance(node, ast.Match)
        if not isinstance(node, ast.stmt) or is_compound:
            continue
        if node.lineno <= line <= (node.end_lineno or node.lineno):
            statements.append(node)
    return statements


def _is_a_check(statement: ast.stmt) -> bool:
    for node in ast.walk(statement):
        match node:
            case ast.Raise() | ast.Assert():
                return True
            case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
                if name in _CALLS_THAT_CHECK or name.lower().startswith("assert"):
                    return True
    return False
