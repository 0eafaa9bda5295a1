"""The compatibility table as a static page that needs no server and makes no outside request."""

import hashlib
from collections.abc import Iterable
from importlib.resources import files
from itertools import groupby, pairwise
from pathlib import PurePosixPath
from urllib.parse import quote

import msgspec
from jinja2 import Environment, StrictUndefined

from runner.domain.axes import Minor, Mode, minor_of, skips_a_minor, version_of
from runner.domain.case import Role
from runner.domain.observation import Observation
from runner.domain.result import Result, ResultSet, Verdict
from runner.judge.conclusion import Findings, Turn
from runner.judge.ranges import Hardware, hardware_of
from runner.reports.cases import CaseReport, case_reports, newest_release
from runner.reports.commands import (
    case_words,
    cell_options,
    export_command,
    rerun_command,
    rerun_commands,
)
from runner.reports.escaping import web_address
from runner.reports.history import history_lines
from runner.reports.markdown import hardware_note
from runner.reports.phrases import Scope, failure_of, idle_patches, place_name
from runner.reports.site.badges import render_badge
from runner.system.text import printable

# In loading order. They are classic scripts that share one scope, because browsers refuse modules from file://.
_SCRIPTS = (
    *("dom.js", "model.js", "view.js"),
    *("grid.js", "compare.js", "destinations.js", "charts.js", "result.js", "drawer.js", "main.js"),
)
_STYLES = ("page.css", "grid.css", "drawer.css")
# assets/model.js reads these.
_LETTERS = {
    Verdict.REPRODUCED: "Y",
    Verdict.NOT_REPRODUCED: "n",
    Verdict.FLAKY: "f",
    Verdict.OTHER_FAILURE: "o",
    Verdict.COMPLETED: "c",
    Verdict.ERROR: "e",
    Verdict.UNSUPPORTED: "u",
    Verdict.NOT_RUN: "-",
}
_UNPROVEN = {Turn.CHANGED: "d", Turn.UNSURE: "l"}
_FLAKY_WITHOUT_THE_BUG = "v"
_NO_RESULT = " "


def render_site(results: ResultSet) -> dict[str, str]:
    """Each file's text by its relative path. Locks and Dockerfiles are linked, and are the caller's to copy."""
    site = {f"assets/{name}": _source(f"assets/{name}") for name in (*_SCRIPTS, *_STYLES)}
    results = results.split()[1]
    newest = newest_release(results)
    cases = sorted(case_reports(results), key=lambda case: case.rank(newest))
    grid = _Grid(cases, results)
    for case in cases:
        site[f"badges/{case.slug}.svg"] = render_badge(case, newest)
        # A script, since a page from file:// may not fetch.
        site[f"details/{case.slug}.js"] = f"receiveDetails({_json(_details(case))});\n"
    edition = _edition(site)
    template = Environment(autoescape=True, undefined=StrictUndefined, keep_trailing_newline=True)
    site["index.html"] = template.from_string(_source("index.html.jinja")).render(
        grid=grid,
        hardware_note=hardware_note(results.results),
        data=_json({**grid.as_data(), "edition": edition}),
        edition=edition,
        scripts=_SCRIPTS,
        styles=_STYLES,
    )
    return site


