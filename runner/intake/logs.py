"""Reads tracebacks and logs, as Python, IPython, pytest and AutoGraph print them, and errors quoted in prose."""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from runner.domain.symptom import Symptom
from runner.intake.candidates import Line
from runner.judge import errors

TRACEBACK = re.compile(r"raceback \(most recent call last\)")
_FRAME = re.compile(
    r"""\s*+(?:
        File\ ["“<~/\[].*(?:line\ \d|:\d)  |  File\ \S+:\d  |  (?:Cell|Input)\ In\ ?\[  |  <ipython-input-
        |  \S+\.pyc?(?::\d+|\]\(\S+)?\ (?:in\ )?[\w<]  (?=\S*+(?:\(.*|\ *+\*{0,2})$)
        |  -*>\ *\d+\s  |  \d+\ frames$
    )""",
    re.VERBOSE,
)
_CLASS_NAME = r"(?:[A-Z_]\w{0,80})?(?:Error|Exception)|StopIteration|KeyboardInterrupt"
EXCEPTION = re.compile(
    rf"\s*+(?:E +|\*\*)?(?P<module>(?:\w++\.)*+)(?P<name>{_CLASS_NAME})"
    r"(?: \(see above for traceback\))?(?::(?P<text>.*)|$)"
)
LOGGED = re.compile(r"\d{4}-\d\d-\d\d |[IWEF]\d{4} |WARNING:|INFO:|Process finished")
_ANY_EXCEPTION = re.compile(r"(?:\w++\.)*+(?P<name>[A-Z_]\w*[a-z]\w*+)(?::(?P<text> .*)|$)")
"""For the last line of a traceback, where a class needs no telling name."""
COMMAND = re.compile(
    r"(?:[^$%>#!]{0,100}[$%>#] ?|\s*+!)?\s*+(?P<env>(?:[A-Z_][A-Z0-9_]*+=\S*+ ++)*+)\S*?python[\d.]* "
)

LONGEST_LINE = 2000
"""Patterns see only so much of a line, which keeps their cost linear."""

_CHAINED = re.compile(
    r"During handling of the above exception|The above exception was the direct cause"
)
_IGNORED = re.compile(r"Exception ignored|Error in atexit")
_TRAILER = re.compile(
    r"\s*(?:(?:Call a|A)rguments received|The op is created at|Function call stack|Errors may have)"
)
_MENTIONED = re.compile(
    rf"""(?P<open>[`"“]?)\b(?:\w+\.){{0,8}}(?P<name>{_CLASS_NAME})`?: (?P<text>[^“”]+)"""
)
_QUOTED = re.compile(
    r"""\b(?:error|message|exception|fails with|saying)[: ]+(?:["“]([^"“”]+)["”]|`([^`]+)`)""", re.I
)
_NAMED = re.compile(rf"\b({_CLASS_NAME})\b(?![(:])")
_IPYTHON_LINE = re.compile(r"^-*>\s*\d+\s")


class Failure(Struct, frozen=True):
    symptom: Symptom
    source: str
    """Where it was found, in words."""
    position: int
    quoted: frozenset[str] = frozenset()
    """The lines of code that its traceback shows."""


def find_failures(text: Sequence[Line]) -> list[Failure]:
    """The surest first: logs, then what the prose says."""
    lines = [replace(line, text=line.text[:LONGEST_LINE]) for line in text]
    return [*_logged_exceptions(lines), *_described(lines)]


def is_frame(line: str) -> bool:
    return bool(_FRAME.match(line[:LONGEST_LINE]))


def opens_traceback(line: str) -> bool:
    return not line.lstrip().startswith("#") and (bool(TRACEBACK.search(line)) or is_frame(line))


def exception_in(line: str) -> re.Match[str] | None:
    match = EXCEPTION.match(line[:LONGEST_LINE])
    # On its own, "Error:" is how people introduce a log.
    return None if match is None or (match["name"] == "Error" and not match["module"]) else match


def indent_of(line: str) -> int:
    return len(line) - len(line.lstrip())


