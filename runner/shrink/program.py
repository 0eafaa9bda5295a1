"""A script as an immutable syntax tree, the edits that make a smaller one of it, and its text."""

import ast
import builtins
import copy
import re
import subprocess
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, TypeVar

from runner.shrink.names import Definition, Import, Names

_HEADER = re.compile(
    r"^\s*?#\s*///\s*script\s*$.*?^\s*#\s*///\s*$", re.IGNORECASE | re.MULTILINE | re.DOTALL
)

Node = TypeVar("Node", bound=ast.AST)
Origin = tuple[bool, int, int, int, int]
"""Whether a node is a statement, and its span in the original script. It names the node through any number of edits."""
Replacements = Mapping[ast.AST, Sequence[ast.AST]]
"""What takes the place of each node. An empty sequence removes it."""


class Edit(NamedTuple):
    key: tuple[object, ...]
    """The same for the same idea in a later program, so that a refused edit is not tried again."""
    replacements: Replacements
    keeps_meaning: bool = False
    """It only says the same thing in other words, so it is allowed even in protected code."""
    cleans_up: bool = True
    """The imports, definitions and assignments that it leaves unused go with it."""


class Program:
    """One version of the script, without its comments. Editing gives a new one that shares the unchanged nodes."""

    def __init__(self, tree: ast.Module) -> None:
        self.tree = tree

    @cached_property
    def text(self) -> str:
        return ast.unparse(self.tree) + "\n"

    @cached_property
    def names(self) -> Names:
        return Names(self.tree)

    def statements_from(self, origins: Collection[Origin]) -> list[ast.stmt]:
        return [statement for statement in self.names.statements if origin(statement) in origins]

    def origins_at(self, lines: Iterable[int]) -> set[Origin]:
        """Returns the origin of the innermost statement at each of the original's lines."""
        origins = set()
        for line in lines:
            around = [
                statement
                for statement in self.names.statements
                if statement.lineno <= line <= (statement.end_lineno or 0)
            ]
            if around:
                origins.add(origin(around[-1]))
        return origins

    def edited(self, edits: Sequence[Edit], essential: Collection[Origin] = ()) -> "Program | None":
        """None where the result cannot work, because it uses a name that is gone. Cleaning up spares `essential`."""
        program = self.with_replaced(
            {old: new for edit in edits for old, new in edit.replacements.items()}
        )
        # What was unused to begin with may be there for its effect, and is left for an edit of its own.
        while all(edit.cleans_up for edit in edits) and (
            dead := program._left_unused(self._unused_origins, essential)
        ):
            program = program.with_replaced(dead)
        return program if program._unbound <= self._unbound else None

    def with_replaced(self, replacements: Replacements) -> "Program":
        (tree,) = _rebuilt(self.tree, replacements)
        assert isinstance(tree, ast.Module)
        return Program(tree)

    def unused(self) -> Iterator[ast.AST]:
        """Imported names, definitions and assignments that nothing reads."""
        names = self.names
        for statement in names.statements:
            if isinstance(statement, Import):
                yield from filter(names.is_unused, statement.names)
            elif isinstance(statement, Definition) and names.is_unused(statement):
                yield statement
            elif isinstance(statement, ast.Assign | ast.AugAssign | ast.AnnAssign):
                targets = (
                    statement.targets if isinstance(statement, ast.Assign) else [statement.target]
                )
                parts = [part for target in targets for part in getattr(target, "elts", [target])]
                if all(part in names.variable and names.is_unused(part) for part in parts):
                    yield statement

    @cached_property
    def _unused_origins(self) -> set[Origin]:
        return set(map(origin, self.unused()))

    @cached_property
    def _unbound(self) -> set[Origin]:
        return {
            origin(read)
            for read in self.names.unbound_reads()
            if getattr(read, "id", "") not in vars(builtins)
        }

    def _left_unused(
        self, unused_before: set[Origin], essential: Collection[Origin]
    ) -> Replacements:
        dead: dict[ast.AST, Sequence[ast.AST]] = {}
        for node in self.unused():
            if origin(node) not in unused_before and not (
                isinstance(node, Definition) and origin(node) in essential
            ):
                value = getattr(node, "value", None) if origin(node) in essential else None
                dead[node] = [ast.copy_location(ast.Expr(value), node)] if value else []
        return dead


def origin(node: ast.AST) -> Origin:
    line, column, last_line, last_column = (
        getattr(node, name, 0) for name in ("lineno", "col_offset", "end_lineno", "end_col_offset")
    )
    return isinstance(node, ast.stmt), line, column, last_line, last_column


def placed_at(new: Node, old: ast.AST) -> Node:
    """A copy of `new` in which every node has the origin of `old`."""
    new = copy.deepcopy(new)
    for node in ast.walk(new):
        ast.copy_location(node, old)
    return new


def assignment(target: ast.expr, value: ast.expr, at: ast.AST) -> ast.Assign:
    return ast.copy_location(ast.Assign([target], value), at)


def _rebuilt(node: ast.AST, replacements: Replacements) -> list[ast.AST]:
    """What becomes of a node. Replacements apply within replacements, so edits combine."""
    if node not in replacements:
        return _with_children_rebuilt(node, replacements)
    others = {old: new for old, new in replacements.items() if old is not node}
    return [result for new in replacements[node] for result in _rebuilt(new, others)]


def _with_children_rebuilt(node: ast.AST, replacements: Replacements) -> list[ast.AST]:
    changes: dict[str, object] = {}
    for field, old in ast.iter_fields(node):
        if isinstance(old, ast.AST):
            new: object = next(iter(_rebuilt(old, replacements)), None)
        else:
            new = list(_each_rebuilt(old, replacements)) if isinstance(old, list) else old
        if new is not old and new != old:
            changes[field] = new
    if not changes:
        return [node]
    changed = copy.copy(node)
    vars(changed).update(changes)
    return _made_valid(changed)


def _each_rebuilt(items: Iterable[object], replacements: Replacements) -> Iterator[object]:
    for item in items:
        yield from _rebuilt(item, replacements) if isinstance(item, ast.AST) else [item]


def _made_valid(node: ast.AST) -> list[ast.AST]:
    if isinstance(node, Import) and not node.names:
        return []
    if isinstance(node, ast.Try) and not node.handlers and not node.finalbody:
        return [*node.body, *node.orelse]
    body = getattr(node, "body", None)
    if isinstance(body, list):
        filler = [] if isinstance(node, ast.Module) else [ast.copy_location(ast.Pass(), node)]
        vars(node)["body"] = [one for one in body if not isinstance(one, ast.Pass)] or filler
    return [node]


def without_header(text: str) -> str:
    return _HEADER.sub("", text, count=1)


def code_lines(text: str) -> int:
    return sum(
        bool(line.strip()) and not line.lstrip().startswith("#") for line in text.split("\n")
    )


def tidied(code: str) -> str:
    """Formats the code, in syntax that the oldest cell's Python reads."""
    options = [
        "--isolated",
        "--no-cache",
        "--line-length=120",
        "--target-version=py37",
        "--stdin-filename=repro.py",
    ]
    done = subprocess.run(
        [sys.executable, "-m", "ruff", "format", *options],
        input=code,
        capture_output=True,
        encoding="utf-8",
    )
    return code if done.returncode else done.stdout
