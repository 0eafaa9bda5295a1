"""Watches a program run, and puts the values that it saw in place of the steps that computed them.

`reached_statements` and `recorded_values` each cost one run, of the program with calls of
`in_cell/recorder.py` put in. `constants` and `last_rounds` are the passes that use the `Value`s.
"""

import ast
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from importlib.resources import files
from typing import NamedTuple

import msgspec

from runner.shrink.dependencies import needed_by
from runner.shrink.names import Import, Names, is_read
from runner.shrink.passes import as_one_round
from runner.shrink.program import Edit, Origin, Program, assignment, origin, placed_at
from runner.shrink.reduction import Reduction
from runner.system.syntax import parse_python

Watch = Callable[[str], str | None]
"""Runs code and returns all its standard output, or None if it did not end as the script does."""

_NOTE = "_tfmatrix_note"
"""The name of the recorder's `note` in the program."""
_COMPUTED = (ast.Name | ast.Attribute | ast.Subscript | ast.Call) | (
    ast.BinOp | ast.Compare | ast.ListComp | ast.IfExp
)
_LONG_EXPRESSION = 100
"""The recorder writes no more data than this, so a longer expression gains by being replaced."""
_MODULES = {"np": "numpy", "tf": "tensorflow"}
"""The names that the recorder uses in its values."""


class Value(NamedTuple):
    """A recorded value, as source code."""

    source: str
    is_exact: bool
    """False for a long array that was rounded, or replaced by ones."""


def reached_statements(program: Program, watch: Watch) -> set[Origin] | None:
    """Returns the statements that run, or None if watching them changed the program's ending."""
    statements = [node for node in program.names.statements if not _is_future_import(node)]
    notes: dict[ast.AST, Sequence[ast.AST]] = {
        statement: [ast.Expr(_note(number)), statement]
        for number, statement in enumerate(statements)
    }
    reports = _reports(program.with_replaced(notes), statements, watch)
    return None if reports is None else set(reports)


def recorded_values(program: Program, watch: Watch) -> dict[Origin, Value]:
    """Returns the value of each expression that has only one, and the last of a loop's variable."""
    names = program.names
    watched: list[ast.AST] = []
    notes: dict[ast.AST, Sequence[ast.AST]] = {}
    for node in names.nodes:
        if isinstance(node, ast.expr) and _can_be_replaced(names, node):
            notes[node] = [_note(len(watched), node)]
            watched.append(node)
    for loop in _for_loops(names):
        first = loop.body[0]
        for variable in _loop_variables(loop):
            note = _note(len(watched), ast.Name(variable.id, ast.Load()), ast.Constant(True))
            notes[first] = [ast.Expr(note), *notes.get(first, [first])]
            watched.append(variable)
    reports = _reports(program.with_replaced(notes), watched, watch) if watched else None
    return {place: value for place, value in (reports or {}).items() if value}


def without_tensorflows(program: Program, values: Mapping[Origin, Value]) -> dict[Origin, Value]:
    """Returns the values that only Python and NumPy had a part in.

    Any other may be the wrong one. As a constant it would keep the error, and lose the bug.
    """
    names = program.names
    return {
        origin(node): values[origin(node)]
        for node in names.nodes
        if isinstance(node, ast.expr) and origin(node) in values and _is_plain(names, node)
    }


def constants(reduction: Reduction, values: Mapping[Origin, Value]) -> Iterator[Edit]:
    """Replaces an expression by its value, if that is shorter or leaves some variable unused."""
    names = reduction.best.names
    literals: dict[ast.AST, ast.expr] = {}
    for node in names.nodes:
        value = values.get(origin(node))
        if value is None or any(outer in literals for outer in names.ancestors(node)):
            continue
        if literal := _literal_to_try(reduction, node, value):
            literals[node] = literal
    replaced = {part for node in literals for part in ast.walk(node)}
    for node, literal in literals.items():
        frees_a_variable = any(
            replaced.issuperset(names.reads_of(name)) for name in names.own_names(node)
        )
        if frees_a_variable or len(ast.unparse(literal)) < len(ast.unparse(node)):
            yield Edit(_key(node), {node: [literal]}, keeps_meaning=True)


def last_rounds(reduction: Reduction, values: Mapping[Origin, Value]) -> Iterator[Edit]:
    """Replaces a `for` loop by its last round, with the values that its variables had then."""
    names = reduction.best.names
    for loop in _for_loops(names):
        used = [variable for variable in _loop_variables(loop) if names.reads_of(variable)]
        steps = []
        for variable in used:
            value = values.get(origin(variable))
            if value and (literal := _literal(names, value, variable)):
                steps.append(assignment(variable, literal, variable))
        if used and len(steps) == len(used):
            yield Edit(("last round", origin(loop)), as_one_round(names, loop, steps))


