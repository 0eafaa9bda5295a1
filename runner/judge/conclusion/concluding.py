"""Puts the results of one case together into its `Conclusion`, with `Findings` for each variant."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from runner.domain.axes import Cell, Variant, release_order, variant_order
from runner.domain.background import Reported
from runner.domain.case import Role
from runner.domain.result import CaseInfo, Result, Verdict
from runner.judge.comparisons import CellComparison, compare_cells
from runner.judge.conclusion.changes import (
    Change,
    Turn,
    boundary_order,
    breaks_in,
    changes_along_packages,
    changes_in,
    doubt_about,
)
from runner.judge.conclusion.drift import Drift, drift_of
from runner.judge.conclusion.fates import (
    Fate,
    Status,
    fates_in,
    fates_of_a_report,
    least_settled_first,
)
from runner.judge.conclusion.proof import NEVER_STARTED, hardware_and_mode, says_no
from runner.judge.conclusion.releases import (
    ReleaseState,
    SeriesStates,
    states_along_fate,
    states_in_series,
    states_over,
)
from runner.judge.conclusion.workarounds import Workaround, assess_workaround
from runner.judge.ranges import (
    TENSORFLOW,
    Boundary,
    Ranges,
    Series,
    affected_ranges,
    hardware_of,
    split_into_series,
)


class Findings(Struct, frozen=True, kw_only=True):
    """Where the bug shows along TensorFlow's releases, in one variant."""

    results: list[Result]
    ran: list[Result]
    """Those of the results in which the script really ran."""
    series: list[Ranges]
    """One for each hardware and mode."""
    changes: list[Change]
    """Oldest first."""
    fates: list[Fate]
    breaks: list[Change]
    """For a script with no symptom: where it ends well on one release and fails on the next."""

    @property
    def affected(self) -> list[Ranges]:
        """The series in which some release or build shows the bug."""
        return [ranges for ranges in self.series if ranges.affected]

    @property
    def has_answers(self) -> bool:
        return any(ranges.answers for ranges in self.series)

    @property
    def inconclusive(self) -> list[Result]:
        """Results that ran and said neither yes nor no, on releases not known to be affected."""
        affected = {release for ranges in self.affected for release in ranges.affected}
        inconclusive = []
        for result in self.ran:
            has_answered = result.shows_bug or says_no(result)
            if not has_answered and result.tensorflow not in affected:
                inconclusive.append(result)
        return inconclusive


