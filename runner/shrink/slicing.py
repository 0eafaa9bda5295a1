"""Which statements others depend on."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator

from runner.shrink.names import Definition, Function, Loop, Names, Variable, own_nodes, root_of

_PRINTERS = frozenset({"print", "pprint", "print_tensor"})
_JUMPS = ast.Return | ast.Raise | ast.Break | ast.Continue | ast.Global | ast.Nonlocal


def prints(statement: ast.stmt) -> bool:
    if not (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call)):
        return False
    parts = ast.unparse(statement.value.func).split(".")
    is_log = parts[-1] in ("info", "warning", "error") or parts[-2:] in (["stdout", "write"], ["stderr", "write"])
    return parts[-1] in _PRINTERS or is_log


def needed_by(names: Names, roots: Iterable[ast.AST], cautious: bool = False) -> set[ast.stmt]:
    """The statements that statements or expressions depend on, directly or not, with those among `roots`.

    The plain answer is a good guess: what defines their names, and calls such as `model.compile(...)`. The cautious
    answer adds whatever might change those objects, such as `train(model)`.
    """
    changers = _changers(names, cautious)
    seen: set[ast.AST] = set()
    waiting = list(roots)
    while waiting:
        node = waiting.pop()
        if node in seen:
            continue
        seen.add(node)
        for read in own_nodes(node):
            if read in names.reads_of(read):
                waiting += _reaching(names, read, changers[names.variable[read]])
        if isinstance(node, ast.stmt):
            waiting += _structure(names, node, cautious)
    return {node for node in seen if isinstance(node, ast.stmt)}


def _structure(names: Names, statement: ast.stmt, cautious: bool) -> Iterator[ast.stmt]:
    """What holds a statement, what calls it, and what steers the flow within it."""
    if names.parent[statement] is not names.tree:
        yield names.statement(names.parent[statement])
    if isinstance(statement, Definition) and cautious:
        yield from map(names.statement, names.reads_of(statement))
    if isinstance(statement, ast.ClassDef):
        # A method that the script never names may be called by a library, as Keras calls `build`.
        methods = (member for member in statement.body if isinstance(member, Function))
        yield from (method for method in methods if all(map(_is_on_super, names.reads_of(method))))
    elif isinstance(statement, Function | Loop):
        scope = statement if isinstance(statement, Function) else names.scope(statement)
        for inner in ast.walk(statement):
            is_jump = isinstance(inner, _JUMPS | ast.Yield | ast.YieldFrom) or _is_on_super(inner)
            if is_jump and names.scope(inner) is scope:
                yield names.statement(inner)


def _is_on_super(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute) and getattr(root_of(node), "id", "") == "super"


def _reaching(names: Names, read: ast.AST, changers: list[ast.stmt]) -> list[ast.stmt]:
    """The statements that may have bound or changed a variable by the time that it is read."""
    reader = names.statement(read)
    binders = [names.statement(binding) for binding in names.bindings_of(read)]
    loops = {outer for outer in (reader, *names.ancestors(read)) if isinstance(outer, Loop)}
    scope, here = names.scope(reader), names.position[reader]
    way = {reader, *names.ancestors(read)}
    # A plain assignment on the way to the read hides all that came before it.
    assigned = (one for one in binders if isinstance(one, ast.Assign | Definition) and isinstance(read, ast.Name))
    certain = (names.position[one] for one in assigned if names.scope(one) is scope and way & set(names.block(one)))
    since = max((position for position in certain if position < here), default=0)
    return [
        one
        for one in (*binders, *changers)
        if names.scope(one) is not scope
        or since <= names.position[one] < here
        or loops.intersection(names.ancestors(one))
    ]


def _changers(names: Names, cautious: bool) -> dict[Variable, list[ast.stmt]]:
    changers = defaultdict(list)
    for statement in names.statements:
        for node in () if prints(statement) else _changed(names, statement, cautious):
            if names.bindings_of(node) and (cautious or not names.is_imported(node)):
                changers[names.variable[node]].append(statement)
    return changers


def _changed(names: Names, statement: ast.stmt, cautious: bool) -> Iterator[ast.AST]:
    for node in own_nodes(statement):
        changed: list[ast.AST] = []
        match node:
            case ast.Attribute(value=holder, ctx=ast.Store()) | ast.Subscript(value=holder, ctx=ast.Store()):
                changed = [holder, root_of(holder)]
            case ast.Call(func=callee) if names.parent[node] is statement and isinstance(statement, ast.Expr):
                changed = [callee.value, root_of(callee)] if isinstance(callee, ast.Attribute) else []
                changed += [root_of(callee), *names.own_names(node)] if cautious else []
            case ast.Call(func=callee) if cautious and names.own_names(root_of(callee)):
                changed = [*names.own_names(node)]
        for one in changed:
            # `self.size = 3` binds an attribute, which only its readers need.
            if getattr(one, "id", "") != "self":
                yield one
                yield from _sources(names, one) if cautious else ()


def _sources(names: Names, node: ast.AST) -> Iterator[ast.Name]:
    """The variables that `node` may be a part of, as `weight` is after `for weight in model.weights`."""
    for binder in map(names.statement, names.bindings_of(node)):
        if isinstance(binder, ast.For):
            yield from names.own_names(binder.iter)
        elif isinstance(binder, ast.Assign) and not isinstance(binder.value, ast.Call):
            yield from names.own_names(binder.value)
