"""Sifts a report's lines into runs of Python statements, and the rest: prose, output and logs.

`separate` returns both as `Sifted`. Each block is first cut into items: a `Statement`, `_Broken`
code, or `_Other` lines. Neighbouring statements then make a `Snippet`. A fence is one snippet,
whatever lies between its statements, and outside a fence any prose ends one.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from msgspec import Struct

from runner.domain.errors import InputError
from runner.intake import mending, recognising
from runner.intake.blocks import Block, without_margin
from runner.intake.candidates import Line
from runner.intake.completing import printing
from runner.intake.logs import exception_in, indent_of, is_frame, opens_traceback
from runner.intake.sessions import OUTPUT, is_magic, script_lines
from runner.intake.syntax import Statement, parse
from runner.reports.phrases import counted

MAX_STATEMENTS = 10_000
_MOST_READ_IN_VAIN = 2**20
"""In characters. The lines after an open bracket are read as code, and again if it was prose."""
_MOST_MENDS = 50
_LONGEST_EXAMINED = 500
"""So much of a line decides whether it looks like code."""
_LONGEST_INTRODUCTION = 300
_LINES_BACK_TO_AN_INTRODUCTION = 5
_LONGEST_IN_A_NOTE = 60
_CURLY_IN_CODE = re.compile(r"[=(\[] ?[“‘]")  # noqa: RUF001
_ANNOUNCES_OUTPUT = re.compile(
    r"\W*+(?:(?:it|this|which|and) )?(?:prints|outputs?|gives)\W*$", re.IGNORECASE
)


class Snippet(Struct, frozen=True):
    """Statements that stand together in a report."""

    statements: tuple[Statement, ...]
    introduction: str
    """The text just above it."""
    broken: str = ""
    """The first line of the first statement that does not parse."""
    cut_short: bool = False
    """The report breaks off inside it."""
    notes: tuple[str, ...] = ()
    """What was mended or left out."""

    @property
    def text(self) -> str:
        return "\n".join(statement.text for statement in self.statements).strip("\n")

    @property
    def runs_something(self) -> bool:
        return any(statement.runs_something for statement in self.statements)


class Sifted(Struct, frozen=True):
    """A report, with its code apart from the rest."""

    snippets: list[Snippet]
    text: list[Line]
    quoted: frozenset[str]
    """The lines of code that its tracebacks show."""


class _Other(Struct, frozen=True):
    """Lines that are not code."""

    lines: tuple[str, ...]
    is_log: bool = False

    @property
    def first(self) -> str:
        """The first line that is no comment and not blank."""
        return next((line for line in self.lines if line and not line.startswith("#")), "")


class _Broken(Struct, frozen=True):
    """A statement that was meant as code, and does not parse."""

    lines: tuple[str, ...]
    breaks_off: bool
    """Its end is missing, and nothing follows it."""


_Item = Statement | _Other | _Broken


@dataclass
class _Draft:
    """The snippet that is being put together in one block."""

    introduction: str
    cut_short: bool
    left_out: list[str]
    """The lines among the block's code that are no Python."""
    statements: list[Statement] = field(default_factory=list)
    broken: str = ""
    after_the_code: list[str] = field(default_factory=list)
    """Other lines since the last statement. They count as left out if another statement follows."""


def separate(blocks: Sequence[Block]) -> Sifted:
    """Sifts the blocks of one report."""
    sifter = _Sifter(frozenset(_quoted_lines(blocks)))
    for number, block in enumerate(blocks):
        sifter.read(block, number)
    return Sifted(sifter.snippets, sifter.text, sifter.quoted)


def check_count(statements: int) -> None:
    """Refuses a report with too many statements."""
    if statements > MAX_STATEMENTS:
        raise InputError(
            f"has more than {MAX_STATEMENTS:,} statements, or lines that look like one"
        )