# `dict=True` gives `cached_property` a place for its value.
class Conclusion(Struct, frozen=True, kw_only=True, dict=True):
    """All that the results of one case prove. Reports put it into words, and add nothing."""

    case: CaseInfo
    latest: str | None
    """The newest release that there is, whether or not it was run."""
    status: Status
    results: list[Result]
    """Those of the repro, oldest release first."""
    by_variant: dict[Variant, Findings]
    """Never empty. The plain variant comes first."""
    main: Findings
    """The first variant. For a report: the releases as they come, in the modes asked about."""
    fates: list[Fate]
    """Those on which `status` rests, the least settled first."""
    own: Result | None
    """The result in the reporter's own set-up."""
    drift: Drift | None = None
    """For a report with no symptom: how the newest release compares with that set-up."""
    package_changes: list[Change]
    """Along the versions of each pinned package, with TensorFlow held."""
    workaround: Workaround | None

    @property
    def fate(self) -> Fate | None:
        """The fate that decides the status. None if the bug was not seen."""
        return self.fates[0] if self.fates else None

    @cached_property
    def trainings(self) -> list[CellComparison]:
        """The pairs of cells that were compared, if the script trains and declares no symptom."""
        if self.case.symptom or not any(result.training for result in self.results):
            return []
        return compare_cells(self.results, self.case.tolerance)

    @property
    def is_still_present(self) -> bool:
        """Whether the bug shows on the latest release, if need be with legacy Keras."""
        if self.fate is None or self.status is not Status.PRESENT:
            return False
        return self.fate.sighting.tensorflow == self.latest

    @property
    def is_gone_from_latest(self) -> bool:
        """Whether the bug was seen, and the latest release then ran without the symptom."""
        later = self.fate.later if self.fate else []
        return any(result.tensorflow == self.latest and says_no(result) for result in later)

    @property
    def boundaries(self) -> list[Boundary]:
        """The boundaries between releases in every variant, hardware and mode, oldest first."""
        boundaries = []
        for findings in self.by_variant.values():
            for ranges in findings.series:
                boundaries += ranges.boundaries
        return sorted(boundaries, key=boundary_order)

    def release_states(self, series: Iterable[Ranges]) -> dict[str, ReleaseState]:
        """Returns the state of each release that answered, over any of one variant's series."""
        return states_over([self._series_states[ranges.held] for ranges in series])

    def incomparable(self, series: Sequence[Ranges]) -> list[tuple[str, str]]:
        """Returns the pairs between which a move is unknown, whatever their states say.

        The first of a pair is a custom build that shows the bug. The second has no answer on the
        hardware, or in the mode, in which it shows.
        """
        states = self.release_states(series)
        without_bug = [name for name, state in states.items() if state.shows_bug is False]
        pairs = set()
        for ranges in series:
            for affected in ranges.affected:
                pairs |= {(affected, name) for name in without_bug if name not in ranges.answers}
        return sorted(pairs)

    def status_on(self, release: str | None, variant: Variant) -> Status:
        """Returns the status that the bug has as of one release, in one variant."""
        state = self.release_states(self.by_variant[variant].series).get(release or "")
        return state.status if state else Status.UNDECIDED

    def unproven(self) -> dict[tuple[Cell, str], Turn]:
        """Returns the results that lack the symptom and yet prove nothing, by cell and card.

        Each is held against the newest sighting before it, or else against the first after it.
        """
        doubts = {}
        for series in split_into_series(self.results, TENSORFLOW).values():
            sighting = next((result for result in series if result.shows_bug), None)
            for result in series:
                if result.shows_bug:
                    sighting = result
                elif sighting and result.shows_bug is False:
                    doubts[result.cell, result.card] = doubt_about(self.case, result, sighting)
        return {key: doubt for key, doubt in doubts.items() if doubt}

    @cached_property
    def _series_states(self) -> dict[Series, SeriesStates]:
        """The states in every series. Only tables need them, so they are worked out on demand."""
        results_of = split_into_series(self.results, TENSORFLOW)
        states = {}
        for findings in self.by_variant.values():
            for ranges in findings.series:
                by_release = states_in_series(self.case, ranges, results_of[ranges.held])
                if self.case.report:
                    by_release = self._as_the_report_has_it(self.case.report, ranges, by_release)
                states[ranges.held] = SeriesStates(by_release, is_affected=bool(ranges.windows))
        return states

    def _as_the_report_has_it(
        self, report: Reported, ranges: Ranges, states: dict[str, ReleaseState]
    ) -> dict[str, ReleaseState]:
        """Brings the states of one series into line with the status of the report."""
        if not self.fates and self.status is not Status.NOT_SEEN:
            # Not even the reporter's set-up has shown the bug, so a clean run proves nothing.
            return {
                release: ReleaseState.UNPROVEN if state is ReleaseState.CLEAR else state
                for release, state in states.items()
            }
        for fate in self.fates:
            is_in_series = hardware_and_mode(fate.sighting) == (ranges.hardware, ranges.mode)
            if is_in_series and ranges.held.variant == report.variant:
                return states | states_along_fate(self.case, fate)
        return states


