"""Rewrites a script's files so that the watcher sees their values, or so that a switch is set.

Text is only inserted, so the script stays in the syntax of its own Python, and AutoGraph can read it.
"""

import ast
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from runner.domain.case import OUR_FOLDER
from runner.system.syntax import parse_python

FOLDER = f"{OUR_FOLDER}/why"
_WATCHER = "_tfmatrix_why"
_PRELUDE = (
    f'hasattr(__import__("builtins"), "{_WATCHER}") '
    f'or exec(open("{FOLDER}/watcher").read(), {{"__name__": "tfmatrix_watcher"}})'
)
_COMPREHENSION = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp
_OPERATION = ast.Call | ast.BinOp | ast.UnaryOp | ast.Compare | ast.Subscript
_HAS_NO_VALUE = (
    ast.Name
    | ast.Constant
    | ast.Lambda
    | ast.JoinedStr
    | ast.GeneratorExp
    | ast.Starred
    | ast.Slice
)
_FREE = re.compile(
    r"(\b|_)(rand\w*|rng|shuffle|sample|choice|permutation|time|time_ns|now|perf_counter|monotonic|default_timer|getpid|id|hash|svd|eigh?|qr)\b"
)
_BRINGS_TENSORFLOW = ("tensorflow", "keras", "tf_keras", "tensorflow_probability")


class Site(NamedTuple):
    """An expression whose values can be watched."""

    file: str
    line: int
    """The first line of its statement."""
    statement: str
    """Its statement's first line, as it is written."""
    text: str
    owner: str
    """The name of the site that is its whole statement."""
    function: tuple[str, int]
    """The file and the first line of the function that holds it, or line 0."""
    is_call: bool = False
    is_free: bool = False
    """Whether two right runs may disagree on it, as on a draw, the clock or the signs of a decomposition."""
    is_lookup: bool = False
    """Whether it only fetches what was computed elsewhere."""
    is_lambda: bool = False
    has_parts: bool = False
    """Whether it is a statement with operations that are watched only on request."""


class Rewritten(NamedTuple):
    files: dict[str, bytes]
    sites: dict[str, Site]


def watched(sources: Mapping[str, bytes], in_detail: str = "") -> Rewritten:
    """Every statement is watched as a whole, and each operation of the statement `in_detail`."""
    rewritten = Rewritten({}, {})
    for number, (name, source) in enumerate(sorted(sources.items())):
        if tree := parse_python(source):
            file = _WatchedFile(name, source, tree, f"{number}.", in_detail)
            if file.sites and parse_python(text := file.text.result()):
                rewritten.files[name] = text
                rewritten.sites.update(file.sites)
    return rewritten


def with_statement(sources: Mapping[str, bytes], statement: str) -> dict[str, bytes]:
    """The files that import TensorFlow, with `statement` after the import and on the same line."""
    changed = {}
    for name, source in sources.items():
        tree = parse_python(source)
        imports = [node for node in ast.walk(tree) if _brings_tensorflow(node)] if tree else []
        if imports:
            text = _Text(source)
            text.insert(text.end(imports[0]), f"; {statement}")
            changed[name] = text.result()
    return changed


def _brings_tensorflow(node: ast.AST) -> bool:
    modules = [one.name for one in node.names] if isinstance(node, ast.Import) else []
    if isinstance(node, ast.ImportFrom) and not node.level:
        modules = [node.module or ""]
    return any(module.partition(".")[0] in _BRINGS_TENSORFLOW for module in modules)


class _Text:
    """Source code and what is to be inserted into it. Places are counted in bytes, as the parser counts them."""

    def __init__(self, source: bytes) -> None:
        self._source = source.removeprefix(b"\xef\xbb\xbf")
        self._lines = self._source.splitlines(keepends=True)
        self._starts = [0]
        for line in self._lines:
            self._starts.append(self._starts[-1] + len(line))
        self._insertions: list[tuple[int, str]] = []

    def start(self, node: ast.AST) -> int:
        return self._starts[getattr(node, "lineno", 1) - 1] + getattr(node, "col_offset", 0)

    def end(self, node: ast.AST) -> int:
        return self._starts[getattr(node, "end_lineno", 1) - 1] + getattr(node, "end_col_offset", 0)

    def of(self, node: ast.AST) -> str:
        return self._source[self.start(node) : self.end(node)].decode(errors="replace")

    def line(self, number: int) -> str:
        return self._lines[number - 1].decode(errors="replace").strip()

    def insert(self, place: int, text: str) -> None:
        """Insertions at one place keep the order in which they were made."""
        self._insertions.append((place, text))

    def insert_before(self, statement: ast.stmt, new: str) -> None:
        first = min(
            [statement.lineno, *(one.lineno for one in getattr(statement, "decorator_list", ()))]
        )
        indent = self._lines[first - 1][: statement.col_offset]
        if indent.strip():
            self.insert(self.start(statement), f"{new}; ")
        else:
            self.insert(self._starts[first - 1] + len(indent), f"{new}\n{indent.decode()}")

    def result(self) -> bytes:
        pieces, done = [], 0
        for place, text in sorted(self._insertions, key=lambda insertion: insertion[0]):
            pieces += [self._source[done:place], text.encode()]
            done = place
        return b"".join([*pieces, self._source[done:]])


