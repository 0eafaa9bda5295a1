"""Tells the lines of output that only quote source code, in which the text of any symptom might stand."""

from __future__ import annotations

import contextlib
import io
import re
import tokenize
from collections.abc import Iterable

# A frame of a traceback, one of AutoGraph's or pytest's, or the head of a warning. Its source line comes next.
_PLACE = re.compile(r' *(File "[^"]*", line \d+, in |\S+\.py:\d+(: \w*Warning: |: in | \w+( +\*+)?$))')


class Quotes:
    def __init__(self, sources: Iterable[bytes]) -> None:
        """`sources` are the case's own Python files, whose lines are known wherever they turn up."""
        self._own_lines = {line for source in sources for line in _code_lines(source)}

    def holds(self, line: str, previous: str) -> bool:
        margin = _margin(line)
        if not margin or not line[margin:].strip():
            return False
        return line[margin:].rstrip() in self._own_lines or (
            margin > _margin(previous) and bool(_PLACE.match(previous))
        )

    def found_in(self, output: str) -> list[str]:
        lines = output.split("\n")
        return [line for previous, line in zip(["", *lines], lines) if self.holds(line, previous)]


def _margin(line: str) -> int:
    return len(line) - len(line.lstrip(" \t>|"))


def _code_lines(source: bytes) -> list[str]:
    """Less the insides of long strings and rows of bare numbers, which a script may really print just so."""
    lines = {}
    with contextlib.suppress(SyntaxError, tokenize.TokenError, UnicodeError):
        for token in tokenize.tokenize(io.BytesIO(source).readline):
            is_telling = token.type in (tokenize.NAME, tokenize.STRING, tokenize.COMMENT)
            if is_telling and token.start[0] == token.end[0]:
                lines[token.start[0]] = token.line.strip().rpartition("\n")[2].strip()
    return list(lines.values())
