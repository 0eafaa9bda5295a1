"""Parses a report's code into `Statement`s, which know what they define, need and call."""

import ast
import builtins
import warnings
from collections.abc import Iterable
from itertools import zip_longest

from msgspec import Struct

from runner.system.syntax import parse_python

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)

_BUILT_IN = frozenset(dir(builtins)) | {"__file__", "__builtins__"}
_CHECKED_BY_THE_COMPILER = (
    *("return", "yield", "await", "async", "break", "continue"),
    *("nonlocal", "global", "__future__"),
)
"""The parser accepts these words anywhere. Only the compiler knows where they may stand."""
_BINDS_ITS_NAME = frozenset((*DEFINITIONS, ast.ExceptHandler, ast.MatchAs, ast.MatchStar))
_HOUSEKEEPING = frozenset(
    {
        *("print", "namedtuple", "getLogger", "get_logger", "setLevel", "set_verbosity"),
        *("seed", "set_seed", "set_random_seed", "filterwarnings", "simplefilter", "setdefault"),
        *("enable_v2_behavior", "disable_v2_behavior"),
        *("enable_eager_execution", "disable_eager_execution"),
    }
)
"""Functions and methods that only set a script up, and so cannot be what a report is about."""
_HOUSEKEEPING_BUILT_INS = ("dict", "list", "range")
"""These count only as plain names: `range` sets things up, and `tf.range` runs something."""


class Statement(Struct, frozen=True):
    """One top-level statement, with the comments and blank lines above it.

    Several that share a line, as `a = 1; b = 2` do, count as one.
    """

    text: str
    tree: ast.Module
    defines: frozenset[str]
    needs: frozenset[str]
    """The names that it uses, and that neither it nor Python defines."""
    imports: tuple[str, ...]
    """The modules that it imports, by their full names."""
    calls: tuple[ast.Call, ...]
    runs_something: bool
    """False for imports, definitions, constants and the usual set-up calls."""

    @classmethod
    def of(cls, text: str, tree: ast.Module) -> "Statement":
        """Makes a statement from its text and the tree that was parsed from it."""
        defines: set[str] = set()
        needs: set[str] = set()
        imports: list[str] = []
        calls: list[ast.Call] = []
        runs = False
        for node in tree.body:
            contents = _Contents(node)
            if isinstance(node, DEFINITIONS):
                defines.add(node.name)  # What is bound inside it is local.
            else:
                defines |= contents.bound
                runs = runs or not all(map(_is_housekeeping, contents.calls))
            defines |= contents.made_global
            needs |= contents.used - contents.bound - _BUILT_IN
            imports += contents.imports
            calls += contents.calls
        return cls(
            text, tree, frozenset(defines), frozenset(needs), tuple(imports), tuple(calls), runs
        )

    @classmethod
    def written(cls, text: str) -> "Statement":
        """Makes a statement from code that we add, or from comments or a blank line."""
        return cls.of(text, parse(text) or ast.Module([], []))

    @property
    def is_import(self) -> bool:
        body = self.tree.body
        return bool(body) and all(isinstance(node, ast.Import | ast.ImportFrom) for node in body)

    @property
    def last_line(self) -> str:
        return self.text.rpartition("\n")[2]


class _Contents:
    """All that one walk over a statement finds.

    A report may hold a million nodes, so this is the only walk, and it is quicker than `ast.walk`.
    """

    def __init__(self, root: ast.stmt) -> None:
        self.used: set[str] = set()
        self.bound: set[str] = set()
        self.made_global: set[str] = set()
        self.imports: list[str] = []
        self.calls: list[ast.Call] = []
        pending: list[object] = [root]
        while pending:
            node = pending.pop()
            if isinstance(node, ast.Name):
                names = self.bound if isinstance(node.ctx, ast.Store) else self.used
                names.add(node.id)
            elif isinstance(node, list):
                pending += node
            elif isinstance(node, ast.AST) and node._fields and not isinstance(node, ast.Constant):
                self._note(node)
                pending += [getattr(node, field) for field in node._fields]

    def _note(self, node: ast.AST) -> None:
        if isinstance(node, ast.Call):
            self.calls.append(node)
        elif type(node) in _BINDS_ITS_NAME:
            self.bound.add(getattr(node, "name", ""))
        elif isinstance(node, ast.arg):
            self.bound.add(node.arg)
        elif isinstance(node, ast.alias):
            self.bound.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.Global):
            self.made_global.update(node.names)
        elif isinstance(node, ast.Import):
            self.imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            self.imports.append(node.module)


def parse(text: str) -> ast.Module | None:
    """Returns the syntax tree, or None unless the text also compiles.

    A `return` outside any function, for one, marks a fragment that the report only quotes.
    """
    tree = parse_python(text)
    if tree is None or not any(word in text for word in _CHECKED_BY_THE_COMPILER):
        return tree
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(text, "report", "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    return tree


def statements_of(source: str, tree: ast.Module) -> list[Statement]:
    """Cuts a script into statements, from which `script_text` gives the same script again."""
    lines = source.removesuffix("\n").split("\n")
    statements = []
    start = 0
    nodes: list[ast.stmt] = []
    for node, following in zip_longest(tree.body, tree.body[1:]):
        nodes.append(node)
        end = node.end_lineno or node.lineno
        shares_a_line_with_the_next = following is not None and following.lineno <= end
        if not shares_a_line_with_the_next:
            statements.append(Statement.of("\n".join(lines[start:end]), ast.Module(nodes, [])))
            start = end
            nodes = []
    if closing_comments := lines[start:]:
        statements.append(Statement.written("\n".join(closing_comments)))
    return statements


def script_text(statements: Iterable[Statement]) -> str:
    return "".join(f"{statement.text}\n" for statement in statements)


def last_name(node: ast.expr) -> str:
    """Returns "c" for `c` and for `a.b.c`, and "" for any other kind of expression."""
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""


def called_name(call: ast.Call) -> str:
    """Returns the name of the function or method that is called, without what precedes it."""
    return last_name(call.func)


def undefined_names(statements: Iterable[Statement]) -> set[str]:
    """Returns the names that some statement needs, and that none defines."""
    defined: set[str] = set()
    needed: set[str] = set()
    for statement in statements:
        defined |= statement.defines
        needed |= statement.needs
    return needed - defined


def _is_housekeeping(call: ast.Call) -> bool:
    if isinstance(call.func, ast.Name) and call.func.id in _HOUSEKEEPING_BUILT_INS:
        return True
    return called_name(call) in _HOUSEKEEPING
