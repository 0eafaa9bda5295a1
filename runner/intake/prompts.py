"""Takes the prompts off `>>>` and IPython sessions, and the magics out of notebook code."""

import re
from collections.abc import Sequence

OUTPUT = "\0"
"""Starts a line that a session printed. No report's text holds this character."""

_PROMPT = re.compile(r"\s*+(?:>>>(?: |$)|In ?\[[\d ]*\]: ?)")
_CONTINUATION = re.compile(r"\s*+\.\.\.+:?(?: |$)")
_TIMING_MAGIC = re.compile(r"%(?:time|timeit|prun)(?: +-\w ?\d*)* +")
_MAGIC = re.compile(r"(?:%{1,2}[a-z_]+(?: |$)|![\w./]|! +[a-z]+|get_ipython\(\))")
_FORMATTING = re.compile(r"%[a-z_]+$")


def as_script_lines(lines: Sequence[str], *, fenced: bool) -> list[str]:
    """Line for line."""
    result = []
    # A script may hold a doctest, and then its prompts are not the session's.
    in_session = in_string = False
    for line in lines:
        prompt = None if in_string else _PROMPT.match(line) or (_CONTINUATION.match(line) if in_session else None)
        if prompt:
            # Exported notebooks put the prompt above the cell, not beside it.
            in_session = prompt.end() < len(line) or "In" not in prompt[0]
            result.append(_without_magic(line[prompt.end() :]))
        elif in_session and line:
            result.append(OUTPUT + line)
        else:
            in_session = in_session and fenced
            result.append(line if in_string else _without_magic(line))
            in_string ^= (line.count('"""') + line.count("'''")) % 2 == 1
    return result


def is_magic(line: str) -> bool:
    return bool(_MAGIC.match(line.lstrip())) and not _FORMATTING.match(line.lstrip())


def _without_magic(line: str) -> str:
    code = line.lstrip()
    indent = line[: len(line) - len(code)]
    if timed := _TIMING_MAGIC.match(code):
        return indent + code[timed.end() :]
    if not _MAGIC.match(code) or (indent and _FORMATTING.match(code)):
        return line
    return f"{indent}pass  # {code}" if indent else ""
