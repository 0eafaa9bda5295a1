"""Describes an exception or a signal, and reads from a run's output the errors that no hook can reach.

Python prints those of exit handlers and finalizers itself, under a heading of its own. A child that is a new
interpreter has none of our hooks, so its traceback is believed only if a child really failed.
"""

from __future__ import annotations

import builtins
import re
import signal
import traceback
from types import FrameType
from typing import Any

_MAX_LINKS = 12
_MAX_TEXT = 32 * 1024
_MOST_ERRORS = 20
_HEADING = re.compile(
    r"^(Error in atexit\._run_exitfuncs:|Exception ignored (?:in|on|while)\b.*)\n", re.MULTILINE
)
_FRAMES = r"Traceback \(most recent call last\):\n(?:[ \t].*\n)+"
_LAST_LINE = r"([A-Za-z_][\w.<>]*)(?:: ?(.*(?:\n(?!Traceback |During handling|The above exception).*){0,40})|$)"
_TRACEBACK = re.compile(_FRAMES + _LAST_LINE, re.MULTILINE)
_AFTER_HEADING = re.compile(rf"(?:\A|{_FRAMES}){_LAST_LINE}", re.MULTILINE)


def describe(error: BaseException) -> dict[str, Any]:
    frames = error.__traceback__
    while frames and _is_ours(frames.tb_frame):
        frames = frames.tb_next
    text = "".join(traceback.format_exception(type(error), error, frames))
    return {
        "exceptions": [link(type(one), message_of(one)) for one in _chain(error)],
        "traceback": _kept(text),
    }


def outermost_line(error: BaseException, path: str) -> int:
    lines = (
        line
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_code.co_filename == path
    )
    return next(lines, 0)


def link(cls: type, message: str) -> dict[str, Any]:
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
    """The harness, or a script of the runner's that starts the user's code."""
    return (
        frame.f_globals.get("__package__") == __package__
        or "/work/.tfmatrix/" in frame.f_code.co_filename
    )


def _chain(error: BaseException) -> list[BaseException]:
    chain = [error]
    while len(chain) < _MAX_LINKS:
        last = chain[-1]
        # TensorFlow hides the exception that AutoGraph rewrapped behind `from None`.
        shown = not last.__suppress_context__ or hasattr(last.__context__, "ag_error_metadata")
        cause = (
            last.__cause__ if last.__cause__ is not None else last.__context__ if shown else None
        )
        if cause is None or any(cause is known for known in chain):
            break
        chain.append(cause)
    return chain


def _kept(text: str) -> str:
    if len(text) > _MAX_TEXT:
        text = text[: _MAX_TEXT // 2] + "\n...\n" + text[-_MAX_TEXT // 2 :]
    return text.encode("utf-8", "backslashreplace").decode("utf-8")


def of_exit_handlers_and_finalizers(stderr: str, case_folder: str) -> list[dict[str, Any]]:
    parts = _HEADING.split(stderr)
    found = []
    for heading, text in list(zip(parts[1::2], parts[2::2]))[:_MOST_ERRORS]:
        place = (
            "exit"
            if "atexit" in heading
            else "thread"
            if "thread started" in heading
            else "finalizer"
        )
        in_library = place != "thread" and case_folder not in text
        found += [
            {**error, "place": place, "in_library": in_library}
            for error in _read(_AFTER_HEADING, text)
        ]
    return found


def of_failed_child(output: str) -> list[dict[str, Any]]:
    return [{**error, "place": "child"} for error in _read(_TRACEBACK, _HEADING.split(output)[0])]


def _read(pattern: re.Pattern[str], text: str) -> list[dict[str, Any]]:
    """One error or none. Causes are printed first."""
    matches = list(pattern.finditer(text))[-_MOST_ERRORS:]
    chain = [_link_by_name(found[1], (found[2] or "").strip()) for found in reversed(matches)]
    return (
        [{"exceptions": chain, "traceback": text[matches[0].start() : matches[-1].end()]}]
        if matches
        else []
    )


def _link_by_name(name: str, message: str) -> dict[str, Any]:
    cls = getattr(builtins, name, None)
    if isinstance(cls, type):
        return link(cls, message)
    return {"types": [name, "builtins.Exception"], "message": message}
