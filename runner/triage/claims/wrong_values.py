"""`WrongValues`: the run prints values that the report gives as what happens.

A report pastes inputs and references beside the wrong value, so a match alone proves little. The
claim takes three steps:

1. It lists the *suspects*: the values of the run that the report may be complaining of.
2. It narrows them to the wrong ones, with the help of a release on which some of them change.
3. It takes that release's values as `correct` only if nothing in the report is left unanswered.
"""

from collections.abc import Iterable, Sequence

from runner.domain.symptom import Symptom
from runner.judge.printed_values import Number, is_not_finite
from runner.triage.claims import cues
from runner.triage.claims.base import Claim, Criteria, Facts
from runner.triage.claims.matching import Matching
from runner.triage.claims.output import Output, PrintedValue, are_equal
from runner.triage.claims.passages import TITLE
from runner.triage.claims.printing import MOST_LINES_IN_A_SYMPTOM, as_shown


class WrongValues(Claim):
    """The run prints values that the report gives, in any form or place, as what happens."""

    def find(self, facts: Facts) -> Criteria | None:
        if not self.is_about_output():
            return None
        matching = Matching(self.account, self.program.script, facts)
        others = [Output(run) for run in (*facts.later, *facts.earlier) if run.ran_to_end]
        suspects = (
            _given_as_what_happens(matching, others)
            or _in_the_place_of_wanted_values(matching, others)
            or _failed_checks(matching)
        )
        contrast, changed = _first_change(matching, suspects, others)
        wrong = _narrowed(matching, suspects, changed)
        if not wrong:
            return None
        figures = matching.mentions.get(wrong[-1]) or matching.wanted
        return Criteria(
            symptom=_showing(_entry_for(matching, value) for value in wrong),
            correct=_correct(matching, suspects, changed, contrast) if contrast else None,
            origin=figures[0].passage.source if figures else TITLE,
        )


def _given_as_what_happens(matching: Matching, others: Sequence[Output]) -> list[PrintedValue]:
    """Returns the values that the report gives, less references, right values and inputs."""
    output = matching.output
    doubted = [
        value
        for value in matching.mentions
        if not cues.REFERENCE_LABEL.within(value.label)
        and not matching.is_called_right(value, output)
    ]
    # A value that looks like an input is still a suspect if it changes, or is pointed at.
    inputs = [
        value
        for value in doubted
        if all(other.keeps(value) for other in others)
        and not matching.is_singled_out(value)
        and matching.inputs.includes(value)
    ]
    if len(inputs) == len(output.values):
        return doubted  # The script prints nothing else, so the bug may be that it changes nothing.
    return [value for value in doubted if value not in inputs]


def _in_the_place_of_wanted_values(
    matching: Matching, others: Sequence[Output]
) -> list[PrintedValue]:
    """Returns the suspects of a report that gives only the right values."""
    unmet = matching.unmet_wants()
    for other in others:
        suspects = []
        for value in matching.steady:
            counterpart = other.counterpart(value)
            if counterpart and any(other.is_meant(figure, counterpart) for figure in unmet):
                suspects.append(value)
        if suspects:
            return suspects
    # No release prints what is wanted. A run's only array can still be told by its size.
    if len(matching.output.values) != 1 or not matching.steady:
        return []
    (value,) = matching.steady
    size = len(value.piece.values)
    has_a_wanted_size = any(len(figure.shown.values) == size for figure in unmet)
    return [value] if size > 1 and has_a_wanted_size else []


def _failed_checks(matching: Matching) -> list[PrintedValue]:
    """Returns the suspects of a report with no values: each `False` of the script's own checks."""
    if matching.mentions or not cues.IS_WRONG.within(matching.account.title):
        return []
    return [value for value in matching.steady if matching.is_own_check(value, passes=False)]


def _first_change(
    matching: Matching, suspects: Sequence[PrintedValue], others: Sequence[Output]
) -> tuple[Output | None, list[PrintedValue]]:
    """Returns the first other output from which any suspects have gone, and those suspects."""

    def is_still_in(other: Output, value: PrintedValue) -> bool:
        return other.keeps(value) or (value in matching.varying and other.keeps_nan_or_inf(value))

    for other in others:
        if changed := [value for value in suspects if not is_still_in(other, value)]:
            return other, changed
    return None, []


def _narrowed(
    matching: Matching, suspects: list[PrintedValue], changed: Sequence[PrintedValue]
) -> list[PrintedValue]:
    """Returns those of the suspects that the report complains of.

    A suspect is a printed value that matches a *figure*, which is a value that the report quotes.
    The answer is empty if the run contradicts the report. It is all the suspects if nothing sets
    some apart. `Matching` says what is singled out, and all that is surely wrong is among that.
    """
    if matching.is_contradicted():
        return []  # A script's reference matches on any release, so what does match proves nothing.
    if matching.contradicted_figures():
        # The script draws such values by chance. The bug can then only be a value that
        # changes, or that is wrong by itself.
        suspects = [
            value
            for value in suspects
            if value in changed
            or value.has_nan_or_inf
            or matching.is_own_check(value, passes=False)
        ]
    singled_out = [value for value in suspects if matching.is_singled_out(value)]
    if singled_out and set(singled_out).isdisjoint(changed):
        return singled_out  # What has changed is not what the report complains of.
    likeliest = [
        value
        for value in suspects
        if value in changed
        or matching.is_surely_wrong(value)
        or matching.is_own_check(value, passes=False)
    ]
    if likeliest:
        return likeliest
    return suspects if _is_all_that_it_prints(matching, suspects) else []


