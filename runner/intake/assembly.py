"""Chooses which of a report's snippets make up the failing program.

A report may show one program in pieces, or several: the failing one, one that works, a workaround.
Snippets are first joined into programs, then each is trimmed, and then they are ranked.
"""

import ast
import re
from collections.abc import Sequence, Set
from enum import IntEnum
from typing import NamedTuple

from runner.intake.completing import unknown_names
from runner.intake.snippets import Snippet
from runner.intake.syntax import called_name, undefined_names

_JUDGING_WORD = re.compile(
    # The code fails. "Does not work correctly" is taken whole, or its last word would count.
    r"(?P<fails>(?:n't|not|longer|stopped) work\w*(?: (?:fine|correctly|as expected))?|reproduc"
    r"|\brepro\b|\bfail|\berror|\bcrash|\braise|\bthrow|\bbr(?:eak|oke)|\bhang|\bwrong|\bincorrect)"
    # The code is a remedy.
    r"|(?P<remedy>work[- ]?around|\bfix(?:e[sd])?\b|\bsolution|\bsolved|\bpatch\b|goes away"
    r"|(?:no|without(?: an| any)?) error)"
    # The code works.
    r"|\bwork(?:s|ing|ed)\b|\bfine\b|\bok\b|\bsucce|\bexpected\b|\bcorrectly\b|\bas it should\b",
    re.IGNORECASE,
)
_NAMES_OF_TENSORFLOW = ("tf.", "tfp.", "tensorflow", "keras", "layers.", "ops.")
_MODULES_OF_TENSORFLOW = ("tensorflow", "keras", "tf_keras")
_SAVING_CALLS = ("save", "export", "write", "dump", "TFRecordWriter")
_MOST_PROGRAMS = 3

Joined = list[Snippet]
"""The snippets of one program, in order."""


class Said(IntEnum):
    """What some words say of the thing that they describe. A greater one is likelier the bug."""

    WORKS = -1
    NOTHING = 0
    FAILS = 1


class _Likelihood(NamedTuple):
    """The signs that a program is the one that the report is about, the weightiest first."""

    runs_something: bool
    uses_tensorflow: bool
    is_complete: bool
    lines_in_tracebacks: int
    said: Said
    imports_tensorflow: bool


def choose_programs(snippets: Sequence[Snippet], quoted: Set[str]) -> list[Joined]:
    """Returns the likeliest program, and then a few others that are not said to work.

    `quoted` holds the lines of code that the report's tracebacks show.
    """
    programs = [_trimmed(program) for program in _join_into_programs(snippets)]
    programs.sort(key=lambda program: _likelihood(program, quoted), reverse=True)
    others = [
        program
        for program in programs[1:]
        if all(says(snippet.introduction) is not Said.WORKS for snippet in program)
    ]
    return (programs[:1] + others)[:_MOST_PROGRAMS]


def says(words: str) -> Said:
    """Returns whether the words call something failing or working. The last such word decides."""
    matches = list(_JUDGING_WORD.finditer(words))
    if not matches:
        return Said.NOTHING
    # "A workaround for the crash" ends in a word for failing, and yet introduces code that works.
    names_a_workaround = any("around" in match[0].lower() for match in matches)
    return Said.FAILS if matches[-1]["fails"] and not names_a_workaround else Said.WORKS


def _join_into_programs(snippets: Sequence[Snippet]) -> list[Joined]:
    """Groups a report's snippets into programs.

    A snippet carries on from those above it, unless it starts afresh with its own imports.
    """
    programs: list[Joined] = []
    defined: set[str] = set()  # These two describe the last program so far.
    has_run = False
    for snippet in snippets:
        if not programs or not _carries_on(snippet, programs[-1][-1], defined, has_run):
            programs.append([])
            defined = set()
            has_run = False
        programs[-1].append(snippet)
        defined |= _defined_by(snippet)
        has_run = has_run or snippet.runs_something
    return programs