def _logged_exceptions(lines: Sequence[Line]) -> Iterator[Failure]:
    quoted: set[str] = set()
    pending: Failure | None = None
    ignored = False
    index = 0
    while index < len(lines):
        text = lines[index].text
        previous = lines[index - 1].text if index else ""
        if _CHAINED.search(text):
            quoted |= pending.quoted if pending and len(pending.quoted) < 100 else set()
            pending = None
        elif TRACEBACK.search(text):
            ignored = bool(_IGNORED.search(previous))
        elif _IPYTHON_LINE.match(text) or (
            is_frame(previous) and not is_frame(text) and not exception_in(text)
        ):
            quoted.add(_IPYTHON_LINE.sub("", text).strip())
        elif exception_in(text) or (_ANY_EXCEPTION.match(text) and (_ends_frames(lines, index))):
            end = _exception_end(lines, index)
            if not ignored:
                yield from filter(None, [pending])
                source = "the traceback" if quoted else "the log"
                pending = Failure(
                    _symptom([line.text for line in lines[index:end]]),
                    source,
                    index,
                    frozenset(quoted),
                )
            quoted, ignored, index = set(), False, end - 1
        index += 1
    yield from filter(None, [pending])


def _ends_frames(lines: Sequence[Line], index: int) -> bool:
    above = [line.text for line in lines[max(0, index - 3) : index]]
    return bool(above) and (
        bool(TRACEBACK.search(above[-1])) or (above[-1][:1] == " " and any(map(is_frame, above)))
    )


def _exception_end(lines: Sequence[Line], start: int) -> int:
    """An exception's text takes in the frames and the inner exception that TensorFlow and Keras embed in it."""
    first = lines[start]
    wraps = re.search(
        r"(?:code|execution error):$|Exception encountered when|root error", first.text
    )
    for index in range(start + 1, len(lines)):
        line = lines[index]
        flush = bool(line.text) and indent_of(line.text) <= indent_of(first.text)
        if (
            line.block != first.block
            or _CHAINED.search(line.text)
            or line.text.startswith(("$ ", "##"))
        ):
            return index
        if flush and (TRACEBACK.search(line.text) or _IGNORED.search(line.text)):
            return index
        if flush and not wraps and (not lines[index - 1].text or exception_in(line.text)):
            return index
    return len(lines)


def _symptom(lines: list[str]) -> Symptom:
    lines = lines[: next((index for index, line in enumerate(lines) if _TRAILER.match(line)), None)]
    links = [
        exception_in(lines[0]) or _ANY_EXCEPTION.match(lines[0]),
        *map(exception_in, lines[1:]),
    ]
    start, raised = [(index, link) for index, link in enumerate(links) if link][-1]
    while inner := exception_in(raised["text"] or ""):
        raised = inner
    message = errors.stable_piece([raised["text"] or "", *_without_frames(lines[start + 1 :])])
    return Symptom(raises=raised["name"], message=message)


def _without_frames(lines: list[str]) -> Iterator[str]:
    frame_indent = None
    for line in lines:
        if is_frame(line):
            frame_indent = indent_of(line)
        elif frame_indent is None or indent_of(line) <= frame_indent:
            frame_indent = None
            # Whatever the process logged next is not part of the message.
            if not LOGGED.match(line) and not line.startswith("</"):
                yield line


def _described(lines: Sequence[Line]) -> Iterator[Failure]:
    for index, line in enumerate(lines):
        if exception_in(line.text) or LOGGED.match(line.text):
            continue
        if (named := _MENTIONED.search(line.text)) and named["name"] != "Error":
            closing = re.search(
                f'[{named["open"]}"]' if named["open"] else r'["`]\W*$', named["text"]
            )
            message = errors.stable_piece([named["text"][: closing.start() if closing else None]])
            yield Failure(Symptom(raises=named["name"], message=message), "the description", index)
        elif (quote := _QUOTED.search(line.text)) and " " in (
            message := errors.stable_piece([quote[1] or quote[2]]) or ""
        ):
            yield Failure(Symptom(message=message), "the description", index)
        elif not line.verbatim or line.text.endswith("."):
            names = [
                name for name in _NAMED.findall(line.text) if name not in ("Error", "Exception")
            ]
            yield from (
                Failure(Symptom(raises=name), "the description", index) for name in names[:3]
            )
