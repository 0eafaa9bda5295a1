"""Runs the tools that resolve, download and install, and makes sense of their failures.

A `Provisioner` runs the steps of one environment. A step that fails raises `StepFailedError`.
"""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from uv import find_uv_bin

from runner.domain.errors import MachineError
from runner.system import leases, network
from runner.system.cache import Cache
from runner.system.cancel import Cancellation
from runner.system.secrets import redact
from runner.system.text import without_colour

Value = TypeVar("Value")
OWNER_VARIABLE = "TFMATRIX_OWNER"
_UV = find_uv_bin()  # Now, for it is not safe to call from two threads at once.
_UV_VARIABLES = {
    "UV_NO_CONFIG": "1",
    "UV_PYTHON_DOWNLOADS": "never",
    "PYTHONPATH": "",
    "PYTHONHOME": "",
}
_RETRY_PAUSES = (1, 4)
# How uv, rattler, requests and Docker word a fault of the network that may pass.
_NETWORK_FAULT = re.compile(
    r"failed to (fetch|download(?! and build))"  # "download and build" is a build's failure.
    r"|error sending request|connection (reset|refused|closed)|dns error|could not resolve"
    r"|timed out|(?<![\w.-])timeout(?![\w=<>-])"  # But not a package such as pytest-timeout.
    r"|\b(429|50[0234]) [A-Z]"  # An HTTP status, as in "503 Service Unavailable".
    r"|unexpected (eof|end of file)|download error|error decoding response",
    re.IGNORECASE,
)
# uv reports these as packages that do not exist. Another try would not help.
_INDEX_OUT_OF_REACH = re.compile(
    r"could not be queried|network was disabled|\b40[13] (Unauthorized|Forbidden)"
)
_FIRST_LINE_OF_AN_ERROR = re.compile(
    r"^\s*(error\b|critical\b|No solution found|Failed to )", re.MULTILINE | re.IGNORECASE
)
# All of an address but its last part, which is mostly the name of a package or a file.
_ADDRESS = re.compile(r"https?://[^\s`)]*/(?=[^\s`)])")
_TAIL = 4000
"""How many characters at the end of a tool's output are searched for the cause of a failure."""


class StepFailedError(MachineError):
    """A tool has failed. `output` is what it said, without credentials."""

    def __init__(self, message: str, output: str, hint: str) -> None:
        super().__init__(message, hint=hint)
        self.output = output


