"""Finds how a report's script is run: its packages, its arguments, its variables and the back end of its Keras."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence

from packaging.utils import canonicalize_name

from runner.catalog.packages import package_of
from runner.intake.assembly import says
from runner.intake.blocks import shell_words
from runner.intake.logs import COMMAND, LONGEST_LINE

BACK_END = "KERAS_BACKEND"
DEFAULT_BACK_END = "tensorflow"
BACK_ENDS = (DEFAULT_BACK_END, "jax", "torch", "numpy")
"""Those that a cell can have."""

_STANDARD_MODULES = sys.stdlib_module_names | {"distutils", "imp"}
_PIP_INSTALL = re.compile(r"\bpip3? ++(?:-q +)?install +(.*)")
_REQUIREMENT = re.compile(
    r"""["']?([A-Za-z0-9](?:[\w.-]{0,80}[A-Za-z0-9])?)(?:\[[\w,-]*\])?(?:[<>=~!]=?[\w.*,<>=!]+)?["']?""",
    re.ASCII,
)
_READS_ARGUMENTS = ("argv", "argparse", "flags.", "click.", "fire.")
_SETS_VARIABLE = re.compile(
    r"""\s*+(?:\$ )?(?:export|%env|%set_env) +([A-Z_][A-Z0-9_]*)[= ]["']?([^"'$`]*)["']?$"""
)
_OUR_VARIABLES = ("TF_", "XLA_", "KERAS_", "OMP_", "ONEDNN_", "AUTOGRAPH_")
_OF_THEIR_MACHINE = ("CUDA_VISIBLE_DEVICES", "PATH", "HOME", "KERAS_HOME")
_MOST_COMMANDS = 50

_NAME = r"tensorflow|tf|jax|(?:py)?torch|numpy|openvino|mlx|theano|cntk"
_NAMES = (
    rf"[`\"']?(?:{_NAME})\b[`\"']?(?:(?:,? and |,? or |, | ?/ ?)[`\"']?(?:{_NAME})\b[`\"']?){{0,4}}"
)
_CHOSEN_IN_CODE = re.compile(
    r"""(?:KERAS_BACKEND["'](?:\] ?= ?|, ?)|set_backend\()["'](?P<name>\w+)["']\)?(?P<remark> *+#.*)?"""
)
_NAMED_AS_A_BACK_END = re.compile(
    rf"(?<![\w.])({_NAMES})(?: as(?: the| a| my)?)?[ -]back[ -]?ends?\b"
    rf"|(?<!\.)back[ -]?ends?(?:[*\"']*[:=/]\**| is| set to| to)? ?({_NAMES})"
)
_SPELLINGS = {"tf": DEFAULT_BACK_END, "pytorch": "torch"}


def needed_packages(modules: Iterable[str], lines: Sequence[str]) -> tuple[list[str], list[str]]:
    """The packages besides TensorFlow, as plain names, and the modules for which none is known.

    A module is not taken for a package of the same name unless the report installs it: `import utils` means the
    reporter's own file, and the index's `utils` is somebody else's.
    """
    commands = filter(
        None, (_PIP_INSTALL.search(line[:LONGEST_LINE]) for line in lines if "install" in line)
    )
    words = {word[:200] for command in commands for word in command[1].split()}
    installed = {
        canonicalize_name(match[1]) for word in words if (match := _REQUIREMENT.fullmatch(word))
    }
    packages, unknown = set(), set()
    for module in set(modules):
        top = module.partition(".")[0]
        if top in _STANDARD_MODULES:
            continue
        if package := package_of(module):
            packages.add(package)
        elif canonicalize_name(top) in installed:
            packages.add(canonicalize_name(top))
        else:
            unknown.add(top)
    return sorted(packages - {"tensorflow"}), sorted(unknown)


def command_line(
    text: Sequence[str], failure_at: int, script: str
) -> tuple[tuple[str, ...], dict[str, str]]:
    """The arguments and leading variables of the last `python` command above the failure, or else of the first."""
    places = [
        index
        for index, line in enumerate(text)
        if "python" in line and COMMAND.match(line[:LONGEST_LINE])
    ]
    above = [index for index in reversed(places) if index <= failure_at]
    commands = (
        _command(text[index][:LONGEST_LINE]) for index in [*above, *places][:_MOST_COMMANDS]
    )
    arguments, variables = next(filter(None, commands), ((), {}))
    return arguments if any(sign in script for sign in _READS_ARGUMENTS) else (), _relevant(
        variables, script
    )


