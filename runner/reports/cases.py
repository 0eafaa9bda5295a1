"""One case as every report presents it, in plain text."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from enum import StrEnum

from runner.judge.ranges import shows_bug_on
from runner.model.axes import Place, in_mode_order, release_order, version_of
from runner.model.case import Role
from runner.model.result import CaseInfo, Result, ResultSet, Verdict
from runner.reports.answers import answer_from
from runner.reports.findings import NEVER_STARTED, Findings
from runner.reports.phrases import name_places, places_in
from runner.reports.workarounds import judge_workaround

_SAFE_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,79}")


class State(StrEnum):
    """A bug in one release, across targets and modes."""

    AFFECTED = "affected"
    FIXED = "fixed"
    NOT_REPRODUCED = "not reproduced"
    UNKNOWN = "unknown"


class CaseReport:
    def __init__(self, info: CaseInfo, results: list[Result], stale: int, latest: str | None) -> None:
        self.info = info
        self.results = results
        self.stale = stale
        self.slug = safe_name(info.name)
        self.findings = Findings(results, latest)
        self.answer = answer_from(self.findings)
        has_workaround = Role.WORKAROUND in info.hashes or len(self.findings.results) < len(results)
        self.workaround = judge_workaround(results) if has_workaround else None

    @property
    def affected_releases(self) -> str:
        findings = self.findings
        if not findings.affected:
            if any(ranges.answers for ranges in findings.series):
                return "never reproduced"
            undeclared = any(result.verdict is Verdict.COMPLETED for result in findings.ran)
            return "no symptom declared" if undeclared else "no answer"
        releases_at: dict[Place, set[str]] = defaultdict(set)
        for ranges in findings.affected:
            releases_at[ranges.place].update(ranges.affected)
        places_of: dict[str, list[Place]] = defaultdict(list)
        for place, releases in releases_at.items():
            places_of[findings.scope.name_releases(releases, [place])].append(place)
        return "; ".join(releases + findings.with_places(places) for releases, places in places_of.items())

    @property
    def affected_modes(self) -> str:
        return ", ".join(in_mode_order(ranges.mode for ranges in self.findings.affected))

    def state_in(self, release: str | None) -> State:
        if release is None or (shows_bug := shows_bug_on(release, self.findings.series)) is None:
            return State.UNKNOWN
        if shows_bug:
            return State.AFFECTED
        rank = self.findings.scope.rank
        passed = [turn.boundary for turn in self.findings.turns if turn.boundary.is_fix]
        passed = [fix for fix in passed if rank(fix.after.tensorflow) <= rank(release)]
        return State.FIXED if passed and all(fix.is_certain for fix in passed) else State.NOT_REPRODUCED


def case_reports(results: ResultSet) -> Iterator[CaseReport]:
    """By name, one at a time."""
    results_of: dict[str, list[Result]] = defaultdict(list)
    for result in results.results:
        results_of[result.case].append(result)
    stale = Counter(result.case for result in results.stale)
    for info in sorted(results.cases, key=lambda info: info.name):
        yield CaseReport(info, results_of[info.name], stale[info.name], results.latest)


def newest_release(results: ResultSet) -> str | None:
    """The latest release if it is known, else the newest one tried that is neither a nightly nor a candidate."""
    if results.latest:
        return results.latest
    tried = {result.tensorflow for result in results.results}
    final = [release for release in tried if (version := version_of(release)) and not version.is_prerelease]
    return max(final, key=release_order, default=None)


def hardware_note(results: ResultSet) -> str:
    """Said once for the whole table, so that "fixed" is not taken to cover hardware on which nothing ran."""
    ran = places_in(result for result in results.results if result.verdict not in NEVER_STARTED)
    idle = set(places_in(results.results)).difference(ran)
    if not (ran and idle):
        return ""
    return f"Every answer comes from {name_places(ran)}. Nothing ran on {name_places(idle)}."


def safe_name(name: str) -> str:
    """Fit for a file or an anchor, and distinct for distinct names even where the file system ignores letter case."""
    if _SAFE_NAME.fullmatch(name):
        return name
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8]
    return f"{re.sub(r'[^a-z0-9_]+', '-', name.lower())[:60].strip('-') or 'case'}.{digest}"
