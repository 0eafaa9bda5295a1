"""Makes a case of what was understood of a report, and saves it with its comment.

`SavedCases` is the `triaged/` folder, which `triage` and `sweep` both write.
"""

import contextlib
import threading
from collections.abc import Iterator, Mapping
from itertools import chain, count
from pathlib import Path

from msgspec.structs import replace

from runner.domain.case import Header, Script
from runner.domain.errors import InputError
from runner.domain.secret_names import is_secret
from runner.intake.candidates import Program
from runner.matrix.cases import script_from_text
from runner.matrix.header import header_text
from runner.store.writing import Writer
from runner.system import leases
from runner.system.cancel import Cancellation
from runner.system.files import digest
from runner.system.secret_files import fit_to_write
from runner.system.secret_text import secrets_in_code
from runner.triage.outcome import Outcome

CASES = "triaged"
_OWNERS = ".tfmatrix-sources"
"""A folder with a file for each name that is taken. The file holds a digest of the source."""

CaseFiles = Mapping[str, bytes | Path]
"""The files of a case, by their path within its folder."""


def case_text(program: Program, header: Header) -> str:
    """Returns the program as the `repro.py` of an untrusted case.

    The header goes last, so that each line keeps the number that it has in the user's file,
    however long the symptom is.
    """
    code = "\n" * program.lines_above + program.script.rstrip("\n")
    return f"{code}\n\n{header_text(replace(header, untrusted=True))}"


def script_of(name: str, program: Program, header: Header) -> Script:
    """Returns the program as a script that the lab can run."""
    return script_from_text(name, case_text(program, header), program.files)


def case_files(outcome: Outcome) -> CaseFiles:
    """Returns the files of the case that a triage ran, or none if they hold a secret.

    Code is never rewritten. Only the header loses its secret variables, which `--env` can give.
    """
    header = outcome.header
    variables = tuple((name, value) for name, value in header.env if not is_secret(name, value))
    repro = case_text(outcome.program, replace(header, env=variables))
    files = {**dict(outcome.program.files), "repro.py": repro.encode(errors="replace")}
    if any(_holds_a_secret(name, content) for name, content in files.items()):
        return {}
    return files


def _holds_a_secret(name: str, content: bytes) -> bool:
    try:
        fit_to_write(name, content)
    except InputError:
        return True
    return name.endswith(".py") and bool(secrets_in_code(content.decode(errors="replace")))


class SavedCases:
    """The folder that holds each report's case as `NAME/`, and its comment as `NAME.md`.

    Saving loses nothing. A name is passed over for `NAME-2`, `NAME-3` and so on if it belongs to
    another report, or if any file under it is the user's: added, edited, or this command's input.

    A report is known by its source, which is any text that stays the same from one call to the
    next. Several threads and commands may save into one folder at once.
    """

    def __init__(self, writer: Writer, known_sources: Mapping[str, str] | None = None) -> None:
        """`known_sources` gives, by name, the sources of cases that were saved with no record."""
        self._writer = writer
        self._known_owners = {
            name.lower(): digest(source) for name, source in (known_sources or {}).items()
        }
        self._guard = threading.RLock()
        self._is_locked = False

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other threads and commands out of the folder. Its holder may ask for it again."""
        with self._guard:
            if self._is_locked:
                yield
                return
            self._writer.make_folder()
            with leases.lock(self._writer.root, Cancellation()):
                self._is_locked = True
                try:
                    yield
                finally:
                    self._is_locked = False

    def check(self) -> None:
        """Raises InputError if no case could be saved under any name. Call it before long work."""
        # No report gets a name that starts with a dot, so only the folders can be in the way.
        self._writer.check(f"{CASES}/.md", f"{_OWNERS}/.name")

    def reserve(self, source: str, wanted: str) -> str:
        """Returns the first name that no other report has, and keeps it for this one."""
        with self.locked():
            name = next(name for name in _names_from(wanted) if self._may_take(name, source))
            self._record_owner(name, source)
        return name

    def save(self, source: str, wanted: str, files: CaseFiles, comment: str | Path | None) -> str:
        """Saves a case and its comment under the first name that is free, and returns that name."""
        with self.locked():
            self.check()
            name = next(
                name
                for name in _names_from(wanted)
                if self._may_take(name, source) and self._holds_only_our_files(name)
            )
            self._record_owner(name, source)
            self._writer.remove(f"{CASES}/{name}")
            for file, content in files.items():
                self._writer.write(f"{CASES}/{name}/{file}", content)
            if comment is not None:
                self._writer.write(f"{CASES}/{name}.md", comment)
        return name

    def _may_take(self, name: str, source: str) -> bool:
        """Says whether the name is nobody's, or this source's already."""
        record = self._writer.root / _record_of(name)
        try:
            owner = record.read_text(encoding="ascii", errors="replace").strip()
        except FileNotFoundError:
            owner = self._known_owners.get(name.lower(), digest(source))
        except OSError as error:
            raise InputError(f"cannot be read ({error.strerror})", where=str(record)) from error
        return owner == digest(source)

    def _record_owner(self, name: str, source: str) -> None:
        if not (self._writer.root / _record_of(name)).exists():
            self._writer.write(_record_of(name), f"{digest(source)}\n")

    def _holds_only_our_files(self, name: str) -> bool:
        root = self._writer.root
        case = root / CASES / name
        if case.is_symlink():
            return False
        files = [f"{CASES}/{name}.md", f"{CASES}/{name}/repro.py"]
        files += [
            path.relative_to(root).as_posix() for path in case.rglob("*") if not path.is_dir()
        ]
        return all(self._writer.can_write(file) for file in files)


def _names_from(wanted: str) -> Iterator[str]:
    return chain([wanted], (f"{wanted}-{number}" for number in count(2)))


def _record_of(name: str) -> str:
    """Names that differ only in case share a record, as they would share a folder on a Mac."""
    return f"{_OWNERS}/{name.lower()}"
