"""Passes that delete statements, or take them out of the blocks around them."""

import ast
import re
from collections.abc import Collection, Iterator

from runner.shrink.names import Function, Loop, Names
from runner.shrink.program import Edit, Origin, Program, origin
from runner.shrink.reduction import Reduction
from runner.shrink.slicing import needed_by, prints

_SEEDING = re.compile(r"[\w.]*seed\(.*")
_RANDOMNESS = re.compile(r"random|sample|shuffle|layers\.|initializers|dropout", re.IGNORECASE)


def documentation(reduction: Reduction) -> Iterator[Edit]:
    """Docstrings and annotations."""
    for node in reduction.best.names.nodes:
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            yield Edit(("docstring", origin(node)), {node: []}, keeps_meaning=True)
        elif isinstance(node, ast.arg | Function):
            annotation = node.annotation if isinstance(node, ast.arg) else node.returns
            if annotation:
                yield Edit(("annotation", origin(annotation)), {annotation: []}, keeps_meaning=True)


def unreached(reduction: Reduction, reached: Collection[Origin]) -> Iterator[Edit]:
    """Statements that did not run, and functions that were never called."""
    names = reduction.best.names
    for statement in reversed(names.statements):
        if isinstance(statement, Function) and origin(statement.body[0]) not in reached:
            if not any(origin(names.statement(read)) in reached for read in names.reads_of(statement)):
                yield _deletion(statement, "unreached")
        elif origin(statement) not in reached and not isinstance(statement, ast.Pass):
            yield _deletion(statement, "unreached")


def output(reduction: Reduction) -> Iterator[Edit]:
    """What they print is left to be computed, since it is not yet known what the symptom depends on."""
    for statement in filter(prints, reduction.best.names.statements):
        yield _deletion(statement, "output")._replace(cleans_up=False)


def unneeded(reduction: Reduction) -> Iterator[Edit]:
    """Statements that those at which the bug shows do not seem to depend on."""
    program = reduction.best
    roots = [*program.statements_from(reduction.essential), *seeds(program)]
    needed = needed_by(program.names, roots)
    for statement in reversed(program.names.statements if reduction.essential else []):
        if statement not in needed and not isinstance(statement, ast.Pass):
            yield _deletion(statement)


def unused(reduction: Reduction) -> Iterator[Edit]:
    """Names that nothing reads. A call that gave one its value stays."""
    for node in reduction.best.unused():
        value = getattr(node, "value", None)
        if isinstance(value, ast.Call):
            yield Edit(("discard", origin(node)), {node: [ast.copy_location(ast.Expr(value), node)]})
        elif isinstance(node, ast.alias):
            yield Edit(("import", origin(node)), {node: []}, keeps_meaning=True)


def each_statement(reduction: Reduction, cleans_up: bool = True) -> Iterator[Edit]:
    """Every statement in turn, from the last."""
    names = reduction.best.names
    kept = seeds(reduction.best)
    for statement in reversed(names.statements):
        if statement not in kept and not isinstance(statement, ast.Pass) and not _gives_result(names, statement):
            yield _deletion(statement, "delete" if cleans_up else "delete alone")._replace(cleans_up=cleans_up)


def main_guard(reduction: Reduction) -> Iterator[Edit]:
    for statement in reduction.best.tree.body:
        if isinstance(statement, ast.If) and ast.unparse(statement.test) == "__name__ == '__main__'":
            yield Edit(("main", origin(statement)), {statement: statement.body}, keeps_meaning=True)


def blocks(reduction: Reduction) -> Iterator[Edit]:
    """An `if`, `with` or `try` gives way to one of its blocks."""
    for statement in reduction.best.names.statements:
        if isinstance(statement, ast.If | ast.With | ast.Try):
            for block in filter(None, (statement.body, getattr(statement, "orelse", []))):
                yield Edit(("unwrap", origin(statement), block is statement.body), {statement: block})


def loops(reduction: Reduction) -> Iterator[Edit]:
    """A loop gives way to one round of its body."""
    names = reduction.best.names
    for loop in names.statements:
        if isinstance(loop, Loop):
            yield Edit(("unwrap", origin(loop)), {loop: loop.body, **without_jumps(names, loop)})


def without_jumps(names: Names, loop: Loop) -> dict[ast.AST, list[ast.AST]]:
    jumps = (node for node in ast.walk(loop) if isinstance(node, ast.Break | ast.Continue))
    return {jump: [] for jump in jumps if next(one for one in names.ancestors(jump) if isinstance(one, Loop)) is loop}


def draws_at_random(program: Program) -> bool:
    code = (line for line in program.text.splitlines() if not _SEEDING.fullmatch(line.strip()))
    return any(_RANDOMNESS.search(line) for line in code if not line.startswith(("import ", "from ")))


def seeds(program: Program) -> list[ast.stmt]:
    """They stay for as long as anything is drawn at random, so that the script does the same each time."""
    calls = (statement for statement in program.names.statements if isinstance(statement, ast.Expr))
    return [call for call in calls if _SEEDING.fullmatch(ast.unparse(call))] if draws_at_random(program) else []


def _deletion(statement: ast.stmt, kind: str = "delete") -> Edit:
    return Edit((kind, origin(statement)), {statement: []})


def _gives_result(names: Names, statement: ast.stmt) -> bool:
    """Whether it is a function's final `return`, which a caller or a library may use."""
    function = names.parent[statement]
    if not (isinstance(statement, ast.Return) and isinstance(function, Function)):
        return False
    calls = [names.parent[read] for read in names.reads_of(function)]
    is_discarded = all(isinstance(names.parent.get(call), ast.Expr) for call in calls)
    return bool(function.decorator_list) or not calls or not is_discarded
