"""Gathers what the reports say about one case, in plain text.

- A `CaseReport` holds a case's conclusion and its words. `case_reports` makes one for each case.
- A `Standing` is the bug's status in one release, for some of the case's variants.
"""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from msgspec import Struct

from runner.domain.axes import Target, Variant, in_mode_order, release_order, version_of
from runner.domain.result import CaseInfo, Result, ResultSet, Verdict
from runner.domain.training import Sameness
from runner.judge.conclusion import Findings, ReleaseState, Status, conclude
from runner.judge.ranges import TENSORFLOW, Hardware, Series, series_of
from runner.reports.answers import answer
from runner.reports.checks import name_target
from runner.reports.error_search import error_keys
from runner.reports.history import explained
from runner.reports.phrases import sentence
from runner.reports.scopes import PLAIN, CaseScope, Scope
from runner.reports.training_marks import WORDS, TrainingMarks

_SLUG = re.compile(r"[a-z0-9][a-z0-9_-]{0,79}")
_OPEN_FIRST = (
    Status.PRESENT,
    Status.NEEDS,
    Status.UNDECIDED,
    Status.UNCHANGED,
    Status.CHANGED,
    Status.FIXED,
    Status.NOT_SEEN,
)


class Standing(Struct, frozen=True):
    """The status of a bug in one release, and the variants of which that is true."""

    status: Status
    variants: list[Variant]


class CaseReport:
    """All that the terminal, the table, the page and the badges say about one case.

    `results` are those of both its scripts. `stale` counts those of an earlier text of the case.
    """

    def __init__(
        self, info: CaseInfo, results: list[Result], stale: int, latest: str | None
    ) -> None:
        self.info = info
        self.results = results
        self.stale = stale
        self.slug = slug_of(info.name)
        self.conclusion = conclude(info, results, latest)
        self.names = CaseScope(self.conclusion)

    @cached_property
    def answer(self) -> str:
        return answer(self.conclusion)

    @property
    def kind_in_words(self) -> str:
        """Says that it is a change and no bug, or that its GPU has not run it. Otherwise ""."""
        if self.info.is_change:
            return "A change, and no bug."
        if target := self.awaited_target:
            return (
                f"Reported on {name_target(target)}, and not yet run there. The CPU is its control."
            )
        return ""

    @property
    def awaited_target(self) -> Target | None:
        """The GPU on which it was reported, if nothing has run there."""
        target = self.info.reported_on
        has_run = any(result.target is target and result.runs for result in self.results)
        return None if has_run else target

    def state_on(self, target: Target) -> str:
        """Says in a few words what a GPU has shown, on any release."""
        results = [one for one in self.conclusion.results if one.target is target and one.runs]
        if any(result.shows_bug for result in results):
            return "reproduced"
        if results:
            return "not seen" if any(one.shows_bug is False for one in results) else "no answer"
        return "reported, not yet run" if self.info.reported_on is target else ""

    @cached_property
    def training_marks(self) -> TrainingMarks:
        return TrainingMarks(self.conclusion)

    def training_on(self, release: str | None) -> Sameness | None:
        """Returns whether a release's cells train as their references do, if that is known."""
        results = [result for result in self.conclusion.results if result.tensorflow == release]
        return self.training_marks.of(results)

    @property
    def affected_releases(self) -> str:
        """The releases that show the bug, in brief, for each group of variants."""
        groups = self.names.grouped_by(self._affected_releases)
        return "; ".join(
            self.names.qualified(releases, variants) for releases, variants in groups.items()
        )

    @property
    def affected_modes(self) -> str:
        modes = {result.mode for result in self.conclusion.results if result.shows_bug}
        return ", ".join(in_mode_order(modes))

    @property
    def confirmed_causes(self) -> list[str]:
        """A sentence for each cause that `why` or a triage confirmed by a run."""
        return [words for words in map(explained, self.info.explanations) if words]

    @property
    def cause(self) -> str:
        """What the case's README says under "Cause"."""
        return self._readme_section("cause")

    @property
    def remedy(self) -> str:
        """What the case's README says under "Workaround"."""
        return self._readme_section("workaround")

    @property
    def workaround_summary(self) -> str:
        """A few words on whether the workaround holds, for the overview."""
        workaround = self.conclusion.workaround
        if workaround is None:
            return "none"
        holds = len(workaround.holds)
        broken = len(workaround.shows_bug) + len(workaround.fails)
        untested = len(workaround.untested)
        if not holds:
            return "does not hold" if broken else "untested"
        if broken:
            return f"holds in {holds} of {holds + broken + untested} cells"
        return "holds where tested" if untested else "holds"

    @property
    def workaround_sentence(self) -> str:
        """What the workaround does in each cell that shows the bug, or "" if there is none."""
        workaround = self.conclusion.workaround
        if workaround is None:
            return ""
        if not (workaround.shows_bug or workaround.fails or workaround.untested):
            if workaround.holds:
                return "The workaround holds in every cell that shows the bug."
            return "The workaround is untested: no cell shows the bug."
        clauses = []
        for verb, results in (
            ("holds", workaround.holds),
            ("still shows the bug", workaround.shows_bug),
            ("fails in another way", workaround.fails),
            ("has no answer", workaround.untested),
        ):
            if results:
                clauses.append(f"{verb} on {self.names.name_cells(results, among_those_run=True)}")
        return sentence([f"the workaround {clauses[0]}", *clauses[1:]])

    @property
    def error_keys(self) -> list[str]:
        """The words by which `find` and the page's search know this case."""
        return error_keys(self.conclusion)

    def state_of(self, result: Result) -> ReleaseState | None:
        """Returns what was concluded from one result of the repro, within its own series.

        Returns None for a result that says neither yes nor no, or that is the workaround's.
        """
        if result.shows_bug is None:
            return None
        states = self._states_by_series.get(series_of(result, TENSORFLOW), {})
        return states.get(result.tensorflow)

    def standings(self, release: str | None) -> list[Standing]:
        """Returns the statuses in a release: those that are known, or else the undecided one.

        The first is the one to lead with: that of the plain variant, or else a sighting.
        """
        variants_of: dict[Status, list[Variant]] = defaultdict(list)
        for variant in self.conclusion.by_variant:
            variants_of[self.conclusion.status_on(release, variant)].append(variant)
        undecided = variants_of.pop(Status.UNDECIDED, [])
        if not variants_of:
            return [Standing(Status.UNDECIDED, undecided)]

        def leading_first(standing: Standing) -> tuple[bool, bool]:
            return PLAIN not in standing.variants, standing.status is not Status.PRESENT

        known = [Standing(status, variants) for status, variants in variants_of.items()]
        return sorted(known, key=leading_first)

    def qualified(self, words: str, standing: Standing) -> str:
        """Adds the variants to the words for a standing, unless it is plain or undecided."""
        if PLAIN in standing.variants or standing.status is Status.UNDECIDED:
            return words
        return self.names.qualified(words, standing.variants)

    def rank(self, release: str | None) -> tuple[int, str]:
        """Returns a sort key that puts the bugs first which are open in `release`."""
        return _OPEN_FIRST.index(self.standings(release)[0].status), self.info.name

    @cached_property
    def _states_by_series(self) -> dict[Series, dict[str, ReleaseState]]:
        return {
            ranges.held: self.conclusion.release_states([ranges])
            for findings in self.conclusion.by_variant.values()
            for ranges in findings.series
        }

    def _readme_section(self, heading: str) -> str:
        """Returns the text from a heading to the next, with each paragraph on one line."""
        section = re.search(
            rf"^#+ {heading}\s*$(.*?)(?=^#+ |\Z)",
            self.info.readme,
            re.IGNORECASE | re.MULTILINE | re.DOTALL,
        )
        if section is None:
            return ""
        paragraphs = section[1].strip().split("\n\n")
        return "\n".join(" ".join(paragraph.split()) for paragraph in paragraphs)

    def _affected_releases(self, findings: Findings, scope: Scope) -> str:
        differing = [
            result
            for result in findings.ran
            if self.training_marks.of([result]) is Sameness.DIFFERS
        ]
        if differing:
            return f"{WORDS[Sameness.DIFFERS]} on {scope.ran.name_cells(differing)}"
        if not findings.affected:
            return self._why_none_is_affected(findings)
        releases_at: dict[Hardware, set[str]] = defaultdict(set)
        for ranges in findings.affected:
            releases_at[ranges.hardware].update(ranges.affected)
        places_of: dict[str, list[Hardware]] = defaultdict(list)
        for place, releases in releases_at.items():
            places_of[scope.name_releases(releases, [place])].append(place)
        words = "; ".join(name + scope.with_places(places) for name, places in places_of.items())

        # Without these, a reader would take the releases beside the range to work.
        failing = [
            result for result in findings.inconclusive if result.verdict is Verdict.OTHER_FAILURE
        ]
        if failing:
            words += f" (another failure on {scope.ran.name_cells(failing)})"
        return words

    def _why_none_is_affected(self, findings: Findings) -> str:
        if findings.has_answers:
            # "Never" would be false if another variant shows the bug.
            return "none of those tried" if self.conclusion.fates else "never reproduced"
        if any(result.has_no_symptom for result in findings.ran):
            return "not a bug report"
        return "no answer"


