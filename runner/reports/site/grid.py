"""The data that the page needs at once: one letter for each result of a repro."""

from collections.abc import Iterable
from itertools import groupby, pairwise

from runner.model.axes import Minor, Mode, minor_of, skips_a_minor, version_of
from runner.model.result import Result, ResultSet, Verdict
from runner.reports.cases import CaseReport, newest_release
from runner.reports.findings import Findings
from runner.reports.hardware import idle_patches
from runner.reports.lookup import error_keys
from runner.reports.phrases import Scope, place_name
from runner.system.text import printable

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
_FLAKY_WITHOUT_THE_BUG = "v"
_NO_RESULT = " "


def letter_of(result: Result) -> str:
    if result.verdict is Verdict.FLAKY and not result.shows_bug:
        return _FLAKY_WITHOUT_THE_BUG
    return _LETTERS[result.verdict]


class Grid:
    """Collects the page's table, one case at a time. A case has a row for each set of variants that behave alike."""

    def __init__(self, results: ResultSet) -> None:
        self._left_out = idle_patches(results.results)
        self._newest = newest_release(results)
        self._bugs: dict[tuple[int, str], dict[str, object]] = {}
        self.scope = Scope(self._shown(results.results))
        self.latest = results.latest
        self.result_count = len(results.results)
        self.last_date = max((result.finished_at for result in results.results), default="")[:10]

    @property
    def bugs(self) -> list[dict[str, object]]:
        return [self._bugs[rank] for rank in sorted(self._bugs)]

    def add(self, case: CaseReport) -> None:
        self._bugs[case.rank(self._newest)] = {
            "name": case.info.name,
            "slug": case.slug,
            "title": case.info.title,
            "issue": case.info.issue,
            "symptom": str(case.info.symptom or ""),
            "answer": case.answer,
            "errors": error_keys(case.info, case.results),
            "rows": [
                {
                    "label": printable(case.findings.name_variants(variants)),
                    "variants": [printable(str(variant)) for variant in variants],
                    "series": [{"place": place, "mode": mode, "letters": letters} for place, mode, letters in series],
                }
                for series, variants in case.findings.grouped_by(self._letters).items()
            ],
        }

    def as_data(self) -> dict[str, object]:
        return {
            "releases": self.scope.releases,
            "columns": self._columns(),
            "places": [{"id": "/".join(place), "name": place_name(place)} for place in self.scope.places],
            "modes": self.scope.modes,
            "bugs": self.bugs,
        }

    def _shown(self, results: Iterable[Result]) -> list[Result]:
        return [result for result in results if result.tensorflow not in self._left_out]

    def _letters(self, findings: Findings) -> tuple[tuple[str, Mode, str], ...]:
        """For each place and mode, a letter for every release of the table."""
        letters = {
            (*ranges.place, ranges.mode): [_NO_RESULT] * len(self.scope.releases)
            for ranges in findings.series
            if ranges.place in self.scope.places and ranges.mode in self.scope.modes
        }
        for result in self._shown(findings.results):
            letters[result.target, result.platform, result.mode][self.scope.rank(result.tensorflow)] = letter_of(result)
        return tuple((f"{target}/{platform}", mode, "".join(row)) for (target, platform, mode), row in letters.items())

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
                    "afterGap": bool(columns) and (not (older and version) or skips_a_minor(older, version)),
                }
            )
        return columns


def _minor_or_name(release: str) -> Minor | str:
    version = version_of(release)
    return minor_of(version) if version and not version.is_prerelease else release
