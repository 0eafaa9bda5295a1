"""Describes an exception or a signal for an observation."""

from __future__ import annotations

import signal
import traceback
from typing import Any

_MAX_LINKS = 12
_MAX_TEXT = 32 * 1024


def describe(error: BaseException) -> dict[str, Any]:
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__package__") == __package__:
        frames = frames.tb_next
    text = "".join(traceback.format_exception(type(error), error, frames))
    return {"exceptions": [link(type(one), message_of(one)) for one in _chain(error)], "traceback": _kept(text)}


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


def _chain(error: BaseException) -> list[BaseException]:
    chain = [error]
    while len(chain) < _MAX_LINKS:
        last = chain[-1]
        # TensorFlow hides the exception that AutoGraph rewrapped behind `from None`.
        shown = not last.__suppress_context__ or hasattr(last.__context__, "ag_error_metadata")
        cause = last.__cause__ if last.__cause__ is not None else last.__context__ if shown else None
        if cause is None or any(cause is known for known in chain):
            break
        chain.append(cause)
    return chain


def _kept(text: str) -> str:
    if len(text) > _MAX_TEXT:
        text = text[: _MAX_TEXT // 2] + "\n...\n" + text[-_MAX_TEXT // 2 :]
    return text.encode("utf-8", "backslashreplace").decode("utf-8")
