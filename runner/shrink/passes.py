"""Passes that delete statements, take them out of their blocks, or make them simpler.

A pass yields `Edit`s to a reduction's best program. It need not be right, since each is tested.
"""

import ast
from collections.abc import Collection, Iterator, Sequence
from itertools import zip_longest

from runner.shrink.dependencies import needed_by
from runner.shrink.names import (
    Definition,
    Function,
    Loop,
    Names,
    blocks_of,
    has_a_call,
    is_name,
    is_read,
    prints,
)
from runner.shrink.program import (
    Edit,
    Origin,
    Program,
    Replacements,
    assignment,
    origin,
    placed_at,
)
from runner.shrink.reduction import Reduction
from runner.why.chance import draws_at_random, sets_a_seed

_HELPFUL_KEYWORDS = ("seed", "verbose")
"""A script without these is shorter, but flakier or noisier."""
_MOST_OPERANDS = 2


def boilerplate(reduction: Reduction) -> Iterator[Edit]:
    """Deletes docstrings and annotations, and takes the code out of `if __name__ == "__main__"`."""
    for node in reduction.best.names.nodes:
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            yield Edit(("docstring", origin(node)), {node: []}, keeps_meaning=True)
        elif isinstance(node, ast.arg | Function):
            annotation = node.annotation if isinstance(node, ast.arg) else node.returns
            if annotation:
                yield Edit(("annotation", origin(annotation)), {annotation: []}, keeps_meaning=True)
    for node in reduction.best.tree.body:
        if isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'":
            yield Edit(("main", origin(node)), {node: node.body}, keeps_meaning=True)


def unreached(reduction: Reduction, reached: Collection[Origin]) -> Iterator[Edit]:
    """Deletes statements that did not run, and functions that were never called."""
    names = reduction.best.names
    for statement in reversed(names.statements):
        if isinstance(statement, Function) and origin(statement.body[0]) not in reached:
            # It may still have been handed to a library, which then needs the name.
            users = [names.statement(read) for read in names.reads_of(statement)]
            if not any(origin(user) in reached for user in users):
                yield _deletion(statement, "unreached")
        elif origin(statement) not in reached and not isinstance(statement, ast.Pass):
            yield _deletion(statement, "unreached")


def output(reduction: Reduction) -> Iterator[Edit]:
    """Deletes prints. Their values are still computed, since the symptom may depend on that."""
    for statement in reduction.best.names.statements:
        if prints(statement):
            yield _deletion(statement, "output")._replace(cleans_up=False)


def unneeded(reduction: Reduction) -> Iterator[Edit]:
    """Deletes what the statements at which the bug shows do not seem to depend on."""
    if not reduction.essential:
        return
    program = reduction.best
    roots = [*program.statements_from(reduction.essential), *_seeds(program)]
    needed = needed_by(program.names, roots)
    for statement in reversed(program.names.statements):
        if statement not in needed and not isinstance(statement, ast.Pass):
            yield _deletion(statement)


def unused(reduction: Reduction) -> Iterator[Edit]:
    """Deletes names that nothing reads. A call that gave one its value stays."""
    for node in reduction.best.unused():
        value = getattr(node, "value", None)
        if isinstance(value, ast.Call):
            call_alone = ast.copy_location(ast.Expr(value), node)
            yield Edit(("discard", origin(node)), {node: [call_alone]})
        elif isinstance(node, ast.alias):
            yield Edit(("import", origin(node)), {node: []}, keeps_meaning=True)


def each_statement(reduction: Reduction) -> Iterator[Edit]:
    """Deletes each statement in turn, from the last."""
    names = reduction.best.names
    seeds = _seeds(reduction.best)
    for statement in reversed(names.statements):
        if statement in seeds or isinstance(statement, ast.Pass):
            continue
        if not _returns_what_is_used(names, statement):
            yield _deletion(statement)


def blocks(reduction: Reduction) -> Iterator[Edit]:
    """Replaces an `if`, a `with` or a `try` by one of its blocks."""
    for statement in reduction.best.names.statements:
        if isinstance(statement, ast.If | ast.With | ast.Try):
            yield Edit(("unwrap", origin(statement), "body"), {statement: statement.body})
        if isinstance(statement, ast.If | ast.Try) and statement.orelse:
            yield Edit(("unwrap", origin(statement), "else"), {statement: statement.orelse})


