"""Writes the pieces of GitHub's Markdown, so that users' text stays text in each of them."""

import re
from collections.abc import Iterable
from urllib.parse import quote

from runner.system.text import printable

_MARKUP = re.compile(
    r"[\\`*\[\]<>|~&$#]"  # Characters that are markup anywhere.
    r"|(?<![^\W_])_|_(?![^\W_])"  # An underscore, unless it is inside a word.
    r"|:(?=//)|(?<=www)\."  # What would make an address a link.
    r"|^[-+=]"  # What would begin a list, or underline a heading.
    r"|!$",  # What would turn a link that follows into an image.
    re.IGNORECASE,
)
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")
_REFERENCE = re.compile(r"@(?=\w)|#(?=\d)|\bGH-(?=\d)|:(?=[\w+-]+:)", re.IGNORECASE)
"""The start of a mention, an issue's number or an emoji."""
_WORD_JOINER = "\u2060"
"""GitHub finds references after it has undone the escapes. Only a character between stops it."""
_NEEDS_NO_ESCAPE = re.compile(
    r"(?!.*(?:www\.|GH-))(?!\d+[.)](?: |$))"  # It holds no address, reference or list number,
    r"[A-Za-z0-9][A-Za-z0-9 .,;()/'\"-]*(?<! )",  # and only harmless characters.
    re.IGNORECASE,
)
"""Most text matches this, and so is spared the slower substitutions."""
_BACKTICKS = re.compile("`+")
_WEB_ADDRESS = re.compile(r"https?://[^\s/\\]\S*", re.IGNORECASE)


def text(value: str) -> str:
    """Returns one line that is safe in a paragraph, a heading, a link's label or a table."""
    if _NEEDS_NO_ESCAPE.fullmatch(value):
        return value
    line = _REFERENCE.sub(rf"\g<0>{_WORD_JOINER}", _one_line(value))
    line = _MARKUP.sub(r"\\\g<0>", line)
    return _LIST_NUMBER.sub(r"\1\\\2", line)


def code(value: str) -> str:
    """Returns one line of code, which is safe in the same places as `text`."""
    line = _one_line(value)
    if not line:
        return ""
    if "|" in line:
        # Between backticks a pipe needs a backslash inside a table, and must not have one outside.
        return f"<code>{text(line)}</code>"
    ticks = "`" * (_longest_backticks(line) + 1)
    padding = " " if "`" in (line[0], line[-1]) else ""
    return f"{ticks}{padding}{line}{padding}{ticks}"


def with_code_spans(value: str) -> str:
    """Returns what `text` does, except that what stands between two backticks is code."""
    # Splitting at a group leaves text at the even places, and the spans at the odd ones.
    parts = re.split(r"`([^`]+)`", value)
    pieces = [code(part) if index % 2 else text(part) for index, part in enumerate(parts)]
    return " ".join(piece for piece in pieces if piece).replace("` .", "`.")


def fenced(value: str, language: str = "") -> str:
    """Returns a code block that its content cannot close."""
    content = printable(value).rstrip("\n")
    fence = "`" * max(3, _longest_backticks(content) + 1)
    return f"{fence}{language}\n{content}\n{fence}"


def table_row(cells: Iterable[str]) -> str:
    """Returns one row of a table. Its entries must be Markdown already."""
    return f"| {' | '.join(cells)} |"


def table_head(titles: list[str]) -> str:
    """Returns the two lines with which a table of left-aligned columns begins."""
    return f"{table_row(titles)}\n{table_row([':--'] * len(titles))}"


def link(address: str) -> str:
    """Returns a link for an http(s) address, and plain text for anything else."""
    url = web_address(address)
    if not url:
        return text(address)
    label = text(address.strip().partition("://")[2])
    return f"[{label}]({url.replace('&', '&amp;')})"


def web_address(address: str) -> str:
    """Percent-encodes all in an address that could end a link. Returns "" if it is not http(s)."""
    address = printable(address).strip()
    return quote(address, safe="%/:?#=&+,;@~") if _WEB_ADDRESS.fullmatch(address) else ""


def _one_line(value: str) -> str:
    return " ".join(printable(value).split())


def _longest_backticks(value: str) -> int:
    return max(map(len, _BACKTICKS.findall(value)), default=0)
