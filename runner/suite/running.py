"""Runs a project's tests in one cell, past any that crash or hang, and says what became of each.

A test has passed only if pytest reported that it did and then finished it. Every test that pytest collected gets a
result, and a way of ending that the tests' outcomes do not explain is a failure of the whole suite.
"""

import contextlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from runner.catalog.packages import COMPANIONS
from runner.domain.axes import Cell
from runner.domain.case import OUR_FOLDER, Script
from runner.domain.environment import usual_name
from runner.domain.observation import Observation, Raised, Recording
from runner.domain.result import WHOLE_SUITE, Cause, Result, Verdict
from runner.domain.run import Observed, Obstacle
from runner.judge import errors
from runner.judge.verdicts import Judgement
from runner.lab.lab import Lab
from runner.lab.trials import Conditions, Trials
from runner.system.files import digest

REPORT = f"{OUR_FOLDER}/report.jsonl"
_ALL_PASSED, _SOME_FAILED, _INTERRUPTED, _USAGE_ERROR, _NO_TESTS = 0, 1, 2, 4, 5
_PHASES = {
    "collect": "It could not be collected. ",
    "setup": "Its set-up failed. ",
    "teardown": "Its tear-down failed. ",
}
_NOTED = frozenset((*COMPANIONS, "tensorflow", "pytest"))
"""A suite has thousands of results, so each names only these packages. Its lock has them all."""


class Step(Struct, frozen=True):
    """One line of the report that `in_cell/tfmatrix_pytest.py` writes."""

    kind: str
    id: str = ""
    ids: tuple[str, ...] = ()
    phase: str = ""
    outcome: str = ""
    seconds: float = 0.0
    text: str = ""
    output: str = ""
    error: Raised | None = None
    status: int = 0


class Round(NamedTuple):
    """What one process of pytest did."""

    tests: dict[str, Judgement]
    waiting: tuple[str, ...] = ()
    """The tests that it collected and did not run."""
    was_cut_short: bool = False
    """Whether a test ended it, so that the rest need another process."""


def never_started(result: Result) -> bool:
    """Whether pytest refused its options or settings, or found no test."""
    return result.case == WHOLE_SUITE and result.cause is Cause.PROVES_NOTHING


def suite_results_in(lab: Lab, suite: Script, cell: Cell) -> list[Result]:
    """One for each test. What concerns no single test, such as a broken conftest.py, is named `WHOLE_SUITE`."""
    judgements: dict[str, list[Judgement]] = defaultdict(list)
    behind: dict[str, Observed] = {}
    refusal: list[Result] = []
    for repeat in range(lab.options.repeat or 1):
        outcomes, obstacle = _each_test(lab, suite, cell, repeat)
        for name, (judgement, seen) in outcomes.items():
            judgements[name].append(judgement)
            behind[name] = seen
        if obstacle:
            refusal = (
                [] if WHOLE_SUITE in judgements else [lab.trials(suite).refusal(cell, obstacle)]
            )
            break
    trials = _trials(lab, suite, (), 0)
    return [
        *(
            _result(trials, cell, name, _over_repeats(each), behind[name])
            for name, each in judgements.items()
        ),
        *refusal,
    ]


def _each_test(
    lab: Lab, suite: Script, cell: Cell, repeat: int
) -> tuple[dict[str, tuple[Judgement, Observed]], Obstacle | None]:
    outcomes: dict[str, tuple[Judgement, Observed]] = {}
    waiting: dict[str, Observed] = {}
    while not isinstance(
        seen := _trials(lab, suite, outcomes, repeat).unjudged_run(cell), Obstacle
    ):
        this_round = read_round(seen.observation)
        new = {
            name: (judgement, seen)
            for name, judgement in this_round.tests.items()
            if name not in outcomes
        }
        outcomes |= new
        waiting |= dict.fromkeys(this_round.waiting, seen)
        if not outcomes and not waiting:
            outcomes[WHOLE_SUITE] = (
                _not_started(Verdict.UNSUPPORTED, "No tests were collected."),
                seen,
            )
        if not (this_round.was_cut_short and new):
            break
    not_run = Judgement(
        Verdict.NOT_RUN, "pytest collected it, and did not run it.", cause=Cause.PROVES_NOTHING
    )
    left = {name: (not_run, last) for name, last in waiting.items() if name not in outcomes}
    return outcomes | left, seen if isinstance(seen, Obstacle) else None


def _trials(lab: Lab, suite: Script, done: Iterable[str], repeat: int) -> Trials:
    listed = json.dumps(sorted(done)).encode()
    script = replace(
        suite,
        files=(*suite.files, (f"{OUR_FOLDER}/done.json", listed)),
        content_hash=digest(suite.content_hash, listed),
    )
    conditions = Conditions(
        recording=Recording(kept_files=REPORT, heartbeat=REPORT),
        fresh_process=True,
        series=f"{lab.trials(script).timeout} {repeat}",
    )
    return lab.trials(script, conditions)


def _result(trials: Trials, cell: Cell, name: str, judgement: Judgement, seen: Observed) -> Result:
    result = trials.result_from(cell, name, judgement, seen)
    return replace(
        result,
        packages={key: pin for key, pin in result.packages.items() if usual_name(key) in _NOTED},
    )


