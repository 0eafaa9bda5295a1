"""`Sweeper` triages many reports side by side, and saves each answer as soon as it is known."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from runner.domain.axes import release_order
from runner.domain.errors import CancelledError, InputError, RunnerError
from runner.domain.own_packages import OwnPackages
from runner.domain.result import ResultSet, Verdict, timestamp
from runner.domain.symptom import Symptom
from runner.intake.candidates import Report
from runner.intake.github import RefusedError
from runner.judge.conclusion import Status
from runner.lab.cells import Cells
from runner.lab.lab import Lab
from runner.system.files import digest, file_name
from runner.triage.choices import Overrides, in_own_packages
from runner.triage.comment.document import comment
from runner.triage.documents import for_readers, rerun_command
from runner.triage.investigation import Investigation, Request
from runner.triage.outcome import Outcome
from runner.triage.saving import case_files
from runner.triage.sweep.answers import Entry, concluded
from runner.triage.sweep.folder import SweepFolder
from runner.triage.sweep.sources import Source

_REPORTS_PER_JOB = 3
"""A report often waits for a build, so more of them are in hand than can run at once."""


class _Task(Struct, frozen=True):
    """A report that was read, and is still to be answered."""

    source: Source
    report: Report


class Sweeper(Struct, frozen=True):
    """Answers reports in one lab. One bad report costs only itself, even if the fault is ours."""

    lab: Lab
    cells: Cells
    request: Request
    folder: SweepFolder
    own: OwnPackages | None
    """The packages that the user gave with `-r` or `--with`."""

    def entries(self, sources: Sequence[Source]) -> Iterator[Entry]:
        """Yields an answer for each source, in the order in which they finish."""
        tasks = []
        for source in sources:
            try:
                report = source.read()
            except CancelledError:
                raise
            except Exception as error:
                yield self.folder.add(_failure(source, error))
            else:
                tasks.append(_Task(source, report))
        # Reports on one release follow each other, so that each release is imported about once.
        tasks.sort(key=_release_and_python)
        names = Counter(task.report.name.lower() for task in tasks)

        def answer(task: _Task) -> Entry:
            return self._answer(task, is_name_shared=names[task.report.name.lower()] > 1)

        yield from self.lab.as_finished(answer, tasks, per_job=_REPORTS_PER_JOB)

    def _answer(self, task: _Task, *, is_name_shared: bool) -> Entry:
        """Returns the folder's answer to the same question, or else triages the report."""
        source, report = task.source, task.report
        question = self._question(report)
        if not self.lab.options.fresh and (known := self.folder.answer_to(source.given, question)):
            return known
        if is_name_shared:
            # Unlike a number, this suffix does not depend on which report finishes first.
            report = replace(report, name=f"{file_name(report.name)}-{digest(source.given)[:6]}")
        try:
            return self._store(source, question, self._triage(source, report))
        except CancelledError:
            raise
        except Exception as error:
            return self.folder.add(replace(_failure(source, error), question=question))

    def _question(self, report: Report) -> str:
        """Returns a digest of all that an answer depends on."""
        options = self.lab.options
        settings = (self.request, self.own, options.timeout, options.repeat)
        machine = self.lab.computer.fingerprint()
        return digest(report, settings, self.cells.releases.latest(), machine)

    def _triage(self, source: Source, report: Report) -> Outcome:
        own = self.own or OwnPackages()
        report = Overrides(Symptom(), Symptom(), own.words).applied_to(report)
        if own.label:
            report = in_own_packages(report, own)
        investigation = Investigation(self.lab, self.cells, self.request, report, lambda _: None)
        return investigation.outcome(source.public_name)

    def _store(self, source: Source, question: str, outcome: Outcome) -> Entry:
        options = ["--any-python"] if self.request.any_python else []
        public = for_readers(outcome)
        rerun = rerun_command(public, self.request.axes, self.lab.options, options)
        # An error with runs, such as our memory limit, will be met again. A failed build may not.
        has_failed_to_start = any(
            result.verdict is Verdict.ERROR and not result.runs for result in outcome.tried
        )
        entry = Entry(
            source=source.given,
            answer="",
            status=Status.UNDECIDED,
            title=outcome.header.title,
            name=outcome.case.name,
            verdicts={str(result.cell): result.verdict for result in outcome.results},
            complete=not has_failed_to_start,
            question=question,
            finished_at=timestamp(),
        )
        basis = ResultSet(
            latest=outcome.latest, cases=(outcome.case,), results=tuple(outcome.concluded_from)
        )
        markdown = comment(public, rerun)
        return self.folder.add(concluded(entry, basis), basis, case_files(outcome), markdown)


def _release_and_python(task: _Task) -> tuple[object, str]:
    setup = task.report.setup
    return release_order(setup.release or "0"), setup.python or ""


def _failure(source: Source, error: Exception) -> Entry:
    """Returns the entry for a report that could not be read or triaged."""
    status = Status.UNDECIDED
    complete = False
    if isinstance(error, InputError):
        status = Status.UNREADABLE
        why = f"Cannot be read: {error.message}. {error.hint}"
        # A text that could not be fetched or opened may still hold a script.
        complete = not isinstance(error, RefusedError) and not isinstance(error.__cause__, OSError)
    elif isinstance(error, RunnerError):
        why = f"No answer: {error.message}. {error.hint}"
    else:
        why = f"No answer, through a fault of tfmatrix: {error!r}"
    return Entry(
        source=source.given,
        answer=why.strip(),
        status=status,
        complete=complete,
        finished_at=timestamp(),
    )