class _WatchedFile:
    def __init__(
        self, name: str, source: bytes, tree: ast.Module, prefix: str, in_detail: str
    ) -> None:
        self.text = _Text(source)
        self.sites: dict[str, Site] = {}
        self._name, self._prefix, self._in_detail = name, prefix, in_detail
        nodes = list(ast.walk(tree))
        self._variables = {
            node.id
            for node in nodes
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
        }
        self._variables |= {node.arg for node in nodes if isinstance(node, ast.arg)}
        self._functions = [
            (one.lineno, one.end_lineno or 0) for one in nodes if isinstance(one, ast.FunctionDef)
        ]
        imports = (node for node in nodes if isinstance(node, ast.Import))
        self._modules = {
            one.asname or one.name.partition(".")[0] for node in imports for one in node.names
        }
        # After the first imports, so that the script can still be forked from a process that has made them.
        if first := next((one for one in tree.body if not _is_import_or_text(one)), None):
            self.text.insert_before(first, _PRELUDE)
        self._block(tree.body)

    def _block(self, body: list[ast.stmt]) -> None:
        for statement in body:
            self._statement(statement)
            for field in ("body", "handlers", "cases", "orelse", "finalbody"):
                for part in getattr(statement, field, ()):
                    self._block([part] if isinstance(part, ast.stmt) else part.body)

    def _statement(self, statement: ast.stmt) -> None:
        match statement:
            case ast.FunctionDef(args=signature, body=body):
                parameters = [*signature.posonlyargs, *signature.args, *signature.kwonlyargs]
                if first := next((one for one in body if not _is_text(one)), None):
                    for parameter in (one for one in parameters if one.arg not in ("self", "cls")):
                        site = self._add(statement, parameter)
                        self.text.insert_before(
                            first, f"{parameter.arg} = {_WATCHER}.input({site!r}, {parameter.arg})"
                        )
            case ast.For(target=target, iter=source, body=body):
                self._whole(statement, source)
                for name in _assigned_names(target):
                    site = self._add(statement, name, shown=source)
                    self.text.insert_before(
                        body[0], f"{name.id} = {_WATCHER}.result({site!r}, {name.id})"
                    )
            case ast.AugAssign(target=target, value=value):
                self._whole(statement, value)
                if not any(isinstance(part, ast.Call | ast.NamedExpr) for part in ast.walk(target)):
                    site, text = self._add(statement, target, shown=statement), self.text.of(target)
                    self.text.insert(
                        self.text.end(statement), f"; {text} = {_WATCHER}.result({site!r}, {text})"
                    )
            case ast.Assign(value=value) | ast.Expr(value=value):
                self._whole(statement, value)
            case ast.AnnAssign(value=ast.expr() as value) | ast.Return(value=ast.expr() as value):
                self._whole(statement, value)
            case ast.If(test=value) | ast.While(test=value):
                self._whole(statement, value)
            case ast.Assert(test=value):
                self._parts(
                    statement, value, self._site_name(value), all_of_them=False, is_judging=True
                )

    def _whole(self, statement: ast.stmt, value: ast.expr) -> None:
        if isinstance(value, ast.Yield) and value.value:
            value = value.value
        site = self._site_name(value)
        if isinstance(value, _HAS_NO_VALUE | ast.Yield | ast.YieldFrom | ast.Await):
            self._parts(statement, value, site, all_of_them=False)
            return
        self._add(statement, value, owner=site)
        state = ", ".join(
            f"{path!r}: {path.partition('.')[0]}" for path in dict.fromkeys(self._mentioned(value))
        )
        is_for_effect = isinstance(statement, ast.Expr)
        may_change_state = isinstance(value, ast.Call) and (
            is_for_effect or not self._is_of_a_module(value)
        )
        self.text.insert(
            self.text.start(value),
            f"{_WATCHER}.end({site!r}, {_WATCHER}.begin({site!r}, {{{state}}}), (",
        )
        self._parts(
            statement, value, site, all_of_them=site == self._in_detail, is_judging=is_for_effect
        )
        self.text.insert(self.text.end(value), f"), {not is_for_effect}, {may_change_state})")

    def _parts(
        self,
        statement: ast.stmt,
        node: ast.AST,
        owner: str,
        *,
        all_of_them: bool,
        is_judging: bool = False,
    ) -> None:
        """Watches the operations within `node` whose results may go to other code of the script's, or are drawn.

        `is_judging` says that `node` is a check or a print, whose own value is not watched.
        """
        for part in ast.iter_child_nodes(node):
            if isinstance(node, ast.Lambda) and part is node.body:
                self._lambda(statement, node, owner, all_of_them)
                continue
            is_handed_on = (
                isinstance(node, ast.Call)
                and part is not node.func
                and not self._is_of_a_module(node)
            )
            is_passed = is_handed_on or is_judging or isinstance(node, _COMPREHENSION)
            is_operation = isinstance(part, _OPERATION) and self._can_be_wrapped(part)
            if is_operation and (all_of_them or is_passed or self._is_free(part)):
                site = self._add(statement, part, owner=owner)
                self.text.insert(
                    self.text.start(part), f"{_WATCHER}.result({self._number(site)}, ("
                )
                self._parts(statement, part, owner, all_of_them=all_of_them)
                self.text.insert(self.text.end(part), "))")
                continue
            if is_operation and owner in self.sites:
                self.sites[owner] = self.sites[owner]._replace(has_parts=True)
            self._parts(
                statement,
                part,
                owner,
                all_of_them=all_of_them,
                is_judging=is_passed and not is_operation,
            )

    def _lambda(self, statement: ast.stmt, node: ast.Lambda, owner: str, all_of_them: bool) -> None:
        """A library calls it, so its arguments are recorded too. They cannot be held."""
        site, names = (
            self._add(statement, node.body, owner=owner),
            "".join(f"{one.arg}, " for one in node.args.args),
        )
        self.sites[site] = self.sites[site]._replace(is_lambda=True)
        number = self._number(site)
        self.text.insert(self.text.start(node.body), f"({_WATCHER}.input({number}, ({names})), ")
        self.text.insert(self.text.start(node.body), f"{_WATCHER}.result({number}, (")
        self._parts(statement, node.body, owner, all_of_them=all_of_them)
        self.text.insert(self.text.end(node.body), ")))[1]")

    def _add(
        self, statement: ast.stmt, node: ast.AST, shown: ast.AST | None = None, owner: str = ""
    ) -> str:
        name, shown = self._site_name(node), shown or node
        self.sites[name] = Site(
            self._name,
            statement.lineno,
            self.text.line(statement.lineno),
            " ".join(self.text.of(shown).split()),
            owner or name,
            (
                self._name,
                max(
                    (first for first, last in self._functions if first <= statement.lineno <= last),
                    default=0,
                ),
            ),
            is_call=isinstance(shown, ast.Call),
            is_free=self._is_free(shown),
            is_lookup=isinstance(shown, ast.Attribute),
        )
        return name

    def _site_name(self, node: ast.AST) -> str:
        return f"{self._prefix}{self.text.start(node)}.{self.text.end(node)}"

    @staticmethod
    def _number(site: str) -> str:
        """The site's name without quotes, which an f-string of an older Python could not hold."""
        return f"{_WATCHER}.name({site.replace('.', ', ')})"

    def _can_be_wrapped(self, node: ast.expr) -> bool:
        """Python 3.11 gives wrong places for some expressions in f-strings."""
        if not isinstance(getattr(node, "ctx", ast.Load()), ast.Load) or self.text.of(
            node
        ).startswith("super("):
            return False
        again = parse_python(f"({self.text.of(node)})")
        is_literal = isinstance(node, ast.UnaryOp) and isinstance(node.operand, ast.Constant)
        return not is_literal and again is not None and ast.unparse(again) == ast.unparse(node)

    def _is_free(self, node: ast.AST) -> bool:
        return isinstance(node, ast.Call) and bool(_FREE.search(_dotted(node.func)))

    def _is_of_a_module(self, call: ast.Call) -> bool:
        return _dotted(call.func).partition(".")[0] in self._modules

    def _mentioned(self, node: ast.AST) -> Iterator[str]:
        """The variables that are certain to be read, each with the attribute that is asked of it."""
        match node:
            case ast.Attribute(value=ast.Name(id=name), attr=attribute) if name in self._variables:
                yield f"{name}.{attribute}"
            case ast.Name(id=name, ctx=ast.Load()) if name in self._variables:
                yield name
            case ast.IfExp(test=first) | ast.BoolOp(values=[first, *_]):
                yield from self._mentioned(first)
            case _ if not isinstance(node, ast.Lambda | ast.NamedExpr | _COMPREHENSION):
                for part in ast.iter_child_nodes(node):
                    yield from self._mentioned(part)


def _dotted(node: ast.expr) -> str:
    """`tf.random.normal` for that name, and `.numpy` for a method of anything computed."""
    if isinstance(node, ast.Attribute):
        return f"{_dotted(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def _assigned_names(target: ast.expr) -> list[ast.Name]:
    return [
        node
        for node in ast.walk(target)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    ]


def _is_text(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _is_import_or_text(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Import | ast.ImportFrom) or _is_text(statement)
