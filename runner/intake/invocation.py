"""Finds how a report's script is run: its packages, its arguments and its variables."""

import re
import sys
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import NamedTuple

from packaging.utils import canonicalize_name

from runner.catalog.packages import package_of
from runner.intake.logs import LOGGED, LONGEST_LINE
from runner.intake.sessions import PYTHON_COMMAND, split_command

_STANDARD_MODULES = sys.stdlib_module_names | {"distutils", "imp"}
"""The two that are added were standard in the Pythons of older releases."""
_PIP_INSTALL = re.compile(r"\bpip3? ++(?:-q +)?install +(.*)")
_REQUIREMENT = re.compile(
    r"""["']?([A-Za-z0-9](?:[\w.-]{0,80}[A-Za-z0-9])?)"""  # The name,
    r"""(?:\[[\w,-]*\])?(?:[<>=~!]=?[\w.*,<>=!]+)?["']?""",  # and any extras and versions.
    re.ASCII,
)
"""A package from the index. An option, a path or an address does not match."""
_LONGEST_REQUIREMENT = 200
_READS_ARGUMENTS = ("argv", "argparse", "flags.", "click.", "fire.")
_SETS_VARIABLE = re.compile(
    r"""\s*+(?:\$ )?(?:export|%env|%set_env) +([A-Z_][A-Z0-9_]*)[= ]["']?([^"'$`]*)["']?$"""
)
"""A variable set in a shell or a notebook, to a value that needs no expansion."""
_READ_BY_TENSORFLOW = ("TF_", "XLA_", "KERAS_", "OMP_", "ONEDNN_", "AUTOGRAPH_")
_NAMES_VARIABLE = re.compile(
    r"\b(?P<name>(?:TF|XLA|KERAS|OMP|ONEDNN|AUTOGRAPH)_[A-Z0-9_]{2,60}+)"
    r"""(?:["'`\]]{0,2} ?(?:=|to |as ) ?["'`]?(?P<value>[\w=-]++(?:\.\w++)*+))?"""
)
"""One of TensorFlow's variables in a comment or a sentence, with any value that it is given."""
_OF_NO_CONSEQUENCE = ("TF_CPP_MIN_LOG_LEVEL", "KERAS_BACKEND", "KERAS_HOME")
"""The first only hides logs, and `back_ends` reads the second."""
_OF_THEIR_MACHINE = ("CUDA_VISIBLE_DEVICES", "PATH", "HOME", "KERAS_HOME")
"""Paths and lists of devices on the reporter's machine, which mean nothing here."""
_ONEDNN_NOTICE = "To turn them off"
"""TensorFlow names a variable in this notice at every start, and people paste it."""
_SHELL_OPERATORS = tuple("<>|;&#")
_MOST_COMMANDS = 50
_MOST_VARIABLES = 50


class CommandLine(NamedTuple):
    """What a `python` command gives its script."""

    arguments: tuple[str, ...]
    variables: dict[str, str]


def needed_packages(modules: Iterable[str], lines: Sequence[str]) -> tuple[list[str], list[str]]:
    """Returns the packages that hold the modules, less TensorFlow, and the modules with none.

    A module is not taken for a package of the same name unless the report installs it:
    `import utils` means the reporter's own file, and the index's `utils` is somebody else's.
    """
    installed = _packages_installed(lines)
    packages = set()
    unknown_modules = set()
    for module in set(modules):
        top_module = module.partition(".")[0]
        if top_module in _STANDARD_MODULES:
            continue
        if package := package_of(module):
            packages.add(package)
        elif canonicalize_name(top_module) in installed:
            packages.add(canonicalize_name(top_module))
        else:
            unknown_modules.add(top_module)
    return sorted(packages - {"tensorflow"}), sorted(unknown_modules)


