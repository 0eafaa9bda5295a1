"""What a case's results add up to. No other code says that a bug is present, fixed, changed or not seen.

`conclude` is pure and reads stored data only, so every command gives the same conclusion for the same results. Each
conclusion starts as "undecided", and any other needs its proof: docs/reports.md lists them.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import StrEnum
from itertools import chain, takewhile

from msgspec import Struct
from msgspec.structs import replace

from runner.domain.axes import Cell, Variant, release_order, variant_order, version_of
from runner.domain.background import Reported
from runner.domain.case import Role
from runner.domain.observation import Observation
from runner.domain.result import CaseInfo, Cause, Result, Verdict
from runner.judge import branches, errors
from runner.judge.flakiness import rules_out
from runner.judge.ranges import (
    TENSORFLOW,
    Boundary,
    Ranges,
    affected_ranges,
    hardware_of,
    series_of,
    split_into_series,
)
from runner.judge.values.groups import differing_pairs

LEGACY_KERAS = ("TF_USE_LEGACY_KERAS", "1")
NEVER_STARTED = frozenset((Verdict.NOT_RUN, Verdict.UNSUPPORTED, Verdict.ERROR))


class Status(StrEnum):
    """What became of a bug, in the order of a sweep's table."""

    FIXED = "fixed"
    CHANGED = "changed"
    PRESENT = "present"
    NOT_SEEN = "not-seen"
    NEEDS = "needs"
    UNDECIDED = "undecided"
    UNREADABLE = "unreadable"


_LEAST_SETTLED_FIRST = (
    Status.PRESENT,
    Status.UNDECIDED,
    Status.CHANGED,
    Status.FIXED,
    Status.NOT_SEEN,
)


class Turn(StrEnum):
    """What happened between a result that shows the bug and one that does not."""

    FIXED = "fixed"
    BROKE = "broke"
    CHANGED = "changed"
    """The side without the symptom is not known to be right."""
    UNSURE = "unsure"
    """The bug shows only sometimes, and the side without it had too few runs to rule out luck."""


class Change(Struct, frozen=True):
    """A boundary with its meaning, and every place and mode that has it."""

    turn: Turn
    boundary: Boundary
    series: list[Ranges]


class Fate(Struct, frozen=True):
    """What became of the bug after its newest sighting on one kind of hardware, in one mode."""

    status: Status
    sighting: Result
    later: list[Result]
    """All that was tried after it with all else held, oldest first."""
    proof: Result | None = None
    """The first of those that is fixed, or that does something else."""


class Findings(Struct, frozen=True):
    """Where the bug shows along TensorFlow's releases, in one variant."""

    results: list[Result]
    ran: list[Result]
    series: list[Ranges]
    changes: list[Change]
    """Oldest first."""
    fates: list[Fate]
    breaks: list[Change]
    """For a script with no symptom: where it ran to its end on one release, and fails on the next."""

    @property
    def affected(self) -> list[Ranges]:
        return [ranges for ranges in self.series if ranges.affected]

    @property
    def has_answers(self) -> bool:
        return any(ranges.answers for ranges in self.series)

    @property
    def inconclusive(self) -> list[Result]:
        """What ran and said neither yes nor no, on releases that no other cell shows to be affected."""
        affected = {release for ranges in self.affected for release in ranges.affected}
        unclear = [
            result
            for result in self.ran
            if result.shows_bug is None and result.cause is not Cause.IS_REFERENCE
        ]
        return [result for result in unclear if result.tensorflow not in affected]


class Workaround(Struct, frozen=True):
    """The cells that show the bug, by what the workaround does in them."""

    holds: list[Result]
    shows_bug: list[Result]
    fails: list[Result]
    untested: list[Result]


