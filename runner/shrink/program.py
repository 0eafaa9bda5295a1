"""Holds a script as an immutable syntax tree, and makes smaller ones of it.

- A `Program` is one version of the script.
- An `Edit` says what takes the place of some of its nodes.
- An `Origin` names a node through any number of edits.
"""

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

# A PEP 723 block, from `# /// script` to `# ///`.
_HEADER = re.compile(
    r"^\s*?#\s*///\s*script\s*$.*?^\s*#\s*///\s*$", re.IGNORECASE | re.MULTILINE | re.DOTALL
)
_FORMATTER_OPTIONS = (
    "--isolated",
    "--no-cache",
    "--line-length=120",
    "--target-version=py37",
    "--stdin-filename=repro.py",
)

Node = TypeVar("Node", bound=ast.AST)
Origin = tuple[bool, int, int, int, int]
"""Whether a node is a statement, and its span in the original script."""
Replacements = Mapping[ast.AST, Sequence[ast.AST]]
"""What takes the place of each node. An empty sequence removes it."""


class Edit(NamedTuple):
    """One idea for making a program smaller."""

    key: tuple[object, ...]
    """The same for the same idea in a later program, so that a refused edit is not tried again."""
    replacements: Replacements
    keeps_meaning: bool = False
    """It only says the same thing in other words, so it is allowed even in protected code."""
    cleans_up: bool = True
    """The imports, definitions and assignments that it leaves unused go with it."""


class Program:
    """One version of the script, without comments. An edited one shares the unchanged nodes."""

    def __init__(self, tree: ast.Module) -> None:
        self.tree = tree

    @cached_property
    def text(self) -> str:
        return ast.unparse(self.tree) + "\n"

    @cached_property
    def names(self) -> Names:
        return Names(self.tree)

    def statements_from(self, origins: Collection[Origin]) -> list[ast.stmt]:
        """Returns what has become of the original's statements with those origins."""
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
        """Returns the program after the edits, or None if that would use a name which is gone.

        What the edits leave unused goes too, except that an `essential` statement is still run.
        """
        replacements = {old: new for edit in edits for old, new in edit.replacements.items()}
        program = self.with_replaced(replacements)
        if all(edit.cleans_up for edit in edits):
            while dead := program._newly_unused(self._unused_origins, essential):
                program = program.with_replaced(dead)
        return program if program._unbound <= self._unbound else None

    def with_replaced(self, replacements: Replacements) -> "Program":
        """Returns the program with just those replacements made."""
        (tree,) = _rebuilt(self.tree, replacements)
        assert isinstance(tree, ast.Module)
        return Program(tree)

    def unused(self) -> Iterator[ast.AST]:
        """Yields the imported names, the definitions and the assignments that nothing reads."""
        names = self.names
        for statement in names.statements:
            if isinstance(statement, Import):
                yield from filter(names.is_unused, statement.names)
            elif isinstance(statement, Definition) and names.is_unused(statement):
                yield statement
            elif isinstance(statement, ast.Assign | ast.AugAssign | ast.AnnAssign):
                # An item, as in `x[0] = 1`, is no variable, and so is never known to be unused.
                targets = _targets(statement)
                if all(target in names.variable and names.is_unused(target) for target in targets):
                    yield statement

    @cached_property
    def _unused_origins(self) -> set[Origin]:
        return set(map(origin, self.unused()))

    @cached_property
    def _unbound(self) -> set[Origin]:
        """The reads that neither the program nor Python's builtins provide for."""
        return {
            origin(read)
            for read in self.names.unbound_reads()
            if not (isinstance(read, ast.Name) and read.id in vars(builtins))
        }

    def _newly_unused(
        self, unused_before: set[Origin], essential: Collection[Origin]
    ) -> Replacements:
        """Returns the deletions of what has only now become unused.

        What was unused to begin with may be there for its effect, and needs an edit of its own.
        """
        dead: dict[ast.AST, Sequence[ast.AST]] = {}
        for node in self.unused():
            is_essential = origin(node) in essential
            if origin(node) in unused_before or (is_essential and isinstance(node, Definition)):
                continue
            value = getattr(node, "value", None)
            if is_essential and value:  # Such an assignment loses only its name.
                dead[node] = [ast.copy_location(ast.Expr(value), node)]
            else:
                dead[node] = []
        return dead


