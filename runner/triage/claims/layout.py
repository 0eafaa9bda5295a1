"""Splits a report's text into passages by its layout: headings, fences, tables and comments.

The layout says whether a piece of text is output, and whether it is wanted. Within a sentence
that can change again, which is for `clauses` to find.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from msgspec.structs import replace

from runner.intake.candidates import Line
from runner.intake.logs import LOGGED, TRACEBACK, exception_in, opens_traceback
from runner.judge.printed_values import PrintedLine, cut_after_values, with_arrays_joined
from runner.triage.claims import cues
from runner.triage.claims.clauses import split_into_clauses
from runner.triage.claims.passages import COMMENT, DESCRIPTION, LOG, Passage

_NO_CONTEXT = Passage(text="", source=DESCRIPTION)
_SPACES_IN_A_WRAPPED_LINE = 6
"""A line with fewer is too short to have been wrapped."""
_LONGEST_HEADING = 40
_WORDS_OF_A_HEADING = 4
"""Only its first words say what a section is. The rest may already be the section's text."""
_LONGEST_LABEL_IN_A_COMMENT = 3
_REACH_OF_A_LAST_VERB = 12
_REACH_OF_A_VERB_BEFORE_OUTPUT = 24
"""How many characters from the end of a sentence a verb such as "prints" may stand."""


def passages_in(lines: Sequence[Line], back_end: str) -> list[Passage]:
    """Returns the passages of a report's text. `back_end` is as for `split_into_clauses`."""
    reader = _Reader(back_end)
    for (verbatim, block), group in groupby(lines, key=lambda line: (line.verbatim, line.block)):
        reader.read_block(_whole_units([line.text for line in group]), block, in_fence=verbatim)
    return reader.passages


def comments_in(script: str) -> list[Passage]:
    """Returns a script's comments. A brief one beside or just under a print gives its output."""
    marked: list[tuple[bool, str]] = []
    follows_a_print = False
    for line in script.split("\n"):
        code, _, comment = (part.strip() for part in f" {line}".partition(" #"))
        is_only_a_comment = bool(comment) and not code
        follows_a_print = "print(" in code or (follows_a_print and is_only_a_comment)
        marked.append((follows_a_print, comment))
    passages = []
    for follows_a_print, group in groupby(marked, key=lambda pair: pair[0]):
        for text in with_arrays_joined([comment for _, comment in group]):
            if text:
                is_output = follows_a_print and _has_a_short_label(text)
                passages.append(Passage(text=text, source=COMMENT, is_output=is_output))
    return passages


class _Reader:
    """Reads a report from top to bottom, and carries along what earlier text says of later text.

    A heading speaks for all that is under it. A sentence that is left open, such as "It should
    print:", speaks for what comes next. Both are kept as passages, whose flags are handed on.
    """

    def __init__(self, back_end: str) -> None:
        self.passages: list[Passage] = []
        self._back_end = back_end
        self._section = _NO_CONTEXT
        self._lead_in = _NO_CONTEXT
        """The open sentence or the heading just above. Its text is empty if there is neither."""

    def read_block(self, units: Sequence[str], block: int, *, in_fence: bool) -> None:
        """Reads one fence, or the text between two. `block` is its number in the report."""
        source = LOG if in_fence else DESCRIPTION
        in_traceback = False
        for text in units:
            if TRACEBACK.search(text) and not self._lead_in.text:
                # A traceback that nothing introduces is what happens, even under "Expected".
                self._section = self._lead_in = _NO_CONTEXT
            if self._starts_a_section(text, in_fence=in_fence):
                self._section = self._lead_in = _section_under(text)
                in_traceback = False
            in_traceback = in_traceback or opens_traceback(text) or bool(exception_in(text))
            # The passage inherits `is_wanted` and `is_output` from what led in to it.
            passage = replace(self._lead_in, text=text, source=source, block=block)
            if in_traceback or LOGGED.match(text):
                self.passages.append(replace(passage, is_log=True))
                # In a fence, a traceback lasts to the end. In prose, each line stands for itself.
                in_traceback = in_traceback and in_fence
            elif _is_output(text, is_announced=in_fence or self._lead_in.is_output):
                self._read_output(passage)
            else:
                self._read_prose(passage)
        if in_fence and units:
            self._lead_in = replace(self._section, text="")  # The fence has answered it.

    def _starts_a_section(self, text: str, *, in_fence: bool) -> bool:
        turns_back = self._section.is_wanted and cues.TURNS_BACK.opens(text)
        return turns_back or _is_heading(text, in_fence=in_fence)

    def _read_output(self, passage: Passage) -> None:
        """Reads a line of output, to which the reporter may have added a `# remark`."""
        output, _, remark = passage.text.partition("  # ")
        self._add_clauses(replace(passage, text=output, is_output=True))
        self._add_clauses(replace(passage, text=remark, is_output=False))

    def _read_prose(self, passage: Passage) -> None:
        continues_a_sentence = passage.text[:1].islower()
        context = self._lead_in if continues_a_sentence else self._section
        clauses = self._add_clauses(replace(passage, is_wanted=context.is_wanted, is_output=False))
        is_the_heading = passage.text == self._section.text
        if clauses and not is_the_heading:
            self._lead_in = self._lead_in_after(clauses[-1])

    def _lead_in_after(self, clause: Passage) -> Passage:
        """Returns what the last clause of a paragraph says of the text that follows it."""
        text = clause.text
        ends_with_a_verb = text[-1:].isalpha() and cues.GIVES.within(text[-_REACH_OF_A_LAST_VERB:])
        if not text.endswith(":") and not ends_with_a_verb:
            return replace(self._section, text="", is_output=False)
        announces_output = cues.GIVES.within(text[-_REACH_OF_A_VERB_BEFORE_OUTPUT:])
        return replace(clause, is_output=announces_output)

    def _add_clauses(self, passage: Passage) -> list[Passage]:
        clauses = split_into_clauses(passage, self._back_end)
        self.passages += clauses
        return clauses


