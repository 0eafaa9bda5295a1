"""Which back end runs a cell here, or why none can."""

from functools import cached_property
from typing import TYPE_CHECKING

from msgspec import Struct

from runner.backends.gpus import Gpu, GpuSearch, find_gpus
from runner.backends.native import NativeBackend
from runner.backends.protocol import Backend
from runner.environments import prefixes, wheels
from runner.environments.budget import Item
from runner.model.axes import BackendName, Platform, Target
from runner.model.errors import MachineError
from runner.model.plan import PlannedCell, Settings
from runner.model.result import Verdict
from runner.model.run import Obstacle as Obstacle
from runner.system.cache import Cache

if TYPE_CHECKING:
    from runner.backends.docker.backend import DockerBackend


class Placement(Struct, frozen=True):
    backend: Backend
    gpus: tuple[Gpu, ...] = ()
    """Those that suit the release."""
    obstacle: Obstacle | None = None
    why_native: str = ""


class Machine:
    def __init__(self, cache: Cache, choice: BackendName | None, settings: Settings) -> None:
        self.cache = cache
        self.native = NativeBackend(cache)
        self._choice = choice
        self._settings = settings

    @cached_property
    def docker(self) -> "DockerBackend | MachineError":
        from runner.backends.docker.backend import DockerBackend

        try:
            return DockerBackend(self.cache, self._settings)
        except MachineError as error:
            return error

    @cached_property
    def gpu_search(self) -> GpuSearch:
        return find_gpus()

    def platform_of(self, target: Target) -> Platform:
        if target is Target.METAL:
            return Platform.MACOS_ARM64 if self.native.host.platform.is_linux else self.native.host.platform
        return Platform.LINUX_X86_64 if target is Target.CUDA else self._preferred.host.platform

    def place(self, planned: PlannedCell) -> Placement:
        placement = self.place_target(planned.cell.target, planned.cell.platform)
        if planned.unsupported or planned.recipe is None:
            return Placement(placement.backend, obstacle=Obstacle(Verdict.UNSUPPORTED, planned.unsupported))
        newest = planned.recipe.max_capability
        suited = tuple(gpu for gpu in placement.gpus if not (newest and gpu.capability and gpu.capability > newest))
        if placement.gpus and newest and not suited:
            card = placement.gpus[0]
            limit = f"TensorFlow {planned.recipe.version} serves cards up to compute capability {newest[0]}.{newest[1]}"
            too_new = Obstacle(Verdict.UNSUPPORTED, f"the {card.name} is too new: {limit}", local=True)
            return Placement(placement.backend, obstacle=too_new)
        return Placement(placement.backend, suited, placement.obstacle, placement.why_native)

    def place_target(self, target: Target, platform: Platform) -> Placement:
        backend = self._preferred
        why_native = self.docker.message if self._choice is None and isinstance(self.docker, MachineError) else ""
        if self._choice is None and platform != backend.host.platform and platform == self.native.host.platform:
            backend, why_native = self.native, f"Docker cannot run {platform} cells"
        if not platform.is_linux and backend.host.platform.is_linux and not self.native.host.platform.is_linux:
            obstacle = Obstacle(Verdict.NOT_RUN, "Docker cannot run macOS cells", "Use --backend native.")
            return Placement(backend, obstacle=obstacle)
        if platform != backend.host.platform:
            reason = f"it needs a {platform} machine, and this is {backend.host.platform}"
            return Placement(
                backend, obstacle=Obstacle(Verdict.NOT_RUN, reason, "Run it on one, and merge the results.")
            )
        return (
            self._place_on_gpu(backend, why_native)
            if target is Target.CUDA
            else Placement(backend, why_native=why_native)
        )

    def inventory(self) -> list[Item]:
        images = [] if isinstance(self.docker, MachineError) else self.docker.images.inventory()
        return prefixes.inventory(self.cache) + wheels.inventory(self.cache) + images

    @cached_property
    def _preferred(self) -> Backend:
        if self._choice is BackendName.NATIVE:
            return self.native
        if not isinstance(self.docker, MachineError):
            return self.docker
        if self._choice is BackendName.DOCKER:
            raise self.docker
        return self.native

    def _place_on_gpu(self, backend: Backend, why_native: str) -> Placement:
        docker = None if backend is self.native or isinstance(self.docker, MachineError) else self.docker
        search = docker.find_gpus() if docker else self.gpu_search
        if search.gpus:
            return Placement(backend, search.gpus, why_native=why_native)
        if docker and self._choice is None and self.gpu_search.gpus:
            return Placement(self.native, self.gpu_search.gpus, why_native=search.missing)
        return Placement(backend, obstacle=Obstacle(Verdict.NOT_RUN, search.missing, search.remedy))