class Conclusion(Struct, frozen=True, kw_only=True):
    case: CaseInfo
    latest: str | None
    status: Status
    results: list[Result]
    """Those of the repro, oldest release first."""
    by_variant: dict[Variant, Findings]
    """Never empty. The plain variant comes first."""
    main: Findings
    """The first variant. For a report, it is the releases as they come, in the modes that were asked about."""
    fates: list[Fate]
    """Those on which `status` rests, the least settled first."""
    own: Result | None
    """The result in the reporter's own set-up."""
    package_changes: list[Change]
    """Along the versions of each pinned package, with TensorFlow held."""
    workaround: Workaround | None

    @property
    def fate(self) -> Fate | None:
        """The one that decides the status. None if the bug was not seen."""
        return self.fates[0] if self.fates else None

    def status_on(self, release: str | None, variant: Variant) -> Status:
        """The status in one release. A no must come from every place and mode in which a release has shown the bug."""
        findings = self.by_variant[variant]
        if any(ranges.answers.get(release or "") for ranges in findings.series):
            return Status.PRESENT
        report, fate = self.case.report, self.fate
        if (
            report
            and fate
            and variant == report.variant
            and [fate.sighting, *fate.later][-1].tensorflow == release
        ):
            return self.status
        affected = [ranges for ranges in findings.series if ranges.windows]
        answering = [ranges for ranges in findings.series if release in ranges.answers]
        if release is None or not answering or any(ranges not in answering for ranges in affected):
            return Status.UNDECIDED
        until = [
            one
            for one in findings.results
            if release_order(one.tensorflow) <= release_order(release)
        ]
        fates = _fates(self.case, until)
        if fates and fates[0].status is not Status.UNDECIDED:
            return fates[0].status
        return (
            Status.UNDECIDED
            if report and not fate and self.status is not Status.NOT_SEEN
            else Status.NOT_SEEN
        )

    def unproven(self) -> dict[tuple[Cell, str], Turn]:
        """The results, by cell and card, that lack the symptom and yet prove no fix, or no break after them."""
        found = {}
        for series in split_into_series(self.results, TENSORFLOW).values():
            sighting = next((result for result in series if result.shows_bug), None)
            for result in series:
                if result.shows_bug:
                    sighting = result
                elif (
                    sighting
                    and result.shows_bug is False
                    and (doubt := _doubt(self.case, result, sighting))
                ):
                    found[result.cell, result.card] = doubt
        return found


def conclude(case: CaseInfo, results: Iterable[Result], latest: str | None = None) -> Conclusion:
    """`results` are the case's, of both scripts and in any order. `latest` is the newest release that there is."""
    ordered = sorted(
        _on_cards([_as_proven(case, result) for result in results]),
        key=lambda one: (release_order(one.tensorflow), one.key, one.card),
    )
    repro = [result for result in ordered if result.script is Role.REPRO]
    by_variant = {variant: _findings(case, own) for variant, own in group_by_variant(repro).items()}
    by_variant = by_variant or {Variant(): _findings(case, [])}
    if report := case.report:
        owns = [result for result in repro if result.cell == report.cell]
        own = max(owns, key=lambda result: bool(result.shows_bug), default=None)
        asked = [
            result
            for result in repro
            if result.mode in report.modes and result.cell not in report.cannot_run
        ]
        main = _findings(case, [result for result in asked if result.variant == report.variant])
        fates = _fates_of_a_report(case, report, asked, own)
        status = fates[0].status if fates else _status_of_an_unseen_report(report, own)
    else:
        own, main = None, next(iter(by_variant.values()))
        fates = main.fates or _least_settled_first(
            fate for one in by_variant.values() for fate in one.fates
        )
        is_cleared = any(findings.has_answers for findings in by_variant.values())
        status = fates[0].status if fates else Status.NOT_SEEN if is_cleared else Status.UNDECIDED
    has_workaround = Role.WORKAROUND in case.hashes or len(repro) < len(ordered)
    return Conclusion(
        case=case,
        latest=latest,
        status=status,
        results=repro,
        by_variant=by_variant,
        main=main,
        fates=fates,
        own=own,
        package_changes=[
            Change(turn_at(case, boundary), boundary, [ranges])
            for package in sorted({package for result in repro for package in result.pins})
            for ranges in affected_ranges(repro, along=package)
            for boundary in ranges.boundaries
        ],
        workaround=_workaround(ordered) if has_workaround else None,
    )


