"""A sweep's folder: answers under `answers/`, cases and comments under `triaged/`, and the table.

An answer's format is public, and every later release must open it. See docs/sweep.md.
"""

import tempfile
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path, PurePath
from typing import Annotated
from urllib.parse import quote

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from runner.domain.background import Resource
from runner.domain.errors import InputError
from runner.domain.result import Result
from runner.judge.conclusion import Status
from runner.reports.escaping import table_row, text, web_address
from runner.reports.phrases import counted
from runner.store.writing import Writer
from runner.system.files import digest, file_name

TABLE, ANSWERS, CASES = "README.md", "answers", "triaged"
_UNPROVEN = "fixed without proof"
_MEANINGS = {
    Status.FIXED: "Seen, and a later release behaves as the report wants.",
    _UNPROVEN: "An earlier release of tfmatrix called these fixed, on less proof than is now needed. Sweep them again.",
    Status.CHANGED: "Seen, and later releases do something else, which is not known to be right.",
    Status.PRESENT: "Seen, and still in the newest release tried.",
    Status.NOT_SEEN: "The reporter's set-up ran without it.",
    Status.NEEDS: "Something is lacking for an answer.",
    Status.UNDECIDED: "It ran, or could not, and nothing follows from that.",
    Status.UNREADABLE: "No script that can be run was found.",
}


class Entry(Struct, frozen=True, kw_only=True):
    """What a sweep says of one report."""

    source: str
    answer: str
    status: Status
    needs: tuple[Resource, ...] = ()
    reported: Result | None = None
    title: str = ""
    name: Annotated[str, Meta(pattern=r"\A(\w[\w.-]*)?\Z")] = ""
    """Of its case and its comment under `triaged/`. Empty for a report that did not run."""
    verdicts: dict[str, str] = {}
    """Of the other cells that were run."""
    complete: bool = True
    """False where the machine or the network kept it from an answer, so that running it again may give one."""
    question: str = ""
    """A digest of the report, the options and the machine. A sweep resumes by passing over what it has answered."""
    finished_at: str = ""
    outdated: bool = True
    """True for an answer that was stored before each answer needed its proof. It is shown, and never reused."""

    @property
    def heading(self) -> str:
        return _UNPROVEN if self.outdated and self.status is Status.FIXED else self.status


class Sweep(Struct, frozen=True, kw_only=True):
    latest: str | None = None
    reports: tuple[Entry, ...]


