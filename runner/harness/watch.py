"""Watches one run from its start to its end, and writes down what it did."""

from __future__ import annotations

import base64
import contextlib
import os
import select
import signal
import sys
import time
from typing import Any, Callable

from . import devices, errors, passes, processes
from .capture import Capture, Quotes
from .events import Events
from .processes import Limits, Started, SupervisorDismissedError
from .transcript import Transcript
from .workspace import Workspace, read_end

_TICK = 0.1
_TICK_WHILE_WEIGHING = 0.03


class Watch:
    def __init__(
        self, workspace: Workspace, job: dict[str, Any], limits: Limits, zygotes: list[int]
    ) -> None:
        self._workspace = workspace
        self._job = job
        self._limits = limits
        self._zygotes = zygotes
        self._memory: list[tuple[float, int]] = []
        self._quotes = Quotes(
            base64.b64decode(code) for name, code in job["files"].items() if name.endswith(".py")
        )
        self._stdout = Capture(job["needles"], self._quotes, job["values"])
        self._stderr = Capture(job["needles"], self._quotes, job["values"])
        self._transcript = Transcript(workspace) if job["values"] else None
        self._pipes: dict[int, Capture] = {}
        self._began = time.monotonic()

    def observe(self, start: Callable[[int, int], Started]) -> dict[str, Any]:
        (stdout, child_stdout), (stderr, child_stderr) = os.pipe(), os.pipe()
        self._pipes = {stdout: self._stdout, stderr: self._stderr}
        try:
            try:
                started = start(child_stdout, child_stderr)
            finally:
                os.close(child_stdout)
                os.close(child_stderr)
            try:
                stopped_for = self._wait(started)
                seconds = time.monotonic() - self._began
                if stopped_for == "time":
                    _dump_stack(started)
            finally:
                processes.kill_group(started.pid)
            ending = started.wait()
            processes.kill_descendants(spare=self._zygotes)
            self._drain()
        finally:
            os.close(stdout)
            os.close(stderr)
        return self._observation(ending, self._limits.counted_breach() or stopped_for, seconds)

    def _wait(self, started: Started) -> str | None:
        """None when the process ended by itself, else why it must be stopped."""
        is_weighing = self._job["passes"] > 1
        tick = _TICK_WHILE_WEIGHING if is_weighing else _TICK
        next_check = self._began + tick
        while True:
            ready = select.select([*self._pipes, started.ended, sys.stdin.fileno()], [], [], tick)[
                0
            ]
            self._read(ready)
            if sys.stdin.fileno() in ready:
                raise SupervisorDismissedError
            if started.ended in ready:
                return None
            if time.monotonic() >= next_check:
                running = processes.descendants(self._zygotes)
                if is_weighing:
                    self._memory.append((time.time(), sum(process.resident for process in running)))
                reason = (
                    self._limits.counted_breach()
                    or self._limits.measured_breach(running)
                    or self._overdue()
                )
                if reason:
                    return reason
                next_check = time.monotonic() + tick

    def _overdue(self) -> str | None:
        elapsed, timeout = time.monotonic() - self._began, self._job["timeout"]
        if elapsed <= timeout:
            return None
        with contextlib.suppress(OSError):
            beat = os.path.join(self._workspace.work, self._job["heartbeat"])
            if self._job["heartbeat"] and time.time() - os.path.getmtime(beat) <= timeout:
                return None
        events = Events(self._workspace.events)
        if events.importing or not events.values("started"):
            return "import" if elapsed > timeout + self._job["import_timeout"] else None
        return "time" if elapsed - events.import_seconds() > timeout else None

    def _read(self, ready: list[int]) -> None:
        for pipe in set(ready) & set(self._pipes):
            chunk = os.read(pipe, 1 << 16)
            self._pipes[pipe].feed(chunk)
            if not chunk:
                del self._pipes[pipe]

    def _drain(self) -> None:
        give_up = (
            time.monotonic() + 1
        )  # Where orphans cannot be found, one may hold a pipe for ever.
        while self._pipes and time.monotonic() < give_up:
            self._read(select.select(list(self._pipes), [], [], _TICK)[0])

    def _observation(
        self, ending: processes.Ending, stopped_for: str | None, seconds: float
    ) -> dict[str, Any]:
        events, status = Events(self._workspace.events), ending.status
        files, files_left_out = self._workspace.written_files(self._job)
        uncaught = events.first("uncaught")
        exited = events.first("exited") if status > 0 else {}
        stdout, stderr = self._stdout.text, self._stderr.text
        truncated = self._stdout.truncated or self._stderr.truncated
        found = self._stdout.found | self._stderr.found
        import_log = read_end(self._workspace.import_log) if events.importing else ""
        fault_kind, fault = _fault(stopped_for, status, events) or (None, None)
        source = base64.b64decode(self._job["files"].get(self._job["script"], ""))
        overrides = devices.overrides(events, source)
        omissions = _omissions(events)
        return {
            "seconds": round(max(0.0, seconds - events.import_seconds()), 3),
            "cpu_seconds": round(max(0.0, ending.cpu_seconds - events.import_cpu_seconds()), 3),
            "peak_megabytes": round(ending.peak_bytes / 1e6),
            "exit_code": status if status >= 0 and not stopped_for else None,
            "signal": errors.signal_name(-status) if status < 0 and not stopped_for else None,
            "timed_out": stopped_for == "time",
            "fault": fault,
            "fault_kind": fault_kind,
            "exceptions": uncaught.get("exceptions", []),
            "traceback": (uncaught or exited).get("traceback")
            or read_end(self._workspace.crash_log),
            "exited_at": sum(events.values("exited-at")[:1]),
            "branches": _branches(events),
            "side_errors": _side_errors(events, stdout, stderr, self._workspace.work),
            "stdout": stdout,
            "stderr": stderr + import_log,
            "quoted": sorted({*self._quotes.found_in(stdout), *self._quotes.found_in(stderr)}),
            "stdout_digest": self._stdout.digest if self._stdout.truncated else "",
            "truncated": truncated,
            "searched": [[needle, needle in found] for needle in self._job["needles"] if truncated],
            "traced": len(events.values("traced")),
            "compiled": self._workspace.compiled_modules(),
            "ran_eagerly": bool(events.values("ran-eagerly")),
            "overrides": [sentence for _, sentence in overrides],
            "override_kinds": [kind for kind, _ in overrides],
            "omissions": [sentence for _, sentence in omissions],
            "omission_kinds": [kind for kind, _ in omissions],
            "looked_for_gpu": bool(events.values("looked-for-gpu")),
            "outside_code": bool(events.values("outside-code")),
            "outside_files": dict.fromkeys(events.values("outside-read"), ""),
            "printed": self._transcript
            and self._transcript.printed(events, self._stdout, self._stderr),
            "passes": passes.measured(events, self._memory),
            "files": files,
            "files_left_out": files_left_out,
        }


