"""Chooses, of a report's snippets, those that make up the failing program."""

import re
from collections.abc import Sequence, Set

from runner.intake.imports import unknown_names
from runner.intake.snippets import Snippet
from runner.intake.syntax import undefined_names

_FAILS = re.compile(
    r"reproduc|\brepro\b|\bfail|\berror|\bcrash|\braise|\bthrow|\bbreak|\bhang|n't work|not work|\bwrong", re.I
)
_WORKS = re.compile(
    r"\bworks\b|\bworking\b|\bworked\b|\bfine\b|\bsucce|\bexpected\b|\bcorrectly\b|\bas it should\b", re.I
)
_REMEDY = re.compile(
    r"work[- ]?around|\bfix(?:e[sd])?\b|\bsolution|\bsolved|\bpatch\b|goes away|(?:no|without(?: an| any)?) error", re.I
)
_NAMES_TENSORFLOW = re.compile(r"\b(?:tf\w*\.|tensorflow|keras|layers\.)")
_STRING = re.compile(r"""["']([\w./-]{2,200})["']""")
_SAVES = re.compile(r"\b(?:save\w*|export|write|dump|TFRecordWriter)\(")

_MOST_PROGRAMS = 3

Program = list[Snippet]


def choose_programs(snippets: Sequence[Snippet], quoted: Set[str]) -> list[Program]:
    """The likeliest, and then others that are not said to work. `quoted` holds the lines that tracebacks show."""
    programs = [_trimmed(program) for program in _programs(snippets)]
    ranked = sorted(programs, key=lambda program: _likelihood(program, quoted), reverse=True)
    others = [program for program in ranked[1:] if all(_says(snippet) >= 0 for snippet in program)]
    return ranked[:1] + others[: _MOST_PROGRAMS - 1]


def _programs(snippets: Sequence[Snippet]) -> list[Program]:
    """A snippet carries on from those above it, unless it starts afresh with its own imports."""
    programs: list[Program] = []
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


def _trimmed(program: Program) -> Program:
    """Drops remedies, and fragments of other code that the report only discusses."""
    unknown = _missing(program)
    sound = [s for s in program if _imports_tensorflow(s) or not (s.broken or _missing([s]) & unknown)]
    if any(snippet.runs_something for snippet in sound):
        program = sound
    kept: Program = []
    wanted: set[str] = set()
    for snippet in reversed(program):
        defines = {name for statement in snippet.statements for name in statement.defines}
        is_remedy = _says(snippet) < 0 and (not kept or bool(_REMEDY.search(snippet.introduction)))
        if not is_remedy or defines & wanted or snippet is program[0]:
            kept.append(snippet)
            wanted -= defines
            wanted |= undefined_names(snippet.statements)
    return kept[::-1]


def _likelihood(program: Program, quoted: Set[str]) -> tuple[bool, bool, bool, int, int, bool]:
    lines = {line.strip() for snippet in program for line in snippet.text.split("\n")}
    return (
        any(snippet.runs_something for snippet in program),
        any(_NAMES_TENSORFLOW.search(snippet.text) for snippet in program),
        not (_missing(program) or any(snippet.broken for snippet in program)),
        len(lines & quoted),
        max(_says(snippet) for snippet in program if snippet.runs_something or snippet is program[-1]),
        any(_imports_tensorflow(snippet) for snippet in program),
    )


def _says(snippet: Snippet) -> int:
    """Whether its introduction calls it failing (1) or working (-1). The last such word decides."""
    words = snippet.introduction
    verdicts = [(match.end(), 1, -1) for pattern in (_WORKS, _REMEDY) for match in pattern.finditer(words)]
    verdicts += [(match.end(), 0, 1) for match in _FAILS.finditer(words)]
    negated = re.search(r"(?:n't|not|longer|stopped) work\w*(?: \w+){0,2}\W*$", words, re.I)
    if negated:
        return 1
    return -1 if re.search(r"work[- ]?around", words, re.I) else max(verdicts, default=(0, 0, 0))[2]


def _missing(program: Program) -> set[str]:
    return unknown_names([statement for snippet in program for statement in snippet.statements])


def _imports_tensorflow(snippet: Snippet) -> bool:
    modules = (module for statement in snippet.statements for module in statement.imports)
    return any(module.partition(".")[0] in ("tensorflow", "keras", "tf_keras") for module in modules)


def _loads_what_was_saved(snippet: Snippet, previous: Snippet) -> bool:
    saves_only_above = _SAVES.search(previous.text) and not _SAVES.search(snippet.text)
    return bool(saves_only_above and set(_STRING.findall(previous.text)) & set(_STRING.findall(snippet.text)))