class SweepFolder:
    """Holds one answer for each source. No two sources share a name, and so a case or a comment."""

    def __init__(self, path: Path, on_damage: Callable[[InputError], None]) -> None:
        self.path = path
        self.writer = Writer(path)
        self._guard = threading.Lock()
        self._entries: dict[str, Entry] = {}
        for file in sorted((path / ANSWERS).glob("*.json")):
            try:
                entry = msgspec.json.decode(file.read_bytes(), type=Entry)
            except (OSError, ValueError, RecursionError, msgspec.MsgspecError) as error:
                on_damage(InputError(f"is not a sweep's answer ({error})", where=str(file)))
                continue
            if self._is_better(entry):
                self._entries[entry.source] = entry
        self._owners = {entry.name.lower(): source for source, entry in self._entries.items()}

    def entries(self) -> list[Entry]:
        with self._guard:
            return in_table_order(self._entries.values())

    def answer_to(self, source: str, question: str) -> Entry | None:
        known = self._entries.get(source)
        return (
            known
            if known and known.complete and not known.outdated and known.question == question
            else None
        )

    def name_for(self, source: str, wanted: str) -> str:
        """The name is the source's from now on. It is made distinct if another report or a file of the user has it."""
        present = (path.relative_to(self.path).as_posix() for path in self._paths(wanted))
        if all(map(self.writer.can_write, present)):
            with self._guard:
                if self._owners.setdefault(wanted.lower(), source) == source:
                    return wanted
        return self.name_for(source, distinct_name(source, wanted))

    def would_keep(self, source: str, *, complete: bool) -> bool:
        """Whether a new answer would be stored. A failure to get one replaces no answer."""
        known = self._entries.get(source)
        return complete or not (known and known.complete)

    def add(self, entry: Entry) -> None:
        if self.would_keep(entry.source, complete=entry.complete):
            self.writer.write(f"{ANSWERS}/{digest(entry.source)}.json", msgspec.json.encode(entry))
            with self._guard:
                self._entries[entry.source] = entry
                self._owners[entry.name.lower()] = entry.source

    def absorb(self, other: "SweepFolder") -> None:
        for entry in filter(self._is_better, other.entries()):
            name = entry.name and self.name_for(entry.source, entry.name)
            if name:
                self.writer.remove(f"{CASES}/{name}")
            for ending, content in other._files_of(entry):
                self.writer.write(f"{CASES}/{name}{ending}", content)
            self.add(replace(entry, name=name))

    def check(self) -> None:
        self.writer.check(TABLE)

    def write_table(self) -> Path:
        self.writer.write(TABLE, render_table(self.entries()))
        return self.path / TABLE

    def _is_better(self, entry: Entry) -> bool:
        def rank(one: Entry) -> tuple[bool, bool, str]:
            return one.complete, not one.outdated, one.finished_at

        known = self._entries.get(entry.source)
        return known is None or rank(entry) > rank(known)

    def _files_of(self, entry: Entry) -> list[tuple[str, Path]]:
        """Each after what its path adds to the entry's name. A folder may come from anyone, so no link is followed."""
        start = (self.path / CASES / entry.name).as_posix()
        paths = self._paths(entry.name) if entry.name else []
        inside = [path for path in paths if path.resolve().is_relative_to(self.path.resolve())]
        return [(path.as_posix().removeprefix(start), path) for path in inside]

    def _paths(self, name: str) -> list[Path]:
        case = self.path / CASES / name
        return [path for path in (*case.rglob("*"), case.with_name(f"{name}.md")) if path.is_file()]


def is_sweep(path: Path) -> bool:
    return (path / ANSWERS).is_dir()


def merge_sweeps(
    paths: Sequence[Path], out: Path | None, on_damage: Callable[[InputError], None]
) -> list[Entry]:
    """The best answer for each report. With `out`, they join what it holds, with their cases and a new table."""
    if out is None:
        with tempfile.TemporaryDirectory() as scratch:
            return merge_sweeps(paths, Path(scratch), on_damage)
    merged = SweepFolder(out, on_damage)
    merged.check()
    for path in paths:
        if path.resolve() != out.resolve():
            merged.absorb(SweepFolder(path, on_damage))
    merged.write_table()
    return merged.entries()


def distinct_name(source: str, name: str) -> str:
    return f"{file_name(name)}-{digest(source)[:6]}"


def in_table_order(entries: Iterable[Entry]) -> list[Entry]:
    headings = list(_MEANINGS)
    return sorted(
        entries, key=lambda entry: (headings.index(entry.heading), len(entry.source), entry.source)
    )


def totals(entries: Sequence[Entry]) -> str:
    counts = Counter(entry.heading for entry in entries)
    tally = ", ".join(f"{counts[heading]} {heading}" for heading in _MEANINGS if counts[heading])
    return f"{counted(len(entries), 'report')}: {tally}." if tally else "No reports."


def render_table(entries: Sequence[Entry]) -> str:
    blocks = ["# Sweep of bug reports", totals(entries)]
    for heading, meaning in _MEANINGS.items():
        if rows := [_row(entry) for entry in entries if entry.heading == heading]:
            head = [table_row(["Report", "Answer", "Comment"]), table_row([":--"] * 3)]
            blocks += [f"## {heading} ({len(rows)})", meaning, "\n".join([*head, *rows])]
    return "\n\n".join(blocks) + "\n"


def _row(entry: Entry) -> str:
    if url := web_address(entry.source):
        report = f"[{text(entry.name or entry.source.rpartition('/')[2])}]({url})"
    else:
        report = text(PurePath(entry.source).name)
    if entry.title:
        report += f"<br><sub>{text(entry.title)}</sub>"
    answer = "<br>".join(map(text, entry.answer.splitlines()))
    return table_row(
        [report, answer, f"[To paste]({CASES}/{quote(entry.name)}.md)" if entry.name else ""]
    )
