"""Whether a run went round the statement at which another run failed, as a script that checks its version does."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from runner.domain.observation import Observation
from runner.judge import errors
from runner.system.syntax import parse_python

_OWN_ENDINGS = ("exit", "_exit", "quit", "abort", "fail", "kill")


class _Guard(NamedTuple):
    """Statements that run only if the `if` on a line comes out one way."""

    line: int
    outcome: bool
    statements: list[ast.stmt]

    def holds(self, line: int) -> bool:
        return any(one.lineno <= line <= (one.end_lineno or 0) for one in self.statements)


def went_round(source: str, failed: Observation, other: Observation) -> bool:
    """An `if` that is the script's own check is meant to come out the other way once the bug has gone."""
    outcomes = set(other.branches)
    tree = parse_python(source) if outcomes else None
    if tree is None:
        return False
    lines = _failing_lines(failed)
    guards = sorted(_guards(tree), key=lambda guard: guard.line)
    on_the_way = [guard for line in lines for guard in guards if guard.holds(line)]
    statements = [
        node for node in ast.walk(tree) if isinstance(node, ast.stmt) and node.lineno in lines[-1:]
    ]
    if any(map(_fails_on_purpose, statements)):
        on_the_way = on_the_way[:-1]
    return any(
        (guard.line, not guard.outcome) in outcomes and (guard.line, guard.outcome) not in outcomes
        for guard in on_the_way
    )


def _failing_lines(run: Observation) -> list[int]:
    """The script's frames, outermost first. The log of a crash has them the other way round."""
    shown = next(
        (error for error in run.side_errors if error.exceptions and not error.in_library), None
    )
    if shown and run.ran_to_end:
        run = replace(run, exceptions=shown.exceptions, traceback=shown.traceback)
    lines = errors.script_lines(run)
    return lines if run.exceptions or run.exit_code else lines[::-1]


def _guards(tree: ast.Module) -> Iterator[_Guard]:
    blocks = (
        value
        for node in ast.walk(tree)
        for _, value in ast.iter_fields(node)
        if isinstance(value, list)
    )
    for block in blocks:
        for index, node in enumerate(block):
            if isinstance(node, ast.If):
                rest = block[index + 1 :] if _leaves(node.body[-1]) else []
                yield _Guard(node.lineno, outcome=True, statements=node.body)
                yield _Guard(node.lineno, outcome=False, statements=node.orelse + rest)


def _leaves(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Return | ast.Continue | ast.Break) or _fails_on_purpose(
        statement
    )


def _fails_on_purpose(statement: ast.stmt) -> bool:
    match statement:
        case ast.Raise() | ast.Assert(test=ast.Constant()):
            return True
        case ast.Expr(value=ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name))):
            return name in _OWN_ENDINGS
    return False
