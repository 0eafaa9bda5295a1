"""Finds, weighs and ends the processes that a run started."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Collection
from typing import NamedTuple

_PR_SET_CHILD_SUBREAPER = 36
_HAS_PROC = sys.platform.startswith("linux")


class Process(NamedTuple):
    pid: int
    parent: int
    group: int
    threads: int
    resident: int


class Ending(NamedTuple):
    status: int
    """The exit code, or minus the signal's number."""
    cpu_seconds: float
    peak_bytes: int


def wait_for(pid: int) -> Ending:
    _, status, usage = os.wait4(pid, 0)
    code = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
    return Ending(code, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1024 if _HAS_PROC else 1))


def adopt_orphans() -> None:
    """On Linux, makes a case's daemons our children when their parents end, so that they can be found."""
    if _HAS_PROC:
        with contextlib.suppress(ImportError, OSError, AttributeError):
            import ctypes

            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def descendants(spare: Collection[int]) -> list[Process]:
    """Every process below this one, but for those in `spare` and for the dead whom a spared one has yet to bury."""
    children: dict[int, list[Process]] = {}
    for process in _from_proc() if _HAS_PROC else _from_ps():
        children.setdefault(process.parent, []).append(process)
    found = children.pop(os.getpid(), [])
    for process in found:
        found.extend(children.pop(process.pid, []))
    return [
        process for process in found if process.pid not in spare and (process.resident or process.parent not in spare)
    ]


def kill_group(leader: int) -> None:
    with contextlib.suppress(OSError):
        os.killpg(leader, signal.SIGKILL)


def kill_descendants(spare: Collection[int] = ()) -> None:
    give_up = time.monotonic() + 10
    while time.monotonic() < give_up:
        left = descendants(spare)
        if not left:
            return
        for process in left:
            if process.group != os.getpgrp():
                kill_group(process.group)
            with contextlib.suppress(OSError):
                os.kill(process.pid, signal.SIGKILL)
        for process in left:
            with contextlib.suppress(OSError):
                os.waitpid(process.pid, 0)


def proportional_memory(process: Process) -> int:
    """Resident memory with shared pages counted once, where the system can tell."""
    with contextlib.suppress(OSError), open(f"/proc/{process.pid}/smaps_rollup") as file:
        return sum(int(line.split()[1]) * 1024 for line in file if line.startswith("Pss:"))
    return process.resident


def _from_proc() -> list[Process]:
    page = os.sysconf("SC_PAGE_SIZE")
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb", buffering=0) as file:
            fields = file.read(1024).rpartition(b")")[2].split()
            found.append(Process(int(name), int(fields[1]), int(fields[2]), int(fields[17]), int(fields[21]) * page))
    return found


def _from_ps() -> list[Process]:
    with subprocess.Popen(["ps", "-A", "-o", "pid=,ppid=,pgid=,rss="], stdout=subprocess.PIPE) as lister:
        rows = [[int(field) for field in line.split()] for line in lister.communicate()[0].splitlines()]
    return [Process(pid, parent, group, 1, kib * 1024) for pid, parent, group, kib in rows if pid != lister.pid]
