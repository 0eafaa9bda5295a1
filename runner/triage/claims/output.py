"""Claims about what a script prints: wrong values, and wrong text."""

import ast
from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec import Struct

from runner.domain.observation import Observation
from runner.domain.symptom import Symptom
from runner.judge.printed_values import (
    Number,
    PrintedLine,
    cut_after_values,
    is_not_finite,
    same_values,
)
from runner.system.syntax import parse_python
from runner.triage.claims import cues
from runner.triage.claims.account import LOG, TITLE, Account, Figure
from runner.triage.claims.base import Claim, Finding, Trial, as_shown, own_output, without_words

_MOST_LINES = 12
_MOST_VALUES = 400
_TELLING_DIGITS = 3

Place = tuple[tuple[str, ...], int, int]
"""A line's words, which of the lines with those words it is, and a position within it."""


class Printed(Struct, frozen=True):
    """An array or a lone value that a run printed. Its place finds its counterpart in another run."""

    place: Place
    figure: PrintedLine
    line: PrintedLine

    @property
    def label(self) -> str:
        return " ".join(self.figure.words or self.line.words)


class Output:
    """The values that one run printed."""

    def __init__(self, run: Observation) -> None:
        self.lines = own_output(run)
        found, count = [], Counter[tuple[str, ...]]()
        for line in self.lines:
            figures = [
                figure
                for figure in map(PrintedLine.of, cut_after_values(line.text))
                if _has_content(figure)
            ]
            found += [
                Printed((line.words, count[line.words], n), figure, line)
                for n, figure in enumerate(figures)
            ]
            count[line.words] += 1
        self.values = found[-_MOST_VALUES:]
        self._by_place = {one.place: one for one in self.values}
        self._labels = {word for one in self.values for word in one.label.split()}

    def counterpart(self, printed: Printed) -> Printed | None:
        return self._by_place.get(printed.place)

    def keeps(self, printed: Printed) -> bool:
        other = self.counterpart(printed)
        return other is not None and _equal(printed.figure, other.figure)

    def knows(self, words: Iterable[str]) -> bool:
        """Whether any of the words is among the labels that the run printed."""
        return not self._labels.isdisjoint(words)

    def is_meant(self, figure: Figure, printed: Printed) -> bool:
        """Whether the report's figure is this value, and does not bear the label of another."""
        if not _describes(figure, printed.figure):
            return False
        labels, own = self._labels & figure.words, set(printed.line.words)
        if figure.passage.is_output:
            return labels <= own
        named = {
            word
            for word in labels
            if not (cues.REFERENCE_LABEL.opens(word) or cues.GIVES.opens(word))
        }
        return not (figure.passage.is_wanted and named) or bool(named & own)

    def shows(self, figure: Figure) -> bool:
        return any(self.is_meant(figure, one) for one in self.values)


class WrongValues(Claim):
    """The run prints values that the report gives, in any form or place, as what happens."""

    def find(self, trial: Trial) -> Finding | None:
        if not self.is_about_output:
            return None
        reading = _Reading(self.account, self.program.script, trial)
        wrong = reading.wrong_values()
        if not wrong:
            return None
        entries = dict.fromkeys(reading.entry(one) for one in wrong)
        symptom = Symptom(shows=tuple(entries)[-_MOST_LINES:])
        return Finding(symptom=symptom, correct=reading.correct(), origin=reading.origin(wrong[-1]))


