"""Puts the way in which a run ended on one line.

- A signature is for comparing. It drops what differs between releases and machines, and is stored
  with each result. For a run that did not fail, it is a digest of the output.
- A quote is for people, and keeps the error's own words.

Nothing may read the kind of ending from either text. `judge.failure` says what it was.
"""

import re

from runner.domain.observation import Observation, Raised, SideError
from runner.domain.result import Cause, Result, Verdict
from runner.domain.tensorflow_log import log_start
from runner.judge import errors
from runner.judge.failure import (
    USERS_FILE,
    Ending,
    Failure,
    Frame,
    failure_behind,
    failure_in,
    frames_in,
    shown_errors,
)
from runner.system.files import digest
from runner.system.text import without_colour

_LONGEST_SIGNATURE = 160
_LONGEST_LAST_LINE = 120
_LONGEST_SEARCHED_MESSAGE = 400
_PLACE_NAMES = {
    "caught": "caught and printed",
    "recovered": "caught and printed",
    "thread": "in a thread",
    "child": "in a child process",
    "test": "in a test",
    "exit": "at exit",
    "finalizer": "in a finalizer",
}
# What C++ code says as it aborts: a line of TensorFlow's log at level F, or the runtime's
# note on an exception that nothing caught.
_FATAL_LOG = re.compile(
    rf"^{log_start('F')}[^\]\n]*\] (.*)|^(terminate called .*(?:\n +what\(\).*)?)",
    re.MULTILINE,
)
# What TensorFlow puts round an operation's message: "{{function_node ...}}" in front of it, and
# "[[node ...]]", "[Op:__inference_...]" or an empty "name:" behind it.
_NODE_NOTES = re.compile(
    r"^\{\{function_node [^}]*\}\} ?"
    r"|(?: \[\[[^\]]{0,500}\]\]| \[Op:__inference_[^\]]{0,300}\]){1,9}$"
    r"|(?<=\]) name:$"
)
# A frame as AutoGraph wrote it into a message up to TensorFlow 2.6: "    train.py:12 step  *".
_OLD_AUTOGRAPH_FRAME = re.compile(rf"^ *(?! ){USERS_FILE}:(\d+) ", re.MULTILINE)
# Keras's progress bar, as "3/10 [==>...]", "3/10 ━━━" or "10/10 - 2s". It is looser than
# `KERAS_BAR`, and stored signatures depend on it.
_PROGRESS_BAR = re.compile(r"\d+/\d+ (\[[=>.]+\]|━+|- \d+s)")


def signature(run: Observation, stderr_counts: bool = False) -> str:
    """Returns a line that is the same for one failure everywhere, and differs between failures.

    For a run that did not fail it is a digest of standard output, and with `stderr_counts` also of
    the script's own lines on standard error.
    """
    failure = failure_in(run)
    if failure is None:
        return _output_signature(run, stderr_counts)
    match failure.ending:
        case Ending.RAISED:
            raised = _exception_signature(run.exceptions[0], run.traceback)
            return f"{raised}, then {run.signal}" if run.signal else raised
        case Ending.TIMED_OUT:
            return "no end within the time-out"
        case Ending.CRASHED:
            return _shortened(_crash_signature(run, failure))
        case Ending.EXITED:
            return _shortened(_exit_signature(run, failure))
        case Ending.SIDE_ERROR:
            return _side_error_signature(shown_errors(run)[0])


def failure_signature(result: Result) -> str:
    """Returns a result's signature if it describes a failure, and so can be shown to people."""
    if result.observation is None:
        is_failure = result.verdict not in (Verdict.COMPLETED, Verdict.NOT_REPRODUCED)
    else:
        # A test can fail in a process that ends well.
        is_failure = result.cause is Cause.FAILED or failure_behind(result) is not None
    return result.signature if is_failure else ""


def quote(run: Observation) -> str:
    """Returns how a run failed, on one line and in the error's own words.

    It is empty if the run did not fail, or if only the end of its message was kept.
    """
    failure = failure_in(run)
    if failure is None:
        return ""
    if failure.ending is Ending.RAISED:
        return "" if run.message_lacks_start else _quote_exception(run.exceptions[0])
    if failure.ending is Ending.CRASHED and (fatal_message := _fatal_message(run)):
        return f"{run.signal}: {errors.folded(fatal_message)}"
    if failure.ending is Ending.SIDE_ERROR and failure.exceptions:
        place = _PLACE_NAMES[shown_errors(run)[0].place]
        return f"{_quote_exception(failure.exceptions[0])} ({place})"
    if failure.ending is Ending.EXITED and not shown_errors(run):
        lines = errors.own_lines(run.stderr) or run.stdout.strip().splitlines()
        status = f"exit status {run.exit_code}"
        return f"{status}: {errors.folded(lines[-1])}" if lines else status
    return signature(run)


