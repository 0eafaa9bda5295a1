"""A result folder: `data/CASE/` with the JSON, `environments/` with the locks and Dockerfiles."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import groupby
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from runner.domain.errors import InputError
from runner.domain.model_rows import ModelRow
from runner.domain.result import WHOLE_SUITE, CaseInfo, Result, ResultSet, timestamp
from runner.judge.evidence import in_turn
from runner.store import files
from runner.store.layout import RESULT_FILE
from runner.store.merge import merge, suite_results
from runner.store.writing import Writer
from runner.system import leases
from runner.system.cancel import Cancellation
from runner.system.files import file_name

_MODELS = "data/saved.models/models.json"
_TESTS = "pytest.suite"
Damaged = Callable[[InputError], None]


class ResultFolder:
    def __init__(self, path: Path, on_damage: Damaged) -> None:
        self.path = path
        self.writer = Writer(path)
        self._on_damage = on_damage
        self._cases: dict[str, CaseInfo] = {}

    def open_for_writing(self, cases: Iterable[CaseInfo], latest: str | None) -> list[CaseInfo]:
        """Makes `cases` the current texts, whatever their dates, and returns them as they are stored.

        A folder of a newer schema is refused before anything in it is touched.
        """
        self._check()
        current = []
        for case in cases:
            stored = self._read_or_set_aside(self._case_folder(case.name) / "case.json").cases
            current.append(case.following(stored[0]) if stored else case)
        self._write_cases(current, latest)
        return current

    def absorb(self, results: ResultSet, origins: Sequence["ResultFolder"]) -> ResultSet:
        """Merges `results` into this folder, with their locks and Dockerfiles. Returns all that it then holds."""
        self._check()
        merged = merge([*self.read(), results])
        tests, bugs = merged.split()
        self._write_cases(bugs.cases, merged.latest)
        incoming = results.results + results.stale
        with self._locked():
            self._write_tests(tests)
            for path, new in self._by_file(
                one for one in incoming if one.case in self._cases
            ).items():
                stored = self._read_or_set_aside(path)
                self._write_results(path, [*stored.results, *stored.stale, *new])
        self.add_models(results.models)
        for name in {PurePosixPath(result.lock).parent.name for result in incoming if result.lock}:
            for origin in origins:
                for path in origin._environment_files(name):
                    self.add_unless_edited(f"environments/{name}/{path.name}", path.read_bytes())
        return merged

    def add(self, results: Sequence[Result]) -> list[Result]:
        """Stores the results of a run that is going on, which follow the stored ones whatever the clocks say.

        Returns them, each with any earlier sighting that it must not erase.
        """
        standing = {}
        with self._locked():
            for path, new in self._by_file(results).items():
                found = self._read_or_set_aside(path)
                stored = _by_text_and_cell(found.results + found.stale)
                for result in new:
                    standing[result.key] = _add(result, stored[result.case_hash, result.key])
                self._write_results(path, [one for group in stored.values() for one in group])
        return [standing[result.key] for result in results]

    def add_tests(self, results: Sequence[Result], latest: str | None) -> None:
        """Stores the results of a project's tests. They replace those of any other state of the project."""
        with self._locked():
            documents = list(self.read_cases([_TESTS]))
            found = [one for document in documents for one in document.results]
            # A row for a whole file or suite is outdated once tests within it have run in that cell.
            new = {(one.case, one.cell) for one in results}
            outdated = {
                (name, one.cell)
                for one in results
                for name in (one.case.partition("::")[0], WHOLE_SUITE)
            } - new
            current = (one for one in found if one.case_hash == results[0].case_hash)
            stored = _by_text_and_cell(
                one for one in current if (one.case, one.cell) not in outdated
            )
            for result in results:
                _add(result, stored[result.case_hash, result.key])
            tests = suite_results((one for group in stored.values() for one in group), latest)
            known = {
                (case.name, case.text_hash): case
                for document in documents
                for case in document.cases
            }
            cases = tuple(known.get((case.name, case.text_hash), case) for case in tests.cases)
            self._write_tests(replace(tests, cases=cases))

    def add_models(self, rows: Sequence[ModelRow]) -> None:
        if rows:
            with self._locked():
                stored = self._read_or_set_aside(self.path / _MODELS)
                self.writer.write(
                    _MODELS, files.encode(merge([stored, ResultSet(models=tuple(rows))]))
                )

    def _write_tests(self, tests: ResultSet) -> None:
        """Thousands of tests share one folder, with a file for each release."""
        if not tests.cases:
            return
        documents = {"case": replace(tests, results=(), stale=())}
        for name, group in groupby(
            sorted(tests.results, key=_release_and_place), key=_release_and_place
        ):
            documents[file_name(name)] = ResultSet(results=tuple(group))
        folder = self._case_folder(_TESTS)
        for name, document in documents.items():
            self._write(folder / f"{name}.json", files.encode(document))
        for path in folder.glob("*.json"):
            if path.stem not in documents:
                self.writer.remove(self._name(path))

    def write_table(self, render: Callable[[], str]) -> None:
        """Under the folder's lock, so that of two runs the later one's table holds both."""
        with self._locked():
            self.writer.write("README.md", render())

    def add_file(self, relative: str, text: str | bytes) -> None:
        self.writer.write(relative, text)

    def add_unless_edited(self, relative: str, content: str | bytes) -> bool:
        """Writes a by-product of a run, such as a Dockerfile, and says whether it could.

        One that the user has edited stays, with a warning. It is no reason to stop the runs.
        """
        try:
            self.writer.write(relative, content)
        except InputError as error:
            self._on_damage(InputError(error.message, where=error.where, hint="It is kept."))
            return False
        return True

    def read(self) -> Iterator[ResultSet]:
        """`path` may also be one file, such as the output of `--json`."""
        shared: dict[str, dict[str, str]] = {}
        for path in [self.path] if self.path.is_file() else self._files():
            try:
                found = files.read(path)
            except files.DamagedFileError as error:
                self._on_damage(error)
            else:
                yield replace(found, results=tuple(_sharing(r, shared) for r in found.results))

    def read_cases(self, names: Iterable[str]) -> Iterator[ResultSet]:
        for path in (path for name in names for path in self._files(self._case_folder(name))):
            yield self._read_or_set_aside(path)

    def _locked(self) -> AbstractContextManager[None]:
        self.writer.make_folder()
        return leases.lock(self.path, Cancellation())

    def _check(self) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise InputError("is a file, and results need a folder", where=str(self.path))
        self.writer.check("README.md", "data/.new", "environments/.new")
        for path in self._files():
            self._read_or_set_aside(path)

    def _by_file(self, results: Iterable[Result]) -> dict[Path, list[Result]]:
        by_name = defaultdict(list)
        for result in results:
            by_name[result.case, _release_and_place(result)].append(result)
        return {
            self._case_folder(case) / f"{file_name(name)}.json": own
            for (case, name), own in by_name.items()
        }

    def _write_results(self, path: Path, results: Sequence[Result]) -> None:
        merged = merge([ResultSet(cases=(self._cases[results[0].case],), results=tuple(results))])
        self._write(path, files.encode(replace(merged, cases=())))

    def _write_cases(self, cases: Iterable[CaseInfo], latest: str | None) -> None:
        for case in cases:
            self._cases[case.name] = case
            folder = self._case_folder(case.name)
            texts = {f"{role}.py": source for role, source in case.sources.items()} | {
                "README.md": case.readme
            }
            # The copies are for the table to link to. They go first, while the old `case.json` shows them to be ours.
            for name, text in texts.items():
                if text:
                    self._write(folder / name, text)
            self._write(folder / "case.json", files.encode(ResultSet(latest=latest, cases=(case,))))

    def _write(self, path: Path, content: str | bytes) -> None:
        self.writer.write(self._name(path), content)

    def _name(self, path: Path) -> str:
        return path.relative_to(self.path).as_posix()

    def _environment_files(self, name: str) -> list[Path]:
        """A folder may be a stranger's, so nothing that leads out of it is followed."""
        root = self.path.resolve() / "environments"
        return [
            path
            for path in (root / name).glob("*")
            if path.resolve().parent.parent == root and path.is_file()
        ]

    def _files(self, within: Path | None = None) -> list[Path]:
        """Other files under `data` are the user's own, and are left alone."""
        found = within.glob("*.json") if within else self.path.glob("data/*/*.json")
        return sorted(path for path in found if RESULT_FILE.fullmatch(self._name(path)))

    def _case_folder(self, name: str) -> Path:
        return self.path / "data" / file_name(name)

    def _read_or_set_aside(self, path: Path) -> ResultSet:
        try:
            return files.read(path) if path.exists() else ResultSet()
        except files.DamagedFileError as error:
            aside = path.with_name(f"{path.name}.damaged-{re.sub(r'[^0-9]', '', timestamp())}")
            self.writer.rename(self._name(path), self._name(aside))
            self._on_damage(
                files.DamagedFileError(
                    error.message, where=error.where, hint=f"It is kept as {aside.name}."
                )
            )
            return ResultSet()


