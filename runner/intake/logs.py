"""Finds the errors that a report quotes: in tracebacks, in logs and in its prose.

It reads tracebacks as Python, IPython, pytest and AutoGraph print them. Each error becomes a
`QuotedFailure`, with a symptom by which a run can be recognised as the same error.
"""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from runner.domain.symptom import Symptom
from runner.domain.tensorflow_log import log_start
from runner.intake.candidates import Line
from runner.judge import errors

LONGEST_LINE = 2000
"""Patterns see only so much of a line, which keeps their cost linear."""

TRACEBACK = re.compile(r"raceback \(most recent call last\)")
"""The header of a traceback. Its first letter is often lost in copying."""
LOGGED = re.compile(rf"{log_start()}|\d{{4}}-\d\d-\d\d |WARNING:|INFO:|Process finished")
"""The start of a line from TensorFlow's log, from any other logger, or from PyCharm."""

_FRAME = re.compile(
    r"""\s*+(?:
        File\ ["“<~/\[].*(?:line\ \d|:\d)            # File "a.py", line 3
        | File\ \S+:\d                               # File a.py:3, from IPython 8
        | (?:Cell|Input)\ In\ ?\[ | <ipython-input-  # A notebook's cell
        | \S+\.pyc?(?::\d+|\]\(\S+)?\ (?:in\ )?[\w<] # a.py in f(x), or AutoGraph's a.py:3 f *,
          (?=\S*+(?:\(.*|\ *+\*{0,2})$)              # with no prose after the function's name
        | -*>\ *\d+\s                                # IPython's arrow at the failing line
        | \d+\ frames$                               # Colab's note on the frames that it folded
    )""",
    re.VERBOSE,
)
_IPYTHON_ARROW = re.compile(r"^-*>\s*\d+\s")

_CLASS_NAME = r"(?:[A-Z_]\w{0,80})?(?:Error|Exception)|StopIteration|KeyboardInterrupt"
_EXCEPTION = re.compile(
    r"\s*+(?:E +|\*\*)?"  # pytest's margin, or Markdown's bold.
    rf"(?P<module>(?:\w++\.)*+)(?P<name>{_CLASS_NAME})"
    r"(?: \(see above for traceback\))?(?::(?P<text>.*)|$)"
)
_ANY_EXCEPTION = re.compile(r"(?:\w++\.)*+(?P<name>[A-Z_]\w*[a-z]\w*+)(?::(?P<text> .*)|$)")
"""For the last line of a traceback, where a class needs no telling name."""
_CHAINED = re.compile(
    r"During handling of the above exception|The above exception was the direct cause"
)
_IGNORED = re.compile(r"Exception ignored|Error in atexit")
_WRAPS_ANOTHER = re.compile(r"(?:code|execution error):$|Exception encountered when|root error")
"""The words with which TensorFlow and Keras begin an error that has another inside it."""
_TRAILER = re.compile(
    r"\s*(?:(?:Call a|A)rguments received|The op is created at|Function call stack|Errors may have)"
)
"""What TensorFlow and Keras append to a message. It differs between releases."""
_MOST_QUOTED_LINES = 100

# The three ways in which prose gives an error, the most exact first.
_CLASS_AND_MESSAGE = re.compile(
    rf"""(?P<open>[`"“]?)\b(?:\w+\.){{0,8}}(?P<name>{_CLASS_NAME})`?: (?P<text>[^“”]+)"""
)
_MESSAGE_IN_QUOTES = re.compile(
    r"""\b(?:error|message|exception|fails with|saying)[: ]+(?:["“]([^"“”]+)["”]|`([^`]+)`)""",
    re.IGNORECASE,
)
_CLASS_ALONE = re.compile(rf"\b({_CLASS_NAME})\b(?![(:])")
_MOST_CLASSES_IN_A_LINE = 3


class QuotedFailure(Struct, frozen=True):
    """An error that a report quotes."""

    symptom: Symptom
    source: str
    """Where it was found, in words."""
    position: int
    """The index of its first line."""
    quoted: frozenset[str] = frozenset()
    """The lines of code that its traceback shows."""


def find_failures(text: Sequence[Line]) -> list[QuotedFailure]:
    """Returns the errors in a report's text, the surest first: logs, then what the prose says."""
    lines = [replace(line, text=line.text[:LONGEST_LINE]) for line in text]
    failures = _logged_exceptions(lines)
    for index, line in enumerate(lines):
        for symptom in _described_in(line):
            failures.append(QuotedFailure(symptom, "the description", index))
    return failures


def is_frame(line: str) -> bool:
    """Says whether a line names a frame of a traceback."""
    return bool(_FRAME.match(line[:LONGEST_LINE]))


def opens_traceback(line: str) -> bool:
    """Says whether a traceback may begin at a line. People often paste one without its header."""
    is_comment = line.lstrip().startswith("#")
    return not is_comment and (bool(TRACEBACK.search(line)) or is_frame(line))


def exception_in(line: str) -> re.Match[str] | None:
    """Matches a line that begins with an exception. The groups are `module`, `name` and `text`."""
    match = _EXCEPTION.match(line[:LONGEST_LINE])
    # On its own, "Error:" is how people introduce a log.
    if match and match["name"] == "Error" and not match["module"]:
        return None
    return match


def indent_of(line: str) -> int:
    return len(line) - len(line.lstrip())


