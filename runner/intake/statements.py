"""Sifts lines into Python statements and everything else: prose, output, logs."""

import ast
import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from runner.intake.logs import exception_in, indent_of, opens_traceback
from runner.intake.mending import mended_line
from runner.intake.prompts import OUTPUT
from runner.intake.syntax import Statement, called_name, parse
from runner.model.errors import InputError

_PASSES = 20
"""How many times over the text may be scanned. A line that opens a bracket is read on from, and may be prose."""

_START = re.compile(
    r"""[@(\["']|[^\W\d][\w.]*+(?:\s*+[^\w\s]|$)"""
    r"|(?:def|class|import|from|with|for|while|if|async|assert|raise|del|match) "
)
_SURELY_CODE = re.compile(
    r"def \w+ ?\(|class \w+[(:]|with [\w.]++\(.*:$|for [\w, ]{1,40} in \S+:$|try:$|if __name__|@[\w.]*function"
)
_LIKELY_CODE = re.compile(r"""[\w., ]{1,60}= ?[\w.]++\(|[a-z_]\w*+\.[\w.]++\(|print[( ]["'\w]""")
_ASSIGNMENT = re.compile(r"[\w.]++(?:, ?\w++)*+ ?= ?(?:\S++ [-+*/@] ){0,3}[\w.]++\(")
_DAMAGED_CODE = re.compile(r"[\w.]++(?:\(|\[| ?= ?\S)")
_PRINTED_TENSOR = re.compile(r"""(?<!\w)(?:tf\.Tensor\(|Tensor\(")|(?<![\w.])array\(|<tf\.""")
_CLAUSE = re.compile(r"(?:else|elif|except|finally)\b")
_TOKEN = re.compile(r'''\\.|"""|\'\'\'|["'#()\[\]{}]''')
_REPRS = frozenset(
    {"array", "Tensor", "TensorShape", "TensorSpec", "SparseTensor", "IndexedSlices", "tensor", "Array", "Dimension"}
    | {"SparseTensorValue", "DeviceArray", "PhysicalDevice", "LogicalDevice", "ListWrapper"}
)


class Other(Struct, frozen=True):
    """Lines that are not code."""

    lines: tuple[str, ...]
    broken: bool = False
    """They were meant as code, and do not parse."""
    log: bool = False


def sift(lines: Sequence[str], *, fenced: bool) -> Iterator[Statement | Other]:
    allowance = _PASSES * (sum(map(len, lines)) + len(lines)) + 100_000
    above: list[str] = []
    known: set[str] = set()
    start = 0
    while start < len(lines):
        line = lines[start]
        code = line.lstrip()
        end = start + 1
        if not code or (code.startswith("#") and (fenced or not line.startswith("##"))):
            above.append(code)
            start = end
            continue
        text, tree = "", None
        if _START.match(code) and not exception_in(line):
            end = _statement_end(lines, start)
            allowance -= sum(map(len, lines[start:end])) + end - start
            if allowance < 0:
                raise InputError("is too tangled to tell code from text", hint="Save the code alone as a .py file.")
            text = _dedented(lines[start:end])
            tree = parse(text)
        if tree and not _is_output(tree, known):
            found = Statement.of("\n".join([*above, text]), tree)
            known |= found.defines
            yield found
        else:
            other = _other(lines, start, end, parses=tree is not None, fenced=fenced)
            end = start + len(other.lines)
            yield Other((*above, *other.lines), other.broken, other.log)
        above, start = [], end
    if any(above):
        yield Other(tuple(above))


def _other(lines: Sequence[str], start: int, end: int, *, parses: bool, fenced: bool) -> Other:
    line = lines[start]
    if line.startswith(OUTPUT):
        return Other((line,), log=True)
    if opens_traceback(line) or exception_in(line):
        return Other(tuple(lines[start : _log_end(lines, start)]), log=True)
    if parses:
        return Other(tuple(lines[start:end]))
    code = line.lstrip()[:500]
    is_likely = (_LIKELY_CODE.match(code) or _ASSIGNMENT.match(code)) and not _PRINTED_TENSOR.search(code)
    is_damaged = _DAMAGED_CODE.match(code) and mended_line(code)
    if _SURELY_CODE.match(code) or is_damaged or (is_likely and (fenced or _ASSIGNMENT.match(code))):
        return Other(tuple(lines[start : _indented_end(lines, start)]), broken=True)
    return Other((line,))


def _statement_end(lines: Sequence[str], start: int) -> int:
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
            belongs = decorated or (compound and (indent_of(line) > margin or bool(_CLAUSE.match(code))))
            if index > start and not belongs:
                break
            decorated = code.startswith("@")
            compound = compound or bool(re.match(r"(?:def|class|with|for|while|if|try|async|match)\b", code))
        depth, quote = _scan(line, depth, quote)
        continued = line.endswith("\\")
        end = index + 1
        if len(quote) == 1 and not continued:
            break
    return end


def _scan(line: str, depth: int, quote: str) -> tuple[int, str]:
    """The bracket depth and the open quote at the end of `line`."""
    for token in _TOKEN.findall(line):
        if quote:
            quote = "" if token.startswith(quote) else quote
        elif token == "#":
            break
        elif token[0] in "\"'":
            quote = token
        else:
            depth = max(0, depth + (token in "([{") - (token in ")]}"))
    return depth, quote


def _dedented(lines: Sequence[str]) -> str:
    margin = indent_of(lines[0])
    return "\n".join(line[min(margin, indent_of(line)) :] for line in lines)


def _indented_end(lines: Sequence[str], start: int) -> int:
    end = start + 1
    while end < len(lines) and (not lines[end] or indent_of(lines[end]) > indent_of(lines[start])):
        end += 1
    return end


def _log_end(lines: Sequence[str], start: int) -> int:
    """A log quotes code, so it runs on through its paragraph and the indented ones that follow."""
    end = start + 1
    while end < len(lines):
        line = lines[end]
        new_paragraph = line and not lines[end - 1] and indent_of(line) <= indent_of(lines[start])
        if new_paragraph or (line.startswith(("import ", "from ")) and not opens_traceback(lines[end - 1])):
            break
        end += 1
    return end


def _is_output(tree: ast.Module, known: set[str]) -> bool:
    """Printed values and scraps of prose that happen to parse: `True`, `loss: 0.3`, `array([1, 2])`."""
    if len(tree.body) != 1:
        return False
    node = tree.body[0]
    if isinstance(node, ast.AnnAssign):
        return node.value is None
    if isinstance(node, ast.Assign) and isinstance(node.value, ast.Call):
        return called_name(node.value) == "Tensor" and any(given.arg == "shape" for given in node.value.keywords)
    if not isinstance(node, ast.Expr) or (isinstance(node.value, ast.Constant) and node.end_lineno != node.lineno):
        return False
    parts = list(ast.walk(node))
    calls = [part for part in parts if isinstance(part, ast.Call)]
    if not calls:
        return not any(isinstance(part, ast.Name) and (part.id in known or part.id == "tf") for part in parts)
    first = calls[0]
    if isinstance(first.func, ast.Attribute):
        return first.func.attr == "Tensor"
    spaced_like_prose = first.args and first.args[0].col_offset - (first.func.end_col_offset or 0) > 1
    return called_name(first) not in known and (
        called_name(first) in _REPRS or bool(spaced_like_prose and called_name(first)[:1].isupper())
    )
