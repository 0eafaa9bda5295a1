"""Says which statements of a script depend on which, without running it. See `needed_by`."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator

from runner.shrink.names import (
    Definition,
    Function,
    Loop,
    Names,
    Variable,
    is_name,
    prints,
    root_of,
)

_STEERS_THE_FLOW = (
    (ast.Return | ast.Raise | ast.Break | ast.Continue | ast.Yield | ast.YieldFrom)
    | ast.Global
    | ast.Nonlocal
)


def needed_by(names: Names, roots: Iterable[ast.AST], cautious: bool = False) -> set[ast.stmt]:
    """Returns the statements that `roots` depend on, directly or not, and those among `roots`.

    The plain answer is a good guess: what defines their names, and calls such as
    `model.compile(...)`. The cautious answer adds whatever might change those objects, such as
    `train(model)`.
    """
    changers = _changers_by_variable(names, cautious)
    needed: set[ast.AST] = set()
    waiting = list(roots)
    while waiting:
        node = waiting.pop()
        if node in needed:
            continue
        needed.add(node)
        for part in _own_nodes(node):
            reads_a_variable = part in names.reads_of(part)
            if reads_a_variable:
                waiting += _reaching(names, part, changers[names.variable[part]])
        if isinstance(node, ast.stmt):
            waiting += _needed_for_structure(names, node, cautious)
    return {node for node in needed if isinstance(node, ast.stmt)}


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Yields a statement's nodes, without those of the statements that are nested in it."""
    yield node
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.stmt):
            yield from _own_nodes(child)


def _needed_for_structure(names: Names, statement: ast.stmt, cautious: bool) -> Iterator[ast.stmt]:
    """Yields what holds a statement, what calls it, and what steers the flow within it."""
    if names.parent[statement] is not names.tree:
        yield names.statement(names.parent[statement])
    if isinstance(statement, Definition) and cautious:
        yield from map(names.statement, names.reads_of(statement))
    if isinstance(statement, ast.ClassDef):
        for member in statement.body:
            # A library may call a method that the script never names, as Keras calls `build`.
            if isinstance(member, Function) and all(map(_is_on_super, names.reads_of(member))):
                yield member
    elif isinstance(statement, Function | Loop):
        scope = statement if isinstance(statement, Function) else names.scope(statement)
        for inner in ast.walk(statement):
            matters = isinstance(inner, _STEERS_THE_FLOW) or _is_on_super(inner)
            if matters and names.scope(inner) is scope:
                yield names.statement(inner)


def _is_on_super(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute) and is_name(root_of(node), "super")


def _reaching(names: Names, read: ast.AST, changers: list[ast.stmt]) -> list[ast.stmt]:
    """Returns the statements that may have bound or changed a variable by the time of a read."""
    reader = names.statement(read)
    binders = [names.statement(binding) for binding in names.bindings_of(read)]
    loops = {outer for outer in names.ancestors(read) if isinstance(outer, Loop)}
    scope = names.scope(reader)
    since = _last_certain_assignment(names, read, binders)
    reaching = []
    for statement in (*binders, *changers):
        comes_just_before = since <= names.position[statement] < names.position[reader]
        # Code in another function, or in the same loop, may run first wherever it stands.
        if (
            comes_just_before
            or names.scope(statement) is not scope
            or loops.intersection(names.ancestors(statement))
        ):
            reaching.append(statement)
    return reaching


def _last_certain_assignment(names: Names, read: ast.AST, binders: list[ast.stmt]) -> int:
    """Returns the position of the last assignment that every way to a read passes, or 0.

    It hides all that came before it.
    """
    if not isinstance(read, ast.Name):
        return 0  # An attribute of that name may have been assigned on another object.
    reader = names.statement(read)
    scope = names.scope(reader)
    around_the_read = set(names.ancestors(read))
    last = 0
    for binder in binders:
        position = names.position[binder]
        if (
            isinstance(binder, ast.Assign | Definition)
            and position < names.position[reader]
            and names.scope(binder) is scope
            and around_the_read.intersection(names.block(binder))
        ):
            last = max(last, position)
    return last


def _changers_by_variable(names: Names, cautious: bool) -> dict[Variable, list[ast.stmt]]:
    """Returns the statements that may change each variable's object without binding it anew."""
    changers = defaultdict(list)
    for statement in names.statements:
        if prints(statement):
            continue
        for node in _changed_by(names, statement, cautious):
            if names.bindings_of(node) and (cautious or not names.is_imported(node)):
                changers[names.variable[node]].append(statement)
    return changers


def _changed_by(names: Names, statement: ast.stmt, cautious: bool) -> Iterator[ast.AST]:
    """Yields the expressions whose objects a statement may change."""
    for node in _own_nodes(statement):
        for changed in _changed_at(names, node, cautious):
            # `self.size = 3` binds an attribute, which only its readers need.
            if is_name(changed, "self"):
                continue
            yield changed
            if cautious:
                yield from _wholes_of(names, changed)


def _changed_at(names: Names, node: ast.AST, cautious: bool) -> list[ast.AST]:
    if isinstance(node, ast.Attribute | ast.Subscript) and isinstance(node.ctx, ast.Store):
        return [node.value, root_of(node.value)]
    if not isinstance(node, ast.Call):
        return []
    callee = node.func
    changed: list[ast.AST] = []
    is_for_its_effect = isinstance(names.parent[node], ast.Expr)
    if is_for_its_effect:
        if isinstance(callee, ast.Attribute):
            changed += [callee.value, root_of(callee)]
        if cautious:
            changed += [root_of(callee), *names.own_names(node)]
    elif cautious and names.own_names(root_of(callee)):
        # The script's own function or object may change whatever it is given.
        changed += names.own_names(node)
    return changed


def _wholes_of(names: Names, node: ast.AST) -> Iterator[ast.Name]:
    """Yields the variables that a variable may be a part of, as after `for w in model.weights`."""
    for binding in names.bindings_of(node):
        binder = names.statement(binding)
        if isinstance(binder, ast.For):
            yield from names.own_names(binder.iter)
        elif isinstance(binder, ast.Assign) and not isinstance(binder.value, ast.Call):
            yield from names.own_names(binder.value)
