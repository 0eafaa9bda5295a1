"""Adds a project's test results to those that a folder holds.

A *state* is a project as it stood when it was tested, and its hash is each test's `case_hash`. A
folder holds one state of each project.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import replace

from runner.domain.result import WHOLE_SUITE, CaseInfo, Result, ResultSet
from runner.store.adding import StoredResults
from runner.store.merge import are_of_one_project, suite_results


def colliding_test(stored: Iterable[CaseInfo], project: str, file_names: Collection[str]) -> str:
    """Returns a stored test of another project whose id this project could have too, or ""."""
    for test in stored:
        is_anothers = test.project not in ("", project)
        if is_anothers and (test.name == WHOLE_SUITE or _file_of(test.name) in file_names):
            return test.name
    return ""


def with_new_tests(
    documents: Sequence[ResultSet], results: Sequence[Result], latest: str | None, project: str
) -> ResultSet:
    """Returns what a folder's tests are once `results`, all of one state, have been added."""
    stored_tests = [test for document in documents for test in document.cases]
    stored_results = [result for document in documents for result in document.results]
    state = results[0].case_hash

    outdated = _rows_replaced_by(results)
    of_this_state = StoredResults(
        result
        for result in stored_results
        if result.case_hash == state and (result.case, result.cell) not in outdated
    )
    for result in results:
        of_this_state.add(result)
    ours = suite_results(of_this_state.all(), latest, project)

    # A test that is stored already keeps its date, so that an unchanged rerun changes no file.
    dates = {(test.name, test.text_hash): test.seen_at for test in stored_tests}
    tests = [
        replace(test, seen_at=dates.get((test.name, test.text_hash), test.seen_at))
        for test in ours.cases
    ]
    other_tests = _of_other_projects(stored_tests, tests)
    other_states = {test.text_hash for test in other_tests}
    other_results = [result for result in stored_results if result.case_hash in other_states]
    return replace(ours, cases=(*tests, *other_tests), results=(*ours.results, *other_results))


def _rows_replaced_by(results: Sequence[Result]) -> set[object]:
    """Returns the rows for a whole file or suite in which single tests have now run."""
    rows: set[object] = set()
    for result in results:
        rows.add((_file_of(result.case), result.cell))
        rows.add((WHOLE_SUITE, result.cell))
    return rows - {(result.case, result.cell) for result in results}


def _of_other_projects(stored: Iterable[CaseInfo], ours: Sequence[CaseInfo]) -> list[CaseInfo]:
    by_state = defaultdict(list)
    for test in stored:
        by_state[test.text_hash].append(test)
    by_state.pop(ours[0].text_hash, None)
    others = []
    for tests in by_state.values():
        # Within one folder, a place is as good as a name.
        has_our_identity = bool(ours[0].project) and tests[0].project == ours[0].project
        if not has_our_identity and not are_of_one_project(tests, ours):
            others += tests
    return others


def _file_of(test_id: str) -> str:
    return test_id.partition("::")[0]
