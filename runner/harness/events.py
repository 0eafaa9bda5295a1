"""Carries news from a script's process to the supervisor, through a file of JSON lines.

`EventLog` writes each event at once, so that a crash or `os._exit` loses none. `Events` reads them.
"""

from __future__ import annotations

import contextlib
import json
import os
import time
from io import FileIO
from typing import Any

# Taken before the script runs, since it may patch any of them.
_encode = json.JSONEncoder().encode
_now = time.time
_cpu_time = time.process_time


class EventLog:
    """Appends events to the file, from the script's process or a child that it has forked."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._told: set[tuple[str, object]] = set()

    def write(self, kind: str, value: object = None) -> None:
        line = _encode({"kind": kind, "value": value, "at": _now(), "cpu": _cpu_time()}) + "\n"
        with contextlib.suppress(OSError), FileIO(self._path, "a") as file:
            file.write(line.encode())

    def write_once(self, kind: str, value: str | tuple[str, str] = "") -> None:
        """Writes an event unless this process has written the same one."""
        if (kind, value) not in self._told:
            self._told.add((kind, value))
            self.write(kind, value)

    def write_override(self, kind: str, sentence: str) -> None:
        """Notes that the script left the cell's mode or device. `kind` is an `OverrideKind`."""
        self.write_once("override", (kind, sentence))

    def write_omission(self, kind: str, sentence: str) -> None:
        """Notes that the script left work undone. `kind` is an `OmissionKind`."""
        self.write_once("omission", (kind, sentence))

    def take(self, kind: str) -> list[Any]:
        """Returns the values that `write_once` has written of a kind, and lets each come again."""
        taken: list[Any] = [value for told_kind, value in self._told if told_kind == kind]
        self._told -= {(kind, value) for value in taken}
        return sorted(taken)

    def has(self, kind: str) -> bool:
        """Says whether this process has written that kind, with no value, by `write_once`."""
        return (kind, "") in self._told


class Events:
    """The events of a run so far. A line that a crash cut short is passed over."""

    def __init__(self, path: str) -> None:
        self._events: list[dict[str, Any]] = []
        if os.path.isfile(path):
            with open(path, errors="replace") as file:
                for line in file:
                    with contextlib.suppress(ValueError):
                        self._events.append(json.loads(line))

    def values(self, kind: str) -> list[Any]:
        return [event["value"] for event in self._events if event["kind"] == kind]

    def first(self, kind: str) -> dict[str, Any]:
        """Returns the value of the first event of a kind, or an empty dictionary."""
        values = self.values(kind)
        return values[0] if values else {}

    @property
    def importing(self) -> bool:
        """Says whether TensorFlow's import has begun and not ended."""
        return len(self.values("import-began")) > len(self.values("import-ended"))

    def import_cpu_seconds(self) -> float:
        """Returns the CPU time up to the end of TensorFlow's import, with Python's own start."""
        for event in self._events:
            if event["kind"] == "import-ended":
                return float(event["cpu"])
        return 0.0

    def import_seconds(self) -> float:
        """Returns how long TensorFlow's import took, or has taken so far."""
        began = [event["at"] for event in self._events if event["kind"] == "import-began"]
        ended = [event["at"] for event in self._events if event["kind"] == "import-ended"]
        if not began:
            return 0.0
        end = ended[0] if ended else time.time()
        return float(end - began[0])
