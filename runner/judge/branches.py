"""Says whether a run got as far as the statement at which another run failed.

A script may stop early, or check its version and go round that statement. Such a run lacks the
symptom, and yet proves no fix.
"""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from runner.domain.observation import Observation
from runner.judge.failure import failure_in, failure_of_side_error, fatal_failure_in, shown_errors
from runner.system.syntax import parse_python

_CALLS_THAT_END_THE_SCRIPT = ("exit", "_exit", "quit", "abort", "fail", "kill")


class _Guard(NamedTuple):
    """Statements that run only if the `if` on `line` comes out as `outcome`."""

    line: int
    outcome: bool
    statements: list[ast.stmt]

    def covers(self, line: int) -> bool:
        return any(_spans(statement, line) for statement in self.statements)


def got_to_the_bug(source: str, run: Observation, failed: Observation) -> bool:
    """Says whether `run` reached the statement of `source` at which `failed` failed."""
    return not _stopped_earlier(source, run, failed) and not _went_round(source, run, failed)


def _stopped_earlier(source: str, run: Observation, failed: Observation) -> bool:
    stop = _last_statement(source, run)
    if stop is None:
        return False
    bug = _last_statement(source, failed)
    return bug is not None and stop.lineno < bug.lineno


def _last_statement(source: str, run: Observation) -> ast.stmt | None:
    """Returns the top-level statement at which a run raised, crashed, hung or exited.

    Statements are compared, and not lines, since Pythons disagree on the line within a statement.
    """
    line = run.exited_at
    failure = fatal_failure_in(run)
    if not line and failure and failure.frames:
        line = failure.frames[0].line
    tree = parse_python(source) if line else None
    if tree is None:
        return None
    return next((statement for statement in tree.body if _spans(statement, line)), None)


def _went_round(source: str, run: Observation, failed: Observation) -> bool:
    """Says whether an `if` on the way to the failure only ever came out the other way in `run`."""
    outcomes = set(run.branches)
    tree = parse_python(source) if outcomes else None
    if tree is None:
        return False
    lines = _failing_lines(failed)
    guards = sorted(_guards_in(tree), key=lambda guard: guard.line)
    on_the_way = [guard for line in lines for guard in guards if guard.covers(line)]
    if lines and _fails_on_purpose_at(tree, lines[-1]):
        # In `if wrong: raise`, the `if` is the script's own check. It is meant to come out the
        # other way once the bug has gone.
        on_the_way = on_the_way[:-1]
    for guard in on_the_way:
        took_other_way = (guard.line, not guard.outcome) in outcomes
        if took_other_way and (guard.line, guard.outcome) not in outcomes:
            return True
    return False


def _failing_lines(run: Observation) -> list[int]:
    """Returns the script's lines on the way to its failure, outermost first."""
    failure = failure_in(run)
    if run.ran_to_end:
        raised = [error for error in shown_errors(run) if error.exceptions]
        failure = failure_of_side_error(raised[0]) if raised else None
    return failure.script_lines if failure else []


def _guards_in(tree: ast.Module) -> Iterator[_Guard]:
    """Yields two guards for each `if`. If its body leaves, what follows is part of its `else`."""
    for block in _blocks_in(tree):
        for index, node in enumerate(block):
            if isinstance(node, ast.If):
                rest = block[index + 1 :] if _leaves_its_block(node.body[-1]) else []
                yield _Guard(node.lineno, outcome=True, statements=node.body)
                yield _Guard(node.lineno, outcome=False, statements=node.orelse + rest)


def _blocks_in(tree: ast.Module) -> Iterator[list[ast.stmt]]:
    for node in ast.walk(tree):
        for _, children in ast.iter_fields(node):
            if isinstance(children, list) and children and isinstance(children[0], ast.stmt):
                yield children


def _leaves_its_block(statement: ast.stmt) -> bool:
    is_jump = isinstance(statement, ast.Return | ast.Continue | ast.Break)
    return is_jump or _always_fails(statement)


def _fails_on_purpose_at(tree: ast.Module, line: int) -> bool:
    return any(
        isinstance(node, ast.stmt) and node.lineno == line and _always_fails(node)
        for node in ast.walk(tree)
    )


def _always_fails(statement: ast.stmt) -> bool:
    """Says whether merely reaching a statement ends the script.

    This is narrower than `Failure.ends_in_own_check`. An `assert x` does its own checking, so an
    `if` round it is a way past the check, and no part of it.
    """
    match statement:
        case ast.Raise() | ast.Assert(test=ast.Constant()):
            return True
        case ast.Expr(value=ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name))):
            return name in _CALLS_THAT_END_THE_SCRIPT
    return False


def _spans(statement: ast.stmt, line: int) -> bool:
    return statement.lineno <= line <= (statement.end_lineno or 0)