def _literal_to_try(reduction: Reduction, node: ast.AST, value: Value) -> ast.expr | None:
    """Returns the literal that may take a node's place, if there is one."""
    names = reduction.best.names
    if not _can_be_replaced(names, node) or reduction.is_refused(_key(node)):
        return None
    literal = _literal(names, value, node)
    if literal is None:
        return None
    # A negative number is an operation, and a dtype is an attribute.
    is_scalar = isinstance(literal, ast.Constant | ast.UnaryOp | ast.Attribute)
    if isinstance(node, ast.Name) and not is_scalar:
        return None  # Tensors and lists keep the names that the author gave them.
    if reduction.protects(node) and not (value.is_exact and _is_plain(names, node)):
        return None
    return literal


def _key(node: ast.AST) -> tuple[object, ...]:
    return "value", origin(node)


def _can_be_replaced(names: Names, node: ast.AST) -> bool:
    """Says whether a literal could stand for an expression, and might make the script simpler."""
    if not isinstance(node, _COMPUTED) or not is_read(node):
        return False
    parent = names.parent[node]
    is_callee = isinstance(parent, ast.Call) and parent.func is node
    if is_callee or isinstance(parent, ast.Expr | ast.Attribute):
        return False
    if any(isinstance(outer, ast.JoinedStr | ast.pattern) for outer in names.ancestors(node)):
        return False
    text = ast.unparse(node)
    reads_its_surroundings = text.startswith(("sys.argv", "os.environ"))
    return bool(names.own_names(node)) or reads_its_surroundings or len(text) > _LONG_EXPRESSION


def _is_plain(names: Names, node: ast.AST) -> bool:
    """Says whether only Python and NumPy had a part in a value, so that it cannot hold the bug."""
    statement = names.statement(node)
    if isinstance(statement, ast.For) and node in ast.walk(statement.target):
        node = statement.iter
    for needed in needed_by(names, [node], cautious=True):
        for alias in needed.names if isinstance(needed, Import) else ():
            module = getattr(needed, "module", None) or alias.name
            package = module.partition(".")[0]
            if package != "numpy" and package not in sys.stdlib_module_names:
                return False
    return True


def _literal(names: Names, value: Value, at: ast.AST) -> ast.expr | None:
    """Returns a value as an expression, with the script's own names for NumPy and TensorFlow.

    Returns None if the script does not import the one that the value needs.
    """
    statements = _parsed(value.source)
    if len(statements) != 1 or not isinstance(statements[0], ast.Expr):
        return None
    literal = statements[0].value
    for node in ast.walk(literal):
        if isinstance(node, ast.Name) and node.id in _MODULES:
            alias = names.alias_of(_MODULES[node.id])
            if alias is None:
                return None
            node.id = alias
    return placed_at(literal, at)


def _for_loops(names: Names) -> list[ast.For]:
    return [statement for statement in names.statements if isinstance(statement, ast.For)]


def _loop_variables(loop: ast.For) -> list[ast.Name]:
    return [
        part
        for part in ast.walk(loop.target)
        if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)
    ]


def _note(number: int, *arguments: ast.expr) -> ast.Call:
    """Returns a call of the recorder. `number` says which of the watched nodes it reports on."""
    return ast.Call(ast.Name(_NOTE, ast.Load()), [ast.Constant(number), *arguments], [])


def _parsed(source: str) -> list[ast.stmt]:
    tree = parse_python(source)
    return tree.body if tree else []


def _is_future_import(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.ImportFrom) and statement.module == "__future__"


def _reports(
    noted: Program, nodes: Sequence[ast.AST], watch: Watch
) -> dict[Origin, Value | None] | None:
    """Runs a program that has notes in it, and returns the last report on each of `nodes`.

    A node that was reached and has no usable value gets None.
    """
    printed = watch(_with_recorder(noted))
    if printed is None:
        return None
    reports: dict[Origin, Value | None] = {}
    for line in printed.splitlines():
        # The script can write here too, through a copy of standard output that it makes itself.
        with suppress(msgspec.DecodeError, ValueError, TypeError, IndexError, SyntaxError):
            number, *written = msgspec.json.decode(line)
            reports[origin(nodes[number])] = Value(*written) if written else None
    return reports


def _with_recorder(program: Program) -> str:
    """Returns the program's text with the recorder in front, after any `__future__` import."""
    recorder = files("runner.shrink").joinpath("in_cell", "recorder.py").read_text(encoding="utf-8")
    # AutoGraph leaves a function alone if it was made by `exec`.
    loading = f"{_NOTE} = {{}}\nexec({recorder!r}, {_NOTE})\n{_NOTE} = {_NOTE}['note']"
    future = [statement for statement in program.tree.body if _is_future_import(statement)]
    rest = [statement for statement in program.tree.body if not _is_future_import(statement)]
    return ast.unparse(ast.Module([*future, *_parsed(loading), *rest], []))
