"""Finds an error's own words within its message.

TensorFlow and Keras wrap an error in frames, preambles and postscripts. AutoGraph and
`py_function` go further, and turn the whole of one exception into the text of another.
"""

import re

from runner.domain.observation import Raised
from runner.system.text import without_colour

LONGEST_LINE_READ = 1000
"""A message may hold a whole tensor on one line, on which a pattern would be slow."""
_MOST_UNWRAPPED = 20

# The first line of a frame: as Python writes it, as old AutoGraph does ("train.py:12 step"), or
# XLA's heading for the folder that its frames share.
_FRAME = re.compile(r'\s*(File "[^"]*", line \d+|\S.*\.py:\d+ \S+|<[\w-]+>:\d+ \S+|relative to /)')
_HOLDS_ANOTHER_ERROR = re.compile(r"in (user|converted) code:|Traceback \(most recent call last\)")
# "Class: message", for a class whose name shows it to be an exception, and for any class.
_NAMED_ERROR = re.compile(
    r"\s*((?:\w+\.)*[A-Z]\w*(?:Error|Exception|Iteration|Interrupt))(?::\s*|$)(.*)"
)
_ANY_CLASS = re.compile(r"\s*((?:\w+\.)*[A-Z]\w*):\s*(.*)")
# A whole line that says nothing of this particular error.
_PREAMBLE = re.compile(
    r"\s*(in (user|converted) code:|Graph execution error:"
    r"|Detected at node .* defined at \(most recent call last\):|Node: '.*'"
    r"|\d+ root error\(s\) found\.|Traceback \(most recent call last\):|[~^ ]+"
    r"|<stack traces unavailable>|Exception encountered when calling .*"
    r"|\d+ successful operations\.|\d+ derived errors ignored\.)\s*$"
)
# The line from which on a message only gives background.
_POSTSCRIPT = re.compile(
    r"\s*((Call a|A)rguments received|Function call stack:|Errors may have originated from"
    r"|Original stack trace for|The op is created at:|Input Source operations"
    r"|Hint: If you want to see a list of allocated)"
)


def folded(text: str) -> str:
    """Returns a text on one line, with single spaces and no colours."""
    return " ".join(without_colour(text).split())


def lines_without_frames(message: str) -> list[str]:
    """Returns a message's lines, less its frames and the source lines that those quote.

    The text of any symptom might stand in a source line, where it must not count.
    """
    kept = []
    indent_of_frame = None
    for line in without_colour(message).splitlines():
        indent = len(line) - len(line.lstrip())
        is_within_frame = indent_of_frame is not None and indent > indent_of_frame and line.strip()
        if _FRAME.match(line[:LONGEST_LINE_READ]):
            indent_of_frame = indent
        elif not is_within_frame:
            indent_of_frame = None
            kept.append(line)
    return kept


def unwrapped(outer: Raised) -> list[Raised]:
    """Returns the exceptions that were turned into this one's text, outermost first."""
    if not _HOLDS_ANOTHER_ERROR.search(outer.message):
        return []
    lines = lines_without_frames(outer.message)
    first_words = _index_of_first_words(lines)
    inner = []
    for index, line in enumerate(lines):
        # Right after the frames stands the class, whatever it is called. Further on, only a
        # telling name counts.
        pattern = _ANY_CLASS if index == first_words else _NAMED_ERROR
        if named := pattern.match(line):
            name, start_of_message = named.groups()
            inner.append(Raised((name,), "\n".join([start_of_message, *lines[index + 1 :]])))
        if len(inner) == _MOST_UNWRAPPED:
            break
    return inner


def innermost(outer: Raised) -> Raised:
    """Returns the exception that was first raised, which may be `outer` itself."""
    return [outer, *unwrapped(outer)][-1]


def essence(message: str) -> str:
    """Returns a message on one line, without frames, preambles and postscripts."""
    kept = []
    for line in lines_without_frames(message):
        if _POSTSCRIPT.match(line):
            break
        if not _PREAMBLE.match(line[:LONGEST_LINE_READ]):
            kept.append(line)
    return folded(" ".join(kept))


def _index_of_first_words(lines: list[str]) -> int:
    for index, line in enumerate(lines):
        if line.strip() and not _PREAMBLE.match(line):
            return index
    return 0
