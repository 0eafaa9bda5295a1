"""What Python's parser can tell about a statement."""

import ast
import builtins
import warnings
from collections.abc import Iterable, Iterator

from msgspec import Struct

from runner.system.syntax import parse_python

_GIVEN = frozenset(dir(builtins)) | {"__file__", "__builtins__"}
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_HOUSEKEEPING = frozenset(
    {
        *("print", "namedtuple", "getLogger", "get_logger", "setLevel", "set_verbosity"),
        *("seed", "set_seed", "filterwarnings", "simplefilter", "setdefault"),
        *("enable_v2_behavior", "disable_v2_behavior", "enable_eager_execution", "disable_eager_execution"),
    }
)


class Statement(Struct, frozen=True):
    """One top-level statement, with the comments and blank lines above it."""

    text: str
    tree: ast.Module
    defines: frozenset[str]
    needs: frozenset[str]

    @classmethod
    def of(cls, text: str, tree: ast.Module) -> "Statement":
        defines: set[str] = set()
        needs: set[str] = set()
        for node in tree.body:
            bound = set(_bound_names(node))
            defines |= {node.name} if isinstance(node, _DEFINITIONS) else bound
            defines.update(name for part in ast.walk(node) if isinstance(part, ast.Global) for name in part.names)
            used = {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
            needs |= used - bound - _GIVEN
        return cls(text, tree, frozenset(defines), frozenset(needs))

    @property
    def runs_something(self) -> bool:
        """False for imports, definitions, constants and the usual set-up calls."""
        return any(isinstance(node, ast.Call) and not _is_housekeeping(node) for node in _evaluated(self.tree))

    @property
    def is_import(self) -> bool:
        return all(isinstance(node, ast.Import | ast.ImportFrom) for node in self.tree.body)

    @property
    def imports(self) -> list[str]:
        """The modules that it imports, by their full names."""
        modules = []
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Import):
                modules += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                modules.append(node.module)
        return modules


def parse(text: str) -> ast.Module | None:
    """Only compiling finds a `return` outside any function, which marks a quoted fragment."""
    tree = parse_python(text)
    try:
        with warnings.catch_warnings(action="ignore"):
            return tree if tree and compile(text, "report", "exec", dont_inherit=True) else None
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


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
    """`range` is, and `tf.range` is not."""
    return called_name(call) in _HOUSEKEEPING or getattr(call.func, "id", "") in ("dict", "list", "range")


def _bound_names(root: ast.AST) -> Iterator[str]:
    for node in ast.walk(root):
        match node:
            case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
                yield name
            case ast.alias():
                yield node.asname or node.name.partition(".")[0]
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                yield node.name
            case ast.ExceptHandler(name=str(name)) | ast.MatchAs(name=str(name)) | ast.MatchStar(name=str(name)):
                yield name


def _evaluated(root: ast.AST) -> Iterator[ast.AST]:
    pending = [root]
    while pending:
        node = pending.pop()
        if not isinstance(node, (*_DEFINITIONS, ast.Lambda)):
            yield node
            pending.extend(ast.iter_child_nodes(node))
