"""Finds the output that a report shows: in its log, in comments on its code, and in its prose."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from runner.intake.logs import LOGGED, exception_in, is_frame, opens_traceback
from runner.intake.snippets import Line
from runner.judge.printed_values import PrintedLine, printed_lines

_MOST_PIECES = 200
_MOST_LOG_LINES = 2000
_NOISE = re.compile(
    r"\s*(?:\$ |>>>|Epoch \d|\d+/\d+ |To enable|Python \d|\S*Warning|Instructions for|(?:tf|tensorflow)?[ _.]*version)",
    re.I,
)
_MODEL_SUMMARY = re.compile(r'^\s*Model: ".*?Non-trainable params:[^\n]*', re.S | re.M)
"""Its layout changes with Keras, and says nothing of the bug."""
_VALUE = (
    r"`+(?P<code>[^`]{1,300})`+|(?P<array>[\[(][\[(\d\s.,e+j-]*\d[\])\d\s.,e+j-]*[\])])"
    r"|(?P<word>-?(?:\d+\.?\d*(?:e[-+]?\d+)?(?![\w-]|\.\d"
    r"| [a-z]{3,}(?<! but)(?<! and)(?<! for)(?<! instead)(?<! when)(?<! with))"
    r"|(?:nan|inf)s?\b|true\b|false\b|none\b))"
)
_FILLERS = r"(?:\s+(?:a|an|the|just|only|always|still|back|value|of|as|be|is|to|me|output|result|tensor|shape))*[\s:=]+"
_HAPPENS = re.compile(
    r"\b(?:get|gets|got|getting|gives?|gave|returns?|returned|outputs?|prints?|printed|answers|produces?|produced|yields?"
    r"|shows|results? in|becomes?|comes? out|evaluates to|actual(?:ly)?|(?:result|output|value|gradient|loss|shape) is)"
    rf"{_FILLERS}(?:{_VALUE})",
    re.I,
)
_WANTED = re.compile(
    r"\b(?:should(?: \w+)?|ought to \w+|expect\w*(?: to \w+)?|instead of|rather than|supposed to \w+|correct \w+ is)"
    rf"{_FILLERS}(?:{_VALUE})",
    re.I,
)
_OF_THE_RIGHT_ANSWER = re.compile(
    r"\b(?:should|ought|expect\w*|supposed|would|correct(?:ly)?|right(?:ly)?|numpy|scipy|\w*torch|jax|reference|ok|good|fine)\b",
    re.I,
)
_CLAUSE_END = re.compile(r"[.;!?]\s|,? (?:but|while|whereas|however|although) ", re.I)
_INLINE = re.compile(r"`+([^`]{1,300})`+")
_UNDER_ACTUAL = re.compile(r"\W*(?:actual|observed)(?: (?:behaviou?r|output|result|value)s?)?\W*$", re.I)


def logged_values(text: Sequence[Line]) -> list[str]:
    """The lines with values in blocks of pasted output, up to any traceback, and in whatever follows "Actual"."""
    pieces: list[str] = []
    is_output = False
    for (verbatim, _), block in groupby(text, key=lambda line: (line.verbatim, line.block)):
        lines: list[str] = []
        for line in (one.text for one in block):
            if opens_traceback(line) or exception_in(line) or is_frame(line):
                break
            if not verbatim and line.startswith(("#", "**")):
                is_output = bool(_UNDER_ACTUAL.match(line) or re.search(r"log output\W*$", line, re.I))
            elif not verbatim and (
                _UNDER_ACTUAL.match(line) or re.fullmatch(r"(?:outputs?|prints|results?):?", line, re.I)
            ):
                is_output = True
            elif (
                (verbatim or is_output)
                and not line.lstrip().startswith("#")
                and not LOGGED.match(line)
                and not _NOISE.match(line)
            ):
                lines += _INLINE.findall(line) if not verbatim and "`" in line else [line]
        output = _MODEL_SUMMARY.sub("", "\n".join(lines[:_MOST_LOG_LINES]))
        pieces += [one.text for one in printed_lines(output) if _is_output(one)]
    return pieces[:_MOST_PIECES]


def commented_values(script: str) -> tuple[list[str], list[str]]:
    """What comments beside or just under a print say that it gives, and what they say that it should give."""
    wrong, right = [], []
    for comment in _comments_on_prints(script):
        said, wanted = _said_and_wanted(comment)
        plain = re.sub(
            r"^(?:outputs?|prints|returns|gives|got|actual|result)?\s*(?:->|[:=>])*\s*", "", comment, flags=re.I
        )
        is_bare = len(PrintedLine.of(plain).words) <= 2 and not wanted and not _OF_THE_RIGHT_ANSWER.search(comment)
        wrong += [plain] if is_bare else said
        right += wanted
    return [piece for piece in wrong if PrintedLine.of(piece).values][:_MOST_PIECES], right


def values_in_prose(text: Sequence[Line]) -> tuple[list[str], list[str]]:
    """Those that follow such words as "gives", and those that follow such words as "should be"."""
    return _said_and_wanted(
        " ".join(line.text for line in text if not LOGGED.match(line.text) and not opens_traceback(line.text))
    )


def expected_values(expected: Sequence[Line]) -> list[str]:
    """From the lines under an "Expected" heading."""
    pieces = [piece for line in expected for piece in _INLINE.findall(line.text)]
    plain = "\n".join(line.text.rpartition(":")[2] if "xpected" in line.text else line.text for line in expected)
    return [*pieces, *(one.text for one in printed_lines(plain) if _is_output(one))][:_MOST_PIECES]


def _said_and_wanted(prose: str) -> tuple[list[str], list[str]]:
    said: list[str] = []
    wanted: list[str] = []
    for clause in _CLAUSE_END.split(prose[:50_000]):
        wanted += map(_value, _WANTED.finditer(clause))
        for match in _HAPPENS.finditer(clause):
            is_right = _OF_THE_RIGHT_ANSWER.search(clause[max(0, match.start() - 60) : match.start()])
            (wanted if is_right else said).append(_value(match))
    return [piece for piece in said if _is_plain_value(piece)], [piece for piece in wanted if _is_plain_value(piece)]


def _value(match: re.Match[str]) -> str:
    return match["code"] or match["array"] or match["word"].removesuffix(".").removesuffix("s")


def _is_plain_value(piece: str) -> bool:
    line = PrintedLine.of(piece)
    return bool(line.values) and not line.words


def _is_output(line: PrintedLine) -> bool:
    """Issue forms put fences round prose too, and a sentence with a number in it is not output."""
    return bool(line.values) and len(line.words) <= 8 + 2 * len(line.values)


def _comments_on_prints(script: str) -> Iterator[str]:
    below: list[str] | None = None
    for line in [*script.split("\n"), ""]:
        code, _, comment = (part.strip() for part in re.sub(r"^\s*#", " #", line).partition(" #"))
        if below is not None and not code and comment:
            below.append(comment)
            continue
        yield from (one.text for one in printed_lines("\n".join(below or ())))
        below = [] if re.search(r"\bprint\(", code) else None
        if below is not None and comment:
            yield comment
