"""Finds the versions that a report is about: TensorFlow's, Python's and those of a few packages."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace
from packaging.version import Version

from runner.catalog.packages import NAMES_IN_REPORTS
from runner.intake.candidates import Setup
from runner.intake.logs import LOGGED, LONGEST_LINE

_TENSORFLOW, _PYTHON, _KERAS = "tensorflow", "python", "keras"
_MOST_CHARACTERS = 100_000
"""Of the lines that hold a number like a version, so much is read. No post on GitHub is that long."""
_MOST_OTHERS = 3

_PRODUCTS = {
    **{spelling: name for name, spellings in NAMES_IN_REPORTS.items() for spelling in spellings},
    **dict.fromkeys(("tensorflow", "tf"), _TENSORFLOW),
    **{
        name: name
        for name in (_PYTHON, "cuda", "cudnn", "bazel", "gcc", "ubuntu", "jax", "torch", "pytorch")
    },
}
_NAME = re.compile(
    rf"(?<![\w/.\\-])(?P<name>{'|'.join(sorted(_PRODUCTS, key=len, reverse=True))})"
    r"(?P<build>(?:[-_](?:gpu|cpu|macos|nightly|intel))*)(?:\[[\w-]+\])?(?![a-z]|[-_][a-z])"
    r"(?P<field>[ .]?(?:versions?\b|__version__|version\.VERSION|library\b|installation\b)(?: ?\([^()\d]*\))?)?",
    re.I,
)
_NUMBER = re.compile(
    r"(?<![\d.])(?P<nightly>nightly[ =(_-]{0,3})?(?P<version>\d{1,2}\.\d{1,2}(?:\.\d{1,2})?)"
    r"(?!\d|\.\d| ?[x%s]\b|\.dist|\.egg)(?:[-.]?(?P<preview>dev|rc))?"
)
_JOINING = frozenset(("", "v", "r", "version", "is", "and", "or", "vs", "to"))
_PUNCTUATION = " `*:=()|,/&.-"
_PREPOSITIONS = ("in", "on", "with", "to", "since", "from", "than", "under", "until")
_GIT_DESCRIPTION = re.compile(r"v(\d+\.\d+\.\d+)(?:-\w{1,8})?-(\d+)-g[0-9a-f]+")
_NEXT_FIELD = re.compile(r"\s*+(?:#|[-*•] |\*\*)|.*\bversion\b.*:", re.I)
_TEMPLATE = ("python -c", "tf_env_collect", "obtain the TensorFlow version")
_WORKED_BEFORE = re.compile(
    r"(?<!n't )(?<!not )(?<!longer )(?<!stopped )(?<!stops )"
    r"\b(?:works?|worked|working|fine|ok|fixed|from|than|compared (?:to|with)|(?:downgrad|revert|roll)\w*|faster)\b"
    r"(?: (?!but|and)\w+){0,3} \(?v?$",
    re.I,
)
_NAMED_BESIDE = re.compile(r"\b[a-z][\w-]*+[ =]{1,2}v?\d[\d.]*+ (?:and|with) $", re.I)
"""What is said of the first in "works with Keras 2.15 and TensorFlow 2.15" holds for the second."""
_WORKED_AFTER = re.compile(
    r"[ ,)]{1,3}(?:(?:it|this|everything|all|the same code|still) ){0,2}(?:work(?:s|ed)\b|(?:is|was) (?:fine|ok))",
    re.I,
)
_DAY = re.compile(r"(?:^|dev)(20[12]\d)-?([01]\d)-?([0-3]\d)", re.M)
_UNMATCHED = {
    # The form's "Source" field is no sign: many who installed with pip choose it.
    "a build from source": r"\bbazel build\b|\bi (?:\w+ )?(?:buil[dt]|compiled)\b.{0,60}from source",
    "a debug build": r"\b(?:debug|dbg)[ -]build|--config[= ](?:dbg|[amt]san)\b|(?:-c|--compilation_mode)[= ]dbg\b"
    r"|\b(?:address|memory|thread|undefinedbehaviou?r)sanitizer\b|\b(?:asan|ubsan)\b",
    # Whether a write out of bounds ends the process depends on what lies there.
    "a different memory layout": r"\b(?:free|malloc|realloc|munmap_chunk|malloc_consolidate)\(\): "
    r"|double free or corruption|corrupted (?:size vs|double-linked)|\bheap[ -](?:buffer[ -])?(?:overflow|corruption)",
    "what an earlier run left": r"\b(?:second|2nd|next|subsequent) (?:run|execution|launch|time)\b"
    r"|\b(?:re-?run|run) (?:\w+ ){0,2}again\b",
}


class _Mention(Struct, frozen=True):
    product: str
    """Empty for a number that stands alone, as in "it broke in 2.9"."""
    version: str
    worked: bool
    place: tuple[bool, int]
    """The answer to a form's question sorts first, and then the earlier line."""


