"""The data of one case, which the page loads when one of its cells is opened."""

from pathlib import PurePosixPath
from urllib.parse import quote

from runner.judge.signatures import is_for_people
from runner.model.observation import Observation
from runner.model.result import Result
from runner.reports.cases import CaseReport
from runner.reports.commands import cell_options, export_command, rerun_command, rerun_commands
from runner.reports.escaping import web_address
from runner.reports.history import history_lines
from runner.reports.site.grid import letter_of
from runner.system.text import printable


def case_details(case: CaseReport) -> dict[str, object]:
    package_sets: dict[tuple[tuple[str, str], ...], int] = {}
    results = [
        _result(result, package_sets.setdefault(tuple(sorted(result.packages.items())), len(package_sets)))
        for result in sorted(case.results, key=lambda result: result.key)
    ]
    return {
        "slug": case.slug,
        "url": web_address(case.info.issue),
        "history": history_lines(case.findings),
        "workaround": case.workaround.describe(case.findings) if case.workaround else "",
        "cause": printable(case.cause),
        "remedy": printable(case.remedy),
        "sources": {role: printable(source) for role, source in case.info.sources.items()},
        "stale": case.stale,
        "rerun": rerun_command(case.info),
        "reruns": rerun_commands(case.info, case.findings),
        "export": export_command(case.info),
        "packages": list(package_sets),
        "results": results,
    }


def _result(result: Result, packages: int) -> dict[str, object]:
    device = result.device
    return {
        "script": result.script,
        "release": result.tensorflow,
        "place": f"{result.target}/{result.platform}",
        "mode": result.mode,
        "variant": printable(str(result.variant)),
        "letter": letter_of(result),
        "reason": printable(result.reason),
        "signature": printable(result.signature) if is_for_people(result.signature) else "",
        "measurement": result.measurement,
        "runs": result.runs,
        "runsReproduced": result.runs_reproduced,
        "finishedAt": result.finished_at,
        "backend": result.backend,
        "device": device and ", ".join(filter(None, (device.name, device.driver and f"driver {device.driver}"))),
        "packages": packages,
        "lock": _relative_link(result.lock),
        "dockerfile": _relative_link(result.dockerfile),
        "options": cell_options(result.cell),
        **(_observed(result.observation) if result.observation else {}),
    }


def _observed(observation: Observation) -> dict[str, object]:
    return {
        "seconds": round(observation.seconds, 2),
        "cpuSeconds": round(observation.cpu_seconds, 2),
        "peakMegabytes": observation.peak_megabytes,
        "traceback": printable(observation.traceback),
        "stdout": printable(observation.stdout),
        "stderr": printable(observation.stderr),
        "truncated": observation.truncated,
    }


def _relative_link(path: str) -> str:
    """Nothing for a path that leaves the site: result files may come from anyone."""
    parsed = PurePosixPath(path)
    return "" if parsed.is_absolute() or ".." in parsed.parts else quote(path)
