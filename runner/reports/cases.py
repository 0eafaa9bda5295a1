"""One case as every report presents it, in plain text, and the search for a case by its error."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from msgspec import Struct

from runner.domain.axes import Variant, in_mode_order, release_order, version_of
from runner.domain.result import CaseInfo, Result, ResultSet, Verdict
from runner.judge import errors
from runner.judge.conclusion import Findings, Status, Workaround, conclude
from runner.judge.ranges import Hardware
from runner.reports.answers import answer
from runner.reports.history import explained
from runner.reports.phrases import PLAIN, CaseScope, Scope, sentence

_SAFE_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,79}")
_OPEN_FIRST = (
    Status.PRESENT,
    Status.NEEDS,
    Status.UNDECIDED,
    Status.CHANGED,
    Status.FIXED,
    Status.NOT_SEEN,
)
_FEWEST_WORDS = 3
_INCIDENTAL = re.compile(r"\x1b\[[0-9;]*m|\{\{.*?\}\}|\b0x[0-9a-f]+|\S*/\S*")


class Standing(Struct, frozen=True):
    """The status of a bug in one release, and the variants of which that is true."""

    status: Status
    variants: list[Variant]


class CaseReport:
    """All that the terminal, the table, the page and the badges say about one case."""

    def __init__(
        self, info: CaseInfo, results: list[Result], stale: int, latest: str | None
    ) -> None:
        self.info = info
        self.results = results
        self.stale = stale
        self.slug = safe_name(info.name)
        self.conclusion = conclude(info, results, latest)
        self.names = CaseScope(self.conclusion)

    @cached_property
    def answer(self) -> str:
        return answer(self.conclusion)

    @property
    def affected_releases(self) -> str:
        groups = self.names.grouped_by(self._affected_releases)
        return "; ".join(
            self.names.qualified(releases, variants) for releases, variants in groups.items()
        )

    @property
    def affected_modes(self) -> str:
        return ", ".join(
            in_mode_order(result.mode for result in self.conclusion.results if result.shows_bug)
        )

    @property
    def confirmed_causes(self) -> list[str]:
        return list(filter(None, map(explained, self.info.explanations)))

    @property
    def cause(self) -> str:
        return self._section("cause")

    @property
    def remedy(self) -> str:
        return self._section("workaround")

    @property
    def workaround_summary(self) -> str:
        return _summary(self.conclusion.workaround) if self.conclusion.workaround else "none"

    @property
    def workaround_sentence(self) -> str:
        if (workaround := self.conclusion.workaround) is None:
            return ""
        outcomes = {
            "holds": workaround.holds,
            "still shows the bug": workaround.shows_bug,
            "fails in another way": workaround.fails,
            "has no answer": workaround.untested,
        }
        found = {verb: cells for verb, cells in outcomes.items() if cells}
        if not found:
            return "The workaround is untested: no cell shows the bug."
        if list(found) == ["holds"]:
            return "The workaround holds in every cell that shows the bug."
        clauses = [
            f"{verb} on {self.names.name_cells(cells, among_those_run=True)}"
            for verb, cells in found.items()
        ]
        return sentence([f"the workaround {clauses[0]}", *clauses[1:]])

    @property
    def error_keys(self) -> list[str]:
        """The words of each error that the bug has shown: as its symptom quotes it, and as each release said it."""
        texts = [self.info.symptom.message or ""] if self.info.symptom else []
        for result in (result for result in self.conclusion.results if result.shows_bug):
            texts += errors.messages_in(result.signature, result.observation)
        return sorted({key for key in map(_words, texts) if key.count(" ") >= _FEWEST_WORDS - 1})

    def standings(self, release: str | None) -> list[Standing]:
        """Never empty. The first is the one to lead with: that of the plain variant, or else a sighting."""
        groups: dict[Status, list[Variant]] = defaultdict(list)
        for variant in self.conclusion.by_variant:
            groups[self.conclusion.status_on(release, variant)].append(variant)
        known = [
            Standing(status, variants)
            for status, variants in groups.items()
            if status is not Status.UNDECIDED
        ]
        known.sort(
            key=lambda standing: (
                PLAIN not in standing.variants,
                standing.status is not Status.PRESENT,
            )
        )
        return known or [Standing(Status.UNDECIDED, groups[Status.UNDECIDED])]

    def qualified(self, words: str, standing: Standing) -> str:
        """`words` go without a variant where they hold for the release as it comes, or say that nothing is known."""
        if PLAIN in standing.variants or standing.status is Status.UNDECIDED:
            return words
        return self.names.qualified(words, standing.variants)

    def rank(self, release: str | None) -> tuple[int, str]:
        """Sorts the bugs that are open in `release` first."""
        return _OPEN_FIRST.index(self.standings(release)[0].status), self.info.name

    def _section(self, heading: str) -> str:
        """The text under a heading of the case's README, as paragraphs of one line each."""
        found = re.search(
            rf"^#+ {heading}\s*$(.*?)(?=^#+ |\Z)", self.info.readme, re.I | re.M | re.S
        )
        return (
            "\n".join(" ".join(part.split()) for part in found[1].strip().split("\n\n"))
            if found
            else ""
        )

    def _affected_releases(self, findings: Findings, scope: Scope) -> str:
        if not findings.affected:
            if findings.has_answers:
                return "none of those tried" if self.conclusion.fates else "never reproduced"
            return (
                "no symptom declared"
                if any(result.has_no_symptom for result in findings.ran)
                else "no answer"
            )
        releases_at: dict[Hardware, set[str]] = defaultdict(set)
        for ranges in findings.affected:
            releases_at[ranges.hardware].update(ranges.affected)
        places_of: dict[str, list[Hardware]] = defaultdict(list)
        for place, releases in releases_at.items():
            places_of[scope.name_releases(releases, [place])].append(place)
        affected = "; ".join(
            releases + scope.with_places(places) for releases, places in places_of.items()
        )
        # Without these, a reader would take the releases beside the range to work.
        failing = [
            result for result in findings.inconclusive if result.verdict is Verdict.OTHER_FAILURE
        ]
        return (
            f"{affected} (another failure on {scope.ran.name_cells(failing)})"
            if failing
            else affected
        )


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
    final = [
        release
        for release in tried
        if (version := version_of(release)) and not version.is_prerelease
    ]
    return max(final, key=release_order, default=None)


