"""From a script and a cell to a result: as many runs as the verdict needs, and then the judge.

Most symptoms take one run, or its repeats. `differs`, `leaks` and `slower` take further runs of their own.
"""

import ast
import threading
from collections.abc import Sequence
from datetime import datetime, timedelta
from weakref import WeakValueDictionary

from msgspec.structs import replace

from runner.domain.axes import Cell, Mode, Target
from runner.domain.case import Header, Script
from runner.domain.errors import InputError
from runner.domain.measurement import Measurement
from runner.domain.observation import Inspection, Observation, Recording
from runner.domain.printed import Printed
from runner.domain.result import Cause, Result, Verdict
from runner.domain.run import Observed, Obstacle, Run
from runner.domain.symptom import Symptom
from runner.engine.results import judged_result, refused_result
from runner.judge import resources, symptoms
from runner.judge.evidence import SLOWDOWN_WHEN_BUSY
from runner.judge.references import judge_values
from runner.judge.resources import Assessment
from runner.judge.values import records
from runner.judge.values.comparison import compare
from runner.judge.values.records import printed_in
from runner.judge.verdicts import Judgement, judge, judge_one
from runner.pool.pool import Pool
from runner.system.syntax import parse_python

_being_observed: WeakValueDictionary[tuple[Cell, str], threading.Lock] = WeakValueDictionary()
_guard = threading.Lock()
_ROUNDS, _ROUNDS_TO_CONFIRM = 3, 5
_ONE_SITTING = timedelta(hours=3)
_INSPECTION_SLOWDOWN = 5
_REPEATS_AGAINST_CHANCE = 3
"""With the first run and the fresh one, a tossed coin then passes for a difference in 1 of 500 comparisons."""
_HASHERS = ("set", "frozenset", "hash")

Measured = tuple[Judgement, Sequence[Observed]]


def evaluate(pool: Pool, script: Script, cell: Cell, *, inspect: bool = False) -> Result:
    """Runs a script as often as the user asked, and returns its result. Any thread may call it.

    With `inspect`, a script that has no symptom is run further, to learn which of its values vary.
    """
    run = run_of(pool, script, cell)
    return evaluate_run(pool, run, repeat_of(pool, script), inspect=inspect)


def repeat_of(pool: Pool, script: Script) -> int:
    """Returns the runs that the command line, the script's header or else the matrix asks for."""
    return pool.options.repeat or script.header.repeat or pool.settings.repeat


def timeout_of(pool: Pool, script: Script) -> float:
    """Returns the time-out that the command line, the script's header or else the matrix sets."""
    return pool.options.timeout or script.header.timeout or pool.settings.timeout


def evaluate_run(
    pool: Pool, run: Run, repeat: int, *, at_least: int = 0, inspect: bool = False
) -> Result:
    """For a caller that says how the script is run. `at_least` asks for so many runs, and counts forked ones."""
    script, cell = run.script, run.cell
    symptom = script.header.symptom
    if symptom and symptom.is_measured:
        measured = measure(pool, run, symptom)
        return (
            refused_result(pool, script, cell, measured)
            if isinstance(measured, Obstacle)
            else judged_result(pool, run, *measured)
        )
    seen = observe(pool, run, repeat, at_least=at_least)
    if isinstance(seen, Obstacle):
        return refused_result(pool, script, cell, seen)
    counted = counted_runs(run, seen, forks_count=bool(at_least))
    judgement = judge(script, cell.mode, [one.observation for one in counted])
    if not any(one.observation.timed_out for one in counted):
        judgement = replace(judgement, reason=judgement.reason + note_on_time_outs(seen))
    if judgement.verdict is Verdict.COMPLETED and judgement.observation:
        values = printed_in(judgement.observation, script)
        # A GPU's results are compared later, on a machine that cannot run them again.
        if inspect or (
            values.prints and (cell.target is not Target.CPU or was_inspected(pool, run))
        ):
            values = inspected(pool, run, values)
        judgement = replace(judgement, values=values)
    return judged_result(pool, run, judgement, seen)


