"""Runs the units of a cell in one session, until each has the observations that a verdict needs."""

import contextlib
from collections.abc import Iterator

from runner.backends.gpus import Gpu
from runner.backends.protocol import Environment
from runner.backends.session import Job, Session
from runner.engine.context import Context
from runner.engine.units import Unit
from runner.model.axes import Target
from runner.model.environment import Lock, Recipe
from runner.model.observation import Observation
from runner.model.result import Device, Result, timestamp
from runner.pool.probing import Prober, device_facts
from runner.store.observations import Record
from runner.system import leases


@contextlib.contextmanager
def executor(
    context: Context, environment: Environment, recipe: Recipe, lock: Lock, first: Unit
) -> Iterator["Executor"]:
    limits = context.limits(first.placement.backend)
    with free_gpu(context, first) as gpu:
        session = Session(lambda: environment.start(limits, gpu), limits, context.cache, context.cancellation)
        with contextlib.closing(session):
            yield Executor(context, session, recipe, lock, gpu)


@contextlib.contextmanager
def free_gpu(context: Context, unit: Unit) -> Iterator[Gpu | None]:
    """One run at a time on a GPU, also among the runs that share a cache."""
    if unit.cell.target is Target.CPU:
        yield None
        return
    while True:
        for gpu in unit.placement.gpus or [None]:
            with leases.try_lock(context.cache.lease(f"gpu-{gpu.id if gpu else unit.cell.target}")) as is_free:
                if is_free:
                    yield gpu
                    return
        context.cancellation.sleep(0.2)


class Executor:
    def __init__(self, context: Context, session: Session, recipe: Recipe, lock: Lock, gpu: Gpu | None) -> None:
        self._context = context
        self._session = session
        self._lock = lock
        self._gpu = gpu
        self._prober = Prober(self._run, recipe, lock, context.observations)

    def settle(self, unit: Unit) -> None:
        with self._context.activity(f"{unit.cell}: {unit.script.case} {unit.script.role}", "running"):
            result = self._context.attempt([unit], lambda: self._result(unit), self._lock)
        if result:
            self._context.recorder.save([result])

    def _result(self, unit: Unit) -> Result:
        context = self._context
        if obstacle := self._prober.obstacle(unit):
            return context.recorder.refused(unit, obstacle, self._lock)
        key = unit.key(self._lock)
        observations = [] if context.options.fresh else unit.usable(context.observations.get(key))
        self._repeat(unit, observations, fork=unit.forks)
        if not unit.is_settled(observations) and not any(one.fault for one in observations):
            observations = observations[:1] + [one for one in observations[1:] if one.process == "fresh"]
            self._repeat(unit, observations, fork=False)
        record = Record(tuple(observations), unit.timeout, self._device(unit), timestamp())
        if not any(one.fault for one in observations):
            context.observations.put(key, record)
        return context.recorder.judged(unit, self._lock, record, reused=False)

    def _repeat(self, unit: Unit, observations: list[Observation], fork: bool) -> None:
        while len(observations) < unit.repeat and not any(one.fault for one in observations):
            observations.append(self._observe(unit, fork))

    def _observe(self, unit: Unit, fork: bool) -> Observation:
        observation = self._run(unit.job(fork=fork))
        if observation.timed_out:
            # A busy machine, or the fork, could look just like a hang.
            subject = f"{unit.cell}: {unit.script.case}"
            with self._context.activity(subject, "confirming a hang", is_slow=True), self._context.gate.alone():
                return self._session.run(unit.job(fork=False))
        return observation

    def _run(self, job: Job) -> Observation:
        with self._context.gate.among_others():
            return self._session.run(job)

    def _device(self, unit: Unit) -> Device:
        gpu = self._gpu
        if gpu and gpu.driver:
            return Device(gpu.name, gpu.capability and "{}.{}".format(*gpu.capability), gpu.driver)
        facts = device_facts(self._prober.device(unit))
        names = [facts.name] if facts and facts.name else []
        return Device(", ".join(names if gpu else [unit.placement.backend.host.processor, *names]) or "GPU")
