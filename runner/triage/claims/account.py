"""Reads a report's text and comments, and tells of each passage whether it says what happens or what is wanted."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, groupby

from msgspec import Struct
from msgspec.structs import replace
from packaging.version import Version

from runner.domain.axes import version_of
from runner.intake.candidates import Line, Program, Report
from runner.intake.logs import (
    LOGGED,
    TRACEBACK,
    Failure,
    exception_in,
    find_failures,
    opens_traceback,
)
from runner.judge.errors import folded
from runner.judge.printed_values import PrintedLine, cut_after_values, with_arrays_joined
from runner.triage.claims import cues
from runner.triage.claims.cues import Cue

TITLE, DESCRIPTION, LOG, COMMENT = (
    "the title",
    "the description",
    "the log",
    "a comment in the code",
)
_MOST_CHARACTERS = 100_000
"""So much is read from the start of a longer text, and as much from its end."""
_MOST_ERRORS = 50
_WORDS_OF_A_SENTENCE = 6
_SENTENCE_END = re.compile(r"(?<=[a-z)\]`'\"][.;!?]) |(?<=\d[.;]) (?=[A-Z])")
_ERROR_IS_QUOTED = re.compile(r"(?:error|exception|message)`?(?::| [\"“`])", re.IGNORECASE)
_VALUE_IN_WORDS = re.compile(r"\b(?:(nan|inf)s|zero(?:e?s)?)\b", re.IGNORECASE)
_TURN = re.compile(
    rf"""(?P<contrast>(?!instead[ ]of)(?-x:{cues.CONTRAST.pattern}) | (?<=,[ ])get\b)
    | (?P<want>(?-x:{cues.APPROVAL.pattern}|{cues.WANT.pattern}) | (?<=,[ ])not(?=[ ][`(\[\d-]))
    | (?<![./])(?P<library>(?-x:{cues.LIBRARY.pattern}))(?![=(]|\.Tensor)""",
    re.IGNORECASE | re.VERBOSE,
)
_ON_A_RELEASE = re.compile(
    rf"\b(?P<release>[12]\.\d\d?)(?:\.\d)?,?(?: [a-z]{{1,12}}){{0,3}} (?:{cues.GAVE.pattern})"
    rf".{{0,300}}?(?={cues.CONTRAST.pattern}|$)",
    re.IGNORECASE,
)
_QUOTATION_MARKS = dict.fromkeys(map(ord, "`'\"\u2018\u2019\u201c\u201d"))
_OTHER_NAMES = {"tf": "tensorflow", "pytorch": "torch", "np": "numpy"}


class Passage(Struct, frozen=True, kw_only=True):
    """A clause of prose or of a comment, or a line of a log."""

    text: str
    source: str
    is_wanted: bool = False
    """Whether it tells what should happen, or what a reference does. Otherwise it tells what happens."""
    is_output: bool = False
    """Whether it is given as the script's output."""
    is_log: bool = False
    """Whether it belongs to a traceback or to TensorFlow's logging."""
    block: int = -1
    subject: tuple[str, ...] = ()
    """The words of its sentence that lead up to it, such as "the mean" before "should be 2"."""


class Figure(Struct, frozen=True):
    """An array or a lone value that the report gives, with the words before it."""

    shown: PrintedLine
    words: frozenset[str]
    """All that may say which value it is."""
    passage: Passage
    is_claimed: bool
    """Whether the script is said to give it, or to owe it. Other figures may be arguments, sizes or versions."""


class Account:
    """What a report says of one of its programs."""

    def __init__(self, report: Report, program: Program) -> None:
        self.title = report.title
        self.setup = report.setup
        self._lines = [
            line
            for line in _ends_of(report.lines)
            if line.text.lstrip("# ") != report.title or not line.text
        ]
        comments = list(_comments(program.script))
        self._remarks = [Line(passage.text, verbatim=False, block=-1) for passage in comments]
        back_end = back_end_of(report.programs[0])
        self.passages = [
            *_clauses(Passage(text=report.title, source=TITLE), back_end),
            *_passages(self._lines, back_end),
            *(clause for passage in comments for clause in _clauses(passage, back_end)),
        ]
        texts = [_without_quotation_marks(passage.text) for passage in self.passages]
        self._text = " ".join(texts)
        self._ends = list(accumulate(len(text) + 1 for text in texts))
        self._prose = " ".join(passage.text for passage in self.passages if not passage.is_log)

    @property
    def has_prose(self) -> bool:
        """False for a script that came with no report. Its comments may be about anything."""
        return bool(self.title) or any(line.block >= 0 and line.text for line in self._lines)

    @cached_property
    def names_a_signal(self) -> bool:
        """An exception may say "check failed" too, and is no crash for that."""
        told = [
            one.text for one in self.passages if not one.is_wanted and not exception_in(one.text)
        ]
        return any(cue.within(text) for text in told for cue in cues.SIGNALS.values())

    def says(self, cue: Cue) -> str:
        """Where the prose has the cue, or an empty text."""
        return TITLE if cue.within(self.title) else DESCRIPTION if cue.within(self._prose) else ""

    def tells_of(self, cue: Cue) -> Passage | None:
        """The first passage, logs included, that has the cue and tells what happens."""
        return next(
            (one for one in self.passages if not one.is_wanted and cue.within(one.text)), None
        )

    def quotes(self, piece: str, *, as_wanted: bool = False) -> Passage | None:
        """The first passage in which the piece begins, among those that tell what happens or else what is wanted."""
        places = re.finditer(re.escape(_without_quotation_marks(piece)), self._text)
        passages = (
            self.passages[bisect_right(self._ends, place.start())] for place in places if place[0]
        )
        return next((passage for passage in passages if passage.is_wanted is as_wanted), None)

    @cached_property
    def failures(self) -> list[Failure]:
        """The errors that it quotes as happening. A title often has one cut short, so the body speaks first."""
        return [
            one
            for one in self.errors
            if self.quotes(one.symptom.message or one.symptom.raises or "")
        ]

    @cached_property
    def wanted_failures(self) -> list[Failure]:
        return [one for one in self.errors if one not in self.failures]

    @cached_property
    def figures(self) -> list[Figure]:
        told = (self._without_the_past(passage) for passage in self.passages if not passage.is_log)
        return [figure for passage in told for figure in _figures(passage)]

    def _without_the_past(self, passage: Passage) -> Passage:
        """What a release before the reporter's gave may be right or wrong, so it is not taken for the bug."""
        own = version_of(self.setup.release or "")
        if own is None or passage.is_wanted or passage.is_output:
            return passage

        def kept(told: re.Match[str]) -> str:
            return "" if Version(told["release"]).release < own.release[:2] else told[0]

        return replace(passage, text=_ON_A_RELEASE.sub(kept, passage.text))

    @cached_property
    def errors(self) -> list[Failure]:
        """All that it quotes or names, as happening or as wanted."""
        found = find_failures(
            [*self._lines, *self._remarks, Line(self.title, verbatim=False, block=-2)]
        )
        return [one for one in found if one.symptom.raises != "KeyboardInterrupt"][:_MOST_ERRORS]


def back_end_of(program: Program) -> str:
    return dict(program.header.env).get("KERAS_BACKEND", "tensorflow")


def _without_quotation_marks(text: str) -> str:
    """People retype them, and Markdown swallows backticks."""
    return folded(text.translate(_QUOTATION_MARKS))


def _ends_of(lines: Sequence[Line]) -> list[Line]:
    lines = [replace(line, text=line.text[: _MOST_CHARACTERS // 10]) for line in lines]
    ends = list(accumulate(len(line.text) + 20 for line in lines))
    return [
        line
        for line, end in zip(lines, ends, strict=True)
        if min(end, ends[-1] - end) <= _MOST_CHARACTERS
    ]


def _passages(lines: Sequence[Line], back_end: str) -> Iterator[Passage]:
    """A heading speaks for all that is under it, and a sentence that is left open for what comes next."""
    section = lead = Passage(text="", source=DESCRIPTION)
    for (verbatim, block), group in groupby(lines, key=lambda line: (line.verbatim, line.block)):
        in_traceback = False
        units = _units([line.text for line in group])
        for text in units:
            if TRACEBACK.search(text) and not lead.text:
                section = lead = Passage(text="", source=DESCRIPTION)
            if _is_heading(text, verbatim=verbatim) or (
                section.is_wanted and cues.TURNS_BACK.opens(text)
            ):
                section = lead = _under(text)
                in_traceback = False
            in_traceback = in_traceback or opens_traceback(text) or bool(exception_in(text))
            passage = replace(lead, text=text, source=LOG if verbatim else DESCRIPTION, block=block)
            if in_traceback or LOGGED.match(text):
                in_traceback = in_traceback and verbatim
                yield replace(passage, is_log=True)
            elif _is_output(text, is_announced=verbatim or lead.is_output):
                output, _, remark = text.partition("  # ")
                yield from _clauses(replace(passage, text=output, is_output=True), back_end)
                yield from _clauses(replace(passage, text=remark, is_output=False), back_end)
            else:
                goes_on = lead if text[:1].islower() else section
                clauses = _clauses(
                    replace(passage, is_wanted=goes_on.is_wanted, is_output=False), back_end
                )
                yield from clauses
                lead = _lead(clauses[-1], section) if clauses and text != section.text else lead
        lead = replace(section, text="") if verbatim and units else lead


def _units(lines: list[str]) -> list[str]:
    """The lines, with each array and each wrapped sentence made whole."""
    units: list[list[str]] = [[]]
    for line in _table_cells(with_arrays_joined(lines)):
        above = units[-1][-1] if units[-1] else ""
        is_open = (
            above.count(" ") >= _WORDS_OF_A_SENTENCE
            and above[-1:].isalpha()
            and not _is_heading(above)
        )
        is_logged = LOGGED.match(above) or exception_in(above) or exception_in(line)
        if is_open and line[:1].isalnum() and not (is_logged or _is_heading(line)):
            units[-1].append(line)
        else:
            units.append([line] if line.strip() else [])
    return [" ".join(unit) for unit in units if unit]


def _table_cells(lines: Iterable[str]) -> Iterator[str]:
    """Turns each cell of a table that compares what is expected into a line with its column's title."""
    titles: list[str] = []
    for line in lines:
        cells = (
            [cell.strip() for cell in line.strip("| ").split("|")] if line.startswith("|") else []
        )
        if titles and cells:
            yield from (f"{title}: {cell}" for title, cell in zip(titles, cells, strict=False))
        else:
            titles = (
                cells
                if any(map(cues.EXPECTED.opens, cells)) and not any(map(str.isdigit, line))
                else []
            )
            yield line


def _is_heading(text: str, *, verbatim: bool = False) -> bool:
    is_short = len(text) <= 40 and not any(map(str.isdigit, text)) and "[" not in text
    is_bare = (
        is_short and text.count(" ") <= 1 and (cues.EXPECTED.opens(text) or cues.OUTPUT.opens(text))
    )
    if verbatim:
        return is_short and (cues.HEADING.opens(text) or (is_bare and text.endswith(":")))
    return text.startswith(("#", "**")) or cues.HEADING.opens(text) or is_bare


def _under(heading: str) -> Passage:
    name = " ".join(heading.strip("#* ").partition("**")[0].partition(":")[0].split()[:4])
    is_wanted = cues.EXPECTED.within(name) and not cues.CONTRAST.within(name)
    return Passage(
        text=heading,
        source=DESCRIPTION,
        is_wanted=is_wanted,
        is_output=is_wanted or cues.OUTPUT.within(name),
    )


def _lead(last: Passage, section: Passage) -> Passage:
    """What the end of a paragraph says of the output that may follow it."""
    is_open = last.text.endswith(":") or (
        last.text[-1:].isalpha() and cues.GIVES.within(last.text[-12:])
    )
    if not is_open:
        return replace(section, text="", is_output=False)
    return replace(last, is_output=cues.GIVES.within(last.text[-24:]))


def _is_output(text: str, *, is_announced: bool) -> bool:
    """Issue forms put fences round prose too, and a sentence with a number in it is not output."""
    line = PrintedLine.of(text)
    if not is_announced:
        return len(line.values) > 1 and not line.words
    if not line.values and (_is_heading(text) or text.endswith(":")):
        return False
    return len(line.words) <= 4 + 2 * len(line.values)


def _comments(script: str) -> Iterator[Passage]:
    """A comment of a few words beside or just under a print gives its output."""
    texts: list[tuple[bool, str]] = []
    follows_a_print = False
    for line in script[:_MOST_CHARACTERS].split("\n"):
        code, _, comment = (part.strip() for part in f" {line}".partition(" #"))
        follows_a_print = "print(" in code or (follows_a_print and not code and bool(comment))
        texts.append((follows_a_print, comment))
    for is_output, group in groupby(texts, key=lambda pair: pair[0]):
        for text in filter(None, with_arrays_joined([comment for _, comment in group])):
            is_brief = all(
                len(PrintedLine.of(piece).words) <= 3 for piece in cut_after_values(text)[:1]
            )
            yield Passage(text=text, source=COMMENT, is_output=is_output and is_brief)


def _clauses(passage: Passage, back_end: str) -> list[Passage]:
    sentences = (replace(passage, text=text) for text in _SENTENCE_END.split(passage.text))
    return [clause for sentence in sentences for clause in _turns(sentence, back_end)]


def _turns(sentence: Passage, back_end: str) -> list[Passage]:
    """Cuts a sentence wherever it turns from what happens to what is wanted, or back. A quoted error stays whole."""
    text, quoted = sentence.text, _ERROR_IS_QUOTED.search(sentence.text)
    turns = [(0, "want" if sentence.is_wanted else "contrast")]
    for turn in _TURN.finditer(text, 0, quoted.start() if quoted else len(text)):
        kind, before = turn.lastgroup or "", turns[-1][1]
        if kind == "library":
            kind = (
                "ours"
                if _OTHER_NAMES.get(turn[0].lower(), turn[0].lower()) in (back_end, "keras")
                else "other"
            )
        if (kind != "ours" or before == "other") and (kind in ("want", "other")) != (
            before in ("want", "other")
        ):
            turns.append((turn.start(), kind))
    clauses: list[Passage] = []
    for (start, kind), (end, _) in zip(turns, [*turns[1:], (len(text), "")], strict=True):
        clause = replace(
            sentence, text=text[start:end].strip(), is_wanted=kind in ("want", "other")
        )
        if clauses and _only_approves(clause.text):
            clause = replace(clause, text=f"{clauses.pop().text} {clause.text}")
        elif clauses:
            clause = replace(
                clause, subject=PrintedLine.of(cut_after_values(clauses[-1].text)[-1]).words
            )
        if clause.text:
            clauses.append(clause)
    return clauses


def _only_approves(text: str) -> bool:
    """Such words as "as it should" speak of what stands before them."""
    return cues.APPROVAL.opens(text) and text.count(" ") <= 3 and not PrintedLine.of(text).values


def _figures(passage: Passage) -> Iterator[Figure]:
    text = passage.text
    if not passage.is_output:
        text = _VALUE_IN_WORDS.sub(lambda word: word[1] or "0", text).rstrip(".")
    pieces = cut_after_values(text)
    is_claimed = text.startswith("not ")
    for index, (piece, following) in enumerate(zip(pieces, [*pieces[1:], ""], strict=False)):
        if (shown := PrintedLine.of(piece)).values:
            # With no verb of its own, a value goes on from the one before, as in "should be 1 and 2".
            verb = next(
                (word for word in reversed(shown.words) if not cues.FILLER.opens(word)), "and"
            )
            is_a_count = (
                piece[-1].isdigit()
                and following[1:4].isalpha()
                and not cues.CONJUNCTION.opens(following)
            )
            is_claimed = (
                is_claimed if verb == "and" else cues.GIVES.opens(verb)
            ) and not is_a_count
            words = frozenset(
                shown.words if index or passage.is_output else passage.subject + shown.words
            )
            yield Figure(shown, words, passage, is_claimed or passage.is_output)
