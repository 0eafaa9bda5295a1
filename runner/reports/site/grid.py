"""The data that the page needs at once: one letter for each result of a repro."""

from collections.abc import Iterable
from itertools import pairwise

from runner.model.axes import skips_a_minor, version_of
from runner.model.result import Result, ResultSet, Verdict
from runner.reports.cases import CaseReport
from runner.reports.findings import idle_patches
from runner.reports.phrases import Scope, place_name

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
    def __init__(self, results: ResultSet) -> None:
        self._left_out = idle_patches(results.results)
        self.scope = Scope(self._shown(results.results))
        self.latest = results.latest
        self.result_count = len(results.results)
        self.last_date = max((result.finished_at for result in results.results), default="")[:10]
        self.bugs: list[dict[str, object]] = []

    def add(self, case: CaseReport) -> None:
        letters = {
            (*ranges.place, ranges.mode): [_NO_RESULT] * len(self.scope.releases)
            for ranges in case.findings.series
            if ranges.place in self.scope.places and ranges.mode in self.scope.modes
        }
        for result in self._shown(case.findings.results):
            letters[result.target, result.platform, result.mode][self.scope.rank(result.tensorflow)] = letter_of(result)
        self.bugs.append(
            {
                "name": case.info.name,
                "slug": case.slug,
                "title": case.info.title,
                "issue": case.info.issue,
                "symptom": str(case.info.symptom or ""),
                "answer": case.answer,
                "series": [
                    {"place": f"{target}/{platform}", "mode": mode, "letters": "".join(row)}
                    for (target, platform, mode), row in letters.items()
                ],
            }
        )

    def as_data(self) -> dict[str, object]:
        return {
            "releases": self._releases(),
            "places": [{"id": "/".join(place), "name": place_name(place)} for place in self.scope.places],
            "modes": self.scope.modes,
            "bugs": self.bugs,
        }

    def _shown(self, results: Iterable[Result]) -> list[Result]:
        return [result for result in results if result.tensorflow not in self._left_out]

    def _releases(self) -> list[dict[str, object]]:
        releases: list[dict[str, object]] = []
        for previous, release in pairwise(["", *self.scope.releases]):
            older, version = version_of(previous), version_of(release)
            if version is None:
                label, note = release, "build"
            else:
                label = f"{version.major}.{version.minor}"
                note = "nightly" if version.is_devrelease else release.removeprefix(label)
            releases.append(
                {
                    "name": release,
                    "label": label,
                    "note": note,
                    "isBuild": version is None,
                    "isLatest": release == self.latest,
                    "afterGap": bool(previous) and (not (older and version) or skips_a_minor(older, version)),
                }
            )
        return releases
