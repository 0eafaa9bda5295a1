"""Keeps a harness warm between runs (`WarmSession`), and lends each GPU to one at a time."""

import contextlib
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from runner.backends.gpus import Gpu
from runner.backends.protocol import Limits
from runner.backends.session import Job, Session
from runner.domain.axes import Target
from runner.domain.observation import Observation
from runner.domain.result import Device
from runner.pool.environments import Environments, Setup
from runner.pool.probing import COMPILING_SECONDS, DeviceFacts, as_probed, compiles_kernels
from runner.system import leases
from runner.system.cache import Cache
from runner.system.cancel import Cancellation

_BUSY_SHARE = 0.25
"""The share of a core above which a run was at work. Compiling is, and a deadlock is not."""


class WarmSession:
    """Serves the runs of one lock, target and set of variables, in any mode, one at a time.

    It holds its environment, and its GPU if it has one, until it is closed.
    """

    def __init__(
        self,
        environments: Environments,
        setup: Setup,
        limits: Limits,
        cache: Cache,
        cancellation: Cancellation,
        while_waiting: Callable[[], None],
    ) -> None:
        self._processor = setup.placement.backend.host.processor
        with contextlib.ExitStack() as held:
            environment = held.enter_context(environments.provide(setup))
            gpu = self.gpu = held.enter_context(
                free_gpu(cache, setup.cell.target, setup.placement.gpus, while_waiting)
            )
            self.harness = Session(
                lambda: environment.start(limits, gpu), limits, cache, cancellation
            )
            held.callback(self.harness.close)
            self._held = held.pop_all()
        self._compiled: set[object] = set()
        """The scripts for which the driver has had its time to compile kernels."""
        self.probes: dict[str, Observation] = {}
        """What each probe showed in this session, by its name."""

    def run(self, job: Job, facts: DeviceFacts | None) -> Observation:
        """Runs a job, and runs it again if the card may have spent the time compiling kernels.

        That time is no verdict, neither as a time-out nor as a measurement. The driver keeps the
        kernels, so the run after them is the one that counts.
        """
        observation = self.harness.run(job)
        was_busy = observation.cpu_seconds > observation.seconds * _BUSY_SHARE
        timed_out_at_work = observation.timed_out and was_busy
        is_timed = bool(job.recording.passes)
        script = job.files, job.mode, job.args
        may_have_compiled = compiles_kernels(facts) and script not in self._compiled
        if not (may_have_compiled and (timed_out_at_work or is_timed)):
            return observation
        self._compiled.add(script)
        if timed_out_at_work:
            patient = self.harness.run(replace(job, timeout=job.timeout + COMPILING_SECONDS))
            if patient.timed_out:
                return observation
        return self.harness.run(job)

    def device(self, facts: DeviceFacts | None) -> Device:
        """Describes the hardware that this session's runs use, as the device probe found it."""
        gpu = self.gpu and as_probed(self.gpu, facts)
        if gpu:
            return Device(gpu.name, gpu.capability and "{}.{}".format(*gpu.capability), gpu.driver)
        if facts and facts.name:
            return Device(f"{self._processor}, {facts.name}")
        return Device(self._processor)

    def close(self) -> None:
        self._held.close()


@contextlib.contextmanager
def free_gpu(
    cache: Cache, target: Target, gpus: Sequence[Gpu], while_waiting: Callable[[], None]
) -> Iterator[Gpu | None]:
    """Waits for a GPU that no session uses, in any command that shares the cache, and holds it."""
    if target is Target.CPU:
        yield None
        return
    # A Mac lists no cards. Its one GPU is leased under the name of the target.
    candidates: Sequence[Gpu | None] = [*gpus] or [None]
    while True:
        for gpu in candidates:
            with leases.try_lock(cache.lease(f"gpu-{gpu.id if gpu else target}")) as is_free:
                if is_free:
                    yield gpu
                    return
        while_waiting()
