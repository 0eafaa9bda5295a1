"""Watches a program run, and puts the values that it saw in place of the steps that computed them."""

import ast
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from importlib.resources import files
from typing import NamedTuple

import msgspec

from runner.shrink.names import Import, Names, needed_by
from runner.shrink.passes import without_jumps
from runner.shrink.program import Edit, Origin, Program, assignment, origin, placed_at
from runner.shrink.reduction import Reduction
from runner.system.syntax import parse_python

Watch = Callable[[str], str | None]
"""Runs code and gives all its standard output, or None if the run did not end as the script does."""

_NOTE = "_tfmatrix_note"
_COMPUTED = (
    ast.Name
    | ast.Attribute
    | ast.Subscript
    | ast.Call
    | ast.BinOp
    | ast.Compare
    | ast.ListComp
    | ast.IfExp
)
_LONG_EXPRESSION = 100
_MODULES = {"np": "numpy", "tf": "tensorflow"}


class Value(NamedTuple):
    source: str
    is_exact: bool


def reached_statements(program: Program, watch: Watch) -> set[Origin] | None:
    statements = [one for one in program.names.statements if not _is_future_import(one)]
    marked = program.with_replaced(
        {one: [ast.Expr(_note(number)), one] for number, one in enumerate(statements)}
    )
    reports = _reports(marked, statements, watch)
    return None if reports is None else set(reports)


def recorded_values(program: Program, watch: Watch) -> dict[Origin, Value]:
    """The value of each expression that always had the same one, and the last of each loop's variables."""
    names = program.names
    watched: list[ast.AST] = [node for node in names.nodes if _can_be_replaced(names, node)]
    notes: dict[ast.AST, Sequence[ast.AST]] = {
        node: [_note(number, node)] for number, node in enumerate(watched)
    }
    for loop in (statement for statement in names.statements if isinstance(statement, ast.For)):
        for variable in _loop_variables(loop):
            noted = _note(len(watched), ast.Name(variable.id, ast.Load()), ast.Constant(True))
            notes[loop.body[0]] = [ast.Expr(noted), *notes.get(loop.body[0], [loop.body[0]])]
            watched.append(variable)
    reports = _reports(program.with_replaced(notes), watched, watch) if watched else None
    return {place: value for place, value in (reports or {}).items() if value}


def without_tensorflows(program: Program, values: Mapping[Origin, Value]) -> dict[Origin, Value]:
    """The values that only Python and NumPy had a part in. Any other may be the wrong one, and the error its echo."""
    names = program.names
    nodes = (node for node in names.nodes if isinstance(node, ast.expr) and origin(node) in values)
    return {origin(node): values[origin(node)] for node in nodes if _is_plain(names, node)}


def constants(reduction: Reduction, values: Mapping[Origin, Value]) -> Iterator[Edit]:
    """A recorded value takes an expression's place if it is short, or if some variable is then no longer needed."""
    names = reduction.best.names
    literals = {}
    for node in names.nodes:
        is_known = (
            origin(node) in values
            and _can_be_replaced(names, node)
            and not reduction.is_refused(_key(node))
        )
        if is_known and not any(outer in literals for outer in names.ancestors(node)):
            literal = _literal(names, values[origin(node)], node)
            # Tensors and lists keep the names that the author gave them.
            is_wanted = literal and (_is_scalar(literal) or not isinstance(node, ast.Name))
            if (
                literal
                and is_wanted
                and (
                    not reduction.protects(node)
                    or (_is_plain(names, node) and values[origin(node)].is_exact)
                )
            ):
                literals[node] = literal
    replaced = {part for node in literals for part in ast.walk(node)}
    for node, literal in literals.items():
        frees_variable = any(
            replaced.issuperset(names.reads_of(name)) for name in names.own_names(node)
        )
        if frees_variable or len(ast.unparse(literal)) < len(ast.unparse(node)):
            yield Edit(_key(node), {node: [literal]}, keeps_meaning=True)


