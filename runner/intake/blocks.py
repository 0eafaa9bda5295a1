"""Cuts Markdown, plain text or a notebook into blocks of lines, and takes prompts and magics off those lines."""

import html
import re
import shlex
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct

from runner.domain.errors import InputError
from runner.intake.logs import COMMAND, LONGEST_LINE, indent_of

MAX_LINES = 50_000
OUTPUT = "\0"
"""Starts a line that a session printed. No report's text holds this character."""

# A pasted log has colour codes with the escape spelled out or replaced, as well as real ones.
_COLOUR = re.compile(r"(?:\x1b|\\u001b|\\x1b|\u241b|\ufffd)\[[0-9;]{0,40}[mK]")
_PLAIN_CHARACTERS = str.maketrans({"\xa0": " ", "\u200b": None, "\ufeff": None, "\0": None})
_FENCE = re.compile(r"`{3,}+(?!.*`)|~{3,}")
_LANGUAGE = re.compile(r"[\w+#.-]{0,20}(?: +(?:title=|linenums|\{).*)?")
_OTHER_LANGUAGES = frozenset(
    {
        "c",
        "c++",
        "cc",
        "cpp",
        "diff",
        "patch",
        "go",
        "java",
        "js",
        "javascript",
        "json",
        "mlir",
        "r",
        "swift",
        "yaml",
    }
)
_PROMPT = re.compile(r"\s*+(?:>>>(?: |$)|In ?\[[\d ]*\]: ?)")
_CONTINUATION = re.compile(r"\s*+\.\.\.++:?(?: |$)")
_MAGIC = re.compile(
    r"(?P<timed>%(?:time|timeit|prun)(?: ++-\w ?\d*+)*+ +)|%%?[a-z_]+(?: |$)|! *+[\w./]|get_ipython\(\)"
)
_PYTHON_CELL_MAGICS = ("%%time", "%%capture", "%%prun")


class Block(Struct, frozen=True):
    lines: tuple[str, ...]
    fenced: bool = False
    foreign: bool = False
    """Marked as a language that can pass for Python line by line. `shell` is not: issue forms put it round anything."""
    breaks_off: bool = False
    """The report ends here, inside a fence that is never closed."""


def plain_lines(text: str) -> tuple[str, ...]:
    check_length(text.count("\n"))
    return tuple(
        line.rstrip() for line in _COLOUR.sub("", text).translate(_PLAIN_CHARACTERS).split("\n")
    )


def check_length(lines: int) -> None:
    if lines > MAX_LINES:
        raise InputError(f"has more than {MAX_LINES:,} lines", hint="Shorten its logs in a copy.")


def split_blocks(text: str) -> list[Block]:
    lines = [
        part
        for line in plain_lines(_pre_as_fence(_without_comments(text)))
        for part in _fence_apart(line)
    ]
    check_length(len(lines) - 1)
    blocks, position = [], 0
    for start, fence, end in _fences(lines):
        margin = indent_of(lines[start])
        code = tuple(line[min(margin, indent_of(line)) :] for line in lines[start + 1 : end])
        is_foreign = lines[start].strip().removeprefix(fence).strip().lower() in _OTHER_LANGUAGES
        block = Block((*code, ""), fenced=True, foreign=is_foreign, breaks_off=end == len(lines))
        blocks += [_unfenced(lines[position:start]), block]
        position = end + 1
    return [*blocks, _unfenced(lines[position:])]


def notebook_blocks(text: str) -> list[Block]:
    """Every cell up to the first that failed, since a script would get no further."""
    import nbformat  # It is slow to import.

    blocks: list[Block] = []
    try:
        with warnings.catch_warnings(action="ignore"):
            notebook = nbformat.convert(nbformat.reader.reads(text), 4)  # type: ignore[no-untyped-call]
        for cell in notebook["cells"]:
            blocks += _cell_blocks(cell)
            if any(output["output_type"] == "error" for output in cell.get("outputs", ())):
                break
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RecursionError,
        nbformat.ValidationError,
    ) as error:
        raise InputError("is not a notebook that Jupyter could open") from error
    check_length(sum(len(block.lines) for block in blocks))
    return blocks


