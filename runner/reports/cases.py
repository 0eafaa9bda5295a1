"""One case as every report presents it, in plain text."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from enum import StrEnum

from msgspec import Struct

from runner.judge.ranges import shows_bug_on
from runner.model.axes import Place, Variant, in_mode_order, release_order, version_of
from runner.model.case import Role
from runner.model.result import CaseInfo, Result, ResultSet, Verdict
from runner.reports.answers import answer_for_case
from runner.reports.findings import Findings
from runner.reports.variants import PLAIN, CaseFindings
from runner.reports.workarounds import judge_workaround

_SAFE_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,79}")


class State(StrEnum):
    """A bug in one release and variant, across targets and modes. Reports list the bugs in this order."""

    AFFECTED = "affected"
    UNKNOWN = "unknown"
    FIXED = "fixed"
    NOT_REPRODUCED = "not reproduced"


class Standing(Struct, frozen=True):
    """The state of a bug in one release, and the variants of which that is true."""

    state: State
    variants: list[Variant]


class CaseReport:
    """All that the table, the page and the badges say about one case."""

    def __init__(self, info: CaseInfo, results: list[Result], stale: int, latest: str | None) -> None:
        self.info = info
        self.results = results
        self.stale = stale
        self.slug = safe_name(info.name)
        self.findings = CaseFindings(results, latest, info.tolerance)
        self.answer = answer_for_case(self.findings)
        has_workaround = Role.WORKAROUND in info.hashes or len(self.findings.results) < len(results)
        self.workaround = judge_workaround(results) if has_workaround else None

    @property
    def affected_releases(self) -> str:
        seen = any(findings.affected for findings in self.findings.by_variant.values())
        groups = self.findings.grouped_by(lambda findings: _affected_releases(findings, seen))
        return "; ".join(self.findings.qualified(releases, variants) for releases, variants in groups.items())

    @property
    def affected_modes(self) -> str:
        affected = (ranges for findings in self.findings.by_variant.values() for ranges in findings.affected)
        return ", ".join(in_mode_order(ranges.mode for ranges in affected))

    @property
    def cause(self) -> str:
        return self._section("cause")

    @property
    def remedy(self) -> str:
        return self._section("workaround")

    def _section(self, heading: str) -> str:
        """The text under a heading of the case's README, as paragraphs of one line each."""
        found = re.search(rf"^#+ {heading}\s*$(.*?)(?=^#+ |\Z)", self.info.readme, re.I | re.M | re.S)
        return "\n".join(" ".join(part.split()) for part in found[1].strip().split("\n\n")) if found else ""

    def standings(self, release: str | None) -> list[Standing]:
        """Never empty. The first is the one to lead with: that of the plain variant, or else a sighting."""
        groups = self.findings.grouped_by(lambda findings: _state_in(release, findings))
        known = [Standing(state, variants) for state, variants in groups.items() if state is not State.UNKNOWN]
        known.sort(key=lambda standing: (PLAIN not in standing.variants, standing.state is not State.AFFECTED))
        return known or [Standing(State.UNKNOWN, groups[State.UNKNOWN])]

    def qualified(self, words: str, standing: Standing) -> str:
        """`words` go without a variant where they hold for the release as it comes, or say that nothing is known."""
        if PLAIN in standing.variants or standing.state is State.UNKNOWN:
            return words
        return self.findings.qualified(words, standing.variants)

    def rank(self, release: str | None) -> tuple[int, str]:
        """Sorts the bugs that are open in `release` first."""
        return list(State).index(self.standings(release)[0].state), self.info.name


def _state_in(release: str | None, findings: Findings) -> State:
    if release is None or (shows_bug := shows_bug_on(release, findings.series)) is None:
        return State.UNKNOWN
    if shows_bug:
        return State.AFFECTED
    rank = findings.scope.rank
    fixes = [shared.boundary for shared in findings.boundaries if shared.boundary.is_fix]
    passed = [fix for fix in fixes if rank(fix.after.tensorflow) <= rank(release)]
    return State.FIXED if passed and all(fix.is_certain for fix in passed) else State.NOT_REPRODUCED


def _affected_releases(findings: Findings, seen_in_a_variant: bool) -> str:
    if not findings.affected:
        if findings.has_answers:
            return "none of those tried" if seen_in_a_variant else "never reproduced"
        undeclared = any(result.has_no_symptom for result in findings.ran)
        return "no symptom declared" if undeclared else "no answer"
    releases_at: dict[Place, set[str]] = defaultdict(set)
    for ranges in findings.affected:
        releases_at[ranges.place].update(ranges.affected)
    places_of: dict[str, list[Place]] = defaultdict(list)
    for place, releases in releases_at.items():
        places_of[findings.scope.name_releases(releases, [place])].append(place)
    affected = "; ".join(releases + findings.with_places(places) for releases, places in places_of.items())
    # Without these, a reader would take the releases beside the range to work.
    failing = [result for result in findings.inconclusive if result.verdict is Verdict.OTHER_FAILURE]
    return f"{affected} (another failure on {findings.ran_scope.name_cells(failing)})" if failing else affected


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


def safe_name(name: str) -> str:
    """Fit for a file or an anchor, and distinct for distinct names even where the file system ignores letter case."""
    if _SAFE_NAME.fullmatch(name):
        return name
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8]
    return f"{re.sub(r'[^a-z0-9_]+', '-', name.lower())[:60].strip('-') or 'case'}.{digest}"
