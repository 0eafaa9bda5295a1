"""`tfmatrix why`."""

from pathlib import Path

import click
import msgspec
from msgspec.structs import replace

from runner.cli import folders
from runner.cli import options as shared
from runner.cli.loading import open_for_case
from runner.cli.status import ExitStatus
from runner.domain.axes import Cell, Variant
from runner.domain.case import Case
from runner.domain.errors import InputError
from runner.domain.finding import Finding
from runner.domain.result import CaseInfo, ResultSet
from runner.domain.run import Options
from runner.lab.computer import WhoseCode
from runner.matrix.config import Given, Selection, shown_path
from runner.matrix.planning import Planner
from runner.reports.why import explanation, why_json, why_text
from runner.store import files
from runner.store.case_info import case_info
from runner.store.folder import ResultFolder
from runner.system.text import printable
from runner.why.experiments import Experiments
from runner.why.explaining import explain

_TWO_CELLS = "Give two values on one axis, the reference first: --tf 2.15,latest or --mode eager,xla, for example."


@click.command("why", cls=shared.WithArguments)
@click.argument("source", metavar="CASE")
@shared.axis_options
@shared.script_options
@click.option(
    "--out", type=click.Path(path_type=Path), default=folders.FOR_SCRIPTS, show_default=True
)
@shared.engine_options
@shared.json_option
def command(
    source: str, filters: Selection, given: Given, out: Path, options: Options, as_json: bool
) -> ExitStatus:
    """Find why two cells disagree: the release, the package, the switch, the line and a way out.

    CASE is a script, a case folder, the name of a case, or a test's id. Give two values of --tf, --mode, --target,
    --pin or --env. The first is the reference. What follows `--` goes to the script.
    """
    opened, case = open_for_case(WhoseCode.USERS, source, given, options)
    reference, other = _two_cells(opened.planner, filters)
    folder = opened.open_results(out)
    (info,) = folder.open_for_writing([_info_of(case, source, folder)], opened.latest)
    with opened.lab() as lab:
        script = case.scripts[0]
        is_renamed = script.file_name == "repro.py" and Path(source).suffix.lower() == ".py"
        experiments = Experiments(
            lab, script, Path(source).name if is_renamed else script.file_name
        )
        finding = explain(experiments, opened.releases, reference, other)
        results = {
            one.key: one for one in (finding.reference, finding.other, *(finding.neighbours or ()))
        }
        # Stray cells would break up the ranges of a matrix's table, so such a case gets only its cause.
        if not info.matrix.lower().endswith((".yaml", ".yml")):
            lab.save(folder, [one for one in results.values() if one.case_hash == script.case_hash])
    latest = opened.latest
    info = folder.open_for_writing([_explained(info, finding)], latest)[0]
    opened.publish(folder)
    if as_json:
        found = files.encode(
            ResultSet(latest=latest, cases=(info,), results=tuple(results.values()))
        )
        added = {"why": why_json(finding), "runs": lab.runs}
        click.echo(msgspec.json.format(msgspec.json.encode(msgspec.json.decode(found) | added)))
    click.echo(printable(f"\n{why_text(finding)}"), err=as_json)
    has_answers = finding.reference.is_answer and finding.other.is_answer
    return ExitStatus.COMPLETE if has_answers else ExitStatus.INCOMPLETE


def _two_cells(planner: Planner, filters: Selection) -> tuple[Cell, Cell]:
    """A range stands for its two ends. A single pin or variable is compared with the release as it comes."""
    axes = (
        filters.tensorflow,
        filters.targets,
        filters.modes,
        *(values for _, values in filters.pins + filters.env),
    )
    if any(len(values) > 2 for values in axes):
        raise InputError("`why` compares two cells, and was given more", hint=_TWO_CELLS)

    def at(end: slice) -> list[Cell]:
        pins, env = (
            tuple((name, values[end]) for name, values in named)
            for named in (filters.pins, filters.env)
        )
        return planner.cells(
            Selection(
                filters.tensorflow[end], filters.targets[end], filters.modes[end], (), pins, env
            )
        )

    reference, other = at(slice(1))[0], at(slice(-1, None))[-1]
    if reference == other:
        reference = replace(other, variant=Variant(requirements=other.variant.requirements))
    ours, theirs = other.variant, reference.variant
    names = {name for name, _ in {*ours.pins, *ours.env} ^ {*theirs.pins, *theirs.env}}
    apart = len(names) + sum(
        getattr(other, axis) != getattr(reference, axis)
        for axis in ("tensorflow", "target", "mode")
    )
    if apart != 1:
        problem = (
            "the cells differ in more than one way" if apart else f"there is only one cell, {other}"
        )
        raise InputError(problem, hint=_TWO_CELLS)
    return reference, other


def _info_of(case: Case, source: str, folder: ResultFolder) -> CaseInfo:
    """A case that the folder holds already keeps the matrix that it was run from."""
    info = case_info(case, shown_path(Path(source)))
    stored = [one for found in folder.read_cases([case.name]) for one in found.cases]
    return next((one for one in stored if one.text_hash == info.text_hash), info)


def _explained(info: CaseInfo, finding: Finding) -> CaseInfo:
    if new := explanation(finding):
        others = (
            one for one in info.explanations if {one.before, one.after} != {new.before, new.after}
        )
        return replace(info, explanations=(*others, new))
    return info
