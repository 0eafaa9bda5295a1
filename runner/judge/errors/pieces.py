"""Picks the few words of a message that are likely to read the same on other releases.

A line is cut wherever it has something that drifts, such as a shape, a name or a path, and at the
end of each clause. Of the pieces that are left, the first that is specific enough is taken.
"""

import re
from collections.abc import Iterable, Iterator

from runner.judge.errors.messages import LONGEST_LINE_READ

_CUT = "\0"
"""Marks a place at which something was taken out of a line."""
_SPECIFIC_WORDS = 3
_SPECIFIC_LENGTH = 18
_SHORTEST_PIECE = 4
_MOST_WORDS = 14

# What libraries put round any error: their own phrases, class names, and status codes.
_WRAPPERS = re.compile(
    r"""in\ (?:user|converted)\ code | Graph\ execution\ error | Detected\ at\ node.* | ^Node:.*
    | .*root\ error\(s\).* | Exception\ encountered\ when\ calling.*
    | Detected\ unsupported\ operations\ when\ trying\ to\ compile\ graph
    | Error\ in\ user-defined\ function\ passed\ to.*?iterator: | Internal\ error:
    | \b(?:(?:[A-Z_]\w{0,80})?(?:Error|Exception)|StopIteration|KeyboardInterrupt):
    | \b[A-Z_]{6,30}: | \b(?:Invalid\ argument|Not\ found|Failed\ precondition|Unimplemented):
    | <stack\ traces.*""",
    re.VERBOSE,
)
_DRIFTING_PHRASE = re.compile(
    r"""\{\{.*?\}\} | \[\[.*?\]\] | \[[^\[\]]*\] | \{[^{}]*\} | <[^<>\s][^<>]*>  # In brackets.
    | \w*\([^(){}]*[\d=][^(){}]*\)        # A shape, or a call with its arguments.
    | \bmodule\ '[\w.]+' | '\w*Tensor'    # Modules and tensor classes get renamed.
    | \(?\b(?:XLA_\w+|[CGT]PU)\b          # A device.
    | \.\.\. | …""",
    re.VERBOSE,
)
# A word that is a path, begins with a number, has a counter, or names a private module.
_DRIFTING_WORD = re.compile(
    r"[/\\\[\]{}]|^\W*\d|[_:=.(-]\d|\.v\d|\._|\.src\.|\.python\.|__inference|__wrapped"
)
_CLAUSE_END = re.compile(rf"(?<=\S)[.:;!?](?:\s|$)|\s[-:]\s|{_CUT}")
# A word that only led up to what was cut off behind it.
_FILLER = re.compile(r"a|an|and|at|but|for|from|got|in|is|of|on|the|to|with")


def stable_piece(lines: Iterable[str]) -> str | None:
    """Returns the first specific piece of an error's lines, or else the longest, if it has any."""
    longest = ""
    for line in lines:
        for piece in _pieces(line):
            if len(piece.split()) >= _SPECIFIC_WORDS and len(piece) >= _SPECIFIC_LENGTH:
                return piece
            longest = max(longest, piece, key=len)
    return longest if len(longest) >= _SHORTEST_PIECE else None


def _pieces(line: str) -> Iterator[str]:
    text = _WRAPPERS.sub(_CUT, line.strip()[:LONGEST_LINE_READ])
    text = _DRIFTING_PHRASE.sub(_CUT, text)
    words = text.replace(_CUT, f" {_CUT} ").split()
    text = " ".join(_CUT if _DRIFTING_WORD.search(word) else word for word in words)
    for clause in _CLAUSE_END.split(text):
        if clause.count("(") > clause.count(")"):  # The cut fell within a parenthesis.
            before, _, after = clause.rpartition("(")
            yield _trimmed(before)
            yield _trimmed(after)
        else:
            yield _trimmed(clause)


def _trimmed(clause: str) -> str:
    """Returns the start of a clause, without stray punctuation or a filler at its end."""
    words = clause.strip(" ,.:*").split()[:_MOST_WORDS]
    while words and (_FILLER.fullmatch(words[-1]) or _is_punctuation(words[-1])):
        words.pop()
    while words and _is_punctuation(words[0]):
        del words[0]
    return " ".join(words).rstrip(",")


def _is_punctuation(word: str) -> bool:
    return not any(letter.isalnum() for letter in word)