def case_reports(results: ResultSet) -> Iterator[CaseReport]:
    """Yields a report for each case, by name. A caller that keeps none needs little memory."""
    results_of: dict[str, list[Result]] = defaultdict(list)
    for result in results.results:
        results_of[result.case].append(result)
    stale = Counter(result.case for result in results.stale)
    for info in sorted(results.cases, key=lambda info: info.name):
        yield CaseReport(info, results_of[info.name], stale[info.name], results.latest)


def newest_release(results: ResultSet) -> str | None:
    """Returns the latest release if it is known, and else the newest that was tried."""
    return results.latest or newest_final_release(results.results)


def newest_final_release(results: Iterable[Result]) -> str | None:
    """Returns the results' newest release that is no nightly, candidate or custom build."""
    final = []
    for release in {result.tensorflow for result in results}:
        version = version_of(release)
        if version and not version.is_prerelease:
            final.append(release)
    return max(final, key=release_order, default=None)


def slug_of(name: str) -> str:
    """Returns the name of a case's anchor and badge. Distinct names give distinct slugs.

    It is stricter than `system.files.file_name`, which keeps dots: GitHub drops those from the
    anchor of a heading. People link to both kinds of name, so neither may change.
    """
    if _SLUG.fullmatch(name):
        return name
    readable = re.sub(r"[^a-z0-9_]+", "-", name.lower())[:60].strip("-") or "case"
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8]
    return f"{readable}.{digest}"
