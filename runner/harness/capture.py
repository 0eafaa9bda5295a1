"""Keeps the start and the end of an output stream, and searches all of it, in constant memory.

A `Capture` takes one stream. `Quotes` knows the lines that are only source code, quoted by a
traceback or a warning, so that a text is not "found" in the line that would have printed it.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import io
import re
import tokenize
from collections.abc import Iterable

KEPT_BYTES = 32 * 1024
"""What is kept at each end of a stream."""
_MOST_BYTES_WHOLE = 32 * 2**20
"""What is kept in one piece, for a run whose output is compared with another's."""
_GAP = b"\n[...]\n"
_LONGEST_LINE = 4096
_COLOUR = re.compile(rb"\x1b\[[\d;]*[A-Za-z]")
# A line after which source code is quoted: a frame of Python's, AutoGraph's or pytest's traceback,
# or the head of a warning.
_PLACE = re.compile(
    r' *(File "[^"]*", line \d+, in |\S+\.py:\d+(: \w*Warning: |: in | \w+( +\*+)?$))'
)


class Capture:
    """One output stream. `found` holds those of the `needles` that have turned up in it."""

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
        """Takes the next piece of the stream. An empty one is its end."""
        self._hash.update(chunk)
        self._keep(chunk)
        if len(self.found) < len(self._needles):
            self._search(_COLOUR.sub(b"", self._whole_lines(chunk)))

    def _keep(self, chunk: bytes) -> None:
        if len(self.whole) + len(chunk) > self._room_for_whole:
            self.overflowed = True
        if not self.overflowed:
            self.whole += chunk
        room_in_head = KEPT_BYTES - len(self._head)
        self._head += chunk[:room_in_head]
        tail = self._tail + chunk[room_in_head:]
        if len(tail) > KEPT_BYTES:
            self.truncated = True
        self._tail = tail[-KEPT_BYTES:]

    def _whole_lines(self, chunk: bytes) -> bytes:
        """Returns what can be searched now. Only a whole line can be told from a quoted one."""
        text = self._unsearched + chunk
        cut = text.rfind(b"\n") + 1
        if not chunk or len(text) - cut >= _LONGEST_LINE:
            cut = len(text)
        self._unsearched = text[cut:]
        return text[:cut]

    def _search(self, new: bytes) -> None:
        """Looks for each needle in the new text, and across its seam with the old."""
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
        """Returns what was kept, with a mark where the middle was left out."""
        gap = _GAP if self.truncated else b""
        return (self._head + gap + self._tail).decode("utf-8", "replace")

    @property
    def digest(self) -> str:
        return self._hash.hexdigest()[:16]


class Quotes:
    def __init__(self, sources: Iterable[bytes]) -> None:
        """`sources` are the case's Python files, whose lines are known wherever they turn up."""
        self._sources = list(sources)
        self._own_lines: set[str] | None = None

    def holds(self, line: str, previous: str) -> bool:
        """Says whether a line of output is quoted source code, given the line before it."""
        margin = _margin(line)
        code = line[margin:].rstrip()
        if not margin or not code:
            return False
        if self._own_lines is None:  # Reading them is slow, and most output has no margin.
            self._own_lines = {own for source in self._sources for own in _code_lines(source)}
        if code in self._own_lines:
            return True
        return margin > _margin(previous) and bool(_PLACE.match(previous))

    def found_in(self, output: str) -> list[str]:
        lines = output.split("\n")
        return [line for previous, line in zip(["", *lines], lines) if self.holds(line, previous)]


def _margin(line: str) -> int:
    """Returns a line's indentation, with the marks that pytest and exception groups put there."""
    return len(line) - len(line.lstrip(" \t>|"))


@functools.lru_cache(maxsize=4096)  # A session runs the same files again and again.
def _code_lines(source: bytes) -> list[str]:
    """Returns a file's lines that hold a name, a string or a comment.

    The insides of long strings and rows of bare numbers are left out, since they may be printed.
    """
    lines = {}
    with contextlib.suppress(SyntaxError, tokenize.TokenError, UnicodeError):
        for token in tokenize.tokenize(io.BytesIO(source).readline):
            is_telling = token.type in (tokenize.NAME, tokenize.STRING, tokenize.COMMENT)
            if is_telling and token.start[0] == token.end[0]:
                lines[token.start[0]] = token.line.strip().rpartition("\n")[2].strip()
    return list(lines.values())
