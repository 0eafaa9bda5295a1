"""Finds each version number in a report's text, with its product and whether it is said to work.

A line is cut at the names of products. The numbers after a name are that product's for as long as
only joining words stand between them, as in "TensorFlow 2.8, 2.9 and nightly 2.10".
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct

from runner.catalog.packages import NAMES_IN_REPORTS
from runner.intake.logs import LOGGED, LONGEST_LINE

TENSORFLOW = "tensorflow"
PYTHON = "python"

_MOST_CHARACTERS = 100_000
"""So much is read of the lines that hold a version. No post on GitHub is that long."""

_BYSTANDERS = ("cuda", "cudnn", "bazel", "gcc", "ubuntu", "jax", "torch", "pytorch")
"""These are known only so that their versions are not taken for another product's."""
_PRODUCTS = {
    **{spelling: name for name, spellings in NAMES_IN_REPORTS.items() for spelling in spellings},
    "tensorflow": TENSORFLOW,
    "tf": TENSORFLOW,
    **{name: name for name in (PYTHON, *_BYSTANDERS)},
}
"""Each product by every way of spelling it."""
_LONGEST_SPELLING_FIRST = "|".join(sorted(_PRODUCTS, key=len, reverse=True))
_NAME = re.compile(
    rf"(?<![\w/.\\-])(?P<name>{_LONGEST_SPELLING_FIRST})"  # It is no part of a path or a word,
    r"(?P<build>(?:[-_](?:gpu|cpu|macos|nightly|intel))*)(?:\[[\w-]+\])?"
    r"(?![a-z]|[-_][a-z])"  # nor the start of another package's name.
    # A form goes on to ask for the version, as in "TensorFlow version (use command below)".
    r"(?P<field>[ .]?(?:versions?\b|__version__|version\.VERSION|library\b|installation\b)"
    r"(?: ?\([^()\d]*\))?)?",
    re.IGNORECASE,
)
_NUMBER = re.compile(
    r"(?<![\d.])(?P<nightly>nightly[ =(_-]{0,3})?(?P<version>\d{1,2}\.\d{1,2}(?:\.\d{1,2})?)"
    r"(?!\d|\.\d| ?[x%s]\b|\.dist|\.egg)"  # It is no longer number, no measurement and no folder.
    r"(?:[-.]?(?P<preview>dev|rc))?"
)
_JOINING = frozenset(("", "v", "r", "version", "is", "and", "or", "vs", "to"))
_PUNCTUATION = " `*:=()|,/&.-"
_PREPOSITIONS = ("in", "on", "with", "to", "since", "from", "than", "under", "until")
"""After one of these, a number with no product is still a version: "it broke in 2.9"."""
_GIT_DESCRIPTION = re.compile(r"v(?P<tag>\d+\.\d+\.\d+)(?:-\w{1,8})?-(?P<commits>\d+)-g[0-9a-f]+")
"""What `tf.version.GIT_VERSION` holds: the last tag, and the number of commits since."""
_NEXT_FIELD = re.compile(r"\s*+(?:#|[-*•] |\*\*)|.*\bversion\b.*:", re.IGNORECASE)
"""A line that asks a form's next question, and so does not answer the one above."""
_TEMPLATE = ("python -c", "tf_env_collect", "obtain the TensorFlow version")
"""Signs of the template's own instructions, which name versions too."""

_WORKED_BEFORE = re.compile(
    r"(?<!n't )(?<!not )(?<!longer )(?<!stopped )(?<!stops )"
    r"\b(?:works?|worked|working|fine|ok|fixed|from|than|compared (?:to|with)"
    r"|(?:downgrad|revert|roll)\w*|faster)\b"
    r"(?: (?!but|and)\w+){0,3} \(?v?$",
    re.IGNORECASE,
)
"""The end of a text such as "it works well in ", after which a version is the good one."""
_REACH_OF_WORKED_BEFORE = 60
_NAMED_BESIDE = re.compile(r"\b[a-z][\w-]*+[ =]{1,2}v?\d[\d.]*+ (?:and|with) $", re.IGNORECASE)
"""In "works with Keras 2.15 and TensorFlow 2.15", this skips the first to reach the verb."""
_WORKED_AFTER = re.compile(
    r"[ ,)]{1,3}(?:(?:it|this|everything|all|the same code|still) ){0,2}"
    r"(?:work(?:s|ed)\b|(?:is|was) (?:fine|ok))",
    re.IGNORECASE,
)


class Place(NamedTuple):
    """Where a version is named. The answer to a form sorts first, and then the earlier line."""

    is_in_passing: bool
    line: int


