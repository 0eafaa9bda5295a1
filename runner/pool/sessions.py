"""A harness that stays warm between runs, and which scripts may start as children of its import of TensorFlow."""

import ast
import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import takewhile

from msgspec.structs import replace

from runner.backends.gpus import Gpu
from runner.backends.protocol import Limits
from runner.backends.session import Job, Session
from runner.domain.axes import Cell, Target
from runner.domain.case import OUR_FOLDER, Script
from runner.domain.observation import Observation
from runner.domain.result import Device
from runner.pool.environments import Environments, Setup
from runner.pool.probing import COMPILING_SECONDS, DeviceFacts, as_probed, compiles_kernels
from runner.system import leases
from runner.system.cache import Cache
from runner.system.cancel import Cancellation
from runner.system.syntax import parse_python

_BUSY_SHARE = 0.25
"""Compiling keeps a core busy, and a deadlock does not."""
# TensorFlow imports NumPy itself.
_HARMLESS = sys.stdlib_module_names | {"numpy"}
_BUILT_ON_TENSORFLOW = ("tensorflow_probability", "keras", "tf_keras", "tensorflow.keras")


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
            gpu = self.gpu = held.enter_context(
                free_gpu(cache, setup.cell.target, setup.placement.gpus, while_waiting)
            )
            self.harness = Session(
                lambda: environment.start(limits, gpu), limits, cache, cancellation
            )
            held.callback(self.harness.close)
            self._held = held.pop_all()
        self._compiled: set[object] = set()
        self.probes: dict[str, Observation] = {}
        """What each probe showed in this session, by its name."""

    def run(self, job: Job, facts: DeviceFacts | None) -> Observation:
        """The time that a card spends compiling kernels is no verdict.

        A run that may have timed out, or been timed, while it compiled is given the time to finish that. The driver
        keeps the kernels, so the run after it is the one that counts.
        """
        observation = self.harness.run(job)
        was_busy = (
            observation.timed_out and observation.cpu_seconds > observation.seconds * _BUSY_SHARE
        )
        script = job.files, job.mode, job.args
        if (
            not (was_busy or job.recording.passes)
            or not compiles_kernels(facts)
            or script in self._compiled
        ):
            return observation
        self._compiled.add(script)
        if (
            was_busy
            and self.harness.run(replace(job, timeout=job.timeout + COMPILING_SECONDS)).timed_out
        ):
            return observation
        return self.harness.run(job)

    def device(self, facts: DeviceFacts | None) -> Device:
        gpu = self.gpu and as_probed(self.gpu, facts)
        if gpu:
            return Device(gpu.name, gpu.capability and "{}.{}".format(*gpu.capability), gpu.driver)
        names = [facts.name] if facts and facts.name else []
        return Device(", ".join([self._processor, *names]))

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


def may_fork(script: Script, cell: Cell) -> bool:
    """GPU runtimes and macOS do not survive a fork. A case's variables, or its own modules, must precede the import."""
    theirs = (
        name
        for name, _ in script.files
        if name != script.file_name and not name.startswith(f"{OUR_FOLDER}/")
    )
    has_modules = bool(script.import_path) or any(name.endswith(".py") for name in theirs)
    is_forkable = (
        cell.target is Target.CPU
        and cell.platform.is_linux
        and not script.header.env
        and not has_modules
    )
    return is_forkable and bool(_first_imports(script.source))


def preloadable(script: Script) -> tuple[str, ...]:
    """The slow imports beside TensorFlow's that the script makes before it does anything else, in its order."""
    return tuple(module for module in _first_imports(script.source) if module != "tensorflow")


@lru_cache(maxsize=1024)
def _first_imports(source: bytes) -> tuple[str, ...]:
    """Whatever a script does before these imports (a variable, a patch, another library) would come too late."""
    tree = parse_python(source)
    modules: list[str] = []
    for statement in tree.body if tree else ():
        match statement:
            case ast.Import(names):
                modules += [alias.name for alias in names]
            case ast.ImportFrom(str(module), _, 0):
                modules.append(module)
            case ast.Expr(ast.Constant()):
                pass
            case _:
                break
    known = takewhile(lambda library: library is not None, map(_library, modules))
    return tuple(dict.fromkeys(library for library in known if library))


def _library(module: str) -> str | None:
    """Empty for a module that may come before TensorFlow, and None for one that may not."""
    if module.partition(".")[0] in _HARMLESS:
        return ""
    return next(
        (
            name
            for name in (*_BUILT_ON_TENSORFLOW, "tensorflow")
            if f"{module}.".startswith(f"{name}.")
        ),
        None,
    )