def origin(node: ast.AST) -> Origin:
    """Returns where a node comes from. A new node has the origin that it was given."""
    return (
        isinstance(node, ast.stmt),  # A call and the statement that is only that call share a span.
        getattr(node, "lineno", 0),
        getattr(node, "col_offset", 0),
        getattr(node, "end_lineno", 0),
        getattr(node, "end_col_offset", 0),
    )


def placed_at(new: Node, old: ast.AST) -> Node:
    """Returns a copy of `new` in which every node has the origin of `old`."""
    new = copy.deepcopy(new)
    for node in ast.walk(new):
        ast.copy_location(node, old)
    return new


def assignment(target: ast.expr, value: ast.expr, at: ast.AST) -> ast.Assign:
    """Returns the statement `target = value`, with the place of `at`."""
    return ast.copy_location(ast.Assign([target], value), at)


def without_header(text: str) -> str:
    return _HEADER.sub("", text, count=1)


def code_lines(text: str) -> int:
    """Counts the lines that are neither blank nor only a comment."""
    stripped = [line.strip() for line in text.split("\n")]
    return len([line for line in stripped if line and not line.startswith("#")])


def tidied(code: str) -> str:
    """Formats the code, in syntax that the oldest cell's Python reads."""
    command = [sys.executable, "-m", "ruff", "format", *_FORMATTER_OPTIONS]
    done = subprocess.run(command, input=code, capture_output=True, encoding="utf-8")
    return code if done.returncode else done.stdout


def _targets(statement: ast.Assign | ast.AugAssign | ast.AnnAssign) -> list[ast.expr]:
    """Returns what a statement assigns to, with a tuple such as `a, b` taken apart."""
    targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
    return [part for target in targets for part in getattr(target, "elts", [target])]


def _rebuilt(node: ast.AST, replacements: Replacements) -> list[ast.AST]:
    """Returns what becomes of a node. Replacements apply within replacements, so edits combine."""
    if node not in replacements:
        return _with_children_rebuilt(node, replacements)
    # A node may be among its own replacements, and is then not replaced again.
    others = {old: new for old, new in replacements.items() if old is not node}
    return [result for new in replacements[node] for result in _rebuilt(new, others)]


def _with_children_rebuilt(node: ast.AST, replacements: Replacements) -> list[ast.AST]:
    """Returns the node itself if nothing in it changes, and otherwise a mended copy."""
    changes: dict[str, object] = {}
    for field, old in ast.iter_fields(node):
        new = _rebuilt_field(old, replacements)
        if new is not old and new != old:
            changes[field] = new
    if not changes:
        return [node]
    changed = copy.copy(node)
    vars(changed).update(changes)
    return _mended(changed)


def _rebuilt_field(value: object, replacements: Replacements) -> object:
    if isinstance(value, ast.AST):
        results = _rebuilt(value, replacements)
        return results[0] if results else None
    if not isinstance(value, list):
        return value
    items: list[object] = []
    for item in value:
        items += _rebuilt(item, replacements) if isinstance(item, ast.AST) else [item]
    return items


def _mended(node: ast.AST) -> list[ast.AST]:
    """Makes valid Python of a new node that has lost children, with `pass` only where needed."""
    if isinstance(node, Import) and not node.names:
        return []
    if isinstance(node, ast.Try) and not node.handlers and not node.finalbody:
        return [*node.body, *node.orelse]
    body = getattr(node, "body", None)
    if isinstance(body, list):
        body = [statement for statement in body if not isinstance(statement, ast.Pass)]
        if not body and not isinstance(node, ast.Module):
            body = [ast.copy_location(ast.Pass(), node)]
        vars(node)["body"] = body
    return [node]
