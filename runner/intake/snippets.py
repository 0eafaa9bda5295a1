"""Sifts a report's lines into runs of Python statements and everything else: prose, output and logs.

Python's parser decides what is code. The patterns here only say where a statement may begin, and which lines that do
not parse were meant to.
"""

import ast
import html
import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

from runner.domain.errors import InputError
from runner.intake.blocks import OUTPUT, Block, is_magic, script_lines
from runner.intake.candidates import Line
from runner.intake.completing import printing
from runner.intake.logs import LOGGED, exception_in, indent_of, is_frame, opens_traceback
from runner.intake.syntax import Statement, called_name, parse
from runner.reports.phrases import counted

MAX_STATEMENTS = 10_000
_MOST_READ_AGAIN = 2**20
"""A line that opens a bracket is read on from, and may turn out to be prose. So many characters may be read in vain."""
_MOST_MENDS = 50
_LONGEST_MENDED = 300

_COMPOUND = ("def ", "class ", "with ", "for ", "while ", "if ", "try:", "async ", "match ")
_KEYWORDS = (*_COMPOUND, "import ", "from ", "assert ", "raise ", "del ", "@", '"""', "'''")
_CLAUSES = ("else:", "else :", "elif ", "except ", "except:", "finally:")
_EXPRESSION = re.compile(r"""[(\[]++(?:$|[^\W\d])|["']|[^\W\d][\w.]*+(?:\s*+[^\w\s]|$)""")
_SURELY_CODE = re.compile(
    r"def \w+ ?\(|class \w+[(:]|with [\w.]++\(.*:$|for [\w, ]{1,40} in \S+:$|try:$|if __name__|@[\w.]*function"
    r"|[\w.]++(?:, ?\w++)*+ ?= ?(?:\S++ [-+*/@] ){0,3}(?!tf\.Tensor\(|Tensor\(|array\()[\w.]++\("
)
_LIKELY_CODE = re.compile(r"""[\w., ]{1,60}= ?[\w.]++\(|[a-z_]\w*+\.[\w.]++\(|print[( ]["'\w]""")
_PRINTED_TENSOR = re.compile(r"""(?<!\w)(?:tf\.Tensor\(|Tensor\(")|(?<![\w.])array\(|<tf\.""")
_PRINTED_VALUES = ("Out[", "Out [", "<tf.", "array(", "TensorShape(")
_ANNOUNCES_OUTPUT = re.compile(
    r"\W*+(?:(?:it|this|which|and) )?(?:prints|outputs?|gives)\W*$", re.I
)
_TOKEN = re.compile(r'''\\.|"""|\'\'\'|["'#()\[\]{}]''')
_STRAIGHT = str.maketrans("“”„‘’−–", '"""\'\'--')  # noqa: RUF001
_REPRS = frozenset(
    {
        "array",
        "Tensor",
        "TensorShape",
        "TensorSpec",
        "SparseTensor",
        "IndexedSlices",
        "tensor",
        "Array",
        "Dimension",
    }
    | {"SparseTensorValue", "DeviceArray", "PhysicalDevice", "LogicalDevice", "ListWrapper"}
)


class Snippet(Struct, frozen=True):
    statements: tuple[Statement, ...]
    introduction: str
    """The text just above it."""
    broken: str = ""
    """The first line of the first statement that does not parse."""
    cut_short: bool = False
    notes: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        return "\n".join(statement.text for statement in self.statements).strip("\n")

    @property
    def runs_something(self) -> bool:
        return any(statement.runs_something for statement in self.statements)


class Sifted(Struct, frozen=True):
    snippets: list[Snippet]
    text: list[Line]
    quoted: frozenset[str]
    """The lines of code that its tracebacks show."""


class _Other(Struct, frozen=True):
    """Lines that are not code."""

    lines: tuple[str, ...]
    log: bool = False

    @property
    def first(self) -> str:
        return next((line for line in self.lines if line and not line.startswith("#")), "")


class _Broken(Struct, frozen=True):
    """A statement that was meant as code, and does not parse."""

    lines: tuple[str, ...]
    breaks_off: bool
    """Its end is missing, and nothing follows it."""


