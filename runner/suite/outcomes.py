"""Reads the driver's report, and says what became of each test."""

import contextlib
from collections import defaultdict
from collections.abc import Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from runner.judge import signatures
from runner.judge.verdicts import Judgement
from runner.model.errors import InputError
from runner.model.observation import Observation, Raised
from runner.model.result import WHOLE_SUITE, Verdict
from runner.reports.phrases import sentence

REPORT = ".tfmatrix/report.jsonl"
_USAGE_ERROR = 4
_ORDINARY_ENDS = (0, 1, 5)
_PHASES = {
    "collect": "It could not be collected. ",
    "setup": "Its set-up failed. ",
    "teardown": "Its tear-down failed. ",
}


class _Step(Struct, frozen=True):
    kind: str
    id: str = ""
    phase: str = ""
    outcome: str = ""
    seconds: float = 0.0
    text: str = ""
    output: str = ""
    error: Raised | None = None
    status: int = 0


class Round(Struct, frozen=True):
    """One process of pytest."""

    tests: dict[str, Judgement]
    was_cut_short: bool
    """A test ended it, so the remaining tests need another."""


def read_round(seen: Observation) -> Round:
    steps = []
    for line in seen.files.get(REPORT, b"").splitlines():
        with contextlib.suppress(msgspec.MsgspecError):  # A crash can cut the last line.
            steps.append(msgspec.json.decode(line, type=_Step))
    by_test: dict[str, list[_Step]] = defaultdict(list)
    for step in steps:
        if step.kind in ("report", "raised"):
            by_test[step.id or WHOLE_SUITE].append(step)
    tests = {name: _judged(own) for name, own in by_test.items()}
    last = steps[-1] if steps else _Step("")
    if REPORT in seen.files_left_out:
        return Round({WHOLE_SUITE: _ended(replace(seen, fault="pytest's report is larger than 32 MiB"))}, False)
    if last.kind == "end" and last.status in _ORDINARY_ENDS:
        return Round(tests, False)
    if last.kind == "end" and last.status == _USAGE_ERROR and "while loading conftest" not in seen.stderr and not tests:
        said = [line.strip() for line in seen.stderr.splitlines() if "rror: " in line or line.startswith("ERROR")]
        raise InputError(said[-1].removeprefix("ERROR: ") if said else seen.stderr.strip()[-300:], where="pytest")
    is_in_a_test = last.kind in ("start", "report", "raised", "collecting") and bool(last.id)
    return Round(tests | {last.id if is_in_a_test else WHOLE_SUITE: _ended(seen)}, is_in_a_test)


def over_repeats(each: Sequence[Judgement]) -> Judgement:
    worst = max(each, key=lambda one: (one.verdict is Verdict.OTHER_FAILURE, one.verdict is Verdict.ERROR))
    failures = sum(one.verdict is Verdict.OTHER_FAILURE for one in each)
    if 0 < failures < len(each):
        worst = replace(
            worst, verdict=Verdict.FLAKY, reason=f"Failed in {failures} of {len(each)} runs. {worst.reason}"
        )
    return replace(worst, runs=len(each))


def _judged(steps: Sequence[_Step]) -> Judgement:
    reports = [step for step in steps if step.kind == "report" and step.outcome != "rerun"]
    seen = Observation(process="fresh", seconds=round(sum(step.seconds for step in reports), 3), exit_code=0)
    if failed := next((step for step in reports if step.outcome == "failed"), None):
        errors = tuple(step.error for step in steps if step.error)[:1]
        seen = replace(seen, exit_code=1, exceptions=errors, traceback=failed.text, stdout=failed.output)
        cause = signatures.signature(seen, stderr_counts=False) if errors else _last_line(failed.text)
        return Judgement(Verdict.OTHER_FAILURE, _PHASES.get(failed.phase, "") + cause, cause, observation=seen)
    if reports and reports[-1].outcome == "skipped":
        return Judgement(
            Verdict.UNSUPPORTED, sentence([f"skipped: {reports[-1].text[:300].strip('.: ')}"]), observation=seen
        )
    return Judgement(Verdict.COMPLETED, "It passed.", observation=seen)


def _ended(seen: Observation) -> Judgement:
    """For the test during which the process ended, or for the suite if that was outside any test."""
    seen = replace(seen, files={}, side_errors=(), omissions=())
    if seen.fault:
        return Judgement(Verdict.ERROR, f"No verdict: {seen.fault}.", observation=seen)
    marked = [line[1:].strip() for line in seen.stderr.splitlines() if line.startswith("E ")]
    if seen.ran_to_end:
        cause = marked[-1] if marked else f"pytest stopped early: {_last_line(seen.stdout)}"
    else:
        cause = signatures.signature(seen, stderr_counts=False)
    return Judgement(Verdict.OTHER_FAILURE, cause, cause, observation=seen)


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2].strip("=! ")[:300]
