"""Cuts Markdown or plain text into `Block`s: each fence, and the text between two fences.

People paste carelessly, so this forgives more than a Markdown parser does. Such a parser also takes
minutes over deeply nested lists.
"""

import html
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from runner.domain.errors import InputError
from runner.intake.logs import indent_of

MAX_LINES = 50_000

# A pasted log has colour codes with the escape spelled out or replaced, as well as real ones.
_COLOUR = re.compile(r"(?:\x1b|\\u001b|\\x1b|\u241b|\ufffd)\[[0-9;]{0,40}[mK]")
# A no-break space becomes a plain one. Invisible characters go.
_PLAIN_CHARACTERS = str.maketrans({"\xa0": " ", "\u200b": None, "\ufeff": None, "\0": None})
_OPENING_FENCE = re.compile(r"`{3,}+(?!.*`)|~{3,}")
_LANGUAGE = re.compile(r"[\w+#.-]{0,20}(?: +(?:title=|linenums|\{).*)?")
"""What may follow the marks of a fence: nothing, or a language and perhaps some options."""
_OTHER_LANGUAGES = frozenset(
    {
        *("c", "c++", "cc", "cpp", "go", "java", "js", "javascript", "r", "swift"),
        *("diff", "patch", "json", "mlir", "yaml"),
    }
)
"""These can pass for Python line by line. `shell` is left out: forms put it round anything."""
_CODE_INDENT = 4
"""In Markdown, a line that is indented so far is code, and so is no fence."""
_LIST_MARKERS = ("-", "*", "+", ".", ")")


class Block(Struct, frozen=True):
    """Some neighbouring lines of a report."""

    lines: tuple[str, ...]
    fenced: bool = False
    foreign: bool = False
    """It is known not to be Python, so it is never read as code."""
    breaks_off: bool = False
    """The report ends here, inside a fence that is never closed."""


class _Fence(NamedTuple):
    opening: int
    closing: int
    """The index of its closing line, or the number of lines if it has none."""
    language: str


def plain_lines(text: str) -> tuple[str, ...]:
    """Returns the lines of a text, without colours, invisible characters and trailing spaces."""
    check_length(text.count("\n"))
    plain = _COLOUR.sub("", text).translate(_PLAIN_CHARACTERS)
    return tuple(line.rstrip() for line in plain.split("\n"))


def check_length(lines: int) -> None:
    """Refuses a report with too many lines."""
    if lines > MAX_LINES:
        raise InputError(f"has more than {MAX_LINES:,} lines", hint="Shorten its logs in a copy.")


def split_blocks(text: str) -> list[Block]:
    """Returns the blocks of a text. Unfenced ones, which may be empty, alternate with fences."""
    lines = []
    for line in plain_lines(_pre_as_fence(_without_comments(text))):
        lines += _with_fences_apart(line)
    check_length(len(lines) - 1)
    blocks = []
    position = 0
    for fence in _fences(lines):
        blocks.append(_unfenced_block(lines[position : fence.opening]))
        blocks.append(_fenced_block(lines, fence))
        position = fence.closing + 1
    blocks.append(_unfenced_block(lines[position:]))
    return blocks


def without_margin(lines: Sequence[str], margin: int) -> list[str]:
    """Takes up to `margin` characters of indentation off each line."""
    return [line[min(margin, indent_of(line)) :] for line in lines]


def _fences(lines: Sequence[str]) -> Iterator[_Fence]:
    """Yields the fences in order.

    Outside a list, marks that are indented belong to unfenced code, such as a docstring.
    """
    in_list = False
    index = 0
    while index < len(lines):
        line = lines[index]
        text = line.lstrip()
        marks = _OPENING_FENCE.match(text)
        if marks and (in_list or indent_of(line) < _CODE_INDENT):
            closing = _closing_line(lines, index, marks[0])
            yield _Fence(index, closing, text[marks.end() :].strip().lower())
            index = closing
        elif text and indent_of(line) < 2:  # A line that is indented further stays in its list.
            in_list = text.partition(" ")[0].lstrip("0123456789") in _LIST_MARKERS
        index += 1


def _closing_line(lines: Sequence[str], opening: int, marks: str) -> int:
    too_deep = indent_of(lines[opening]) + _CODE_INDENT
    for index in range(opening + 1, len(lines)):
        text = lines[index].lstrip()
        is_all_marks = text.startswith(marks) and not text.strip(marks[0])
        if is_all_marks and indent_of(lines[index]) < too_deep:
            return index
    return len(lines)


def _fenced_block(lines: Sequence[str], fence: _Fence) -> Block:
    margin = indent_of(lines[fence.opening])
    content = without_margin(lines[fence.opening + 1 : fence.closing], margin)
    return Block(
        (*content, ""),  # The empty line parts its text from that of the next block.
        fenced=True,
        foreign=fence.language in _OTHER_LANGUAGES,
        breaks_off=fence.closing == len(lines),
    )


def _unfenced_block(lines: list[str]) -> Block:
    return Block(tuple(_without_backticks(line) for line in lines))


def _without_backticks(line: str) -> str:
    """Takes off the single backticks in which people wrap a line of code, or a whole script."""
    inner = line.removeprefix("`").removesuffix("`")
    return line if "`" in inner else inner


def _without_comments(text: str) -> str:
    """Removes HTML comments, in which templates give their instructions. An unclosed one stays."""
    first, *after_openings = text.split("<!--")
    kept = [first]
    for part in after_openings:
        _, closing, after = part.partition("-->")
        kept.append(after if closing else f"<!--{part}")
    return "".join(kept)


def _pre_as_fence(text: str) -> str:
    """Turns each `<pre>` element into a fence."""
    first, *after_openings = text.split("<pre>")
    parts = [first]
    for part in after_openings:
        inside, _, after = part.partition("</pre>")
        code = html.unescape(re.sub(r"</?code[^<>]{0,80}>", "", inside))
        parts.append(f"\n```\n{code}\n```\n{after}")
    return "".join(parts)


def _with_fences_apart(line: str) -> list[str]:
    """Takes a line out of its block quote, and gives a fence's marks in it a line of their own."""
    line = line.removeprefix("> ")
    if line == ">":
        return [""]
    before, marks, after = line.partition("```")
    if not marks or after.startswith("`"):
        return [line]
    follows_text = bool(before.strip())
    if "```" in after:
        # "```f(x)```" alone is a fence on one line. Within a sentence it is only a code span.
        return [line] if follows_text else ["```", after.partition("```")[0], "```"]
    if follows_text:
        # As in "print(x)```", or "Run this: ```python".
        return [before, marks + after] if _LANGUAGE.fullmatch(after) else [line]
    if _LANGUAGE.fullmatch(after.strip()):
        return [line]
    # As in "```import keras". Here `before` is only the indentation.
    return [before + marks, before + after]