def _logged_exceptions(lines: Sequence[Line]) -> list[QuotedFailure]:
    """Returns the exceptions that were pasted. Of a chain, only the last counts."""
    failures: list[QuotedFailure] = []
    quoted: set[str] = set()  # The code in the traceback that is being read.
    is_ignored = False  # Whether Python only reported this traceback, and went on.
    may_be_a_cause = False  # Whether a line on chaining would refer to the last of `failures`.
    index = 0
    while index < len(lines):
        text = lines[index].text
        previous = lines[index - 1].text if index else ""
        end = index + 1
        if _CHAINED.search(text):
            if may_be_a_cause:
                cause = failures.pop()
                may_be_a_cause = False
                if len(cause.quoted) < _MOST_QUOTED_LINES:
                    quoted |= cause.quoted
        elif TRACEBACK.search(text):
            is_ignored = bool(_IGNORED.search(previous))
        elif _is_quoted_code(text, previous):
            quoted.add(_IPYTHON_ARROW.sub("", text).strip())
        elif exception_in(text) or (_ANY_EXCEPTION.match(text) and _follows_frames(lines, index)):
            end = _exception_end(lines, index)
            if not is_ignored:
                symptom = _symptom([line.text for line in lines[index:end]])
                source = "the traceback" if quoted else "the log"
                failures.append(QuotedFailure(symptom, source, index, frozenset(quoted)))
                may_be_a_cause = True
            quoted = set()
            is_ignored = False
        index = end
    return failures


def _is_quoted_code(text: str, previous: str) -> bool:
    """Says whether a line of a traceback is the code of one of its frames."""
    if _IPYTHON_ARROW.match(text):
        return True
    return is_frame(previous) and not is_frame(text) and not exception_in(text)


def _follows_frames(lines: Sequence[Line], index: int) -> bool:
    """Says whether a line stands where a traceback has its exception."""
    # A frame may be followed by its code, and by a line of carets.
    above = [line.text for line in lines[max(0, index - 3) : index]]
    if not above:
        return False
    if TRACEBACK.search(above[-1]):
        return True
    return above[-1].startswith(" ") and any(map(is_frame, above))


def _exception_end(lines: Sequence[Line], start: int) -> int:
    """Returns the index after the last line of the exception that begins at `start`.

    Its text takes in the frames and the inner exception that TensorFlow and Keras embed in it.
    """
    first = lines[start]
    wraps_another = _WRAPS_ANOTHER.search(first.text)
    for index in range(start + 1, len(lines)):
        text = lines[index].text
        is_prompt_or_heading = text.startswith(("$ ", "##"))
        if lines[index].block != first.block or is_prompt_or_heading or _CHAINED.search(text):
            return index
        if not text or indent_of(text) > indent_of(first.text):
            continue
        if TRACEBACK.search(text) or _IGNORED.search(text):
            return index
        begins_a_paragraph = not lines[index - 1].text
        if not wraps_another and (begins_a_paragraph or exception_in(text)):
            return index
    return len(lines)


def _symptom(lines: list[str]) -> Symptom:
    """Returns the symptom of the innermost exception in the text of one."""
    for index, line in enumerate(lines):
        if _TRAILER.match(line):
            lines = lines[:index]
            break
    start = 0
    raised = exception_in(lines[0]) or _ANY_EXCEPTION.match(lines[0])
    for index, line in enumerate(lines):
        if inner := exception_in(line):
            start, raised = index, inner
    assert raised, "the caller has matched the first line"
    # One line may hold several, as in "UnknownError: ValueError: no such key".
    while inner := exception_in(raised["text"] or ""):
        raised = inner
    message_lines = [raised["text"] or "", *_rest_of_the_message(lines[start + 1 :])]
    return Symptom(raises=raised["name"], message=errors.stable_piece(message_lines))


def _rest_of_the_message(lines: list[str]) -> Iterator[str]:
    """Yields the lines that are no frame, no frame's code, no log and no closing HTML tag."""
    frame_indent = None
    for line in lines:
        if is_frame(line):
            frame_indent = indent_of(line)
        elif frame_indent is None or indent_of(line) <= frame_indent:
            frame_indent = None
            if not LOGGED.match(line) and not line.startswith("</"):
                yield line


def _described_in(line: Line) -> list[Symptom]:
    """Returns the errors that one line of prose gives."""
    text = line.text
    if exception_in(text) or LOGGED.match(text):
        return []
    mention = _CLASS_AND_MESSAGE.search(text)
    if mention and mention["name"] != "Error":
        return [Symptom(raises=mention["name"], message=_message_of(mention))]
    if quote := _MESSAGE_IN_QUOTES.search(text):
        message = errors.stable_piece([quote[1] or quote[2]])
        if message and " " in message:
            return [Symptom(message=message)]
    # In pasted output, a class is named in prose only if the line reads like a sentence.
    if line.verbatim and not text.endswith("."):
        return []
    names = [name for name in _CLASS_ALONE.findall(text) if name not in ("Error", "Exception")]
    return [Symptom(raises=name) for name in names[:_MOST_CLASSES_IN_A_LINE]]


def _message_of(mention: re.Match[str]) -> str | None:
    """Returns the message of an error inside a sentence, up to the quote that closes it."""
    text = mention["text"]
    if mention["open"]:
        closing = re.search(f'[{mention["open"]}"]', text)
    else:
        closing = re.search(r'["`]\W*$', text)
    return errors.stable_piece([text[: closing.start()] if closing else text])
