"""Words what a script does in the cells that say neither yes nor no about a bug."""

from collections import Counter, defaultdict

from runner.domain.result import CaseInfo, Result, Verdict
from runner.judge import signatures
from runner.judge.failure import failure_behind
from runner.reports.outputs import NameCells, number_clauses
from runner.reports.phrases import (
    counted,
    failure_of,
    for_any_release,
    listing,
    lowered,
    quoted,
    sentence,
)

MOST_FAILURES = 4
"""An answer quotes so many different failures. The table has the rest."""


def behaviours(
    results: list[Result], name_cells: NameCells, case: CaseInfo, verb: str = "fails"
) -> list[str]:
    """Returns a clause for each thing that the results do. Each goes on from "it".

    `verb` is the word for failing, such as "fails in another way" where there is also a symptom.
    """
    ran_to_the_end, stopped = [], []
    others: dict[tuple[Verdict, str], list[Result]] = defaultdict(list)
    for result in results:
        if result.has_no_symptom and result.training and result.training.stopped:
            stopped.append(result)
        elif result.has_no_symptom:
            ran_to_the_end.append(result)
        elif result.verdict is Verdict.COMPLETED:
            # These are measurements that cannot tell. What they printed is beside the point.
            others[result.verdict, ""].append(result)
        else:
            others[result.verdict, result.signature].append(result)

    clauses = number_clauses(ran_to_the_end, name_cells, case.tolerance, case.explanations)
    if stopped:
        clauses.append(f"takes its first training steps on {name_cells(stopped)}, and was stopped")
    for alike in list(others.values())[-MOST_FAILURES:]:
        newest, cells = alike[-1], name_cells(alike)
        if newest.verdict is Verdict.COMPLETED:
            clauses.append(f"has no verdict on {cells}: {lowered(quoted(newest.reason))}")
        elif newest.verdict is Verdict.FLAKY:
            clauses.append(f"varies from run to run on {cells}{_manner_of_failing(newest)}")
        else:
            clauses.append(f"{verb} on {cells}{_manner_of_failing(newest)}")
    if len(others) > MOST_FAILURES:
        clauses.append(f"has {counted(len(others) - MOST_FAILURES, 'more outcome')}")
    return clauses


def why_nothing_ran(results: list[Result]) -> str:
    """Returns the answer for results of which none ran: their verdicts and commonest reasons."""
    counts = Counter(result.verdict for result in results)
    tally = listing([f"{counts[verdict]} {verdict}" for verdict in Verdict if verdict in counts])
    headline = f"No answer from {counted(len(results), 'configuration')}: {tally}."
    if len({result.reason for result in results}) == 1:
        return f"{headline} {sentence([quoted(results[0].reason)])}"
    lines = [headline]
    for reason, count in Counter(map(for_any_release, results)).most_common(MOST_FAILURES):
        lines.append(sentence([f"{counted(count, 'configuration')}: {quoted(reason)}"]))
    return "\n".join(lines)


def _manner_of_failing(result: Result) -> str:
    """Returns a suffix such as " at src/model.py:12 with ValueError: x" or ' by printing "3"'."""
    if signatures.failure_signature(result):
        error = failure_of(result)
        failure = failure_behind(result)
        place = str(failure.innermost_frame) if failure and failure.frames else ""
        # A script's own line is plain to see in its output. In a project, the file is not.
        is_in_a_project = "/" in place
        if is_in_a_project and place not in error:
            return f" at {place} with {error}"
        return f" with {error}"
    if result.signature and result.observation:
        return f" by {signatures.printing(result.observation)}"
    return ""