def _whole_units(lines: list[str]) -> list[str]:
    """Returns the lines that are not blank, with each array and each wrapped sentence joined."""
    units: list[list[str]] = []
    above = ""
    for line in _with_table_cells_apart(with_arrays_joined(lines)):
        if _continues(above, line):
            units[-1].append(line)
        elif line.strip():
            units.append([line])
        above = line
    return [" ".join(unit) for unit in units]


def _continues(above: str, line: str) -> bool:
    """Says whether a line goes on with the sentence of the line above."""
    breaks_off = above.count(" ") >= _SPACES_IN_A_WRAPPED_LINE and above[-1:].isalpha()
    if not breaks_off or not line[:1].isalnum():
        return False
    if LOGGED.match(above) or exception_in(above) or exception_in(line):
        return False
    return not _is_heading(above) and not _is_heading(line)


def _with_table_cells_apart(lines: Iterable[str]) -> Iterator[str]:
    """Turns each cell of a table that has an "Expected" column into a line, as "TITLE: CELL"."""
    titles: list[str] = []
    for line in lines:
        cells = []
        if line.startswith("|"):
            cells = [cell.strip() for cell in line.strip("| ").split("|")]
        if titles and cells:
            for title, cell in zip(titles, cells, strict=False):
                yield f"{title}: {cell}"
        else:
            is_a_header = any(cues.EXPECTED.opens(cell) for cell in cells) and not _has_digit(line)
            titles = cells if is_a_header else []
            yield line


def _is_heading(text: str, *, in_fence: bool = False) -> bool:
    is_short = len(text) <= _LONGEST_HEADING and not _has_digit(text) and "[" not in text
    names_output = cues.EXPECTED.opens(text) or cues.OUTPUT.opens(text)
    is_a_bare_label = is_short and text.count(" ") <= 1 and names_output
    if in_fence:
        # In a fence, `#` starts a comment and "Result" may be what the script printed.
        return is_short and (cues.HEADING.opens(text) or (is_a_bare_label and text.endswith(":")))
    return text.startswith(("#", "**")) or cues.HEADING.opens(text) or is_a_bare_label


def _section_under(heading: str) -> Passage:
    """Returns a heading as a passage, with the flags that it gives to all that is under it."""
    title = heading.strip("#* ").partition("**")[0].partition(":")[0]
    name = " ".join(title.split()[:_WORDS_OF_A_HEADING])
    is_wanted = cues.EXPECTED.within(name) and not cues.CONTRAST.within(name)
    is_output = is_wanted or cues.OUTPUT.within(name)
    return Passage(text=heading, source=DESCRIPTION, is_wanted=is_wanted, is_output=is_output)


def _is_output(text: str, *, is_announced: bool) -> bool:
    """Says whether a line is output. It is announced if a fence or a lead-in presents it so."""
    line = PrintedLine.of(text)
    if not is_announced:
        return len(line.values) > 1 and not line.words
    if not line.values and (_is_heading(text) or text.endswith(":")):
        return False
    # Issue forms put fences round prose too. Output has a short label, and few words for a value.
    return len(line.words) <= 4 + 2 * len(line.values)


def _has_a_short_label(comment: str) -> bool:
    """Says whether only a few words stand before the comment's first value."""
    pieces = cut_after_values(comment)
    return not pieces or len(PrintedLine.of(pieces[0]).words) <= _LONGEST_LABEL_IN_A_COMMENT


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))