def _is_all_that_it_prints(matching: Matching, suspects: Sequence[PrintedValue]) -> bool:
    """Says whether the bug has to be among the suspects, since the run has no other result.

    Otherwise they may be anything that was pasted with the output, such as a count of GPUs.
    """
    for value in matching.output.values:
        is_explained = (
            value in suspects
            or matching.inputs.includes(value)
            or matching.is_called_right(value, matching.output)
            or cues.REFERENCE_LABEL.within(value.label)
        )
        if not is_explained:
            return False
    return True


def _entry_for(matching: Matching, value: PrintedValue) -> str:
    """Returns the value's line, or only its label and `nan` if the rest of the line is random."""
    if any(varying.line == value.line for varying in matching.varying):
        for element in value.piece.values:
            if isinstance(element, Number) and is_not_finite(element):
                return " ".join([*value.piece.words[-1:], element.text])
    return as_shown(value.line, matching.output.lines)


def _correct(
    matching: Matching,
    suspects: Sequence[PrintedValue],
    changed: Sequence[PrintedValue],
    other: Output,
) -> Symptom | None:
    """Returns what the other release prints in the place of `changed`, if all is right there.

    With no `correct` the answer can be "changed" but never "fixed", so any doubt returns None.
    """
    if not all(other.shows(figure) for figure in matching.owed):
        return None
    new_values = []
    for value in changed:
        counterpart = other.counterpart(value)
        if counterpart is None or not _is_right(matching, counterpart, other):
            return None
        new_values.append(counterpart)
    unchanged = [value for value in suspects if value not in changed]
    if not matching.mentions:
        unchanged += _unexplained_beside(changed, matching, other)
    if not _were_right_all_along(matching, unchanged, new_values):
        return None
    if not _are_in_the_order_wanted(matching, new_values, other):
        return None
    for value in matching.mentions:
        if matching.is_called_right(value, matching.output) and not other.keeps(value):
            return None  # A value that was right has gone wrong.
    return _showing(as_shown(value.line, other.lines) for value in new_values)


def _unexplained_beside(
    changed: Sequence[PrintedValue], matching: Matching, other: Output
) -> list[PrintedValue]:
    """Returns the results of the same size that stay as they were.

    A report that gives only the right value may want it of each of them.
    """
    sizes = {len(value.piece.values) for value in changed}
    return [
        value
        for value in matching.steady
        if value not in changed
        and len(value.piece.values) in sizes
        and not matching.inputs.includes(value)
        and not matching.is_called_right(value, other)
    ]


def values_still_wrong(matching: Matching, later: Output, *, is_own_check: bool) -> bool:
    """Says whether a release that has lost a reported error still prints what was complained of.

    `is_own_check` is for an error that the script raised itself, about the values that it printed.
    """
    shown = [
        value
        for value in matching.mentions
        if not matching.inputs.includes(value)
        and not cues.REFERENCE_LABEL.within(value.label)
        and not matching.is_called_right(value, matching.output)
    ]
    if is_own_check and shown and all(later.keeps(value) for value in shown):
        return True
    return any(later.keeps(value) and matching.is_surely_wrong(value) for value in shown)


def _is_right(matching: Matching, new: PrintedValue, other: Output) -> bool:
    """Says whether the other release's value is wanted, passes a check, or equals a reference."""
    if matching.is_called_right(new, other):
        return True
    if matching.unmet_wants():
        return False  # The report says what it wants, so nothing else will do.
    if matching.is_own_check(new, passes=True):
        return True
    return any(
        other.keeps(value) and matching.is_a_reference(value) and are_equal(value.piece, new.piece)
        for value in matching.steady
    )


def _were_right_all_along(
    matching: Matching, unchanged: Sequence[PrintedValue], new_values: Sequence[PrintedValue]
) -> bool:
    """Says whether each suspect that stayed equals a right value. Otherwise it may be a bug too."""
    references = [value for value in matching.steady if cues.REFERENCE_LABEL.within(value.label)]
    right_values = [*new_values, *references]
    return all(
        any(are_equal(value.piece, right.piece) for right in right_values) for value in unchanged
    )


def _are_in_the_order_wanted(
    matching: Matching, new_values: Sequence[PrintedValue], other: Output
) -> bool:
    """Says whether the values come in the report's order. With no labels, nothing else tells."""
    unlabelled = [figure for figure in matching.wanted if not other.has_label_among(figure.words)]
    order = []
    for value in new_values:
        for index, figure in enumerate(unlabelled):
            if other.is_meant(figure, value):
                order.append(index)
                break
    return order == sorted(order)


def _showing(entries: Iterable[str]) -> Symptom:
    return Symptom(shows=tuple(dict.fromkeys(entries))[-MOST_LINES_IN_A_SYMPTOM:])
