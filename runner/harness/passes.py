"""Executes a script several times in one process, and measures the time and memory of each pass.

`execute` runs in the script's process, and `measured` in the supervisor, which samples the memory.
"""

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
"""A pass is cut into this many spans of time, and the least memory in each is reported."""
_LEAST_RISE_BYTES = 100_000
"""A smaller step is the allocator's noise."""
_SETTLING_SECONDS = 0.2


def execute(code: Any, namespace: dict[str, Any], count: int, events: EventLog) -> None:
    """Runs the script `count` times, each with fresh globals, and writes an event for each."""
    clock = _ImportClock()
    blank = dict(namespace)
    for _ in range(count):
        clock.last_long_import = time.time()
        wall_before, cpu_before = clock.clocks_less_imports()
        try:
            exec(code, namespace)
        except SystemExit as request:
            if request.code:
                raise
        wall_after, cpu_after = clock.clocks_less_imports()
        entry = {
            "began": clock.last_long_import,  # What an import allocates is no leak of the script's.
            "ended": time.time(),
            "seconds": wall_after - wall_before,
            "cpu_seconds": cpu_after - cpu_before,
        }
        if count > 1:
            namespace.clear()
            namespace.update(blank)
            _give_back_memory()
            time.sleep(_SETTLING_SECONDS)  # The supervisor must sample the memory at this moment.
        events.write("pass", {**entry, "settled": time.time()})


def measured(events: Events, samples: list[tuple[float, int]]) -> list[dict[str, Any]]:
    """Returns each pass as the runner's `Pass`. `samples` are times with the resident bytes."""

    def sizes_between(start: float, end: float) -> list[int]:
        return [size for at, size in samples if start <= at <= end]

    def least_megabytes(start: float, end: float) -> float:
        sizes = sizes_between(start, end)
        if not sizes:  # The span fell between two samples, so the one before it stands.
            sizes = [size for at, size in samples if at < end][-1:]
        return round(min(sizes, default=0) / 1e6, 1)

    passes = []
    for entry in events.values("pass"):
        began, ended, settled = entry["began"], entry["ended"], entry["settled"]
        span = (ended - began) / _SPANS
        starts = [began + span * index for index in range(_SPANS)]
        rises = _lasting_rises(sizes_between(began, ended))
        held = sum(sorted(rises)[:-1])  # The largest is taken to be the script's set-up.
        passes.append(
            {
                "seconds": round(entry["seconds"], 3),
                "cpu_seconds": round(entry["cpu_seconds"], 3),
                "megabytes": [least_megabytes(start, start + span) for start in starts],
                "megabytes_after": least_megabytes(settled - _SETTLING_SECONDS, settled),
                "megabytes_held": round(held / 1e6, 1),
                "rises": len(rises),
            }
        )
    return passes


def _lasting_rises(sizes: list[int]) -> list[int]:
    """Returns the steps by which memory rose, never to fall back."""
    # The least memory from each sample on, the latest first. The very last sample is left out,
    # since it may have seen the script clear up.
    floors = list(itertools.accumulate(reversed(sizes[:-1]), min))
    return [
        later - earlier
        for later, earlier in zip(floors, floors[1:])
        if later - earlier >= _LEAST_RISE_BYTES
    ]


class _ImportClock:
    """Keeps the time spent on imports out of a pass.

    Releases differ by seconds in how much of Keras they load late, which is not the script's work.
    """

    def __init__(self) -> None:
        self.last_long_import = 0.0
        self._wall_spent = 0.0
        self._cpu_spent = 0.0
        self._is_importing = False
        bootstrap: Any = vars(importlib)["_bootstrap"]
        self._load = bootstrap._find_and_load
        bootstrap._find_and_load = self._timed_load

    def clocks_less_imports(self) -> tuple[float, float]:
        """Returns the wall clock and the CPU's, both of which stand still during imports."""
        return time.perf_counter() - self._wall_spent, time.process_time() - self._cpu_spent

    def _timed_load(self, *args: Any) -> Any:
        if self._is_importing or threading.current_thread() is not threading.main_thread():
            return self._load(*args)
        self._is_importing = True
        wall_before, cpu_before = time.perf_counter(), time.process_time()
        try:
            return self._load(*args)
        finally:
            self._is_importing = False
            seconds = time.perf_counter() - wall_before
            self._wall_spent += seconds
            self._cpu_spent += time.process_time() - cpu_before
            if seconds > _SETTLING_SECONDS:
                self.last_long_import = time.time()


def _give_back_memory() -> None:
    gc.collect()
    if sys.platform.startswith("linux"):
        with contextlib.suppress(ImportError, OSError, AttributeError):
            import ctypes

            ctypes.CDLL(None).malloc_trim(0)
