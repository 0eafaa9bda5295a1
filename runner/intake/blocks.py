"""Cuts Markdown or plain text into fenced blocks and the text between them."""

import html
import re

from markdown_it import MarkdownIt
from msgspec import Struct

# A pasted log has colour codes with the escape spelled out or replaced, as well as real ones.
_COLOUR = re.compile(r"(?:\x1b|\\u001b|\\x1b|\u241b|\ufffd)\[[0-9;]{0,40}[mK]")
_PLAIN_CHARACTERS = str.maketrans({"\xa0": " ", "\u200b": None, "\ufeff": None, "\0": None})
_LANGUAGE = re.compile(r"[\w+#.-]{0,20}(?: +(?:title=|linenums|\{).*)?")
_OTHER_LANGUAGES = frozenset(
    {"c", "c++", "cc", "cpp", "diff", "patch", "go", "java", "js", "javascript", "json", "mlir", "r", "swift", "yaml"}
)


class Block(Struct, frozen=True):
    lines: tuple[str, ...]
    fenced: bool = False
    foreign: bool = False
    """Marked as a language that can pass for Python line by line. `shell` is not: issue forms put it round anything."""


def plain_lines(text: str) -> tuple[str, ...]:
    return tuple(line.rstrip() for line in _COLOUR.sub("", text).translate(_PLAIN_CHARACTERS).split("\n"))


def split_blocks(text: str) -> list[Block]:
    lines = [part for line in plain_lines(_pre_as_fence(_without_comments(text))) for part in _fence_apart(line)]
    # Code that is merely indented stays in the text around it: unfenced code has indented lines of its own.
    parser = MarkdownIt("zero").enable(["fence", "code", "list"]).disable(["inline", "text_join"])
    blocks, position = [], 0
    for token in parser.parse("\n".join(lines)):
        if token.type == "fence" and token.map:
            blocks.append(_unfenced(lines[position : token.map[0]]))
            language = token.info.strip().lower()
            blocks.append(Block(tuple(token.content.split("\n")), fenced=True, foreign=language in _OTHER_LANGUAGES))
            position = token.map[1]
    return [*blocks, _unfenced(lines[position:])]


def _without_comments(text: str) -> str:
    first, *rest = text.split("<!--")
    return first + "".join(part.partition("-->")[2] if "-->" in part else "<!--" + part for part in rest)


def _pre_as_fence(text: str) -> str:
    first, *rest = text.split("<pre>")
    parts = [first]
    for part in rest:
        inside, _, after = part.partition("</pre>")
        code = html.unescape(re.sub(r"</?code[^<>]{0,80}>", "", inside))
        parts.append(f"\n```\n{code}\n```\n{after}")
    return "".join(parts)


def _fence_apart(line: str) -> list[str]:
    """Gives a line of its own to a fence that shares one with code, prose or a closing tag."""
    if line.startswith("> "):
        line = line[2:]
    before, fence, after = line.partition("```")
    if not fence or after.startswith("`"):
        return ["" if line == ">" else line]
    if "```" in after:
        return [line] if before.strip() else ["```", after.partition("```")[0], "```"]
    if before.strip():
        return [before, fence + after] if _LANGUAGE.fullmatch(after) else [line]
    return [line] if _LANGUAGE.fullmatch(after.strip()) else [before + fence, before + after]


def _unfenced(lines: list[str]) -> Block:
    return Block(tuple(_without_backticks(line) for line in lines))


def _without_backticks(line: str) -> str:
    """People wrap a line of code, or a whole script, in single backticks."""
    inner = line.removeprefix("`").removesuffix("`")
    return line if "`" in inner else inner