def separate(blocks: Sequence[Block]) -> Sifted:
    sifter = _Sifter(frozenset(_quoted_lines(blocks)))
    for number, block in enumerate(blocks):
        sifter.read(block, number)
    return Sifted(sifter.snippets, sifter.text, sifter.quoted)


def check_count(statements: int) -> None:
    if statements > MAX_STATEMENTS:
        raise InputError(
            f"has more than {MAX_STATEMENTS:,} statements, or lines that look like one"
        )


class _Sifter:
    """Reads the blocks of one report in order. Its limits hold for the whole report, and keep the work linear."""

    def __init__(self, quoted: frozenset[str]) -> None:
        self.quoted = quoted
        self.snippets: list[Snippet] = []
        self.text: list[Line] = []
        self._tried = self._read_in_vain = self._mends_tried = 0
        self._notes: list[str] = []

    def read(self, block: Block, number: int) -> None:
        introduction = self._last_words()
        is_announced = block.fenced and self.snippets and _ANNOUNCES_OUTPUT.match(introduction)
        if block.foreign or (is_announced and "import " not in " ".join(block.lines)):
            self.text += [Line(line, block.fenced, number) for line in block.lines]
            return
        run: list[Statement] = []
        broken, cut_short = "", block.breaks_off
        left_out = [line.strip() for line in block.lines if is_magic(line)]
        between: list[str] = []
        for item in self._items(script_lines(block), fenced=block.fenced):
            if isinstance(item, Statement):
                left_out, between = left_out + between if between else left_out, []
                introduction = introduction if run or block.fenced else self._last_words()
                run.append(item)
            elif isinstance(item, _Broken) and item.breaks_off and run:
                cut_short = True
                self._notes.append(
                    f"left out its end, which breaks off, from '{item.lines[0].strip()[:60]}' on"
                )
            elif isinstance(item, _Broken) and (block.fenced or run or len(item.lines) > 2):
                broken = broken or item.lines[0].strip()
            else:
                other = item if isinstance(item, _Other) else _Other(item.lines)
                if run and block.fenced and other.first and not other.log:
                    between.append(other.first.strip())
                if run and _is_printed_value(other.first):
                    run[-1] = printing(run[-1])
                self.text += [
                    Line(one.removeprefix(OUTPUT), block.fenced or other.log, number)
                    for one in other.lines
                ]
                if not block.fenced and not other.log:
                    self._close(Snippet(tuple(run), introduction, broken))
                    run, broken = [], ""
        if block.breaks_off and run[1:] and run[-1].needs and not run[-1].calls:
            # A line that is cut inside a name still parses, and would raise an error of its own.
            self._notes.append(
                f"left out its end, which breaks off, from '{run.pop().text.strip()[:60]}' on"
            )
        if left_out and run:
            self._notes.append(
                f"left out {counted(len(left_out), 'line')} that Python cannot run, such as '{left_out[0][:60]}'"
            )
        self._close(Snippet(tuple(run), introduction, broken, cut_short))

    def _close(self, snippet: Snippet) -> None:
        if snippet.statements or snippet.broken:
            self.snippets.append(replace(snippet, notes=tuple(self._notes)))
        self._notes = []

    def _last_words(self) -> str:
        return next(
            (
                line.text[-300:]
                for line in reversed(self.text[-5:])
                if line.text and not line.verbatim
            ),
            "",
        )

    def _items(self, lines: list[str], *, fenced: bool) -> Iterator[Statement | _Other | _Broken]:
        above: list[str] = []
        known = {"tf"}
        start, follows_code = 0, False
        while start < len(lines):
            code = lines[start].lstrip()
            if not code or (code.startswith("#") and (fenced or not lines[start].startswith("##"))):
                above.append(code)
                start += 1
                continue
            item, end = self._item(lines, start, above, known, fenced=fenced)
            if isinstance(item, Statement):
                known |= item.defines
            elif self._mend(lines, start, end, is_broken=isinstance(item, _Broken)):
                continue
            yield item
            above, start, follows_code = [], end, isinstance(item, Statement)
        if any(above):
            yield (
                Statement.written("\n".join(above).rstrip())
                if fenced and follows_code
                else _Other(tuple(above))
            )

    def _item(
        self, lines: list[str], start: int, above: list[str], known: set[str], *, fenced: bool
    ) -> tuple[Statement | _Other | _Broken, int]:
        """What begins at a line, and where it ends."""
        line = lines[start]
        code = line.lstrip()[:500]
        if line.startswith(OUTPUT):
            return _Other((*above, line), log=True), start + 1
        end, is_whole = start + 1, True
        if _may_be_code(code, known) and not exception_in(line):
            end, is_whole = _statement_end(lines, start)
            self._tried += 1
            check_count(self._tried)
            text = _dedented(lines[start:end])
            if is_whole and (tree := parse(text)):
                statement = Statement.of("\n".join([*above, text]), tree)
                return _Other((*above, *lines[start:end])) if _is_output(
                    statement, known
                ) else statement, end
            self._read_in_vain += len(text) - len(line)
            if self._read_in_vain > _MOST_READ_AGAIN:
                raise InputError(
                    "is too tangled to tell code from text",
                    hint="Save the code alone as a .py file.",
                )
        if opens_traceback(line) or exception_in(line):
            end = _log_end(lines, start)
            return _Other((*above, *lines[start:end]), log=True), end
        if _SURELY_CODE.match(code) or (
            fenced and _LIKELY_CODE.match(code) and not _PRINTED_TENSOR.search(code)
        ):
            end = _indented_end(lines, start)
            is_last = end == len(lines)
            return _Broken(tuple(lines[start:end]), breaks_off=is_last and not is_whole), end
        return _Other((*above, line)), start + 1

    def _mend(self, lines: list[str], start: int, end: int, *, is_broken: bool) -> bool:
        """Mends the first damaged line of a statement, in place, and says whether there was one."""
        if not (
            is_broken or _LIKELY_CODE.match(lines[start].lstrip()[:500]) or " = “" in lines[start]
        ):
            return False
        for index in range(start, end if is_broken else start + 1):
            code = lines[index].strip()
            if self._mends_tried > _MOST_MENDS or len(code) > _LONGEST_MENDED or _parses(code):
                continue
            self._mends_tried += 1
            if mend := _mended(code, self.quoted):
                lines[index] = lines[index].replace(code, mend[0])
                self._notes.append(f"mended the line '{code[:60]}': {mend[1]}")
                return True
        return False


