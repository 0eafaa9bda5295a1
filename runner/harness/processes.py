"""Starts a run's process, holds it against the limits, and ends all that it left behind.

`start_fresh` and `Zygote.start` each return a `Started`. `Limits` says when one is breached.
"""

from __future__ import annotations

import array
import contextlib
import os
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Collection
from typing import Callable, NamedTuple

from .workspace import Workspace

_PR_SET_CHILD_SUBREAPER = 36
_HAS_PROC = sys.platform.startswith("linux")
ENTRY = os.path.join(os.path.dirname(os.path.abspath(__file__)), "__main__.py")
# For each limit, the file and the key under which cgroups v2 or v1 count its breaches.
_COUNTERS = (
    ("memory", "/sys/fs/cgroup/memory.events", "oom_kill"),
    ("memory", "/sys/fs/cgroup/memory/memory.oom_control", "oom_kill"),
    ("process", "/sys/fs/cgroup/pids.events", "max"),
    ("process", "/sys/fs/cgroup/pids/pids.events", "max"),
)


class Process(NamedTuple):
    pid: int
    parent: int
    group: int
    threads: int
    resident: int
    """Bytes of memory. It is 0 for a process that has ended and was not yet waited for."""


class Ending(NamedTuple):
    status: int
    """The exit code, or minus the signal's number."""
    cpu_seconds: float
    peak_bytes: int


def wait_for(pid: int) -> Ending:
    _, status, usage = os.wait4(pid, 0)
    code = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
    bytes_per_unit = 1024 if _HAS_PROC else 1  # Linux counts in KiB, and macOS in bytes.
    return Ending(code, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * bytes_per_unit)


def adopt_orphans() -> None:
    """On Linux, makes a script's daemons our own children, so that they can be found."""
    if _HAS_PROC:
        with contextlib.suppress(ImportError, OSError, AttributeError):
            import ctypes

            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def descendants(spare: Collection[int]) -> list[Process]:
    """Returns every process below this one, but for those in `spare` and their dead children."""
    children: dict[int, list[Process]] = {}
    for process in _from_proc() if _HAS_PROC else _from_ps():
        children.setdefault(process.parent, []).append(process)
    below = children.pop(os.getpid(), [])
    for process in below:  # The list grows as it is walked.
        below.extend(children.pop(process.pid, []))
    return [
        process
        for process in below
        if process.pid not in spare and (process.resident or process.parent not in spare)
    ]


def kill_group(leader: int) -> None:
    with contextlib.suppress(OSError):
        os.killpg(leader, signal.SIGKILL)


def kill_descendants(spare: Collection[int] = ()) -> None:
    """Kills them again and again, since one may fork meanwhile, for up to ten seconds."""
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
    """Returns resident memory with shared pages counted once, where Linux can tell."""
    with contextlib.suppress(OSError), open(f"/proc/{process.pid}/smaps_rollup") as file:
        return sum(int(line.split()[1]) * 1024 for line in file if line.startswith("Pss:"))
    return process.resident


def _from_proc() -> list[Process]:
    page_size = os.sysconf("SC_PAGE_SIZE")
    processes = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError):  # It may have ended meanwhile.
            with open(f"/proc/{name}/stat", "rb", buffering=0) as file:
                # The fields after the command's name, which may itself hold spaces and brackets.
                fields = file.read(1024).rpartition(b")")[2].split()
            process = Process(
                pid=int(name),
                parent=int(fields[1]),
                group=int(fields[2]),
                threads=int(fields[17]),
                resident=int(fields[21]) * page_size,
            )
            processes.append(process)
    return processes


def _from_ps() -> list[Process]:
    command = ["ps", "-A", "-o", "pid=,ppid=,pgid=,rss="]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as lister:
        lines = lister.communicate()[0].splitlines()
    processes = []
    for line in lines:
        pid, parent, group, kib = map(int, line.split())
        if pid != lister.pid:
            processes.append(Process(pid, parent, group, threads=1, resident=kib * 1024))
    return processes


class ZygoteLostError(Exception):
    """A zygote has ended, or does not answer."""


class SupervisorDismissedError(Exception):
    """Standard input closed: the runner is done, or gone."""


class Started(NamedTuple):
    pid: int
    ended: int
    """A descriptor that turns readable when the process has ended."""
    wait: Callable[[], Ending]