class _Reading:
    """Holds a report's figures against one run's values, and against the newest release that prints others."""

    def __init__(self, account: Account, script: str, trial: Trial) -> None:
        self._account = account
        self._prints_a_check = any(
            "print(" in line and cues.COMPARISON_CALL.within(line) for line in script.split("\n")
        )
        self._input_labels = _labels_of_inputs(script)
        self._literals = [
            PrintedLine.of(piece)
            for line in script.split("\n")[:2000]
            for piece in _code_pieces(line)
        ]
        self._figures = account.figures[-_MOST_VALUES:]
        figures = [one for one in self._figures if one.is_claimed or self._stands_out(one.shown)]
        self._said = [one for one in figures if not one.passage.is_wanted]
        self._wanted = [
            one for one in figures if one.passage.is_wanted and not self._only_names_an_input(one)
        ]
        self._own = Output(trial.seen)
        again = Output(trial.again) if trial.again else self._own
        self._varying = [one for one in self._own.values if not again.keeps(one)]
        self._steady = [
            one for one in self._own.values if one not in self._varying or _is_special(one, again)
        ]
        self._mentions = {one: found for one in self._steady if (found := self._mentions_of(one))}
        others = [Output(run) for run in (*trial.later, *trial.earlier) if run.ran_to_end]
        self._suspects = (
            self._mentioned_as_wrong(others)
            or self._unlike_the_wanted(others)
            or self._failed_checks()
        )
        self._other = next(
            (
                other
                for other in others
                if any(self._has_gone(one, other) for one in self._suspects)
            ),
            None,
        )
        self._changed = [
            one for one in self._suspects if self._other and self._has_gone(one, self._other)
        ]

    def wrong_values(self) -> list[Printed]:
        """Scripts print inputs and references beside the wrong value, so it is the one singled out, or that changes."""
        suspects = self._suspects
        if missing := self._missing():
            sizes = {len(one.figure.values) for one in self._varying}
            if any(len(one.shown.values) not in sizes for one in missing):
                return []
            # They were drawn by chance, so the bug can only be a value that changes, or that is wrong by itself.
            suspects = [
                one for one in suspects if one in self._changed or self._is_wrong_by_itself(one)
            ]
        singled_out = [one for one in suspects if self._is_singled_out(one)]
        if singled_out and not set(singled_out).intersection(self._changed):
            return singled_out
        return [
            one for one in suspects if one in self._changed or self._is_surely_wrong(one)
        ] or suspects

    def correct(self) -> Symptom | None:
        """What the other release prints, if every suspect is right there, and it has all that the report wants."""
        other = self._other
        if other is None or not all(other.shows(one) for one in self._wanted if self._is_owed(one)):
            return None
        new = [found for one in self._changed if (found := other.counterpart(one))]
        left = [one for one in self._suspects if one not in self._changed]
        if len(new) < len(self._changed) or not all(self._is_right(one, other) for one in new):
            return None
        right = [*new, *(one for one in self._steady if cues.REFERENCE_LABEL.within(one.label))]
        if not all(any(_equal(one.figure, value.figure) for value in right) for one in left):
            return None
        if not self._are_in_the_order_wanted(new, other):
            return None
        # A value that was right may have gone wrong.
        if any(
            not other.keeps(one) for one in self._mentions if self._is_called_right(one, self._own)
        ):
            return None
        return Symptom(
            shows=tuple(dict.fromkeys(as_shown(one.line, other.lines) for one in new))[
                -_MOST_LINES:
            ]
        )

    def entry(self, printed: Printed) -> str:
        """The line, or where the rest of it is left to chance, its label and its `nan` or `inf`."""
        special = next((value for value in printed.figure.values if is_not_finite(value)), None)
        if isinstance(special, Number) and any(one.line == printed.line for one in self._varying):
            return " ".join([*printed.figure.words[-1:], special.text])
        return as_shown(printed.line, self._own.lines)

    def origin(self, printed: Printed) -> str:
        figures = self._mentions.get(printed) or self._wanted
        return figures[0].passage.source if figures else TITLE

    def _mentions_of(self, printed: Printed) -> list[Figure]:
        said = [one for one in self._said if self._own.is_meant(one, printed)]
        title = self._account.title.lower()
        layouts = [*printed.figure.shapes] if "shape" in title else []
        layouts += printed.figure.dtypes if "type" in title else ()
        claimed = [one for one in self._said if one.is_claimed and not one.passage.is_output]
        return said or [
            one for one in claimed for text in layouts if _equal(one.shown, PrintedLine.of(text))
        ]

    def _mentioned_as_wrong(self, others: Sequence[Output]) -> list[Printed]:
        """The values that the report gives, less its references and the inputs that the script merely repeats."""
        mentioned = [one for one in self._mentions if not cues.REFERENCE_LABEL.within(one.label)]
        doubted = [one for one in mentioned if not self._is_called_right(one, self._own)]
        steady = [
            one
            for one in doubted
            if all(other.keeps(one) for other in others) and not self._is_singled_out(one)
        ]
        inputs = [one for one in steady if self._is_an_input(one)]
        return [one for one in doubted if one not in inputs or len(inputs) == len(self._own.values)]

    def _is_an_input(self, printed: Printed) -> bool:
        is_used = bool(printed.line.words) and printed.line.words in self._input_labels
        return is_used or cues.INPUT_LABEL.opens(printed.label) or self._is_literal(printed.figure)

    def _is_called_right(self, printed: Printed, output: Output) -> bool:
        """Where the report wants as many values as the run prints, they are read position by position."""
        unnamed = [one for one in self._wanted if one.is_claimed and not output.knows(one.words)]
        for block in (*_blocks(self._wanted), unnamed if len(unnamed) > 1 else []):
            if len(block) == len(output.values):
                return _describes(block[output.values.index(printed)], printed.figure, wholly=True)
        meant = (one for one in self._wanted if output.is_meant(one, printed))
        return any(_describes(one, printed.figure, wholly=True) for one in meant)

    def _is_singled_out(self, printed: Printed) -> bool:
        """Whether the report does more than paste it with the rest of the output."""
        figures = self._mentions.get(printed, [])
        return self._is_surely_wrong(printed) or any(
            one.passage.source != LOG or not one.passage.is_output for one in figures
        )

    def _is_surely_wrong(self, printed: Printed) -> bool:
        words = set(printed.figure.words)
        has_a_want = any(
            one.passage.is_output and words and words <= set(one.shown.words)
            for one in self._wanted
        )
        return has_a_want or any(map(is_not_finite, printed.figure.values))

    def _has_gone(self, printed: Printed, other: Output) -> bool:
        return not (
            other.keeps(printed) or (printed in self._varying and _is_special(printed, other))
        )

    def _unlike_the_wanted(self, others: Sequence[Output]) -> list[Printed]:
        """For a report that gives only the right values: those of the run that stand in their place."""
        owed = [one for one in self._wanted if self._is_owed(one) and not self._own.shows(one)]
        for other in others:
            pairs = ((one, other.counterpart(one)) for one in self._steady)
            if found := [
                one for one, new in pairs if new and any(other.is_meant(want, new) for want in owed)
            ]:
                return found
        only = self._steady if len(self._own.values) == 1 else []
        is_alike = any(
            len(want.shown.values) == len(one.figure.values) > 1 for want in owed for one in only
        )
        return only if is_alike else []

    def _failed_checks(self) -> list[Printed]:
        """For a report that gives no values: the script's own comparison, where the title says that it fails."""
        is_titled_so = cues.IS_WRONG.within(self._account.title) and not self._mentions
        return [one for one in self._steady if is_titled_so and self._is_a_check(one, "false")]

    def _is_wrong_by_itself(self, printed: Printed) -> bool:
        return self._is_a_check(printed, "false") or any(map(is_not_finite, printed.figure.values))

    def _is_a_check(self, printed: Printed, outcome: str) -> bool:
        is_one = cues.AGREEMENT_LABEL.within(printed.label) or (
            self._prints_a_check and not printed.label
        )
        return is_one and printed.figure.values == (outcome,)

    def _missing(self) -> list[Figure]:
        """The report's figures in whose place the run printed something else.

        A script's reference matches on any release, so one value that does not match speaks against all that do.
        """
        own = self._own
        pasted = [one for one in self._said if one.passage.is_output]
        is_pasted = any(map(own.shows, pasted))
        claimed = pasted if is_pasted else [one for one in self._said if one.is_claimed]
        missing = [one for one in claimed if not own.shows(one) and self._could_be_printed(one)]
        for block in _blocks(pasted):
            if len(block) == len(own.values):
                missing += [
                    one
                    for one, at in zip(block, own.values, strict=True)
                    if not _describes(one, at.figure)
                ]
        return missing

    def _could_be_printed(self, figure: Figure) -> bool:
        """Logs hold much that the script did not print, and prose speaks of single elements and of arguments."""
        value = figure.shown.values
        is_an_element = any(
            same_values(value, [part]) for one in self._own.values for part in one.figure.values
        )
        if not figure.passage.is_output:
            is_a_name = any(
                isinstance(one, str) and one not in ("true", "false", "none") for one in value
            )
            return not (is_an_element or is_a_name or self._is_literal(figure.shown))
        stands_alone = sum(one.passage.block == figure.passage.block for one in self._figures) == 1
        if cues.TIMING_LABEL.within(figure.passage.text) or (
            is_an_element and stands_alone and not figure.shown.words
        ):
            return False
        alike = [
            one.figure.values
            for one in self._own.values
            if len(one.figure.values) == len(figure.shown.values)
        ]
        label = PrintedLine.of(figure.passage.text).words
        is_foreign = figure.passage.source == LOG and label and not self._own.knows(label)
        return not is_foreign or len(set(alike)) < len(alike)

    def _is_owed(self, figure: Figure) -> bool:
        """Whether a wanted figure is one that the script has to print."""
        return figure.is_claimed and not cues.TIMING_LABEL.within(figure.passage.text)

    def _is_right(self, new: Printed, other: Output) -> bool:
        if self._is_called_right(new, other):
            return True
        if any(self._is_owed(one) and not self._own.shows(one) for one in self._wanted):
            return False
        if self._is_a_check(new, "true"):
            return True
        references = (one for one in self._steady if other.keeps(one) and self._is_a_reference(one))
        return any(_equal(one.figure, new.figure) for one in references)

    def _are_in_the_order_wanted(self, new: Sequence[Printed], other: Output) -> bool:
        unnamed = [one for one in self._wanted if not other.knows(one.words)]
        places = [
            next((n for n, want in enumerate(unnamed) if other.is_meant(want, one)), None)
            for one in new
        ]
        known = [place for place in places if place is not None]
        return known == sorted(known)

    def _only_names_an_input(self, figure: Figure) -> bool:
        """Whether a sentence on what is wanted speaks of an input, as "it should sort [3, 1, 2]" does."""
        words = figure.shown.words
        is_the_object = cues.WANT.within(" ".join(words[-3:])) or any(
            map(cues.GIVES.opens, words[-1:])
        )
        if (
            is_the_object
            or figure.passage.source == LOG
            or not PrintedLine.of(figure.passage.text).words
        ):
            return False
        given = (
            one.shown for one in self._figures if not (one.is_claimed or one.passage.is_wanted)
        )
        return self._is_literal(figure.shown) or any(
            _is_telling(one) and _equal(one, figure.shown) for one in given
        )

    def _is_a_reference(self, printed: Printed) -> bool:
        """A value that merely equals an input is not right for that."""
        if cues.REFERENCE_LABEL.within(printed.label):
            return True
        is_one_mode = cues.MODE_LABEL.within(printed.label)
        may_be_an_input = self._is_an_input(printed) or (self._input_labels and not is_one_mode)
        return not may_be_an_input and bool(self._account.says(cues.COMPARES))

    def _is_literal(self, figure: PrintedLine) -> bool:
        return _is_telling(figure) and any(
            same_values(one.values, figure.values) for one in self._literals
        )

    def _stands_out(self, figure: PrintedLine) -> bool:
        return _is_telling(figure) and not self._is_literal(figure)


