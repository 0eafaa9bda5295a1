"""Groups the cells that are not a plain yes or no by their reason."""

import re
from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct

from runner.judge.signatures import is_for_people
from runner.model.axes import release_order
from runner.model.result import Result, Verdict

_VERSION = re.compile(r"(?:TensorFlow |TF )?(\d+\.\d+(?:\.?\w)*)")
_VERDICT_RANK = {
    verdict: rank
    for rank, verdict in enumerate(
        (Verdict.FLAKY, Verdict.OTHER_FAILURE, Verdict.COMPLETED, Verdict.ERROR, Verdict.UNSUPPORTED, Verdict.NOT_RUN)
    )
}


class Reason(Struct, frozen=True):
    verdict: Verdict
    signature: str
    text: str
    results: list[Result]


def group_reasons(results: Iterable[Result]) -> list[Reason]:
    """What ran comes first, then oldest first."""
    unclear = [result for result in results if result.verdict in _VERDICT_RANK]
    unclear.sort(key=lambda result: (_VERDICT_RANK[result.verdict], release_order(result.tensorflow), result.key))
    groups: dict[tuple[Verdict, str, str], list[Result]] = defaultdict(list)
    for result in unclear:
        signature = result.signature if is_for_people(result.signature) else ""
        by_signature = signature and result.verdict is not Verdict.FLAKY
        groups[result.verdict, signature, "" if by_signature else for_any_release(result)].append(result)
    reasons = []
    for (verdict, signature, general), group in groups.items():
        last = group[-1]
        alike = all(result.reason == last.reason for result in group)
        text = last.reason if alike else general or f"On {last.tensorflow}: {last.reason}"
        reasons.append(Reason(verdict, signature, text, group))
    return reasons


def for_any_release(result: Result) -> str:
    """The reason without the cell's own version, so that twenty releases with no wheel make one line."""

    def generalise(match: re.Match[str]) -> str:
        is_own = f"{result.tensorflow}.".startswith(f"{match[1]}.")
        if not is_own or not (match.start() < match.start(1) or match[1] == result.tensorflow):
            return match[0]
        return "this release" if match.start() else "This release"

    return _VERSION.sub(generalise, result.reason)
