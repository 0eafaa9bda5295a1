"""Reads the search in a tracker's URL, such as `?q=is:open label:bug -author:someone`.

The API that lists issues takes only a few filters, so a `Search` checks the rest on each post. A
search that cannot be honoured is refused, since a wider one would sweep the wrong issues.
"""

import re
import shlex
from collections.abc import Iterator
from urllib.parse import parse_qsl, urlsplit

from msgspec import Struct

from runner.domain.errors import InputError
from runner.intake.github.answers import Post

_QUALIFIERS = ("label", "type", "author", "assignee", "milestone")
_KEYS_THAT_SELECT_NOTHING = ("page", "utf8", "sort", "direction")
_WORD = re.compile(r'(?:[^\s"]|"[^"]*"?)+')
"""A word of a search, which may have spaces inside quotes."""


class _Term(Struct, frozen=True):
    """One condition: an issue must have one of `values`, or any value if there are none."""

    qualifier: str
    values: tuple[str, ...]
    negated: bool = False

    @property
    def is_simple(self) -> bool:
        """Whether it can be put to the API, which takes one value and splits it at commas."""
        return len(self.values) == 1 and not self.negated and "," not in self.values[0]

    def admits(self, post: Post) -> bool:
        present = post.values_of(self.qualifier)
        if self.values:
            present &= {value.lower() for value in self.values}
        return bool(present) != self.negated


class Search(Struct, frozen=True):
    """The issues that a tracker's URL asks for."""

    state: str
    """Either "open" or "closed"."""
    terms: list[_Term]

    def server_filters(self, further_labels: list[str]) -> dict[str, str]:
        """Returns the parameters by which the API can narrow the list: labels, and a type."""
        filters = {}
        if labels := further_labels + self._simple_values("label"):
            filters["labels"] = ",".join(labels)
        if types := self._simple_values("type"):
            filters["type"] = types[-1]
        return filters

    def admits(self, post: Post) -> bool:
        """Says whether a post that the API listed meets the terms which it may not have checked."""
        unchecked = [
            term for term in self.terms if not (term.qualifier == "label" and term.is_simple)
        ]
        return all(term.admits(post) for term in unchecked)

    def _simple_values(self, qualifier: str) -> list[str]:
        return [
            term.values[0] for term in self.terms if term.qualifier == qualifier and term.is_simple
        ]


def parse_search(url: str) -> Search:
    """Reads the search in a URL. With none, it is for all open issues."""
    state = "open"
    terms = []
    for word in _words(url):
        negated = word.startswith("-")
        qualifier, _, value = word.removeprefix("-").partition(":")
        qualifier = qualifier.lower()
        values = _split_at_commas(value, url)
        if word == "AND" or qualifier == "sort" or word.lower() in ("is:issue", "type:issue"):
            continue
        if qualifier in ("is", "state") and value.lower() in ("open", "closed"):
            wants_open = (value.lower() == "open") != negated
            state = "open" if wants_open else "closed"
        elif qualifier in ("no", "has") and value in _QUALIFIERS:
            terms.append(_Term(value, (), negated=negated != (qualifier == "no")))
        elif qualifier in _QUALIFIERS and values and _is_literal(value):
            terms.append(_Term(qualifier, values, negated))
        else:
            known = ", ".join(f"{name}:" for name in _QUALIFIERS)
            hint = f"Only is:open, is:closed, no:, has: and {known} are understood."
            raise InputError(f"cannot search for '{word[:60]}'", where=url, hint=hint)
    return Search(state, terms)


def _is_literal(value: str) -> bool:
    """Says False for the values that GitHub gives a meaning, as in `type:pr` and `author:@me`."""
    return value not in ("pr", "*") and not value.startswith("@")


def _words(url: str) -> Iterator[str]:
    """Yields the words of a search. Quotes stay on, since a comma means "or" only outside them."""
    for key, value in parse_qsl(urlsplit(url).query):
        if key == "q":
            yield from _WORD.findall(value)
        elif key == "labels":
            yield from (f'label:"{label}"' for label in value.split(","))
        elif key not in _KEYS_THAT_SELECT_NOTHING:
            yield f"{key}:{value}"


def _split_at_commas(text: str, url: str) -> tuple[str, ...]:
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace = ","
    lexer.whitespace_split = True
    lexer.commenters = ""
    lexer.quotes = '"'
    try:
        return tuple(lexer)
    except ValueError as error:
        raise InputError("its search has a quote that is never closed", where=url) from error
