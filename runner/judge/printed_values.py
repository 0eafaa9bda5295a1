"""Matches printed lines by their values, for the symptom `shows` and for reading reports.

Spacing, rounding and the way in which NumPy or TensorFlow prints do not matter. A `PrintedLine` is
a line taken apart into words and values, and a `Number` is a value as it was written.

This works on text alone. `judge.values` compares what the harness recorded at full precision.
"""

import math
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import pairwise

from msgspec import Struct

from runner.system.text import without_colour

_MOST_LINES_OF_ONE_ARRAY = 300
_FEWEST_DIGITS_OF_A_ROUNDED_NUMBER = 3
_FEWEST_DIGITS_WITH_NOISE = 6
_MOST_DIGITS_OF_A_FLOAT32 = 9
_NOISE_OF_FLOAT32 = 5e-7
_NOISE_OF_FLOAT64 = 1e-14
_OPENING, _CLOSING = "([{", ")]}"
_KINDS_OF_VALUE = ("number", "string", "constant", "type")
_TOKEN = re.compile(
    r"""
      shape=(?P<shape>\([^()]{0,200}\))
    | dtype=(?:<dtype:\ )?['"]?(?:\w+\.)?(?P<dtype>\w+)['"]?
    # What only says who printed the values. It is matched in order to be passed over.
    | (?P<wrapper>
          \btf\.Variable\ '[^']{0,200}' | \b(?:tf\.)?(?:Tensor|RaggedTensor|TensorShape)\b(?!\w)
        | \bnumpy= | \bid=\d+ | \b(?:array|tensor|np\.\w+)(?=\() | \bnp\.(?=True_|False_)
        | <dtype: | \b0x[0-9a-f]+
      )
    # True, False, None, and the shape of a scalar, but not the brackets of a call.
    | (?P<constant>\b(?:true|false|none)(?=_?\b) | (?<![\w)\]])\(\))_?
    | (?<!\w)b?(?P<quote>['"])(?P<string>[^'"\n]{0,500})(?P=quote)(?!\w)
    | (?P<type>\b(?:b?float|u?int|complex)\d{1,3}\b)
    | (?P<version>\d++\.\d++\.\d[\w.+-]*+)
    | (?P<number>[-+]?(?:
          (?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d{1,4}(?!\d))? | (?:nan|inf(?:inity)?)(?=j?\b)
      ))
      (?P<imaginary>j\b)?
    # A path or a device counts as one word, whatever digits it holds.
    | (?P<word>/[a-z][\w:/.-]*+|[^\W\d]\w*+)
    """,
    re.VERBOSE | re.IGNORECASE,
)


class Number(Struct, frozen=True):
    """A number as it was written, which says how far it was rounded."""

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
        """Takes a line apart."""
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
        """Says whether `printed` has these words, in their order, and just these values."""
        if not (same_values(self.values, printed.values) or self._is_special_in(printed)):
            return False
        if not (self.values or self.words or self._is_empty_like(printed)):
            return False
        remaining_words = iter(printed.words)  # Each `in` uses it up to the word that it finds.
        has_the_words = all(word in remaining_words for word in self.words)
        return has_the_words and self._has_layout_of(printed)

    def _has_layout_of(self, printed: "PrintedLine") -> bool:
        """Shapes, dtypes and brackets count only where both lines give them."""
        layouts = (
            (self.shapes, printed.shapes),
            (self.dtypes, printed.dtypes),
            (self.text.count("["), printed.text.count("[")),
        )
        return all(ours == theirs for ours, theirs in layouts if ours and theirs)

    def _is_special_in(self, printed: "PrintedLine") -> bool:
        """Says whether this is a `nan` or `inf` that the printed line holds.

        A lone `nan` or `inf` is said of a whole array, whatever else that holds.
        """
        if len(self.values) != 1 or "[" in self.text or not is_not_finite(self.values[0]):
            return False
        return any(_same_value(self.values[0], value) for value in printed.values)

    def _is_empty_like(self, printed: "PrintedLine") -> bool:
        """Says whether the printed line is empty in the same way as this one.

        A line such as `[]` has no values or words, and would match any line of plain text.
        """
        both_have_shapes = bool(self.shapes and printed.shapes)
        return both_have_shapes or self.text.replace(" ", "") in printed.text.replace(" ", "")


