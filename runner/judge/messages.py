"""The text of an exception, without what TensorFlow and Keras wrap around it."""

import re

from runner.model.observation import Raised
from runner.system.text import without_colour

_FRAME = re.compile(r'\s*(File "[^"]*", line \d+|\S.*\.py:\d+ \S+|<[\w-]+>:\d+ \S+|relative to /)')
_REWRAPPED = re.compile(r"in (user|converted) code:|Traceback \(most recent call last\)")
_NAMED_ERROR = re.compile(r"\s*((?:\w+\.)*[A-Z]\w*(?:Error|Exception|Iteration|Interrupt))(?::\s*|$)(.*)")
_ANY_CLASS = re.compile(r"\s*((?:\w+\.)*[A-Z]\w*):\s*(.*)")
_PREAMBLE = re.compile(
    r"\s*(in (user|converted) code:|Graph execution error:|Detected at node .* defined at \(most recent call last\):"
    r"|Node: '.*'|\d+ root error\(s\) found\.|Traceback \(most recent call last\):|[~^ ]+|<stack traces unavailable>"
    r"|Exception encountered when calling .*|\d+ successful operations\.|\d+ derived errors ignored\.)\s*$"
)
_POSTSCRIPT = re.compile(
    r"\s*((Call a|A)rguments received|Function call stack:|Errors may have originated from|Original stack trace for"
    r"|The op is created at:|Input Source operations|Hint: If you want to see a list of allocated)"
)


def folded(text: str) -> str:
    return " ".join(without_colour(text).split())


def lines_without_frames(message: str) -> list[str]:
    """Frames quote source lines, in which the text of any symptom might stand."""
    kept = []
    frame_depth = None
    for line in without_colour(message).splitlines():
        depth = len(line) - len(line.lstrip())
        if _FRAME.match(line[:1000]):
            frame_depth = depth
        elif frame_depth is not None and depth > frame_depth and line.strip():
            continue
        else:
            frame_depth = None
            kept.append(line)
    return kept


def unwrapped(link: Raised) -> list[Raised]:
    """The exceptions that AutoGraph or `py_function` turned into this one's text, outermost first."""
    if not _REWRAPPED.search(link.message):
        return []
    lines = lines_without_frames(link.message)
    # Right after the frames stands the class, whatever it is called. Further on, only a telling name counts.
    first = next((number for number, line in enumerate(lines) if line.strip() and not _PREAMBLE.match(line)), 0)
    matches = ((_ANY_CLASS if number == first else _NAMED_ERROR).match(line) for number, line in enumerate(lines))
    named = [(number, found) for number, found in enumerate(matches) if found]
    return [Raised((found[1],), "\n".join([found[2], *lines[number + 1 :]])) for number, found in named[:20]]


def essence(message: str) -> str:
    kept = []
    for line in lines_without_frames(message):
        if _POSTSCRIPT.match(line):
            break
        if not _PREAMBLE.match(line[:1000]):
            kept.append(line)
    return folded(" ".join(kept))