def disagreement(conclusion: Conclusion) -> tuple[Cell, Cell] | None:
    """A good cell and a bad one that differ along one axis, for `why`. None where nothing went wrong on the way."""
    for findings in conclusion.by_variant.values():
        for change in reversed([*findings.changes, *findings.breaks]):
            if not change.boundary.is_fix:
                return change.boundary.before.cell, change.boundary.after.cell
    results = conclusion.results
    good = [result for result in results if says_no(result) or result.has_no_symptom]
    bad = [
        result
        for result in results
        if result.shows_bug or (has_failed(result) and not conclusion.case.symptom)
    ]
    pairs = chain(
        (
            (one, other)
            for other in reversed(bad)
            for one in reversed(good)
            if _is_beside(one, other)
        ),
        differing_pairs(
            [result for result in results if result.has_no_symptom], conclusion.case.tolerance
        ),
    )
    return next(((one.cell, other.cell) for one, other in pairs), None)


def turn_at(case: CaseInfo, boundary: Boundary) -> Turn:
    sighting, clean = (
        (boundary.before, boundary.after) if boundary.is_fix else (boundary.after, boundary.before)
    )
    return _doubt(case, clean, sighting) or (Turn.FIXED if boundary.is_fix else Turn.BROKE)


def is_as_wanted(case: CaseInfo, result: Result, sighting: Result) -> bool:
    """Whether a result does what the case wants, and not merely something other than what `sighting` showed."""
    if result.cause is Cause.IS_REFERENCE:
        return True
    if result.verdict is not Verdict.NOT_REPRODUCED or result.cause in (
        Cause.CHANGED,
        Cause.CANNOT_TELL,
    ):
        return False
    if result.cause is not Cause.CORRECT and not _a_clean_end_is_proof(case):
        return False
    return _got_to_the_bug(
        case.sources.get(Role.REPRO, ""), result.observation, sighting.observation
    )


def says_no(result: Result) -> bool:
    """Whether it is without the bug. The cell that others are compared with is so by definition."""
    return result.shows_bug is False or result.cause is Cause.IS_REFERENCE


def has_failed(result: Result) -> bool:
    """Whether it failed, always or sometimes, in a way that is no symptom."""
    return result.verdict in (Verdict.OTHER_FAILURE, Verdict.FLAKY) and not result.shows_bug


def group_by_variant(results: Iterable[Result]) -> dict[Variant, list[Result]]:
    results_of: dict[Variant, list[Result]] = defaultdict(list)
    for result in results:
        results_of[result.variant].append(result)
    return {variant: results_of[variant] for variant in sorted(results_of, key=variant_order)}


def is_later(result: Result, sighting: Result) -> bool:
    """Whether `result` is an upgrade of `sighting`: something is newer, nothing is older, and all else is held.

    Legacy Keras holds the Keras 2 that an old release came with, so it counts as no change from one.
    """
    if _hardware_and_mode(result) != _hardware_and_mode(sighting) or not version_of(
        result.tensorflow
    ):
        return False
    variables = set(result.env.items()) ^ set(sighting.env.items())
    if variables and not (
        variables == {LEGACY_KERAS} and _has_keras_2(sighting) and _has_keras_2(result)
    ):
        return False
    steps = [(sighting.tensorflow, result.tensorflow)]
    for name in sighting.pins.keys() | result.pins.keys():
        old, new = (one.packages.get(name) or one.pins.get(name) for one in (sighting, result))
        if old and new:
            steps.append((old, new))
    orders = [(release_order(old), release_order(new)) for old, new in steps]
    return all(old <= new for old, new in orders) and any(old < new for old, new in orders)


def _findings(case: CaseInfo, results: list[Result]) -> Findings:
    series = affected_ranges(results)
    ran = [result for result in results if result.verdict not in NEVER_STARTED]
    return Findings(
        results, ran, series, _changes(case, series), _fates(case, results), _breaks(case, results)
    )


def _changes(case: CaseInfo, series: list[Ranges]) -> list[Change]:
    changes: dict[object, Change] = {}
    edges = [(boundary, ranges) for ranges in series for boundary in ranges.boundaries]
    for boundary, ranges in sorted(
        edges, key=lambda edge: [release_order(one) for one in edge[0].versions[::-1]]
    ):
        turn = turn_at(case, boundary)
        key = boundary.versions, boundary.is_fix, boundary.precision, turn
        changes.setdefault(key, Change(turn, boundary, [])).series.append(ranges)
    return list(changes.values())


