"""Records errors that are shown and do not end the script: in a handler, test, thread or child.

An exception counts once its class or its text is written to standard output or error. One that is
caught in silence does not, and nor does text that only looks like a traceback.
"""

from __future__ import annotations

import ast
import contextlib
import os
import re
import signal
import sys
import traceback
from types import ModuleType
from typing import Any

from . import errors, hooks
from .events import EventLog

CAUGHT_HOOK = "_tfmatrix_caught"
"""The attribute of `sys` that `instrumenting` has each `except` clause of the script call."""

_MOST_ERRORS = 100
_CRASHES = (
    signal.SIGABRT,
    signal.SIGBUS,
    signal.SIGFPE,
    signal.SIGILL,
    signal.SIGSEGV,
    signal.SIGSYS,
    signal.SIGTRAP,
)
_PLACES_BY_CATCHER = {"threading": "thread", "multiprocessing.process": "child"}
# A shorter piece of a message could be printed by chance, and a longer one may be cut.
_SHORTEST_PIECE, _LONGEST_PIECE = 6, 24
_ACCELERATOR = re.compile(r"gpu|cuda|tpu|metal|accelerator", re.IGNORECASE)
_FINDS_FUNCTIONS_BY_NAME = {"globals", "locals", "vars", "dir", "getmembers", "__dict__"}


class SideErrors:
    """Watches the script's process. Forked children inherit it, and write to the same events."""

    def __init__(self, case_folder: str, events: EventLog) -> None:
        self._case_folder = case_folder
        self._events = events
        self._known: set[tuple[type, str]] = set()
        # For each error that is not yet shown, the texts that would show it, and its description.
        # The exception itself would keep the script's frames and tensors alive.
        self._unshown: dict[tuple[type, str], tuple[list[str], dict[str, Any]]] = {}
        self._last_caught_id = 0
        self._last_caught_place = ""

    def install(self) -> None:
        setattr(sys, CAUGHT_HOOK, self._caught)
        self._watch_streams()
        self._watch_children()
        hooks.after_import(
            r"concurrent\.futures\._base",
            lambda module: hooks.observe(module.Future, "exception", self._asked_future),
        )
        hooks.after_import(
            "logging",
            lambda module: hooks.observe(module.Formatter, "formatException", self._logged),
        )

    def record(self, error: BaseException, place: str) -> None:
        """Records an error that is known to have been shown."""
        self.expect(error, place)
        self._report((type(error), errors.message_of(error)))

    def expect(self, error: BaseException, place: str) -> None:
        """Records `error` if it is shown from now on."""
        message = errors.message_of(error)
        key = (type(error), message)
        is_new = isinstance(error, Exception) and key not in self._known
        if is_new and len(self._known) < _MOST_ERRORS:
            self._known.add(key)
            description = {**errors.describe(error), "place": place}
            self._unshown[key] = (_telling_pieces(error, message), description)

    def _report(self, key: tuple[type, str]) -> None:
        if key in self._unshown:
            self._events.write("side-error", self._unshown.pop(key)[1])

    def _caught(self, place: str, use: str) -> None:
        error = sys.exc_info()[1]
        if error is None:
            return
        with contextlib.suppress(Exception):
            self._last_caught_id = id(error)
            self._last_caught_place = place
            self._watch_streams()
            if use == "shows":
                self.record(error, place)
            elif use == "keeps":
                self.expect(error, place)

    def _asked_future(self, future: Any, *_: object, **__: object) -> None:
        if future._exception is not None and hooks.is_in(self._case_folder, hooks.caller(())):
            self.expect(future._exception, "thread")

    def _logged(self, _: object, info: Any) -> None:
        if self._passed_through_script(info[1]):
            self.expect(info[1], self._place_of(info[1]))

    def _watch_streams(self) -> None:
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):  # The script may have put anything in their place.
                if "write" not in vars(stream) and stream.fileno() in (1, 2):
                    hooks.observe(stream, "write", self._written)

    def _written(self, text: str) -> None:
        """Records each error that this piece of output shows."""
        handled = sys.exc_info()[1]
        if handled is not None and _shows(text, handled):
            place = self._place_of(handled)
            if place in _PLACES_BY_CATCHER.values() or self._passed_through_script(handled):
                self.record(handled, place)
        for key, (pieces, _) in list(self._unshown.items()):
            if any(piece in text for piece in pieces):
                self._report(key)

    def _place_of(self, error: BaseException) -> str:
        """Returns the `SideError.place` of an error that is being handled."""
        catcher = _catcher(error)
        if id(error) == self._last_caught_id and hooks.is_in(self._case_folder, catcher):
            return self._last_caught_place
        return _PLACES_BY_CATCHER.get(hooks.module_of(catcher) if catcher else "", "caught")

    def _passed_through_script(self, error: BaseException) -> bool:
        """Says whether the script is on the traceback. If not, it is a library's own affair."""
        return any(
            hooks.is_in(self._case_folder, frame)
            for frame, _ in traceback.walk_tb(error.__traceback__)
        )

    def _watch_children(self) -> None:
        for name in ("wait", "waitpid", "wait3", "wait4", "system"):
            hooks.observe_result(os, name, self._child_ended)
        hooks.after_import(
            "subprocess",
            lambda module: hooks.observe(
                module.Popen, "_handle_exitstatus", lambda _, status: self._child_ended(status)
            ),
        )
        hooks.after_import(
            r"multiprocessing\.popen_forkserver",
            lambda module: hooks.observe_result(module.Popen, "poll", self._child_exited),
        )

    def _child_ended(self, waited: Any) -> None:
        """Takes a status, or the tuple in which `os.wait` and its like return one."""
        status = waited if isinstance(waited, int) else waited[1]
        code = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
        self._child_exited(code)

    def _child_exited(self, code: int | None) -> None:
        """Notes a crash, or a failure of Python's. Other signals are sent on purpose."""
        for crash in _CRASHES:
            if code in (-crash, 128 + crash):  # The second is how a shell reports it.
                self._events.write_once("child-crashed", crash.name)
        if code == 1:
            self._events.write_once("child-failed")


