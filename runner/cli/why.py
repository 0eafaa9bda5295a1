"""`tfmatrix why`: picks the two cells, has `runner.why` explain them, and stores the cause."""

from collections.abc import Sized
from pathlib import Path

import click
import msgspec
from msgspec.structs import replace

from runner.cli import folders
from runner.cli import options as shared
from runner.cli.loading import open_for_case
from runner.cli.published import published_notes
from runner.cli.status import ExitStatus
from runner.domain.axes import Cell, Variant
from runner.domain.case import Case, Script
from runner.domain.diagnosis import Diagnosis, Difference
from runner.domain.errors import InputError
from runner.domain.result import CaseInfo, Result, ResultSet
from runner.domain.run import Options
from runner.lab.computer import WhoseCode
from runner.matrix.config import Given, Selection
from runner.matrix.planning import Planner
from runner.reports.why import explanation, why_json, why_text
from runner.store import files
from runner.store.case_info import case_info
from runner.store.folder import ResultFolder
from runner.system.private_paths import public_path
from runner.system.text import printable
from runner.why.clones import Clone
from runner.why.experiments import Experiments
from runner.why.explaining import explain

_TWO_CELLS = (
    "Give one option two values, the reference first: "
    "--tf 2.15,latest or --mode eager,xla, for example."
)


@click.command("why", cls=shared.WithArguments)
@click.argument("source", metavar="SCRIPT")
@shared.axis_options
@shared.script_options
@shared.steps_option
@click.option(
    "--repo",
    type=click.Path(path_type=Path),
    help="A git clone of the package that is to blame. Goes on to the commit, and only reads it.",
)
@click.option(
    "--out", type=click.Path(path_type=Path), default=folders.FOR_SCRIPTS, show_default=True
)
@shared.engine_options
@shared.json_option
def command(
    source: str,
    filters: Selection,
    given: Given,
    steps: int | None,
    repo: Path | None,
    out: Path,
    options: Options,
    as_json: bool,
) -> ExitStatus:
    """Find why a script behaves differently on two releases, modes, devices or packages.

    It names the release, the package, the setting and the line, and gives a workaround. For a
    script that trains, it names the layer, loss or optimizer too.

    SCRIPT is a file, a test's id, or a case of a matrix. Give two values of --tf, --mode,
    --target, --pin or --env. The first is the reference. What follows `--` goes to the script.
    """
    given = replace(given, steps=steps or 0)
    clone = Clone(repo) if repo else None
    opened, case = open_for_case(WhoseCode.USERS, source, given, options)
    reference, other = _two_cells(opened.planner, filters)
    folder = opened.open_results(out)
    (info,) = folder.open_for_writing([_case_to_store(case, source, folder)], opened.latest)
    script = case.scripts[0]

    with opened.lab() as lab:
        experiments = Experiments(lab, script, _users_file_name(script, source))
        diagnosis = explain(experiments, reference, other, clone)
        results = _results_behind(diagnosis)
        # Stray cells would break up the ranges of a matrix's table, so its cases get only a cause.
        if not info.is_from_a_matrix_file:
            lab.save(folder, _results_to_store(diagnosis, script))

    (info,) = folder.open_for_writing([_with_cause(info, diagnosis)], opened.latest)
    opened.publish(folder)
    if as_json:
        stored = files.encode(ResultSet(latest=opened.latest, cases=(info,), results=results))
        document = msgspec.json.decode(stored) | {"why": why_json(diagnosis), "runs": lab.runs}
        click.echo(msgspec.json.format(msgspec.json.encode(document)))
    click.echo(printable(f"\n{why_text(diagnosis)}"), err=as_json)
    for note in published_notes([diagnosis.reference, diagnosis.other], opened.cache):
        click.echo(printable(note), err=as_json)
    has_answers = diagnosis.reference.is_answer and diagnosis.other.is_answer
    return ExitStatus.COMPLETE if has_answers else ExitStatus.INCOMPLETE


def _two_cells(planner: Planner, filters: Selection) -> tuple[Cell, Cell]:
    """Returns the reference and the other cell, which must differ in exactly one way."""
    axes: list[Sized] = [filters.tensorflow, filters.targets, filters.modes]
    axes += [values for _, values in filters.pins + filters.env]
    if any(len(values) > 2 for values in axes):
        raise InputError("`why` compares two configurations, and was given more", hint=_TWO_CELLS)
    # One value may be a range of releases, which then stands for its two ends.
    reference = planner.cells(_part_of(filters, slice(1)))[0]
    other = planner.cells(_part_of(filters, slice(-1, None)))[-1]
    if reference == other:
        # A single pin or variable is compared with the release as it comes.
        reference = replace(other, variant=Variant(requirements=other.variant.requirements))
    if reference == other:
        raise InputError(f"there is only one configuration, {other}", hint=_TWO_CELLS)
    if _count_differences(reference, other) > 1:
        raise InputError("the two differ in more than one way", hint=_TWO_CELLS)
    return reference, other


def _part_of(filters: Selection, part: slice) -> Selection:
    """Returns the selection with only that part of the values of each axis."""
    return Selection(
        tensorflow=filters.tensorflow[part],
        targets=filters.targets[part],
        modes=filters.modes[part],
        pins=tuple((name, values[part]) for name, values in filters.pins),
        env=tuple((name, values[part]) for name, values in filters.env),
    )


def _count_differences(reference: Cell, other: Cell) -> int:
    """Counts the axes, the pins and the variables in which two cells differ."""
    theirs = {*reference.variant.pins, *reference.variant.env}
    ours = {*other.variant.pins, *other.variant.env}
    names = {name for name, _ in ours ^ theirs}
    axes_differ = (
        reference.tensorflow != other.tensorflow,
        reference.target is not other.target,
        reference.mode is not other.mode,
    )
    return len(names) + sum(axes_differ)


def _users_file_name(script: Script, source: str) -> str:
    """Returns what the user calls the script. One that is given by itself runs as repro.py."""
    is_renamed = script.file_name == "repro.py" and Path(source).suffix.lower() == ".py"
    return Path(source).name if is_renamed else script.file_name


def _case_to_store(case: Case, source: str, folder: ResultFolder) -> CaseInfo:
    """Describes the case. If the folder has it already, it keeps the matrix that it came from."""
    info = case_info(case, public_path(source, must_lead_back=not Path(source).is_absolute()))
    for document in folder.read_cases([case.name]):
        for stored in document.cases:
            if stored.text_hash == info.text_hash:
                return stored
    return info


def _results_behind(diagnosis: Diagnosis) -> tuple[Result, ...]:
    """Returns the results of the two cells and of the neighbouring releases, each once."""
    results = (diagnosis.reference, diagnosis.other, *(diagnosis.neighbours or ()))
    return tuple({result.key: result for result in results}.values())


def _results_to_store(diagnosis: Diagnosis, script: Script) -> list[Result]:
    results = _results_behind(diagnosis)
    if diagnosis.difference is Difference.TRAINING:
        # The neighbours were compared with the reference alone, and a table may pick another.
        results = diagnosis.reference, diagnosis.other
    # Some results may be of a variant of the script, such as one with its draws held.
    return [result for result in results if result.case_hash == script.case_hash]


def _with_cause(info: CaseInfo, diagnosis: Diagnosis) -> CaseInfo:
    """Adds the cause to a case, in the place of any earlier one for the same two cells."""
    new = explanation(diagnosis)
    if new is None:
        return info
    cells = {new.before, new.after}
    others = [old for old in info.explanations if {old.before, old.after} != cells]
    return replace(info, explanations=(*others, new))
