"""Records what the script itself prints, with tensors, arrays and numbers at full precision."""

from __future__ import annotations

import builtins
import contextlib
import functools
import sys
from typing import Any, Callable

from . import callers
from .events import EventLog
from .values import Encoder

_MOST_PRINTS = 2000
_LONGEST_TEXT = 20_000
_PRINTERS = ("pprint", "logging", "json")


class Printing:
    """Made once in the script's process. The real `print` always runs first, and nothing here may raise."""

    def __init__(self, script: str, case_folder: str, events: EventLog, computation: Callable[[], object]) -> None:
        self._script = script
        self._case_folder = case_folder
        self._events = events
        self._computation = computation
        self._encoder = Encoder()
        self._count = 0
        self._is_printing = False
        self._unfinished = ""

    def install(self) -> None:
        real_print = builtins.print

        @functools.wraps(real_print)
        def recording_print(*args: Any, **kwargs: Any) -> None:
            is_ours = kwargs.get("file") in (None, sys.__stdout__) and sys.stdout is sys.__stdout__
            if self._is_printing or not is_ours or not self._is_from_script():
                return real_print(*args, **kwargs)
            # Each argument's `__str__` must run once only.
            texts = [str(argument) for argument in args]
            self._is_printing = True
            try:
                real_print(*texts, **kwargs)
            finally:
                self._is_printing = False
            with contextlib.suppress(Exception):
                self._record(args, texts)
            return None

        builtins.print = recording_print
        callers.observe(sys.stdout, "write", self._written)

    def finish(self) -> None:
        if self._unfinished:
            self._record([self._unfinished], [self._unfinished])

    def _written(self, text: str) -> None:
        if not self._is_printing and self._is_from_script():
            *lines, self._unfinished = (self._unfinished + text).split("\n")
            for line in lines:
                self._record([line], [line])

    def _record(self, arguments: Any, texts: list[str]) -> None:
        if _is_tracing():
            self._events.write_once("printed-while-tracing", str(self._line()))
            return
        self._count += 1
        if self._count > _MOST_PRINTS:
            self._events.write_once("prints-cut-short")
            return
        values: list[dict[str, Any]] = []
        text = " ".join(self._encoder.template(one, shown, values) for one, shown in zip(arguments, texts))
        if len(text) > _LONGEST_TEXT or not self._encoder.has_room_for(len(text)):
            self._events.write_once("prints-cut-short")
            self._count = _MOST_PRINTS
            return
        text = text.encode("utf-8", "backslashreplace").decode("utf-8")
        entry = {"line": self._line(), "text": text, "values": values, "computation": self._computation()}
        self._events.write("print", entry)

    def _is_from_script(self) -> bool:
        frame = callers.caller(())
        while frame is not None and callers.module_of(frame).partition(".")[0] in _PRINTERS:
            frame = frame.f_back
        return callers.is_in(self._case_folder, frame)

    def _line(self) -> int:
        frame: Any = sys._getframe(1)
        while frame is not None and frame.f_code.co_filename != self._script:
            frame = frame.f_back
        return int(frame.f_lineno) if frame else 0


def _is_tracing() -> bool:
    tf: Any = sys.modules.get("tensorflow")
    return bool(tf and not tf.executing_eagerly() and tf.compat.v1.get_default_graph().building_function)