def _quoted_lines(blocks: Sequence[Block]) -> Iterator[str]:
    for block in blocks:
        for above, line in pairwise(("", *block.lines)):
            arrow, _, rest = line.partition("> ")
            if rest and not arrow.strip("-") and rest.lstrip()[:1].isdigit():
                yield rest.lstrip().partition(" ")[2].strip()
            elif line[:1].isspace() and is_frame(above) and not is_frame(line):
                yield line.strip()


def _may_be_code(code: str, known: set[str]) -> bool:
    """Most lines of a log are told from code here, without the cost of parsing them."""
    if code.startswith(_KEYWORDS):
        return True
    start = _EXPRESSION.match(code)
    if start is None:
        return False
    first_name = start[0].partition(".")[0].rstrip(" [,+-*/@<>")
    return "=" in code or "(" in code or code.endswith(("[", ",", "\\")) or first_name in known


def _statement_end(lines: Sequence[str], start: int) -> tuple[int, bool]:
    """Where the statement ends, and whether it has closed all that it opened."""
    margin = indent_of(lines[start])
    depth, quote, continued, decorated, compound = 0, "", False, False, False
    end = start
    for index in range(start, len(lines)):
        line = lines[index]
        code = line.lstrip()
        if line.startswith(OUTPUT):
            break
        if not (depth or quote or continued):
            if not code or code.startswith("#"):
                continue
            belongs = decorated or (
                compound and (indent_of(line) > margin or code.startswith(_CLAUSES))
            )
            if index > start and not belongs:
                break
            decorated = code.startswith("@")
            compound = compound or code.replace("(", " ", 1).startswith(_COMPOUND)
        depth, quote = _scan(line, depth, quote)
        continued = line.endswith("\\")
        end = index + 1
        if len(quote) == 1 and not continued:
            break
    awaits_more = (
        continued
        or decorated
        or (lines[end - 1].endswith((":", "=")) and "#" not in lines[end - 1])
    )
    return end, not (depth or quote or awaits_more)


