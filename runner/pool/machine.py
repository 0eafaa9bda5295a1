"""Which back end runs a cell here, or why none can."""

import os
import threading
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from runner.backends.gpus import Gpu, GpuSearch, unsuited_because
from runner.backends.native import NativeBackend
from runner.backends.protocol import Backend
from runner.domain.axes import BackendName, Platform, Target
from runner.domain.errors import MachineError
from runner.domain.result import Cause, Verdict
from runner.domain.run import Obstacle, PlannedCell, Settings
from runner.environments.budget import Item
from runner.system.cache import Cache
from runner.system.host import host_platform

BEST_FIRST = (BackendName.DOCKER, BackendName.NATIVE)


class Placement(Struct, frozen=True):
    backend: Backend
    gpus: tuple[Gpu, ...] = ()
    """Those that are within the catalog's limits for the release, or else all."""
    obstacle: Obstacle | None = None
    is_doubtful: bool = False
    """No card is within those limits. The probe decides all the same."""
    why_not_the_best: str = ""
    """Why a back end that isolates better could not be used."""


class Machine:
    """This machine's back ends. Each command has one. It opens a back end only when that is first needed."""

    def __init__(self, cache: Cache, choice: BackendName | None, settings: Settings) -> None:
        self.cache = cache
        self._choices = (choice,) if choice else BEST_FIRST
        self._settings = settings
        self._opened: dict[BackendName, Backend | MachineError] = {}
        self._guard = threading.Lock()
        self._gpus: dict[BackendName, GpuSearch] = {}

    def backend(self, name: BackendName) -> Backend | MachineError:
        with self._guard:
            if name not in self._opened:
                try:
                    self._opened[name] = open_backend(name, self.cache, self._settings)
                except MachineError as error:
                    self._opened[name] = error
            return self._opened[name]

    def working(self) -> list[Backend]:
        """Every back end that works here, chosen or not."""
        return [one for one in map(self.backend, BEST_FIRST) if not isinstance(one, MachineError)]

    def check(self) -> None:
        """Raises MachineError if the back end that was asked for does not work."""
        next(self._usable())

    def platform_of(self, target: Target) -> Platform:
        if target is Target.METAL:
            return Platform.MACOS_ARM64 if host_platform().is_linux else host_platform()
        return (
            Platform.LINUX_X86_64
            if target is Target.CUDA
            else next(self._usable())[0].host.platform
        )

    def other_platform(self, target: Target) -> Platform | None:
        """A Mac's own platform, where its CPU cells go to Docker's Linux. Some releases have wheels only for that."""
        if target is not Target.CPU or BackendName.NATIVE not in self._choices:
            return None
        native = self.backend(BackendName.NATIVE)
        if isinstance(native, MachineError) or native.host.platform.is_linux:
            return None
        return native.host.platform if native.host.platform != self.platform_of(target) else None

    def place(self, planned: PlannedCell) -> Placement:
        placement = self.place_target(planned.cell.target, planned.cell.platform)
        if planned.unsupported or planned.recipe is None:
            obstacle = Obstacle(Verdict.UNSUPPORTED, planned.unsupported, cause=Cause.NO_BUILD)
            return Placement(placement.backend, obstacle=obstacle)
        suited = tuple(gpu for gpu in placement.gpus if not unsuited_because(gpu, planned.recipe))
        return replace(
            placement,
            gpus=suited or placement.gpus,
            is_doubtful=bool(placement.gpus) and not suited,
        )

    def refuses_strangers(self, placement: Placement) -> Obstacle | None:
        """A stranger's code runs natively only where the user has asked for that back end by name."""
        if placement.backend.name is not BackendName.NATIVE or self._choices == (
            BackendName.NATIVE,
        ):
            return None
        remedy = "If you have read it and trust it, add --backend native."
        reason = f"it was taken from a report, so it runs only in Docker, and {placement.why_not_the_best}. {remedy}"
        return Obstacle(Verdict.ERROR, reason, remedy, cause=Cause.MACHINE_ERROR)

    def place_target(self, target: Target, platform: Platform) -> Placement:
        """On the first back end that can run it. If none can, the best one says why."""
        refusals: list[Placement] = []
        for backend, passed_over in self._usable():
            placement = self._place_on(backend, target, platform)
            if placement.obstacle is None:
                earlier = refusals[0].obstacle if refusals else None
                return replace(
                    placement, why_not_the_best=earlier.reason if earlier else passed_over
                )
            refusals.append(placement)
        return refusals[0]

    def inventory(self) -> list[Item]:
        return [item for backend in reversed(self.working()) for item in backend.inventory()]

    def _usable(self) -> Iterator[tuple[Backend, str]]:
        """The chosen back ends that work, each with why the one before it does not."""
        failure = None
        for opened in map(self.backend, self._choices):
            if isinstance(opened, MachineError):
                # A user who has chosen an engine counts on its isolation.
                if way_out := _how_to_unchoose_the_engine():
                    hint = f"Start it, {way_out}, or add --backend native."
                    raise MachineError(opened.message, hint=hint)
                failure = opened
            else:
                yield opened, failure.message if failure else ""
        if failure and len(self._choices) == 1:
            raise failure

    def _place_on(self, backend: Backend, target: Target, platform: Platform) -> Placement:
        here = backend.host.platform
        if platform != here and platform == host_platform():
            return _not_run(
                backend,
                f"{backend.name.title()} cannot run {platform} cells",
                "Use --backend native.",
            )
        if platform != here:
            reason = f"it needs a {platform} machine, and this is {here}"
            return _not_run(backend, reason, "Run it on one, and merge the results.")
        if target is not Target.CUDA:
            return Placement(backend)
        search = self._gpus[backend.name] = self._gpus.get(backend.name) or backend.find_gpus()
        return (
            Placement(backend, search.gpus)
            if search.gpus
            else _not_run(backend, search.missing, search.remedy)
        )


def _how_to_unchoose_the_engine() -> str:
    """Says how to undo the user's choice of a Docker engine. Returns "" if they have made none."""
    from runner.backends.docker.client import selected_context  # docker-py is slow to import.

    if os.environ.get("DOCKER_HOST"):
        return "unset DOCKER_HOST"
    if not selected_context():
        return ""
    return "unset DOCKER_CONTEXT" if os.environ.get("DOCKER_CONTEXT") else "select another context"


def _not_run(backend: Backend, reason: str, remedy: str) -> Placement:
    return Placement(
        backend, obstacle=Obstacle(Verdict.NOT_RUN, reason, remedy, cause=Cause.NO_HARDWARE)
    )


def open_backend(name: BackendName, cache: Cache, settings: Settings) -> Backend:
    """Raises MachineError where it does not work on this machine."""
    if name is BackendName.NATIVE:
        return NativeBackend(cache)
    from runner.backends.docker.backend import DockerBackend  # docker-py is slow to import.

    return DockerBackend(cache, settings)
