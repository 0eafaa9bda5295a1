"""Reads a job from standard input, runs it, and answers with an observation, until the input ends."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import resource
import signal
import sys
from typing import Any

from . import processes, variables
from .launch import SupervisorDismissedError, Zygote, ZygoteLostError, start_fresh
from .limits import Limits
from .watch import Watch
from .workspace import Workspace, remove

_SHARED_IN_CONTAINER = ("/tmp", "/dev/shm")


class Supervisor:
    def __init__(self, workspace: Workspace, in_container: bool) -> None:
        self._workspace = workspace
        self._in_container = in_container
        self._zygote: Zygote | None = None
        self._can_fork = True

    def run(self, job: dict[str, Any]) -> dict[str, Any]:
        self._clear()
        cell_variables = variables.for_job(self._workspace, job)
        if job["fork"] and self._can_fork:
            try:
                return self._run_forked(job, cell_variables)
            except ZygoteLostError:
                self._can_fork = self._zygote is not None  # One that never got ready will not next time.
                self._zygote = None
                processes.kill_descendants(spare=None)
                self._clear()
        start = functools.partial(start_fresh, self._workspace, cell_variables)
        return {**self._watch(job).observe(start), "process": "fresh"}

    def _run_forked(self, job: dict[str, Any], cell_variables: dict[str, str]) -> dict[str, Any]:
        if self._zygote is None:
            self._zygote = Zygote(self._workspace, cell_variables, job["import_timeout"])
        return {**self._watch(job).observe(self._zygote.start), "process": "forked"}

    def _watch(self, job: dict[str, Any]) -> Watch:
        self._workspace.fill(job)
        limits = Limits(job["memory"], job["processes"], self._in_container)
        return Watch(self._workspace, job, limits, self._zygote.pid if self._zygote else None)

    def _clear(self) -> None:
        if self._in_container:
            for folder in filter(os.path.isdir, _SHARED_IN_CONTAINER):
                for path in (os.path.join(folder, name) for name in os.listdir(folder)):
                    if path != self._workspace.root:
                        remove(path)
        self._workspace.reset()


def main(root: str, place: str) -> None:
    # With no handler, no signal from inside a container reaches its first process.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    processes.adopt_orphans()
    supervisor = Supervisor(Workspace(root), in_container=place == "container")
    try:
        with contextlib.suppress(SupervisorDismissedError, BrokenPipeError):
            for line in sys.stdin.buffer:
                print(json.dumps(supervisor.run({**variables.cell(), **json.loads(line)})), flush=True)
    finally:
        processes.kill_descendants(spare=None)
        remove(root)
