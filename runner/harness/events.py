"""What a run tells the supervisor. Each event is written at once, so that a crash or `os._exit` loses none."""

from __future__ import annotations

import contextlib
import json
import os
import time
from io import FileIO
from typing import Any

# Taken before the script runs, since it may patch any of them.
_encode, _now, _cpu_time = json.JSONEncoder().encode, time.time, time.process_time


class EventLog:
    def __init__(self, path: str) -> None:
        self._path = path
        self._told: set[tuple[str, object]] = set()

    def write(self, kind: str, value: object = None) -> None:
        line = _encode({"kind": kind, "value": value, "at": _now(), "cpu": _cpu_time()}) + "\n"
        with contextlib.suppress(OSError), FileIO(self._path, "a") as file:
            file.write(line.encode())

    def write_once(self, kind: str, value: str | tuple[str, str] = "") -> None:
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
        """Whether this process has written it with `write_once`."""
        return (kind, "") in self._told


class Events:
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
        return next(iter(self.values(kind)), {})

    @property
    def importing(self) -> bool:
        return len(self.values("import-began")) > len(self.values("import-ended"))

    def import_cpu_seconds(self) -> float:
        """With the interpreter's own start."""
        return next(
            (float(event["cpu"]) for event in self._events if event["kind"] == "import-ended"), 0.0
        )

    def import_seconds(self) -> float:
        began = [event["at"] for event in self._events if event["kind"] == "import-began"]
        ended = [event["at"] for event in self._events if event["kind"] == "import-ended"]
        return float((ended[0] if ended else time.time()) - began[0]) if began else 0.0
