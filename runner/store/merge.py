"""Merges result sets. The order of the sets does not matter."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations

from packaging.version import Version

from runner.domain.axes import Mode, Target, release_order, variant_order
from runner.domain.model_rows import ModelRow, merged_rows
from runner.domain.result import WHOLE_SUITE, CaseInfo, Result, ResultSet, timestamp
from runner.judge.evidence import added_up
from runner.judge.references import judged_across_machines
from runner.system.secret_evidence import on_equal_terms

_TARGETS = list(Target)
_MODES = list(Mode)


def merge(sets: Iterable[ResultSet]) -> ResultSet:
    texts: dict[str, list[CaseInfo]] = defaultdict(list)
    results: list[Result] = []
    latest: list[str] = []
    models: list[ModelRow] = []
    for one in sets:
        models += one.models
        results += one.results + one.stale
        latest += [one.latest] if one.latest else []
        for case in one.cases:
            texts[case.name].append(case)
    past = _past_states([case for seen in texts.values() for case in seen if case.is_test])
    results = [result for result in results if result.case_hash not in past]
    today = {
        name: [case for case in seen if case.text_hash not in past] for name, seen in texts.items()
    }
    cases = {name: _newest_text(seen) for name, seen in today.items() if seen}
    cases = _cases_known_from(results, cases) | cases
    current, stale = list[Result](), list[Result]()
    for result in results:
        is_current = cases[result.case].hashes.get(result.script) == result.case_hash
        (current if is_current else stale).append(result)
    kept = judged_across_machines(on_equal_terms(best_of(current)), cases)
    answered = {result.key for result in kept if result.is_real}
    return ResultSet(
        latest=max(set(latest), key=Version, default=None),
        cases=tuple(cases[name] for name in sorted(cases)),
        results=tuple(kept),
        stale=tuple(
            result for result in best_of(stale) if result.is_real and result.key not in answered
        ),
        models=tuple(merged_rows(models)),
    )


def suite_results(results: Iterable[Result], latest: str | None, project: str = "") -> ResultSet:
    """The results of a project's tests, with a case for each test."""
    ordered = tuple(sorted(results, key=reading_order))
    now = timestamp()  # Not when they ran: the results of an edit that was undone are reused, and are the current ones.
    cases = {
        one.case: CaseInfo(
            name=one.case,
            hashes={one.script: one.case_hash},
            seen_at=now,
            is_test=True,
            project=project,
        )
        for one in ordered
    }
    return ResultSet(latest=latest, cases=tuple(cases.values()), results=ordered)


def best_of(results: Iterable[Result]) -> list[Result]:
    """One result for each script, cell and card, in reading order."""
    by_key: dict[object, list[Result]] = defaultdict(list)
    for result in results:
        by_key[result.key].append(result)
    return sorted(
        (result for group in by_key.values() for result in added_up(group)), key=reading_order
    )


def reading_order(result: Result) -> tuple[object, ...]:
    place = _TARGETS.index(result.target), result.platform, _MODES.index(result.mode)
    return (
        result.case,
        result.script,
        release_order(result.tensorflow),
        variant_order(result.variant),
        *place,
    )


def are_of_one_project(tests: Sequence[CaseInfo], others: Sequence[CaseInfo]) -> bool:
    """Says whether two lists of tests, each of one state of a project, are of the same project.

    Tests that were stored without the name of their project are known by their files.
    """
    projects = {test.project for test in tests if test.project}
    other_projects = {test.project for test in others if test.project}
    if projects and other_projects:
        return not projects.isdisjoint(other_projects)
    files, other_files = _test_files(tests), _test_files(others)
    return not files.isdisjoint(other_files) or {WHOLE_SUITE} in (files, other_files)


def _test_files(tests: Sequence[CaseInfo]) -> set[str]:
    return {test.name.partition("::")[0] for test in tests}


def _past_states(tests: Sequence[CaseInfo]) -> set[str]:
    """Returns the hashes of the states of a project that a later state of it has replaced."""
    tests_by_state: dict[str, list[CaseInfo]] = defaultdict(list)
    for test in tests:
        tests_by_state[test.text_hash].append(test)

    def date_of(state: str) -> tuple[str, str]:
        return max(test.seen_at for test in tests_by_state[state]), state

    past = set()
    for older, newer in combinations(sorted(tests_by_state, key=date_of), 2):
        if are_of_one_project(tests_by_state[older], tests_by_state[newer]):
            past.add(older)
    return past


def _newest_text(texts: Sequence[CaseInfo]) -> CaseInfo:
    """Clocks disagree, so they decide only between texts of which neither is known to have replaced the other."""
    now = timestamp()
    current = [
        text for text in texts if not any(_replaces(other, text) for other in texts)
    ] or texts
    newest = max(
        current,
        key=lambda text: (text.seen_at <= now, text.seen_at, len(text.earlier), text.text_hash),
    )
    alike = sorted(
        (text for text in current if text.text_hash == newest.text_hash), key=_history_then_date
    )
    return functools.reduce(CaseInfo.informed_by, reversed(alike))


def _history_then_date(text: CaseInfo) -> tuple[int, str]:
    return len(text.earlier), text.seen_at


def _replaces(new: CaseInfo, old: CaseInfo) -> bool:
    """Where an edit was undone, each text follows the other, and the one with the longer history is the later."""
    if new.text_hash == old.text_hash or old.text_hash not in new.earlier:
        return False
    return new.text_hash not in old.earlier or len(new.earlier) > len(old.earlier)


def _cases_known_from(results: list[Result], described: dict[str, CaseInfo]) -> dict[str, CaseInfo]:
    """For results that came without their case's file: the newest one's text is taken to be current."""
    found: dict[str, CaseInfo] = {}
    for result in sorted(
        (r for r in results if r.case not in described), key=lambda r: r.finished_at
    ):
        hashes = found[result.case].hashes if result.case in found else {}
        hashes = hashes | {result.script: result.case_hash}
        found[result.case] = CaseInfo(name=result.case, hashes=hashes, seen_at=result.finished_at)
    return found
