"""`tfmatrix doctor`."""

import os
import re
import shutil
from importlib import metadata
from pathlib import Path

import click
from msgspec.structs import replace

from runner.catalog.index import Index
from runner.catalog.releases import Releases
from runner.cli import options as shared
from runner.cli.opening import open_command
from runner.cli.progress import notify
from runner.cli.status import ExitStatus
from runner.domain.axes import BackendName, Cell, Mode, Target
from runner.domain.errors import MachineError
from runner.domain.result import Result, ResultSet, Verdict
from runner.domain.run import Options, Settings
from runner.domain.sizes import format_size
from runner.lab.computer import Computer, WhoseCode, open_computer
from runner.lab.known_answers import MODES, all_right, known_answers, likeliest_to_work
from runner.matrix import values
from runner.matrix.config import Selection
from runner.store import files
from runner.store.writing import OutputFile
from runner.system.cache import Cache
from runner.system.text import printable

_ADDRESS = re.compile(r"""\w+://[^\s"\\]+""")
_REPORT = Path("tfmatrix-doctor.txt")


@click.command("doctor")
@click.option(
    "--check",
    is_flag=True,
    help="Build an environment for each target here, and run known answers in it.",
)
@click.option(
    "--target",
    multiple=True,
    metavar="TARGETS",
    help="With --check: only these, and fail if one is missing.",
)
@click.option(
    "--tf", metavar="RELEASES", help="With --check: these, such as `all`, and not only the newest."
)
@click.option(
    "--out", type=click.Path(path_type=Path), help=f"With --check: the report's file ({_REPORT})."
)
@shared.backend_option
def command(
    check: bool,
    target: tuple[str, ...],
    tf: str | None,
    out: Path | None,
    backend: BackendName | None,
) -> ExitStatus:
    """Say what this machine can run, and how to get the rest.

    With --check, the report holds no path, address or name of the machine. On a GPU or a Mac it is also written to a
    file, with each result in full, to attach to an issue.
    """
    named = [values.target(word) for word in shared.listed(target, "--target")]
    computer = open_computer(WhoseCode.USERS, backend, Settings(), Cache())
    host, docker = computer.host, computer.describe_backend(BackendName.DOCKER)
    if isinstance(docker, MachineError) and not (check or backend):
        computer = open_computer(WhoseCode.USERS, BackendName.NATIVE, Settings(), computer.cache)
    report = _Report()
    no_engine = "no engine answers" if check else str(docker)
    report.say(
        "machine",
        f"{host.platform}, {host.processor}, {host.cores} cores, {format_size(host.memory)} of memory",
    )
    report.say("docker", no_engine if isinstance(docker, MachineError) else docker)
    for one in Target:
        report.say(one, _target(computer, one))
    if not check:
        report.say("releases", _releases(computer))
        report.say("cache", _cache(computer))
        return ExitStatus.COMPLETE
    report.say("tfmatrix", metadata.version("tf-repro-matrix"))
    here = [one for one in Target if computer.has_hardware(one)]
    is_news = bool(set(named or here) & set(here) - {Target.CPU}) or not host.platform.is_linux
    file = OutputFile(out or _REPORT, computer.cache) if out or is_news else None
    try:
        passed = [
            _check(one, tf, Options(backend=backend, fresh=True), report) for one in named or here
        ]
    finally:
        if file:
            file.write(report.text())
            notify(
                f"Wrote {out or _REPORT}. Please attach it to an issue, whether or not the check passed."
            )
    return ExitStatus.COMPLETE if all(passed) else ExitStatus.INCOMPLETE


class _Report:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.results: list[Result] = []

    def say(self, name: str, text: str) -> None:
        self.lines.append(f"{name:9} {printable(text)}")
        click.echo(f"{click.style(name.ljust(9), bold=True)} {printable(text)}")

    def text(self) -> str:
        whole = files.encode(ResultSet(results=tuple(self.results))).decode()
        return "\n".join([*self.lines, "", _ADDRESS.sub("<address>", whole)])


def _check(target: Target, tf: str | None, options: Options, report: _Report) -> bool:
    """Runs the known answers on a target, and says whether any release got them all right."""
    opened = open_command(WhoseCode.USERS, options)
    releases = shared.listed((tf or "all",), "--tf")
    chosen = opened.planner.cells(Selection(releases, (target,), (Mode.EAGER,)))
    working = []
    for cell in chosen if tf else [likeliest_to_work(opened.computer, opened.planner, chosen)]:
        work = [
            (script, replace(cell, mode=mode)) for script in known_answers(target) for mode in MODES
        ]
        with opened.lab() as lab:
            results = lab.carry_out(work)
        _describe(cell, results, report)
        if all_right(results):
            working.append(cell.tensorflow)
    if len(chosen) > 1 and tf:
        click.echo()
        report.say(
            target,
            f"works with {', '.join(working)}" if working else "works with none of these releases",
        )
    elif not working and not tf:
        report.say(target, "Add `--tf all` to find the releases that work here.")
    return bool(working)


def _describe(cell: Cell, results: list[Result], report: _Report) -> None:
    report.results += results
    packages = [
        f"{name} {pin}"
        for name, pin in results[0].packages.items()
        if name == "python" or "cudnn" in name or "metal" in name
    ]
    click.echo()
    report.say(cell.target, ", ".join([f"TensorFlow {cell.tensorflow}", *packages]))
    for mode in MODES:
        own = [result for result in results if result.mode is mode]
        faults = {
            result.reason: result for result in own if result.verdict is not Verdict.COMPLETED
        }
        said = [
            f"{one.case}: FAILED: {reason}" if one.runs else f"{one.verdict}: {reason}"
            for reason, one in faults.items()
        ]
        right = f"right: {', '.join(result.case for result in own)}"
        report.say(f"  {mode}", _ADDRESS.sub("<address>", " ".join(said)) or right)


def _target(computer: Computer, target: Target) -> str:
    placement = computer.for_target(target)
    if placement.obstacle:
        return f"no: {placement.obstacle.reason}. {placement.obstacle.remedy}"
    cards = "".join(f", {gpu.name} (driver {gpu.driver or 'unknown'})" for gpu in placement.gpus)
    why = _ADDRESS.sub("its address", placement.why_not_the_best)
    return f"yes: {placement.backend}{cards}{f', because {why}' if why else ''}"


def _releases(computer: Computer) -> str:
    notices: list[str] = []
    releases = Releases(Index(computer.cache, notices.append))
    platform = computer.platform_of(Target.CPU)
    try:
        here = [
            version
            for version in releases.stable()
            if releases.published(version, Target.CPU, platform)
        ]
    except MachineError as error:
        return str(error)
    return " ".join(
        [
            f"{here[0]} to {here[-1]} have wheels for {platform}." if here else "none has a wheel.",
            *notices,
        ]
    )


def _cache(computer: Computer) -> str:
    used = computer.disk_used()
    budget = shared.budget_bytes(os.environ.get("TFMATRIX_BUDGET")) or computer.default_budget(used)
    free = shutil.disk_usage(computer.cache.root).free
    return f"{computer.cache.root}: {format_size(used)} of a {format_size(budget)} budget, {format_size(free)} free"
