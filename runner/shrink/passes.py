"""Passes that delete statements, take them out of their blocks, or make them simpler."""

import ast
from collections.abc import Collection, Iterator
from itertools import pairwise

from runner.shrink.names import Definition, Function, Loop, Names, blocks_of, needed_by, prints
from runner.shrink.program import Edit, Origin, Program, assignment, origin, placed_at
from runner.shrink.reduction import Reduction
from runner.why.chance import draws_at_random, sets_a_seed

_HELPFUL_KEYWORDS = ("seed", "verbose")
_MOST_OPERANDS = 2


def boilerplate(reduction: Reduction) -> Iterator[Edit]:
    """Deletes docstrings and annotations, and takes the code out of `if __name__ == "__main__"`."""
    yield from documentation(reduction)
    yield from main_guard(reduction)


def documentation(reduction: Reduction) -> Iterator[Edit]:
    """Deletes docstrings and annotations."""
    for node in reduction.best.names.nodes:
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            yield Edit(("docstring", origin(node)), {node: []}, keeps_meaning=True)
        elif isinstance(node, ast.arg | Function):
            annotation = node.annotation if isinstance(node, ast.arg) else node.returns
            if annotation:
                yield Edit(("annotation", origin(annotation)), {annotation: []}, keeps_meaning=True)


def unreached(reduction: Reduction, reached: Collection[Origin]) -> Iterator[Edit]:
    """Deletes statements that did not run, and functions that were never called."""
    names = reduction.best.names
    for statement in reversed(names.statements):
        if isinstance(statement, Function) and origin(statement.body[0]) not in reached:
            if not any(
                origin(names.statement(read)) in reached for read in names.reads_of(statement)
            ):
                yield _deletion(statement, "unreached")
        elif origin(statement) not in reached and not isinstance(statement, ast.Pass):
            yield _deletion(statement, "unreached")


def output(reduction: Reduction) -> Iterator[Edit]:
    """Deletes prints. Their values are still computed, since it is not yet known what the symptom depends on."""
    for statement in filter(prints, reduction.best.names.statements):
        yield _deletion(statement, "output")._replace(cleans_up=False)


def unneeded(reduction: Reduction) -> Iterator[Edit]:
    """Deletes what the statements at which the bug shows do not seem to depend on."""
    program = reduction.best
    roots = [*program.statements_from(reduction.essential), *seeds(program)]
    needed = needed_by(program.names, roots)
    for statement in reversed(program.names.statements if reduction.essential else []):
        if statement not in needed and not isinstance(statement, ast.Pass):
            yield _deletion(statement)


def unused(reduction: Reduction) -> Iterator[Edit]:
    """Deletes names that nothing reads. A call that gave one its value stays."""
    for node in reduction.best.unused():
        value = getattr(node, "value", None)
        if isinstance(value, ast.Call):
            yield Edit(
                ("discard", origin(node)), {node: [ast.copy_location(ast.Expr(value), node)]}
            )
        elif isinstance(node, ast.alias):
            yield Edit(("import", origin(node)), {node: []}, keeps_meaning=True)


def each_statement(reduction: Reduction) -> Iterator[Edit]:
    """Deletes each statement in turn, from the last."""
    names = reduction.best.names
    kept = seeds(reduction.best)
    for statement in reversed(names.statements):
        if (
            statement not in kept
            and not isinstance(statement, ast.Pass)
            and not _gives_result(names, statement)
        ):
            yield _deletion(statement)


def main_guard(reduction: Reduction) -> Iterator[Edit]:
    for statement in reduction.best.tree.body:
        if (
            isinstance(statement, ast.If)
            and ast.unparse(statement.test) == "__name__ == '__main__'"
        ):
            yield Edit(("main", origin(statement)), {statement: statement.body}, keeps_meaning=True)


def blocks(reduction: Reduction) -> Iterator[Edit]:
    """An `if`, `with` or `try` gives way to one of its blocks."""
    for statement in reduction.best.names.statements:
        if isinstance(statement, ast.If | ast.With | ast.Try):
            for block in filter(None, (statement.body, getattr(statement, "orelse", []))):
                yield Edit(
                    ("unwrap", origin(statement), block is statement.body), {statement: block}
                )


def loops(reduction: Reduction) -> Iterator[Edit]:
    """A loop gives way to its body. Where that needs the loop's variable, it is given its first value or its last."""
    names = reduction.best.names
    for loop in names.statements:
        if isinstance(loop, Loop):
            yield Edit(("unwrap", origin(loop)), {loop: loop.body, **without_jumps(names, loop)})
        if isinstance(loop, ast.For) and any(
            names.reads_of(part) for part in ast.walk(loop.target)
        ):
            for which, form in (("first", "next(iter(_))"), ("last", "list(_)[-1]")):
                step = assignment(loop.target, _filled(form, loop.iter), loop.target)
                yield Edit(
                    (which, origin(loop)), {loop: [step, *loop.body], **without_jumps(names, loop)}
                )