class Provisioner:
    """Runs the steps that lock and build one environment, for `locking` and the back ends.

    Each step is logged without credentials, has a time limit, ends when the command is cancelled,
    and is tried again after a passing network fault. A step's `what` names it in the log and in
    errors, as in "resolving the packages".
    """

    def __init__(
        self, name: str, cache: Cache, cancellation: Cancellation, owner: str, time_limit: float
    ) -> None:
        self.cache = cache
        self.cancellation = cancellation
        self.owner = owner
        """Marks all that this command starts, so that it can be found if the command dies."""
        self.time_limit = time_limit
        """The seconds that each step may take."""
        self.log_path = cache.logs / f"{name}.log"

    def log(self, text: str) -> None:
        """Adds text to the environment's log, without credentials."""
        # A full disk must not hide the error that is being logged.
        with contextlib.suppress(OSError):
            self.log_path.parent.mkdir(parents=True, exist_ok=True)
            with self.log_path.open("a", encoding="utf-8") as file:
                file.write(redact(text))

    def begin(self, what: str) -> None:
        """Heads a step in the log, unless the run has been cancelled."""
        self.cancellation.check()
        self.log(f"== {time.strftime('%F %T')} {what}\n")

    def run(
        self,
        what: str,
        command: Sequence[str | Path],
        variables: Mapping[str, str] = {},
        stdin: str = "",
    ) -> str:
        """Runs a tool with the user's network settings and logins. Returns its standard output."""
        return self.with_retries(
            lambda: self.run_once(what, command, {**network.tool_variables(), **variables}, stdin)
        )

    def uv(self, what: str, *arguments: str | Path, **variables: str) -> str:
        """Runs uv with our cache, and without the user's configuration files.

        The caller must keep it from building, which would run a package's code.
        """
        variables |= {**_UV_VARIABLES, "UV_CACHE_DIR": str(self.cache.downloads / "uv")}
        with leases.lock(self.cache.lease("downloads"), self.cancellation, shared=True):
            return self.run(what, [_UV, *arguments], variables)

    @contextlib.contextmanager
    def scratch(self) -> Iterator[Path]:
        """Yields a temporary folder in the cache. If this command dies, the next removes it."""
        self.cache.runs.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.cache.runs, prefix=self.owner) as folder:
            yield Path(folder)

    def with_retries(self, step: Callable[[], Value]) -> Value:
        """Calls `step`, and again after a pause for as long as it meets a network fault."""
        for pause in _RETRY_PAUSES:
            try:
                return step()
            except StepFailedError as error:
                if not _NETWORK_FAULT.search(error.output[-_TAIL:]):
                    raise
                self.log(f"A network fault: trying again in {pause} s.\n")
                self.cancellation.sleep(pause)
        return step()

    def failure(self, what: str, output: str) -> StepFailedError:
        """Makes the error for a step that has failed with this output."""
        output = redact(output)
        if "No space left on device" in output:
            hint = "Free some with `tfmatrix clean`, lower --budget, or move TFMATRIX_CACHE."
            return StepFailedError(
                f"{what} failed: the disk is full", "", f"{hint} See {self.log_path}"
            )
        return StepFailedError(f"{what} failed: {cause_in(output)}", output, f"See {self.log_path}")

    def overrun(self, what: str) -> MachineError:
        """Makes the error for a step that has outlasted the time limit."""
        hint = f"See {self.log_path}, or raise `build-timeout`."
        return MachineError(f"{what} took longer than {self.time_limit:g} s", hint=hint)

    def run_once(
        self,
        what: str,
        command: Sequence[str | Path],
        variables: Mapping[str, str],
        stdin: str = "",
    ) -> str:
        """Runs a command with `variables` and none of the user's. Returns its standard output."""
        self.begin(what)
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            env={**variables, OWNER_VARIABLE: self.owner},
            start_new_session=True,
        )
        with self.cancellation.stopping_with(
            lambda: kill_group(process), after=self.time_limit
        ) as overdue:
            try:
                stdout, stderr = process.communicate(stdin)
            except KeyboardInterrupt:
                # It has a session of its own, so the terminal's signal did not reach it.
                kill_group(process)
                raise
        self.log(stderr)
        if overdue.is_set():
            raise self.overrun(what)
        if process.returncode:
            raise self.failure(what, stderr or f"exit status {process.returncode}")
        return stdout


def kill_group(process: "subprocess.Popen[str] | subprocess.Popen[bytes]") -> None:
    """Kills a process that leads a session of its own, with its children."""
    with contextlib.suppress(OSError):
        os.killpg(process.pid, signal.SIGKILL)


def is_network_fault(output: str) -> bool:
    """Says whether a tool could not reach a server. Its answer then says nothing of packages."""
    text = " ".join(output.split())
    return bool(_NETWORK_FAULT.search(text) or _INDEX_OUT_OF_REACH.search(text))


def cause_in(output: str) -> str:
    """Returns the part of a tool's output that names the cause, on one line and with no address."""
    # uv draws its errors with box characters.
    plain = re.sub(r"[^\x00-\x7f]", "", without_colour(output[-_TAIL:]))
    start = _FIRST_LINE_OF_AN_ERROR.search(plain)
    cause = plain[start.start() :] if start else plain[-300:]
    return _ADDRESS.sub(".../", " ".join(cause.split()))[:400].rstrip(".")


def kill_marked(variable: str, value: str) -> None:
    """Ends the processes that inherited our mark, wherever they have gone in the process tree."""
    import psutil  # Slow to import, and most commands leave nothing behind.

    for _ in range(20):  # A process may start another while we look.
        marked = []
        for process in psutil.process_iter(["environ"]):
            if (process.info["environ"] or {}).get(variable) == value:
                marked.append(process)
        if not marked:
            return
        for process in marked:
            with contextlib.suppress(psutil.Error):
                process.kill()
        time.sleep(0.05)
