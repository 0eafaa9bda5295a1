"""Finds the arguments and variables that only a report's log shows."""

import re
import shlex
from collections.abc import Sequence

from runner.intake.logs import COMMAND, LONGEST_LINE

_READS_ARGUMENTS = re.compile(r"\bargv\b|\bargparse\b|\bflags\.|\bclick\.|\bfire\.")
_SETS_VARIABLE = re.compile(r"""\s*+(?:\$ )?(?:export|%env|%set_env) +([A-Z_][A-Z0-9_]*)[= ]["']?([^"'$`]*)["']?$""")
_TENSORFLOW_VARIABLE = re.compile(r"(?:TF|XLA|KERAS|OMP|ONEDNN|AUTOGRAPH)_\w+")


def invocation(text: Sequence[str], failure_at: int | None, script: str) -> tuple[tuple[str, ...], dict[str, str]]:
    """The arguments and leading variables of the last `python` command above the failure, or else of the first."""
    commands = [(index, command) for index, line in enumerate(text) if (command := _command(line[:LONGEST_LINE]))]
    above = [command for index, command in commands if failure_at is not None and index <= failure_at]
    if not commands:
        return (), {}
    arguments, variables = above[-1] if above else commands[0][1]
    return arguments if _READS_ARGUMENTS.search(script) else (), _relevant(variables, script)


def exported_variables(lines: Sequence[str], script: str) -> dict[str, str]:
    matches = (_SETS_VARIABLE.match(line[:LONGEST_LINE]) for line in lines)
    variables = {match[1]: match[2] for match in matches if match}
    for command in filter(None, (COMMAND.match(line[:LONGEST_LINE]) for line in lines if " -c " in line)):
        variables |= dict(word.split("=", 1) for word in command["env"].replace('"', "").replace("'", "").split())
    return _relevant(variables, script)


def _relevant(variables: dict[str, str], script: str) -> dict[str, str]:
    """Paths and device lists of the reporter's machine mean nothing here."""
    named = set(re.findall(r"""["']([A-Z_][A-Z0-9_]*)["']""", script)) - {"CUDA_VISIBLE_DEVICES", "PATH", "HOME"}
    return {name: value for name, value in variables.items() if _TENSORFLOW_VARIABLE.fullmatch(name) or name in named}


def _command(line: str) -> tuple[tuple[str, ...], dict[str, str]] | None:
    match = COMMAND.match(line) if "python" in line else None
    if not match:
        return None
    try:
        words = shlex.split(re.split(r" (?:\d?>|[|;&<#])", line[match.end() :])[0])
        variables = dict(word.split("=", 1) for word in shlex.split(match["env"]))
    except ValueError:
        return None
    for index, word in enumerate(words):
        if word.endswith(".py") or (words[index - 1 : index] == ["-m"] and word != "pip"):
            return tuple(words[index + 1 :]), variables
        if word == "-c" or not word.startswith("-"):
            break
    return None
