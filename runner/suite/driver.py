"""Runs pytest inside a cell, and writes down each step at once, so that a crash loses only the test that caused it.

The runner never imports this file: it is the script of each run. It must work on Python 3.7 and pytest 5.
"""

from __future__ import annotations

import json
import os
import sys
import time
from typing import Any

import pytest

ROOT = os.getcwd()
REPORT = os.path.join(ROOT, ".tfmatrix", "report.jsonl")
_PREFIX_FROM_ROOT = os.path.relpath(sys.prefix, ROOT)
_SECONDS_TO_COLLECT = 120
_LONGEST_TEXT = 4000


def write(kind: str, **fields: object) -> None:
    with open(REPORT, "a") as file:
        file.write(json.dumps({"kind": kind, **fields}) + "\n")


def collecting(file: str = "") -> None:
    """The time-out counts from the report's date. Importing a whole project may take much longer than one test."""
    write("collecting", id=file)
    os.utime(REPORT, (time.time() + _SECONDS_TO_COLLECT,) * 2)


def shown(text: object, length: int = _LONGEST_TEXT) -> str:
    """With no path of the machine."""
    plain = str(text).replace(ROOT + os.sep, "").replace(os.path.dirname(ROOT), "<run>").replace(sys.prefix, "<env>")
    plain = plain.replace(_PREFIX_FROM_ROOT, "<env>").encode("utf-8", "replace").decode()
    return plain if len(plain) <= length else f"{plain[: length // 4]}\n...\n{plain[-length * 3 // 4 :]}"


def described(error: BaseException) -> dict[str, object]:
    if type(error).__name__ == "CollectError":
        error = error.__cause__ or error.__context__ or error
    return {
        "types": [f"{one.__module__}.{one.__name__}" for one in type(error).__mro__[:-2] or [type(error)]],
        "message": shown(error, 1000),
    }


class Reporter:
    def __init__(self, done: set[str]) -> None:
        self._done = done

    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self) -> None:
        collecting()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: Any) -> Any:
        if hasattr(config.option, "numprocesses"):  # Cells run side by side already, and workers would lack the mode.
            config.option.numprocesses, config.option.dist = 0, "no"
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Any:
        is_file = isinstance(collector, pytest.File) and type(collector).__name__ != "Package"
        if is_file:
            collecting(collector.nodeid)
            if collector.nodeid in self._done:
                collector.collect = list
        yield
        if is_file:
            collecting()

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed and report.nodeid not in self._done:
            self._write_report(report, "collect")

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        items[:] = [item for item in items if shown(item.nodeid) not in self._done]

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        write("start", id=shown(nodeid))

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.when == "call" or not report.passed:
            self._write_report(report, report.when)

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        write("finish", id=shown(nodeid))

    def pytest_exception_interact(self, node: Any, call: Any) -> None:
        write("raised", id=shown(node.nodeid), error=described(call.excinfo.value))

    def _write_report(self, report: Any, phase: str) -> None:
        text = report.longreprtext
        if hasattr(report, "wasxfail") and report.skipped:
            text = f"expected to fail: {report.wasxfail}"
        elif report.skipped and isinstance(report.longrepr, tuple):
            text = report.longrepr[2].replace("Skipped: ", "", 1)
        write(
            "report",
            id=shown(report.nodeid),
            phase=phase,
            outcome=report.outcome,
            seconds=round(getattr(report, "duration", 0), 3),
            text=shown(text),
            output=shown(report.capstdout + report.capstderr, 1000) if report.failed else "",
        )


def main() -> None:
    site = os.path.join(ROOT, ".tfmatrix", "site")
    sys.path.insert(1, site)
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, (ROOT, site, os.environ.get("PYTHONPATH"))))
    with open(os.path.join(ROOT, ".tfmatrix", "done.json")) as file:
        done = set(json.load(file))
    options = ["--continue-on-collection-errors", "--rootdir", ROOT, "--color=no", "--tb=short"]
    write("end", status=int(pytest.main([*options, *sys.argv[1:]], plugins=[Reporter(done)])))


if __name__ == "__main__":
    main()
