"""Compiles a script with hooks in its `except` clauses and `if`s, and with its header's `trace`.

Only the syntax tree is changed. The file stays as it is, since AutoGraph and tracebacks read it.
"""

from __future__ import annotations

import ast
import builtins
import sys
from collections.abc import Sequence
from typing import Any

from .events import EventLog
from .side_errors import CAUGHT_HOOK, leaves_tests_to_a_runner

_BRANCH_HOOK = "_tfmatrix_branch"
_DESCRIPTOR_DECORATORS = ("staticmethod", "classmethod", "property")
_WAYS_TO_THE_ERROR = {"exc_info", "exception", "format_exc", "print_exc"}
_WAYS_TO_REPORT = {"print", "append", "write", "info", "warning", "error", *_WAYS_TO_THE_ERROR}


def compiled(path: str, job: dict[str, Any], events: EventLog) -> Any:
    """Returns the script's code object, with our hooks in it."""
    with open(path, "rb") as file:
        tree = ast.parse(file.read(), path)
    if leaves_tests_to_a_runner(tree):
        events.write("defines-tests")
    if job["mode"] in ("graph", "xla"):
        _trace_functions(tree, job["trace"])
    _report_caught_errors(tree)
    if not job.get("passes"):  # The hooks would be timed with the script.
        _report_branches(tree, events)
    return compile(tree, path, "exec", dont_inherit=True)


def _trace_functions(tree: ast.Module, names: Sequence[str]) -> None:
    """Decorates the functions of those names with `tf.function`."""
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef) and node.name in names:
            decorators = node.decorator_list
            start: ast.AST = decorators[0] if decorators else node
            # `staticmethod` and its like must stay outermost.
            index = sum(getattr(other, "id", "") in _DESCRIPTOR_DECORATORS for other in decorators)
            decorators.insert(index, _expression("__import__('tensorflow').function", at=start))


def _report_caught_errors(tree: ast.Module) -> None:
    """Has each `except` clause begin by telling `side_errors` what kind of handler it is."""
    functions = {node.name for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)}
    for statement in [node for node in ast.walk(tree) if isinstance(node, ast.Try)]:
        # A handler that calls any of these may be doing the failed work in another way.
        workers = {"tf", *functions, *map(_receiver, _calls(statement.body))}
        workers -= {"", *dir(builtins)}
        for handler in statement.handlers:
            place = "recovered" if _does_the_work(handler, workers) else "caught"
            hook = _hook_call(CAUGHT_HOOK, place, _use_of_error(handler), at=handler)
            handler.body.insert(0, hook)


def _report_branches(tree: ast.Module, events: EventLog) -> None:
    """Has each `if` tell which way it went. A run that goes round the failure proves no fix."""
    setattr(sys, _BRANCH_HOOK, events.write_once)
    for node in list(ast.walk(tree)):
        if isinstance(node, ast.If) and "__name__" not in _names(node.test):
            node.body.insert(0, _hook_call(_BRANCH_HOOK, "if-true", str(node.lineno), at=node))
            node.orelse.insert(0, _hook_call(_BRANCH_HOOK, "if-false", str(node.lineno), at=node))


def _hook_call(hook: str, first: str, second: str, at: ast.AST) -> ast.stmt:
    """Returns a statement that calls a hook on `sys` with two texts.

    A function may be pickled and run where there is no hook. The harmless `max` then stands in.
    """
    call = f"getattr(__import__('sys'), {hook!r}, max)({first!r}, {second!r})"
    return ast.copy_location(ast.Expr(_expression(call, at=at)), at)


def _does_the_work(handler: ast.ExceptHandler, workers: set[str]) -> bool:
    """Says whether a handler calls one of `workers`, other than to report the error."""
    calls = [call for call in _calls(handler.body) if handler.name not in _names(call)]
    return any(
        _receiver(call) in workers and getattr(call.func, "attr", "") not in _WAYS_TO_REPORT
        for call in calls
    )


def _use_of_error(handler: ast.ExceptHandler) -> str:
    """Returns whether a handler "shows" its error, "keeps" it for later or "ignores" it."""
    for call in _calls(handler.body):
        writer = (_receiver(call), getattr(call.func, "attr", ""))
        # These two go past `sys.stdout`, so no hook would see them show it.
        if writer in (("tf", "print"), ("os", "write")) and handler.name in _names(call):
            return "shows"
    return "keeps" if _names(*handler.body) & {handler.name, *_WAYS_TO_THE_ERROR} else "ignores"


def _calls(body: Sequence[ast.AST]) -> list[ast.Call]:
    return [
        node for statement in body for node in ast.walk(statement) if isinstance(node, ast.Call)
    ]


def _names(*nodes: ast.AST) -> set[str]:
    """Returns every name and attribute that occurs in the nodes."""
    return {
        getattr(part, "id", None) or getattr(part, "attr", "")
        for node in nodes
        for part in ast.walk(node)
    }


def _receiver(call: ast.Call) -> str:
    """Returns the name with which a call begins: `model` for `model.layers.pop()`."""
    node = call.func
    while isinstance(node, ast.Attribute):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def _expression(source: str, at: ast.AST) -> ast.expr:
    """Parses an expression, and gives all of it the place of the node `at`."""
    expression = ast.parse(source, mode="eval").body
    for part in ast.walk(expression):
        ast.copy_location(part, at)
    return expression
