"""A sweep's folder: answers under `answers/`, cases and comments under `triaged/`, and the table.

`SweepFolder` reads and writes one, and `merge_sweeps` joins several.
"""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from runner.domain.errors import InputError
from runner.domain.result import ResultSet
from runner.store.writing import Writer
from runner.system.files import digest
from runner.triage.saving import CASES, CaseFiles, SavedCases
from runner.triage.sweep.answers import Entry, StoredAnswer, encode_answer, read_answer
from runner.triage.sweep.table import in_table_order, render_table

TABLE = "README.md"
_ANSWERS = "answers"


class _Known(Struct, frozen=True):
    """An answer in the folder. Its results stay on disk, since there may be 20,000 answers."""

    entry: Entry
    file: Path
    has_basis: bool


class SweepFolder:
    """Holds the best answer for each source.

    Several sweeps may write to one folder at once. So each write takes the folder's lock, and
    first reads again whatever it could replace.
    """

    def __init__(self, path: Path, on_damage: Callable[[InputError], None]) -> None:
        """`on_damage` is called once for each answer that cannot be read."""
        self.path = path
        self._writer = Writer(path)
        self._on_damage = on_damage
        self._damaged: set[Path] = set()
        self._known: dict[str, _Known] = {}
        self._read_all()
        sources = {known.entry.name: source for source, known in self._known.items()}
        self._cases = SavedCases(self._writer, sources)

    def check(self) -> None:
        """Raises InputError if a file of the user's is in the way. Call it before long work."""
        self._writer.check(TABLE)
        self._cases.check()

    def create(self) -> None:
        """Makes the folder known as a sweep's, even if no answer is ever added."""
        self._writer.make_folder()
        (self.path / _ANSWERS).mkdir(exist_ok=True)

    def entries(self) -> list[Entry]:
        return in_table_order(known.entry for known in self._known.values())

    def answer_to(self, source: str, question: str) -> Entry | None:
        """Returns the stored answer to that very question, if it needs no new run."""
        known = self._known.get(source)
        if known and known.has_basis and known.entry.complete and known.entry.question == question:
            return known.entry
        return None

    def add(
        self,
        entry: Entry,
        basis: ResultSet | None = None,
        files: CaseFiles | None = None,
        comment: str | Path | None = None,
    ) -> Entry:
        """Stores an answer with its case and comment, and returns it with the name that they got.

        A failure to get an answer replaces no answer. It is then returned with no name.
        """
        with self._cases.locked():
            self._read_again(entry.source)
            known = self._known.get(entry.source)
            if known and known.entry.complete and not entry.complete:
                return replace(entry, name="")
            if entry.name:
                name = self._cases.save(entry.source, entry.name, files or {}, comment)
                entry = replace(entry, name=name)
            self._write_answer(StoredAnswer(entry, basis))
        return entry

    def absorb(self, other: "SweepFolder") -> None:
        """Takes those of the other folder's answers that are better, with their cases."""
        for entry in other.entries():
            with self._cases.locked():
                self._read_again(entry.source)
                if self._is_better(entry):
                    basis = read_answer(other._known[entry.source].file).basis
                    self.add(entry, basis, other._case_of(entry), other._comment_of(entry))

    def write_table(self) -> Path:
        """Writes the table of all that the folder now holds, other sweeps' answers included."""
        with self._cases.locked():
            self._read_all()
            self._writer.write(TABLE, render_table(self.entries()))
        return self.path / TABLE

    def _read_all(self) -> None:
        for file in sorted((self.path / _ANSWERS).glob("*.json")):
            self._read(file)

    def _read_again(self, source: str) -> None:
        """Takes note of an answer for that source which another sweep has stored meanwhile."""
        file = self.path / _file_for(source)
        if file.exists():
            self._read(file)

    def _read(self, file: Path) -> None:
        """Takes note of the answer in a file, unless another file holds a better one."""
        try:
            stored = read_answer(file)
        except InputError as error:
            if file not in self._damaged:
                self._damaged.add(file)
                self._on_damage(error)
            return
        known = self._known.get(stored.entry.source)
        if known is None or known.file == file or self._is_better(stored.entry):
            self._remember(stored, file)

    def _write_answer(self, stored: StoredAnswer) -> None:
        file = _file_for(stored.entry.source)
        self._writer.write(file, encode_answer(stored))
        self._remember(stored, self.path / file)

    def _remember(self, stored: StoredAnswer, file: Path) -> None:
        self._known[stored.entry.source] = _Known(stored.entry, file, stored.basis is not None)

    def _is_better(self, entry: Entry) -> bool:
        known = self._known.get(entry.source)
        return known is None or _rank(entry) > _rank(known.entry)

    def _case_of(self, entry: Entry) -> CaseFiles:
        if not entry.name:
            return {}
        case = self.path / CASES / entry.name
        paths = [path for path in case.rglob("*") if self._holds(path)]
        return {path.relative_to(case).as_posix(): path for path in paths}

    def _comment_of(self, entry: Entry) -> Path | None:
        comment = self.path / CASES / f"{entry.name}.md"
        return comment if entry.name and self._holds(comment) else None

    def _holds(self, path: Path) -> bool:
        """Says whether it is a file within the folder. A stranger's folder may link to any file."""
        return path.is_file() and path.resolve().is_relative_to(self.path.resolve())


def is_sweep(path: Path) -> bool:
    return (path / _ANSWERS).is_dir()


def merge_sweeps(
    paths: Sequence[Path], out: Path | None, on_damage: Callable[[InputError], None]
) -> list[Entry]:
    """Returns the best answer for each report in those folders.

    With `out`, they join the answers that it holds, with their cases, and it gets a new table.
    """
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


def _file_for(source: str) -> str:
    return f"{_ANSWERS}/{digest(source)}.json"


def _rank(entry: Entry) -> tuple[bool, bool, str]:
    """Returns the key that sorts the answers to one report, the best last.

    Of two answers to one report the later is better, unless it is incomplete or outdated.
    """
    return entry.complete, not entry.outdated, entry.finished_at
