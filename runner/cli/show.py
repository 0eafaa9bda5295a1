"""`tfmatrix show`."""

import textwrap
from pathlib import Path

import click
from msgspec.structs import replace

from runner.catalog.releases import Exact, Minors, parse_spec
from runner.cli import options as shared
from runner.cli.folders import Sources, folders_to_read
from runner.cli.status import ExitStatus
from runner.domain.axes import release_order, version_of
from runner.domain.case import Role
from runner.domain.errors import InputError, spelling_hint
from runner.domain.observation import Observation
from runner.domain.result import Result, ResultSet
from runner.lab.whole_output import whole_observation
from runner.matrix import variants
from runner.matrix.config import Selection
from runner.reports.phrases import counted
from runner.store import files
from runner.system.cache import Cache
from runner.system.text import printable

_MOST_SHOWN = 12


@click.command("show")
@click.argument("case", required=False)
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

    CASE is a name, a script's path, or a test's id.
    """
    cache = Cache()
    sources = _holding(case, [folder] if folder else folders_to_read(cache))
    merged, role = sources.merged, Role.WORKAROUND if workaround else Role.REPRO
    names = _names(case) if case else [_last_run(merged)]
    own = [result for result in merged.results if result.case in names and result.script is role]
    chosen = [result for result in own if _is_chosen(result, filters, own)]
    if not chosen:
        cells = ", ".join(dict.fromkeys(str(result.cell) for result in own))
        hint = f"There are results for: {cells[:600]}." if cells else ""
        what = f"the workaround of {names[0]}" if workaround else names[0]
        raise InputError(f"no result of {what} matches", hint=hint)
    chosen = [result for result in chosen if result.runs] or chosen
    whole = [replace(result, observation=whole_observation(cache, result)) for result in chosen]
    if as_json:
        cases = tuple(one for one in merged.cases if one.name in names)
        click.echo(
            files.encode(ResultSet(latest=merged.latest, cases=cases, results=tuple(whole))),
            nl=False,
        )
        return sources.status
    click.echo(printable("\n\n".join(map(_in_full, whole[-_MOST_SHOWN:]))))
    if len(whole) > _MOST_SHOWN:
        click.echo(
            f"\n{counted(len(whole) - _MOST_SHOWN, 'earlier result')} left out: choose with --tf and --mode."
        )
    return sources.status


def _holding(case: str | None, folders: list[Path]) -> Sources:
    known: list[str] = []
    for folder in folders:
        sources = Sources([folder])
        known += [one.name for one in sources.merged.cases]
        if case is None or set(known) & set(_names(case)):
            return sources
    raise InputError(
        f"there are no results of '{case}' in {folders[0]}", hint=spelling_hint(case or "", known)
    )


def _names(case: str) -> list[str]:
    path = Path(case)
    return [case, path.parent.name if path.name == "repro.py" else path.name.removesuffix(".py")]


def _last_run(results: ResultSet) -> str:
    if not (results.results or results.stale):
        raise InputError(
            "the folder holds only saved models", hint="`tfmatrix report` shows their table."
        )
    return max(results.results or results.stale, key=lambda result: result.finished_at).case


def _is_chosen(result: Result, filters: Selection, among: list[Result]) -> bool:
    """Releases are matched against those that were run, so that no index is needed."""
    version = version_of(result.tensorflow)
    final = [
        one.tensorflow
        for one in among
        if (other := version_of(one.tensorflow)) and not other.is_prerelease
    ]

    def is_release(text: str) -> bool:
        if text == result.tensorflow or version is None:
            return text == result.tensorflow
        match parse_spec(text, "--tf"):
            case Exact(exact):
                return version == exact
            case Minors() as span:
                return version in span
            case "latest":
                return result.tensorflow == max(final, key=release_order, default=None)
        return version.is_devrelease

    return (
        (not filters.tensorflow or any(is_release(word.text) for word in filters.tensorflow))
        and result.target in (filters.targets or [result.target])
        and result.mode in (filters.modes or [result.mode])
        and variants.matches(
            result.variant, filters.pins, filters.env, lambda name, _: [result.pins[name]]
        )
    )


def _in_full(result: Result) -> str:
    seen = result.observation
    name = f"{result.case} (workaround)" if result.script is Role.WORKAROUND else result.case
    facts = {
        "Verdict": f"{result.verdict}. {result.reason}",
        "Variant": str(result.variant),
        "Ran": _how_it_ran(result, seen) if seen else "",
        "Machine": ", ".join(
            filter(
                None, (result.platform, result.backend, result.device.name if result.device else "")
            )
        ),
        "Packages": " ".join(
            f"{package}=={version}" for package, version in sorted(result.packages.items())
        ),
    }
    lines = [f"== {name} on {result.cell}"]
    for label, value in facts.items():
        head = f"{label + ':':<10}"
        lines += textwrap.wrap(
            value, 110, initial_indent=head, subsequent_indent=" " * 10, break_on_hyphens=False
        )
    if seen:
        texts = {"Output": seen.stdout, "Standard error": seen.stderr, "Traceback": seen.traceback}
        texts |= {
            f"Error {n}, which did not end it": one.traceback
            for n, one in enumerate(seen.side_errors, 1)
        }
        lines += [f"\n-- {title}\n{text.rstrip()}" for title, text in texts.items() if text.strip()]
        if seen.truncated:
            lines.append("\nPart of the output was not kept.")
        if seen.files:
            lines.append(f"\nFiles that it wrote: {', '.join(seen.files)}")
    return "\n".join(lines)


def _how_it_ran(result: Result, seen: Observation) -> str:
    ending = "timed out" if seen.timed_out else seen.signal or f"exit status {seen.exit_code}"
    usage = (
        f", {seen.cpu_seconds:.2f} s of CPU, {seen.peak_megabytes} MB at most"
        if seen.peak_megabytes
        else ""
    )
    when = result.finished_at[:16].replace("T", " ")
    return f"{when} UTC, {counted(result.runs, 'run')}, {seen.process}: {ending} after {seen.seconds:.2f} s{usage}"
