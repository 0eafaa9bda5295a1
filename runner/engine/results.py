"""Makes the results that are stored and printed. They hold no secret or private path, and little output."""

from collections.abc import Sequence

from msgspec.structs import replace

from runner.domain.axes import Cell
from runner.domain.case import Script
from runner.domain.environment import Lock
from runner.domain.observation import Observation, Raised
from runner.domain.result import Evidence, Result, Verdict, timestamp
from runner.domain.run import Observed, Obstacle, Run
from runner.judge import errors
from runner.judge.values.records import for_storing
from runner.judge.verdicts import Judgement, judge_one
from runner.pool.pool import Pool
from runner.store.observations import ObservationCache
from runner.system.files import digest
from runner.system.secrets import note_secrets, without_paths

_KEPT_OUTPUT = 1000
_KEPT_AT_EACH_END = 1200


def judged_result(pool: Pool, run: Run, judgement: Judgement, seen: Sequence[Observed]) -> Result:
    """`seen` are the runs behind the judgement, oldest first."""
    last = seen[-1]
    result = _result(pool, run.script, run.cell, judgement, last.lock)
    result = replace(
        result,
        finished_at=last.finished_at,
        device=last.device,
        reused=all(one.reused for one in seen),
    )
    result = replace(result, evidence=_evidence(run, result, seen), timeout=run.timeout)
    if judgement.observation and run.keep:
        ObservationCache(pool.machine.cache).keep_whole(result, judgement.observation)
    return result


def refused_result(pool: Pool, script: Script, cell: Cell, obstacle: Obstacle) -> Result:
    first, space, rest = obstacle.reason.partition(" ")
    sentence = (
        f"{first.capitalize() if first.isalpha() and first.islower() else first}{space}{rest}"
    )
    ending = "" if sentence.endswith((".", ".log")) else "."
    judgement = Judgement(obstacle.verdict, sentence + ending, cause=obstacle.cause)
    return replace(_result(pool, script, cell, judgement, obstacle.lock), local=obstacle.local)


def _evidence(run: Run, result: Result, seen: Sequence[Observed]) -> Evidence:
    """Names the runs that the verdict counts. Each is known by the moment at which it ended."""
    if not result.is_answer:
        return Evidence()
    if result.verdict is Verdict.FLAKY and result.runs_reproduced:
        seen = sorted(seen, key=lambda one: _verdict(run, one) is not Verdict.REPRODUCED)
    names = [digest(one.finished_at)[:8] for one in seen][: result.runs]
    return Evidence(
        tuple(sorted(names[: result.runs_reproduced])),
        tuple(sorted(names[result.runs_reproduced :])),
    )


def _verdict(run: Run, one: Observed) -> Verdict:
    return judge_one(run.script, run.cell.mode, one.observation).verdict


def _result(
    pool: Pool, script: Script, cell: Cell, judgement: Judgement, lock: Lock | None
) -> Result:
    note_secrets(cell.variant.env)
    paths = pool.machine.cache.private_paths()
    variant = cell.variant.without_secrets()
    folder = f"environments/{lock.label}" if lock else ""
    dockerfile = f"{cell.mode}-{digest(variant)[:8]}" if variant else cell.mode
    return Result(
        case=script.case,
        script=script.role,
        tensorflow=cell.tensorflow,
        target=cell.target,
        platform=cell.platform,
        mode=cell.mode,
        pins=dict(variant.pins),
        env={name: without_paths(value, paths) for name, value in variant.env},
        requirements=variant.requirements,
        backend=pool.backend_of(cell).name,
        verdict=judgement.verdict,
        reason=without_paths(judgement.reason, paths),
        cause=judgement.cause,
        case_hash=script.case_hash,
        lock_hash=lock.hash if lock else "",
        finished_at=timestamp(),
        signature=without_paths(judgement.signature, paths),
        runs=judgement.runs,
        runs_reproduced=judgement.runs_reproduced,
        packages=lock.packages if lock else {},
        moved=lock.moved if lock else {},
        lock=f"{folder}/requirements.txt" if lock else "",
        dockerfile=f"{folder}/{dockerfile}.Dockerfile" if lock and cell.platform.is_linux else "",
        observation=judgement.observation and _ends_of(judgement.observation),
        values=judgement.values and for_storing(judgement.values),
        measurement=judgement.measurement,
    )


def _ends_of(observation: Observation) -> Observation:
    def end(text: str) -> str:
        return text if len(text) <= _KEPT_OUTPUT else f"...{text[-_KEPT_OUTPUT:]}"

    def chain(links: tuple[Raised, ...]) -> tuple[Raised, ...]:
        return tuple(Raised(link.types, _both_ends(link.message)) for link in links[:3])

    stderr = errors.without_start_up_log(observation.stderr)
    return replace(
        observation,
        exceptions=chain(observation.exceptions),
        traceback=_both_ends(observation.traceback),
        side_errors=tuple(
            replace(
                error, exceptions=chain(error.exceptions), traceback=_both_ends(error.traceback)
            )
            for error in observation.side_errors[:3]
        ),
        stdout=end(observation.stdout),
        stderr=end(stderr),
        quoted=(),
        truncated=observation.truncated or max(len(observation.stdout), len(stderr)) > _KEPT_OUTPUT,
        printed=None,
        passes=(),
        files={},
    )


def _both_ends(text: str) -> str:
    """An error is named at the start of a long message, and its advice comes last. Whole lines are kept if possible."""
    if len(text) <= 2 * _KEPT_AT_EACH_END:
        return text
    head, tail = text[:_KEPT_AT_EACH_END], text[-_KEPT_AT_EACH_END:]
    return "\n...\n".join((head.rpartition("\n")[0] or head, tail.partition("\n")[2] or tail))
