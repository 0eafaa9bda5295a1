"""Where each name of a script is bound and read, and which statements depend on which, without running it."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef
Loop = ast.For | ast.AsyncFor | ast.While
Import = ast.Import | ast.ImportFrom
_Scope = (
    ast.Module
    | Definition
    | ast.Lambda
    | ast.ListComp
    | ast.SetComp
    | ast.DictComp
    | ast.GeneratorExp
)
_JUMPS = ast.Return | ast.Raise | ast.Break | ast.Continue | ast.Global | ast.Nonlocal
_PRINTERS = frozenset({"print", "pprint", "print_tensor"})


class Variable(NamedTuple):
    scope: ast.AST | None
    """None for an attribute or a method. Those are matched by name alone, whatever object they belong to."""
    name: str


class Names:
    """An index of one syntax tree: each node's parent, and each variable's bindings and reads.

    The passes ask it what is worth trying. It may be wrong about dynamic code, which costs runs or lines but never the
    bug, since every candidate is run.
    """

    def __init__(self, tree: ast.Module) -> None:
        self.tree = tree
        self.parent: dict[ast.AST, ast.AST] = {}
        self.nodes = list(self._in_order(tree))
        self.statements = [node for node in self.nodes if isinstance(node, ast.stmt)]
        self.position = {statement: number for number, statement in enumerate(self.statements)}
        self.variable: dict[ast.AST, Variable] = {}
        self.bindings: dict[Variable, list[ast.AST]] = defaultdict(list)
        self.reads: dict[Variable, list[ast.AST]] = defaultdict(list)
        declarations = (
            node for node in self.statements if isinstance(node, ast.Global | ast.Nonlocal)
        )
        declared = {(self.scope(node), name) for node in declarations for name in node.names}
        self._locals = {
            (self.scope(node), name) for node in self.nodes if (name := _name_bound(node))
        } - declared
        for node in self.nodes:
            if name := _name_bound(node):
                self._add(node, self._resolve(node, name), self.bindings)
            elif isinstance(node, ast.Name):
                self._add(node, self._resolve(node, node.id), self.reads)
            if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
                self._add(node.target, self._resolve(node, node.target.id), self.reads)
        for node in self.nodes:
            if isinstance(node, ast.Attribute) and not self.is_imported(root_of(node)):
                is_store = isinstance(node.ctx, ast.Store)
                self._add(
                    node, Variable(None, node.attr), self.bindings if is_store else self.reads
                )

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parent:
            node = self.parent[node]
            yield node

    def statement(self, node: ast.AST) -> ast.stmt:
        return next(outer for outer in (node, *self.ancestors(node)) if isinstance(outer, ast.stmt))

    def block(self, statement: ast.stmt) -> list[ast.stmt]:
        return next(block for block in blocks_of(self.parent[statement]) if statement in block)

    def scope(self, node: ast.AST) -> ast.AST:
        """Decorators, defaults and base classes belong to the scope around their definition."""
        inner = node
        for outer in self.ancestors(node):
            if isinstance(outer, Definition | ast.Lambda):
                is_parameter = isinstance(node, ast.arg) and inner is getattr(outer, "args", None)
                if is_parameter or isinstance(inner, ast.stmt) or inner is outer.body:
                    return outer
            elif isinstance(outer, _Scope):
                return outer
            inner = outer
        return self.tree

    def bindings_of(self, node: ast.AST) -> list[ast.AST]:
        return self.bindings.get(self.variable[node], []) if node in self.variable else []

    def reads_of(self, node: ast.AST) -> list[ast.AST]:
        return self.reads.get(self.variable[node], []) if node in self.variable else []

    def is_imported(self, node: ast.AST) -> bool:
        return any(isinstance(binding, ast.alias) for binding in self.bindings_of(node))

    def own_names(self, node: ast.AST) -> list[ast.Name]:
        """The names within `node` that refer to something which the script defines outside it."""
        inside = set(ast.walk(node))
        names = (
            name
            for name in ast.walk(node)
            if isinstance(name, ast.Name) and not self.is_imported(name)
        )
        return [
            name
            for name in names
            if any(binding not in inside for binding in self.bindings_of(name))
        ]

    def alias_of(self, module: str) -> str | None:
        """The name under which the whole script knows an imported module."""
        imports = (statement for statement in self.tree.body if isinstance(statement, ast.Import))
        return next(
            (one.asname or module for line in imports for one in line.names if one.name == module),
            None,
        )

    def is_unused(self, binding: ast.AST) -> bool:
        """A read within the binding's own statement, as in recursion or `total += 1`, is no use."""
        statement = self.statement(binding)
        return all(statement in self.ancestors(read) for read in self.reads_of(binding))

    def unbound_reads(self) -> Iterator[ast.AST]:
        """Reads that nothing in the script provides for. Builtins and inherited attributes are among them."""
        for variable, reads in self.reads.items():
            bindings = self.bindings.get(variable, [])
            for read in reads:
                if isinstance(read, ast.Attribute):
                    if not bindings and self._is_own_instance(read.value):
                        yield read
                elif all(self._comes_too_late(binding, read) for binding in bindings):
                    yield read

    def _comes_too_late(self, binding: ast.AST, read: ast.AST) -> bool:
        scope = self.scope(read)
        if self.scope(binding) is not scope or not isinstance(scope, ast.Module | Function):
            return False
        binder, reader = self.statement(binding), self.statement(read)
        if binder is reader:
            return isinstance(binder, ast.Assign | ast.AugAssign)
        return self.position[binder] > self.position[reader]

    def _is_own_instance(self, node: ast.expr) -> bool:
        values = (
            getattr(self.parent[binding], "value", None) for binding in self.bindings_of(node)
        )
        makers = (value.func for value in values if isinstance(value, ast.Call))
        is_made_here = any(
            isinstance(one, ast.ClassDef) for maker in makers for one in self.bindings_of(maker)
        )
        return isinstance(node, ast.Name) and (node.id == "self" or is_made_here)

    def _in_order(self, node: ast.AST) -> Iterator[ast.AST]:
        yield node
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.expr_context):
                self.parent[child] = node
                yield from self._in_order(child)

    def _add(self, node: ast.AST, variable: Variable, index: dict[Variable, list[ast.AST]]) -> None:
        self.variable[node] = variable
        index[variable].append(node)

    def _resolve(self, node: ast.AST, name: str) -> Variable:
        scope = self.scope(node)
        if isinstance(scope, ast.ClassDef) and (scope, name) in self._locals:
            return Variable(None, name)
        while scope is not self.tree and (
            isinstance(scope, ast.ClassDef) or (scope, name) not in self._locals
        ):
            scope = self.scope(scope)
        return Variable(scope, name)


