"""What Python's parser can tell about a statement."""

import ast
import builtins
import warnings
from collections.abc import Iterable

from msgspec import Struct

from runner.system.syntax import parse_python

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_GIVEN = frozenset(dir(builtins)) | {"__file__", "__builtins__"}
_ONLY_IN_A_BLOCK = (
    "return",
    "yield",
    "await",
    "async",
    "break",
    "continue",
    "nonlocal",
    "global",
    "__future__",
)
_NAMED = frozenset((*DEFINITIONS, ast.ExceptHandler, ast.MatchAs, ast.MatchStar))
_HOUSEKEEPING = frozenset(
    {
        *("print", "namedtuple", "getLogger", "get_logger", "setLevel", "set_verbosity"),
        *("seed", "set_seed", "set_random_seed", "filterwarnings", "simplefilter", "setdefault"),
        *(
            "enable_v2_behavior",
            "disable_v2_behavior",
            "enable_eager_execution",
            "disable_eager_execution",
        ),
    }
)


class Statement(Struct, frozen=True):
    """One top-level statement, with the comments and blank lines above it."""

    text: str
    tree: ast.Module
    defines: frozenset[str]
    needs: frozenset[str]
    imports: tuple[str, ...]
    """The modules that it imports, by their full names."""
    calls: tuple[ast.Call, ...]
    runs_something: bool
    """False for imports, definitions, constants and the usual set-up calls."""

    @classmethod
    def of(cls, text: str, tree: ast.Module) -> "Statement":
        defines: set[str] = set()
        needs: set[str] = set()
        imports: list[str] = []
        calls: list[ast.Call] = []
        runs = False
        for node in tree.body:
            found = _Contents(node)
            defines |= (
                {node.name} if isinstance(node, DEFINITIONS) else found.bound
            ) | found.made_global
            needs |= found.used - found.bound - _GIVEN
            imports += found.imports
            calls += found.calls
            runs = runs or not (
                isinstance(node, DEFINITIONS) or all(map(_is_housekeeping, found.calls))
            )
        return cls(
            text, tree, frozenset(defines), frozenset(needs), tuple(imports), tuple(calls), runs
        )

    @classmethod
    def written(cls, text: str) -> "Statement":
        """For code that we add, and for comments."""
        return cls.of(text, parse(text) or ast.Module([], []))

    @property
    def is_import(self) -> bool:
        return bool(self.tree.body) and all(
            isinstance(node, ast.Import | ast.ImportFrom) for node in self.tree.body
        )


class _Contents:
    """What one walk over a statement finds. A report may hold a million nodes, so there is no second walk."""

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
                (self.bound if isinstance(node.ctx, ast.Store) else self.used).add(node.id)
            elif isinstance(node, list):
                pending += node
            elif isinstance(node, ast.AST) and node._fields and not isinstance(node, ast.Constant):
                self._note(node)
                pending += [getattr(node, field) for field in node._fields]

    def _note(self, node: ast.AST) -> None:
        if isinstance(node, ast.Call):
            self.calls.append(node)
        elif type(node) in _NAMED:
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
    """The syntax tree, if the text also compiles. A `return` outside any function marks a quoted fragment."""
    tree = parse_python(text)
    if tree is None or not any(word in text for word in _ONLY_IN_A_BLOCK):
        return tree
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(text, "report", "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    return tree


def statements_of(source: str, tree: ast.Module) -> list[Statement]:
    """Cuts a script into statements whose texts, joined by line ends, are the script."""
    lines = source.removesuffix("\n").split("\n")
    statements: list[Statement] = []
    start = 0
    on_these_lines: list[ast.stmt] = []
    for node, following in zip(tree.body, [*tree.body[1:], None], strict=False):
        on_these_lines.append(node)
        end = node.end_lineno or node.lineno
        if following is None or following.lineno > end:
            statements.append(
                Statement.of("\n".join(lines[start:end]), ast.Module(on_these_lines, []))
            )
            start, on_these_lines = end, []
    return (
        [*statements, Statement.written("\n".join(lines[start:]))] if lines[start:] else statements
    )


def script_text(statements: Iterable[Statement]) -> str:
    return "".join(f"{statement.text}\n" for statement in statements)


def called_name(call: ast.Call) -> str:
    return call.func.attr if isinstance(call.func, ast.Attribute) else getattr(call.func, "id", "")


def undefined_names(statements: Iterable[Statement]) -> set[str]:
    defined: set[str] = set()
    needed: set[str] = set()
    for statement in statements:
        defined |= statement.defines
        needed |= statement.needs
    return needed - defined


def _is_housekeeping(call: ast.Call) -> bool:
    """Python's own `range` only sets things up, and `tf.range` runs something."""
    return called_name(call) in _HOUSEKEEPING or getattr(call.func, "id", "") in (
        "dict",
        "list",
        "range",
    )