def script_lines(block: Block) -> list[str]:
    """The block's lines as a script would have them. What a session printed begins with `OUTPUT`."""
    result = []
    # A script may hold a doctest, and then its prompts are not the session's.
    in_session = in_string = False
    for line in _with_one_liners_unquoted(block.lines):
        prompt = (
            None
            if in_string
            else _PROMPT.match(line) or (_CONTINUATION.match(line) if in_session else None)
        )
        if prompt:
            # Exported notebooks put the prompt above the cell, not beside it.
            in_session = prompt.end() < len(line) or "In" not in prompt[0]
            result.append(_without_magic(line[prompt.end() :]))
        elif in_session and line:
            result.append(OUTPUT + line)
        else:
            in_session = in_session and block.fenced
            result.append(line if in_string else _without_magic(line))
            in_string ^= (line.count('"""') + line.count("'''")) % 2 == 1
    return result


def is_magic(line: str) -> bool:
    """A lone `%name` that is indented carries on a string's formatting."""
    return bool(_MAGIC.match(line.lstrip())) and not (
        line[0] == " " and line.lstrip(" %").isidentifier()
    )


def _fences(lines: Sequence[str]) -> Iterator[tuple[int, str, int]]:
    """The line, the marks and the closing line of each fence. A Markdown parser takes minutes over deep lists.

    Outside a list, a fence that is indented belongs to unfenced code, such as a docstring.
    """
    start, fence, in_list = 0, "", False
    for index, line in enumerate(lines):
        text = line.lstrip()
        if fence:
            if (
                text.startswith(fence)
                and not text.strip(fence[0])
                and indent_of(line) < indent_of(lines[start]) + 4
            ):
                yield start, fence, index
                fence = ""
        elif (opening := _FENCE.match(text)) and (in_list or indent_of(line) < 4):
            start, fence = index, opening[0]
        elif text and indent_of(line) < 2:
            in_list = text.partition(" ")[0].lstrip("0123456789") in ("-", "*", "+", ".", ")")
    if fence:
        yield start, fence, len(lines)


def _without_comments(text: str) -> str:
    first, *rest = text.split("<!--")
    return first + "".join(
        part.partition("-->")[2] if "-->" in part else "<!--" + part for part in rest
    )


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


def _cell_blocks(cell: Any) -> Iterator[Block]:
    source = cell["source"]
    if cell["cell_type"] != "code":
        yield Block(plain_lines(source), foreign=True)
        return
    is_python = not source.lstrip().startswith("%%") or source.lstrip().startswith(
        _PYTHON_CELL_MAGICS
    )
    shows_value = any(output["output_type"] == "execute_result" for output in cell["outputs"])
    yield Block(
        plain_lines(source + ("\nOut[]:" if shows_value else "")),
        fenced=True,
        foreign=not is_python,
    )
    label = (
        "TensorFlow version: "
        if "tf.__version__" in source or "tf.version.VERSION" in source
        else ""
    )
    for output in cell["outputs"]:
        if output["output_type"] == "error":
            said = f"{output['ename']}: {output['evalue']}"
            if (
                output["evalue"] == "ignored"
            ):  # Colab writes that, and keeps the text only in the traceback.
                said = next(reversed(output["traceback"]), output["ename"])
            yield Block(
                plain_lines(f"Traceback (most recent call last):\n{said}"),
                fenced=True,
                foreign=True,
            )
        elif output["output_type"] in ("stream", "execute_result"):
            printed = output.get("text") or output.get("data", {}).get("text/plain", "")
            yield Block(plain_lines(label + printed[-10_000:]), fenced=True, foreign=True)


def _with_one_liners_unquoted(lines: Sequence[str]) -> Iterator[str]:
    """Gives the code of `python -c "..."`, unless it is an issue template's request for the version."""
    for line in lines:
        command = COMMAND.match(line) if " -c " in line and len(line) <= LONGEST_LINE else None
        words = (
            shell_words(line[command.end() :]) if command and "version" not in line.lower() else []
        )
        yield from words[1:2] if words[:1] == ["-c"] else [line]


def shell_words(command: str) -> list[str]:
    try:
        return shlex.split(command)
    except ValueError:
        return []


def _without_magic(line: str) -> str:
    code = line.lstrip()
    magic = _MAGIC.match(code)
    if not magic or not is_magic(line):
        return line
    indent = line[: len(line) - len(code)]
    if magic["timed"]:
        return indent + code[magic.end() :]
    return f"{indent}pass  # {code}" if indent else ""