def _breaks(case: CaseInfo, results: list[Result]) -> list[Change]:
    """The failure stands for the symptom. That a failure ends is no fix, since nothing says what is wanted.

    A report says what its bug is, so a failure that was not matched with it is no break of that bug.
    """

    def with_failure_as_symptom(result: Result) -> Result:
        if result.has_no_symptom:
            return replace(result, verdict=Verdict.NOT_REPRODUCED, cause=Cause.CORRECT)
        raised = result.observation.exceptions if result.observation else ()
        is_failure = result.verdict is Verdict.OTHER_FAILURE and _came_to_an_end(result)
        if is_failure and not any(map(errors.lack_in, raised)):
            return replace(result, verdict=Verdict.REPRODUCED)
        return result

    if case.symptom or case.report or not any(result.has_no_symptom for result in results):
        return []
    changes = _changes(case, affected_ranges(map(with_failure_as_symptom, results)))
    return [change for change in changes if change.turn is Turn.BROKE]


def _as_proven(case: CaseInfo, result: Result) -> Result:
    """Earlier releases called two outputs equal on the strength of a part of them, and stored no cause."""
    if (
        case.symptom
        and case.symptom.differs
        and result.shows_bug is False
        and result.cause is Cause.UNKNOWN
    ):
        reason = "An earlier release of tfmatrix compared only part of its output. Run it again for an answer."
        return replace(result, verdict=Verdict.COMPLETED, cause=Cause.CANNOT_TELL, reason=reason)
    return result


def _on_cards(results: list[Result]) -> list[Result]:
    """A cell that never started knows no card. It goes with each card that ran beside it and has no result there."""
    cards = {hardware_of(result): result.device for result in results if result.card}
    taken = {(result.key, result.card) for result in results if result.card}
    placed = []
    for result in results:
        beside = [one for one in cards if one[:2] == (result.target, result.platform)]
        if result.verdict in NEVER_STARTED and not result.card and beside:
            placed += [
                replace(result, device=cards[one])
                for one in beside
                if (result.key, one.card) not in taken
            ]
        else:
            placed.append(result)
    return placed


def _fates(case: CaseInfo, results: Sequence[Result]) -> list[Fate]:
    """One for each series of one variant that shows the bug. A custom build counts only where no release does."""
    sightings = [result for result in results if result.shows_bug]
    releases = [result for result in sightings if version_of(result.tensorflow)]
    newest = {series_of(result, TENSORFLOW): result for result in releases or sightings}
    return _least_settled_first(_fate(case, sighting, results) for sighting in newest.values())


def _fates_of_a_report(
    case: CaseInfo, report: Reported, asked: list[Result], own: Result | None
) -> list[Fate]:
    """The reporter's set-up and legacy Keras stand in one line with the releases as they come."""
    legacy = replace(report.variant, env=tuple(sorted({*report.variant.env, LEGACY_KERAS})))
    line = [
        result for result in asked if result.variant in (report.variant, legacy) or result is own
    ]
    sightings = [result for result in line if result.shows_bug] or (
        [own] if own and own.shows_bug else []
    )
    # Where a release shows the bug as it comes, the reporter's pins have no part in it, and that result stands for it.
    sightings.sort(
        key=lambda result: (release_order(result.tensorflow), result.variant == report.variant)
    )
    newest = {_hardware_and_mode(result): result for result in sightings}
    return _least_settled_first(_fate(case, sighting, line) for sighting in newest.values())


def _fate(case: CaseInfo, sighting: Result, results: Sequence[Result]) -> Fate:
    later = [result for result in results if is_later(result, sighting)]
    clean = [result for result in later if says_no(result)]
    wanted = list(takewhile(lambda result: is_as_wanted(case, result, sighting), reversed(clean)))[
        ::-1
    ]
    if fix := next((result for result in wanted if not _could_be_luck(sighting, result)), None):
        return Fate(Status.FIXED, sighting, later, fix)
    others = [
        result
        for result in later
        if _came_to_an_end(result) and not is_as_wanted(case, result, sighting)
    ]
    if others and not (case.report and case.report.needs):
        return Fate(Status.CHANGED, sighting, later, others[0])
    is_newest = all(
        release_order(one.tensorflow) <= release_order(sighting.tensorflow)
        for one in _releases(results)
    )
    return Fate(Status.PRESENT if is_newest and not later else Status.UNDECIDED, sighting, later)