def setups_in(text: Sequence[str]) -> list[Setup]:
    """The likeliest set-up, and then one for each further version that the report does not say to have worked."""
    mentions = sorted(_mentions(text), key=lambda mention: (not mention.product, mention.place))
    named = {mention.product for mention in mentions}
    mentions = [
        replace(one, product=one.product or _product_of(one.version, named)) for one in mentions
    ]
    releases = [one for one in _failing(mentions, _TENSORFLOW) if one[0] in "12"]
    pythons = [
        one.version.split(".")[:2]
        for one in mentions
        if one.product == _PYTHON and one.version[0] == "3"
    ]
    versions = {
        name: [one for one in _failing(mentions, name) if "dev" not in one]
        for name in NAMES_IN_REPORTS
    }
    worked = (
        mention.version for mention in mentions if mention.worked and mention.product == _TENSORFLOW
    )
    whole = "\n".join(line[:LONGEST_LINE] for line in text).lower()
    first = Setup(
        release=releases[0] if releases else None,
        python=".".join(pythons[0]) if pythons else None,
        packages=tuple((name, found[0]) for name, found in versions.items() if found),
        worked_on=next(
            (one for one in worked if not (releases and releases[0].startswith(one))), None
        ),
        unmatched=tuple(name for name, sign in _UNMATCHED.items() if re.search(sign, whole)),
        written=max(_days(whole), default=None),
    )
    others = [
        replace(first, release=one, packages=()) for one in releases[1:] if one[0] == releases[0][0]
    ]
    others += [
        replace(first, release=None, packages=((_KERAS, one),)) for one in versions[_KERAS][1:]
    ]
    return [first, *others[:_MOST_OTHERS]]


def _failing(mentions: Sequence[_Mention], product: str) -> list[str]:
    """The likeliest first. Of several in one place that is the newest, since people name the old one to compare."""
    failing = [mention for mention in mentions if mention.product == product and not mention.worked]
    together = [mention.version for mention in failing if mention.place == failing[0].place]
    together.sort(
        key=lambda version: (not Version(version).is_prerelease, Version(version)), reverse=True
    )
    versions: list[str] = []
    for version in dict.fromkeys([*together, *(mention.version for mention in failing)]):
        if len(versions) <= _MOST_OTHERS and not any(
            f"{known}.".startswith(f"{version}.") for known in versions
        ):
            versions.append(version)
    return versions


def _product_of(version: str, named: set[str]) -> str:
    """A number that stands alone belongs to a product whose version the report gives elsewhere."""
    if version.startswith("2.") and _TENSORFLOW in named:
        return _TENSORFLOW
    return (
        _KERAS
        if version.startswith(("2.", "3.")) and _KERAS in named and _PYTHON not in named
        else ""
    )


def _mentions(text: Sequence[str]) -> Iterator[_Mention]:
    lines = [line[:LONGEST_LINE] for line in text if line.strip()]
    left = _MOST_CHARACTERS
    for index, (above, line) in enumerate(pairwise(["", *lines])):
        if (
            left <= 0
            or not _NUMBER.search(line)
            or LOGGED.match(line)
            or any(sign in line for sign in _TEMPLATE)
        ):
            continue
        question = _NAME.search(above)
        is_asked = question and question["field"] and not above[question.end() :].strip(" :*?`")
        asked = (
            _PRODUCTS[question["name"].lower()]
            if question and is_asked and not _NEXT_FIELD.match(line)
            else ""
        )
        left -= len(line)
        for name, following in pairwise([None, *_NAME.finditer(line), None]):
            yield from _numbers(
                line, name, following.start() if following else len(line), asked, index
            )


def _numbers(
    line: str, name: re.Match[str] | None, end: int, asked: str, index: int
) -> Iterator[_Mention]:
    """The versions from a name on. They are that product's as long as only joining words stand between.

    `asked` is the product whose version the line above asks for, as in a form.
    """
    product, position = (_PRODUCTS[name["name"].lower()], name.end()) if name else (asked, 0)
    is_answer = bool(product and product == asked) or bool(
        name and name["field"] and ":" in line[position:][:4]
    )
    is_nightly = bool(name and "nightly" in name["build"])
    if described := _GIT_DESCRIPTION.search(line, position, end):
        # `v1.12.1-55105-g...` names the last tag on the main branch, and no version.
        line = line.replace(
            described[0], (described[1] if len(described[2]) < 4 else "").rjust(len(described[0]))
        )
        product, is_answer = product or _TENSORFLOW, True
    worked = False
    for number in _NUMBER.finditer(line, position, end):
        between = line[position : number.start()]
        words = between.strip(_PUNCTUATION).lower().removesuffix(" v")
        is_listed = bool(product) and words in _JOINING
        # In "from 2.8 to 2.9", only the first is said to have worked.
        if words == "to" and worked:
            worked = False
        else:
            starts = [number.start(), name.start()] if name and is_listed else [number.start()]
            worked = (worked and is_listed) or _worked(line, starts, number.end())
        product = product if is_listed or is_answer else ""
        is_nightly = (
            (is_nightly and "," not in between)
            or bool(number["nightly"])
            or number["preview"] == "dev"
        )
        suffix = ".dev0" if is_nightly else "rc0" if number["preview"] else ""
        if product or words.rpartition(" ")[2] in _PREPOSITIONS:
            yield _Mention(product, number["version"] + suffix, worked, (not is_answer, index))
        position, is_nightly = number.end(), False


def _worked(line: str, starts: Sequence[int], end: int) -> bool:
    before = (_NAMED_BESIDE.sub("", line[max(0, start - 60) : start]) for start in starts)
    return any(map(_WORKED_BEFORE.search, before)) or bool(_WORKED_AFTER.match(line, end))


def _days(text: str) -> Iterator[float]:
    """The days of a log's lines and of a nightly build, which are all that a saved report has of its date."""
    for year, month, day in set(_DAY.findall(text)):
        with suppress(ValueError):
            yield datetime(int(year), int(month), int(day), tzinfo=UTC).timestamp()
