"""Mends code that was damaged as it was written into a report, and says what was done."""

import html
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from msgspec.structs import replace

from runner.intake.blocks import Block
from runner.intake.syntax import parse

_STRAIGHT = str.maketrans("“”„‘’−–", '"""\'\'--')  # noqa: RUF001
_MOST_MENDED = 200


def mended_line(line: str, quoted: Iterable[str] = ()) -> tuple[str, str] | None:
    """The line as it was meant, and what was wrong with it. `quoted` are the lines that a traceback shows."""
    code = line.strip()
    plain = html.unescape(code.translate(_STRAIGHT))
    candidates = [
        (code.translate(_STRAIGHT), "straightened its quotes and dashes"),
        (plain, "undid its HTML escapes"),
        (plain.removesuffix("."), "took off the full stop at its end"),
        *((copy, "took the traceback's copy of it") for copy in get_close_matches(code, quoted, 1, 0.9)),
    ]
    for text, what in candidates:
        if text != code and any(parse(f"{text}{ending}") for ending in ("", " pass")):
            return line[: len(line) - len(line.lstrip())] + text, what
    return None


def mended(blocks: Sequence[Block], broken: Sequence[str], quoted: Iterable[str]) -> tuple[list[Block], list[str]]:
    """`broken` are the lines of the statements that do not parse."""
    quoted = list(quoted)
    mends = {}
    for line in (one.strip() for one in broken[:_MOST_MENDED]):
        if not parse(line) and (found := mended_line(line, quoted)):
            mends[line] = found
        elif line.translate(_STRAIGHT) != line and not parse(line):  # One line of a longer statement.
            mends[line] = line.translate(_STRAIGHT), "straightened its quotes and dashes"

    def lines_of(block: Block) -> tuple[str, ...]:
        return tuple(
            line.replace(line.strip(), mends[line.strip()][0]) if line.strip() in mends else line
            for line in block.lines
        )

    notes = [f"mended the line '{line[:60]}': {what}" for line, (_, what) in mends.items()]
    return [replace(block, lines=lines_of(block)) for block in blocks], notes