def exported_variables(lines: Sequence[str], script: str) -> dict[str, str]:
    matches = (_SETS_VARIABLE.match(line[:LONGEST_LINE]) for line in lines)
    variables = {match[1]: match[2] for match in matches if match}
    for command in filter(
        None, (COMMAND.match(line[:LONGEST_LINE]) for line in lines if " -c " in line)
    ):
        variables |= _assignments(command["env"])
    return _relevant(variables, script)


def back_ends(script: str, title: str, text: Sequence[str]) -> list[str]:
    """The back ends of Keras that a report names, the one that it is most likely about first."""
    chosen = back_end_in(script)
    if "keras" not in script.lower():
        return []
    verdicts = dict.fromkeys(filter(None, [chosen]), 0)
    for name, words in _mentions_of_back_ends(script, title, text):
        verdicts[name] = says(words) or verdicts.get(name, 0)
    log = "\n".join(text).replace("\\", "/")
    in_frames = [name for name in (*BACK_ENDS, "openvino") if f"keras/src/backend/{name}/" in log]
    verdicts |= dict.fromkeys(in_frames, 1)
    if all(verdict < 0 for verdict in verdicts.values()):
        verdicts.setdefault(DEFAULT_BACK_END, 0)
    ranked = sorted(
        verdicts,
        key=lambda one: (one not in in_frames, -verdicts[one], one != (chosen or DEFAULT_BACK_END)),
    )
    # Another back end is a large download, which is not spent on one that is said to work.
    return [name for name in ranked if name in (ranked[0], DEFAULT_BACK_END) or verdicts[name] >= 0]


def back_end_in(script: str) -> str | None:
    """The back end that the script itself chooses."""
    return next(
        (match["name"] for line, match in _choices(script) if not line.lstrip().startswith("#")),
        None,
    )


def with_back_end(script: str, name: str) -> str:
    """A remark on the old choice would mislead, so it goes too."""

    def changed(match: re.Match[str]) -> str:
        is_comment = "#" in script[max(match.start() - 40, 0) : match.start()].rpartition("\n")[2]
        if is_comment or match["name"] == name:
            return match[0]
        return match[0].removesuffix(match["remark"] or "").replace(match["name"], name)

    return _CHOSEN_IN_CODE.sub(changed, script)


def _mentions_of_back_ends(
    script: str, title: str, text: Sequence[str]
) -> Iterator[tuple[str, str]]:
    """Each name, with the clause or the comment that it stands in."""
    for _, match in _choices(script):
        if match["remark"]:
            yield match["name"], match["remark"][:200]
    lines = [line[:LONGEST_LINE].lower() for line in (title, *text) if "back" in line.lower()]
    for line in [line for line in lines if _NAMED_AS_A_BACK_END.search(line)][:_MOST_COMMANDS]:
        # Once a line speaks of back ends, as in "works on the torch back end but not on jax", each name is one.
        listed = " ".join("".join(names) for names in _NAMED_AS_A_BACK_END.findall(line))
        for clause in re.split(r"[.;] |,? (?=but |while |whereas |however)", line):
            for name in dict.fromkeys(
                re.findall(rf"(?<![\w./-])(?:{_NAME})(?![\w-]|\.\w)", clause)
            ):
                if name in listed or name in ("jax", "torch", "pytorch"):
                    yield _SPELLINGS.get(name, name), clause


def _choices(script: str) -> Iterator[tuple[str, re.Match[str]]]:
    lines = [line for line in script.split("\n") if "backend" in line.lower()][:_MOST_COMMANDS]
    return ((line, match) for line in lines if (match := _CHOSEN_IN_CODE.search(line)))


def _command(line: str) -> tuple[tuple[str, ...], dict[str, str]] | None:
    match = COMMAND.match(line)
    words = shell_words(line[match.end() :]) if match else []
    end = next(
        (index for index, word in enumerate(words) if word.lstrip("12")[:1] in tuple("<>|;&#")),
        len(words),
    )
    for index, word in enumerate(words[:end]):
        if match and (
            word.endswith(".py") or (words[index - 1 : index] == ["-m"] and word != "pip")
        ):
            return tuple(words[index + 1 : end]), _assignments(match["env"])
        if word == "-c" or not word.startswith("-"):
            break
    return None


def _assignments(text: str) -> dict[str, str]:
    return {name: value for name, _, value in (word.partition("=") for word in shell_words(text))}


def _relevant(variables: dict[str, str], script: str) -> dict[str, str]:
    """Paths and device lists of the reporter's machine mean nothing here."""
    ours = [name for name in variables if name not in _OF_THEIR_MACHINE][:_MOST_COMMANDS]
    quoted = script.replace("'", '"')
    return {
        name: variables[name]
        for name in ours
        if name.startswith(_OUR_VARIABLES) or f'"{name}"' in quoted
    }
