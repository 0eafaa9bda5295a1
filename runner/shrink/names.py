"""Says where each name of a script is bound and read, without running it.

`Names` is that index for one syntax tree, and a `Variable` is a name within its scope. The module
also has the small questions about nodes that several passes ask.
"""

import ast
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef
Loop = ast.For | ast.AsyncFor | ast.While
Import = ast.Import | ast.ImportFrom
_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp

_PRINTERS = frozenset({"print", "pprint", "print_tensor"})
_LOG_METHODS = frozenset({"info", "warning", "error"})
_STREAM_WRITES = (["stdout", "write"], ["stderr", "write"])


class Variable(NamedTuple):
    """A name within the scope that it belongs to."""

    scope: ast.AST | None
    """None for an attribute or a method. Those are matched by name alone, on whatever object."""
    name: str


class Names:
    """An index of one syntax tree: each node's parent, and each variable's bindings and reads.

    The passes ask it what is worth trying. It may be wrong about dynamic code, which costs runs or
    lines but never the bug, since every candidate is run.
    """

    def __init__(self, tree: ast.Module) -> None:
        self.tree = tree
        self.parent: dict[ast.AST, ast.AST] = {}
        self.nodes: list[ast.AST] = []
        """In the order of the text, each before its children."""
        self._index_tree(tree)
        self.statements = [node for node in self.nodes if isinstance(node, ast.stmt)]
        self.position = {statement: number for number, statement in enumerate(self.statements)}

        self.variable: dict[ast.AST, Variable] = {}
        """The variable that each node binds or reads."""
        self.bindings: dict[Variable, list[ast.AST]] = defaultdict(list)
        self.reads: dict[Variable, list[ast.AST]] = defaultdict(list)
        self._locals = self._local_variables()
        self._index_names()
        self._index_attributes()  # It needs to know which names are imports.

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        """Yields the nodes around a node, the innermost first."""
        while node in self.parent:
            node = self.parent[node]
            yield node

    def statement(self, node: ast.AST) -> ast.stmt:
        """Returns the innermost statement that is, or holds, the node."""
        while not isinstance(node, ast.stmt):
            node = self.parent[node]
        return node

    def block(self, statement: ast.stmt) -> list[ast.stmt]:
        """Returns the list of statements that has this one in it."""
        return next(block for block in blocks_of(self.parent[statement]) if statement in block)

    def scope(self, node: ast.AST) -> ast.AST:
        """Returns the function, class, comprehension or module in which a node is evaluated."""
        inner = node
        for outer in self.ancestors(node):
            if isinstance(outer, Definition | ast.Lambda):
                # Decorators, defaults and base classes belong to the scope around the definition.
                is_parameter = isinstance(node, ast.arg) and inner is getattr(outer, "args", None)
                is_in_the_body = isinstance(inner, ast.stmt) or inner is outer.body
                if is_parameter or is_in_the_body:
                    return outer
            elif isinstance(outer, _Comprehension):
                return outer
            inner = outer
        return self.tree

    def bindings_of(self, node: ast.AST) -> list[ast.AST]:
        """Returns the nodes that bind the same variable as this one binds or reads."""
        return self.bindings.get(self.variable[node], []) if node in self.variable else []

    def reads_of(self, node: ast.AST) -> list[ast.AST]:
        """Returns the nodes that read the same variable as this one binds or reads."""
        return self.reads.get(self.variable[node], []) if node in self.variable else []

    def is_imported(self, node: ast.AST) -> bool:
        return any(isinstance(binding, ast.alias) for binding in self.bindings_of(node))

    def own_names(self, node: ast.AST) -> list[ast.Name]:
        """Returns the names within a node that refer to what the script defines outside it."""
        inside = set(ast.walk(node))
        own = []
        for name in ast.walk(node):
            if isinstance(name, ast.Name) and not self.is_imported(name):
                is_bound_outside = not inside.issuperset(self.bindings_of(name))
                if is_bound_outside:
                    own.append(name)
        return own

    def alias_of(self, module: str) -> str | None:
        """Returns the name under which the whole script knows a module, if it imports it."""
        for statement in self.tree.body:
            for alias in statement.names if isinstance(statement, ast.Import) else ():
                if alias.name == module:
                    return alias.asname or module
        return None

    def is_unused(self, binding: ast.AST) -> bool:
        """Says whether only its own statement reads a binding, as in recursion or `total += 1`."""
        statement = self.statement(binding)
        return all(statement in self.ancestors(read) for read in self.reads_of(binding))

    def unbound_reads(self) -> Iterator[ast.AST]:
        """Yields the reads that nothing in the script provides for.

        Builtins and inherited attributes are among them.
        """
        for variable, reads in self.reads.items():
            bindings = self.bindings.get(variable, [])
            for read in reads:
                if isinstance(read, ast.Attribute):
                    if not bindings and self._is_own_instance(read.value):
                        yield read
                elif all(self._comes_too_late(binding, read) for binding in bindings):
                    yield read

    def _comes_too_late(self, binding: ast.AST, read: ast.AST) -> bool:
        """Says whether a binding follows a read in the same function, or at the top level."""
        scope = self.scope(read)
        if self.scope(binding) is not scope or not isinstance(scope, ast.Module | Function):
            return False
        binder = self.statement(binding)
        reader = self.statement(read)
        if binder is reader:
            return isinstance(binder, ast.Assign | ast.AugAssign)  # As in `x = x + 1`.
        return self.position[binder] > self.position[reader]

    def _is_own_instance(self, node: ast.expr) -> bool:
        """Says whether a node is `self`, or a variable with an instance of the script's class."""
        if not isinstance(node, ast.Name):
            return False
        for binding in self.bindings_of(node):
            value = getattr(self.parent[binding], "value", None)
            makers = self.bindings_of(value.func) if isinstance(value, ast.Call) else []
            if any(isinstance(maker, ast.ClassDef) for maker in makers):
                return True
        return node.id == "self"

    def _index_tree(self, node: ast.AST) -> None:
        self.nodes.append(node)
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.expr_context):  # All names share one `Load` and `Store`.
                self.parent[child] = node
                self._index_tree(child)

    def _local_variables(self) -> set[Variable]:
        bound = set()
        declared_elsewhere = set()
        for node in self.nodes:
            if name := _name_bound_by(node):
                bound.add(Variable(self.scope(node), name))
            elif isinstance(node, ast.Global | ast.Nonlocal):
                declared_elsewhere |= {Variable(self.scope(node), name) for name in node.names}
        return bound - declared_elsewhere

    def _index_names(self) -> None:
        for node in self.nodes:
            if name := _name_bound_by(node):
                self._add(node, self._resolve(node, name), self.bindings)
            elif isinstance(node, ast.Name):
                self._add(node, self._resolve(node, node.id), self.reads)
            if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
                # `x += 1` reads `x` too.
                self._add(node.target, self._resolve(node, node.target.id), self.reads)

    def _index_attributes(self) -> None:
        for node in self.nodes:
            if isinstance(node, ast.Attribute) and not self.is_imported(root_of(node)):
                index = self.bindings if isinstance(node.ctx, ast.Store) else self.reads
                self._add(node, Variable(None, node.attr), index)

    def _add(self, node: ast.AST, variable: Variable, index: dict[Variable, list[ast.AST]]) -> None:
        self.variable[node] = variable
        index[variable].append(node)

    def _resolve(self, node: ast.AST, name: str) -> Variable:
        """Returns the variable that a name means at a node, by Python's rules for scopes."""
        scope = self.scope(node)
        if isinstance(scope, ast.ClassDef) and Variable(scope, name) in self._locals:
            return Variable(None, name)  # It is a member, which others reach as an attribute.
        while scope is not self.tree:
            if not isinstance(scope, ast.ClassDef) and Variable(scope, name) in self._locals:
                break
            scope = self.scope(scope)
        return Variable(scope, name)


