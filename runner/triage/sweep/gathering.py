"""Lists the reports that a sweep was given, and says which of them belong to a shard."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from msgspec import Struct

from runner.intake.candidates import Report
from runner.intake.sources import is_url, read_issue, read_report
from runner.model.errors import InputError
from runner.system.files import digest
from runner.system.secrets import redact
from runner.triage.rerun import public_path

MAX_REPORTS = 20_000
_SUFFIXES = (".md", ".markdown", ".txt", ".py", ".ipynb")


class Source(Struct, frozen=True):
    given: str
    """A path as it was typed or found, or an issue's URL."""
    read: Callable[[], Report]

    @property
    def public_name(self) -> str:
        return self.given if is_url(self.given) else public_path(self.given)

    def is_in_shard(self, index: int, count: int) -> bool:
        """By its name, so that a report which is opened or closed while the jobs start moves no other."""
        return int(digest(self.given), 16) % count == index - 1


def gather(given: Sequence[str], labels: Sequence[str], out: Path, notify: Callable[[str], None]) -> list[Source]:
    found: dict[str, Source] = {}
    for source in (source for one in given for source in _sources(one, labels, out, notify)):
        found.setdefault(source.given if is_url(source.given) else str(Path(source.given).resolve()), source)
        if len(found) > MAX_REPORTS:
            raise InputError(f"there are more than {MAX_REPORTS:,} reports", hint="Narrow them with --label.")
    if labels and not any(map(is_url, given)):
        raise InputError("needs a tracker's URL", where="--label")
    return list(found.values())


def _sources(given: str, labels: Sequence[str], out: Path, notify: Callable[[str], None]) -> Iterator[Source]:
    if is_url(given):
        from runner.intake import github  # requests is slow to import.

        if github.is_tracker(given):
            yield from (
                Source(issue.url, partial(read_issue, issue)) for issue in github.open_issues(given, labels, notify)
            )
        else:
            yield Source(redact(given).replace("***@", ""), partial(read_report, given))
        return
    if not Path(given).exists():
        raise InputError("does not exist", where=given)
    paths = list(_reports_in(Path(given), out)) if Path(given).is_dir() else [Path(given)]
    if not paths:
        raise InputError("holds no report", where=given, hint=f"Reports end in {', '.join(_SUFFIXES)}.")
    yield from (Source(str(path), partial(read_report, str(path))) for path in paths)


def _reports_in(folder: Path, out: Path) -> Iterator[Path]:
    if (folder / "repro.py").is_file():
        yield folder
        return
    for path in sorted(child for child in folder.iterdir() if child.name[0] != "."):
        if (
            path.is_dir()
            and not path.is_symlink()
            and path.resolve() != out.resolve()
            and not (path / "triaged").is_dir()
        ):
            yield from _reports_in(path, out)
        elif path.is_file() and path.suffix.lower() in _SUFFIXES:
            yield path
