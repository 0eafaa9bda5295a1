"""Reads YAML as a tree of `Node`s, each of which knows its line.

No scalar is ever converted: it stays the text that was written, so an unquoted 2.20 is not 2.2.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import yaml

from runner.domain.errors import InputError, spelling_hint
from runner.matrix.values import InputText, variable

MAX_NODES = 100_000
MAX_DEPTH = 20
_NULLS = ("", "~", "null", "Null", "NULL")
_MERGE_KEY = "<<"
# Editors and web pages leave tabs and no-break spaces where YAML accepts only plain spaces.
_INDENT = re.compile(r"(?m)^[ \t\xa0]+")
_ODD_SPACE = re.compile(
    r"(?m)(?<=[:,\-\[{])[\t\xa0][ \t\xa0]*"  # After punctuation,
    r"|(?<![ \t\xa0])[ \t\xa0]+(?=$|#)"  # or before a comment or the line's end.
)


@dataclass(frozen=True)
class Node:
    """A scalar, a list, a mapping (as its pairs), or nothing."""

    value: "str | list[Node] | list[tuple[Node, Node]] | None"
    where: str
    is_mapping: bool = False
    size: int = 1
    """How many nodes it holds, with its aliases expanded."""

    def error(self, message: str, hint: str = "") -> InputError:
        return InputError(message, where=self.where, hint=hint)

    def text(self, what: str) -> str:
        """Returns a scalar's text. Here and below, `what` is the node's name in an error."""
        if not isinstance(self.value, str):
            raise self.error(f"{what} must be a single value")
        return self.value.strip()

    def word(self, what: str) -> InputText:
        return InputText(self.text(what), self.where)

    def items(self, *, keep_empty: bool = False) -> "list[Node]":
        """Returns a list's entries. A lone value is a list of one. Inner lists are flattened."""
        if self.is_mapping or isinstance(self.value, str) or (keep_empty and self.value is None):
            return [self]
        entries = []
        for child in self.value or []:
            if isinstance(child, Node):
                entries += child.items(keep_empty=keep_empty)
        return entries

    def pairs(self, what: str) -> "list[tuple[Node, Node]]":
        """Returns a mapping's keys and values, with those that `<<` merges into it."""
        if self.value is not None and not self.is_mapping:
            raise self.error(f"{what} must be `key: value` pairs")
        own: dict[str, tuple[Node, Node]] = {}
        merged: dict[str, tuple[Node, Node]] = {}
        for key, value in (pair for pair in self.value or [] if isinstance(pair, tuple)):
            name = key.text("a key")
            if name == _MERGE_KEY:
                inherited = [pair for other in value.items() for pair in other.pairs(what)]
                merged = {pair[0].text("a key"): pair for pair in inherited} | merged
            elif name in own:
                first_key, _ = own[name]
                raise key.error(f"'{name}' is given twice", f"The first is at {first_key.where}.")
            else:
                own[name] = key, value
        return list((merged | own).values())

    def fields(self, what: str, known: Sequence[str]) -> "dict[str, Node]":
        """Returns a mapping whose keys must be `known` ones, in any case and with `_` for `-`."""
        fields: dict[str, Node] = {}
        for key, value in self.pairs(what):
            name = key.text("a key").lower().replace("_", "-")
            if name not in known:
                raise key.error(f"'{key.value}' is not a key of {what}", spelling_hint(name, known))
            if name in fields:
                hint = f"The first is at {fields[name].where}."
                raise key.error(f"'{name}' is given twice", hint)
            fields[name] = value
        return fields

    def variables(self) -> tuple[tuple[str, str], ...]:
        """Reads a mapping of environment variables, each with one value."""
        variables = []
        for key, value in self.pairs("`env`"):
            name = key.text("a name")
            text = "" if value.value is None else value.text("a variable")
            variables.append(variable(name, text, key.where))
        return tuple(variables)


def parse_yaml(text: str, file: str) -> Node:
    """Parses a file that holds one document."""
    text = _INDENT.sub(lambda indent: indent[0].replace("\xa0", " ").expandtabs(2), text)
    text = _ODD_SPACE.sub(" ", text)
    try:
        events = yaml.parse(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        documents = [node for node in _Builder(file, events).siblings(0) if node.value is not None]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = "Check the indentation, brackets and quotes."
        if error.context_mark:
            hint += f" It began at line {error.context_mark.line + 1}."
        message = f"is not valid YAML: {error.problem}"
        raise InputError(message, where=f"{file}:{line}", hint=hint) from error
    except yaml.YAMLError as error:
        raise InputError(f"is not valid YAML: {str(error).splitlines()[0]}", where=file) from error
    if len(documents) > 1:
        raise documents[1].error("a second document begins here", "Keep one matrix in a file.")
    return documents[0] if documents else Node(None, f"{file}:1")


class _Builder:
    """Builds nodes from the parser's events, within limits that aliases cannot get round."""

    def __init__(self, file: str, events: Iterator[yaml.Event]) -> None:
        self._file = file
        self._events = events
        self._anchors: dict[str | None, Node] = {}
        self._count = 0

    def siblings(self, depth: int) -> list[Node]:
        """Reads nodes up to the end of the list or mapping that holds them, or of the file."""
        nodes = []
        for event in self._events:
            if isinstance(event, yaml.CollectionEndEvent):
                break
            if isinstance(event, yaml.NodeEvent):
                nodes.append(self._node(event, depth))
        return nodes

    def _node(self, event: yaml.NodeEvent, depth: int) -> Node:
        line = event.start_mark.line + 1 if event.start_mark else 1
        where = f"{self._file}:{line}"
        if isinstance(event, yaml.AliasEvent):
            return self._aliased(event.anchor, where)
        self._add_to_count(1, where)
        if isinstance(event, yaml.ScalarEvent):
            is_null = event.value in _NULLS and not event.style  # A quoted "null" is a text.
            node = Node(None if is_null else event.value, where)
        else:
            node = self._collection(isinstance(event, yaml.MappingStartEvent), depth, where)
        self._anchors[event.anchor] = node
        return node

    def _aliased(self, anchor: str | None, where: str) -> Node:
        if anchor not in self._anchors:
            raise InputError(f"the alias *{anchor} has no finished anchor before it", where=where)
        self._add_to_count(self._anchors[anchor].size, where)
        return self._anchors[anchor]

    def _collection(self, is_mapping: bool, depth: int, where: str) -> Node:
        if depth >= MAX_DEPTH:
            raise InputError(f"is nested more than {MAX_DEPTH} deep", where=where)
        children = self.siblings(depth + 1)
        size = 1 + sum(child.size for child in children)
        if is_mapping:  # Its keys and values come in turn.
            return Node(list(zip(children[::2], children[1::2], strict=True)), where, True, size)
        return Node(children, where, False, size)

    def _add_to_count(self, count: int, where: str) -> None:
        self._count += count
        if self._count > MAX_NODES:
            message = f"holds more than {MAX_NODES:,} values, with its aliases expanded"
            raise InputError(message, where=where)
