"""Finds the arrays and lone values that a passage gives. Each is a `Figure`."""

import re
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace
from packaging.version import Version

from runner.domain.axes import version_of
from runner.judge.printed_values import PrintedLine, cut_after_values
from runner.triage.claims import cues
from runner.triage.claims.passages import Passage

_VALUE_IN_WORDS = re.compile(r"\b(?:(?P<singular>nan|inf)s|zero(?:e?s)?)\b", re.IGNORECASE)
# Such as "2.8 correctly gave [1 2]": a release, up to three words, a verb in the past, and all
# that follows up to a word such as "but".
_WHAT_A_RELEASE_GAVE = re.compile(
    rf"\b(?P<release>[12]\.\d\d?)(?:\.\d)?,?(?: [a-z]{{1,12}}){{0,3}} (?:{cues.GAVE.pattern})"
    rf".{{0,300}}?(?={cues.CONTRAST.pattern}|$)",
    re.IGNORECASE,
)


class Figure(Struct, frozen=True):
    """An array or a lone value that the report gives."""

    shown: PrintedLine
    """The value, with the words between it and the one before."""
    words: frozenset[str]
    """All the words that may say which value it is."""
    passage: Passage
    is_claimed: bool
    """Whether the script is said to give it, or to owe it. Others may be sizes or arguments."""


def figures_in(passage: Passage, reported_release: str | None) -> list[Figure]:
    """Returns a passage's figures, less those that are said of releases before the reporter's."""
    passage = _without_the_past(passage, reported_release)
    text = passage.text if passage.is_output else _with_values_as_printed(passage.text)
    figures = []
    # The clause "not 4" of "it gives 3, not 4" has no verb of its own.
    is_claimed = text.startswith("not ")
    for index, (piece, following) in enumerate(pairwise([*cut_after_values(text), ""])):
        shown = PrintedLine.of(piece)
        if not shown.values:
            continue
        # With no verb of its own, a value goes on from the one before, as in "should be 1 and 2".
        verb = _last_word_but_fillers(shown)
        if verb not in ("", "and"):
            is_claimed = cues.GIVES.opens(verb)
        if _counts_something(piece, following):
            is_claimed = False
        words = shown.words
        if index == 0 and not passage.is_output:
            words += passage.subject
        figures.append(Figure(shown, frozenset(words), passage, is_claimed or passage.is_output))
    return figures


def _without_the_past(passage: Passage, reported_release: str | None) -> Passage:
    """Cuts out what an earlier release gave. That may be right or wrong, and is not the bug."""
    reported = version_of(reported_release or "")
    if reported is None or passage.is_wanted or passage.is_output:
        return passage

    def unless_earlier(statement: re.Match[str]) -> str:
        is_earlier = Version(statement["release"]).release < reported.release[:2]
        return "" if is_earlier else statement[0]

    return replace(passage, text=_WHAT_A_RELEASE_GAVE.sub(unless_earlier, passage.text))


def _with_values_as_printed(prose: str) -> str:
    """Respells "NaNs" and "zeros" as values, and drops a full stop that would pass for a point."""
    return _VALUE_IN_WORDS.sub(lambda word: word["singular"] or "0", prose).rstrip(".")


def _last_word_but_fillers(shown: PrintedLine) -> str:
    for word in reversed(shown.words):
        if not cues.FILLER.opens(word):
            return word
    return ""


def _counts_something(piece: str, following: str) -> bool:
    """Says whether a noun follows a number, as in "it returns 3 rows". It is then no value."""
    is_before_a_word = piece[-1].isdigit() and following[1:4].isalpha()
    return is_before_a_word and not cues.CONJUNCTION.opens(following)