def _branches(events: Events) -> list[tuple[int, bool]]:
    return sorted(
        {
            (int(line), kind == "if-true")
            for kind in ("if-true", "if-false")
            for line in events.values(kind)
        }
    )


def _dump_stack(started: Started) -> None:
    """The script's process writes its stack to the crash log when it is aborted."""
    with contextlib.suppress(OSError):
        os.kill(started.pid, signal.SIGABRT)
    select.select([started.ended], [], [], 1)


def _side_errors(
    events: Events, stdout: str, stderr: str, case_folder: str
) -> list[dict[str, Any]]:
    found = events.values("side-error")
    if events.values("child-failed") and not any(error["place"] == "child" for error in found):
        found += errors.of_failed_child(stderr) or errors.of_failed_child(stdout)
    found += [
        {"place": "child", "signal": name} for name in sorted(set(events.values("child-crashed")))
    ]
    return found + errors.of_exit_handlers_and_finalizers(stderr, case_folder)


def _omissions(events: Events) -> list[tuple[str, str]]:
    found = events.values("omission")
    if events.values("test-ran"):
        return found
    if events.values("test-skipped"):
        return [*found, ("no-test-ran", "it skips all of its tests")]
    if events.values("defines-tests"):
        sentence = "it defines tests and runs none (`tfmatrix test` runs a pytest suite)"
        return [*found, ("no-test-ran", sentence)]
    return found


def _fault(stopped_for: str | None, status: int, events: Events) -> tuple[str, str] | None:
    if stopped_for in ("memory", "process"):
        return f"{stopped_for}-limit", f"it reached the runner's {stopped_for} limit"
    if stopped_for == "import":
        return "import", "TensorFlow's import did not finish"
    if events.importing:
        chain = events.first("uncaught").get("exceptions")
        cause = (
            f"{chain[0]['types'][0].rpartition('.')[2]}: {chain[0]['message']}"
            if chain
            else f"status {status}"
        )
        return "import", f"TensorFlow's import failed ({' '.join(cause.split())[:300]})"
    if events.values("harness-failed"):
        return "set-up", f"the mode could not be set: {events.values('harness-failed')[0]}"
    if not events.values("started"):
        return "set-up", f"the interpreter ended with status {status} before the script began"
    return None
