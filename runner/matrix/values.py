"""Values as people write them in matrix.yaml, in a header or on the command line, each with the place where it stands.

YAML is read as a tree of texts. No scalar is ever converted, so `2.10` stays 2.10.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import yaml

from runner.domain.axes import Mode, Platform, Target
from runner.domain.errors import InputError, spelling_hint
from runner.system.secrets import note_secrets

MAX_REPEAT = 10_000
MAX_SECONDS = 7 * 86400
MAX_NODES = 100_000
MAX_DEPTH = 20
_EMPTY = ("", "~", "null", "Null", "NULL")


class InputText(NamedTuple):
    text: str
    where: str


def words(text: str, where: str) -> list[InputText]:
    return [InputText(part.strip(), where) for part in text.split(",") if part.strip()]


def target(word: InputText) -> Target:
    return Target(_choice(word, "target", list(Target), {"gpu": "cuda"}))


def mode(word: InputText) -> Mode:
    return Mode(_choice(word, "mode", list(Mode), {"aswritten": "as-written"}))


def platform(word: InputText) -> Platform:
    aliases = {name.replace("_", "-"): str(name) for name in Platform} | {
        "linux-arm64": "linux-aarch64"
    }
    return Platform(_choice(word, "platform", list(Platform), aliases))


def seconds(word: InputText, what: str) -> float:
    found = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) *(s|m|min|h)?", word.text.lower())
    value = (
        float(found[1]) * {"m": 60, "min": 60, "h": 3600}.get(found[2], 1) if found else math.nan
    )
    if not 0 < value <= MAX_SECONDS:
        raise InputError(
            f"{what} must be a number of seconds above 0, up to a week, not '{word.text}'",
            where=word.where,
        )
    return value


def count(word: InputText, what: str, most: int) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", word.text) or not 1 <= int(word.text) <= most:
        raise InputError(
            f"{what} must be a whole number from 1 to {most:,}, not '{word.text}'", where=word.where
        )
    return int(word.text)


def switch(word: InputText, what: str) -> bool:
    if word.text.lower() not in ("true", "yes", "on", "false", "no", "off"):
        raise InputError(f"{what} must be true or false, not '{word.text}'", where=word.where)
    return word.text.lower() in ("true", "yes", "on")


def variable(name: str, value: str, where: str) -> tuple[str, str]:
    """Every variable of a header, a matrix or the command line enters here, and so does any secret among them."""
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) or "\0" in value:
        raise InputError(f"'{name}' cannot be an environment variable", where=where)
    note_secrets([(name, value)])
    return name, value


def _choice(word: InputText, what: str, choices: list[str], aliases: dict[str, str]) -> str:
    name = re.sub(r"[ _]", "-", word.text.lower())
    name = aliases.get(name, name)
    if name not in choices:
        raise InputError(
            f"'{word.text}' is not a {what}", where=word.where, hint=spelling_hint(name, choices)
        )
    return name


@dataclass(frozen=True)
class Node:
    value: "str | list[Node] | list[tuple[Node, Node]] | None"
    where: str
    is_mapping: bool = False
    size: int = 1
    """With aliases expanded."""

    def error(self, message: str, hint: str = "") -> InputError:
        return InputError(message, where=self.where, hint=hint)

    def text(self, what: str) -> str:
        if not isinstance(self.value, str):
            raise self.error(f"{what} must be a single value")
        return self.value.strip()

    def items(self, *, keep_empty: bool = False) -> "list[Node]":
        """A lone value counts as a list of one, and lists within lists, which aliases make, are flattened."""
        if self.is_mapping or isinstance(self.value, str) or (keep_empty and self.value is None):
            return [self]
        children = [item for item in self.value or [] if isinstance(item, Node)]
        return [leaf for child in children for leaf in child.items(keep_empty=keep_empty)]

    def pairs(self, what: str) -> "list[tuple[Node, Node]]":
        if self.value is not None and not self.is_mapping:
            raise self.error(f"{what} must be `key: value` pairs")
        pairs = [pair for pair in self.value or [] if isinstance(pair, tuple)]
        own: dict[str, tuple[Node, Node]] = {}
        merged: dict[str, tuple[Node, Node]] = {}
        for key, value in pairs:
            name = key.text("a key")
            if name == "<<":
                merged = {
                    k.text("a key"): (k, v) for other in value.items() for k, v in other.pairs(what)
                } | merged
            elif name in own:
                raise key.error(
                    f"'{name}' is given twice", f"The first is at {own[name][0].where}."
                )
            else:
                own[name] = key, value
        return list((merged | own).values())

    def fields(self, what: str, known: Sequence[str]) -> "dict[str, Node]":
        """Keys in any letter case, with `_` for `-`."""
        found: dict[str, Node] = {}
        for key, value in self.pairs(what):
            name = key.text("a key").lower().replace("_", "-")
            if name not in known:
                raise key.error(f"'{key.value}' is not a key of {what}", spelling_hint(name, known))
            if name in found:
                raise key.error(f"'{name}' is given twice", f"The first is at {found[name].where}.")
            found[name] = value
        return found

    def variables(self) -> tuple[tuple[str, str], ...]:
        return tuple(
            variable(
                key.text("a name"),
                "" if value.value is None else value.text("a variable"),
                key.where,
            )
            for key, value in self.pairs("`env`")
        )


def parse_yaml(text: str, file: str) -> Node:
    # Editors and web pages leave tabs and no-break spaces around values, where YAML has no use for them.
    text = re.sub(
        r"(?m)^[ \t\xa0]+", lambda indent: indent[0].replace("\xa0", " ").expandtabs(2), text
    )
    text = re.sub(
        r"(?<=[:,\-\[{])[\t\xa0][ \t\xa0]*|(?<![ \t\xa0])[ \t\xa0]+(?=$|#)",
        " ",
        text,
        flags=re.MULTILINE,
    )
    try:
        events = yaml.parse(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        documents = [node for node in _Builder(file, events).siblings(0) if node.value is not None]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        opened = f"It began at line {error.context_mark.line + 1}." if error.context_mark else ""
        hint = f"Check the indentation, brackets and quotes. {opened}".strip()
        raise InputError(
            f"is not valid YAML: {error.problem}", where=f"{file}:{line}", hint=hint
        ) from error
    except yaml.YAMLError as error:
        raise InputError(f"is not valid YAML: {str(error).splitlines()[0]}", where=file) from error
    if len(documents) > 1:
        raise documents[1].error("a second document begins here", "Keep one matrix in a file.")
    return documents[0] if documents else Node(None, f"{file}:1")


class _Builder:
    def __init__(self, file: str, events: Iterator[yaml.Event]) -> None:
        self._file = file
        self._events = events
        self._anchors: dict[str | None, Node] = {}
        self._count = 0

    def siblings(self, depth: int) -> list[Node]:
        nodes = []
        for event in self._events:
            if isinstance(event, yaml.CollectionEndEvent):
                break
            if isinstance(event, yaml.NodeEvent):
                nodes.append(self._node(event, depth))
        return nodes

    def _node(self, event: yaml.NodeEvent, depth: int) -> Node:
        where = f"{self._file}:{event.start_mark.line + 1 if event.start_mark else 1}"
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise InputError(
                    f"the alias *{event.anchor} has no finished anchor before it", where=where
                )
            self._grow(self._anchors[event.anchor].size, where)
            return self._anchors[event.anchor]
        self._grow(1, where)
        if isinstance(event, yaml.ScalarEvent):
            node = Node(None if event.value in _EMPTY and not event.style else event.value, where)
        elif depth >= MAX_DEPTH:
            raise InputError(f"is nested more than {MAX_DEPTH} deep", where=where)
        else:
            children = self.siblings(depth + 1)
            is_mapping = isinstance(event, yaml.MappingStartEvent)
            value = (
                list(zip(children[::2], children[1::2], strict=True)) if is_mapping else children
            )
            node = Node(value, where, is_mapping, 1 + sum(child.size for child in children))
        self._anchors[event.anchor] = node
        return node

    def _grow(self, count: int, where: str) -> None:
        self._count += count
        if self._count > MAX_NODES:
            raise InputError(
                f"holds more than {MAX_NODES:,} values, with its aliases expanded", where=where
            )