class WrongText(Claim):
    """The run prints a line with no values, which the report quotes and which is not printed come what may."""

    def find(self, trial: Trial) -> Finding | None:
        if not self.is_about_output:
            return None
        own, again = _texts(trial.seen), _texts(trial.again or trial.seen)
        newest = next((_texts(run) for run in trial.later if run.ran_to_end), own)
        quoted = {
            text: passage
            for text in own
            if text in again and (passage := self.account.quotes(text))
        }
        wrong = [text for text in quoted if text not in newest] or [
            text
            for text, passage in quoted.items()
            if passage.is_output and (cues.IS_WRONG.within(text) or cues.FAILS.within(text))
        ]
        wrong = [text for text in wrong if not self.account.quotes(text, as_wanted=True)]
        if not wrong:
            return None
        new = tuple(text for text in newest if text not in own)
        is_right = len(new) == len(wrong) and all(
            self.account.quotes(text, as_wanted=True) for text in new
        )
        is_all = not any(
            one.passage.is_output and not one.passage.is_wanted for one in self.account.figures
        )
        correct = Symptom(shows=new) if is_right and is_all else None
        return Finding(
            symptom=Symptom(shows=tuple(wrong[-_MOST_LINES:])),
            correct=correct,
            origin=quoted[wrong[0]].source,
        )


