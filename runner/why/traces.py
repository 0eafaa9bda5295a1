"""Watched runs: what the watcher is told, and the values that it wrote down."""

import contextlib
from collections import defaultdict
from collections.abc import Collection, Iterator
from importlib import resources
from typing import NamedTuple

import msgspec
from msgspec import Struct

from runner.domain.axes import Cell
from runner.domain.printed import Value
from runner.domain.result import Result
from runner.why.experiments import Experiments
from runner.why.rewriting import FOLDER, Rewritten

_SEEN = f"{FOLDER}/seen.jsonl"

Turn = tuple[str, int]
"""A key, and which of its values is meant."""


class Entry(Struct, eq=False):
    """One line that `in_cell/watcher.py` wrote. An entry with a key and no digest is a value that was lost."""

    key: str = ""
    within: str = ""
    label: str = ""
    drew: bool = False
    dtype: str = ""
    shape: tuple[int, ...] = ()
    digest: str = ""
    data: bytes | None = None
    traced: str = ""
    not_held: str = ""
    number: int = 0

    @property
    def site(self) -> str:
        return self.key.partition("|")[0]

    @property
    def is_input(self) -> bool:
        return self.key.split("|")[1] == "in"

    @property
    def turn(self) -> Turn:
        return self.key, self.number


class Trace:
    """The values of one watched run, in the order in which they were computed."""

    def __init__(self, result: Result, lines: bytes) -> None:
        self.result = result
        self.entries: list[Entry] = []
        self.by_key: dict[str, list[Entry]] = defaultdict(list)
        self.traced: list[str] = []
        """The sites that were reached while a graph was traced."""
        self.not_held: set[str] = set()
        self.data: dict[str, bytes] = {}
        for line in lines.splitlines():
            with contextlib.suppress(msgspec.MsgspecError):  # A crash can cut the last line.
                self._add(msgspec.json.decode(line, type=Entry))
        self.floats = tuple(
            {entry.dtype for entry in self.entries} & {"float32", "float16", "bfloat16"}
        )
        """The narrow floats that it computed in. Their rounding stays in a number that is made wider."""

    def _add(self, entry: Entry) -> None:
        if entry.traced:
            self.traced.append(entry.traced)
        elif entry.not_held:
            self.not_held.add(entry.not_held)
        elif entry.key.count("|") >= 2:
            entry.number = len(self.by_key[entry.key])
            self.entries.append(entry)
            self.by_key[entry.key].append(entry)
            if entry.data is not None or 0 in entry.shape:
                self.data[entry.digest] = entry.data or b""

    def at(self, turn: Turn) -> Entry | None:
        entries = self.by_key.get(turn[0], [])
        return entries[turn[1]] if turn[1] < len(entries) else None

    def value(self, entry: Entry) -> Value | None:
        """None where its elements were not kept."""
        if entry.digest not in self.data:
            return None
        return Value(
            entry.dtype,
            entry.shape,
            self.data[entry.digest],
            path=entry.key.split("|", 2)[2].lstrip(", "),
        )

    def turns_of(self, keys: Collection[str]) -> set[Turn]:
        return {entry.turn for key in keys for entry in self.by_key.get(key, ())}

    def unequal(self, reference: "Trace") -> Iterator[tuple[Entry, Entry | None]]:
        """Its entries whose bits are not the reference's, each with the reference's. Keys of one side are left out."""
        for entry in self.entries:
            theirs = reference.at(entry.turn)
            if entry.key in reference.by_key and not (
                theirs and entry.digest and theirs.digest == entry.digest
            ):
                yield entry, theirs


class Watch(NamedTuple):
    """One way of watching the script. Runs that are compared share it, so that they have the same text."""

    experiments: Experiments
    rewritten: Rewritten
    muted: frozenset[str] = frozenset()
    """Sites that graphs leave alone."""

    def files(
        self, reference: Trace | None = None, held: Collection[Turn] = ()
    ) -> dict[str, bytes]:
        """In each of the turns `held`, the script goes on with the reference's value in the place of its own."""
        code = self.experiments.sources.values()
        plan = {
            "muted": sorted(self.muted),
            "uses_keras": any(b"keras" in source for source in code),
        }
        return self.rewritten.files | {
            f"{FOLDER}/watcher": resources.files(__package__)
            .joinpath("in_cell", "watcher.py")
            .read_bytes(),
            f"{FOLDER}/plan.json": msgspec.json.encode(
                plan | _holding(reference, held), order="sorted"
            ),
        }

    def run(self, cell: Cell, reference: Trace | None = None, held: Collection[Turn] = ()) -> Trace:
        result = self.experiments.run(cell, self.files(reference, held), keeping=_SEEN)
        seen = self.experiments.lab.whole(result)
        return Trace(result, seen.files.get(_SEEN, b"") if seen else b"")


def _holding(reference: Trace | None, turns: Collection[Turn]) -> dict[str, object]:
    held: dict[str, list[object]] = defaultdict(list)
    data = {}
    for key, number in sorted(turns):
        if reference and (entry := reference.at((key, number))) and entry.digest in reference.data:
            held[key] += [None] * (number - len(held[key]))
            held[key].append({"dtype": entry.dtype, "shape": entry.shape, "digest": entry.digest})
            data[entry.digest] = reference.data[entry.digest]
    return {"held": held, "data": data}
