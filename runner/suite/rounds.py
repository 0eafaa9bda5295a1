"""Reads what one process of pytest did, from the report that our driver writes in the cell.

The report is a list of `Step`s, and `read_round` turns it into a `Round`. A test has passed only
if pytest reported that it did and then finished it, in the cell's mode and on its device. An
ending that the tests' outcomes do not explain is a failure of the whole suite.
"""

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from runner.domain.case import OUR_FOLDER
from runner.domain.observation import FaultKind, Observation, Raised
from runner.domain.result import WHOLE_SUITE, Cause, Verdict
from runner.judge import errors, signatures
from runner.judge.verdicts import Judgement

REPORT = f"{OUR_FOLDER}/report.jsonl"
_LONGEST_REASON = 300
_FAILED_PHASES = {
    "collect": "It could not be collected. ",
    "setup": "Its set-up failed. ",
    "teardown": "Its tear-down failed. ",
}
_PYTESTS_OWN_VERDICT = re.compile(r"(?m)^(?:FAIL |ERROR: |INTERNALERROR> |!+ ).*")
"""The lines in which pytest or a plugin says why the session failed, as for low coverage."""
_USAGE_COMPLAINT = re.compile(r"(?m)(?:^ERROR: (?!usage)|error: )(.*)")


class _Status(IntEnum):
    """pytest's exit statuses."""

    ALL_PASSED = 0
    SOME_FAILED = 1
    INTERRUPTED = 2
    USAGE_ERROR = 4
    NO_TESTS = 5


class Step(Struct, frozen=True):
    """One line of the report that `in_cell/tfmatrix_pytest.py` writes.

    A session goes: `collecting` for each file, `collected`, then for each test `start`, any
    `raised` and `report`, and `finish`, and at last `end`. A crash cuts that short anywhere.
    """

    kind: str
    id: str = ""
    ids: tuple[str, ...] = ()
    phase: str = ""
    outcome: str = ""
    seconds: float = 0.0
    text: str = ""
    output: str = ""
    error: Raised | None = None
    overrides: tuple[str, ...] = ()
    """How the test left the cell's mode or device."""
    status: int = 0


class Round(NamedTuple):
    """What one process of pytest did."""

    tests: dict[str, Judgement]
    waiting: tuple[str, ...] = ()
    """The tests that it collected and did not run."""
    ended_by: str = ""
    """The test or the file during which the process crashed, hung or was ended."""
    needs_restart: bool = False
    """Whether that has left work for another process."""


def read_round(run: Observation) -> Round:
    """Judges each test of a run of the suite."""
    if REPORT in run.files_left_out:
        too_large = run.with_fault(FaultKind.FILES, "pytest's report is larger than 32 MiB")
        return Round({WHOLE_SUITE: _judge_ending(too_large)})
    steps = _steps(run)
    tests = _judge_tests(steps)
    status = next((step.status for step in steps if step.kind == "end"), None)
    ended_by = _unfinished(steps, status)
    is_bad_conftest = "while loading conftest" in run.stderr  # pytest calls that a usage error too.
    if ended_by:
        tests[ended_by] = _judge_ending(run)
    elif status == _Status.USAGE_ERROR and not tests and not is_bad_conftest:
        reason = f"pytest refuses to start ({_complaint(run.stderr)})."
        tests[WHOLE_SUITE] = Judgement(
            Verdict.ERROR, reason, observation=replace(run, files={}), cause=Cause.PROVES_NOTHING
        )
    elif not _explain(tests.values(), status) or run.exit_code != 0 or run.fault:
        tests[WHOLE_SUITE] = _judge_ending(run, status)
    waiting = tuple(name for step in steps for name in step.ids if name not in tests)
    has_collected = any(step.kind == "collected" for step in steps)
    has_work_left = bool(waiting) or not has_collected
    return Round(tests, waiting, ended_by, needs_restart=bool(ended_by) and has_work_left)


def _steps(run: Observation) -> list[Step]:
    steps = []
    for line in run.files.get(REPORT, b"").splitlines():
        with contextlib.suppress(ValueError, msgspec.MsgspecError):  # A crash can cut a line.
            steps.append(msgspec.json.decode(line, type=Step))
    return steps


def _unfinished(steps: Sequence[Step], status: int | None) -> str:
    """Returns the test or file that pytest was busy with when the session ended, or ""."""
    last = next((step for step in reversed(steps) if step.kind != "end"), None)
    if last is None or last.kind == "finish":
        return ""
    # If pytest returned, then only a test that it had started can have cut it short.
    has_started = any(step.kind == "start" and step.id == last.id for step in steps)
    return last.id if status is None or has_started else ""


