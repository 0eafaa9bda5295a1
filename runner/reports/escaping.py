"""The pieces of GitHub's Markdown. Users' text stays text in each of them."""

import re
from collections.abc import Iterable
from urllib.parse import quote

from runner.system.text import printable

_MARKUP = re.compile(
    r"[\\`*\[\]<>|~&$#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+=]|!$", re.IGNORECASE
)
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")
# GitHub finds mentions, issue numbers and emoji after it has undone the escapes, so only a character between stops it.
_REFERENCE = re.compile(r"@(?=\w)|#(?=\d)|\bGH-(?=\d)|:(?=[\w+-]+:)", re.IGNORECASE)
_WORD_JOINER = "\u2060"
_PLAIN = re.compile(
    r"(?!.*(?:www\.|GH-))(?!\d+[.)](?: |$))[A-Za-z0-9][A-Za-z0-9 .,;()/'\"-]*(?<! )", re.IGNORECASE
)
_BACKTICKS = re.compile("`+")
_WEB_ADDRESS = re.compile(r"https?://[^\s/\\]\S*", re.IGNORECASE)


def text(value: str) -> str:
    """One line that is safe in a paragraph, a heading, a link's label or a table's cell."""
    if _PLAIN.fullmatch(value):
        return value
    line = _REFERENCE.sub(rf"\g<0>{_WORD_JOINER}", _one_line(value))
    return _LIST_NUMBER.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", line))


def code(value: str) -> str:
    """One line of code, safe in the same places."""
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
    """As `text`, but what stands between two backticks is code."""
    parts = re.split(r"`([^`]+)`", value)
    pieces = [code(part) if index % 2 else text(part) for index, part in enumerate(parts)]
    return " ".join(filter(None, pieces)).replace("` .", "`.")


def fenced(value: str, language: str = "") -> str:
    """A code block that its content cannot close."""
    content = printable(value).rstrip("\n")
    fence = "`" * max(3, _longest_backticks(content) + 1)
    return f"{fence}{language}\n{content}\n{fence}"


def table_row(cells: Iterable[str]) -> str:
    """The cells must be Markdown already."""
    return f"| {' | '.join(cells)} |"


def link(address: str) -> str:
    """A link for an http(s) address; anything else is shown as text."""
    url = web_address(address)
    return (
        f"[{text(address.strip().partition('://')[2])}]({url.replace('&', '&amp;')})"
        if url
        else text(address)
    )


def web_address(address: str) -> str:
    """The address with all that could end a link percent-encoded, or nothing if it is not http(s)."""
    address = printable(address).strip()
    return quote(address, safe="%/:?#=&+,;@~") if _WEB_ADDRESS.fullmatch(address) else ""


def _one_line(value: str) -> str:
    return " ".join(printable(value).split())


def _longest_backticks(value: str) -> int:
    return max(map(len, _BACKTICKS.findall(value)), default=0)