def last_rounds(reduction: Reduction, values: Mapping[Origin, Value]) -> Iterator[Edit]:
    """A `for` loop gives way to its last round, with the values that its variables had then."""
    names = reduction.best.names
    for loop in (statement for statement in names.statements if isinstance(statement, ast.For)):
        read = [variable for variable in _loop_variables(loop) if names.reads_of(variable)]
        literals = [
            origin(one) in values and _literal(names, values[origin(one)], one) for one in read
        ]
        steps = [
            assignment(one, literal, one)
            for one, literal in zip(read, literals, strict=True)
            if literal
        ]
        if read and len(steps) == len(read):
            yield Edit(
                ("last round", origin(loop)),
                {loop: [*steps, *loop.body], **without_jumps(names, loop)},
            )


def _key(node: ast.AST) -> tuple[object, ...]:
    return "value", origin(node)


def _can_be_replaced(names: Names, node: ast.AST) -> bool:
    if not isinstance(node, _COMPUTED) or not isinstance(
        getattr(node, "ctx", ast.Load()), ast.Load
    ):
        return False
    parent = names.parent[node]
    is_needed_as_is = isinstance(parent, ast.Expr | ast.Attribute) or node is getattr(
        parent, "func", None
    )
    if is_needed_as_is or any(
        isinstance(outer, ast.JoinedStr | ast.pattern) for outer in names.ancestors(node)
    ):
        return False
    reads_arguments = ast.unparse(node).startswith(("sys.argv", "os.environ"))
    return (
        bool(names.own_names(node)) or reads_arguments or len(ast.unparse(node)) > _LONG_EXPRESSION
    )


def _is_plain(names: Names, node: ast.AST) -> bool:
    """Whether only Python and NumPy had a part in the value, so that it cannot hold the bug."""
    parent = next((one for one in names.ancestors(node) if isinstance(one, ast.stmt)), None)
    root = parent.iter if isinstance(parent, ast.For) and node in ast.walk(parent.target) else node
    imports = (
        statement
        for statement in needed_by(names, [root], cautious=True)
        if isinstance(statement, Import)
    )
    modules = (
        getattr(statement, "module", None) or one.name
        for statement in imports
        for one in statement.names
    )
    return all(
        module.partition(".")[0] in (*sys.stdlib_module_names, "numpy") for module in modules
    )


def _literal(names: Names, value: Value, at: ast.AST) -> ast.expr | None:
    """The value as an expression, with the script's own names for NumPy and TensorFlow."""
    match _statements(value.source):
        case [ast.Expr(value=literal)]:
            for name in (
                node
                for node in ast.walk(literal)
                if isinstance(node, ast.Name) and node.id in _MODULES
            ):
                if not (alias := names.alias_of(_MODULES[name.id])):
                    return None
                name.id = alias
            return placed_at(literal, at)
    return None


def _is_scalar(literal: ast.expr) -> bool:
    return isinstance(literal, ast.Constant | ast.UnaryOp | ast.Attribute)


def _loop_variables(loop: ast.For) -> list[ast.Name]:
    return [
        part
        for part in ast.walk(loop.target)
        if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)
    ]


def _note(number: int, *arguments: ast.AST) -> ast.Call:
    expressions = [argument for argument in arguments if isinstance(argument, ast.expr)]
    return ast.Call(ast.Name(_NOTE, ast.Load()), [ast.Constant(number), *expressions], [])


def _statements(source: str) -> list[ast.stmt]:
    tree = parse_python(source)
    return tree.body if tree else []


def _is_future_import(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.ImportFrom) and statement.module == "__future__"


def _reports(
    noted: Program, nodes: Sequence[ast.AST], watch: Watch
) -> dict[Origin, Value | None] | None:
    # AutoGraph leaves a function alone if it was made by `exec`.
    recorder = files("runner.shrink").joinpath("in_cell", "recorder.py").read_text(encoding="utf-8")
    prelude = f"{_NOTE} = {{}}\nexec({recorder!r}, {_NOTE})\n{_NOTE} = {_NOTE}['note']"
    body = sorted(
        [*_statements(prelude), *noted.tree.body], key=lambda one: not _is_future_import(one)
    )
    printed = watch(ast.unparse(ast.Module(body, [])))
    if printed is None:
        return None
    reports: dict[Origin, Value | None] = {}
    for line in printed.splitlines():
        # The script can write here too, through a copy of standard output that it makes itself.
        with suppress(msgspec.DecodeError, ValueError, TypeError, IndexError, SyntaxError):
            number, *written = msgspec.json.decode(line)
            value = Value(*written) if written else None
            reports[origin(nodes[number])] = value
    return reports