def loops(reduction: Reduction) -> Iterator[Edit]:
    """Replaces a loop by its body. If that reads the loop's variable, it gets the first or last."""
    names = reduction.best.names
    for loop in names.statements:
        if isinstance(loop, Loop):
            yield Edit(("unwrap", origin(loop)), as_one_round(names, loop))
        if isinstance(loop, ast.For) and any(map(names.reads_of, ast.walk(loop.target))):
            for which, form in (("first", "next(iter(_))"), ("last", "list(_)[-1]")):
                step = assignment(loop.target, _filled(form, loop.iter), loop.target)
                yield Edit((which, origin(loop)), as_one_round(names, loop, [step]))


def as_one_round(names: Names, loop: Loop, first_steps: Sequence[ast.stmt] = ()) -> Replacements:
    """Replaces a loop by `first_steps` and its body, without its `break` and `continue`."""
    replacements: dict[ast.AST, list[ast.AST]] = {loop: [*first_steps, *loop.body]}
    for node in ast.walk(loop):
        if isinstance(node, ast.Break | ast.Continue):
            its_loop = next(outer for outer in names.ancestors(node) if isinstance(outer, Loop))
            if its_loop is loop:
                replacements[node] = []
    return replacements


def ending_at(reduction: Reduction, causes: Collection[Origin]) -> Iterator[Edit]:
    """Makes the script print the first wrong value, and do nothing after that."""
    names = reduction.best.names
    for cause in reduction.best.statements_from(causes):
        if not isinstance(cause, ast.Assign) or names.scope(cause) is not names.tree:
            continue
        replacements: dict[ast.AST, list[ast.AST]] = {
            later: [] for later in names.tree.body if names.position[later] > names.position[cause]
        }
        printing = ast.parse(f"print({ast.unparse(cause.targets[0])})").body[0]
        replacements[cause] = [cause, placed_at(printing, cause)]
        yield Edit(("ending", origin(cause)), replacements, keeps_meaning=True)


def early_results(reduction: Reduction) -> Iterator[Edit]:
    """Makes a function return an earlier step, the earliest that can still show the bug first."""
    for function in reduction.best.names.statements:
        if not isinstance(function, Function):
            continue
        last = function.body[-1]
        if not isinstance(last, ast.Return) or last.value is None:
            continue
        essential = [
            place for place, step in enumerate(function.body) if origin(step) in reduction.essential
        ]
        for step in function.body[max(essential, default=0) : -1]:
            if name := _assigned_name(step):
                result = placed_at(ast.Name(name.id, ast.Load()), name)
                yield Edit(("return", origin(last), origin(step)), {last.value: [result]})


def operands(reduction: Reduction) -> Iterator[Edit]:
    """Replaces an operation by what it works on: `relu(x + b)` by `x + b`, and then by `x`."""
    names = reduction.best.names
    for node in names.nodes:
        parent = names.parent.get(node)
        is_callee = isinstance(parent, ast.Call) and parent.func is node
        if not isinstance(node, ast.expr) or is_callee or not is_read(node):
            continue
        useful = [operand for operand in _operands(node, parent) if _is_computed(names, operand)]
        if isinstance(parent, ast.Expr):
            # What is left must still do something, or deleting the statement would be better.
            useful = [operand for operand in useful if has_a_call(operand)]
        for operand in useful[:_MOST_OPERANDS]:
            if not is_name(operand, "self"):
                yield Edit(("operand", origin(node), origin(operand)), {node: [operand]})


def optional_parts(reduction: Reduction) -> Iterator[Edit]:
    """Deletes keyword arguments, decorators, base classes and members, such as a model's layers."""
    names = reduction.best.names
    for node in names.nodes:
        for part in _optional_parts(names, node):
            yield Edit(("part", origin(part)), {part: []})
        if isinstance(node, ast.Dict) and len(node.keys) > 1:
            for key, value in zip(node.keys, node.values, strict=True):
                if key:  # `**others` has none.
                    yield Edit(("part", origin(key)), {key: [], value: []})


