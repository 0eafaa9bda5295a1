"""Lists the reports that a sweep was given as files, folders, issues or a tracker."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from msgspec import Struct

from runner.domain.errors import InputError
from runner.intake.candidates import Report
from runner.intake.github import GitHub, is_tracker
from runner.intake.sources import is_url, read_issue, read_report
from runner.system.files import digest
from runner.system.private_paths import public_path
from runner.system.secrets import redact
from runner.triage.saving import CASES
from runner.triage.sweep.folder import TABLE, is_sweep

MAX_REPORTS = 20_000
_SUFFIXES = (".md", ".markdown", ".txt", ".py", ".ipynb")


class Source(Struct, frozen=True):
    """A report that has not been read yet."""

    given: str
    """A path as it was typed or found, or an issue's URL."""
    read: Callable[[], Report]

    @property
    def public_name(self) -> str:
        """How a published command may name it."""
        return self.given if is_url(self.given) else public_path(self.given)

    def is_in_shard(self, index: int, count: int) -> bool:
        """Says whether it belongs to shard `index` of `count`, where the first is 1.

        Only its name decides, so an issue that is opened while the jobs start moves no other.
        """
        return int(digest(self.given), 16) % count == index - 1


def gather(
    arguments: Sequence[str], labels: Sequence[str], out: Path, notify: Callable[[str], None]
) -> list[Source]:
    """Returns each report that the arguments name, once. Nothing under `out` is searched."""
    if labels and not any(is_url(given) and is_tracker(given) for given in arguments):
        raise InputError("needs a tracker's URL", where="--label")
    github = GitHub(notify)
    sources: dict[str | Path, Source] = {}
    for given in arguments:
        for source in _issues(github, given, labels) if is_url(given) else _files(given, out):
            identity = source.given if is_url(given) else Path(source.given).resolve()
            sources.setdefault(identity, source)
            if len(sources) > MAX_REPORTS:
                raise InputError(
                    f"there are more than {MAX_REPORTS:,} reports", hint="Narrow them with --label."
                )
    return list(sources.values())


def _issues(github: GitHub, url: str, labels: Sequence[str]) -> Iterator[Source]:
    if is_tracker(url):
        for issue in github.issues(url, labels):
            yield Source(issue.url, partial(read_issue, github, issue))
    else:
        without_login = redact(url).replace("***@", "")
        yield Source(without_login, lambda: read_issue(github, github.issue(url)))


def _files(given: str, out: Path) -> list[Source]:
    place = Path(given)
    if not place.exists():
        raise InputError("does not exist", where=given)
    paths = list(_reports_in(place, out)) if place.is_dir() else [place]
    if not paths:
        raise InputError(
            "holds no report", where=given, hint=f"Reports end in {', '.join(_SUFFIXES)}."
        )
    return [Source(str(path), partial(read_report, str(path))) for path in paths]


def _reports_in(folder: Path, out: Path) -> Iterator[Path]:
    """Yields the reports and the case folders under a folder.

    What a sweep or a triage wrote is passed over, unless its `triaged` folder is the one named.
    """
    if (folder / "repro.py").is_file():
        yield folder
        return
    ours = _written_by_us_in(folder)
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name in ours:
            continue
        if path.is_file() and path.suffix.lower() in _SUFFIXES:
            yield path
        elif path.is_dir() and not path.is_symlink():
            holds_our_output = path.resolve() == out.resolve() or (path / CASES).is_dir()
            if not holds_our_output:
                yield from _reports_in(path, out)


def _written_by_us_in(folder: Path) -> set[str]:
    names = {TABLE, CASES} if is_sweep(folder) else set()
    if folder.name == CASES:  # Each case has its comment beside it.
        names |= {f"{script.parent.name}.md" for script in folder.glob("*/repro.py")}
    return names
