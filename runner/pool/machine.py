"""Decides which back end runs a cell on this machine, or why none can.

A `Machine` opens the back ends, and answers with a `Placement`.
"""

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
    """Where a cell runs. If it has an obstacle, the cell cannot run here."""

    backend: Backend
    gpus: tuple[Gpu, ...] = ()
    """The cards that are within the catalog's limits for the release, or else all."""
    obstacle: Obstacle | None = None
    is_doubtful: bool = False
    """No card is within those limits. The probe decides all the same."""
    why_not_the_best: str = ""
    """Why a back end that isolates better could not be used."""


class Machine:
    """Holds one command's back ends, and opens each only when it is first needed."""

    def __init__(self, cache: Cache, choice: BackendName | None, settings: Settings) -> None:
        self.cache = cache
        self._choices = (choice,) if choice else BEST_FIRST
        self._settings = settings
        self._opened: dict[BackendName, Backend | MachineError] = {}
        self._guard = threading.Lock()
        self._gpus: dict[BackendName, GpuSearch] = {}

    def backend(self, name: BackendName) -> Backend | MachineError:
        """Returns a back end, or the reason why it does not work here."""
        with self._guard:
            if name not in self._opened:
                try:
                    self._opened[name] = open_backend(name, self.cache, self._settings)
                except MachineError as error:
                    self._opened[name] = error
            return self._opened[name]

    def working(self) -> list[Backend]:
        """Returns every back end that works here, chosen or not."""
        opened = map(self.backend, BEST_FIRST)
        return [backend for backend in opened if not isinstance(backend, MachineError)]

    def check(self) -> None:
        """Raises MachineError if the back end that was asked for does not work."""
        next(self._usable())

    def platform_of(self, target: Target) -> Platform:
        """Returns the platform of a target's cells, also if this machine cannot run them."""
        if target is Target.METAL:
            return Platform.MACOS_ARM64 if host_platform().is_linux else host_platform()
        if target is Target.CUDA:
            return Platform.LINUX_X86_64
        best, _ = next(self._usable())
        return best.host.platform

    def other_platform(self, target: Target) -> Platform | None:
        """Returns a Mac's own platform if its CPU cells go to Docker's Linux, and otherwise None.

        Some releases have wheels only for the Mac itself.
        """
        if target is not Target.CPU or BackendName.NATIVE not in self._choices:
            return None
        native = self.backend(BackendName.NATIVE)
        if isinstance(native, MachineError) or native.host.platform.is_linux:
            return None
        return native.host.platform if native.host.platform != self.platform_of(target) else None

    def place(self, planned: PlannedCell) -> Placement:
        """Places a cell, on the cards that suit its release if there are any."""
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
        """Returns an obstacle if a stranger's code would run natively without being asked to."""
        is_asked_for = self._choices == (BackendName.NATIVE,)
        if placement.backend.name is not BackendName.NATIVE or is_asked_for:
            return None
        remedy = "If you have read it and trust it, add --backend native."
        reason = (
            "it was taken from a report, so it runs only in Docker, "
            f"and {placement.why_not_the_best}. {remedy}"
        )
        return Obstacle(Verdict.ERROR, reason, remedy, cause=Cause.MACHINE_ERROR)

    def place_target(self, target: Target, platform: Platform) -> Placement:
        """Places a target on the first back end that can run it. If none can, the best says why."""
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
        """Lists what all back ends keep on disk."""
        return [item for backend in reversed(self.working()) for item in backend.inventory()]

    def _usable(self) -> Iterator[tuple[Backend, str]]:
        """Yields the chosen back ends that work, each with why the one before it does not."""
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
                f"{backend.name.title()} cannot run {platform} environments",
                "Use --backend native.",
            )
        if platform != here:
            reason = f"it needs a {platform} machine, and this is {here}"
            return _not_run(backend, reason, "Run it on one, and merge the results.")
        if target is not Target.CUDA:
            return Placement(backend)
        if backend.name not in self._gpus:
            self._gpus[backend.name] = backend.find_gpus()
        search = self._gpus[backend.name]
        if not search.gpus:
            return _not_run(backend, search.missing, search.remedy)
        return Placement(backend, search.gpus)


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
    """Opens a back end. Raises MachineError if it does not work on this machine."""
    if name is BackendName.NATIVE:
        return NativeBackend(cache)
    from runner.backends.docker.backend import DockerBackend  # docker-py is slow to import.

    return DockerBackend(cache, settings)
