"""Turns what was typed into a shell, a Python prompt or a notebook into the lines of a script."""

import re
import shlex

from runner.intake.blocks import Block
from runner.intake.logs import LONGEST_LINE

OUTPUT = "\0"
"""Starts a line that a session printed. No report's text holds this character."""

PYTHON_COMMAND = re.compile(
    r"(?:[^$%>#!]{0,100}[$%>#] ?|\s*+!)?\s*+"  # A shell's prompt, or a notebook's "!".
    r"(?P<env>(?:[A-Z_][A-Z0-9_]*+=\S*+ ++)*+)"  # Variables that are set for this command.
    r"\S*?python[\d.]* "
)
"""Matches a command that runs Python, up to its first argument."""

_PROMPT = re.compile(r"\s*+(?:>>>(?: |$)|In ?\[[\d ]*\]: ?)")
_CONTINUATION_PROMPT = re.compile(r"\s*+\.\.\.++:?(?: |$)")
_MAGIC = re.compile(
    r"(?P<timed>%(?:time|timeit|prun)(?: ++-\w ?\d*+)*+ +)"  # Python follows this one's options.
    r"|%%?[a-z_]+(?: |$)"
    r"|! *+[\w./]"  # A shell command.
    r"|get_ipython\(\)"  # What an exported notebook has in place of either.
)


def script_lines(block: Block) -> list[str]:
    """Returns a block's lines without prompts and magics. Printed lines begin with `OUTPUT`."""
    lines = []
    in_session = False
    in_string = False  # A script may hold a doctest, and its prompts are not a session's.
    for line in map(_code_of_one_liner, block.lines):
        prompt = None if in_string else _prompt_in(line, in_session)
        if prompt:
            typed = line[prompt.end() :]
            # An exported notebook has "In [1]:" above the cell, and plain code follows.
            in_session = bool(typed) or "In" not in prompt[0]
            lines.append(_without_magic(typed))
        elif in_session and line:
            lines.append(OUTPUT + line)
        else:
            if not block.fenced:
                in_session = False  # Outside a fence, a blank line ends the session.
            lines.append(line if in_string else _without_magic(line))
            if (line.count('"""') + line.count("'''")) % 2:
                in_string = not in_string
    return lines


def is_magic(line: str) -> bool:
    """Says whether a line is a magic or a shell command of IPython."""
    if not _MAGIC.match(line.lstrip()):
        return False
    # A lone `%name` that is indented carries on the formatting of a string above it.
    return not (line.startswith(" ") and line.lstrip(" %").isidentifier())


def split_command(command: str) -> list[str]:
    """Splits a command as a shell would. One with an unclosed quote has no words."""
    try:
        return shlex.split(command)
    except ValueError:
        return []


def _prompt_in(line: str, in_session: bool) -> re.Match[str] | None:
    prompt = _PROMPT.match(line)
    if prompt is None and in_session:
        return _CONTINUATION_PROMPT.match(line)
    return prompt


def _code_of_one_liner(line: str) -> str:
    """Returns the code of `python -c "..."`, and any other line as it is."""
    if " -c " not in line or len(line) > LONGEST_LINE:
        return line
    command = PYTHON_COMMAND.match(line)
    # An issue's template has such a line, which only asks for the version.
    if command is None or "version" in line.lower():
        return line
    match split_command(line[command.end() :]):
        case ["-c", code, *_]:
            return code
        case _:
            return line


def _without_magic(line: str) -> str:
    code = line.lstrip()
    magic = _MAGIC.match(code)
    if not magic or not is_magic(line):
        return line
    indent = line[: len(line) - len(code)]
    if magic["timed"]:
        return indent + code[magic.end() :]
    # An indented magic may be the whole body of a block, which must not become empty.
    return f"{indent}pass  # {code}" if indent else ""