def safe_name(name: str) -> str:
    """Fit for a file or an anchor, and distinct for distinct names even where the file system ignores letter case."""
    if _SAFE_NAME.fullmatch(name):
        return name
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8]
    return f"{re.sub(r'[^a-z0-9_]+', '-', name.lower())[:60].strip('-') or 'case'}.{digest}"


def is_about(pasted: str, keys: Sequence[str]) -> bool:
    """Whether the text holds a whole error, as a traceback does, or is a piece of one.

    assets/model.js does the same with the same keys.
    """
    asked = _words(pasted)
    is_a_piece = asked.count(" ") >= _FEWEST_WORDS - 1
    return any(
        f" {key} " in f" {asked} " or (is_a_piece and f" {asked} " in f" {key} ") for key in keys
    )


def _words(text: str) -> str:
    """Drops numbers, paths, addresses, node names and punctuation, which differ from one sighting to the next."""
    return " ".join(re.findall(r"[a-z]+", _INCIDENTAL.sub(" ", text.lower())))


def _summary(workaround: Workaround) -> str:
    broken = len(workaround.shows_bug) + len(workaround.fails)
    if not workaround.holds:
        return "does not hold" if broken else "untested"
    if broken:
        return f"holds in {len(workaround.holds)} of {len(workaround.holds) + broken + len(workaround.untested)} cells"
    return "holds where tested" if workaround.untested else "holds"
