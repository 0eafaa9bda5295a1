"""Runs pytest inside a cell: a whole suite with a report of each step, or one test as if it were a plain script."""

from __future__ import annotations

import contextlib
import io
import json
import os
import sys
import time
from typing import Any

import pytest

ROOT = os.getcwd()
OURS = os.path.join(ROOT, ".tfmatrix")
_OPTIONS = ["--rootdir", ROOT, "--color=no", "--tb=short"]
_PATHS = (
    (ROOT + os.sep, ""),
    (os.path.dirname(ROOT), "<run>"),
    (sys.prefix, "<env>"),
    (os.path.relpath(sys.prefix, ROOT), "<env>"),
)
_SECONDS_TO_COLLECT = 120
_LONGEST_TEXT = 4000


def run_suite() -> None:
    """Leaves out the tests and files that an earlier process has finished, which `done.json` lists."""
    with open(os.path.join(OURS, "done.json")) as file:
        reporter = Reporter(set(json.load(file)))
    arguments = ["--continue-on-collection-errors", *_OPTIONS, *sys.argv[1:]]
    reporter.write("end", status=int(pytest.main(arguments, plugins=[InOneProcess(), reporter])))


def run_test(test: str) -> None:
    """Prints only what the test prints, and raises what it raised, with the test's own frames."""
    watcher = FirstFailure(sys.stdout)
    with contextlib.redirect_stdout(io.StringIO()) as summary:
        status = pytest.main(
            [*_OPTIONS, "-s", "-x", test, *sys.argv[1:]], plugins=[InOneProcess(), watcher]
        )
    sys.excepthook = (
        sys.__excepthook__
    )  # Before Python 3.11, pytest brings a hook that would print our frames too.
    if watcher.error:
        frames = watcher.error.__traceback__
        while frames and not _is_the_users(frames.tb_frame.f_code.co_filename):
            frames = frames.tb_next
        raise watcher.error.with_traceback(frames)
    if watcher.failure:
        raise AssertionError(watcher.failure)
    # A project's floor on coverage cannot be met by one test, and says nothing about it.
    if not watcher.has_finished or status not in (0, 1):
        sys.exit(
            f"pytest did not run {test}: {summary.getvalue().strip().rpartition(os.linesep)[2].strip('=! ')}"
        )


class InOneProcess:
    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: Any) -> Any:
        if hasattr(
            config.option, "numprocesses"
        ):  # Cells run side by side already, and workers would lack the mode.
            config.option.numprocesses, config.option.dist = 0, "no"
        yield


class FirstFailure:
    def __init__(self, stdout: Any) -> None:
        self._stdout = stdout
        self.error: BaseException | None = None
        self.failure = ""
        self.has_finished = False

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self) -> Any:
        outcome = yield
        if outcome.excinfo:
            self.error = _behind_pytests_own(outcome.excinfo[1])

    def pytest_sessionstart(self) -> None:
        """By now pytest's own reporter has taken the stream that nobody reads."""
        sys.stdout = self._stdout

    def pytest_exception_interact(self, call: Any) -> None:
        self.error = self.error or _behind_pytests_own(call.excinfo.value)

    def pytest_collectreport(self, report: Any) -> None:
        self.has_finished = self.has_finished or report.skipped

    def pytest_runtest_logreport(self, report: Any) -> None:
        self.has_finished = self.has_finished or report.when == "call" or report.skipped
        if report.failed:
            self.failure = self.failure or report.longreprtext


class Reporter:
    """Writes down each step at once, so that a crash loses only the test that caused it.

    Tests patch `open`, `json` and `os` while their outcome is reported, so it keeps its own hold on what it needs.
    """

    def __init__(self, done: set[str]) -> None:
        self._done = done
        self._file = io.FileIO(os.path.join(OURS, "report.jsonl"), "a")
        self._encode = json.JSONEncoder().encode
        self._process, self._getpid = os.getpid(), os.getpid

    def write(self, kind: str, **fields: object) -> None:
        if (
            self._getpid() == self._process
        ):  # A child that a test has forked may run on into pytest.
            self._file.write(self._encode({"kind": kind, **fields}).encode() + b"\n")

    def _collecting(self, file: str = "") -> None:
        """The time-out counts from the report's date. Importing a whole project may take much longer than one test."""
        self.write("collecting", id=file)
        os.utime(self._file.name, (time.time() + _SECONDS_TO_COLLECT,) * 2)

    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self) -> None:
        self._collecting()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Any:
        is_file = isinstance(collector, pytest.File) and type(collector).__name__ != "Package"
        if is_file:
            self._collecting(collector.nodeid)
            if collector.nodeid in self._done:
                collector.collect = list
        yield
        if is_file:
            self._collecting()

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed and report.nodeid not in self._done:
            self._write_report(report, "collect")

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        items[:] = [item for item in items if _shown(item.nodeid) not in self._done]

    def pytest_collection_finish(self, session: Any) -> None:
        self.write("collected", ids=[_shown(item.nodeid) for item in session.items])

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.write("start", id=_shown(nodeid))

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.when == "call" or not report.passed:
            self._write_report(report, report.when)

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self.write("finish", id=_shown(nodeid))

    def pytest_exception_interact(self, node: Any, call: Any) -> None:
        error = _behind_pytests_own(call.excinfo.value)
        types = [
            f"{one.__module__}.{one.__name__}" for one in type(error).__mro__[:-2] or [type(error)]
        ]
        self.write(
            "raised", id=_shown(node.nodeid), error={"types": types, "message": _shown(error, 1000)}
        )

    def _write_report(self, report: Any, phase: str) -> None:
        text = report.longreprtext
        if hasattr(report, "wasxfail") and report.skipped:
            text = f"expected to fail: {report.wasxfail}"
        elif report.skipped and isinstance(report.longrepr, tuple):
            text = report.longrepr[2].replace("Skipped: ", "", 1)
        self.write(
            "report",
            id=_shown(report.nodeid),
            phase=phase,
            outcome=report.outcome,
            seconds=round(getattr(report, "duration", 0), 3),
            text=_shown(text),
            output=_shown(report.capstdout + report.capstderr, 1000) if report.failed else "",
        )


def _behind_pytests_own(error: BaseException) -> BaseException:
    if type(error).__name__ in ("CollectError", "ConftestImportFailure"):
        return error.__cause__ or error.__context__ or error
    return error


def _is_the_users(path: str) -> bool:
    return path.startswith(ROOT + os.sep) and not path.startswith(OURS + os.sep)


def _shown(text: object, length: int = _LONGEST_TEXT) -> str:
    """The text with no path of the machine, and with its middle left out if it is long."""
    plain = str(text).encode("utf-8", "replace").decode()
    for path, name in _PATHS:
        plain = plain.replace(path, name)
    return (
        plain
        if len(plain) <= length
        else f"{plain[: length // 4]}\n...\n{plain[-length * 3 // 4 :]}"
    )
