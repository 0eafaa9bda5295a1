"""Runs pytest inside a cell.

`run_suite` runs a whole suite, and its `Reporter` writes each step down for `suite.rounds` to read.
`run_test` runs one test as if it were a plain script, with the help of `FirstFailure`.
"""

from __future__ import annotations

import contextlib
import gc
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
# Each path of the machine, with what a report shows in its place.
_PATHS = (
    (ROOT + os.sep, ""),
    (os.path.dirname(ROOT), "<run>"),
    (ROOT.rpartition("/_/_/_/")[0] or ROOT, "<run>"),  # It holds the home and temporary folders.
    (sys.prefix, "<env>"),
    (os.path.relpath(sys.prefix, ROOT), "<env>"),
)
_SECONDS_TO_COLLECT = 120
_LONGEST_TEXT = 16000
"""Enough for a traceback to keep the project's frames above a library's many."""
_LONGEST_ERROR = 4000
_LONGEST_MESSAGE = 1000


def run_suite() -> None:
    """Runs the suite without the tests and files that `omitted.json` lists."""
    with open(os.path.join(OURS, "omitted.json")) as file:
        reporter = Reporter(set(json.load(file)))
    arguments = ["--continue-on-collection-errors", *_OPTIONS, *sys.argv[1:]]
    plugins: list[object] = [InOneProcess(), reporter]
    with contextlib.suppress(FileNotFoundError), open(os.path.join(OURS, "only.json")) as file:
        chosen = json.load(file)
        plugins += [Only(chosen)] if chosen else []
    status = pytest.main(arguments, plugins=plugins)
    reporter.write("end", status=int(status))


def run_test(test: str) -> None:
    """Prints only what the test prints, and raises what it raised, with the test's own frames."""
    watcher = FirstFailure(sys.stdout)
    arguments = [*_OPTIONS, "-s", "-x", test, *sys.argv[1:]]
    with contextlib.redirect_stdout(io.StringIO()) as summary:
        status = pytest.main(arguments, plugins=[InOneProcess(), watcher])
    # Before Python 3.11, pytest brings a hook that would print our frames too.
    sys.excepthook = sys.__excepthook__
    if watcher.error:
        frames = watcher.error.__traceback__
        while frames and not _is_the_users(frames.tb_frame.f_code.co_filename):
            frames = frames.tb_next
        raise watcher.error.with_traceback(frames)
    if watcher.failure:
        raise AssertionError(watcher.failure)
    # Status 1 with no failure comes from a floor on coverage, which one test cannot meet.
    if not watcher.has_finished or status not in (0, 1):
        last_line = summary.getvalue().strip().rpartition(os.linesep)[2].strip("=! ")
        sys.exit(f"pytest did not run {test}: {last_line}")


class InOneProcess:
    """Switches pytest-xdist off. Cells run side by side, and its workers would lack the mode."""

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: Any) -> Any:
        if hasattr(config.option, "numprocesses"):
            config.option.numprocesses = 0
            config.option.dist = "no"
        yield


class Only:
    """Keeps the chosen tests and files, and imports no other file of tests."""

    def __init__(self, chosen: list[str]) -> None:
        self._names = {name.partition("[")[0] for name in chosen}
        self._files = {name.partition("::")[0] for name in chosen}

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Any:
        if _is_a_file(collector) and collector.nodeid not in self._files:
            collector.collect = list
        yield

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        items[:] = [item for item in items if self._is_chosen(item.nodeid)]

    def _is_chosen(self, test: str) -> bool:
        return test.partition("[")[0] in self._names or test.partition("::")[0] in self._names


