"""`tfmatrix triage`: reads a report, runs it, and saves and prints a comment on it."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from runner.cli import folders
from runner.cli import options as shared
from runner.cli.endings import check_requirements_were_met, exit_status
from runner.cli.opening import Command, open_command
from runner.cli.progress import notify
from runner.cli.published import published_notes
from runner.cli.status import ExitStatus
from runner.domain.case import Script
from runner.domain.errors import InputError
from runner.domain.own_packages import OwnPackages
from runner.domain.result import CaseInfo
from runner.domain.run import Options
from runner.domain.symptom import Symptom
from runner.intake.candidates import Report
from runner.intake.sources import is_url, read_report
from runner.lab.cells import Cells
from runner.lab.computer import WhoseCode
from runner.lab.lab import Lab
from runner.matrix.config import Given, Selection
from runner.shrink.shrinking import TIME_LIMIT, shrink
from runner.system.secrets import public_arguments
from runner.system.text import printable
from runner.triage import preview
from runner.triage.choices import Overrides, Pick, in_own_packages
from runner.triage.comment.document import comment
from runner.triage.documents import (
    for_readers,
    public_name,
    rerun_command,
    triage_document,
)
from runner.triage.investigation import Investigation, Request
from runner.triage.outcome import Outcome
from runner.triage.saving import CASES, SavedCases, case_files, script_of


def _symptom_options(command: shared.Command) -> shared.Command:
    """Passes `symptom` and `correct`, which are empty if no option gives them, and `pick`."""

    @click.option("--raises", metavar="CLASS", help="The bug raises this exception.")
    @click.option("--message", metavar="TEXT", help="The bug fails with this in its message.")
    @click.option("--prints", metavar="TEXT", help="The bug prints this.")
    @click.option(
        "--shows",
        multiple=True,
        metavar="VALUES",
        help="The bug prints these values, however they are spaced.",
    )
    @click.option("--warns", metavar="TEXT", help="The bug logs a warning with this in it.")
    @click.option("--signal", metavar="NAME", help="The bug dies of this signal, such as SIGABRT.")
    @click.option("--hangs", is_flag=True, help="The bug never ends.")
    @click.option("--completes", is_flag=True, help="The bug is that the script raises nothing.")
    @click.option(
        "--correct-raises", metavar="CLASS", help="Without the bug, the script raises this."
    )
    @click.option(
        "--correct-prints", metavar="TEXT", help="Without the bug, the script prints this."
    )
    @click.option(
        "--correct-shows",
        multiple=True,
        metavar="VALUES",
        help="Without the bug, it prints these values.",
    )
    @click.option(
        "--pick",
        multiple=True,
        type=int,
        metavar="N",
        help="This candidate of an earlier answer is the bug.",
    )
    @click.option(
        "--right",
        multiple=True,
        type=int,
        metavar="N",
        help="This candidate is the right behaviour.",
    )
    @functools.wraps(command)
    def with_symptom(**values: Any) -> Any:
        keys = ("raises", "message", "prints", "shows", "warns", "signal", "hangs", "completes")
        symptom = Symptom(**{key: values.pop(key) for key in keys})
        correct = Symptom(
            raises=values.pop("correct_raises"),
            prints=values.pop("correct_prints"),
            shows=values.pop("correct_shows"),
        )
        pick = Pick(wrong=values.pop("pick"), right=values.pop("right"))
        return command(symptom=symptom, correct=correct, pick=pick, **values)

    return with_symptom


@click.command("triage", cls=shared.WithArguments)
@click.argument("source")
@click.option(
    "--dry-run", is_flag=True, help="Print the script that was understood, and run nothing."
)
@_symptom_options
@shared.axis_options
@shared.script_options
@shared.any_python_option
@click.option(
    "--shrink",
    "should_shrink",
    is_flag=True,
    help="Put a smaller script with the same verdicts into the comment.",
)
@click.option(
    "--no-swap", is_flag=True, help="Do not swap packages across a boundary to name the culprit."
)
@click.option(
    "--out", type=click.Path(path_type=Path), default=folders.FOR_TRIAGE, show_default=True
)
@shared.engine_options
@shared.json_option
def command(
    source: str,
    dry_run: bool,
    symptom: Symptom,
    correct: Symptom,
    pick: Pick,
    filters: Selection,
    given: Given,
    any_python: bool,
    should_shrink: bool,
    no_swap: bool,
    out: Path,
    options: Options,
    as_json: bool,
) -> ExitStatus:
    """Find the releases that have a bug, and print a comment to paste.

    SOURCE is a report's text, a script, a notebook, a case folder or the URL of a GitHub issue. Its
    code runs in Docker only, unless --backend native is given. With --tf, those releases are run in
    place of a search. With -r, it ends with the smallest upgrade of those packages that fixes the
    bug.
    """
    overrides = Overrides(symptom, correct, _packages_in(given))
    report = overrides.applied_to(read_report(source, notify))
    notify(preview.understanding(report))
    if dry_run:
        click.echo(printable(preview.whole_case(report)), nl=False)
        return ExitStatus.COMPLETE
    notify(preview.excerpt(report))

    opened = open_command(WhoseCode.REPORTS, options, given, results=out)
    cells = Cells(opened.planner, filters)
    around = _placing_of(source, opened)
    if own := _own_packages(opened):
        report = in_own_packages(report, own)
    request = Request(
        axes=filters, swap=not no_swap, any_python=any_python, upgrade=own is not None, pick=pick
    )
    output = _Output(opened, out, source, report)
    report = replace(report, name=output.name)

    with opened.lab() as lab:
        investigation = Investigation(lab, cells, request, report, lab.emit, around)
        outcome = investigation.outcome(public_name(source, report))
        outcome = _with_users_options(outcome, given)
        case = output.save_results(lab, outcome)
        small_script = _shrunk(lab, outcome, around) if should_shrink else ""
    check_requirements_were_met(outcome.tried)

    more_options = _options_to_rerun(overrides, request, outcome)
    rerun = rerun_command(outcome, filters, options, more_options)
    public = for_readers(outcome)
    markdown = comment(public, rerun_command(public, filters, options, more_options), small_script)
    where_saved = output.save_case(outcome, markdown)
    _print(triage_document(outcome, case, markdown) if as_json else markdown, outcome, where_saved)
    for note in published_notes(outcome.results, opened.cache):
        notify(note)
    if choices := preview.candidates(outcome, rerun):
        notify(f"\n{choices}")
    return exit_status([*outcome.results, *outcome.other_modes], asked_for=filters.targets)


class _Output:
    """The folder that `--out` names. Opening it fails, before any run, if it cannot be written."""

    def __init__(self, opened: Command, path: Path, source: str, report: Report) -> None:
        self._path = path
        self._results = opened.open_results(path)
        self._cases = SavedCases(self._results.writer)
        self._cases.check()
        folders.note_written(opened.cache, path)
        self._identity = _identity_of(source, report, path)
        self.name = self._cases.reserve(self._identity, report.name)
        """A name for the report that no other report in the folder has."""

    def save_results(self, lab: Lab, outcome: Outcome) -> CaseInfo:
        """Stores the very case and results of the answer, so that `report` gives it too."""
        (case,) = self._results.open_for_writing([outcome.case], outcome.latest)
        lab.save(self._results, outcome.concluded_from)
        return case

    def save_case(self, outcome: Outcome, markdown: str) -> str:
        """Saves the case with the comment beside it, and returns a sentence that says where."""
        files = case_files(outcome)
        place = self._path / CASES / self._cases.save(self._identity, self.name, files, markdown)
        if not files:
            return f"The script holds a secret, and is not saved. The comment is in {place}.md."
        return f"The script is saved in {place}, and the comment beside it."


def _identity_of(source: str, report: Report, out: Path) -> str:
    """Returns a text that tells this report from others of the same name in that folder."""
    if is_url(source):
        return public_name(source, report)
    # The suffix is left out, so `bug.md`, `bug.py` and `bug/` count as forms of one report.
    path = Path(source).resolve()
    if path.is_file():
        path = path.parent if path.name == "repro.py" else path.with_suffix("")
    # A relative path stays the same when both folders are moved together.
    return ascii(os.path.relpath(path, out.resolve()))


def _packages_in(given: Given) -> tuple[str, ...]:
    """Returns the values of `--with`."""
    return tuple(word.text for words, _folder in given.packages for word in words)


def _own_packages(opened: Command) -> OwnPackages | None:
    """Returns the user's packages if they make up a whole environment, as with -r or --project."""
    own = opened.surroundings.own
    return own if own and (own.label or own.is_project) else None