def _describes(figure: Figure, printed: PrintedLine, *, wholly: bool = False) -> bool:
    """Prose may speak of an array by one value: that of all its elements or, unless `wholly`, a telling one of them."""
    shown = figure.shown
    if _equal(shown, printed):
        return True
    if (
        len(shown.values) != 1
        or "[" in shown.text
        or figure.passage.is_output
        or not printed.values
    ):
        return False
    matches = [same_values(shown.values, [value]) for value in printed.values]
    return all(matches) or (not wholly and _is_telling(shown) and any(matches))


def _equal(figure: PrintedLine, printed: PrintedLine) -> bool:
    return same_values(figure.values, printed.values) and without_words(figure).is_shown_by(printed)


def _is_telling(figure: PrintedLine) -> bool:
    """Whether it is unlikely to stand in a report and in an output by chance."""
    numbers = [value for value in figure.values if isinstance(value, Number)]
    return len(figure.values) > 1 or any(
        is_not_finite(one) or one.digits >= _TELLING_DIGITS for one in numbers
    )


def _is_special(printed: Printed, other: Output) -> bool:
    """Whether it holds a `nan` or an `inf` in both runs, whatever else it holds."""
    pair = printed, other.counterpart(printed)
    return all(one is not None and any(map(is_not_finite, one.figure.values)) for one in pair)


