"""Changes a script's syntax tree before it runs. The file stays as it is, for AutoGraph and tracebacks read it."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Sequence

from .side_errors import CAUGHT_HOOK

_DESCRIPTOR_DECORATORS = ("staticmethod", "classmethod", "property")
_WAYS_TO_THE_ERROR = {"exc_info", "exception", "format_exc", "print_exc"}


def trace_functions(tree: ast.Module, names: Sequence[str]) -> None:
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef) and node.name in names:
            decorator = _expression(
                "__import__('tensorflow').function", at=node.decorator_list[0] if node.decorator_list else node
            )
            outer = sum(getattr(other, "id", "") in _DESCRIPTOR_DECORATORS for other in node.decorator_list)
            node.decorator_list.insert(outer, decorator)


def report_caught_errors(tree: ast.Module) -> None:
    """Has each `except` clause begin by telling `side_errors` what kind of handler it is."""
    functions = {node.name for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)}
    for statement in [node for node in ast.walk(tree) if isinstance(node, ast.Try)]:
        workers = (functions | {"tf"} | set(map(_receiver, _calls(statement.body)))) - {*dir(builtins), ""}
        for handler in statement.handlers:
            place = "recovered" if _does_the_work(handler, workers) else "caught"
            # With a default, since a function may be pickled and run where there is no hook.
            call = f"getattr(__import__('sys'), {CAUGHT_HOOK!r}, max)({place!r}, {_use_of_error(handler)!r})"
            handler.body.insert(0, ast.copy_location(ast.Expr(_expression(call, at=handler)), handler))


def _does_the_work(handler: ast.ExceptHandler, workers: set[str]) -> bool:
    """A handler that only reports the error calls nothing that could take the place of what failed."""
    calls = [call for call in _calls(handler.body) if handler.name not in _names(call)]
    reports = {"print", "append", "write", "info", "warning", "error", *_WAYS_TO_THE_ERROR}
    return any(_receiver(call) in workers and getattr(call.func, "attr", "") not in reports for call in calls)


def _use_of_error(handler: ast.ExceptHandler) -> str:
    """`tf.print` and `os.write` go past `sys.stdout`, where nothing else would see them."""
    for call in _calls(handler.body):
        writer = (_receiver(call), getattr(call.func, "attr", ""))
        if writer in (("tf", "print"), ("os", "write")) and handler.name in _names(call):
            return "shows"
    return "keeps" if _names(*handler.body) & {handler.name, *_WAYS_TO_THE_ERROR} else "ignores"


def _calls(body: Sequence[ast.AST]) -> list[ast.Call]:
    return [node for statement in body for node in ast.walk(statement) if isinstance(node, ast.Call)]


def _names(*nodes: ast.AST) -> set[str]:
    return {getattr(part, "id", None) or getattr(part, "attr", "") for node in nodes for part in ast.walk(node)}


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
