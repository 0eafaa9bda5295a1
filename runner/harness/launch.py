"""The two ways to start a run: a fresh interpreter, or a child of a zygote."""

from __future__ import annotations

import array
import os
import select
import socket
import subprocess
import sys
import threading
from typing import Callable, NamedTuple

from . import processes
from .workspace import Workspace

ENTRY = os.path.join(os.path.dirname(os.path.abspath(__file__)), "__main__.py")


class ZygoteLostError(Exception):
    pass


class SupervisorDismissedError(Exception):
    """Standard input closed: the runner is done, or gone."""


class Started(NamedTuple):
    pid: int
    ended: int
    """A descriptor that turns readable when the process has ended."""
    wait: Callable[[], processes.Ending]


def start_fresh(workspace: Workspace, variables: dict[str, str], stdout: int, stderr: int) -> Started:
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
        endings.append(processes.wait_for(process.pid))
        process.returncode = endings[0].status
        os.close(ending)

    def wait() -> processes.Ending:
        reaper.join()
        os.close(ended)
        return endings[0]

    reaper = threading.Thread(target=reap, daemon=True)
    reaper.start()
    return Started(process.pid, ended, wait)


class Zygote:
    """A process that has made a script's first imports. Each method raises ZygoteLostError if it is gone."""

    def __init__(self, launch: Callable[[int], int], import_timeout: float) -> None:
        """`launch` is given the zygote's end of a socket, and returns its process id."""
        self._socket, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._import_timeout = import_timeout
        with theirs:
            self.pid = launch(theirs.fileno())
        ready = select.select([self._socket.fileno(), sys.stdin.fileno()], [], [], import_timeout)[0]
        if sys.stdin.fileno() in ready:
            raise SupervisorDismissedError
        self._socket.settimeout(30 if ready else 0.01)
        self._receive()

    @classmethod
    def with_tensorflow(cls, workspace: Workspace, variables: dict[str, str], import_timeout: float) -> Zygote:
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
        return Zygote(lambda descriptor: self._fork(" ".join(["import", *modules]), descriptor), self._import_timeout)

    def start(self, stdout: int, stderr: int) -> Started:
        def wait() -> processes.Ending:
            status, cpu_seconds, peak = self._receive().split()
            return processes.Ending(int(status), float(cpu_seconds), int(peak))

        return Started(self._fork("run", stdout, stderr), self._socket.fileno(), wait)

    def _fork(self, request: str, *descriptors: int) -> int:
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
