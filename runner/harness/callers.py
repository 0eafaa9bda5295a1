"""Watches calls into libraries, and tells the script's own calls from the libraries'."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from types import FrameType
from typing import Any, Callable

_GO_BETWEENS = ("contextlib", ".autograph.", ".util.deprecation", ".util.traceback_utils", __name__.rpartition(".")[0])


def observe(owner: Any, name: str, observer: Callable[..., None]) -> None:
    """Shows `observer` the arguments of each call of a class's or module's function, if this release has it.

    The call itself goes ahead whatever the observer makes of them.
    """
    real = getattr(owner, name, None)
    if real is None:
        return

    @functools.wraps(real)
    def observed(*args: Any, **kwargs: Any) -> Any:
        with contextlib.suppress(Exception):
            observer(*args, **kwargs)
        return real(*args, **kwargs)

    setattr(owner, name, observed)


def observe_result(owner: Any, name: str, observer: Callable[[Any], None]) -> None:
    real = getattr(owner, name)

    @functools.wraps(real)
    def observed(*args: Any, **kwargs: Any) -> Any:
        result = real(*args, **kwargs)
        observer(result)
        return result

    setattr(owner, name, observed)


def caller(entry_points: tuple[str, ...]) -> FrameType | None:
    """The frame that asked for the hooked call, past AutoGraph and TensorFlow's own `entry_points` to it."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        module = module_of(frame)
        is_entry_point = module.startswith("tensorflow") and frame.f_code.co_name in entry_points
        if not is_entry_point and not any(part in module for part in _GO_BETWEENS):
            return frame
        frame = frame.f_back
    return None


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", ""))


def is_in(folder: str, frame: FrameType | None) -> bool:
    """Goes by the globals, which AutoGraph's rewritten functions keep, and not by the code's file."""
    if frame is None:
        return False
    return module_of(frame) == "__main__" or str(frame.f_globals.get("__file__", "")).startswith(folder + os.sep)