class FirstFailure:
    """Keeps the first error of the session, wherever pytest caught it."""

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
        """Gives the test the real output. pytest's reporter has taken the other stream by now."""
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

    A test may have `open`, `json` or `os` patched while its outcome is reported. So the reporter
    takes hold of all that it needs beforehand.
    """

    def __init__(self, omitted: set[str]) -> None:
        self._omitted = omitted
        self._file = io.FileIO(os.path.join(OURS, "report.jsonl"), "a")
        self._encode = json.JSONEncoder().encode
        self._process = os.getpid()
        self._getpid = os.getpid
        # The harness supplies this. It returns how the cell's mode or device was left since the
        # last call, or is left still.
        self._take_overrides = getattr(sys, "_tfmatrix_take_overrides", list)

    def write(self, kind: str, **fields: object) -> None:
        # A child that a test has forked may run on into pytest.
        if self._getpid() == self._process:
            self._file.write(self._encode({"kind": kind, **fields}).encode() + b"\n")

    def _collecting(self, file: str = "") -> None:
        """Notes the file that is being imported, and allows it longer than one test.

        The time-out counts from the report's date, so that date is set ahead.
        """
        self.write("collecting", id=file)
        os.utime(self._file.name, (time.time() + _SECONDS_TO_COLLECT,) * 2)

    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self) -> None:
        self._collecting()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Any:
        is_file = _is_a_file(collector)
        if is_file:
            self._collecting(collector.nodeid)
            if collector.nodeid in self._omitted:
                collector.collect = list  # It then finds no test, and is never imported.
        yield
        if is_file:
            self._collecting()

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed and report.nodeid not in self._omitted:
            self._write_report(report, "collect")

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        items[:] = [item for item in items if _shown(item.nodeid) not in self._omitted]

    def pytest_collection_finish(self, session: Any) -> None:
        self.write("collected", ids=[_shown(item.nodeid) for item in session.items])
        gc.freeze()  # What is there now stays to the end, so the collector need not visit it.

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.write("start", id=_shown(nodeid))
        self._take_overrides()  # What is over by now is not this test's.

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.when == "call" or not report.passed:
            self._write_report(report, report.when)

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self.write("finish", id=_shown(nodeid), overrides=self._take_overrides())

    def pytest_exception_interact(self, node: Any, call: Any) -> None:
        error = _behind_pytests_own(call.excinfo.value)
        classes = type(error).__mro__[:-2] or [type(error)]  # Less BaseException and object.
        raised = {
            "types": [f"{cls.__module__}.{cls.__name__}" for cls in classes],
            "message": _shown(error, _LONGEST_ERROR),
        }
        self.write("raised", id=_shown(node.nodeid), error=raised)

    def _write_report(self, report: Any, phase: str) -> None:
        text = report.longreprtext if report.longrepr else ""  # Even an empty one is slow to make.
        if hasattr(report, "wasxfail") and report.skipped:
            text = f"expected to fail: {report.wasxfail}"
        elif report.skipped and isinstance(report.longrepr, tuple):
            text = report.longrepr[2].replace("Skipped: ", "", 1)
        output = report.capstdout + report.capstderr if report.failed else ""
        self.write(
            "report",
            id=_shown(report.nodeid),
            phase=phase,
            outcome=report.outcome,
            seconds=round(getattr(report, "duration", 0), 3),
            text=_shown(text),
            output=_shown(output, _LONGEST_MESSAGE),
        )


def _is_a_file(collector: Any) -> bool:
    # Before pytest 8, a package counts as a file too.
    return isinstance(collector, pytest.File) and type(collector).__name__ != "Package"


def _behind_pytests_own(error: BaseException) -> BaseException:
    """Returns the user's error, where pytest has wrapped it in one of its own."""
    if type(error).__name__ in ("CollectError", "ConftestImportFailure"):
        return error.__cause__ or error.__context__ or error
    return error


def _is_the_users(path: str) -> bool:
    return path.startswith(ROOT + os.sep) and not path.startswith(OURS + os.sep)


def _shown(text: object, length: int = _LONGEST_TEXT) -> str:
    """Returns the text with no path of the machine, and without its middle if it is long."""
    plain = str(text).encode("utf-8", "replace").decode()
    if os.sep not in plain and len(plain) <= length:
        return plain
    for path, name in _PATHS:
        plain = plain.replace(path, name)
    if len(plain) <= length:
        return plain
    return f"{plain[: length // 4]}\n...\n{plain[-length * 3 // 4 :]}"
