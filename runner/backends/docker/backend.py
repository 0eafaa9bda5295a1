"""The Docker back end."""

import contextlib
import re
from collections.abc import Iterator

import docker
import msgspec

from runner.backends.docker import client, context
from runner.backends.docker.base_image import EXPORT_REPOSITORY, EXPORT_TAG, base_hash, build_base
from runner.backends.docker.building import build_image
from runner.backends.docker.container import ContainerChannel
from runner.backends.docker.images import Images, item_name
from runner.backends.gpus import Gpu
from runner.backends.protocol import Host, Limits
from runner.environments.budget import in_use
from runner.environments.tasks import Task
from runner.model.axes import BackendName, Cell
from runner.model.environment import Lock, Recipe
from runner.model.errors import MachineError
from runner.model.plan import Settings
from runner.system import host, leases
from runner.system.cache import Cache
from runner.system.files import digest


class DockerBackend:
    name = BackendName.DOCKER

    def __init__(self, cache: Cache, settings: Settings) -> None:
        """Raises MachineError where no engine answers."""
        self._api = client.connect()
        self._cache = cache
        self._settings = settings
        with client.engine_errors("describing itself"):
            info = self._api.info()
        if info["OSType"] != "linux":
            raise MachineError("the Docker engine runs Windows containers", hint="Switch it to Linux containers.")
        self.images = Images(self._api, cache)
        self.version: str = info["ServerVersion"]
        self.runtimes = list(info.get("Runtimes") or ())
        self.is_local = client.is_local(self._api)
        processor = host.processor() if self.is_local else info["Architecture"]
        identity = digest(info["Name"], info["KernelVersion"], info["NCPU"], processor, settings.docker_base)
        platform = host.platform_named("linux", info["Architecture"])
        self.host = Host(platform, identity, processor, info["NCPU"], info["MemTotal"])

    def disk_needed(self, recipe: Recipe) -> int:
        return 2 * recipe.installed_bytes  # A layer exists twice while it is committed.

    def is_built(self, lock: Lock) -> bool:
        return item_name(_group(lock)) in {item.name for item in self.images.inventory()}

    @contextlib.contextmanager
    def provide(self, task: Task, lock: Lock, cell: Cell) -> Iterator["DockerEnvironment"]:
        with self.base(task) as base, in_use(task, item_name(_group(lock))):
            tag = self._image(task, lock, base)
            labels = {client.LABEL: "1", client.CACHE_LABEL: self._cache.id, client.OWNER_LABEL: task.owner}
            yield DockerEnvironment(self._api, tag, labels, context.target_variables(cell.target, lock))

    @contextlib.contextmanager
    def base(self, task: Task) -> Iterator[str]:
        parent = self._settings.docker_base
        tag = self.images.tag("base", base_hash(self.host.platform, parent))
        with in_use(task, item_name("base")):
            with leases.lock(self._cache.lease("image-base.build"), task.cancellation):
                if not self.images.has(tag):
                    build_base(task, self.host.platform, parent, tag, self._settings.docker_network)
                if parent is None and not self.images.has(EXPORT_TAG):
                    with client.engine_errors("tagging an image"):
                        self._api.tag(tag, EXPORT_REPOSITORY)
            yield tag

    def _image(self, task: Task, lock: Lock, base: str) -> str:
        files = context.environment_files(self.host.platform, lock, self._cache)
        contents = {name: content for name, content in files.items() if isinstance(content, bytes)}
        tag = self.images.tag(_group(lock), digest(base.partition(":")[2], contents)[:8])
        with leases.lock(self._cache.lease(f"{item_name(_group(lock))}.build"), task.cancellation):
            if not self.images.has(tag):
                build_image(task, files, tag, {"BASE": base}, self._settings.docker_network)
        return tag


def _group(lock: Lock) -> str:
    return re.sub(r"[^\w.-]", "_", lock.label)


class DockerEnvironment(msgspec.Struct):
    api: docker.APIClient
    tag: str
    labels: dict[str, str]
    variables: dict[str, str]

    def start(self, limits: Limits, gpu: Gpu | None) -> ContainerChannel:
        return ContainerChannel(self.api, self.tag, self.labels, self.variables, limits, gpu)