def _carries_on(snippet: Snippet, previous: Snippet, defined: Set[str], has_run: bool) -> bool:
    """Says whether a snippet belongs to the program above, which defines the names `defined`."""
    if not _imports_tensorflow(snippet):
        return True
    if _unknown_names([snippet]) & defined or _loads_what_was_saved(snippet, previous):
        return True
    # Where the code above only sets things up, even a usual name such as `np` links the two.
    return not has_run and bool(undefined_names(snippet.statements) & defined)


def _trimmed(program: Joined) -> Joined:
    return _without_remedies(_without_fragments(program))


def _without_fragments(program: Joined) -> Joined:
    """Drops pieces of other code that the report only discusses, unless nothing else runs."""
    unknown = _unknown_names(program)

    def is_fragment(snippet: Snippet) -> bool:
        if _imports_tensorflow(snippet):
            return False
        return bool(snippet.broken or _unknown_names([snippet]) & unknown)

    sound = [snippet for snippet in program if not is_fragment(snippet)]
    return sound if any(snippet.runs_something for snippet in sound) else program


def _without_remedies(program: Joined) -> Joined:
    """Drops the remedies, and working code at the end, unless later code needs what they define."""
    kept: Joined = []
    needed_below: set[str] = set()
    for snippet in reversed(program):
        defines = _defined_by(snippet)
        is_last = not kept
        is_beside_the_point = says(snippet.introduction) is Said.WORKS and (
            is_last or _names_a_remedy(snippet.introduction)
        )
        if not is_beside_the_point or defines & needed_below or snippet is program[0]:
            kept.append(snippet)
            needed_below -= defines
            needed_below |= undefined_names(snippet.statements)
    return kept[::-1]


def _likelihood(program: Joined, quoted: Set[str]) -> _Likelihood:
    text = "\n".join(snippet.text for snippet in program)
    lines = {line.strip() for line in text.split("\n")}
    running = [snippet for snippet in program if snippet.runs_something]
    return _Likelihood(
        runs_something=bool(running),
        uses_tensorflow=any(name in text for name in _NAMES_OF_TENSORFLOW),
        is_complete=not (_unknown_names(program) or any(snippet.broken for snippet in program)),
        lines_in_tracebacks=len(lines & quoted),
        said=max(says(snippet.introduction) for snippet in (*running, program[-1])),
        imports_tensorflow=any(map(_imports_tensorflow, program)),
    )


def _names_a_remedy(words: str) -> bool:
    return any(match["remedy"] for match in _JUDGING_WORD.finditer(words))


def _defined_by(snippet: Snippet) -> set[str]:
    return {name for statement in snippet.statements for name in statement.defines}


def _unknown_names(program: Joined) -> set[str]:
    return unknown_names([statement for snippet in program for statement in snippet.statements])


def _imports_tensorflow(snippet: Snippet) -> bool:
    modules = (module for statement in snippet.statements for module in statement.imports)
    return any(module.partition(".")[0] in _MODULES_OF_TENSORFLOW for module in modules)


def _loads_what_was_saved(snippet: Snippet, previous: Snippet) -> bool:
    """Says whether only the first of two snippets saves, and both name the same path."""
    if not _saves(previous) or _saves(snippet):
        return False
    return bool(_possible_paths(previous) & _possible_paths(snippet))


def _saves(snippet: Snippet) -> bool:
    calls = (call for statement in snippet.statements for call in statement.calls)
    return any(called_name(call).startswith(_SAVING_CALLS) for call in calls)


def _possible_paths(snippet: Snippet) -> set[str]:
    """Returns the strings that a snippet passes to a call, or assigns at its top level."""
    values: list[ast.expr] = []
    for statement in snippet.statements:
        for call in statement.calls:
            values += call.args
            values += [keyword.value for keyword in call.keywords]
        values += [node.value for node in statement.tree.body if isinstance(node, ast.Assign)]
    constants = [value.value for value in values if isinstance(value, ast.Constant)]
    return {constant for constant in constants if isinstance(constant, str)}
