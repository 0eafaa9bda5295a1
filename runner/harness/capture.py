"""Keeps the start and the end of an output stream, and searches all of it, in constant memory."""

from __future__ import annotations

import contextlib
import hashlib
import io
import re
import tokenize
from collections.abc import Iterable

KEPT_BYTES = 32 * 1024
"""At each end."""
_MOST_BYTES_WHOLE = 4 * 2**20
"""For a run whose output is compared with another's."""
_GAP = b"\n[...]\n"
_LONGEST_LINE = 4096
_COLOUR = re.compile(rb"\x1b\[[\d;]*[A-Za-z]")
# A frame of a traceback, one of AutoGraph's or pytest's, or the head of a warning. Its source line comes next.
_PLACE = re.compile(
    r' *(File "[^"]*", line \d+, in |\S+\.py:\d+(: \w*Warning: |: in | \w+( +\*+)?$))'
)


class Capture:
    def __init__(self, needles: list[str], quotes: Quotes, keeps_whole: bool = False) -> None:
        self.whole = bytearray()
        self.overflowed = False
        self._room_for_whole = _MOST_BYTES_WHOLE if keeps_whole else 0
        self.found: set[str] = set()
        self.truncated = False
        self._needles = {needle: needle.encode("utf-8") for needle in needles}
        self._quotes = quotes
        self._overlap = max(map(len, self._needles.values()), default=0) + 2 * _LONGEST_LINE
        self._head = self._tail = b""
        self._searched = self._unsearched = b""
        self._hash = hashlib.sha1()

    def feed(self, chunk: bytes) -> None:
        """An empty chunk is the end."""
        self._hash.update(chunk)
        self.overflowed = self.overflowed or len(self.whole) + len(chunk) > self._room_for_whole
        if not self.overflowed:
            self.whole += chunk
        room = KEPT_BYTES - len(self._head)
        self._head += chunk[:room]
        self.truncated = self.truncated or len(self._tail) + len(chunk[room:]) > KEPT_BYTES
        self._tail = (self._tail + chunk[room:])[-KEPT_BYTES:]
        if len(self.found) < len(self._needles):
            # Only a whole line can be told from a quoted one, so the last waits for its end.
            text = self._unsearched + chunk
            cut = text.rfind(b"\n") + 1
            cut = cut if chunk and len(text) - cut < _LONGEST_LINE else len(text)
            self._unsearched = text[cut:]
            self._search(_COLOUR.sub(b"", text[:cut]))

    def _search(self, new: bytes) -> None:
        window = self._searched + new
        for text, needle in self._needles.items():
            at = window.find(needle, max(0, len(self._searched) - len(needle) + 1))
            while at >= 0 and self._is_quoted(window, at):
                at = window.find(needle, at + 1)
            if at >= 0:
                self.found.add(text)
        self._searched = window[-self._overlap :]

    def _is_quoted(self, window: bytes, at: int) -> bool:
        start = window.rfind(b"\n", 0, at) + 1
        line = window[start : start + _LONGEST_LINE].partition(b"\n")[0]
        previous = window[max(0, start - _LONGEST_LINE) : max(0, start - 1)].rpartition(b"\n")[2]
        return self._quotes.holds(
            line.decode("utf-8", "replace"), previous.decode("utf-8", "replace")
        )

    @property
    def text(self) -> str:
        return (self._head + (_GAP if self.truncated else b"") + self._tail).decode(
            "utf-8", "replace"
        )

    @property
    def digest(self) -> str:
        return self._hash.hexdigest()[:16]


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
