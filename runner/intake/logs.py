"""Recognises the lines of tracebacks and logs, as Python, IPython, pytest and AutoGraph print them."""

import re

TRACEBACK = re.compile(r"raceback \(most recent call last\)")
FRAME = re.compile(
    r"""\s*+(?:
        File\ ["“<~/\[].*(?:line\ \d|:\d)  |  File\ \S+:\d  |  (?:Cell|Input)\ In\ ?\[  |  <ipython-input-
        |  \S+\.pyc?(?::\d+|\]\(\S+)?\ (?:in\ )?[\w<]  (?=\S*+(?:\(.*|\ *+\*{0,2})$)
        |  -*>\ *\d+\s  |  \d+\ frames$
    )""",
    re.VERBOSE,
)
CLASS_NAME = r"(?:[A-Z_]\w{0,80})?(?:Error|Exception)|StopIteration|KeyboardInterrupt"
EXCEPTION = re.compile(
    rf"\s*+(?:E +|\*\*)?(?P<module>(?:\w++\.)*+)(?P<name>{CLASS_NAME})"
    r"(?: \(see above for traceback\))?(?::(?P<text>.*)|$)"
)
LOGGED = re.compile(r"\d{4}-\d\d-\d\d |[IWEF]\d{4} |WARNING:|INFO:|Process finished")
ANY_EXCEPTION = re.compile(r"(?:\w++\.)*+(?P<name>[A-Z_]\w*[a-z]\w*+)(?::(?P<text> .*)|$)")
"""For the last line of a traceback, where a class needs no telling name."""
COMMAND = re.compile(r"(?:[^$%>#!]{0,100}[$%>#] ?|\s*+!)?\s*+(?P<env>(?:[A-Z_][A-Z0-9_]*+=\S*+ ++)*+)\S*?python[\d.]* ")

LONGEST_LINE = 2000
"""Patterns see only so much of a line, which keeps their cost linear."""


def is_frame(line: str) -> bool:
    return bool(FRAME.match(line[:LONGEST_LINE]))


def opens_traceback(line: str) -> bool:
    return not line.lstrip().startswith("#") and (bool(TRACEBACK.search(line)) or is_frame(line))


def exception_in(line: str) -> re.Match[str] | None:
    match = EXCEPTION.match(line[:LONGEST_LINE])
    # On its own, "Error:" is how people introduce a log.
    return None if match is None or (match["name"] == "Error" and not match["module"]) else match


def indent_of(line: str) -> int:
    return len(line) - len(line.lstrip())