def _catcher(error: BaseException) -> Any:
    """Returns the frame that caught an error, or None if it was never raised."""
    return error.__traceback__ and error.__traceback__.tb_frame


def _shows(text: str, error: BaseException) -> bool:
    message = errors.message_of(error)
    if message and text == message:
        return True
    return any(piece in text for piece in _telling_pieces(error, message))


def _telling_pieces(error: BaseException, message: str) -> list[str]:
    """Returns what scripts print of an error: its class, or its first or last lines."""
    lines = [
        line.strip()[:_LONGEST_PIECE]
        for line in message.splitlines()
        if len(line.strip()) >= _SHORTEST_PIECE
    ]
    return [type(error).__name__, *lines[:4], *lines[4:][-4:]]


def follow_tests(side_errors: SideErrors, events: EventLog) -> None:
    """Notes the tests that run, fail or are skipped under unittest or pytest."""

    def failed(_: object, *args: Any) -> None:
        if args[-1] is not None:  # A subtest that passed is reported the same way.
            events.write_once("test-ran")
            side_errors.record(args[-1][1], "test")

    def skipped(reason: object) -> None:
        if "Not a test" in str(reason):  # Every tf.test.TestCase inherits one such.
            return
        events.write_once("test-skipped")
        if _ACCELERATOR.search(str(reason)) or events.has("looked-for-gpu"):
            events.write_omission("missing-gpu", "it skips a test for want of a GPU")

    def hook_unittest(module: ModuleType) -> None:
        for name in ("addError", "addFailure", "addSubTest"):
            hooks.observe(module.TestResult, name, failed)
        for name in ("addSuccess", "addExpectedFailure", "addUnexpectedSuccess"):
            hooks.observe(module.TestResult, name, lambda *_: events.write_once("test-ran"))
        hooks.observe(module.TestResult, "addSkip", lambda _, test, reason: skipped(reason))

    def reported(_: object, *args: Any, **kwargs: Any) -> None:
        names = ("nodeid", "location", "keywords", "outcome", "longrepr", "when")
        report = dict(zip(names, args), **kwargs)
        if report["outcome"] == "skipped":
            skipped(report["longrepr"][2])
        elif report["when"] == "call":
            events.write_once("test-ran")

    def hook_pytest_errors(module: ModuleType) -> None:
        hooks.observe(
            module.ExceptionInfo,
            "getrepr",
            lambda info, *_, **__: side_errors.expect(info.value, "test"),
        )

    hooks.after_import(r"unittest\.result", hook_unittest)
    hooks.after_import(
        r"_pytest\.reports", lambda module: hooks.observe(module.TestReport, "__init__", reported)
    )
    hooks.after_import(r"_pytest\._code\.code", hook_pytest_errors)


def leaves_tests_to_a_runner(tree: ast.Module) -> bool:
    """Says whether a script defines tests, and calls none of them itself."""
    used = {getattr(node, "id", None) or getattr(node, "attr", None) for node in ast.walk(tree)}
    tests = []
    for node in tree.body:
        if isinstance(node, ast.ClassDef) and _is_test_class(node):
            tests += [method.name for method in _named_like_tests(node.body)]
    for function in _named_like_tests(tree.body):
        # Keras scripts have a `test_step(batch)` or `test_model(model)` that is no test. So one
        # with parameters needs pytest, an `assert`, or a call whose name begins with "assert".
        asserts = re.search(r"Assert\(|'assert", ast.dump(function))
        if not function.args.args or "pytest" in used or asserts:
            tests.append(function.name)
    return bool(tests) and not used & {*tests, *_FINDS_FUNCTIONS_BY_NAME}


def _is_test_class(node: ast.ClassDef) -> bool:
    bases = " ".join(map(ast.dump, node.bases))
    return "Test" in bases or (node.name.startswith("Test") and not bases)


def _named_like_tests(body: list[ast.stmt]) -> list[ast.FunctionDef | ast.AsyncFunctionDef]:
    functions = [node for node in body if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef))]
    return [node for node in functions if node.name.startswith("test")]
