"""Tells when a run met our memory or process limit, which is then no fact about TensorFlow."""

from __future__ import annotations

import contextlib

from . import processes

_COUNTERS = (
    ("memory", "/sys/fs/cgroup/memory.events", "oom_kill"),
    ("memory", "/sys/fs/cgroup/memory/memory.oom_control", "oom_kill"),
    ("process", "/sys/fs/cgroup/pids.events", "max"),
    ("process", "/sys/fs/cgroup/pids/pids.events", "max"),
)


class Limits:
    """In a container the kernel enforces the limits and counts each breach. Elsewhere we measure, now and then."""

    def __init__(self, memory: int, tasks: int, in_container: bool) -> None:
        self._memory = memory
        self._tasks = tasks
        self._in_container = in_container
        self._before = self._breaches()

    def counted_breach(self) -> str | None:
        return next(
            (kind for (kind, path), count in self._breaches().items() if count > self._before[kind, path]), None
        )

    def measured_breach(self, running: list[processes.Process]) -> str | None:
        if sum(process.threads for process in running) > self._tasks:
            return "process"
        over = sum(process.resident for process in running) > self._memory
        return "memory" if over and sum(map(processes.proportional_memory, running)) > self._memory else None

    def _breaches(self) -> dict[tuple[str, str], int]:
        if not self._in_container:
            return {}
        return {(kind, path): _counter(path, name) for kind, path, name in _COUNTERS}


def _counter(path: str, name: str) -> int:
    with contextlib.suppress(OSError), open(path) as file:
        return sum(int(line.split()[1]) for line in file if line.split()[0] == name)
    return 0
