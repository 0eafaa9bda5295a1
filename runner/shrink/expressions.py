"""Passes that make one statement simpler."""

import ast
from collections.abc import Iterator
from itertools import pairwise

from runner.shrink.names import Definition, Function, Names, blocks_of
from runner.shrink.program import Edit, origin, placed_at
from runner.shrink.reduction import Reduction

_HELPFUL_KEYWORDS = ("seed", "verbose")
_MOST_OPERANDS = 2


def early_results(reduction: Reduction) -> Iterator[Edit]:
    """A function returns an earlier step, the earliest that can still show the bug first."""
    for function in reduction.best.names.statements:
        if isinstance(function, Function) and isinstance(last := function.body[-1], ast.Return) and last.value:
            failing = [number for number, step in enumerate(function.body) if origin(step) in reduction.essential]
            for step in function.body[max(failing, default=0) : -1]:
                if isinstance(step, ast.Assign) and isinstance(name := step.targets[0], ast.Name):
                    result = placed_at(ast.Name(name.id, ast.Load()), name)
                    yield Edit(("return", origin(last), origin(step)), {last.value: [result]})


def operands(reduction: Reduction) -> Iterator[Edit]:
    """An operation gives way to what it works on: `relu(x + b)` to `x + b`, and then to `x`."""
    names = reduction.best.names
    for node in names.nodes:
        parent = names.parent.get(node)
        if isinstance(node, ast.expr) and node is not getattr(parent, "func", None) and _is_read(node):
            useful = [one for one in _operands(node, parent) if isinstance(one, ast.Call) or names.own_names(one)]
            if isinstance(parent, ast.Expr):
                useful = [one for one in useful if any(isinstance(part, ast.Call) for part in ast.walk(one))]
            for operand in useful[:_MOST_OPERANDS]:
                if getattr(operand, "id", "") != "self":
                    yield Edit(("operand", origin(node), origin(operand)), {node: [operand]})


def optional_parts(reduction: Reduction) -> Iterator[Edit]:
    """Keyword arguments, decorators, base classes, and the members of lists such as a model's layers."""
    names = reduction.best.names
    for node in names.nodes:
        for part, *partners in _optional_parts(names, node):
            yield Edit(("part", origin(part)), {one: [] for one in (part, *partners)})


def second_names(reduction: Reduction) -> Iterator[Edit]:
    """Variables that only pass a value on: `b = a`, and `result = f(x)` before `return result`."""
    names = reduction.best.names
    for node in names.nodes:
        for statement, following in (pair for block in blocks_of(node) for pair in pairwise([*block, None])):
            if not (isinstance(statement, ast.Assign) and isinstance(target := statement.targets[0], ast.Name)):
                continue
            key, value, reads = ("second name", origin(statement)), statement.value, names.reads_of(target)
            if isinstance(following, ast.Return) and getattr(following.value, "id", "") == target.id:
                returned = ast.copy_location(ast.Return(value), statement)
                yield Edit(key, {statement: [returned], following: []})
            elif isinstance(value, ast.Name) and len(names.bindings_of(target)) == len(statement.targets) == 1:
                yield Edit(key, {statement: [], **{read: [placed_at(value, read)] for read in reads}})


def _is_read(node: ast.expr) -> bool:
    return isinstance(getattr(node, "ctx", ast.Load()), ast.Load)


def _operands(node: ast.expr, parent: ast.AST | None) -> list[ast.expr]:
    match node:
        case ast.Call(func=callee, args=arguments):
            receiver = [callee.value] if isinstance(callee, ast.Attribute) else []
            return [*receiver, *(one for one in arguments if not isinstance(one, ast.Starred | ast.GeneratorExp))]
        case ast.BinOp(left=left, right=right):
            return [left, right]
        case ast.BoolOp(values=values):
            return values
        case ast.IfExp(body=body, orelse=otherwise):
            return [body, otherwise]
        case ast.UnaryOp(operand=operand) | ast.Subscript(value=operand):
            return [operand]
        case ast.Attribute(value=holder) if isinstance(parent, ast.Return | ast.Expr):
            return [holder]
    return []


def _optional_parts(names: Names, node: ast.AST) -> Iterator[tuple[ast.AST, ...]]:
    """Each part, with the nodes that must go with it."""
    if isinstance(node, Definition):
        yield from ((part,) for part in (*node.decorator_list, *getattr(node, "bases", ())))
    elif isinstance(node, ast.Call):
        yield from ((keyword,) for keyword in node.keywords if keyword.arg not in _HELPFUL_KEYWORDS)
        if getattr(node.func, "id", "") == "print" and len(node.args) > 1:
            yield from ((argument,) for argument in node.args if names.own_names(argument))
    elif isinstance(node, ast.List | ast.Tuple) and _is_read(node) and len(node.elts) > 1:
        # A list with a number in it is a shape or data, where dropping a member would only break something.
        if not any(isinstance(member, ast.Constant) for member in node.elts):
            yield from ((member,) for member in node.elts if isinstance(member, ast.Call) or names.own_names(member))
    elif isinstance(node, ast.Dict) and len(node.keys) > 1:
        yield from ((key, value) for key, value in zip(node.keys, node.values, strict=True) if key)
