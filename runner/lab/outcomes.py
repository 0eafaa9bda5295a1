"""Says whether two runs of a script had the same outcome."""

from runner.domain.printed import Agreement, Comparison
from runner.domain.result import Result, Verdict
from runner.domain.symptom import Tolerance
from runner.judge.values.groups import compare_results


def goes_wrong(result: Result) -> bool:
    """Says whether the script showed its symptom or failed, in any of the result's runs."""
    return result.verdict in (Verdict.REPRODUCED, Verdict.OTHER_FAILURE, Verdict.FLAKY)


def compare_outcomes(ours: Result, reference: Result, tolerance: Tolerance | None) -> Comparison:
    """Compares two results by the best evidence that both have.

    That is the symptom if the script declares one, its output if both ran to their end, and
    otherwise the way in which they failed.
    """
    for result in (ours, reference):
        if not result.is_answer:
            return Comparison(Agreement.CANNOT_TELL, result.reason)
    if ours.has_no_symptom and reference.has_no_symptom:
        return compare_results(ours, reference, tolerance)
    if ours.shows_bug is not None and reference.shows_bug is not None:
        is_same = ours.shows_bug == reference.shows_bug
    else:
        both_fail = goes_wrong(ours) and goes_wrong(reference)
        is_same = both_fail and ours.signature == reference.signature
    return Comparison(Agreement.IDENTICAL if is_same else Agreement.DIFFERENT)