class _Sifter:
    """Reads the blocks of one report in order, and gathers their items into snippets and text."""

    def __init__(self, quoted: frozenset[str]) -> None:
        self.quoted = quoted
        self.snippets: list[Snippet] = []
        self.text: list[Line] = []
        self._notes: list[str] = []  # Those of the snippet that is being put together.
        self._cutter = _Cutter(quoted, self._notes)

    def read(self, block: Block, number: int) -> None:
        introduction = self._last_prose()
        if block.foreign or self._is_announced_as_output(block, introduction):
            self.text += [Line(line, block.fenced, number) for line in block.lines]
            return
        magics = [line.strip() for line in block.lines if is_magic(line)]
        draft = _Draft(introduction, cut_short=block.breaks_off, left_out=magics)
        items: Iterable[_Item] = self._cutter.items(script_lines(block), fenced=block.fenced)
        if block.fenced:
            items = list(items)
            if self.snippets and _is_pasted_output(items):
                self.text += [Line(line, block.fenced, number) for line in block.lines]
                self._notes.clear()
                return
        for item in items:
            if isinstance(item, Statement):
                self._add_statement(draft, item, block)
            elif isinstance(item, _Other):
                self._add_other(draft, item, block, number)
            else:
                self._add_broken(draft, item, block, number)
        self._finish_block(draft, block)

    def _is_announced_as_output(self, block: Block, introduction: str) -> bool:
        """Says whether a fence follows some code and words such as "It prints:"."""
        is_announced = block.fenced and self.snippets and _ANNOUNCES_OUTPUT.match(introduction)
        return bool(is_announced) and "import " not in " ".join(block.lines)

    def _add_statement(self, draft: _Draft, statement: Statement, block: Block) -> None:
        draft.left_out += draft.after_the_code
        draft.after_the_code.clear()
        if not (draft.statements or block.fenced):
            draft.introduction = self._last_prose()
        draft.statements.append(statement)

    def _add_broken(self, draft: _Draft, broken: _Broken, block: Block, number: int) -> None:
        if broken.breaks_off and draft.statements:
            draft.cut_short = True
            self._note_the_cut(broken.lines[0])
        elif block.fenced or draft.statements or len(broken.lines) > 2:
            draft.broken = draft.broken or broken.lines[0].strip()
        else:
            # A line or two in the middle of prose is more likely a mention than a program.
            self._add_other(draft, _Other(broken.lines), block, number)

    def _add_other(self, draft: _Draft, other: _Other, block: Block, number: int) -> None:
        if draft.statements:
            if block.fenced and other.first and not other.is_log:
                draft.after_the_code.append(other.first.strip())
            if recognising.is_printed_value(other.first):
                draft.statements[-1] = printing(draft.statements[-1])
        is_verbatim = block.fenced or other.is_log
        self.text += [Line(line.removeprefix(OUTPUT), is_verbatim, number) for line in other.lines]
        if not is_verbatim:
            self._close_snippet(draft, cut_short=False)

    def _finish_block(self, draft: _Draft, block: Block) -> None:
        if block.breaks_off and len(draft.statements) > 1:
            last = draft.statements[-1]
            # A line that is cut inside a name still parses, and would raise an error of its own.
            if last.needs and not last.calls:
                draft.statements.pop()
                self._note_the_cut(last.text)
        for line in draft.after_the_code:
            if recognising.looks_like_a_call(line):
                # It may be the very line that fails, so a clean run then proves nothing.
                draft.left_out.append(line)
                draft.cut_short = True
        if draft.left_out and draft.statements:
            lines = counted(len(draft.left_out), "line")
            example = draft.left_out[0][:_LONGEST_IN_A_NOTE]
            self._notes.append(f"left out {lines} that Python cannot run, such as '{example}'")
        self._close_snippet(draft, cut_short=draft.cut_short)

    def _close_snippet(self, draft: _Draft, *, cut_short: bool) -> None:
        """Keeps what the draft holds as a snippet, and empties it for the next."""
        if draft.statements or draft.broken:
            statements, notes = tuple(draft.statements), tuple(self._notes)
            self.snippets.append(
                Snippet(statements, draft.introduction, draft.broken, cut_short, notes)
            )
        draft.statements.clear()
        draft.broken = ""
        self._notes.clear()

    def _note_the_cut(self, code: str) -> None:
        start = code.strip()[:_LONGEST_IN_A_NOTE]
        self._notes.append(f"left out its end, which breaks off, from '{start}' on")

    def _last_prose(self) -> str:
        """Returns the line of prose just above, or "" if there is none nearby."""
        for line in reversed(self.text[-_LINES_BACK_TO_AN_INTRODUCTION:]):
            if line.text and not line.verbatim:
                return line.text[-_LONGEST_INTRODUCTION:]
        return ""