def run_of(pool: Pool, script: Script, cell: Cell) -> Run:
    """A fork can itself cause a hang, so a case that is about one is never forked."""
    header = script.header
    timeout = timeout_of(pool, script)
    recording = replace(symptoms.recording_for(header), kept_files="*" * pool.options.keep_files)
    return Run(
        cell=cell,
        script=script,
        timeout=timeout,
        recording=recording,
        fork=not _is_about_a_hang(header),
    )


def observe(pool: Pool, run: Run, repeat: int, *, at_least: int = 0) -> list[Observed] | Obstacle:
    """All that the cache holds of `run`, with as many new runs as it takes for `repeat` of them to count.

    `at_least` asks for so many runs, whether or not they count as separate evidence.
    """
    with _guard:
        one_at_a_time = _being_observed.setdefault(
            (run.cell, run.script.content_hash), threading.Lock()
        )
    with one_at_a_time:
        if pool.options.fresh and run.keep:
            pool.forget(run, unless=lambda earlier: _verdict(run, earlier) is Verdict.REPRODUCED)
        seen = [
            one
            for one in pool.kept(run)
            if symptoms.can_be_judged(one.observation, run.script.header)
        ]
        while needed := _runs_needed(run, seen, repeat) or [run] * (at_least - len(seen)):
            for future in [pool.submit(one) for one in needed[: pool.jobs]]:
                outcome = future.result()
                if isinstance(outcome, Obstacle):
                    return outcome
                seen.append(outcome)
        return seen


def counted_runs(
    run: Run, seen: Sequence[Observed], *, forks_count: bool = False
) -> list[Observed]:
    """The runs that a verdict rests on.

    A time-out does not count where the fork or a busy machine explains it. Forked runs share a hash seed, so where
    all runs agree, the forked ones count as one.
    """
    counted = [one for one in seen if not _is_explained_time_out(run, one, seen)]
    if forks_count or len({_verdict(run, one.observation) for one in counted}) > 1:
        return counted
    return counted[:1] + [one for one in counted[1:] if one.observation.process == "fresh"]


def _runs_needed(run: Run, seen: Sequence[Observed], repeat: int) -> list[Run]:
    if any(one.observation.fault for one in seen):
        return []
    timed_out = [one for one in seen if one.observation.timed_out]
    if timed_out and _is_about_a_hang(run.script.header):
        if not any(one.alone for one in seen):
            return [replace(run, alone=True)]
        run = replace(run, alone=run.alone or _is_merely_slow(run, seen))
    missing = repeat - len(counted_runs(run, seen))
    if timed_out or len(seen) >= repeat:
        return [replace(run, fork=False)] * missing
    return [run] * (repeat - len(seen))


def _is_explained_time_out(run: Run, one: Observed, seen: Sequence[Observed]) -> bool:
    if not one.observation.timed_out or one.alone:
        return False
    return one.observation.process == "forked" or _is_merely_slow(run, seen)


def _is_merely_slow(run: Run, seen: Sequence[Observed]) -> bool:
    """Whether the script ends when it runs alone, but so late that a busy machine could push it past the time-out."""
    alone = [one.observation for one in seen if one.alone]
    return bool(alone) and all(
        not one.timed_out and one.seconds * SLOWDOWN_WHEN_BUSY > run.timeout for one in alone
    )


def note_on_time_outs(seen: Sequence[Observed]) -> str:
    timed_out = [one.observation for one in seen if one.observation.timed_out]
    if not timed_out:
        return ""
    cause = "forking" if timed_out[0].process == "forked" else "a busy machine"
    return f" Another run timed out, and is not counted, since {cause} could be the cause."


def _verdict(run: Run, observation: Observation) -> Verdict:
    return judge_one(run.script, run.cell.mode, observation).verdict


def _is_about_a_hang(header: Header) -> bool:
    return any(symptom and symptom.hangs for symptom in (header.symptom, header.correct))


def measure(pool: Pool, run: Run, symptom: Symptom) -> Measured | Obstacle:
    if symptom.reference is None:
        return _memory(pool, run)
    try:
        reference = replace(run, cell=pool.planner.reference(run.cell, symptom.reference))
    except InputError as error:
        return Obstacle(Verdict.ERROR, f"there is no reference: {error}", cause=Cause.NO_REFERENCE)
    name = symptom.reference if symptom.reference in (*Mode, *Target) else reference.cell.tensorflow
    return (
        _values(pool, run, reference, name)
        if symptom.differs
        else _time(pool, run, reference, name)
    )