def second_names(reduction: Reduction) -> Iterator[Edit]:
    """Removes variables that only pass a value on: `b = a`, and `y = f(x)` before `return y`."""
    names = reduction.best.names
    for node in names.nodes:
        for block in blocks_of(node):
            for statement, following in zip_longest(block, block[1:]):
                if replacements := _without_second_name(names, statement, following):
                    yield Edit(("second name", origin(statement)), replacements)


def _without_second_name(
    names: Names, statement: ast.stmt, following: ast.stmt | None
) -> Replacements | None:
    target = _assigned_name(statement)
    if target is None or not isinstance(statement, ast.Assign):
        return None
    value = statement.value
    if isinstance(following, ast.Return) and is_name(following.value, target.id):
        return {statement: [ast.copy_location(ast.Return(value), statement)], following: []}
    is_bound_once = len(names.bindings_of(target)) == 1 and len(statement.targets) == 1
    if isinstance(value, ast.Name) and is_bound_once:
        renamed: Replacements = {read: [placed_at(value, read)] for read in names.reads_of(target)}
        return {statement: [], **renamed}
    return None


def _deletion(statement: ast.stmt, kind: str = "delete") -> Edit:
    return Edit((kind, origin(statement)), {statement: []})


def _seeds(program: Program) -> list[ast.stmt]:
    """Returns the calls that set a seed. They stay for as long as anything is drawn at random."""
    if not draws_at_random(program.text):
        return []
    return [
        statement
        for statement in program.names.statements
        if isinstance(statement, ast.Expr) and sets_a_seed(ast.unparse(statement))
    ]


def _returns_what_is_used(names: Names, statement: ast.stmt) -> bool:
    """Says whether it is a function's final `return`, whose value a caller or a library may use."""
    function = names.parent[statement]
    if not (isinstance(statement, ast.Return) and isinstance(function, Function)):
        return False
    calls = [names.parent[read] for read in names.reads_of(function)]
    may_be_a_librarys_to_call = bool(function.decorator_list) or not calls
    is_discarded = all(isinstance(names.parent.get(call), ast.Expr) for call in calls)
    return may_be_a_librarys_to_call or not is_discarded


def _assigned_name(statement: ast.stmt) -> ast.Name | None:
    """Returns `x` for `x = ...`, and None for any other statement."""
    if isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Name):
        return statement.targets[0]
    return None


def _filled(form: str, value: ast.expr) -> ast.expr:
    """Returns the expression `form`, with `value` in the place of the argument `_`."""
    filled = placed_at(ast.parse(form, mode="eval").body, value)
    for call in [node for node in ast.walk(filled) if isinstance(node, ast.Call)]:
        call.args = [value if is_name(argument, "_") else argument for argument in call.args]
    return filled


def _is_computed(names: Names, node: ast.expr) -> bool:
    """Says whether an expression is a call or uses the script's variables, unlike a literal."""
    return isinstance(node, ast.Call) or bool(names.own_names(node))


def _operands(node: ast.expr, parent: ast.AST | None) -> list[ast.expr]:
    match node:
        case ast.Call(func=callee, args=arguments):
            receiver = [callee.value] if isinstance(callee, ast.Attribute) else []
            cannot_stand_alone = ast.Starred | ast.GeneratorExp
            return receiver + [arg for arg in arguments if not isinstance(arg, cannot_stand_alone)]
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


def _optional_parts(names: Names, node: ast.AST) -> Iterator[ast.AST]:
    if isinstance(node, Definition):
        yield from node.decorator_list
        if isinstance(node, ast.ClassDef):
            yield from node.bases
    elif isinstance(node, ast.Call):
        yield from (keyword for keyword in node.keywords if keyword.arg not in _HELPFUL_KEYWORDS)
        if is_name(node.func, "print") and len(node.args) > 1:
            yield from (argument for argument in node.args if names.own_names(argument))
    elif isinstance(node, ast.List | ast.Tuple) and is_read(node) and len(node.elts) > 1:
        # A list with a literal in it is a shape or data. Dropping a member would only break it.
        is_data = any(isinstance(member, ast.Constant) for member in node.elts)
        if not is_data:
            yield from (member for member in node.elts if _is_computed(names, member))
