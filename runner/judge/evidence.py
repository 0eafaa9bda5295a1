"""Adds up what runs showed, across repeats, reruns, shards and merges. A sighting of the bug is never lost."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import msgspec
from msgspec.structs import replace

from runner.domain.result import Cause, Evidence, Result, Verdict
from runner.system.files import digest

SLOWDOWN_WHEN_BUSY = 4
"""A busy machine has been seen to make a run take 3.5 times as long."""


def count_of(sightings: int, runs: int) -> str:
    """The sentence with which the reason for a `flaky` begins."""
    return f"Reproduced in {sightings} of {runs} runs. "


def added_up(results: Iterable[Result]) -> list[Result]:
    """What stands of all the results of one script in one cell: one result for each card. Order does not matter."""
    return in_turn(
        sorted(
            results,
            key=lambda one: (one.finished_at, bool(one.shows_bug), msgspec.json.encode(one)),
        )
    )


def in_turn(results: Sequence[Result]) -> list[Result]:
    """As `added_up`, for results that are known to be oldest first, whatever their clocks say."""
    if len(results) == 1:
        return list(results)
    best = max(map(_worth, results))
    worthy = [one for one in results if _worth(one) == best]
    by_card: dict[str, list[Result]] = defaultdict(list)
    for result in worthy:
        by_card[result.card].append(result)
    if len(by_card) > 1:
        by_card.pop("", None)
    return [_of_one_card(by_card[card]) for card in sorted(by_card)]


def _of_one_card(results: Sequence[Result]) -> Result:
    alike = [one for one in results if one is results[-1] or _is_same_experiment(one, results[-1])]
    alike = [one for one in alike if not any(_gave_more_time(other, one) for other in alike)]
    if any(one.evidence for one in alike):
        alike = [
            one for one in alike if one.evidence or one is alike[-1] or _is_trusted_sighting(one)
        ]
    evidence = sum(map(_evidence_of, alike), Evidence())
    newest, sightings, runs = (
        alike[-1],
        len(evidence.seen),
        len(evidence.seen) + len(evidence.unseen),
    )
    if len(alike) == 1:
        return newest
    if not sightings:
        longer_looks = [
            one for one in alike if one.verdict is Verdict.FLAKY and one.runs > newest.runs
        ]
        standing = next((one for one in reversed(longer_looks) if not one.shows_bug), newest)
        return replace(standing, evidence=evidence) if standing.evidence else standing
    shown = next(one for one in reversed(alike) if one.shows_bug)
    if evidence == _evidence_of(shown):
        return shown
    reason = shown.reason.removeprefix(count_of(shown.runs_reproduced, shown.runs))
    return replace(
        shown,
        verdict=Verdict.FLAKY if evidence.unseen else Verdict.REPRODUCED,
        cause=Cause.RUNS_DISAGREE if evidence.unseen else Cause.SYMPTOM_SEEN,
        reason=count_of(sightings, runs) + reason if evidence.unseen else reason,
        runs=runs,
        runs_reproduced=sightings,
        evidence=evidence,
        finished_at=newest.finished_at,
    )


def _evidence_of(result: Result) -> Evidence:
    """A result that does not name its runs has only their counts, so they are named after its date."""
    if result.evidence or not result.is_answer:
        return result.evidence
    sightings = max(result.runs_reproduced, 1) if result.shows_bug else 0
    names = [
        digest(result.finished_at, result.verdict, number)[:8]
        for number in range(max(result.runs, 1))
    ]
    return Evidence(tuple(sorted(names[:sightings])), tuple(sorted(names[sightings:])))


def _is_trusted_sighting(result: Result) -> bool:
    """Of a result that does not name its runs. Its "differs" was not repeated, and its "no" had no proof."""
    return bool(result.shows_bug) and result.values is None


def _worth(result: Result) -> tuple[bool, bool]:
    """A fact about a machine never replaces one about the cell, and an `error` says more than a `not-run`."""
    return result.is_real, result.verdict is not Verdict.NOT_RUN


def _is_same_experiment(old: Result, new: Result) -> bool:
    """Whether the same code ran with the same packages. A build, or code on PYTHONPATH, may have been mended."""
    if any(result.observation and result.observation.outside_code for result in (old, new)):
        return False
    return old.case_hash == new.case_hash and (old.lock_hash == new.lock_hash or not new.lock_hash)


def _gave_more_time(patient: Result, hasty: Result) -> bool:
    """Whether one result shows that another's time-out was too short to tell a hang from slow work."""
    if not (hasty.observation and hasty.observation.timed_out and patient.observation):
        return False
    limit = hasty.timeout or hasty.observation.seconds
    was_slow = patient.observation.seconds * SLOWDOWN_WHEN_BUSY > limit
    return (
        was_slow
        and not patient.observation.timed_out
        and (patient.timeout or patient.observation.seconds) > limit
    )
