"""Picks the piece of an error's text that names the bug and is likely to read the same in other releases."""

import re
from collections.abc import Iterable, Iterator

from runner.intake.logs import CLASS_NAME, LONGEST_LINE

_WRAPPERS = re.compile(
    rf"""in\ (?:user|converted)\ code | Graph\ execution\ error | Detected\ at\ node.* | ^Node:.* | .*root\ error\(s\).*
    | Exception\ encountered\ when\ calling.* | Detected\ unsupported\ operations\ when\ trying\ to\ compile\ graph
    | Error\ in\ user-defined\ function\ passed\ to.*?iterator: | Internal\ error: | \b(?:{CLASS_NAME}):
    | \b[A-Z_]{{6,30}}: | \b(?:Invalid\ argument|Not\ found|Failed\ precondition|Unimplemented): | <stack\ traces.*""",
    re.VERBOSE,
)
_DRIFTING = re.compile(
    r"""\{\{.*?\}\} | \[\[.*?\]\] | \[[^\[\]]*\] | \{[^{}]*\} | <[^<>\s][^<>]*> | \w*\([^(){}]*[\d=][^(){}]*\)
    | '\w*Tensor' | \(?\b(?:XLA_\w+|[CGT]PU)\b | \.\.\. | …""",
    re.VERBOSE,
)
_DRIFTING_WORD = re.compile(r"[/\\\[\]{}]|^\W*\d|[_:=.(-]\d|\.v\d|\._|\.src\.|\.python\.|__inference|__wrapped")
_CLAUSE_END = re.compile(r"(?<=\S)[.:;!?](?:\s|$)|\s[-:]\s|\0")
_FILLERS = frozenset({"a", "an", "and", "at", "but", "for", "from", "got", "in", "is", "of", "on", "the", "to", "with"})
_MOST_WORDS = 14


def stable_piece(lines: Iterable[str]) -> str | None:
    """The first clause that is long enough to be specific, or failing that the longest."""
    best = ""
    for piece in (piece for line in lines for piece in _pieces(line)):
        if piece.count(" ") >= 2 and len(piece) >= 18:
            return piece
        best = max(best, piece, key=len)
    return best if len(best) >= 4 else None


def _pieces(line: str) -> Iterator[str]:
    text = _DRIFTING.sub("\0", _WRAPPERS.sub("\0", line.strip()[: LONGEST_LINE // 2]))
    text = " ".join("\0" if _DRIFTING_WORD.search(word) else word for word in text.replace("\0", " \0 ").split())
    for clause in _CLAUSE_END.split(text):
        if clause.count("(") > clause.count(")"):
            before, _, after = clause.rpartition("(")
            yield _tidied(before)
            yield _tidied(after)
        else:
            yield _tidied(clause)


def _tidied(clause: str) -> str:
    words = clause.strip(" ,.:*").split()[:_MOST_WORDS]
    while words and (words[-1] in _FILLERS or not any(map(str.isalnum, words[-1]))):
        words.pop()
    while words and not any(map(str.isalnum, words[0])):
        del words[0]
    return " ".join(words).rstrip(",")
