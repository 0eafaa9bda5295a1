"""Separates a report into its runs of code and its other text."""

import ast
import re
import shlex
from collections.abc import Iterable, Sequence

from msgspec import Struct

from runner.intake.blocks import Block
from runner.intake.logs import COMMAND, LOGGED, LONGEST_LINE, exception_in, opens_traceback
from runner.intake.prompts import OUTPUT, as_script_lines
from runner.intake.statements import Other, sift
from runner.intake.syntax import Statement, called_name, parse

_PRINTED_VALUE = re.compile(r"Out ?\[|<tf\.|array\(|TensorShape\(")


class Snippet(Struct, frozen=True):
    statements: tuple[Statement, ...]
    introduction: str
    """The text just above it."""
    broken: tuple[str, ...] = ()
    """The first lines of statements that do not parse."""

    @property
    def text(self) -> str:
        return "\n".join(statement.text for statement in self.statements).strip("\n")

    @property
    def runs_something(self) -> bool:
        return any(statement.runs_something for statement in self.statements)


class Line(Struct, frozen=True):
    text: str
    verbatim: bool
    """Pasted from a program, not written as prose."""
    block: int


def separate(blocks: Iterable[Block]) -> tuple[list[Snippet], list[Line]]:
    snippets: list[Snippet] = []
    text: list[Line] = []
    for number, block in enumerate(blocks):
        run: list[Statement] = []
        broken: list[str] = []
        introduction = _last_words(text)
        for item in _items(block):
            if isinstance(item, Statement):
                introduction = introduction if run or block.fenced else _last_words(text)
                run.append(item)
                continue
            first = next((line for line in item.lines if line and not line.startswith("#")), "")
            if item.broken:
                broken.append(first.strip())
                if block.fenced or run or len(item.lines) > 2:
                    continue
                broken.pop()
            if run and _is_printed_value(first):
                run[-1] = printing(run[-1])
            text += [Line(line.removeprefix(OUTPUT), block.fenced or item.log, number) for line in item.lines]
            if not block.fenced and not item.log:
                snippets += _snippet(run, introduction, broken)
                run, broken = [], []
        snippets += _snippet(run, introduction, broken)
    return snippets, text


def printing(statement: Statement) -> Statement:
    """A bare expression shows its value in a session, so it has to in a script."""
    match statement.tree.body:
        case [ast.Expr(value=ast.Call() as call)] if called_name(call) in ("print", "summary", "fit", "show"):
            return statement
        case [ast.Expr(value=value)] if not isinstance(value, ast.Constant):
            lines = statement.text.split("\n")
            above = next(index for index, line in enumerate(lines) if line and not line.startswith("#"))
            code = ast.get_source_segment("\n".join(lines[above:]), value)
            text = f"print(({code}))" if isinstance(value, ast.Tuple) else f"print({code})"
            if tree := parse(text):
                return Statement.of("\n".join([*lines[:above], text]), tree)
    return statement


def _items(block: Block) -> Iterable[Statement | Other]:
    if block.foreign:
        return [Other(block.lines, log=True)]
    lines = [part for line in block.lines for part in _one_liner(line)]
    return sift(as_script_lines(lines, fenced=block.fenced), fenced=block.fenced)


def _one_liner(line: str) -> list[str]:
    """The code of `python -c "..."`, unless it is the issue template's request for a version."""
    command = COMMAND.match(line[:LONGEST_LINE]) if " -c " in line and len(line) <= LONGEST_LINE else None
    if not command or re.search("VERSION|__version__", line):
        return [line]
    try:
        words = shlex.split(line[command.end() :])
    except ValueError:
        return [line]
    return words[1:2] if words[:1] == ["-c"] else [line]


def _is_printed_value(line: str) -> bool:
    shown = line.removeprefix(OUTPUT)
    if opens_traceback(shown) or exception_in(shown) or LOGGED.match(shown) or shown.startswith("---"):
        return False
    return line.startswith(OUTPUT) or bool(_PRINTED_VALUE.match(shown))


def _snippet(run: list[Statement], introduction: str, broken: list[str]) -> list[Snippet]:
    return [Snippet(tuple(run), introduction, tuple(broken))] if run or broken else []


def _last_words(text: Sequence[Line]) -> str:
    return next((line.text[-300:] for line in reversed(text[-5:]) if line.text and not line.verbatim), "")
