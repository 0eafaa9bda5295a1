"""Changes a script whose own handling of errors hides what the report is about. Each change leaves a note."""

import ast

from msgspec.structs import replace

from runner.intake.candidates import ClaimKind, Program
from runner.intake.confirmation import failing_statement
from runner.intake.syntax import called_name, parse
from runner.judge import symptoms
from runner.model.observation import Observation

_IN_EVERY_SCRIPT = frozenset(("print", "constant", "array", "numpy", "Variable", "ones", "zeros", "function", "cast"))


def without_control(program: Program, seen: Observation) -> Program | None:
    """Reports of a missing error often make the same call twice, and the one that rightly raises ends the script."""
    claim = next((one for one in program.claims if one.kind is ClaimKind.MISSING_ERROR and one.in_title), None)
    raising, tree = failing_statement(program, seen), parse(program.script)
    if not (claim and claim.correct and tree and symptoms.shows(seen, claim.correct)):
        return None
    if not isinstance(raising, ast.Expr | ast.Assign):
        return None
    lost = {node.id for node in ast.walk(raising) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    users = [node for node in tree.body if node.lineno > raising.lineno and lost & _names(node)]
    rest = [node for node in tree.body if node.lineno != raising.lineno and node not in users]
    if not _calls(raising) & {name for node in rest for name in _calls(node)}:
        return None
    lines = program.script.split("\n")
    for node in (raising, *users):
        for index in range(node.lineno - 1, node.end_lineno or 0):
            lines[index] = f"# {lines[index]}"
    note = f"commented out line {raising.lineno}, which raises the error that the report calls right"
    return replace(program, script="\n".join(lines), claims=(claim,), notes=(*program.notes, note))


def showing_caught_errors(program: Program) -> Program | None:
    """For a script that swallows the very error that its report quotes."""
    tree = parse(program.script)
    claims = tuple(
        claim for claim in program.claims if claim.kind is ClaimKind.QUOTED and claim.symptom and claim.symptom.message
    )
    handlers = [node for node in ast.walk(tree) if isinstance(node, ast.ExceptHandler)] if tree and claims else []
    silent = [one.body[0] for one in handlers if one.name not in _names(one) and one.body[0].lineno > one.lineno]
    if not silent:
        return None
    lines = program.script.split("\n")
    for first in sorted(silent, key=lambda node: -node.lineno):
        lines.insert(
            first.lineno - 1, f"{lines[first.lineno - 1][: first.col_offset]}__import__('traceback').print_exc()"
        )
    note = "made its `except` clauses print the error that they catch"
    return replace(program, script="\n".join(lines), claims=claims, notes=(*program.notes, note))


def _names(root: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(root) if isinstance(node, ast.Name)}


def _calls(root: ast.AST) -> set[str]:
    """With functions that are only named, as in `tf.function(f)(x)`."""
    calls = [node for node in ast.walk(root) if isinstance(node, ast.Call)]
    wrapped = {
        arg.id for call in calls if called_name(call) == "function" for arg in call.args if isinstance(arg, ast.Name)
    }
    return ({called_name(call) for call in calls} | wrapped) - _IN_EVERY_SCRIPT - {""}
