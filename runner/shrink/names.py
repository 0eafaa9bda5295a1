"""Where each name of a script is bound and read, worked out without running it."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef
Loop = ast.For | ast.AsyncFor | ast.While
Import = ast.Import | ast.ImportFrom
_Scope = ast.Module | Definition | ast.Lambda | ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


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
        declarations = (node for node in self.statements if isinstance(node, ast.Global | ast.Nonlocal))
        declared = {(self.scope(node), name) for node in declarations for name in node.names}
        self._locals = {(self.scope(node), name) for node in self.nodes if (name := _name_bound(node))} - declared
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
                self._add(node, Variable(None, node.attr), self.bindings if is_store else self.reads)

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
        names = (name for name in ast.walk(node) if isinstance(name, ast.Name) and not self.is_imported(name))
        return [name for name in names if any(binding not in inside for binding in self.bindings_of(name))]

    def alias_of(self, module: str) -> str | None:
        """The name under which the whole script knows an imported module."""
        imports = (statement for statement in self.tree.body if isinstance(statement, ast.Import))
        return next((one.asname or module for line in imports for one in line.names if one.name == module), None)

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
        values = (getattr(self.parent[binding], "value", None) for binding in self.bindings_of(node))
        makers = (value.func for value in values if isinstance(value, ast.Call))
        is_made_here = any(isinstance(one, ast.ClassDef) for maker in makers for one in self.bindings_of(maker))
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
        while scope is not self.tree and (isinstance(scope, ast.ClassDef) or (scope, name) not in self._locals):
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
    return [value for value in fields if isinstance(value, list) and value and isinstance(value[0], ast.stmt)]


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
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() | ast.ExceptHandler() | ast.MatchAs():
            return node.name
    return None
