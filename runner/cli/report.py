"""`tfmatrix report`."""

from collections.abc import Sequence
from pathlib import Path

import click
import msgspec

from runner.cli.folders import Sources, result_folder, write_table
from runner.cli.progress import notify
from runner.cli.status import ExitStatus
from runner.domain.errors import InputError
from runner.domain.result import ResultSet
from runner.reports.markdown import first_that_fit, render_markdown, render_summary
from runner.store import files
from runner.triage.sweep.folder import TABLE, Entry, Sweep, is_sweep, merge_sweeps, render_table


@click.command("report")
@click.argument("folders", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--format",
    "form",
    type=click.Choice(["markdown", "html", "json"], case_sensitive=False),
    default="markdown",
)
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    help="Write the merged results, and the table or page, here.",
)
@click.option(
    "--max-bytes",
    type=click.IntRange(1000),
    help="Shorten printed Markdown to fit, as for a step summary.",
)
def command(
    folders: tuple[Path, ...], form: str, out: Path | None, max_bytes: int | None
) -> ExitStatus:
    """Merge result folders and the folders of sweeps, and render them.

    Without --out, Markdown and JSON are printed, and the page is written to `site` in the first folder. Beside results,
    a sweep is written to `sweep` under --out.
    """
    sweeps = [one for path in folders for one in _sweeps_in(path)]
    with_results = [path for path in folders if _holds_results(path) or not _sweeps_in(path)]
    sources = Sources(with_results) if with_results else None
    if form == "html":
        out = _place_for_the_page(sources, with_results, out)
    damage: list[InputError] = []
    sweep_out = out / "sweep" if out and sources else out
    entries = merge_sweeps(sweeps, sweep_out, damage.append) if sweeps else None
    for error in damage:
        notify(f"error: {error}. It is left as it is, and left out.")
    if sweeps and sweep_out:
        notify(f"Wrote {sweep_out / TABLE}")
    if sources and out:
        _write(sources, out, with_page=form == "html")
    results = sources.merged if sources else None
    if form == "json":
        click.echo(_json(results, entries), nl=False)
    elif form == "markdown" and out is None:
        click.echo(_markdown(results, entries, max_bytes), nl=False)
    return ExitStatus.BAD_INPUT if damage else sources.status if sources else ExitStatus.COMPLETE


def _sweeps_in(path: Path) -> list[Path]:
    return [one for one in (path, *sorted(path.glob("*"))) if is_sweep(one)]


def _holds_results(path: Path) -> bool:
    """Saved JSON counts in a folder of downloaded artifacts, and not among the files of a sweep itself."""
    stored = [*path.glob("data/*/case.json"), *path.glob("*/data/*/case.json")]
    return bool(stored) or (not is_sweep(path) and any(path.glob("*.json")))


def _place_for_the_page(sources: Sources | None, folders: Sequence[Path], out: Path | None) -> Path:
    if sources is None:
        raise InputError("a sweep has a table and no page", where="--format")
    if out is None and not folders[0].is_dir():
        raise InputError("the page needs a folder to be written to", where="--out")
    if not sources.merged.split()[1].cases:
        raise InputError(
            "a project's tests and saved models have a table and no page", where="--format"
        )
    return out or folders[0] / "site"


def _json(results: ResultSet | None, entries: list[Entry] | None) -> bytes:
    if results and entries is None:
        return files.encode(results)
    document = msgspec.to_builtins(Sweep(reports=tuple(entries or ())))
    if results:
        document |= msgspec.json.decode(files.encode(results))
    return msgspec.json.format(msgspec.json.encode(document)) + b"\n"


def _markdown(results: ResultSet | None, entries: list[Entry] | None, limit: int | None) -> str:
    """Where both must fit a limit, the sweep takes at most half of it."""
    sweep = "" if entries is None else render_table(entries)
    if limit and sweep:
        sweep = first_that_fit(sweep.splitlines(), limit // 2 if results else limit, "\n")
    if results is None:
        return sweep
    ending = f"\n{sweep}" if sweep else ""
    return (
        render_summary(results, limit - len(ending.encode())) if limit else render_markdown(results)
    ) + ending


def _write(sources: Sources, out: Path, with_page: bool) -> None:
    """What `out` already holds takes part in the merge, so nothing in it is lost."""
    destination = result_folder(out)
    if with_page:
        from runner.reports.site import render_site

        destination.writer.check(*render_site(sources.merged))
    merged = destination.absorb(sources.merged, sources.folders)
    write_table(destination)
    if with_page:
        for name, text in render_site(merged).items():
            destination.writer.write(name, text)
    notify(f"Wrote {out / ('index.html' if with_page else 'README.md')}")
