"""Reads a report's script: its statements, what they call, and where a run stopped."""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from msgspec.structs import replace

from runner.domain.observation import Observation
from runner.intake.candidates import Program
from runner.judge.failure import fatal_failure_in
from runner.system.syntax import parse_python
from runner.triage.claims import cues

_WORD = re.compile(r"[^\W\d_](?:\w(?<!__))*")
"""A name that starts with a letter. It ends at a double underscore, as in `__wrapped__Tile`."""
_MOST_CHARACTERS = 5000
_SHORTEST_TELLING_WORD = 3


class Code:
    """The script of one program. Its line numbers do not count a header that stood above it."""

    def __init__(self, program: Program) -> None:
        self._program = program

    @cached_property
    def lines(self) -> list[str]:
        return self._program.script.split("\n")

    @cached_property
    def statements(self) -> list[ast.stmt]:
        """The statements at the top level."""
        tree = parse_python(self._program.script)
        return tree.body if tree else []

    def nodes(self) -> Iterator[ast.AST]:
        for statement in self.statements:
            yield from ast.walk(statement)

    def line_at(self, run: Observation) -> int:
        """Returns the line, outside any function, at which a run failed. 0 if it is not known."""
        failure = fatal_failure_in(run)
        if failure is None or not failure.script_lines:
            return 0
        return failure.script_lines[0] - self._program.lines_above

    def statement_at(self, run: Observation) -> ast.stmt | None:
        """Returns the smallest statement round `line_at`.

        Runs are compared by this, since Pythons disagree on the line within a statement.
        """
        line = self.line_at(run)
        around = [
            node for node in self.nodes() if isinstance(node, ast.stmt) and line in lines_of(node)
        ]
        return max(around, key=lambda node: node.lineno, default=None)

    def text_of(self, statement: ast.stmt | None) -> str | None:
        """Returns a statement as the symptom key `at` quotes it."""
        if statement is None:
            return None
        return "\n".join(self.lines[number - 1].strip() for number in lines_of(statement))

    def is_said_to_work(self, statement: ast.stmt | None) -> bool:
        """Says whether the comments on a statement, or just above it, call it the working one."""
        if statement is None:
            return False
        lines = []
        for line in reversed(self.lines[: statement.lineno - 1]):
            if not line.lstrip().startswith("#"):
                break
            lines.append(line)
        lines += [self.lines[number - 1] for number in lines_of(statement)]
        comments = " ".join(line.partition("#")[2] for line in lines)
        return cues.WORKS.within(comments) and not cues.DOES_NOT.within(comments)

    def edited(self, lines: Sequence[str], note: str) -> Program:
        """Returns the program with those lines. `note` tells the comment's reader of the change."""
        program = self._program
        return replace(program, script="\n".join(lines), notes=(*program.notes, note))


def lines_of(statement: ast.stmt) -> range:
    return range(statement.lineno, (statement.end_lineno or statement.lineno) + 1)


def variables_in(root: ast.AST) -> set[str]:
    """Returns the plain names under a node, without attributes."""
    return {node.id for node in ast.walk(root) if isinstance(node, ast.Name)}


def called_name(call: ast.Call) -> str:
    """Returns `f` for a call of `f` or of `a.b.f`, and an empty text for any other."""
    match call.func:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
    return ""


def words_called_in(statements: Iterable[ast.stmt]) -> set[str]:
    """Returns the telling words of what the statements call, or hand to `tf.function`."""
    names = set()
    for statement in statements:
        for node in ast.walk(statement):
            if isinstance(node, ast.Call):
                names.add(called_name(node))
                if called_name(node) == "function":
                    names |= variables_in(node)
    return {word for name in names for word in telling_words(name)}


def telling_words(text: str) -> set[str]:
    """Returns the words that may say what a text is about.

    They are in lower case and have no underscores, so that `max_pool` and `MaxPool` are one word.
    """
    words = {word.lower().replace("_", "") for word in _WORD.findall(text[:_MOST_CHARACTERS])}
    return {
        word
        for word in words
        if len(word) >= _SHORTEST_TELLING_WORD and not cues.COMMON_WORD.opens(word)
    }
