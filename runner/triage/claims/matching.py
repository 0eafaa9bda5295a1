"""`Matching` pairs the figures of a report with the values that one run printed.

A *figure* stands in the report, and a *value* was printed. A figure is either *said* to be what
happens, or *wanted* in its place. `wrong_values` draws its conclusions from these pairs.
"""

from collections import Counter
from collections.abc import Iterable

from runner.judge.printed_values import PrintedLine, same_values
from runner.triage.claims import cues
from runner.triage.claims.account import Account
from runner.triage.claims.base import Facts
from runner.triage.claims.figures import Figure
from runner.triage.claims.inputs import Inputs
from runner.triage.claims.output import (
    MOST_VALUES,
    Output,
    PrintedValue,
    are_equal,
    describes,
    is_telling,
)
from runner.triage.claims.passages import LOG
from runner.triage.claims.printing import is_a_timing

_CONSTANTS = ("true", "false", "none")
_CHANGES_IN_A_LOOP = 3
_WORDS_BEFORE_AN_OBJECT = 3
"""In "should be just 2", the word that wants something is at most this far from the value."""


class Matching:
    """What a report's figures say about each value of the run in which the bug is looked for."""

    def __init__(self, account: Account, script: str, facts: Facts) -> None:
        self.account = account
        self.inputs = Inputs(script)
        self._prints_a_comparison = any(
            "print(" in line and cues.COMPARISON_CALL.within(line) for line in script.split("\n")
        )

        self._figures = account.figures[-MOST_VALUES:]
        relevant = [figure for figure in self._figures if self._may_be_a_result(figure)]
        self._said = [figure for figure in relevant if not figure.passage.is_wanted]
        self.wanted = [
            figure
            for figure in relevant
            if figure.passage.is_wanted and not self._only_names_an_input(figure)
        ]
        self.owed = [figure for figure in self.wanted if _must_be_printed(figure)]
        """The wanted figures that a release without the bug has to print."""

        self.output = Output(facts.run)
        again = Output(facts.second_run) if facts.second_run else self.output
        self.varying = _varying(self.output, again)
        """The values that a second run does not repeat, or repeats only by chance."""
        self.steady = [
            value
            for value in self.output.values
            if value not in self.varying or again.keeps_nan_or_inf(value)
        ]
        """The values that could be a symptom. A random array is one if it always holds a `nan`."""
        self.mentions = {
            value: figures for value in self.steady if (figures := self._figures_that_give(value))
        }
        """The steady values that the report says it gets, each with the figures that say so."""

    def is_called_right(self, value: PrintedValue, output: Output) -> bool:
        """Says whether the report wants this value of that output, which may be another run's."""
        unlabelled = [
            figure
            for figure in self.wanted
            if figure.is_claimed and not output.has_label_among(figure.words)
        ]
        lists = _pasted_blocks(self.wanted)
        if len(unlabelled) > 1:
            lists.append(unlabelled)
        for figures in lists:
            # If the report wants as many values as the run prints, they are paired in order.
            if len(figures) == len(output.values):
                return describes(figures[output.values.index(value)], value.piece, wholly=True)
        return any(
            output.is_meant(figure, value) and describes(figure, value.piece, wholly=True)
            for figure in self.wanted
        )

    def is_singled_out(self, value: PrintedValue) -> bool:
        """Says whether the report does more than paste the value with the rest of the output."""
        if self.is_surely_wrong(value):
            return True
        return any(not _is_pasted(figure) for figure in self.mentions.get(value, []))

    def is_surely_wrong(self, value: PrintedValue) -> bool:
        """Says whether a suspect holds `nan` or `inf`, or the expected output has its label."""
        if value.has_nan_or_inf:
            return True
        label = set(value.piece.words)
        return bool(label) and any(
            figure.passage.is_output and label <= set(figure.shown.words) for figure in self.wanted
        )

    def is_own_check(self, value: PrintedValue, *, passes: bool) -> bool:
        """Says whether the value is the `True`, or the `False`, of the script's own comparison."""
        if value.piece.values != ("true" if passes else "false",):
            return False
        if value.label:
            return cues.AGREEMENT_LABEL.within(value.label)
        return self._prints_a_comparison

    def is_a_reference(self, value: PrintedValue) -> bool:
        """Says whether the script prints the value as the one that its result should equal."""
        if cues.REFERENCE_LABEL.within(value.label):
            return True
        # A result that merely equals an input is not right for that. So once a script is known to
        # print inputs, only a label such as "eager" clears a value of being one.
        if self.inputs.includes(value):
            return False
        if self.inputs.labels and not cues.MODE_LABEL.within(value.label):
            return False
        return bool(self.account.says(cues.COMPARES))

    def unmet_wants(self) -> list[Figure]:
        """Returns the owed figures that this run did not print."""
        return [figure for figure in self.owed if not self.output.shows(figure)]

    def is_contradicted(self) -> bool:
        """Says whether the run prints something else in the place of a value of the report.

        A figure with as many elements as a random value is taken to be that value.
        """
        random_sizes = {len(value.piece.values) for value in self.varying}
        sizes = [len(figure.shown.values) for figure in self.contradicted_figures()]
        return any(size not in random_sizes for size in sizes)

    def lacks_a_figure(self) -> bool:
        """Says whether a value of the report is nowhere in the output, under any label.

        That is more than `is_contradicted` asks, which a label that was edited later satisfies.
        """
        pieces = [value.piece for value in self.output.values]
        pieces += [PrintedLine.of(shape) for piece in pieces for shape in piece.shapes]
        random_sizes = {len(value.piece.values) for value in self.varying}
        for figure in self.contradicted_figures():
            is_printed = any(describes(figure, piece) for piece in pieces)
            if not (is_printed or len(figure.shown.values) in random_sizes):
                return True
        return False

    def is_pasted_whole(self) -> bool:
        """Says whether one block of the report's pasted output has all that the run printed."""
        values = self.output.values
        return bool(values) and any(
            all(any(describes(figure, value.piece) for figure in block) for value in values)
            for block in _pasted_blocks(self._said)
        )

    def contradicted_figures(self) -> list[Figure]:
        """Returns the figures of what happens in whose place the run printed something else."""
        output = self.output
        given_as_output = [figure for figure in self._said if figure.passage.is_output]
        # Output that is known to be this script's is better evidence than prose.
        if any(output.shows(figure) for figure in given_as_output):
            expected = given_as_output
        else:
            expected = [figure for figure in self._said if figure.is_claimed]
        contradicted = [
            figure
            for figure in expected
            if not output.shows(figure) and self._could_be_printed(figure)
        ]
        for block in _pasted_blocks(given_as_output):
            if len(block) == len(output.values):
                for figure, value in zip(block, output.values, strict=True):
                    if not describes(figure, value.piece):
                        contradicted.append(figure)
        return contradicted

    def _may_be_a_result(self, figure: Figure) -> bool:
        """Says whether a verb gives it as a result, or it is too exact to be anything else."""
        if figure.is_claimed:
            return True
        return is_telling(figure.shown) and not self.inputs.has_literal(figure.shown)

    def _only_names_an_input(self, figure: Figure) -> bool:
        """Says whether a wanted figure is an input, as in "it should sort the list [3, 1, 2]"."""
        words = figure.shown.words
        follows_a_want = cues.WANT.within(" ".join(words[-_WORDS_BEFORE_AN_OBJECT:]))
        follows_a_verb = bool(words) and cues.GIVES.opens(words[-1])
        is_in_prose = figure.passage.source != LOG and PrintedLine.of(figure.passage.text).words
        if follows_a_want or follows_a_verb or not is_in_prose:
            return False
        if self.inputs.has_literal(figure.shown):
            return True
        merely_named = [
            other.shown
            for other in self._figures
            if not other.is_claimed and not other.passage.is_wanted
        ]
        return any(is_telling(shown) and are_equal(shown, figure.shown) for shown in merely_named)

    def _figures_that_give(self, value: PrintedValue) -> list[Figure]:
        """Returns the said figures that are this value, or else its shape or type."""
        if figures := [figure for figure in self._said if self.output.is_meant(figure, value)]:
            return figures
        title = self.account.title.lower()
        layouts: list[str] = []
        if "shape" in title:
            layouts += value.piece.shapes
        if "type" in title:
            layouts += value.piece.dtypes
        return [
            figure
            for figure in self._said
            if figure.is_claimed
            and not figure.passage.is_output
            and any(are_equal(figure.shown, PrintedLine.of(layout)) for layout in layouts)
        ]

    def _could_be_printed(self, figure: Figure) -> bool:
        """Says whether a figure that the run did not print is one that it should have printed."""
        if figure.passage.is_output:
            return self._could_be_this_scripts_output(figure)
        # Prose also speaks of single elements, of names, and of arguments.
        values = figure.shown.values
        has_a_name = any(isinstance(value, str) and value not in _CONSTANTS for value in values)
        is_an_argument = self.inputs.has_literal(figure.shown)
        return not (self._is_an_element(figure) or has_a_name or is_an_argument)

    def _could_be_this_scripts_output(self, figure: Figure) -> bool:
        """Logs hold much that the script did not print: timings, excerpts, and others' lines."""
        passage = figure.passage
        if is_a_timing(passage.text):
            return False
        is_alone = sum(other.passage.block == passage.block for other in self._figures) == 1
        if is_alone and not figure.shown.words and self._is_an_element(figure):
            return False
        label = PrintedLine.of(passage.text).words
        if passage.source != LOG or not label or self.output.has_label_among(label):
            return True
        # The run never prints that label, though it may have been edited since the paste. That is
        # believed only if two values of this size are equal, as they are once a bug has gone.
        size = len(figure.shown.values)
        printed = [value.piece.values for value in self.output.values]
        of_that_size = [values for values in printed if len(values) == size]
        return len(set(of_that_size)) < len(of_that_size)

    def _is_an_element(self, figure: Figure) -> bool:
        """Says whether the figure is one element of anything that the run printed."""
        return any(
            same_values(figure.shown.values, [element])
            for value in self.output.values
            for element in value.piece.values
        )


def _varying(output: Output, again: Output) -> list[PrintedValue]:
    """Returns the values that vary. Of a line that is printed in a loop, some repeat by chance."""
    changed = [value for value in output.values if not again.keeps(value)]
    kinds_of_line = Counter(_kind_of(value) for value in changed)
    return [
        value
        for value in output.values
        if value in changed or kinds_of_line[_kind_of(value)] >= _CHANGES_IN_A_LOOP
    ]


def _kind_of(value: PrintedValue) -> tuple[object, ...]:
    return value.position.words, value.position.index_in_line, len(value.piece.values)


def _must_be_printed(figure: Figure) -> bool:
    return figure.is_claimed and not is_a_timing(figure.passage.text)


def _is_pasted(figure: Figure) -> bool:
    return figure.passage.is_output and figure.passage.source == LOG


def _pasted_blocks(figures: Iterable[Figure]) -> list[list[Figure]]:
    """Returns the figures of each block of pasted output."""
    blocks: dict[int, list[Figure]] = {}
    for figure in figures:
        if _is_pasted(figure):
            blocks.setdefault(figure.passage.block, []).append(figure)
    return list(blocks.values())