def _release_and_place(result: Result) -> str:
    return f"{result.tensorflow}-{result.target}-{result.platform}"


def _by_text_and_cell(results: Iterable[Result]) -> defaultdict[object, list[Result]]:
    grouped = defaultdict[object, list[Result]](list)
    for result in results:
        grouped[result.case_hash, result.key].append(result)
    return grouped


def _add(result: Result, stored: list[Result]) -> Result:
    """Adds a result to those that are stored for its cell, and returns what the run that made it should say."""
    stored[:] = [
        next((old for old in stored if _is_no_news(old, new)), new)
        for new in in_turn([*stored, result])
    ]
    for standing in stored:
        if (
            standing.card == result.card
            and result.is_real
            and standing.verdict is not result.verdict
        ):
            return replace(standing, reused=result.reused)
    return result


def _is_no_news(old: Result, new: Result) -> bool:
    """An unchanged rerun must leave the files as they are, or git would show changes."""
    finished_at = new.finished_at if new.runs and not new.reused else old.finished_at
    return old == replace(new, reused=old.reused, finished_at=finished_at)


def _sharing(result: Result, shared: dict[str, dict[str, str]]) -> Result:
    """Package lists are most of a result's memory, and the same for all of an environment."""
    packages = shared.setdefault(result.lock_hash, result.packages)
    return replace(result, packages=packages) if packages == result.packages else result
