"""A harness that stays warm between runs, with the environment and the GPU that it holds."""

import contextlib
from collections.abc import Callable, Iterator, Sequence

from runner.backends.gpus import Gpu
from runner.backends.protocol import Limits
from runner.backends.session import Session
from runner.model.axes import Target
from runner.model.observation import Observation
from runner.model.result import Device
from runner.pool.environments import Environments, Setup
from runner.pool.probing import DeviceFacts
from runner.system import leases
from runner.system.cache import Cache
from runner.system.cancel import Cancellation


class WarmSession:
    """Serves the runs that have one lock, target and set of variables, in any mode, one at a time."""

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
            gpu = self._gpu = held.enter_context(
                free_gpu(cache, setup.cell.target, setup.placement.gpus, while_waiting)
            )
            self.harness = Session(lambda: environment.start(limits, gpu), limits, cache, cancellation)
            held.callback(self.harness.close)
            self._held = held.pop_all()
        self.probes: dict[str, Observation] = {}
        """What each probe showed in this session, by its name."""

    def device(self, facts: DeviceFacts | None) -> Device:
        gpu = self._gpu
        if gpu and gpu.driver:
            return Device(gpu.name, gpu.capability and "{}.{}".format(*gpu.capability), gpu.driver)
        names = [facts.name] if facts and facts.name else []
        return Device(", ".join(names if gpu else [self._processor, *names]) or "GPU")

    def close(self) -> None:
        self._held.close()


@contextlib.contextmanager
def free_gpu(
    cache: Cache, target: Target, gpus: Sequence[Gpu], while_waiting: Callable[[], None]
) -> Iterator[Gpu | None]:
    """One session at a time on a GPU, also among the commands that share a cache."""
    if target is Target.CPU:
        yield None
        return
    candidates: Sequence[Gpu | None] = [*gpus] or [None]
    while True:
        for gpu in candidates:
            with leases.try_lock(cache.lease(f"gpu-{gpu.id if gpu else target}")) as is_free:
                if is_free:
                    yield gpu
                    return
        while_waiting()
