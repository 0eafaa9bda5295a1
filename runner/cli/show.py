"""`tfmatrix show`: prints stored results in full."""

import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

import click
from msgspec.structs import replace

from runner.catalog.releases import Exact, Minors, parse_spec
from runner.cli import options as shared
from runner.cli.folders import Sources, folders_to_read
from runner.cli.status import ExitStatus
from runner.domain.axes import version_of
from runner.domain.case import Role
from runner.domain.errors import InputError, spelling_hint
from runner.domain.observation import Observation
from runner.domain.result import Result, ResultSet
from runner.lab.whole_output import whole_observation
from runner.matrix import variants
from runner.matrix.config import Selection
from runner.reports.cases import newest_final_release
from runner.reports.phrases import counted
from runner.store import files
from runner.system.cache import Cache
from runner.system.text import printable

_MOST_SHOWN = 12
_LONGEST_HINT = 600
_WIDTH = 110
_LABEL_WIDTH = 10


@click.command("show")
@click.argument("case", required=False, metavar="[SCRIPT]")
@shared.axis_options
@click.option(
    "--results",
    "folder",
    type=click.Path(path_type=Path),
    help="[default: the folder written last]",
)
@click.option("--workaround", is_flag=True, help="Show the workaround's results.")
@shared.json_option
def command(
    case: str | None, filters: Selection, folder: Path | None, workaround: bool, as_json: bool
) -> ExitStatus:
    """Print results in full: their output, traceback, packages and variant. Nothing is run.

    SCRIPT is a name, a script's path, or a test's id.
    """
    cache = Cache()
    sources = _first_folder_with(case, [folder] if folder else folders_to_read(cache))
    stored = sources.merged
    names = _possible_names(case) if case else [_case_run_last(stored)]
    chosen = _chosen_results(stored, names, Role.WORKAROUND if workaround else Role.REPRO, filters)
    whole = [replace(result, observation=whole_observation(cache, result)) for result in chosen]
    if as_json:
        cases = tuple(info for info in stored.cases if info.name in names)
        shown = ResultSet(latest=stored.latest, cases=cases, results=tuple(whole))
        click.echo(files.encode(shown), nl=False)
    else:
        _print_results(whole)
    return sources.status


def _first_folder_with(case: str | None, folders: list[Path]) -> Sources:
    """Reads the first folder that has the case, or simply the first if no case is named."""
    known_names: list[str] = []
    for folder in folders:
        sources = Sources([folder])
        known_names += [info.name for info in sources.merged.cases]
        if case is None or set(known_names) & set(_possible_names(case)):
            return sources
    hint = spelling_hint(case or "", known_names)
    raise InputError(f"there are no results of '{case}' in {folders[0]}", hint=hint)


def _possible_names(case: str) -> list[str]:
    """Returns the argument as it stands, and the name that it gives if it is a script's path."""
    path = Path(case)
    return [
        case,
        path.parent.name if path.name == "repro.py" else re.sub(r"\.(py|ipynb)$", "", path.name),
    ]


def _case_run_last(stored: ResultSet) -> str:
    results = stored.results or stored.stale
    if not results:
        raise InputError(
            "the folder holds only saved models", hint="`tfmatrix report` shows their table."
        )
    return max(results, key=lambda result: result.finished_at).case


def _chosen_results(
    stored: ResultSet, names: list[str], role: Role, filters: Selection
) -> list[Result]:
    """Returns a script's results that pass the filters: those that ran, if any did."""
    of_the_script = [
        result for result in stored.results if result.case in names and result.script is role
    ]
    # `latest` means the newest that was run, so that no index is needed.
    latest = newest_final_release(of_the_script)
    chosen = [result for result in of_the_script if _passes(result, filters, latest)]
    if not chosen:
        cells = ", ".join(dict.fromkeys(str(result.cell) for result in of_the_script))
        hint = f"There are results for: {cells[:_LONGEST_HINT]}." if cells else ""
        script = f"the workaround of {names[0]}" if role is Role.WORKAROUND else names[0]
        raise InputError(f"no result of {script} matches", hint=hint)
    return [result for result in chosen if result.runs] or chosen


def _passes(result: Result, filters: Selection, latest: str | None) -> bool:
    """Says whether a result passes every filter that was given."""
    specs = [word.text for word in filters.tensorflow or ()]
    if specs and not any(_is_meant(result.tensorflow, spec, latest) for spec in specs):
        return False
    if filters.targets and result.target not in filters.targets:
        return False
    if filters.modes and result.mode not in filters.modes:
        return False
    return variants.matches(
        result.variant, filters.pins, filters.env, lambda package, _: [result.pins[package]]
    )


def _is_meant(release: str, spec: str, latest: str | None) -> bool:
    """Says whether one word of `--tf` means a release or a custom build."""
    version = version_of(release)
    if spec == release or version is None:
        return spec == release
    match parse_spec(spec, "--tf"):
        case Exact(exact):
            return version == exact
        case Minors() as minors:
            return version in minors
        case "latest":
            return release == latest
        case _:  # The nightly.
            return version.is_devrelease


def _print_results(results: list[Result]) -> None:
    click.echo(printable("\n\n".join(map(_in_full, results[-_MOST_SHOWN:]))))
    if len(results) > _MOST_SHOWN:
        left_out = counted(len(results) - _MOST_SHOWN, "earlier result")
        click.echo(f"\n{left_out} left out: choose with --tf and --mode.")


def _in_full(result: Result) -> str:
    name = f"{result.case} (workaround)" if result.script is Role.WORKAROUND else result.case
    lines = [f"== {name} on {result.cell}"]
    for label, value in _facts(result).items():
        # An empty value gives no line at all.
        lines += textwrap.wrap(
            value,
            _WIDTH,
            initial_indent=f"{label}:".ljust(_LABEL_WIDTH),
            subsequent_indent=" " * _LABEL_WIDTH,
            break_on_hyphens=False,
        )
    if result.observation:
        lines += _all_it_wrote(result.observation)
    return "\n".join(lines)


def _facts(result: Result) -> dict[str, str]:
    machine: list[str] = [result.platform, result.backend]
    if result.device and result.device.name:
        machine.append(result.device.name)
    packages = [f"{package}=={version}" for package, version in sorted(result.packages.items())]
    return {
        "Verdict": f"{result.verdict}. {result.reason}",
        "Variant": str(result.variant),
        "Ran": _how_it_ran(result, result.observation) if result.observation else "",
        "Machine": ", ".join(machine),
        "Packages": " ".join(packages),
    }


def _how_it_ran(result: Result, run: Observation) -> str:
    if run.timed_out:
        ending = "timed out"
    else:
        ending = run.signal or f"exit status {run.exit_code}"
    minute = result.finished_at[:16].replace("T", " ")
    line = f"{minute} UTC, {counted(result.runs, 'run')}, {run.process}: "
    line += f"{ending} after {run.seconds:.2f} s"
    if run.peak_megabytes:
        line += f", {run.cpu_seconds:.2f} s of CPU, {run.peak_megabytes} MB at most"
    return line


def _all_it_wrote(run: Observation) -> Iterator[str]:
    texts = {"Output": run.stdout, "Standard error": run.stderr, "Traceback": run.traceback}
    for number, error in enumerate(run.side_errors, 1):
        texts[f"Error {number}, which did not end it"] = error.traceback
    for title, text in texts.items():
        if text.strip():
            yield f"\n-- {title}\n{text.rstrip()}"
    if run.truncated:
        yield "\nPart of the output was not kept."
    if run.files:
        yield f"\nFiles that it wrote: {', '.join(run.files)}"
