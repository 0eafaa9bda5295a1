"""Small pieces of English that every report uses: lists, counts, sentences and quoted errors."""

import re
from collections.abc import Iterable, Sequence

from runner.domain.result import Result
from runner.judge import signatures

_LONGEST_QUOTE = 600
_PROPER_NAMES = ("Keras", "Python")
_VERSION = re.compile(r"(?P<product>TensorFlow |TF )?(?P<version>\d+\.\d+(?:\.?\w)*)")
"""A version such as "2.15", "2.15.1" or "2.16.0rc0", with TensorFlow's name if that precedes it."""


def listing(items: Sequence[str], conjunction: str = "and") -> str:
    """Returns "a", "a and b" or "a, b and c". There must be at least one item."""
    if len(items) == 1:
        return items[0]
    return f"{', '.join(items[:-1])} {conjunction} {items[-1]}"


def counted(number: int, noun: str) -> str:
    """Returns "1 cell" or "2 cells"."""
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"


def capitalised(text: str) -> str:
    """Returns the text with a capital first letter, and the rest as it is."""
    return text[:1].upper() + text[1:]


def lowered(text: str) -> str:
    """Returns one of our sentences with a small first letter, so that it can go on from another.

    A name such as XLA, TypeError or Keras keeps its capital.
    """
    first_word = text.partition(" ")[0]
    has_inner_capital = first_word[1:] != first_word[1:].lower()
    if has_inner_capital or first_word in _PROPER_NAMES:
        return text
    return text[:1].lower() + text[1:]


def sentence(clauses: Iterable[str]) -> str:
    """Joins clauses with semicolons, and adds a capital and a full stop. No clauses give ""."""
    text = "; ".join(clauses)
    if text and not text.endswith(("…", ".", "?", "!")):
        text += "."
    return capitalised(text)


def shortened(text: str, length: int) -> str:
    """Returns the text as one line of at most `length` characters. A long one loses its end."""
    line = " ".join(text.split())
    return line if len(line) <= length else f"{line[: length - 1]}…"


def quoted(text: str) -> str:
    """Returns the text as one line with no final full stop, to stand inside a sentence.

    A long one loses its middle, since an error tends to give its advice last.
    """
    line = " ".join(text.split())
    if len(line) > _LONGEST_QUOTE:
        half = _LONGEST_QUOTE // 2
        opening = line[:half].rsplit(" ", 1)[0]
        ending = line[-half:].split(" ", 1)[-1]
        line = f"{opening} … {ending}"
    ends_in_an_ellipsis = line.endswith("..")
    return line if ends_in_an_ellipsis else line.removesuffix(".")


def failure_of(result: Result) -> str:
    """Returns how a result failed, in the error's own words, or "" if its script ended well."""
    words = signatures.quote(result.observation) if result.observation else ""
    return quoted(words or signatures.failure_signature(result))


def for_any_release(result: Result) -> str:
    """Returns a result's reason with "this release" in place of its own version.

    So twenty releases that have no wheel share one line of a report.
    """

    def generalise(match: re.Match[str]) -> str:
        version = match["version"]
        # A bare "2.15" may be another package's version, so a minor needs TensorFlow's name.
        is_own_minor = match["product"] and result.tensorflow.startswith(f"{version}.")
        if version != result.tensorflow and not is_own_minor:
            return match[0]
        return "this release" if match.start() else "This release"

    return _VERSION.sub(generalise, result.reason)