def inspected(pool: Pool, run: Run, values: Printed) -> Printed:
    """`values`, with what further runs show of them. They stay as they are if the script cannot be run again."""
    fresh = _again(pool, run, "repeat", fork=False)
    watched = _again(pool, run, "operations") if fresh else []
    if not watched:
        return values
    record = records.with_repeats(values, fresh, watched[0])
    has_sets = _has_sets(run.script)
    by_chance = (record.unseeded or has_sets) and not all(one.varying for one in record.prints)
    if by_chance or any(one.at_fixed_clock for one in record.prints):
        more = _again(
            pool, run, "repeat", _REPEATS_AGAINST_CHANCE if by_chance else 1, fork=not has_sets
        )
        if not more:
            return values
        record = records.with_repeats(values, [*fresh, *more], watched[0])
    if record.eager_draws or record.draws_in_graph:
        # A run that fails on other draws depends on them throughout.
        record = records.with_other_draws(
            record, next(iter(_again(pool, run, "other-draws")), Printed())
        )
    if record.draws_in_graph and not all(one.varying for one in record.prints):
        for read in _again(pool, run, "graph-draws"):
            record = records.with_graph_draws(record, read)
    if run.cell.target is Target.CUDA:
        for exact in _again(pool, run, "no-tf32"):
            record = records.with_tf32_off(record, exact)
    return record


def was_inspected(pool: Pool, run: Run) -> bool:
    return bool(pool.kept(_inspecting(run, "operations")))


def _inspecting(run: Run, kind: Inspection) -> Run:
    recording = replace(run.recording, inspection=kind, kept_files="")
    return replace(run, recording=recording, timeout=run.timeout * _INSPECTION_SLOWDOWN)


def _again(
    pool: Pool, run: Run, kind: Inspection, count: int = 1, *, fork: bool = True
) -> list[Printed]:
    """Empty unless every run reaches its end. Runs that must be fresh are kept apart from those that need not be."""
    again = _inspecting(run, kind)
    if kind == "repeat":
        again = replace(
            again, fork=run.fork and fork, series=f"{run.series} {count} repeats, forked: {fork}"
        )
    seen = observe(pool, again, 1, at_least=count)
    if isinstance(seen, Obstacle) or not all(one.observation.ran_to_end for one in seen):
        return []
    return [records.printed_in(one.observation, run.script) for one in seen]


def _has_sets(script: Script) -> bool:
    """Their order follows the hash seed, which all the children of one zygote share."""
    tree = parse_python(script.source)
    nodes = ast.walk(tree) if tree else ()
    return any(
        isinstance(node, ast.Set | ast.SetComp) or getattr(node, "id", "") in _HASHERS
        for node in nodes
    )


def _values(pool: Pool, run: Run, reference: Run, name: str) -> Measured | Obstacle:
    seen = observe(pool, run, 1)
    if isinstance(seen, Obstacle):
        return seen
    if failure := _failure(run, seen):
        return failure, seen
    values, tolerance = (
        records.printed_in(seen[-1].observation, run.script),
        run.script.header.tolerance,
    )
    theirs = observe(pool, reference, 1)
    if finding := _no_reference(run, reference, theirs, name):
        # The other side may yet run on another machine, from where this one cannot be run again.
        if isinstance(theirs, Obstacle) or name in list(Target):
            values = inspected(pool, run, values)
        return replace(_judgement(run, seen, finding), values=values), seen
    assert not isinstance(theirs, Obstacle)
    wanted = records.printed_in(theirs[-1].observation, run.script)
    if not compare(values, wanted, tolerance).agrees:
        values, wanted = inspected(pool, run, values), inspected(pool, reference, wanted)
    return replace(
        _judgement(run, seen, judge_values(values, wanted, name, tolerance)), values=values
    ), seen