def _has_content(figure: PrintedLine) -> bool:
    return bool(figure.values or figure.shapes)


def _blocks(figures: Iterable[Figure]) -> list[list[Figure]]:
    """The figures of each block of pasted output."""
    blocks: dict[int, list[Figure]] = {}
    for figure in figures:
        if figure.passage.is_output and figure.passage.source == LOG:
            blocks.setdefault(figure.passage.block, []).append(figure)
    return list(blocks.values())


def _labels_of_inputs(script: str) -> set[tuple[str, ...]]:
    """The words of each print of a variable from which something else is computed. A comparison is no such use."""
    nodes = list(ast.walk(parse_python(script) or ast.Pass()))
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    labels: dict[str, tuple[str, ...]] = {}
    steps = [[node.left, node.right] for node in nodes if isinstance(node, ast.BinOp)]
    for call in calls:
        if getattr(call.func, "id", getattr(call.func, "attr", "")) != "print":
            steps.append(call.args)
        elif call.args:
            texts = (str(one.value) for one in call.args if isinstance(one, ast.Constant))
            name = ast.unparse(call.args[-1]).removesuffix(".tolist()").removesuffix(".numpy()")
            labels[name] = PrintedLine.of(" ".join(texts)).words
    used = (
        [one.id for one in step if isinstance(one, ast.Name) and one.id in labels] for step in steps
    )
    return {labels[names[0]] for names in used if len(names) == 1}


def _code_pieces(line: str) -> list[str]:
    """The values of a line of code, with each list apart from the call round it."""
    code = line.partition("#")[0][:1000]
    return cut_after_values(code.replace("(", " ").replace(")", " ")) + cut_after_values(code)


def _texts(run: Observation) -> list[str]:
    return list(
        dict.fromkeys(
            line.text for line in own_output(run) if not line.values and len(line.text) >= 4
        )
    )
