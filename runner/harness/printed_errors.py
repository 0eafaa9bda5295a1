"""Reads, from a run's output, the errors that no hook can reach.

Python prints those of exit handlers and finalizers itself, under a heading of its own. A child that is a new
interpreter has none of our hooks, so its traceback is believed only if a child really failed.
"""

from __future__ import annotations

import builtins
import re
from typing import Any

from . import errors

_MOST_ERRORS = 20
_HEADING = re.compile(r"^(Error in atexit\._run_exitfuncs:|Exception ignored (?:in|on|while)\b.*)\n", re.MULTILINE)
_FRAMES = r"Traceback \(most recent call last\):\n(?:[ \t].*\n)+"
_LAST_LINE = r"([A-Za-z_][\w.<>]*)(?:: ?(.*(?:\n(?!Traceback |During handling|The above exception).*){0,40})|$)"
_TRACEBACK = re.compile(_FRAMES + _LAST_LINE, re.MULTILINE)
_AFTER_HEADING = re.compile(rf"(?:\A|{_FRAMES}){_LAST_LINE}", re.MULTILINE)


def of_exit_handlers_and_finalizers(stderr: str, case_folder: str) -> list[dict[str, Any]]:
    parts = _HEADING.split(stderr)
    found = []
    for heading, text in list(zip(parts[1::2], parts[2::2]))[:_MOST_ERRORS]:
        place = "exit" if "atexit" in heading else "thread" if "thread started" in heading else "finalizer"
        in_library = place != "thread" and case_folder not in text
        found += [{**error, "place": place, "in_library": in_library} for error in _read(_AFTER_HEADING, text)]
    return found


def of_failed_child(output: str) -> list[dict[str, Any]]:
    return [{**error, "place": "child"} for error in _read(_TRACEBACK, _HEADING.split(output)[0])]


def _read(pattern: re.Pattern[str], text: str) -> list[dict[str, Any]]:
    """One error or none. Causes are printed first."""
    matches = list(pattern.finditer(text))[-_MOST_ERRORS:]
    chain = [_link(found[1], (found[2] or "").strip()) for found in reversed(matches)]
    return [{"exceptions": chain, "traceback": text[matches[0].start() : matches[-1].end()]}] if matches else []


def _link(name: str, message: str) -> dict[str, Any]:
    cls = getattr(builtins, name, None)
    if isinstance(cls, type):
        return errors.link(cls, message)
    return {"types": [name, "builtins.Exception"], "message": message}