def _placing_of(source: str, opened: Command) -> Callable[[Script], Script]:
    """Returns a function that puts a script into the user's project, with their data."""
    path = Path(source) if source.endswith(".py") and not is_url(source) else None
    return functools.partial(opened.surroundings.around, path=path)


def _with_users_options(outcome: Outcome, given: Given) -> Outcome:
    """Stores the project, data and arguments that a rerun needs, with variables for secrets."""
    words, _variables = public_arguments(given.words())
    return replace(outcome, case=replace(outcome.case, words=words))


def _shrunk(lab: Lab, outcome: Outcome, around: Callable[[Script], Script]) -> str:
    """Returns a smaller script with the same verdicts, or says why there is none."""
    cells = outcome.decisive_cells()
    if not cells:
        notify("There is nothing to shrink, since the bug was not seen.")
        return ""
    script = around(script_of(outcome.case.name, outcome.program, outcome.header))
    try:
        return shrink(lab, script, cells, TIME_LIMIT, lambda _: None).text
    except InputError as error:
        notify(f"Not shrunk: {error}")
        return ""


def _options_to_rerun(overrides: Overrides, request: Request, outcome: Outcome) -> list[str]:
    words = overrides.as_options()
    if request.any_python:
        words.append("--any-python")
    if not request.swap:
        words.append("--no-swap")
    if not outcome.candidates:  # A list of candidates asks for a new pick.
        words += request.pick.as_options()
    return words


def _print(answer: str | bytes, outcome: Outcome, where_saved: str) -> None:
    notify("")
    click.echo(answer, nl=False)
    notify(f"\nEnvironments used: {outcome.environments}. {where_saved}")
