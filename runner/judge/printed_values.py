"""Matches printed lines as values, so that spacing, rounding and the way NumPy or TensorFlow prints do not matter."""

import math
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import pairwise

from msgspec import Struct

from runner.system.text import without_colour

_MOST_LINES_OF_ONE_ARRAY = 300
_TOKEN = re.compile(
    r"""
      shape=(?P<shape>\([^()]{0,200}\))
    | dtype=(?:<dtype:\ )?['"]?(?:\w+\.)?(?P<dtype>\w+)['"]?
    | (?P<wrapper>
          \btf\.Variable\ '[^']{0,200}' | \b(?:tf\.)?(?:Tensor|RaggedTensor|TensorShape)\b(?!\w) | \bnumpy= | \bid=\d+
        | \b(?:array|tensor|np\.\w+)(?=\() | \bnp\.(?=True_|False_) | <dtype: | \b0x[0-9a-f]+
      )
    | (?P<constant>\b(?:true|false|none)(?=_?\b) | (?<![\w)\]])\(\))_?
    | (?<!\w)b?(?P<quote>['"])(?P<string>[^'"\n]{0,500})(?P=quote)(?!\w)
    | (?P<type>\b(?:b?float|u?int|complex)\d{1,3}\b)
    | (?P<version>\d++\.\d++\.\d[\w.+-]*+)
    | (?P<number>[-+]?(?:(?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d{1,4}(?!\d))?|(?:nan|inf(?:inity)?)(?=j?\b)))
      (?P<imaginary>j\b)?
    | (?P<word>/[a-z][\w:/.-]*+|[^\W\d]\w*+)
    """,
    re.VERBOSE | re.IGNORECASE,
)


class Number(Struct, frozen=True):
    text: str
    imaginary: bool = False

    @property
    def value(self) -> float:
        return float(self.text)

    @property
    def digits(self) -> int:
        """How many significant digits are written, not counting zeros at the end."""
        return len(re.sub(r"\D", "", self.text.partition("e")[0]).strip("0"))


Value = Number | str
"""A number, or a string, a dtype's name, `true`, `false`, `none`, or the shape `()`."""


class PrintedLine(Struct, frozen=True):
    """One line of output, or one array that was printed over several."""

    text: str
    words: tuple[str, ...]
    values: tuple[Value, ...]
    shapes: tuple[str, ...]
    dtypes: tuple[str, ...]

    @classmethod
    def of(cls, text: str) -> "PrintedLine":
        words: list[str] = []
        values: list[Value] = []
        shapes, dtypes = [], []
        for token in _TOKEN.finditer(text):
            if token["shape"]:
                shapes.append(token["shape"].replace(" ", "").replace(",)", ")"))
            elif token["dtype"]:
                dtypes.append(token["dtype"])
            elif token["number"]:
                values.append(Number(token["number"].lower(), bool(token["imaginary"])))
            elif token["quote"]:
                values.append(token["string"])
            elif named := token["constant"] or token["type"]:
                values.append(named.lower())
            elif word := token["word"] or token["version"]:
                words.append(word.lower())
        return cls(
            " ".join(text.split()), tuple(words), tuple(values), tuple(shapes), tuple(dtypes)
        )

    def is_shown_by(self, printed: "PrintedLine") -> bool:
        """Whether `printed` has these words and just these values. Shapes and dtypes count where both give them."""
        remaining = iter(printed.words)
        layouts = (
            (self.shapes, printed.shapes),
            (self.dtypes, printed.dtypes),
            (self.text.count("["), printed.text.count("[")),
        )
        return (
            (same_values(self.values, printed.values) or self._is_special_in(printed))
            and all(word in remaining for word in self.words)
            and all(ours == theirs for ours, theirs in layouts if ours and theirs)
            and (bool(self.values or self.words) or self._is_empty_like(printed))
        )

    def _is_special_in(self, printed: "PrintedLine") -> bool:
        """A lone `nan` or `inf` is said of a whole array, whatever else it holds."""
        is_special = (
            len(self.values) == 1 and is_not_finite(self.values[0]) and "[" not in self.text
        )
        return is_special and any(_same_value(self.values[0], value) for value in printed.values)

    def _is_empty_like(self, printed: "PrintedLine") -> bool:
        """With neither values nor words, as `[]` has, a line would otherwise match any line of plain text."""
        return bool(self.shapes and printed.shapes) or self.text.replace(
            " ", ""
        ) in printed.text.replace(" ", "")


