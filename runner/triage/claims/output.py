"""Splits what a run printed into values, and compares them with the figures of a report.

- A `PrintedValue` is one array or lone value.
- An `Output` has all those of one run, and finds the counterpart of another run's value.
"""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from runner.domain.observation import Observation
from runner.judge.printed_values import (
    Number,
    PrintedLine,
    cut_after_values,
    is_not_finite,
    same_values,
)
from runner.triage.claims import cues
from runner.triage.claims.figures import Figure
from runner.triage.claims.printing import own_output

MOST_VALUES = 400
"""Only so many of the last values of a run, and of a report, are compared each with each."""
_TELLING_DIGITS = 3


class Position(NamedTuple):
    """Where a value stands in an output. It stays the same if lines with other words come or go."""

    words: tuple[str, ...]
    """The words of its line."""
    occurrence: int
    """How many earlier lines have the same words."""
    index_in_line: int


class PrintedValue(Struct, frozen=True):
    """An array or a lone value that a run printed."""

    position: Position
    piece: PrintedLine
    """The part of its line that holds it, with the words just before it."""
    line: PrintedLine

    @property
    def label(self) -> str:
        return " ".join(self.piece.words or self.line.words)

    @property
    def has_nan_or_inf(self) -> bool:
        return any(is_not_finite(value) for value in self.piece.values)


class Output:
    """The values that one run printed."""

    def __init__(self, run: Observation) -> None:
        self.lines = own_output(run)
        self.values = _values_in(self.lines)[-MOST_VALUES:]
        self._by_position = {value.position: value for value in self.values}
        self._label_words = {word for value in self.values for word in value.label.split()}

    def counterpart(self, value: PrintedValue) -> PrintedValue | None:
        """Returns what this run printed in the position of another run's value."""
        return self._by_position.get(value.position)

    def keeps(self, value: PrintedValue) -> bool:
        """Says whether this run printed the same in the position of another run's value."""
        counterpart = self.counterpart(value)
        return counterpart is not None and are_equal(value.piece, counterpart.piece)

    def keeps_nan_or_inf(self, value: PrintedValue) -> bool:
        """Says whether the value and its counterpart both hold a `nan` or an `inf`."""
        counterpart = self.counterpart(value)
        return value.has_nan_or_inf and counterpart is not None and counterpart.has_nan_or_inf

    def has_label_among(self, words: Iterable[str]) -> bool:
        """Says whether any of the words is in a label that the run printed."""
        return not self._label_words.isdisjoint(words)

    def is_meant(self, figure: Figure, value: PrintedValue) -> bool:
        """Says whether the report's figure is this value, and does not bear another's label."""
        if not describes(figure, value.piece):
            return False
        labels_of_the_figure = self._label_words & figure.words
        words_of_the_line = set(value.line.words)
        if figure.passage.is_output:
            return labels_of_the_figure <= words_of_the_line
        if not figure.passage.is_wanted:
            return True
        # In "the mean should be 2", "mean" says which value is wanted. "Expected" would not.
        names = {
            word
            for word in labels_of_the_figure
            if not cues.REFERENCE_LABEL.opens(word) and not cues.GIVES.opens(word)
        }
        return not names or bool(names & words_of_the_line)

    def shows(self, figure: Figure) -> bool:
        """Says whether the run printed a figure of the report."""
        return any(self.is_meant(figure, value) for value in self.values)


def describes(figure: Figure, printed: PrintedLine, *, wholly: bool = False) -> bool:
    """Says whether a figure of the report stands for what was printed.

    Prose may speak of an array by one value. That is the value of all its elements ("it is all
    zeros") or, unless `wholly`, a telling value of any one of them ("it holds nan").
    """
    shown = figure.shown
    if are_equal(shown, printed):
        return True
    is_a_lone_value = len(shown.values) == 1 and "[" not in shown.text
    if not is_a_lone_value or figure.passage.is_output or not printed.values:
        return False
    matches = [same_values(shown.values, [element]) for element in printed.values]
    if all(matches):
        return True
    return not wholly and is_telling(shown) and any(matches)


def are_equal(expected: PrintedLine, printed: PrintedLine) -> bool:
    """Compares values, shapes and dtypes, but not words. `expected` may have been rounded."""
    if not same_values(expected.values, printed.values):
        return False
    return replace(expected, words=()).is_shown_by(printed)


def is_telling(piece: PrintedLine) -> bool:
    """Says whether it is unlikely to stand in both a report and an output by chance."""
    if len(piece.values) > 1:
        return True
    numbers = [value for value in piece.values if isinstance(value, Number)]
    return any(is_not_finite(number) or number.digits >= _TELLING_DIGITS for number in numbers)


def _values_in(lines: Iterable[PrintedLine]) -> list[PrintedValue]:
    values = []
    occurrences = Counter[tuple[str, ...]]()
    for line in lines:
        pieces = [PrintedLine.of(text) for text in cut_after_values(line.text)]
        with_content = [piece for piece in pieces if piece.values or piece.shapes]
        for index, piece in enumerate(with_content):
            position = Position(line.words, occurrences[line.words], index)
            values.append(PrintedValue(position, piece, line))
        occurrences[line.words] += 1
    return values