class _Cutter:
    """Cuts blocks into items. Its limits hold for a whole report, and keep the work linear.

    It appends a note to `notes` for each line that it mends.
    """

    def __init__(self, quoted: frozenset[str], notes: list[str]) -> None:
        self._quoted = quoted
        self._notes = notes
        self._statements_tried = 0
        self._characters_read_in_vain = 0
        self._mends_tried = 0

    def items(self, lines: list[str], *, fenced: bool) -> Iterator[_Item]:
        """Yields the items of one block. Comments and blank lines go with the item below them."""
        known = {"tf"}
        comments: list[str] = []
        follows_code = False
        start = 0
        while start < len(lines):
            code = lines[start].lstrip()
            is_heading = not fenced and lines[start].startswith("##")
            if not code or (code.startswith("#") and not is_heading):
                comments.append(code)
                start += 1
                continue
            item, end = self._item_at(lines, start, comments, known, fenced=fenced)
            if isinstance(item, Statement):
                known |= item.defines
            elif self._mend(lines, _lines_worth_mending(item, lines, start, end)):
                continue  # Read it again.
            yield item
            follows_code = isinstance(item, Statement)
            comments = []
            start = end
        if any(comments) and fenced and follows_code:
            yield Statement.written("\n".join(comments).rstrip())
        elif any(comments):
            yield _Other(tuple(comments))

    def _item_at(
        self, lines: list[str], start: int, comments: list[str], known: set[str], *, fenced: bool
    ) -> tuple[_Item, int]:
        """Returns the item that begins at a line, and the index after its last line."""
        line = lines[start]
        if line.startswith(OUTPUT):
            return _Other((*comments, line), is_log=True), start + 1

        code = line.lstrip()[:_LONGEST_EXAMINED]
        is_whole = True
        if recognising.may_be_code(code, known) and not exception_in(line):
            end, is_whole = recognising.statement_extent(lines, start)
            if statement := self._parsed(lines[start:end], comments, is_whole=is_whole):
                if recognising.is_output(statement, known):
                    return _Other((*comments, *lines[start:end])), end
                return statement, end

        if opens_traceback(line) or exception_in(line):
            end = recognising.log_end(lines, start)
            return _Other((*comments, *lines[start:end]), is_log=True), end
        if recognising.was_meant_as_code(code, fenced=fenced):
            end = recognising.indented_end(lines, start)
            breaks_off = end == len(lines) and not is_whole
            return _Broken(tuple(lines[start:end]), breaks_off), end
        return _Other((*comments, line)), start + 1

    def _parsed(self, lines: list[str], comments: list[str], *, is_whole: bool) -> Statement | None:
        """Returns the lines as a statement, if they parse. The work counts against the limits."""
        self._statements_tried += 1
        check_count(self._statements_tried)
        text = "\n".join(without_margin(lines, indent_of(lines[0])))
        if is_whole and (tree := parse(text)):
            return Statement.of("\n".join([*comments, text]), tree)
        self._characters_read_in_vain += len(text) - len(lines[0])
        if self._characters_read_in_vain > _MOST_READ_IN_VAIN:
            raise InputError(
                "is too tangled to tell code from text", hint="Save the code alone as a .py file."
            )
        return None

    def _mend(self, lines: list[str], indices: range) -> bool:
        """Mends the first of those lines that can be mended, in place. Says whether it did."""
        for index in indices:
            if self._mends_tried > _MOST_MENDS:
                break
            code = lines[index].strip()
            if len(code) > mending.LONGEST_MENDED or mending.is_sound(code):
                continue
            self._mends_tried += 1
            if mend := mending.mended(code, self._quoted):
                lines[index] = lines[index].replace(code, mend.code)
                shown = code[:_LONGEST_IN_A_NOTE]
                self._notes.append(f"mended the line '{shown}': {mend.what_was_done}")
                return True
        return False


def _is_pasted_output(items: Sequence[_Item]) -> bool:
    """Says whether a fence is a program's output, of which some lines happen to parse.

    It then begins with what is no code, and nothing in it defines or prints anything.
    """
    statements = [item for item in items if isinstance(item, Statement)]
    if not statements or not isinstance(items[0], _Other) or items[0].is_log:
        return False
    if any(isinstance(item, _Broken) for item in items):
        return False
    return not any(one.defines or "print" in one.text for one in statements) and (
        len(statements) < len(items) - len(statements)
    )


def _lines_worth_mending(item: _Other | _Broken, lines: list[str], start: int, end: int) -> range:
    """Returns all the lines of broken code, or the first of other lines if it resembles code."""
    if isinstance(item, _Broken):
        return range(start, end)
    line = lines[start]
    if recognising.is_likely_code(line.lstrip()[:_LONGEST_EXAMINED]) or _CURLY_IN_CODE.search(line):
        return range(start, start + 1)
    return range(0)


def _quoted_lines(blocks: Sequence[Block]) -> Iterator[str]:
    """Yields the code that tracebacks show: after IPython's "----> 12", or under a frame."""
    for block in blocks:
        for above, line in pairwise(("", *block.lines)):
            shaft, _, after_arrow = line.partition("> ")
            numbered = after_arrow.lstrip()
            if numbered[:1].isdigit() and not shaft.strip("-"):
                yield numbered.partition(" ")[2].strip()
            elif line[:1].isspace() and is_frame(above) and not is_frame(line):
                yield line.strip()