def root_of(node: ast.AST) -> ast.AST:
    """Returns what a chain begins with: `model` for `model.layers[0].build(shape)`."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node


def blocks_of(node: ast.AST) -> list[list[ast.stmt]]:
    """Returns the lists of statements that a node holds directly."""
    return [
        value
        for _, value in ast.iter_fields(node)
        if isinstance(value, list) and value and isinstance(value[0], ast.stmt)
    ]


def is_name(node: ast.AST | None, name: str) -> bool:
    """Says whether a node is just that name."""
    return isinstance(node, ast.Name) and node.id == name


def is_read(node: ast.AST) -> bool:
    """Says whether an expression is evaluated, and not assigned to or deleted."""
    return isinstance(getattr(node, "ctx", ast.Load()), ast.Load)


def has_a_call(node: ast.AST) -> bool:
    return any(isinstance(part, ast.Call) for part in ast.walk(node))


def prints(statement: ast.stmt) -> bool:
    """Says whether a statement only prints or logs something."""
    if not (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call)):
        return False
    parts = ast.unparse(statement.value.func).split(".")
    return parts[-1] in _PRINTERS or parts[-1] in _LOG_METHODS or parts[-2:] in _STREAM_WRITES


def _name_bound_by(node: ast.AST) -> str | None:
    match node:
        case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
            return name
        case ast.alias(name=module, asname=alias):
            return alias or module.partition(".")[0]
    if isinstance(node, Definition | ast.ExceptHandler | ast.MatchAs):
        return node.name
    return None
