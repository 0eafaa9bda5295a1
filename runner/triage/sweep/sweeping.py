"""Lists the reports that a sweep was given, triages each, and saves its answer as soon as it is known."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from runner.domain.axes import release_order
from runner.domain.errors import CancelledError, InputError, RunnerError
from runner.domain.own_packages import OwnPackages
from runner.domain.result import Verdict, timestamp
from runner.domain.symptom import Symptom
from runner.intake.candidates import Report, Setup
from runner.intake.github import GitHub, RefusedError, is_tracker
from runner.intake.sources import is_url, read_issue, read_report
from runner.judge.conclusion import Status
from runner.lab.cells import Cells
from runner.lab.lab import Lab
from runner.reports.answers import answer
from runner.system.files import digest
from runner.system.secrets import redact
from runner.triage import saving
from runner.triage.choices import Overrides
from runner.triage.comment import comment
from runner.triage.documents import public_path, rerun_command
from runner.triage.investigation import Investigation, Request
from runner.triage.sweep.folder import CASES, TABLE, Entry, SweepFolder, distinct_name, is_sweep

Value = TypeVar("Value")
MAX_REPORTS = 20_000
_SUFFIXES = (".md", ".markdown", ".txt", ".py", ".ipynb")
_REPORTS_PER_JOB = 3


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


class Sweeper(Struct, frozen=True):
    """Takes reports in the order of their releases, so that each release is imported about once."""

    lab: Lab
    cells: Cells
    request: Request
    folder: SweepFolder
    own: OwnPackages | None

    def entries(self, sources: Sequence[Source]) -> Iterator[Entry]:
        """Yields them as they finish. A report that the folder has answered, to the same question, is not run again."""
        readable = []
        for source in sources:
            report = _or_failure(source, source.read)
            if isinstance(report, Entry):
                self.folder.add(report)
                yield report
            else:
                readable.append((source, report))
        names = Counter(report.name.lower() for _, report in readable)
        readable.sort(
            key=lambda pair: (
                release_order(pair[1].setup.release or "0"),
                pair[1].setup.python or "",
            )
        )

        def answered(pair: tuple[Source, Report]) -> Entry:
            source, report = pair
            return self._entry(source, report, is_name_shared=names[report.name.lower()] > 1)

        yield from self.lab.as_finished(answered, readable, per_job=_REPORTS_PER_JOB)

    def _entry(self, source: Source, report: Report, *, is_name_shared: bool) -> Entry:
        options, cells = self.lab.options, self.cells
        machine = self.lab.computer.fingerprint()
        settings = (self.request, self.own, options.timeout, options.repeat)
        question = digest(report, settings, cells.releases.latest(), machine)
        if not options.fresh and (known := self.folder.answer_to(source.given, question)):
            return known
        wanted = distinct_name(source.given, report.name) if is_name_shared else report.name
        report = replace(report, name=self.folder.name_for(source.given, wanted))
        entry = replace(
            _or_failure(source, lambda: self._triage(source, report)), question=question
        )
        self.folder.add(entry)
        return entry

    def _triage(self, source: Source, report: Report) -> Entry:
        own = self.own or OwnPackages()
        report = Overrides(Symptom(), Symptom(), own.words).applied_to(report)
        if own.label:  # The user's own packages take the place of the reporter's.
            report = replace(
                report, setup=Setup(release=own.release or report.setup.release), other_setups=()
            )
        investigation = Investigation(self.lab, self.cells, self.request, report, lambda _: None)
        outcome = investigation.outcome(source.public_name)
        more = ["--any-python"] if self.request.any_python else []
        markdown = comment(
            outcome, rerun_command(outcome, self.request.axes, self.lab.options, more)
        )
        # Our memory limit will be met again. A failed build may not be.
        complete = not any(
            result.verdict is Verdict.ERROR and not result.runs for result in outcome.tried
        )
        name = ""
        if self.folder.would_keep(source.given, complete=complete):
            name = saving.save_case_and_comment(self.folder.writer, report.name, outcome, markdown)
        return Entry(
            source=source.given,
            answer=answer(outcome.conclusion),
            status=outcome.conclusion.status,
            needs=tuple(
                need.resource for need in (outcome.case.report.needs if outcome.case.report else ())
            ),
            reported=outcome.reported and replace(outcome.reported, values=None),
            title=outcome.header.title,
            name=name,
            verdicts={str(result.cell): result.verdict for result in outcome.results},
            complete=complete,
            finished_at=timestamp(),
            outdated=False,
        )


def gather(
    given: Sequence[str], labels: Sequence[str], out: Path, notify: Callable[[str], None]
) -> list[Source]:
    if labels and not any(is_url(one) and is_tracker(one) for one in given):
        raise InputError("needs a tracker's URL", where="--label")
    github = GitHub(notify)
    found: dict[str, Source] = {}
    for one in given:
        for source in _issues(github, one, labels) if is_url(one) else _files(one, out):
            found.setdefault(
                source.given if is_url(one) else str(Path(source.given).resolve()), source
            )
            if len(found) > MAX_REPORTS:
                raise InputError(
                    f"there are more than {MAX_REPORTS:,} reports", hint="Narrow them with --label."
                )
    return list(found.values())


def _issues(github: GitHub, url: str, labels: Sequence[str]) -> Iterator[Source]:
    if is_tracker(url):
        yield from (
            Source(issue.url, partial(read_issue, github, issue))
            for issue in github.issues(url, labels)
        )
    else:
        yield Source(redact(url).replace("***@", ""), lambda: read_issue(github, github.issue(url)))


def _files(given: str, out: Path) -> list[Source]:
    if not Path(given).exists():
        raise InputError("does not exist", where=given)
    paths = list(_reports_in(Path(given), out)) if Path(given).is_dir() else [Path(given)]
    if not paths:
        raise InputError(
            "holds no report", where=given, hint=f"Reports end in {', '.join(_SUFFIXES)}."
        )
    return [Source(str(path), partial(read_report, str(path))) for path in paths]


def _reports_in(folder: Path, out: Path) -> Iterator[Path]:
    """What a sweep or a triage wrote is passed over, unless its `triaged` folder is named."""
    if (folder / "repro.py").is_file():
        yield folder
        return
    ours = [TABLE, CASES] if is_sweep(folder) else []
    if folder.name == CASES:  # Each case has its comment beside it.
        ours += [f"{script.parent.name}.md" for script in folder.glob("*/repro.py")]
    for path in sorted(
        child for child in folder.iterdir() if child.name[0] != "." and child.name not in ours
    ):
        if path.is_file() and path.suffix.lower() in _SUFFIXES:
            yield path
        elif path.is_dir() and not (
            path.is_symlink() or path.resolve() == out.resolve() or (path / CASES).is_dir()
        ):
            yield from _reports_in(path, out)


def _or_failure(source: Source, step: Callable[[], Value]) -> Value | Entry:
    """One bad report costs only itself, even where the fault is ours."""
    status, complete = Status.UNDECIDED, False
    try:
        return step()
    except CancelledError:
        raise
    except InputError as error:
        # A text that could not be had may still hold a script.
        complete = not isinstance(error, RefusedError) and not isinstance(error.__cause__, OSError)
        status, why = Status.UNREADABLE, f"Cannot be read: {error.message}. {error.hint}"
    except RunnerError as error:
        why = f"No answer: {error.message}. {error.hint}"
    except Exception as error:
        why = f"No answer, through a fault of tfmatrix: {error!r}"
    return Entry(
        source=source.given,
        answer=why.strip(),
        status=status,
        complete=complete,
        finished_at=timestamp(),
        outdated=False,
    )
