"""Tells code from prose and output, and finds where a statement or a log ends.

Python's parser has the last word on what is code. The patterns here only say where a statement may
begin, and which lines that do not parse were meant to. A parameter `known` holds the names that
the code above has defined.
"""

import ast
import re
from collections.abc import Sequence, Set
from typing import NamedTuple

from runner.intake.logs import LOGGED, exception_in, indent_of, opens_traceback
from runner.intake.sessions import OUTPUT
from runner.intake.syntax import Statement, called_name

_COMPOUND = ("def ", "class ", "with ", "for ", "while ", "if ", "try:", "async ", "match ")
_KEYWORDS = (*_COMPOUND, "import ", "from ", "assert ", "raise ", "del ", "@", '"""', "'''")
_CLAUSES = ("else:", "else :", "elif ", "except ", "except:", "finally:")
_EXPRESSION = re.compile(
    r"[(\[]++(?:$|[^\W\d])"  # Brackets before a name. Before a number they are printed output.
    r"""|["']"""
    r"|[^\W\d][\w.]*+(?:\s*+[^\w\s]|$)"  # A name that no other word follows, as one would in prose.
)
_SURELY_CODE = re.compile(
    # The head of a block, or a decorator.
    r"def \w+ ?\(|class \w+[(:]|with [\w.]++\(.*:$|for [\w, ]{1,40} in \S+:$|try:$|if __name__"
    r"|@[\w.]*function"
    # The assignment of a call, perhaps after some arithmetic, unless it is a printed tensor.
    r"|[\w.]++(?:, ?\w++)*+ ?= ?(?:\S++ [-+*/@] ){0,3}(?!tf\.Tensor\(|Tensor\(|array\()[\w.]++\("
)
_LIKELY_CODE = re.compile(r"""[\w., ]{1,60}= ?[\w.]++\(|[a-z_]\w*+\.[\w.]++\(|print[( ]["'\w]""")
"""A looser assignment of a call, the call of a method, or a print."""
_PRINTED_TENSOR = re.compile(r"""(?<!\w)(?:tf\.Tensor\(|Tensor\(")|(?<![\w.])array\(|<tf\.""")
_CALL_OF_A_LIBRARY = re.compile(r"(?:[^=]{1,80}= ?)?(?:tf|tfp|keras|np)\.[\w.]++\(")
_PRINTED_VALUES = ("Out[", "Out [", "<tf.", "array(", "TensorShape(")
_REPRS = frozenset(
    {
        *("array", "Array", "DeviceArray", "tensor", "Tensor", "SparseTensor", "SparseTensorValue"),
        *("IndexedSlices", "TensorShape", "TensorSpec", "Dimension", "ListWrapper"),
        *("PhysicalDevice", "LogicalDevice"),
    }
)
"""The classes whose printed form parses as a call."""
_TOKEN = re.compile(r'''\\.|"""|\'\'\'|["'#()\[\]{}]''')
"""An escape, a quote, the start of a comment or a bracket."""


class Extent(NamedTuple):
    """How far a statement reaches."""

    end: int
    """The index after its last line."""
    is_whole: bool
    """Whether it has closed all that it opened."""


def may_be_code(code: str, known: Set[str]) -> bool:
    """Says whether a line is worth parsing. This spares that cost for most lines of a log."""
    if code.startswith(_KEYWORDS):
        return True
    start = _EXPRESSION.match(code)
    if start is None:
        return False
    first_name = start[0].partition(".")[0].rstrip(" [,+-*/@<>")
    return "=" in code or "(" in code or code.endswith(("[", ",", "\\")) or first_name in known


def is_likely_code(code: str) -> bool:
    return bool(_LIKELY_CODE.match(code))


def looks_like_a_call(line: str) -> bool:
    """Says whether a line that does not parse has a call of TensorFlow, Keras or NumPy in it."""
    return bool(_CALL_OF_A_LIBRARY.match(line)) and not _PRINTED_TENSOR.search(line)


def was_meant_as_code(code: str, *, fenced: bool) -> bool:
    """Says whether a line that does not parse is broken code. In a fence, less is enough."""
    if _SURELY_CODE.match(code):
        return True
    return fenced and is_likely_code(code) and not _PRINTED_TENSOR.search(code)