def _scan(line: str, depth: int, quote: str) -> tuple[int, str]:
    """The bracket depth and the open quote at the end of `line`."""
    for token in _TOKEN.findall(line):
        if quote:
            quote = "" if token.startswith(quote) else quote
        elif token == "#":
            break
        elif token[0] in "\"'":
            quote = token
        elif token in "([{":
            depth += 1
        elif token in ")]}" and depth:
            depth -= 1
    return depth, quote


def _dedented(lines: Sequence[str]) -> str:
    margin = indent_of(lines[0])
    return "\n".join(line[min(margin, indent_of(line)) :] for line in lines)


def _indented_end(lines: Sequence[str], start: int) -> int:
    end, margin = start + 1, indent_of(lines[start])
    while end < len(lines) and (not lines[end] or indent_of(lines[end]) > margin):
        end += 1
    return end


def _log_end(lines: Sequence[str], start: int) -> int:
    """A log quotes code, so it runs on through its paragraph and the indented ones that follow."""
    end, margin = start + 1, indent_of(lines[start])
    while end < len(lines):
        line = lines[end]
        new_paragraph = line and not lines[end - 1] and indent_of(line) <= margin
        if new_paragraph or (
            line.startswith(("import ", "from ")) and not opens_traceback(lines[end - 1])
        ):
            break
        end += 1
    return end


def _is_output(statement: Statement, known: set[str]) -> bool:
    """Printed values and scraps of prose that happen to parse: `True`, `loss: 0.3`, `array([1, 2])`."""
    match statement.tree.body:
        case [ast.AnnAssign(value=None)]:
            return True
        case [ast.Assign(value=ast.Call() as call)]:
            return called_name(call) == "Tensor" and any(
                given.arg == "shape" for given in call.keywords
            )
        case [ast.Expr(value=ast.Constant()) as node]:
            return node.end_lineno == node.lineno
        case [ast.Expr()] if not statement.calls:
            return not statement.needs & known
        case [ast.Expr()]:
            first = min(statement.calls, key=lambda call: (call.lineno, call.col_offset))
            name = called_name(first)
            if isinstance(first.func, ast.Attribute):
                return name == "Tensor"
            spaced_like_prose = (
                first.args and first.args[0].col_offset - (first.func.end_col_offset or 0) > 1
            )
            return name not in known and (
                name in _REPRS or bool(spaced_like_prose and name[:1].isupper())
            )
    return False


def _is_printed_value(line: str) -> bool:
    shown = line.removeprefix(OUTPUT)
    if not (line.startswith(OUTPUT) or shown.startswith(_PRINTED_VALUES)):
        return False
    return not (
        opens_traceback(shown)
        or exception_in(shown)
        or LOGGED.match(shown)
        or shown.startswith("---")
    )


def _mended(code: str, quoted: frozenset[str]) -> tuple[str, str] | None:
    """The line as it was meant, and what was done to it."""
    straight = code.translate(_STRAIGHT)
    plain = html.unescape(straight)
    alike = sorted(
        line for line in quoted if line[:10] == code[:10] and len(line) <= _LONGEST_MENDED
    )
    candidates = [
        (straight, "straightened its quotes and dashes"),
        (plain, "undid its HTML escapes"),
        (plain.removesuffix("."), "took off the full stop at its end"),
        *(
            (copy, "took the traceback's copy of it")
            for copy in get_close_matches(code, alike[:3], 1, 0.9)
        ),
    ]
    whole = next(
        ((text, what) for text, what in candidates if text != code and _parses(text)), None
    )
    is_part_of_a_statement = straight != code and code.endswith((",", "(", "["))
    return whole or (candidates[0] if is_part_of_a_statement else None)


def _parses(code: str) -> bool:
    """Whether a line could stand in a function, alone or as the head of a block."""
    return any(parse(f"def f():\n {code}{ending}") for ending in ("", " pass"))
