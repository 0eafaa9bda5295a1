"""Describes an exception or a signal, and reads from a run's output the errors that no hook sees.

Python prints those of exit handlers and finalizers itself, under a heading of its own. A child that
is a new interpreter has none of our hooks, so its traceback is believed only if a child did fail.
"""

from __future__ import annotations

import builtins
import os
import re
import signal
import traceback
from types import FrameType
from typing import Any

from .hooks import AS_IF_INSTALLED

_MAX_LINKS = 12
_MAX_TEXT = 32 * 1024
_MOST_ERRORS = 20
# What Python prints before an error in an exit handler, a finalizer or a low-level thread.
_HEADING = re.compile(
    r"^(Error in atexit\._run_exitfuncs:|Exception ignored (?:in|on|while)\b.*)\n", re.MULTILINE
)
_FRAMES = r"Traceback \(most recent call last\):\n(?:[ \t].*\n)+"
# The class, and then a message of up to 41 lines, which ends where another traceback begins.
_LAST_LINE = (
    r"([A-Za-z_][\w.<>]*)"
    r"(?:: ?(.*(?:\n(?!Traceback |During handling|The above exception).*){0,40})|$)"
)
_TRACEBACK = re.compile(_FRAMES + _LAST_LINE, re.MULTILINE)
# After a heading the frames are missing if the error arose in C.
_AFTER_HEADING = re.compile(rf"(?:\A|{_FRAMES}){_LAST_LINE}", re.MULTILINE)
_A_FRAME_OF_OURS = f'  File "{os.path.dirname(__file__)}{os.sep}'


def describe(error: BaseException) -> dict[str, Any]:
    """Returns an exception's chain and its traceback, less the frames that started the script."""
    frames = error.__traceback__
    while frames and _is_ours(frames.tb_frame):
        frames = frames.tb_next
    parts = traceback.format_exception(type(error), error, frames)
    # Our hooks stand between the script and the library. Each frame is a part of its own.
    text = "".join(part for part in parts if not part.startswith(_A_FRAME_OF_OURS))
    return {
        "exceptions": [link(type(cause), message_of(cause)) for cause in _chain(error)],
        "traceback": _kept(text),
    }


def outermost_line(error: BaseException, path: str) -> int:
    """Returns the first line of the file `path` in the traceback, or 0."""
    for frame, line in traceback.walk_tb(error.__traceback__):
        if frame.f_code.co_filename == path:
            return line
    return 0


def link(cls: type, message: str) -> dict[str, Any]:
    """Returns one exception as the runner's `Raised`."""
    names = [f"{base.__module__}.{base.__name__}" for base in cls.__mro__ if base is not object]
    return {"types": names, "message": _kept(message)}


def message_of(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return "<unprintable>"


def signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"SIG{number}"


def _is_ours(frame: FrameType) -> bool:
    """Says whether a frame is of the harness, or of a driver that the runner sent along."""
    file = frame.f_code.co_filename
    is_a_driver = "/work/.tfmatrix/" in file and AS_IF_INSTALLED not in file
    return is_a_driver or frame.f_globals.get("__package__") == __package__


def _chain(error: BaseException) -> list[BaseException]:
    """Returns the exception and its causes, the outermost first."""
    chain = [error]
    while len(chain) < _MAX_LINKS:
        cause = _cause_of(chain[-1])
        if cause is None or any(cause is known for known in chain):
            break
        chain.append(cause)
    return chain


def _cause_of(error: BaseException) -> BaseException | None:
    if error.__cause__ is not None:
        return error.__cause__
    # TensorFlow hides the exception that AutoGraph rewrapped behind `from None`.
    is_shown = not error.__suppress_context__ or hasattr(error.__context__, "ag_error_metadata")
    return error.__context__ if is_shown else None


def _kept(text: str) -> str:
    """Returns a text that is valid UTF-8, with its middle left out if it is long."""
    if len(text) > _MAX_TEXT:
        text = text[: _MAX_TEXT // 2] + "\n...\n" + text[-_MAX_TEXT // 2 :]
    return text.encode("utf-8", "backslashreplace").decode("utf-8")


def of_exit_handlers_and_finalizers(stderr: str, case_folder: str) -> list[dict[str, Any]]:
    """Returns a side error for each that Python printed under one of its own headings."""
    parts = _HEADING.split(stderr)  # The text before any heading, then headings and texts by turns.
    side_errors = []
    for heading, text in list(zip(parts[1::2], parts[2::2]))[:_MOST_ERRORS]:
        error = _error_in(text, _AFTER_HEADING)
        if error:
            place = _place_under(heading)
            in_library = place != "thread" and case_folder not in text
            side_errors.append({**error, "place": place, "in_library": in_library})
    return side_errors


def _place_under(heading: str) -> str:
    if "atexit" in heading:
        return "exit"
    return "thread" if "thread started" in heading else "finalizer"


def of_failed_child(output: str) -> list[dict[str, Any]]:
    """Returns the side error of a child process whose traceback is in the output, if any is."""
    before_any_heading = _HEADING.split(output)[0]
    error = _error_in(before_any_heading, _TRACEBACK)
    return [{**error, "place": "child"}] if error else []


def _error_in(text: str, pattern: re.Pattern[str]) -> dict[str, Any] | None:
    """Reads the tracebacks in a text as one chain. Python prints the causes first."""
    matches = list(pattern.finditer(text))[-_MOST_ERRORS:]
    if not matches:
        return None
    chain = [_link_by_name(match[1], (match[2] or "").strip()) for match in reversed(matches)]
    return {"exceptions": chain, "traceback": text[matches[0].start() : matches[-1].end()]}


def _link_by_name(name: str, message: str) -> dict[str, Any]:
    cls = getattr(builtins, name, None)
    if isinstance(cls, type):
        return link(cls, message)
    return {"types": [name, "builtins.Exception"], "message": message}