def read_round(seen: Observation) -> Round:
    if REPORT in seen.files_left_out:
        return Round(
            {WHOLE_SUITE: _ended(replace(seen, fault="pytest's report is larger than 32 MiB"))}
        )
    steps = _steps(seen)
    by_test: dict[str, list[Step]] = defaultdict(list)
    for step in steps:
        if step.kind in ("start", "report", "raised", "finish"):
            by_test[step.id or WHOLE_SUITE].append(step)
    tests = {name: judgement for name, own in by_test.items() if (judgement := _judged(own))}
    status = next((step.status for step in steps if step.kind == "end"), None)
    last = next((step for step in reversed(steps) if step.kind != "end"), Step(""))
    has_started = any(step.kind == "start" for step in by_test[last.id])
    is_in_a_test = bool(last.id) and last.kind != "finish" and (status is None or has_started)
    if is_in_a_test:
        tests[last.id] = _ended(seen)
    elif status == _USAGE_ERROR and not tests and "while loading conftest" not in seen.stderr:
        tests[WHOLE_SUITE] = _not_started(
            Verdict.ERROR, f"pytest refuses to start ({_complaint(seen.stderr)})."
        )
    elif not _explains(tests.values(), status) or seen.exit_code != 0 or seen.fault:
        tests[WHOLE_SUITE] = _ended(seen, status)
    waiting = tuple(name for step in steps for name in step.ids if name not in tests)
    return Round(tests, waiting, is_in_a_test)


def _steps(seen: Observation) -> list[Step]:
    steps = []
    for line in seen.files.get(REPORT, b"").splitlines():
        with contextlib.suppress(
            ValueError, msgspec.MsgspecError
        ):  # A crash can cut the last line.
            steps.append(msgspec.json.decode(line, type=Step))
    return steps


def _explains(tests: Iterable[Judgement], status: int | None) -> bool:
    """Whether these outcomes account for pytest's exit status."""
    if any(one.verdict is Verdict.OTHER_FAILURE for one in tests):
        return status in (_ALL_PASSED, _SOME_FAILED, _INTERRUPTED, _NO_TESTS)
    return status in (_ALL_PASSED, _NO_TESTS)


def _judged(steps: Sequence[Step]) -> Judgement | None:
    """None where pytest has not said what became of it."""
    reports = [step for step in steps if step.kind == "report" and step.outcome != "rerun"]
    seen = Observation(
        process="fresh", seconds=round(sum(step.seconds for step in reports), 3), exit_code=0
    )
    if failed := next((step for step in reports if step.outcome == "failed"), None):
        raised = tuple(step.error for step in steps if step.error)[:1]
        seen = replace(
            seen, exit_code=1, exceptions=raised, traceback=failed.text, stdout=failed.output
        )
        signature = errors.signature(seen) if raised else _last_line(failed.text)
        reason = _PHASES.get(failed.phase, "") + (errors.quote(seen) if raised else signature)
        return Judgement(
            Verdict.OTHER_FAILURE, reason, signature, observation=seen, cause=Cause.FAILED
        )
    if reports and reports[-1].outcome == "skipped":
        reason = f"Skipped: {reports[-1].text[:300].strip('.: ')}."
        return Judgement(Verdict.UNSUPPORTED, reason, observation=seen, cause=Cause.PROVES_NOTHING)
    if reports and reports[-1].outcome == "passed" and steps[-1].kind == "finish":
        return Judgement(Verdict.COMPLETED, "It passed.", observation=seen, cause=Cause.RAN_TO_END)
    return None


def _ended(seen: Observation, status: int | None = None) -> Judgement:
    """For the test during which the process ended, or for the whole suite. `status` is pytest's, if it returned."""
    seen = replace(seen, files={}, side_errors=(), omissions=())
    if seen.fault:
        return Judgement(
            Verdict.ERROR, f"No verdict: {seen.fault}.", observation=seen, cause=Cause.MACHINE_ERROR
        )
    if not seen.ran_to_end:
        after = "" if status is None else "After the last test: "
        return _failure(after + errors.quote(seen), errors.signature(seen), seen)
    marked = [line[1:].strip() for line in seen.stderr.splitlines() if line.startswith("E ")]
    said = re.findall(r"(?m)^(?:FAIL |ERROR: |INTERNALERROR> |!+ ).*", seen.stdout) or [seen.stdout]
    how = "stopped early" if status is None else f"ended with status {status}"
    reason = marked[-1] if marked else f"pytest {how}: {_last_line(said[-1])}"
    return _failure(reason, errors.normalised(reason), seen)


def _failure(reason: str, signature: str, seen: Observation) -> Judgement:
    return Judgement(Verdict.OTHER_FAILURE, reason, signature, observation=seen, cause=Cause.FAILED)


def _not_started(verdict: Verdict, reason: str) -> Judgement:
    return Judgement(verdict, reason, cause=Cause.PROVES_NOTHING)


def _over_repeats(each: Sequence[Judgement]) -> Judgement:
    order = (Verdict.OTHER_FAILURE, Verdict.ERROR, Verdict.NOT_RUN)
    worst = max(each, key=lambda one: [one.verdict is verdict for verdict in order])
    ran = [one for one in each if one.verdict is not Verdict.NOT_RUN]
    failures = sum(one.verdict is Verdict.OTHER_FAILURE for one in each)
    if failures and any(one.verdict is Verdict.COMPLETED for one in each):
        reason = f"Failed in {failures} of {len(ran)} runs. {worst.reason}"
        worst = replace(worst, verdict=Verdict.FLAKY, reason=reason, cause=Cause.RUNS_DISAGREE)
    return replace(worst, runs=len(ran))


def _complaint(stderr: str) -> str:
    said = re.findall(r"(?m)(?:^ERROR: (?!usage)|error: )(.*)", stderr)
    return said[-1].strip() if said else stderr.strip()[-300:]


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2].strip("=! ")[:300]
