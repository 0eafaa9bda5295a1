"""A sweep's folder: answers under `answers/`, cases and comments under `triaged/`, and the table."""

from collections.abc import Iterable
from pathlib import Path

from runner.model.errors import InputError
from runner.system.cache import recall, remember
from runner.system.files import digest, write_atomically
from runner.triage.documents import Entry
from runner.triage.outcome import Status
from runner.triage.sweep.table import TITLE, render_table


class SweepFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def check(self) -> None:
        table = self.path / "README.md"
        if self.path.is_file() or (table.exists() and not table.read_bytes().startswith(TITLE.encode())):
            where = self.path if self.path.is_file() else table
            raise InputError(
                "was not written by a sweep, and would be replaced", where=str(where), hint="Choose another --out."
            )

    def add(self, entry: Entry) -> Entry:
        """An answer is not replaced by a failure to get one. Returns `entry` all the same."""
        known = recall(self._path(entry.source), Entry)
        if entry.complete or not (known and known.complete):
            remember(self._path(entry.source), entry)
        return entry

    def answer_to(self, source: str, question: str) -> Entry | None:
        known = recall(self._path(source), Entry)
        return known if known and known.complete and known.question == question else None

    def entries(self) -> list[Entry]:
        return in_table_order(filter(None, (recall(path, Entry) for path in (self.path / "answers").glob("*.json"))))

    def absorb(self, other: "SweepFolder") -> None:
        """Another job's folder may come from anyone, so no link in it is followed."""
        for entry in other.entries():
            known = recall(self._path(entry.source), Entry)
            if known and (known.complete, known.finished_at) >= (entry.complete, entry.finished_at):
                continue
            self.add(entry)
            case = other.path / "triaged" / entry.name
            for path in (case.with_name(f"{entry.name}.md"), *case.rglob("*")) if entry.name else ():
                if path.is_file() and path.resolve().is_relative_to(other.path.resolve()):
                    write_atomically(self.path / path.relative_to(other.path), path.read_bytes())

    def write_table(self, entries: Iterable[Entry]) -> Path:
        write_atomically(self.path / "README.md", render_table(in_table_order(entries)))
        return self.path / "README.md"

    def _path(self, source: str) -> Path:
        return self.path / "answers" / f"{digest(source)}.json"


def in_table_order(entries: Iterable[Entry]) -> list[Entry]:
    return sorted(entries, key=lambda entry: (list(Status).index(entry.status), len(entry.source), entry.source))
