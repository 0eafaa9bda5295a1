"""Executes a script several times in one process, and measures each pass."""

from __future__ import annotations

import contextlib
import gc
import importlib
import itertools
import sys
import threading
import time
from typing import Any

from .events import EventLog, Events

_SPANS = 8
_LEAST_RISE_BYTES = 100_000
_SETTLING_SECONDS = 0.2


def execute(code: Any, namespace: dict[str, Any], count: int, events: EventLog) -> None:
    """In the script's process."""
    importing = _ImportClock()
    blank = dict(namespace)
    for _ in range(count):
        began, before = time.time(), importing.clocks_less_imports()
        importing.last_long_import = began
        try:
            exec(code, namespace)
        except SystemExit as request:
            if request.code:
                raise
        seconds, cpu_seconds = (
            now - then for now, then in zip(importing.clocks_less_imports(), before)
        )
        entry = {"began": importing.last_long_import, "ended": time.time()}
        if count > 1:
            namespace.clear()
            namespace.update(blank)
            _give_back_memory()
            time.sleep(
                _SETTLING_SECONDS
            )  # The supervisor reads the memory, and must see this moment.
        events.write(
            "pass",
            {**entry, "settled": time.time(), "seconds": seconds, "cpu_seconds": cpu_seconds},
        )


def measured(events: Events, samples: list[tuple[float, int]]) -> list[dict[str, Any]]:
    """In the supervisor. `samples` are times with the resident bytes of all the run's processes."""

    def least(start: float, end: float) -> float:
        within = [size for at, size in samples if start <= at <= end] or [
            size for at, size in samples if at < end
        ][-1:]
        return round(min(within, default=0) / 1e6, 1)

    passes = []
    for one in events.values("pass"):
        span = (one["ended"] - one["began"]) / _SPANS
        starts = [one["began"] + span * index for index in range(_SPANS)]
        steps = _lasting_rises([size for at, size in samples if one["began"] <= at <= one["ended"]])
        passes.append(
            {
                "seconds": round(one["seconds"], 3),
                "cpu_seconds": round(one["cpu_seconds"], 3),
                "megabytes": [least(start, start + span) for start in starts],
                "megabytes_after": least(one["settled"] - _SETTLING_SECONDS, one["settled"]),
                "megabytes_held": round(sum(sorted(steps)[:-1]) / 1e6, 1),
                "rises": len(steps),
            }
        )
    return passes


def _lasting_rises(sizes: list[int]) -> list[int]:
    """The steps by which memory rose, never to fall back. The last sample may have seen the script clear up."""
    floors = list(itertools.accumulate(reversed(sizes[:-1]), min))
    return [
        later - earlier
        for later, earlier in zip(floors, floors[1:])
        if later - earlier >= _LEAST_RISE_BYTES
    ]


class _ImportClock:
    """Releases differ by seconds in how much of Keras they load late, and that is not the script's work."""

    def __init__(self) -> None:
        self.last_long_import = 0.0
        self._spent = [0.0, 0.0]
        self._depth = 0
        bootstrap: Any = vars(importlib)["_bootstrap"]
        self._load, bootstrap._find_and_load = bootstrap._find_and_load, self._timed_load

    def clocks_less_imports(self) -> list[float]:
        return [time.perf_counter() - self._spent[0], time.process_time() - self._spent[1]]

    def _timed_load(self, *args: Any) -> Any:
        if self._depth or threading.current_thread() is not threading.main_thread():
            return self._load(*args)
        self._depth, wall, cpu = 1, time.perf_counter(), time.process_time()
        try:
            return self._load(*args)
        finally:
            self._depth, wall = 0, time.perf_counter() - wall
            self._spent = [self._spent[0] + wall, self._spent[1] + time.process_time() - cpu]
            if wall > _SETTLING_SECONDS:
                self.last_long_import = time.time()


def _give_back_memory() -> None:
    gc.collect()
    if sys.platform.startswith("linux"):
        with contextlib.suppress(ImportError, OSError, AttributeError):
            import ctypes

            ctypes.CDLL(None).malloc_trim(0)