def _explain(tests: Iterable[Judgement], status: int | None) -> bool:
    """Says whether these outcomes account for pytest's exit status."""
    if status in (_Status.SOME_FAILED, _Status.INTERRUPTED):
        return any(test.verdict is Verdict.OTHER_FAILURE for test in tests)
    return status in (_Status.ALL_PASSED, _Status.NO_TESTS)


def _judge_tests(steps: Iterable[Step]) -> dict[str, Judgement]:
    steps_by_test: dict[str, list[Step]] = defaultdict(list)
    for step in steps:
        if step.kind in ("start", "report", "raised", "finish"):
            steps_by_test[step.id or WHOLE_SUITE].append(step)
    judgements = {}
    for name, own_steps in steps_by_test.items():
        if judgement := _judge_test(own_steps):
            judgements[name] = judgement
    return judgements


def _judge_test(steps: Sequence[Step]) -> Judgement | None:
    """Judges one test or file by its steps. Returns None if pytest has not said how it went."""
    # pytest-rerunfailures reports an attempt that it is going to repeat as `rerun`.
    reports = [step for step in steps if step.kind == "report" and step.outcome != "rerun"]
    if not reports:
        return None
    seconds = round(sum(report.seconds for report in reports), 3)
    run = Observation(process="fresh", seconds=seconds, exit_code=0)
    for report in reports:
        if report.outcome == "failed":
            return _judge_failed_test(steps, report, run)
    if reports[-1].outcome == "skipped":
        reason = f"Skipped: {reports[-1].text[:_LONGEST_REASON].strip('.: ')}."
        return Judgement(Verdict.UNSUPPORTED, reason, observation=run, cause=Cause.PROVES_NOTHING)
    if reports[-1].outcome != "passed" or steps[-1].kind != "finish":
        return None
    if overrides := steps[-1].overrides:
        reason = f"It passed outside the chosen mode or device: {overrides[0]}."
        return Judgement(Verdict.UNSUPPORTED, reason, observation=run, cause=Cause.MODE_NOT_KEPT)
    return Judgement(Verdict.COMPLETED, "It passed.", observation=run, cause=Cause.RAN_TO_END)


def _judge_failed_test(steps: Sequence[Step], report: Step, run: Observation) -> Judgement:
    """Returns the judgement of a test that pytest reported as failed.

    A failure stands even outside the cell's mode or device, since the suite does fail there.
    """
    first_error = tuple(step.error for step in steps if step.error)[:1]
    run = replace(
        run, exit_code=1, exceptions=first_error, traceback=report.text, stdout=report.output
    )
    if first_error:
        reason, signature = signatures.quote(run), signatures.signature(run)
    else:  # Such as a strict xfail that passed.
        reason = signature = _last_line(report.text)
    reason = _FAILED_PHASES.get(report.phase, "") + reason
    if overrides := steps[-1].overrides:
        reason = f"It failed outside the chosen mode or device ({overrides[0]}). {reason}"
    return _failure(reason, signature, run)


def _judge_ending(run: Observation, status: int | None = None) -> Judgement:
    """Judges how the process ended. `status` is pytest's, if no test cut the session short."""
    # What the harness noted along the way may be any test's.
    run = replace(run, files={}, side_errors=(), omissions=(), omission_kinds=())
    if run.fault:
        reason = f"No verdict: {run.fault}."
        return Judgement(Verdict.ERROR, reason, observation=run, cause=Cause.MACHINE_ERROR)
    if not run.ran_to_end:
        when = "" if status is None else "After the last test: "
        return _failure(when + signatures.quote(run), signatures.signature(run), run)
    # pytest marks the lines of an exception with an `E`.
    error_lines = [line[1:].strip() for line in run.stderr.splitlines() if line.startswith("E ")]
    if error_lines:
        reason = error_lines[-1]
    else:
        verdicts = _PYTESTS_OWN_VERDICT.findall(run.stdout) or [run.stdout]
        how = "stopped early" if status is None else f"ended with status {status}"
        reason = f"pytest {how}: {_last_line(verdicts[-1])}"
    return _failure(reason, errors.normalised(reason), run)


def _failure(reason: str, signature: str, run: Observation) -> Judgement:
    return Judgement(Verdict.OTHER_FAILURE, reason, signature, observation=run, cause=Cause.FAILED)


def _complaint(stderr: str) -> str:
    complaints = _USAGE_COMPLAINT.findall(stderr)
    return complaints[-1].strip() if complaints else stderr.strip()[-_LONGEST_REASON:]


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2].strip("=! ")[:_LONGEST_REASON]