def is_output(statement: Statement, known: Set[str]) -> bool:
    """Says whether what parsed is only a printed value or a scrap of prose."""
    match statement.tree.body:
        case [ast.AnnAssign(value=None)]:  # loss: 0.3
            return True
        case [ast.Assign(value=ast.Call() as call)]:  # x = tf.Tensor(1, shape=())
            has_shape = any(keyword.arg == "shape" for keyword in call.keywords)
            return called_name(call) == "Tensor" and has_shape
        case [ast.Expr(value=ast.Constant()) as node]:  # True. A longer one is a docstring.
            return node.end_lineno == node.lineno
        case [ast.Expr()] if not statement.calls:  # Hello, world
            return not statement.needs & known
        case [ast.Expr()]:  # array([1, 2])
            first_call = min(statement.calls, key=lambda call: (call.lineno, call.col_offset))
            return _is_no_real_call(first_call, known)
    return False


def is_printed_value(line: str) -> bool:
    """Says whether a line is the value that a session showed for the expression above it."""
    shown = line.removeprefix(OUTPUT)
    if not (line.startswith(OUTPUT) or shown.startswith(_PRINTED_VALUES)):
        return False
    is_error = opens_traceback(shown) or exception_in(shown) or shown.startswith("---")
    return not (is_error or LOGGED.match(shown))


def statement_extent(lines: Sequence[str], start: int) -> Extent:
    """Finds where the statement that begins at `start` ends, without parsing it."""
    margin = indent_of(lines[start])
    depth = 0
    quote = ""
    is_continued = False  # The last line ended in a backslash.
    is_decorated = False  # The last logical line was a decorator.
    is_compound = False
    end = start
    for index in range(start, len(lines)):
        line = lines[index]
        if line.startswith(OUTPUT):
            break
        begins_a_logical_line = not (depth or quote or is_continued)
        if begins_a_logical_line:
            code = line.lstrip()
            if not code or code.startswith("#"):
                continue
            in_its_body = is_compound and (indent_of(line) > margin or code.startswith(_CLAUSES))
            if index > start and not (is_decorated or in_its_body):
                break
            is_decorated = code.startswith("@")
            # People also write "if(x):".
            is_compound = is_compound or code.replace("(", " ", 1).startswith(_COMPOUND)
        depth, quote = _scan(line, depth, quote)
        is_continued = line.endswith("\\")
        end = index + 1
        if len(quote) == 1 and not is_continued:
            break  # Only a triple quote reaches past its line. This may be an apostrophe.
    last_line = lines[end - 1]
    ends_midway = last_line.endswith((":", "=")) and "#" not in last_line
    return Extent(end, is_whole=not (depth or quote or is_continued or is_decorated or ends_midway))


def indented_end(lines: Sequence[str], start: int) -> int:
    """Returns the index after a line and all that is indented under it."""
    margin = indent_of(lines[start])
    end = start + 1
    while end < len(lines) and (not lines[end] or indent_of(lines[end]) > margin):
        end += 1
    return end


def log_end(lines: Sequence[str], start: int) -> int:
    """Returns the index after a traceback.

    A traceback quotes code, so it runs on through its paragraph and the indented ones that follow.
    """
    margin = indent_of(lines[start])
    for index in range(start + 1, len(lines)):
        line, previous = lines[index], lines[index - 1]
        begins_a_paragraph = line and not previous and indent_of(line) <= margin
        begins_a_script = line.startswith(("import ", "from ")) and not opens_traceback(previous)
        if begins_a_paragraph or begins_a_script:
            return index
    return len(lines)


def _scan(line: str, depth: int, quote: str) -> tuple[int, str]:
    """Returns the depth of brackets and the open quote after a line, from those before it."""
    for token in _TOKEN.findall(line):
        if quote:
            if token.startswith(quote):
                quote = ""
        elif token == "#":
            break
        elif token[0] in "\"'":
            quote = token
        elif token in "([{":
            depth += 1
        elif token in ")]}" and depth:
            depth -= 1
    return depth, quote


def _is_no_real_call(call: ast.Call, known: Set[str]) -> bool:
    """Says whether a call is the printed form of a value, or prose such as "Output (wrong)"."""
    name = called_name(call)
    if isinstance(call.func, ast.Attribute):
        return name == "Tensor"
    if name in known:
        return False
    if name in _REPRS:
        return True
    # In code, only the bracket lies between a function's name and its first argument.
    has_a_space = bool(call.args) and call.args[0].col_offset - (call.func.end_col_offset or 0) > 1
    return has_a_space and name[:1].isupper()