def is_shown(text: str, output: Sequence[str]) -> bool:
    """Whether the run printed every line of `text`. Those on one stream must come in the order given."""
    streams = list(map(printed_lines, output))
    positions = [0] * len(streams)
    for wanted in printed_lines(text):
        for stream, lines in enumerate(streams):
            later = range(positions[stream], len(lines))
            found = next((index for index in later if wanted.is_shown_by(lines[index])), None)
            if found is not None:
                positions[stream] = found + 1
                break
        else:
            return False
    return True


def printed_lines(output: str) -> list[PrintedLine]:
    return [
        PrintedLine.of(text)
        for text in with_arrays_joined(without_colour(output).splitlines())
        if text.strip()
    ]


def cut_after_values(text: str) -> list[str]:
    """Cuts a line after each array and each lone value, so that a piece has one of them and the words before it."""
    cuts, depth, position, has_value = [0], 0, 0, False
    for token in [*_TOKEN.finditer(text), None]:
        end = token.start() if token else len(text)
        for index in range(position, end):
            depth = max(0, depth + (text[index] in "([{") - (text[index] in ")]}"))
            if has_value and not depth:
                cuts.append(index + (text[index] in ")]}"))
                has_value = False
        if token is None:
            break
        if has_value and token["word"]:
            cuts.append(end)
            has_value = False
        has_value = has_value or any(
            token[kind] is not None for kind in ("number", "string", "constant", "type")
        )
        position = token.end()
    return [
        text[start:end] for start, end in pairwise([*cuts, len(text)]) if text[start:end].strip()
    ]


def same_values(wanted: Sequence[Value], printed: Sequence[Value]) -> bool:
    return len(wanted) == len(printed) and all(map(_same_value, wanted, printed))


def is_not_finite(value: Value) -> bool:
    return isinstance(value, Number) and not math.isfinite(value.value)


def with_arrays_joined(lines: list[str]) -> Iterator[str]:
    opened = [sum(map(line.count, "([{")) - sum(map(line.count, ")]}")) for line in lines]
    start = 0
    while start < len(lines):
        depth, end = 0, start + 1
        for index in range(start, min(len(lines), start + _MOST_LINES_OF_ONE_ARRAY)):
            depth += opened[index]
            if depth <= 0 and not lines[index].rstrip().endswith("numpy="):
                end = index + 1
                break
        yield "\n".join(lines[start:end])
        start = end


def _same_value(wanted: Value, printed: Value) -> bool:
    if isinstance(wanted, str) or isinstance(printed, str):
        return wanted == printed
    if wanted.imaginary != printed.imaginary:
        return False
    ours, theirs = wanted.value, printed.value
    if not (math.isfinite(ours) and math.isfinite(theirs)):
        return str(ours) == str(theirs)
    if ours == theirs == 0:
        # A plain 0 says nothing about the sign. 0.0 and -0.0 do, and some bugs are about nothing else.
        return "0" in (wanted.text, printed.text) or math.copysign(1, ours) == math.copysign(
            1, theirs
        )
    if ours.is_integer() and "e" not in wanted.text:
        return Decimal(wanted.text) == Decimal(printed.text)
    return abs(ours - theirs) <= _tolerance(wanted, printed)


def _tolerance(wanted: Number, printed: Number) -> float:
    """Short numbers such as 0.5 are exact, since that is how NumPy prints them. Longer ones were rounded."""
    if wanted.digits < 3:
        return 0.0
    last_place = float(Decimal(1).scaleb(int(Decimal(wanted.text).as_tuple().exponent)))
    # The last bits of a long result vary between builds. They do not turn 0.99999994 into 1.
    noise = (
        (5e-7 if wanted.digits <= 9 else 1e-14) if min(wanted.digits, printed.digits) >= 6 else 0.0
    )
    return max(0.51 * last_place, noise * abs(wanted.value))
