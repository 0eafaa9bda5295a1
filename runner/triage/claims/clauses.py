"""Cuts sentences wherever they turn from what happens to what is wanted, or back.

"It gives 3 instead of 4, but NumPy gives 4" has clauses that tell what happens (3), and clauses
that tell what is wanted (4, twice).
"""

import re
from enum import Enum, auto
from itertools import pairwise

from msgspec.structs import replace

from runner.judge.printed_values import PrintedLine, cut_after_values
from runner.triage.claims import cues
from runner.triage.claims.passages import Passage

# The space after a sentence. After a digit a capital must follow, since NumPy prints "[1. 2.]".
_SENTENCE_END = re.compile(r"(?<=[a-z)\]`'\"][.;!?]) |(?<=\d[.;]) (?=[A-Z])")
_START_OF_A_QUOTED_ERROR = re.compile(r"(?:error|exception|message)`?(?::| [\"“`])", re.IGNORECASE)
# The cues' own patterns hold spaces, so `(?-x:...)` switches the verbose mode off within them.
_TURNING_WORD = re.compile(
    rf"""
      (?P<contrast>
          (?!instead[ ]of) (?-x:{cues.CONTRAST.pattern})   # "but", "instead", "actually"
        | (?<=,[ ]) get\b                                  # "expected 4, get 3"
      )
    | (?P<want>
          (?-x:{cues.APPROVAL.pattern}|{cues.WANT.pattern})  # "as expected", "should"
        | (?<=,[ ]) not (?=[ ][`(\[\d-])                     # "it gives 3, not 4"
      )
    | (?<![./]) (?P<library>(?-x:{cues.LIBRARY.pattern}))  # "NumPy", but not in a path or a call,
      (?![=(]|\.Tensor)                                    # nor in "numpy=" or "tf.Tensor"
    """,
    re.IGNORECASE | re.VERBOSE,
)
_FULL_NAMES = {"tf": "tensorflow", "pytorch": "torch", "np": "numpy"}
_MOST_SPACES_IN_AN_APPROVAL = 3


class _Voice(Enum):
    """What a clause speaks of, by the word that opens it."""

    HAPPENS = auto()
    WANTED = auto()
    OUR_LIBRARY = auto()
    """The library that the report blames."""
    OTHER_LIBRARY = auto()
    """Any other library. What it gives is taken to be right."""

    @property
    def is_wanted(self) -> bool:
        return self in (_Voice.WANTED, _Voice.OTHER_LIBRARY)


def split_into_clauses(passage: Passage, back_end: str) -> list[Passage]:
    """Returns the clauses of each sentence. `back_end` names the library that is at fault."""
    clauses = []
    for sentence in _SENTENCE_END.split(passage.text):
        clauses += _clauses_of(replace(passage, text=sentence), back_end)
    return clauses


def _clauses_of(sentence: Passage, back_end: str) -> list[Passage]:
    voices = _turns_in(sentence, back_end)
    starts = [start for start, _ in voices]
    clauses: list[Passage] = []
    for (start, end), (_, voice) in zip(pairwise([*starts, None]), voices, strict=True):
        clause = replace(sentence, text=sentence.text[start:end].strip(), is_wanted=voice.is_wanted)
        if clauses and _only_approves(clause.text):
            # In "it gives 4, as it should", what is wanted stands before the words that say so.
            clause = replace(clause, text=f"{clauses.pop().text} {clause.text}")
        elif clauses:
            clause = replace(clause, subject=_last_words_of(clauses[-1].text))
        if clause.text:
            clauses.append(clause)
    return clauses


def _turns_in(sentence: Passage, back_end: str) -> list[tuple[int, _Voice]]:
    """Returns where each clause starts, and its voice. Wanted clauses alternate with the others."""
    text = sentence.text
    # An error's own words, such as "expected 2 but got 3", must stay in one piece.
    quoted_error = _START_OF_A_QUOTED_ERROR.search(text)
    end = quoted_error.start() if quoted_error else len(text)
    current = _Voice.WANTED if sentence.is_wanted else _Voice.HAPPENS
    turns = [(0, current)]
    for word in _TURNING_WORD.finditer(text, 0, end):
        voice = _voice_of(word, back_end)
        # "Should" still holds in "it should be 4 in Keras". Our library only ends another's turn.
        if voice is _Voice.OUR_LIBRARY and current is not _Voice.OTHER_LIBRARY:
            continue
        if voice.is_wanted != current.is_wanted:
            turns.append((word.start(), voice))
            current = voice
    return turns


def _voice_of(word: re.Match[str], back_end: str) -> _Voice:
    if word.lastgroup == "contrast":
        return _Voice.HAPPENS
    if word.lastgroup == "want":
        return _Voice.WANTED
    name = word[0].lower()
    is_ours = _FULL_NAMES.get(name, name) in (back_end, "keras")
    return _Voice.OUR_LIBRARY if is_ours else _Voice.OTHER_LIBRARY


def _only_approves(text: str) -> bool:
    """Says whether a clause is no more than a phrase such as "as it should"."""
    is_short = text.count(" ") <= _MOST_SPACES_IN_AN_APPROVAL
    return cues.APPROVAL.opens(text) and is_short and not PrintedLine.of(text).values


def _last_words_of(text: str) -> tuple[str, ...]:
    """Returns the words after a text's last value, or before it if the text ends with a value."""
    return PrintedLine.of(cut_after_values(text)[-1]).words