def _memory(pool: Pool, run: Run) -> Measured | Obstacle:
    run = replace(
        run,
        recording=Recording(passes=resources.PASSES),
        timeout=run.timeout * resources.PASSES,
        alone=True,
    )
    seen = observe(pool, run, 1)
    if isinstance(seen, Obstacle):
        return seen
    if failure := _failure(run, seen):
        return failure, seen
    finding = resources.judge_memory(seen[0].observation.passes)
    if finding.cause is Cause.SYMPTOM_SEEN:
        seen = observe(pool, run, 1, at_least=2)
        if isinstance(seen, Obstacle):
            return seen
        if (
            _failure(run, seen)
            or resources.judge_memory(seen[-1].observation.passes).cause is not finding.cause
        ):
            reason = f"Cannot tell: its memory {finding.measurement.figure} in one run of two."
            finding = Assessment(Cause.CANNOT_TELL, reason, finding.measurement)
    return _judgement(run, seen, finding), seen


def _time(pool: Pool, run: Run, reference: Run, name: str) -> Measured | Obstacle:
    series = f"{run.cell} against {reference.cell}"
    run, reference = (
        replace(one, recording=Recording(passes=1), alone=True, series=f"{series}, {side}")
        for side, one in enumerate((run, reference))
    )
    earlier = [pool.kept(run), pool.kept(reference)]
    dates = [datetime.fromisoformat(one.finished_at) for side in earlier for one in side]
    is_whole = len(earlier[0]) == len(earlier[1]) and len(earlier[0]) in (
        _ROUNDS,
        _ROUNDS_TO_CONFIRM,
    )
    if (
        dates
        and run.cell != reference.cell
        and not (is_whole and max(dates) - min(dates) < _ONE_SITTING)
    ):
        for one in (run, reference):
            pool.forget(one, unless=lambda _: False)
    for rounds in range(1, _ROUNDS_TO_CONFIRM + 1):
        seen = observe(pool, run, 1, at_least=rounds)
        if isinstance(seen, Obstacle):
            return seen
        if failure := _failure(run, seen):
            return failure, seen
        theirs = (
            seen if run.cell == reference.cell else observe(pool, reference, 1, at_least=rounds)
        )
        if finding := _no_reference(run, reference, theirs, name):
            itself = (
                Measurement(reference=name, ratio=1.0)
                if run.cell == reference.cell
                else Measurement()
            )
            return _judgement(run, seen, replace(finding, measurement=itself)), seen
        assert not isinstance(theirs, Obstacle)
        ours_timed, theirs_timed = (
            [one.observation.passes[0] for one in side] for side in (seen, theirs)
        )
        finding = resources.judge_time(ours_timed, theirs_timed, name)
        measured = _judgement(run, seen, finding), seen
        if rounds == _ROUNDS and finding.cause is Cause.CORRECT:
            break
    return measured


def _no_reference(
    run: Run, reference: Run, theirs: Sequence[Observed] | Obstacle, name: str
) -> Assessment | None:
    if run.cell == reference.cell:
        return Assessment(Cause.IS_REFERENCE, "This is the reference cell.")
    failure = theirs if isinstance(theirs, Obstacle) else _failure(reference, theirs)
    if failure is None:
        return None
    reason = f"Cannot tell: the reference, {name}, gives no answer ({failure.reason.rstrip('.')})."
    return Assessment(Cause.NO_REFERENCE, reason)


def _failure(run: Run, seen: Sequence[Observed]) -> Judgement | None:
    """What to say of runs that cannot be measured."""
    for observation in (one.observation for one in seen):
        judgement = replace(judge_one(run.script, run.cell.mode, observation), runs=len(seen))
        if judgement.verdict is not Verdict.NOT_REPRODUCED:
            return judgement
        if len(observation.passes) < run.recording.passes:
            return _judgement(
                run, seen, Assessment(Cause.CANNOT_TELL, "Cannot tell: it ends its own process.")
            )
    return None


def _judgement(run: Run, seen: Sequence[Observed], finding: Assessment) -> Judgement:
    return replace(
        judge_one(run.script, run.cell.mode, seen[0].observation),
        verdict=finding.verdict,
        cause=finding.cause,
        reason=finding.reason,
        measurement=finding.measurement,
        runs=len(seen),
        runs_reproduced=len(seen) if finding.verdict is Verdict.REPRODUCED else 0,
    )
