"""Mends a line of code that was damaged on its way into a report, as by a word processor."""

import html
from collections.abc import Iterator, Set
from difflib import get_close_matches
from typing import NamedTuple

from runner.intake.syntax import parse

LONGEST_MENDED = 300

_STRAIGHT = str.maketrans("“”„‘’−–", '"""\'\'--')  # noqa: RUF001
# A traceback's line is taken for a damaged one only if they are nearly equal. Comparing is slow, so
# only a few that begin alike are compared.
_SHARED_START = 10
_MOST_COMPARED = 3
_LEAST_SIMILARITY = 0.9


class Mend(NamedTuple):
    code: str
    """The line as it was meant."""
    what_was_done: str


def mended(code: str, quoted: Set[str]) -> Mend | None:
    """Returns the first mend after which a line parses. `quoted` is the code in the tracebacks."""
    straightened = Mend(code.translate(_STRAIGHT), "straightened its quotes and dashes")
    for mend in (straightened, *_further_mends(code, straightened.code, quoted)):
        if mend.code != code and is_sound(mend.code):
            return mend
    # One line of a longer statement cannot parse alone, so straightening is taken on trust.
    if straightened.code != code and code.endswith((",", "(", "[")):
        return straightened
    return None


def is_sound(code: str) -> bool:
    """Says whether a line could stand in a function, alone or as the head of a block."""
    return any(parse(f"def f():\n {code}{body}") for body in ("", " pass"))


def _further_mends(code: str, straightened: str, quoted: Set[str]) -> Iterator[Mend]:
    unescaped = html.unescape(straightened)
    yield Mend(unescaped, "undid its HTML escapes")
    yield Mend(unescaped.removesuffix("."), "took off the full stop at its end")
    start = code[:_SHARED_START]
    alike = sorted(
        line for line in quoted if line[:_SHARED_START] == start and len(line) <= LONGEST_MENDED
    )
    for copy in get_close_matches(code, alike[:_MOST_COMPARED], n=1, cutoff=_LEAST_SIMILARITY):
        yield Mend(copy, "took the traceback's copy of it")