def conclude(case: CaseInfo, results: Iterable[Result], latest: str | None = None) -> Conclusion:
    """Returns what a case's results add up to.

    `results` are those of both scripts, in any order. `latest` is the newest release that there is.
    """
    of_both_scripts = sorted(
        _spread_over_cards(list(results)),
        key=lambda result: (release_order(result.tensorflow), result.key, result.card),
    )
    repro = [result for result in of_both_scripts if result.script is Role.REPRO]
    by_variant = _findings_by_variant(case, repro)

    if report := case.report:
        own = _result_in_reporters_setup(report, repro)
        asked = [result for result in repro if _was_asked_about(report, result)]
        main = _findings(case, [result for result in asked if result.variant == report.variant])
        fates = fates_of_a_report(case, report, asked, own)
        status_if_unseen = _status_of_an_unseen_report(report, own)
        drift = None
        if not fates and status_if_unseen is Status.UNDECIDED:
            drift = drift_of(case, report, asked, own)
    else:
        own, drift = None, None
        main = next(iter(by_variant.values()))
        fates = main.fates or least_settled_first(
            fate for findings in by_variant.values() for fate in findings.fates
        )
        has_answers = any(findings.has_answers for findings in by_variant.values())
        status_if_unseen = Status.NOT_SEEN if has_answers else Status.UNDECIDED

    if drift:
        status_if_unseen = drift.status
    has_workaround = Role.WORKAROUND in case.hashes or len(repro) < len(of_both_scripts)
    return Conclusion(
        case=case,
        latest=latest,
        status=fates[0].status if fates else status_if_unseen,
        results=repro,
        by_variant=by_variant,
        main=main,
        fates=fates,
        own=own,
        drift=drift,
        package_changes=changes_along_packages(case, repro),
        workaround=assess_workaround(of_both_scripts) if has_workaround else None,
    )


def group_by_variant(results: Iterable[Result]) -> dict[Variant, list[Result]]:
    """Returns the results of each variant. The plain variant comes first."""
    results_of: dict[Variant, list[Result]] = defaultdict(list)
    for result in results:
        results_of[result.variant].append(result)
    return {variant: results_of[variant] for variant in sorted(results_of, key=variant_order)}


def _findings_by_variant(case: CaseInfo, results: Sequence[Result]) -> dict[Variant, Findings]:
    results_of = group_by_variant(results) or {Variant(): []}
    return {variant: _findings(case, own) for variant, own in results_of.items()}


def _findings(case: CaseInfo, results: list[Result]) -> Findings:
    series = affected_ranges(results)
    return Findings(
        results=results,
        ran=[result for result in results if result.verdict not in NEVER_STARTED],
        series=series,
        changes=changes_in(case, series),
        fates=fates_in(case, results),
        breaks=breaks_in(case, results),
    )


def _result_in_reporters_setup(report: Reported, results: Sequence[Result]) -> Result | None:
    """Returns the result in the reporter's cell. Of several cards, one with the bug wins."""
    in_cell = [result for result in results if result.cell == report.cell]
    return max(in_cell, key=lambda result: bool(result.shows_bug), default=None)


def _was_asked_about(report: Reported, result: Result) -> bool:
    return result.mode in report.modes and result.cell not in report.cannot_run


def _status_of_an_unseen_report(report: Reported, own: Result | None) -> Status:
    """Returns "not seen" only after a clean run, far enough, in the very set-up of the reporter."""
    if report.needs:
        return Status.NEEDS
    ran_clean = own is not None and own.verdict in (Verdict.NOT_REPRODUCED, Verdict.COMPLETED)
    is_their_setup = not (report.differences or report.stand_ins)
    if ran_clean and report.absence_counts and is_their_setup:
        return Status.NOT_SEEN
    return Status.UNDECIDED


def _spread_over_cards(results: Sequence[Result]) -> list[Result]:
    """Gives each result that never started, and so knows no card, to the cards that ran beside it.

    Otherwise such results would make a series of their own. A card with a result in that cell
    keeps it.
    """
    devices = {hardware_of(result): result.device for result in results if result.card}
    taken = {(result.key, result.card) for result in results if result.card}
    spread = []
    for result in results:
        cards = [
            hardware
            for hardware in devices
            if (hardware.target, hardware.platform) == (result.target, result.platform)
        ]
        if result.card or result.verdict not in NEVER_STARTED or not cards:
            spread.append(result)
            continue
        for hardware in cards:
            if (result.key, hardware.card) not in taken:
                spread.append(replace(result, device=devices[hardware]))
    return spread
