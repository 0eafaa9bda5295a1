"""Runs a case's script in this process as `python repro.py` would, under the cell's mode."""

from __future__ import annotations

import ast
import builtins
import faulthandler
import os
import sys
import types
from collections.abc import Sequence
from typing import Any, Callable

from . import errors, modes, outside_code, passes
from .events import EventLog
from .inspection import Inspection
from .printing import Printing
from .side_errors import CAUGHT_HOOK, SideErrors, follow_tests, leaves_tests_to_a_runner
from .workspace import Workspace

_BRANCH_HOOK = "_tfmatrix_branch"
_DESCRIPTOR_DECORATORS = ("staticmethod", "classmethod", "property")
_WAYS_TO_THE_ERROR = {"exc_info", "exception", "format_exc", "print_exc"}
_replaced_main: list[types.ModuleType] = []


def main(root: str, changes: dict[str, Any] | None = None) -> None:
    workspace = Workspace(root)
    job = {**workspace.read_job(), **(changes or {})}
    path = os.path.join(workspace.work, job["script"])
    events = EventLog(workspace.events)
    workspace.enter(job)
    sys.argv = [path, *job["args"]]
    module = types.ModuleType("__main__")
    module.__file__ = path
    _replaced_main.append(sys.modules["__main__"])
    sys.modules["__main__"] = module
    faulthandler.enable(os.open(workspace.crash_log, os.O_WRONLY | os.O_CREAT), all_threads=False)
    last_steps = [modes.install(job, workspace, events)]
    side_errors = SideErrors(workspace.work, events)
    side_errors.install()
    follow_tests(side_errors, events)
    outside_code.watch(workspace.root, events)
    last_steps += _record_values(job, workspace, events) if job.get("values") else []
    pid = os.getpid()
    events.write("started")
    try:
        if job.get("passes"):
            passes.execute(_compiled(path, job, events), vars(module), job["passes"], events)
        else:
            exec(_compiled(path, job, events), vars(module))
    except SystemExit as request:
        if request.code and os.getpid() == pid:
            events.write("exited", errors.describe(request))
        elif os.getpid() == pid:
            events.write("exited-at", errors.outermost_line(request, path))
        raise
    except BaseException as error:
        if os.getpid() != pid:
            side_errors.record(error, "child")
            raise
        # The traceback is kept apart from the output, so that `prints` finds only what the script printed.
        described = errors.describe(error)
        events.write("uncaught", described)
        if sys.excepthook is not sys.__excepthook__:
            sys.excepthook(type(error), error, error.__traceback__)
        elif job.get("show_traceback"):
            sys.stderr.write(described["traceback"])
        sys.exit(1)
    finally:
        for step in last_steps:
            step()


def _record_values(
    job: dict[str, Any], workspace: Workspace, events: EventLog
) -> list[Callable[[], None]]:
    inspection = Inspection(workspace.work, events)
    inspection.install(job["inspection"])
    printing = Printing(job, workspace, events, inspection.computation)
    printing.install()
    return [printing.finish, inspection.finish]


def _compiled(path: str, job: dict[str, Any], events: EventLog) -> Any:
    """Only the syntax tree is changed. The file stays as it is, for AutoGraph and tracebacks read it."""
    with open(path, "rb") as file:
        tree = ast.parse(file.read(), path)
    if leaves_tests_to_a_runner(tree):
        events.write("defines-tests")
    if job["mode"] in ("graph", "xla"):
        _trace_functions(tree, job["trace"])
    _report_caught_errors(tree)
    if not job.get("passes"):
        _report_branches(tree, events)
    return compile(tree, path, "exec", dont_inherit=True)


def _trace_functions(tree: ast.Module, names: Sequence[str]) -> None:
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef) and node.name in names:
            decorator = _expression(
                "__import__('tensorflow').function",
                at=node.decorator_list[0] if node.decorator_list else node,
            )
            outer = sum(
                getattr(other, "id", "") in _DESCRIPTOR_DECORATORS for other in node.decorator_list
            )
            node.decorator_list.insert(outer, decorator)


def _report_caught_errors(tree: ast.Module) -> None:
    """Has each `except` clause begin by telling `side_errors` what kind of handler it is."""
    functions = {node.name for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)}
    for statement in [node for node in ast.walk(tree) if isinstance(node, ast.Try)]:
        workers = (functions | {"tf"} | set(map(_receiver, _calls(statement.body)))) - {
            *dir(builtins),
            "",
        }
        for handler in statement.handlers:
            place = "recovered" if _does_the_work(handler, workers) else "caught"
            handler.body.insert(
                0, _hook_call(CAUGHT_HOOK, place, _use_of_error(handler), at=handler)
            )


def _report_branches(tree: ast.Module, events: EventLog) -> None:
    """Has each `if` tell which way it went, since a run that goes round the failing statement proves no fix."""
    setattr(sys, _BRANCH_HOOK, events.write_once)
    for node in [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.If) and "__name__" not in _names(node.test)
    ]:
        node.body.insert(0, _hook_call(_BRANCH_HOOK, "if-true", str(node.lineno), at=node))
        node.orelse.insert(0, _hook_call(_BRANCH_HOOK, "if-false", str(node.lineno), at=node))


def _hook_call(hook: str, first: str, second: str, at: ast.AST) -> ast.stmt:
    """The hook has a default, since a function may be pickled and run where there is none."""
    call = f"getattr(__import__('sys'), {hook!r}, max)({first!r}, {second!r})"
    return ast.copy_location(ast.Expr(_expression(call, at=at)), at)


def _does_the_work(handler: ast.ExceptHandler, workers: set[str]) -> bool:
    """A handler that only reports the error calls nothing that could take the place of what failed."""
    calls = [call for call in _calls(handler.body) if handler.name not in _names(call)]
    reports = {"print", "append", "write", "info", "warning", "error", *_WAYS_TO_THE_ERROR}
    return any(
        _receiver(call) in workers and getattr(call.func, "attr", "") not in reports
        for call in calls
    )


def _use_of_error(handler: ast.ExceptHandler) -> str:
    """`tf.print` and `os.write` go past `sys.stdout`, where nothing else would see them."""
    for call in _calls(handler.body):
        writer = (_receiver(call), getattr(call.func, "attr", ""))
        if writer in (("tf", "print"), ("os", "write")) and handler.name in _names(call):
            return "shows"
    return "keeps" if _names(*handler.body) & {handler.name, *_WAYS_TO_THE_ERROR} else "ignores"


def _calls(body: Sequence[ast.AST]) -> list[ast.Call]:
    return [
        node for statement in body for node in ast.walk(statement) if isinstance(node, ast.Call)
    ]


def _names(*nodes: ast.AST) -> set[str]:
    return {
        getattr(part, "id", None) or getattr(part, "attr", "")
        for node in nodes
        for part in ast.walk(node)
    }


def _receiver(call: ast.Call) -> str:
    """`model` for `model.layers.pop()`."""
    node = call.func
    while isinstance(node, ast.Attribute):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def _expression(source: str, at: ast.AST) -> ast.expr:
    expression = ast.parse(source, mode="eval").body
    for part in ast.walk(expression):
        ast.copy_location(part, at)
    return expression
