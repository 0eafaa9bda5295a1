"""Chooses, of a report's snippets, those that make up the failing program."""

import ast
import re
from collections.abc import Sequence, Set

from runner.intake.completing import unknown_names
from runner.intake.snippets import Snippet
from runner.intake.syntax import called_name, undefined_names

_VERDICT = re.compile(
    r"(?P<fails>(?:n't|not|longer|stopped) work\w*(?: (?:fine|correctly|as expected))?|reproduc|\brepro\b|\bfail"
    r"|\berror|\bcrash|\braise|\bthrow|\bbr(?:eak|oke)|\bhang|\bwrong|\bincorrect)"
    r"|(?P<remedy>work[- ]?around|\bfix(?:e[sd])?\b|\bsolution|\bsolved|\bpatch\b|goes away"
    r"|(?:no|without(?: an| any)?) error)"
    r"|\bwork(?:s|ing|ed)\b|\bfine\b|\bok\b|\bsucce|\bexpected\b|\bcorrectly\b|\bas it should\b",
    re.I,
)
_NAMES_OF_TENSORFLOW = ("tf.", "tfp.", "tensorflow", "keras", "layers.", "ops.")
_SAVING_CALLS = ("save", "export", "write", "dump", "TFRecordWriter")

_MOST_PROGRAMS = 3

Joined = list[Snippet]


def choose_programs(snippets: Sequence[Snippet], quoted: Set[str]) -> list[Joined]:
    """The likeliest, and then others that are not said to work. `quoted` holds the lines that tracebacks show."""
    programs = [_trimmed(program) for program in _programs(snippets)]
    ranked = sorted(programs, key=lambda program: _likelihood(program, quoted), reverse=True)
    others = [
        program
        for program in ranked[1:]
        if all(says(snippet.introduction) >= 0 for snippet in program)
    ]
    return ranked[:1] + others[: _MOST_PROGRAMS - 1]


def says(words: str) -> int:
    """Whether the words call something failing (1), working (-1) or neither (0). The last such word decides."""
    verdicts = list(_VERDICT.finditer(words))
    if any("around" in verdict[0].lower() for verdict in verdicts):
        return -1
    return 0 if not verdicts else 1 if verdicts[-1]["fails"] else -1


def _programs(snippets: Sequence[Snippet]) -> list[Joined]:
    """A snippet carries on from those above it, unless it starts afresh with its own imports."""
    programs: list[Joined] = []
    defined: set[str] = set()
    runs = False
    for snippet in snippets:
        carries_on = bool(programs) and (
            not _imports_tensorflow(snippet)
            or bool(_missing([snippet]) & defined)
            or _loads_what_was_saved(snippet, programs[-1][-1])
            or (not runs and bool(undefined_names(snippet.statements) & defined))
        )
        if not carries_on:
            programs.append([])
            defined, runs = set(), False
        programs[-1].append(snippet)
        defined.update(*(statement.defines for statement in snippet.statements))
        runs = runs or snippet.runs_something
    return programs


def _trimmed(program: Joined) -> Joined:
    """Drops remedies, and fragments of other code that the report only discusses."""
    unknown = _missing(program)
    sound = [
        s for s in program if _imports_tensorflow(s) or not (s.broken or _missing([s]) & unknown)
    ]
    if any(snippet.runs_something for snippet in sound):
        program = sound
    kept: Joined = []
    wanted: set[str] = set()
    for snippet in reversed(program):
        defines = {name for statement in snippet.statements for name in statement.defines}
        is_remedy = says(snippet.introduction) < 0 and (
            not kept or _is_remedy(snippet.introduction)
        )
        if not is_remedy or defines & wanted or snippet is program[0]:
            kept.append(snippet)
            wanted -= defines
            wanted |= undefined_names(snippet.statements)
    return kept[::-1]


def _likelihood(program: Joined, quoted: Set[str]) -> tuple[bool, bool, bool, int, int, bool]:
    text = "\n".join(snippet.text for snippet in program)
    lines = {line.strip() for line in text.split("\n")}
    return (
        any(snippet.runs_something for snippet in program),
        any(name in text for name in _NAMES_OF_TENSORFLOW),
        not (_missing(program) or any(snippet.broken for snippet in program)),
        len(lines & quoted),
        max(
            says(snippet.introduction)
            for snippet in program
            if snippet.runs_something or snippet is program[-1]
        ),
        any(_imports_tensorflow(snippet) for snippet in program),
    )


def _is_remedy(words: str) -> bool:
    return any(match["remedy"] for match in _VERDICT.finditer(words))


def _missing(program: Joined) -> set[str]:
    return unknown_names([statement for snippet in program for statement in snippet.statements])


def _imports_tensorflow(snippet: Snippet) -> bool:
    modules = (module for statement in snippet.statements for module in statement.imports)
    return any(
        module.partition(".")[0] in ("tensorflow", "keras", "tf_keras") for module in modules
    )


def _loads_what_was_saved(snippet: Snippet, previous: Snippet) -> bool:
    return (
        _saves(previous)
        and not _saves(snippet)
        and bool(_texts_passed(previous) & _texts_passed(snippet))
    )


def _saves(snippet: Snippet) -> bool:
    return any(
        called_name(call).startswith(_SAVING_CALLS)
        for one in snippet.statements
        for call in one.calls
    )


def _texts_passed(snippet: Snippet) -> set[str]:
    calls = (call for statement in snippet.statements for call in statement.calls)
    values = [
        value
        for call in calls
        for value in (*call.args, *(keyword.value for keyword in call.keywords))
    ]
    values += [
        node.value
        for one in snippet.statements
        for node in one.tree.body
        if isinstance(node, ast.Assign)
    ]
    return {
        one.value for one in values if isinstance(one, ast.Constant) and isinstance(one.value, str)
    }