def is_shown(text: str, output: Sequence[str]) -> bool:
    """Says whether the streams of `output` have every line of `text`, each stream in order."""
    unread = [printed_lines(stream) for stream in output]
    for wanted in printed_lines(text):
        for lines in unread:
            matches = (index for index, line in enumerate(lines) if wanted.is_shown_by(line))
            first_match = next(matches, None)
            if first_match is not None:
                del lines[: first_match + 1]
                break
        else:
            return False
    return True


def printed_lines(output: str) -> list[PrintedLine]:
    """Takes an output apart. Blank lines are dropped."""
    texts = with_arrays_joined(without_colour(output).splitlines())
    return [PrintedLine.of(text) for text in texts if text.strip()]


def with_arrays_joined(lines: list[str]) -> Iterator[str]:
    """Yields the lines, with those of one array as one. A bracket that never closes joins none."""
    depth_changes = [_depth_change(line) for line in lines]
    start = 0
    while start < len(lines):
        end = start + 1
        depth = 0
        for index in range(start, min(len(lines), start + _MOST_LINES_OF_ONE_ARRAY)):
            depth += depth_changes[index]
            # TensorFlow breaks the line between "numpy=" and a long array.
            if depth <= 0 and not lines[index].rstrip().endswith("numpy="):
                end = index + 1
                break
        yield "\n".join(lines[start:end])
        start = end


def cut_after_values(text: str) -> list[str]:
    """Cuts a line into pieces that each have one array or lone value, and the words before it.

    A piece ends once it has a value and no bracket is open, or else at the next word.
    """
    cuts = [0]
    depth = 0
    position = 0
    has_value = False
    for token in [*_TOKEN.finditer(text), None]:
        next_token_at = token.start() if token else len(text)
        for index in range(position, next_token_at):  # The punctuation between two tokens.
            depth = max(0, depth + _depth_change(text[index]))
            if has_value and not depth:
                cuts.append(index + 1 if text[index] in _CLOSING else index)
                has_value = False
        if token is None:
            break
        if has_value and token["word"]:
            cuts.append(token.start())
            has_value = False
        if any(token[kind] is not None for kind in _KINDS_OF_VALUE):
            has_value = True
        position = token.end()
    pieces = [text[start:end] for start, end in pairwise([*cuts, len(text)])]
    return [piece for piece in pieces if piece.strip()]


def same_values(wanted: Sequence[Value], printed: Sequence[Value]) -> bool:
    """Says whether each printed value is the wanted one, to the digits with which that is given."""
    return len(wanted) == len(printed) and all(map(_same_value, wanted, printed))


def is_not_finite(value: Value) -> bool:
    return isinstance(value, Number) and not math.isfinite(value.value)


def _depth_change(text: str) -> int:
    return sum(map(text.count, _OPENING)) - sum(map(text.count, _CLOSING))


def _same_value(wanted: Value, printed: Value) -> bool:
    if isinstance(wanted, str) or isinstance(printed, str):
        return wanted == printed
    if wanted.imaginary != printed.imaginary:
        return False
    ours, theirs = wanted.value, printed.value
    if not (math.isfinite(ours) and math.isfinite(theirs)):
        return str(ours) == str(theirs)  # As numbers, two NaNs would not be equal.
    if ours == theirs == 0:
        # A plain 0 says nothing of the sign. 0.0 and -0.0 do, and some bugs are about just that.
        have_same_sign = math.copysign(1, ours) == math.copysign(1, theirs)
        return have_same_sign or "0" in (wanted.text, printed.text)
    if ours.is_integer() and "e" not in wanted.text:  # It may have more digits than a float holds.
        return Decimal(wanted.text) == Decimal(printed.text)
    return abs(ours - theirs) <= _tolerance(wanted, printed)


def _tolerance(wanted: Number, printed: Number) -> float:
    """Returns how far `printed` may be from `wanted`: half a unit of its last digit, or noise."""
    if wanted.digits < _FEWEST_DIGITS_OF_A_ROUNDED_NUMBER:
        return 0.0  # NumPy prints a number as short as 0.5 only if it is exact.
    last_place = float(Decimal(1).scaleb(int(Decimal(wanted.text).as_tuple().exponent)))
    rounding = 0.51 * last_place
    # The last bits of a long result vary between builds. They do not turn 0.99999994 into 1.
    if min(wanted.digits, printed.digits) < _FEWEST_DIGITS_WITH_NOISE:
        return rounding
    is_float32 = wanted.digits <= _MOST_DIGITS_OF_A_FLOAT32
    noise = _NOISE_OF_FLOAT32 if is_float32 else _NOISE_OF_FLOAT64
    return max(rounding, noise * abs(wanted.value))