def command_line(text: Sequence[str], failure_at: int, script: str) -> CommandLine:
    """Reads the last `python` command up to the line `failure_at`, or else the first of all.

    It keeps only what the script or TensorFlow can make use of.
    """
    places = [
        index
        for index, line in enumerate(text)
        if "python" in line and PYTHON_COMMAND.match(line[:LONGEST_LINE])
    ]
    above_the_failure = [index for index in reversed(places) if index <= failure_at]
    for index in [*above_the_failure, *places][:_MOST_COMMANDS]:
        if command := _script_command(text[index][:LONGEST_LINE]):
            reads_arguments = any(sign in script for sign in _READS_ARGUMENTS)
            arguments = command.arguments if reads_arguments else ()
            return CommandLine(arguments, _relevant(command.variables, script))
    return CommandLine((), {})


def exported_variables(lines: Sequence[str], script: str) -> dict[str, str]:
    """Returns the variables that the report exports, or sets in front of `python -c`."""
    exported = {}
    for_one_liners = {}
    for whole_line in lines:
        line = whole_line[:LONGEST_LINE]
        if export := _SETS_VARIABLE.match(line):
            exported[export[1]] = export[2]
        if " -c " in whole_line and (command := PYTHON_COMMAND.match(line)):
            for_one_liners.update(_assignments(command["env"]))
    return _relevant(exported | for_one_liners, script)


def named_variables(prose: Sequence[str], script: str) -> dict[str, str]:
    """Returns the variables that a sentence or a comment gives a value, and the code never sets."""
    code, comments = [], []
    for line in script.split("\n"):
        statement, _, comment = line.partition("#")
        code.append(statement)
        comments.append(comment)
    whole_code = "\n".join(code)
    variables: dict[str, str] = {}
    for line in (*comments, *prose):
        if "_" not in line or LOGGED.match(line.lstrip()) or _ONEDNN_NOTICE in line:
            continue
        for match in _NAMES_VARIABLE.finditer(line[:LONGEST_LINE]):
            name, value = match["name"], match["value"]
            if value and name not in _OF_NO_CONSEQUENCE and len(variables) < _MOST_VARIABLES:
                variables.setdefault(name, value)
    return {name: value for name, value in variables.items() if name not in whole_code}


def _packages_installed(lines: Sequence[str]) -> set[str]:
    """Returns the names in the report's `pip install` commands."""
    words: set[str] = set()
    for line in lines:
        if "install" in line and (command := _PIP_INSTALL.search(line[:LONGEST_LINE])):
            words.update(command[1].split())
    requirements = (_REQUIREMENT.fullmatch(word[:_LONGEST_REQUIREMENT]) for word in words)
    return {canonicalize_name(requirement[1]) for requirement in requirements if requirement}


def _script_command(line: str) -> CommandLine | None:
    """Reads a command that runs a file or a module. Returns None for any other, such as pip."""
    command = PYTHON_COMMAND.match(line)
    if command is None:
        return None
    words = list(takewhile(_is_an_argument, split_command(line[command.end() :])))
    for index, word in enumerate(words):
        is_a_module = index > 0 and words[index - 1] == "-m" and word != "pip"
        if word.endswith(".py") or is_a_module:
            return CommandLine(tuple(words[index + 1 :]), _assignments(command["env"]))
        if word == "-c" or not word.startswith("-"):
            break  # Only Python's own options may come before the script.
    return None


def _is_an_argument(word: str) -> bool:
    """Says False for what ends a command: a redirection such as `2>log`, a pipe or a comment."""
    return not word.lstrip("12").startswith(_SHELL_OPERATORS)


def _assignments(text: str) -> dict[str, str]:
    variables = {}
    for word in split_command(text):
        name, _, value = word.partition("=")
        variables[name] = value
    return variables


def _relevant(variables: dict[str, str], script: str) -> dict[str, str]:
    """Keeps the variables that TensorFlow reads, or that the script names."""
    portable = [name for name in variables if name not in _OF_THEIR_MACHINE]
    double_quoted = script.replace("'", '"')
    return {
        name: variables[name]
        for name in portable[:_MOST_VARIABLES]
        if name.startswith(_READ_BY_TENSORFLOW) or f'"{name}"' in double_quoted
    }