class _Grid:
    """The data that the page needs at once. A case has a row for each set of variants that behave alike."""

    def __init__(self, cases: list[CaseReport], results: ResultSet) -> None:
        self._left_out = idle_patches(results.results)
        self.scope = Scope(
            self._shown(result for case in cases for result in case.conclusion.results)
        )
        self.latest = results.latest
        self.result_count = len(results.results)
        self.last_date = max((result.finished_at for result in results.results), default="")[:10]
        self.bugs = list(map(self._bug, cases))

    def as_data(self) -> dict[str, object]:
        return {
            "releases": self.scope.releases,
            "columns": self._columns(),
            "places": [
                {"id": _place_id(place), "name": place_name(place)} for place in self.scope.places
            ],
            "modes": self.scope.modes,
            "bugs": self.bugs,
        }

    def _shown(self, results: Iterable[Result]) -> list[Result]:
        return [result for result in results if result.tensorflow not in self._left_out]

    def _bug(self, case: CaseReport) -> dict[str, object]:
        unproven = case.conclusion.unproven()

        def letters_of(findings: Findings, _: Scope) -> tuple[tuple[str, Mode, str], ...]:
            """For each place and mode, a letter for every release of the table."""
            rows = {
                (ranges.hardware, ranges.mode): [_NO_RESULT] * len(self.scope.releases)
                for ranges in findings.series
                if ranges.hardware in self.scope.places and ranges.mode in self.scope.modes
            }
            for result in self._shown(findings.results):
                letter = _letter(result, unproven.get((result.cell, result.card)))
                rows[hardware_of(result), result.mode][self.scope.rank(result.tensorflow)] = letter
            return tuple(
                (_place_id(place), mode, "".join(row)) for (place, mode), row in rows.items()
            )

        return {
            "name": case.info.name,
            "slug": case.slug,
            "title": case.info.title,
            "issue": case.info.issue,
            "symptom": str(case.info.symptom or ""),
            "answer": case.answer,
            "errors": case.error_keys,
            "rows": [
                {
                    "label": printable(case.names.name_variants(variants)),
                    "variants": [printable(str(variant)) for variant in variants],
                    "series": [
                        {"place": place, "mode": mode, "letters": letters}
                        for place, mode, letters in series
                    ],
                }
                for series, variants in case.names.grouped_by(letters_of).items()
            ],
        }

    def _columns(self) -> list[dict[str, object]]:
        """The patches of a minor share a column. A nightly, a candidate or a custom build has one of its own."""
        groups = [list(group) for _, group in groupby(self.scope.releases, key=_minor_or_name)]
        columns: list[dict[str, object]] = []
        for previous, releases in pairwise([[""], *groups]):
            older, version = version_of(previous[-1]), version_of(releases[-1])
            if version is None:
                label, note = releases[-1], "build"
            else:
                label = f"{version.major}.{version.minor}"
                note = "nightly" if version.is_devrelease else releases[-1].removeprefix(label)
            columns.append(
                {
                    "releases": [self.scope.rank(release) for release in releases],
                    "label": label,
                    "note": note,
                    "isBuild": version is None,
                    "isFinal": bool(version and not version.is_prerelease),
                    "isLatest": releases[-1] == self.latest,
                    "afterGap": bool(columns)
                    and (not (older and version) or skips_a_minor(older, version)),
                }
            )
        return columns


def _minor_or_name(release: str) -> Minor | str:
    version = version_of(release)
    return minor_of(version) if version and not version.is_prerelease else release


def _letter(result: Result, doubt: Turn | None) -> str:
    if result.verdict is Verdict.FLAKY and not result.shows_bug:
        return _FLAKY_WITHOUT_THE_BUG
    return _UNPROVEN[doubt] if doubt else _LETTERS[result.verdict]


def _place_id(place: Hardware) -> str:
    return printable("/".join(filter(None, place)))


def _details(case: CaseReport) -> dict[str, object]:
    """The data of one case, which the page loads when one of its cells is opened."""
    package_sets: dict[tuple[tuple[str, str], ...], int] = {}
    unproven = case.conclusion.unproven()
    results = []
    workarounds = [result for result in case.results if result.script is Role.WORKAROUND]
    for result in sorted(
        [*case.conclusion.results, *workarounds], key=lambda result: (result.key, result.card)
    ):
        packages = package_sets.setdefault(
            tuple(sorted(result.packages.items())), len(package_sets)
        )
        doubt = unproven.get((result.cell, result.card)) if result.script is Role.REPRO else None
        results.append(_result(result, doubt, packages))
    return {
        "slug": case.slug,
        "url": web_address(case.info.issue),
        "history": history_lines(case.conclusion, case.names),
        "workaround": case.workaround_sentence,
        "cause": printable(case.cause),
        "confirmed": list(map(printable, case.confirmed_causes)),
        "remedy": printable(case.remedy),
        "sources": {role: printable(source) for role, source in case.info.sources.items()},
        "stale": case.stale,
        "rerun": rerun_command(case.info),
        "words": case_words(case.info),
        "reruns": rerun_commands(case.conclusion),
        "export": export_command(case.info),
        "packages": list(package_sets),
        "results": results,
    }


def _result(result: Result, doubt: Turn | None, packages: int) -> dict[str, object]:
    device, failure = result.device, failure_of(result)
    is_plain_failure = failure and result.verdict is Verdict.OTHER_FAILURE
    return {
        "script": result.script,
        "release": result.tensorflow,
        "place": _place_id(hardware_of(result)),
        "mode": result.mode,
        "variant": printable(str(result.variant)),
        "letter": _letter(result, doubt),
        "reason": printable(failure if is_plain_failure else result.reason),
        "failure": "" if is_plain_failure else printable(failure),
        "measurement": result.measurement,
        "runs": result.runs,
        "runsReproduced": result.runs_reproduced,
        "finishedAt": result.finished_at,
        "backend": result.backend,
        "device": device
        and ", ".join(filter(None, (device.name, device.driver and f"driver {device.driver}"))),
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


def _source(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")


def _json(value: object) -> str:
    """With no `<`, so that no text can end the script element that holds it."""
    return msgspec.json.encode(value).decode().replace("<", "\\u003c")


def _edition(site: dict[str, str]) -> str:
    """Goes into each address, so that a browser never mixes this page with files cached from an earlier one."""
    digest = hashlib.sha256()
    for content in site.values():
        digest.update(content.encode())
    return digest.hexdigest()[:10]