def start_fresh(
    workspace: Workspace, variables: dict[str, str], stdout: int, stderr: int
) -> Started:
    """Starts the script in a new interpreter, which writes to the two descriptors."""
    process = subprocess.Popen(
        [sys.executable, ENTRY, "script", workspace.root],
        stdin=subprocess.DEVNULL,
        stdout=stdout,
        stderr=stderr,
        env=variables,
        start_new_session=True,
    )
    ended, ending = os.pipe()
    endings = []

    def reap() -> None:
        endings.append(wait_for(process.pid))
        process.returncode = endings[0].status
        os.close(ending)

    def wait() -> Ending:
        reaper.join()
        os.close(ended)
        return endings[0]

    reaper = threading.Thread(target=reap, daemon=True)
    reaper.start()
    return Started(process.pid, ended, wait)


class Zygote:
    """A handle on a process that has made a script's first imports, and forks on request.

    Each method raises `ZygoteLostError` if that process is gone.
    """

    def __init__(self, launch: Callable[[int], int], import_timeout: float) -> None:
        """`launch` is given the zygote's end of a socket, and returns its process id."""
        self._socket, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._import_timeout = import_timeout
        with theirs:
            self.pid = launch(theirs.fileno())
        watched = [self._socket.fileno(), sys.stdin.fileno()]
        ready, _, _ = select.select(watched, [], [], import_timeout)
        if sys.stdin.fileno() in ready:
            raise SupervisorDismissedError
        # If its imports have timed out, the short wait makes `_receive` raise at once.
        self._socket.settimeout(30 if ready else 0.01)
        self._receive()

    @classmethod
    def with_tensorflow(
        cls, workspace: Workspace, variables: dict[str, str], import_timeout: float
    ) -> Zygote:
        def launch(descriptor: int) -> int:
            return subprocess.Popen(
                [sys.executable, ENTRY, "zygote", workspace.root, str(descriptor)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd=workspace.root,
                env=variables,
                pass_fds=[descriptor],
                start_new_session=True,
            ).pid

        return cls(launch, import_timeout)

    def with_more(self, modules: tuple[str, ...]) -> Zygote:
        """Returns a new zygote, forked from this one, that has also imported `modules`."""
        return Zygote(
            lambda descriptor: self._fork(" ".join(["import", *modules]), descriptor),
            self._import_timeout,
        )

    def start(self, stdout: int, stderr: int) -> Started:
        def wait() -> Ending:
            status, cpu_seconds, peak = self._receive().split()
            return Ending(int(status), float(cpu_seconds), int(peak))

        return Started(self._fork("run", stdout, stderr), self._socket.fileno(), wait)

    def _fork(self, request: str, *descriptors: int) -> int:
        """Sends a request with open descriptors, and returns the id of the new child."""
        try:
            rights = (socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", descriptors))
            self._socket.sendmsg([request.encode()], [rights])
        except OSError as error:
            raise ZygoteLostError from error
        return int(self._receive())

    def _receive(self) -> bytes:
        try:
            answer = self._socket.recv(256)
        except OSError:
            answer = b""
        if not answer:
            self._socket.close()
            raise ZygoteLostError
        return answer


class Limits:
    """Says whether a run has breached its limit of "memory" or of "process"es.

    In a container the kernel enforces them and counts each breach. Elsewhere they are sampled.
    """

    def __init__(self, memory: int, tasks: int, in_container: bool) -> None:
        self._memory = memory
        self._tasks = tasks
        self._in_container = in_container
        self._before = self._breaches()

    def counted_breach(self) -> str | None:
        """Returns the limit for which the kernel has counted a breach since the run began."""
        for (kind, path), count in self._breaches().items():
            if count > self._before[kind, path]:
                return kind
        return None

    def measured_breach(self, running: list[Process]) -> str | None:
        """Returns the limit that these processes exceed together."""
        if sum(process.threads for process in running) > self._tasks:
            return "process"
        if sum(process.resident for process in running) <= self._memory:
            return None
        # That sum counts shared pages many times. The exact one is too slow to take at every tick.
        return "memory" if sum(map(proportional_memory, running)) > self._memory else None

    def _breaches(self) -> dict[tuple[str, str], int]:
        if not self._in_container:
            return {}
        return {(kind, path): _counter(path, name) for kind, path, name in _COUNTERS}


def _counter(path: str, name: str) -> int:
    with contextlib.suppress(OSError), open(path) as file:
        return sum(int(line.split()[1]) for line in file if line.split()[0] == name)
    return 0
