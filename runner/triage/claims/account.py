"""`Account` is what a report says, in a form that the claims can ask questions of."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate

from msgspec.structs import replace

from runner.intake.candidates import Line, Program, Report
from runner.intake.logs import QuotedFailure, exception_in, find_failures
from runner.judge.errors import folded
from runner.triage.claims import cues
from runner.triage.claims.clauses import split_into_clauses
from runner.triage.claims.cues import Cue
from runner.triage.claims.figures import Figure, figures_in
from runner.triage.claims.layout import comments_in, passages_in
from runner.triage.claims.passages import DESCRIPTION, TITLE, Passage

_MOST_CHARACTERS = 100_000
"""So much is read from the start of a longer text, and as much from its end."""
_LONGEST_LINE = 10_000
_COST_OF_A_LINE = 20
"""Each line counts as this many characters more, so that very many empty ones are cut too."""
_MOST_ERRORS = 50
_QUOTATION_MARKS = dict.fromkeys(map(ord, "`'\"\u2018\u2019\u201c\u201d"))


class Account:
    """What a report's title, its text and the comments in one of its programs say.

    All of it is split into `passages`, each of which tells either what happens or what is wanted.
    """

    def __init__(self, report: Report, program: Program) -> None:
        self.title = report.title
        self.setup = report.setup
        self._lines = [line for line in _ends_of(report.lines) if not self._is_the_title(line)]
        self._comments = comments_in(program.script[:_MOST_CHARACTERS])

        back_end = back_end_of(report.programs[0])
        self.passages = split_into_clauses(Passage(text=report.title, source=TITLE), back_end)
        self.passages += passages_in(self._lines, back_end)
        for comment in self._comments:
            self.passages += split_into_clauses(comment, back_end)

        self._prose = " ".join(passage.text for passage in self.passages if not passage.is_log)
        # A quotation may run over several passages, so they are searched as one text.
        texts = [_without_quotation_marks(passage.text) for passage in self.passages]
        self._whole_text = " ".join(texts)
        self._passage_ends = list(accumulate(len(text) + 1 for text in texts))

    @property
    def has_prose(self) -> bool:
        """False for a script that came with no report. Its comments may be about anything."""
        return bool(self.title) or any(line.block >= 0 and line.text for line in self._lines)

    @cached_property
    def errors(self) -> list[QuotedFailure]:
        """Every error that the report quotes or names, whether it happens or is wanted."""
        lines = list(self._lines)
        lines += [Line(comment.text, verbatim=False, block=-1) for comment in self._comments]
        # A title often has its error cut short, so it comes last.
        lines.append(Line(self.title, verbatim=False, block=-2))
        # The reporter raises KeyboardInterrupt, to end a hang.
        errors = find_failures(lines)
        real = [error for error in errors if error.symptom.raises != "KeyboardInterrupt"]
        return real[:_MOST_ERRORS]

    @cached_property
    def failures(self) -> list[QuotedFailure]:
        """The errors that it gives as happening."""
        return [
            error
            for error in self.errors
            if self.quotes(error.symptom.message or error.symptom.raises or "")
        ]

    @cached_property
    def wanted_failures(self) -> list[QuotedFailure]:
        """The errors that it gives only as what should happen."""
        return [error for error in self.errors if error not in self.failures]

    @cached_property
    def figures(self) -> list[Figure]:
        """The arrays and lone values that it gives, outside tracebacks and TensorFlow's log."""
        figures = []
        for passage in self.passages:
            if not passage.is_log:
                figures += figures_in(passage, self.setup.release)
        return figures

    @cached_property
    def names_a_signal(self) -> bool:
        """Whether it tells of a fatal signal. An exception that says "check failed" is none."""
        for passage in self.passages:
            if passage.is_wanted or exception_in(passage.text):
                continue
            if any(cue.within(passage.text) for cue in cues.SIGNALS.values()):
                return True
        return False

    def says(self, cue: Cue) -> str:
        """Returns where the cue stands outside logs: `TITLE`, `DESCRIPTION`, or an empty text."""
        if cue.within(self.title):
            return TITLE
        return DESCRIPTION if cue.within(self._prose) else ""

    def tells_of(self, cue: Cue) -> Passage | None:
        """Returns the first passage, logs included, that tells what happens and has the cue."""
        for passage in self.passages:
            if not passage.is_wanted and cue.within(passage.text):
                return passage
        return None

    def quotes(self, piece: str, *, as_wanted: bool = False) -> Passage | None:
        """Returns the first passage in which the piece begins.

        Only passages that tell what happens count, or with `as_wanted` only the others.
        """
        needle = _without_quotation_marks(piece)
        if not needle:
            return None
        for match in re.finditer(re.escape(needle), self._whole_text):
            passage = self.passages[bisect_right(self._passage_ends, match.start())]
            if passage.is_wanted is as_wanted:
                return passage
        return None

    def _is_the_title(self, line: Line) -> bool:
        return bool(line.text) and line.text.lstrip("# ") == self.title


def back_end_of(program: Program) -> str:
    """Returns the back end of Keras that the program runs on."""
    return dict(program.header.env).get("KERAS_BACKEND", "tensorflow")


def _without_quotation_marks(text: str) -> str:
    """Drops them, since people retype them and Markdown swallows backticks."""
    return folded(text.translate(_QUOTATION_MARKS))


def _ends_of(lines: Sequence[Line]) -> list[Line]:
    """Returns the lines near the start of a text and near its end. For most that is all."""
    shortened = [replace(line, text=line.text[:_LONGEST_LINE]) for line in lines]
    offsets = list(accumulate(len(line.text) + _COST_OF_A_LINE for line in shortened))
    return [
        line
        for line, offset in zip(shortened, offsets, strict=True)
        if offset <= _MOST_CHARACTERS or offsets[-1] - offset <= _MOST_CHARACTERS
    ]