def root_of(node: ast.AST) -> ast.AST:
    """`model` for `model.layers[0].build(shape)`."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node


def blocks_of(node: ast.AST) -> list[list[ast.stmt]]:
    """The lists of statements that `node` holds directly."""
    fields = (value for _, value in ast.iter_fields(node))
    return [
        value
        for value in fields
        if isinstance(value, list) and value and isinstance(value[0], ast.stmt)
    ]


def own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """A statement's nodes, without those of the statements nested in it."""
    yield node
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.stmt):
            yield from own_nodes(child)


def _name_bound(node: ast.AST) -> str | None:
    match node:
        case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
            return name
        case ast.alias(name=module, asname=alias):
            return alias or module.partition(".")[0]
        case (
            ast.FunctionDef()
            | ast.AsyncFunctionDef()
            | ast.ClassDef()
            | ast.ExceptHandler()
            | ast.MatchAs()
        ):
            return node.name
    return None


def prints(statement: ast.stmt) -> bool:
    if not (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call)):
        return False
    parts = ast.unparse(statement.value.func).split(".")
    is_log = parts[-1] in ("info", "warning", "error") or parts[-2:] in (
        ["stdout", "write"],
        ["stderr", "write"],
    )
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
    assigned = (
        one
        for one in binders
        if isinstance(one, ast.Assign | Definition) and isinstance(read, ast.Name)
    )
    certain = (
        names.position[one]
        for one in assigned
        if names.scope(one) is scope and way & set(names.block(one))
    )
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
            case (
                ast.Attribute(value=holder, ctx=ast.Store())
                | ast.Subscript(value=holder, ctx=ast.Store())
            ):
                changed = [holder, root_of(holder)]
            case ast.Call(func=callee) if names.parent[node] is statement and isinstance(
                statement, ast.Expr
            ):
                changed = (
                    [callee.value, root_of(callee)] if isinstance(callee, ast.Attribute) else []
                )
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
