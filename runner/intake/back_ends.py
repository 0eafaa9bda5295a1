"""Finds which of Keras's back ends a report is about, and sets a program to run on one."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from runner.intake.assembly import Said, says
from runner.intake.candidates import Program
from runner.intake.logs import LONGEST_LINE

_VARIABLE = "KERAS_BACKEND"
_DEFAULT = "tensorflow"
RUNNABLE = (_DEFAULT, "jax", "torch", "numpy")
"""The back ends that a cell can have."""

_NAME = r"tensorflow|tf|jax|(?:py)?torch|numpy|openvino|mlx|theano|cntk"
_SPELLINGS = {"tf": _DEFAULT, "pytorch": "torch"}
_ALWAYS_A_BACK_END = ("jax", "torch", "pytorch")
"""In a line on back ends these mean nothing else, while "numpy" may be the library."""
_QUOTED_NAME = rf"[`\"']?(?:{_NAME})\b[`\"']?"
_LIST_OF_NAMES = rf"{_QUOTED_NAME}(?:(?:,? and |,? or |, | ?/ ?){_QUOTED_NAME}){{0,4}}"
_NAMED_AS_A_BACK_END = re.compile(
    # "the jax and torch backends", or "torch as my backend"
    rf"(?<![\w.])({_LIST_OF_NAMES})(?: as(?: the| a| my)?)?[ -]back[ -]?ends?\b"
    # "Backend: jax", or "the backend is jax"
    rf"|(?<!\.)back[ -]?ends?(?:[*\"']*[:=/]\**| is| set to| to)? ?({_LIST_OF_NAMES})"
)
_NAME_AS_A_WORD = re.compile(rf"(?<![\w./-])(?:{_NAME})(?![\w-]|\.\w)")
"""A name that is no part of a path, a package's name or a dotted name."""
_END_OF_CLAUSE = re.compile(r"[.;] |,? (?=but |while |whereas |however)")
_CHOSEN_IN_CODE = re.compile(
    r"""(?:KERAS_BACKEND["'](?:\] ?= ?|, ?)|set_backend\()"""
    r"""["'](?P<name>\w+)["']\)?(?P<remark> *+#.*)?"""
)
_MOST_LINES = 50
_LONGEST_REMARK = 200
_REACH_OF_A_COMMENT = 40
"""A choice is commented out if a "#" stands within so many characters before it."""


def back_ends(script: str, title: str, text: Sequence[str]) -> list[str]:
    """Returns the back ends that a report names, with the one that it is likeliest about first."""
    if "keras" not in script.lower():
        return []
    chosen = back_end_in(script)
    said_of = {chosen: Said.NOTHING} if chosen else {}
    for name, words in (*_remarks_in_code(script), *_mentions_in_prose(title, text)):
        said = says(words)
        if said is not Said.NOTHING or name not in said_of:
            said_of[name] = said
    in_tracebacks = _in_tracebacks(text)
    said_of |= dict.fromkeys(in_tracebacks, Said.FAILS)
    if all(said is Said.WORKS for said in said_of.values()):
        said_of.setdefault(_DEFAULT, Said.NOTHING)

    def likeliest_first(name: str) -> tuple[bool, int, bool]:
        return name not in in_tracebacks, -said_of[name], name != (chosen or _DEFAULT)

    likeliest, *others = sorted(said_of, key=likeliest_first)
    # Another back end is a large download, which is not spent on one that is said to work.
    worth_trying = [name for name in others if name == _DEFAULT or said_of[name] is not Said.WORKS]
    return [likeliest, *worth_trying]


def back_end_in(script: str) -> str | None:
    """Returns the back end that the script itself chooses, if it does."""
    for line, choice in _choices(script):
        if not line.lstrip().startswith("#"):
            return choice["name"]
    return None


def on_back_end(program: Program, name: str) -> Program:
    """Returns the program, set to run on one of the `RUNNABLE` back ends."""
    variables = dict(program.header.env)
    variables.pop(_VARIABLE, None)
    if name != _DEFAULT:
        # Even if the script sets it too, this variable is what brings the back end's packages.
        variables[_VARIABLE] = name
    notes = program.notes
    if name != (back_end_in(program.script) or _DEFAULT):
        notes += (f"chose Keras's {name} back end, which the report names",)
    header = replace(program.header, env=tuple(variables.items()))
    return replace(program, script=_with_choice(program.script, name), header=header, notes=notes)


def _with_choice(script: str, name: str) -> str:
    """Rewrites each choice of a back end in a script. A remark on the old choice goes too."""

    def rewritten(choice: re.Match[str]) -> str:
        before = script[max(choice.start() - _REACH_OF_A_COMMENT, 0) : choice.start()]
        is_commented_out = "#" in before.rpartition("\n")[2]
        if is_commented_out or choice["name"] == name:
            return choice[0]
        return choice[0].removesuffix(choice["remark"] or "").replace(choice["name"], name)

    return _CHOSEN_IN_CODE.sub(rewritten, script)


def _choices(script: str) -> Iterator[tuple[str, re.Match[str]]]:
    """Yields each line that chooses a back end, even in a comment, with its match."""
    lines = [line for line in script.split("\n") if "backend" in line.lower()]
    for line in lines[:_MOST_LINES]:
        if choice := _CHOSEN_IN_CODE.search(line):
            yield line, choice


def _remarks_in_code(script: str) -> Iterator[tuple[str, str]]:
    """Yields each back end whose choice has a comment such as "# fails", with that comment."""
    for _, choice in _choices(script):
        if choice["remark"]:
            yield choice["name"], choice["remark"][:_LONGEST_REMARK]


def _mentions_in_prose(title: str, text: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yields each back end that the prose names, with the clause in which it stands."""
    lines = [line[:LONGEST_LINE].lower() for line in (title, *text) if "back" in line.lower()]
    on_back_ends = [line for line in lines if _NAMED_AS_A_BACK_END.search(line)]
    for line in on_back_ends[:_MOST_LINES]:
        listed = " ".join("".join(groups) for groups in _NAMED_AS_A_BACK_END.findall(line))
        # In "works on the torch back end, but not on jax", the second name is a back end too.
        for clause in _END_OF_CLAUSE.split(line):
            for name in dict.fromkeys(_NAME_AS_A_WORD.findall(clause)):
                if name in listed or name in _ALWAYS_A_BACK_END:
                    yield _SPELLINGS.get(name, name), clause


def _in_tracebacks(text: Sequence[str]) -> list[str]:
    """Returns the back ends whose source files the report's tracebacks pass through."""
    log = "\n".join(text).replace("\\", "/")
    return [name for name in (*RUNNABLE, "openvino") if f"keras/src/backend/{name}/" in log]