def _status_of_an_unseen_report(report: Reported, own: Result | None) -> Status:
    if report.needs:
        return Status.NEEDS
    ran_clean = own is not None and own.verdict in (Verdict.NOT_REPRODUCED, Verdict.COMPLETED)
    is_their_setup = not (report.differences or report.stand_ins)
    return (
        Status.NOT_SEEN
        if ran_clean and report.absence_counts and is_their_setup
        else Status.UNDECIDED
    )


def _a_clean_end_is_proof(case: CaseInfo) -> bool:
    """False where other wrong output may stand in the symptom's place.

    That is so for values, and for a text that an earlier release's triage took from a report, which may be a warning
    that has only been reworded. Such a case has neither a matrix nor the facts of its report.
    """
    symptom = case.symptom
    return not (
        symptom and (symptom.shows or (symptom.prints and not (case.matrix or case.report)))
    )


def _workaround(results: Sequence[Result]) -> Workaround:
    attempts = {
        (result.cell, result.card): result for result in results if result.script is Role.WORKAROUND
    }
    workaround = Workaround([], [], [], [])
    for result in (
        result for result in results if result.script is Role.REPRO and result.shows_bug
    ):
        attempt = attempts.get((result.cell, result.card))
        if attempt and attempt.shows_bug:
            workaround.shows_bug.append(attempt)
        elif attempt and (has_failed(attempt) or attempt.cause is Cause.CHANGED):
            workaround.fails.append(attempt)
        elif attempt and attempt.shows_bug is False:
            workaround.holds.append(attempt)
        else:
            workaround.untested.append(attempt or result)
    return workaround


def _least_settled_first(fates: Iterable[Fate]) -> list[Fate]:
    newest_first = sorted(
        fates, key=lambda fate: release_order(fate.sighting.tensorflow), reverse=True
    )
    return sorted(newest_first, key=lambda fate: _LEAST_SETTLED_FIRST.index(fate.status))


def _doubt(case: CaseInfo, clean: Result, sighting: Result) -> Turn | None:
    if _could_be_luck(sighting, clean):
        return Turn.UNSURE
    return None if is_as_wanted(case, clean, sighting) else Turn.CHANGED


def _could_be_luck(sighting: Result, clean: Result) -> bool:
    if sighting.verdict is not Verdict.FLAKY:
        return False
    return not rules_out(sighting.runs_reproduced / max(sighting.runs, 1), clean.runs)


def _got_to_the_bug(source: str, run: Observation | None, failed: Observation | None) -> bool:
    """False for a run that stops before the statement at which the other failed, or that goes round it."""
    if run is None or failed is None:
        return True
    stop = errors.failing_statement(source, run)
    bug = stop and errors.failing_statement(source, failed)
    return not (stop and bug and stop.lineno < bug.lineno) and not branches.went_round(
        source, failed, run
    )


def _came_to_an_end(result: Result) -> bool:
    answered = result.verdict in (Verdict.NOT_REPRODUCED, Verdict.OTHER_FAILURE)
    return answered and not (result.observation and result.observation.timed_out)


def _hardware_and_mode(result: Result) -> object:
    return hardware_of(result), result.mode


def _is_beside(one: Result, other: Result) -> bool:
    """Whether two results of one release differ in their target, their mode or their variant, and in nothing else."""
    apart = [one.target != other.target, one.mode != other.mode, one.variant != other.variant]
    return one.tensorflow == other.tensorflow and apart.count(True) == 1


def _has_keras_2(result: Result) -> bool:
    keras = version_of(result.packages.get("keras", "2"))
    return LEGACY_KERAS in result.env.items() or (keras is not None and keras.major < 3)


def _releases(results: Iterable[Result]) -> list[Result]:
    return [result for result in results if version_of(result.tensorflow)]