class Mention(Struct, frozen=True):
    """One version number in a report."""

    product: str
    """Empty for a number that stands alone, as in "it broke in 2.9"."""
    version: str
    worked: bool
    place: Place


class _Stretch(NamedTuple):
    """The part of a line from one product's name to the next, or before the first name."""

    line: str
    name: re.Match[str] | None
    end: int

    @property
    def start(self) -> int:
        return self.name.end() if self.name else 0


def mentions_in(text: Sequence[str]) -> Iterator[Mention]:
    """Yields the mentions in the order of the text."""
    lines = [line[:LONGEST_LINE] for line in text if line.strip()]
    characters_read = 0
    for index, (above, line) in enumerate(pairwise(["", *lines])):
        if not _NUMBER.search(line) or LOGGED.match(line):
            continue
        if any(sign in line for sign in _TEMPLATE):
            continue
        asked = _product_asked_for(above, line)
        for name, next_name in pairwise([None, *_NAME.finditer(line), None]):
            end = next_name.start() if next_name else len(line)
            yield from _mentions_in_stretch(_Stretch(line, name, end), asked, index)
        characters_read += len(line)
        if characters_read >= _MOST_CHARACTERS:
            return


def _product_asked_for(above: str, line: str) -> str:
    """Returns the product whose version the line above asks for, if `line` answers it."""
    name = _NAME.search(above)
    if not name or not name["field"]:
        return ""
    is_answered_there = bool(above[name.end() :].strip(" :*?`"))
    if is_answered_there or _NEXT_FIELD.match(line):
        return ""
    return _PRODUCTS[name["name"].lower()]


def _mentions_in_stretch(stretch: _Stretch, asked: str, line_index: int) -> Iterator[Mention]:
    """Yields the versions in a stretch. `asked` is the product that the line above asks for."""
    line, name, end = stretch
    product = _PRODUCTS[name["name"].lower()] if name else asked
    # In the answer to a form's question every number is the product's, whatever stands between.
    is_answer = (bool(asked) and product == asked) or _is_a_filled_field(stretch)
    if description := _GIT_DESCRIPTION.search(line, stretch.start, end):
        line = _with_tag_alone(line, description)
        product = product or TENSORFLOW
        is_answer = True

    position = stretch.start
    follows_nightly_name = bool(name and "nightly" in name["build"])
    worked = False
    for number in _NUMBER.finditer(line, position, end):
        between = line[position : number.start()]
        words = between.strip(_PUNCTUATION).lower().removesuffix(" v")
        is_listed = bool(product) and words in _JOINING
        if not (is_listed or is_answer):
            product = ""

        if worked and words == "to":
            worked = False  # In "from 2.8 to 2.9", only the first is said to have worked.
        elif not (worked and is_listed):  # Otherwise a list shares what is said of its first.
            worked = _is_said_to_work(line, number, name if is_listed else None)

        if product or words.rpartition(" ")[2] in _PREPOSITIONS:
            version = _version_of(number, follows_nightly_name and "," not in between)
            yield Mention(product, version, worked, Place(not is_answer, line_index))
        position = number.end()
        follows_nightly_name = False


def _is_a_filled_field(stretch: _Stretch) -> bool:
    """Says whether a stretch begins like "TensorFlow version: ", perhaps with some markup."""
    line, name, _ = stretch
    return bool(name and name["field"] and ":" in line[name.end() : name.end() + 4])


def _with_tag_alone(line: str, description: re.Match[str]) -> str:
    """Replaces a git description by its tag, padded so that positions in the line stay true."""
    # Thousands of commits after it, as in "v1.12.1-55105-g...", the tag is only the last one on
    # the main branch, and names no version.
    is_near_its_tag = len(description["commits"]) < 4
    tag = description["tag"] if is_near_its_tag else ""
    return line.replace(description[0], tag.rjust(len(description[0])))


def _version_of(number: re.Match[str], follows_nightly_name: bool) -> str:
    """Returns the version, which ends in ".dev0" for any nightly and "rc0" for any candidate."""
    if follows_nightly_name or number["nightly"] or number["preview"] == "dev":
        return f"{number['version']}.dev0"
    return f"{number['version']}rc0" if number["preview"] else number["version"]


def _is_said_to_work(line: str, number: re.Match[str], name: re.Match[str] | None) -> bool:
    """Says whether the words around a number, or before its product's name, call it good."""
    starts = [number.start(), name.start()] if name else [number.start()]
    for start in starts:
        before = line[max(0, start - _REACH_OF_WORKED_BEFORE) : start]
        if _WORKED_BEFORE.search(_NAMED_BESIDE.sub("", before)):
            return True
    return bool(_WORKED_AFTER.match(line, number.end()))