def ending_at(reduction: Reduction, causes: Collection[Origin]) -> Iterator[Edit]:
    """The script prints the first wrong value, and does nothing after it."""
    names = reduction.best.names
    for statement in reduction.best.statements_from(causes):
        if isinstance(statement, ast.Assign) and names.scope(statement) is names.tree:
            shown = ast.parse(f"print({ast.unparse(statement.targets[0])})").body[0]
            later = [
                one for one in names.tree.body if names.position[one] > names.position[statement]
            ]
            replacements: dict[ast.AST, list[ast.AST]] = {one: [] for one in later}
            replacements[statement] = [statement, placed_at(shown, statement)]
            yield Edit(("ending", origin(statement)), replacements, keeps_meaning=True)


def _filled(form: str, value: ast.expr) -> ast.expr:
    """The expression `form`, with `value` in the place of `_`."""
    outer = placed_at(ast.parse(form, mode="eval").body, value)
    for call in (node for node in ast.walk(outer) if isinstance(node, ast.Call)):
        call.args = [value if getattr(one, "id", "") == "_" else one for one in call.args]
    return outer


def without_jumps(names: Names, loop: Loop) -> dict[ast.AST, list[ast.AST]]:
    jumps = (node for node in ast.walk(loop) if isinstance(node, ast.Break | ast.Continue))
    return {
        jump: []
        for jump in jumps
        if next(one for one in names.ancestors(jump) if isinstance(one, Loop)) is loop
    }


def seeds(program: Program) -> list[ast.stmt]:
    """The calls that set a seed, which stay for as long as anything is drawn at random."""
    calls = (statement for statement in program.names.statements if isinstance(statement, ast.Expr))
    return (
        [call for call in calls if sets_a_seed(ast.unparse(call))]
        if draws_at_random(program.text)
        else []
    )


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


def early_results(reduction: Reduction) -> Iterator[Edit]:
    """A function returns an earlier step, the earliest that can still show the bug first."""
    for function in reduction.best.names.statements:
        if (
            isinstance(function, Function)
            and isinstance(last := function.body[-1], ast.Return)
            and last.value
        ):
            failing = [
                number
                for number, step in enumerate(function.body)
                if origin(step) in reduction.essential
            ]
            for step in function.body[max(failing, default=0) : -1]:
                if isinstance(step, ast.Assign) and isinstance(name := step.targets[0], ast.Name):
                    result = placed_at(ast.Name(name.id, ast.Load()), name)
                    yield Edit(("return", origin(last), origin(step)), {last.value: [result]})


def operands(reduction: Reduction) -> Iterator[Edit]:
    """An operation gives way to what it works on: `relu(x + b)` to `x + b`, and then to `x`."""
    names = reduction.best.names
    for node in names.nodes:
        parent = names.parent.get(node)
        if (
            isinstance(node, ast.expr)
            and node is not getattr(parent, "func", None)
            and _is_read(node)
        ):
            useful = [
                one
                for one in _operands(node, parent)
                if isinstance(one, ast.Call) or names.own_names(one)
            ]
            if isinstance(parent, ast.Expr):
                useful = [
                    one
                    for one in useful
                    if any(isinstance(part, ast.Call) for part in ast.walk(one))
                ]
            for operand in useful[:_MOST_OPERANDS]:
                if getattr(operand, "id", "") != "self":
                    yield Edit(("operand", origin(node), origin(operand)), {node: [operand]})


def optional_parts(reduction: Reduction) -> Iterator[Edit]:
    """Deletes keyword arguments, decorators, base classes, and the members of lists such as a model's layers."""
    names = reduction.best.names
    for node in names.nodes:
        for part, *partners in _optional_parts(names, node):
            yield Edit(("part", origin(part)), {one: [] for one in (part, *partners)})


def second_names(reduction: Reduction) -> Iterator[Edit]:
    """Removes variables that only pass a value on: `b = a`, and `result = f(x)` before `return result`."""
    names = reduction.best.names
    for node in names.nodes:
        for statement, following in (
            pair for block in blocks_of(node) for pair in pairwise([*block, None])
        ):
            if not (
                isinstance(statement, ast.Assign)
                and isinstance(target := statement.targets[0], ast.Name)
            ):
                continue
            key, value, reads = (
                ("second name", origin(statement)),
                statement.value,
                names.reads_of(target),
            )
            if (
                isinstance(following, ast.Return)
                and getattr(following.value, "id", "") == target.id
            ):
                returned = ast.copy_location(ast.Return(value), statement)
                yield Edit(key, {statement: [returned], following: []})
            elif (
                isinstance(value, ast.Name)
                and len(names.bindings_of(target)) == len(statement.targets) == 1
            ):
                yield Edit(
                    key, {statement: [], **{read: [placed_at(value, read)] for read in reads}}
                )


def _is_read(node: ast.expr) -> bool:
    return isinstance(getattr(node, "ctx", ast.Load()), ast.Load)


def _operands(node: ast.expr, parent: ast.AST | None) -> list[ast.expr]:
    match node:
        case ast.Call(func=callee, args=arguments):
            receiver = [callee.value] if isinstance(callee, ast.Attribute) else []
            return [
                *receiver,
                *(one for one in arguments if not isinstance(one, ast.Starred | ast.GeneratorExp)),
            ]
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
            yield from (
                (member,)
                for member in node.elts
                if isinstance(member, ast.Call) or names.own_names(member)
            )
    elif isinstance(node, ast.Dict) and len(node.keys) > 1:
        yield from ((key, value) for key, value in zip(node.keys, node.values, strict=True) if key)