def search_texts(result: Result) -> list[str]:
    """Returns the texts by which someone who has met a result's failure may look it up."""
    texts = []
    if _signature_has_a_message(result):
        texts.append(_uncut_words(result.signature))
    if result.observation and result.observation.exceptions:
        raised = result.observation.exceptions[0]
        texts.append(f"{raised.name}: {errors.essence(raised.message)[:_LONGEST_SEARCHED_MESSAGE]}")
    return texts


def printing(run: Observation) -> str:
    """Returns a phrase that quotes the last line of a run's output."""
    last_line = errors.folded(run.stdout.strip().rpartition("\n")[2])[:_LONGEST_LAST_LINE]
    return f'printing "{last_line}"' if last_line else "printing nothing"


def _signature_has_a_message(result: Result) -> bool:
    """Says whether the signature quotes an error, rather than giving a line or an exit status."""
    failure = failure_behind(result)
    if failure is None or result.observation is None:
        return bool(failure_signature(result))
    if failure.ending in (Ending.TIMED_OUT, Ending.EXITED):
        return False
    run = result.observation
    if failure.error:
        has_message = bool(errors.normalised(errors.essence(failure.error.message)))
    else:
        has_message = bool(_fatal_message(run))
    # The stored run has only a part of a long message or log. If that part gives another
    # signature than the whole did, the message stood in what was cut.
    return has_message or signature(run) != result.signature


def _uncut_words(stored_signature: str) -> str:
    """Returns a signature's whole words, as far as `_shortened` leaves any signature alone."""
    if len(stored_signature) <= _LONGEST_SIGNATURE:
        return stored_signature
    return stored_signature[:_LONGEST_SIGNATURE].rpartition(" ")[0]


def _quote_exception(outer: Raised) -> str:
    error = errors.innermost(outer)
    message = _NODE_NOTES.sub("", errors.essence(error.message))
    return f"{error.name}: {message}" if message else error.name


def _exception_signature(outer: Raised, traceback: str) -> str:
    error = errors.innermost(outer)
    if message := errors.normalised(errors.essence(error.message)):
        return _shortened(f"{error.name}: {message}")
    # With no message, only the line tells two errors apart. AutoGraph moves it into the message.
    old_frames = _OLD_AUTOGRAPH_FRAME.findall(outer.message)
    frames = tuple(Frame(file, int(line)) for file, line in old_frames)
    frames = frames or frames_in(outer.message) or frames_in(traceback)
    return f"{error.name} at {frames[-1]}" if frames else error.name


def _side_error_signature(error: SideError) -> str:
    place = _PLACE_NAMES[error.place]
    if error.exceptions:
        return f"{_exception_signature(error.exceptions[0], error.traceback)} ({place})"
    return f"{error.signal} ({place})"


def _crash_signature(run: Observation, failure: Failure) -> str:
    if fatal_message := _fatal_message(run):
        return f"{run.signal}: {errors.normalised(fatal_message)}"
    frame = failure.innermost_frame
    return f"{failure.signal} at {frame}" if frame else str(failure.signal)


def _fatal_message(run: Observation) -> str:
    messages = _FATAL_LOG.findall(run.stderr)
    return "".join(messages[-1]) if messages else ""


def _exit_signature(run: Observation, failure: Failure) -> str:
    status = f"exit status {run.exit_code}"
    why = _why_it_exited(run, failure)
    return f"{status}: {why}" if why else status


def _why_it_exited(run: Observation, failure: Failure) -> str:
    """Returns the errors that the script showed, or its last line, or else the line that exits."""
    if shown := shown_errors(run):
        return "; ".join(dict.fromkeys(map(_side_error_signature, shown)))
    lines = errors.own_lines(run.stderr) or _comparable_lines(run.stdout.splitlines())
    if lines:
        return errors.normalised(lines[-1])
    return f"at {failure.innermost_frame}" if failure.frames else ""


def _output_signature(run: Observation, stderr_counts: bool) -> str:
    if run.stdout_digest:
        return f"output {run.stdout_digest[:8]}"
    lines = run.stdout.splitlines()
    if stderr_counts:
        lines += errors.own_lines(run.stderr)
    return f"output {digest(_comparable_lines(lines))[:8]}"


def _comparable_lines(lines: list[str]) -> list[str]:
    """Normalises each line. Progress bars go: they hold timings, and differ between versions."""
    kept = []
    for line in lines:
        plain = without_colour(line).replace("\b", "")
        if plain.strip() and not _PROGRESS_BAR.search(plain):
            kept.append(errors.normalised(plain))
    return kept


def _shortened(text: str) -> str:
    """Cuts a long signature. A digest of the whole keeps those apart that begin alike."""
    if len(text) <= _LONGEST_SIGNATURE:
        return text
    return f"{text[:_LONGEST_SIGNATURE].rstrip()}... ({digest(text)[:6]})"
