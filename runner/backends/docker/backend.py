"""The Docker back end."""

import contextlib
import re
from collections.abc import Iterator
from functools import cached_property

from runner.backends.docker import client, context
from runner.backends.docker.base_image import EXPORT_REPOSITORY, base_hash, build_base
from runner.backends.docker.building import build_image, pull_image
from runner.backends.docker.container import DockerEnvironment
from runner.backends.docker.engine import Engine
from runner.backends.docker.images import BASE_GROUP, Images, item_name
from runner.backends.gpus import GpuSearch
from runner.backends.protocol import Host
from runner.environments.budget import Item, in_use
from runner.environments.provisioner import Provisioner
from runner.model.axes import BackendName, Cell, Target
from runner.model.environment import Lock, Recipe
from runner.model.errors import MachineError
from runner.model.plan import Settings
from runner.system import host, leases
from runner.system.cache import Cache
from runner.system.files import digest


class DockerBackend:
    """Builds one image for each lock on a Docker or Podman engine, local or remote, and runs sessions in containers."""

    name = BackendName.DOCKER
    announcement = "Running in Docker."

    def __init__(self, cache: Cache, settings: Settings) -> None:
        """Raises MachineError where no engine answers."""
        self._api = client.connect()
        self._cache = cache
        self._settings = settings
        with client.engine_errors("describing itself"):
            info = self._api.info()
            self._engine = Engine(info, self._api.version(), client.is_local(self._api))
        if info["OSType"] != "linux":
            raise MachineError("the Docker engine runs Windows containers", hint="Switch it to Linux containers.")
        self.images = Images(self._api, cache)
        processor = host.processor() if self._engine.is_local else info["Architecture"]
        identity = digest(info["Name"], info["KernelVersion"], info["NCPU"], processor, settings.docker_base)
        platform = host.platform_named("linux", info["Architecture"])
        self.host = Host(platform, identity, processor, info["NCPU"], info["MemTotal"])
        self.description = f"{self._engine}, {platform}"

    def find_gpus(self) -> GpuSearch:
        return self._engine.find_gpus()

    def disk_needed(self, recipe: Recipe) -> int:
        return int(self._engine.disk_per_layer_byte * recipe.installed_bytes)

    def is_built(self, lock: Lock) -> bool:
        return self.images.has(self._tag(lock))

    @contextlib.contextmanager
    def provide(self, provisioner: Provisioner, lock: Lock, cell: Cell) -> Iterator[DockerEnvironment]:
        group, tag = _group(lock), self._tag(lock)
        with self.base(provisioner), in_use(provisioner, item_name(group)):
            with leases.lock(self._cache.lease(f"{item_name(group)}.build"), provisioner.cancellation):
                if not self.images.has(tag):
                    files = context.environment_files(self.host.platform, lock, self._cache)
                    build_image(provisioner, files, tag, {"BASE": self._base_tag}, self._settings.docker_network)
            yield DockerEnvironment(
                self._api,
                tag,
                labels={client.LABEL: "1", client.CACHE_LABEL: self._cache.id, client.OWNER_LABEL: provisioner.owner},
                variables=context.target_variables(cell.target, lock),
                jit_cache=self.images.jit_cache(group) if cell.target is Target.CUDA else None,
            )

    def prepare_export(self, provisioner: Provisioner) -> None:
        with self.base(provisioner):
            pass

    def inventory(self) -> list[Item]:
        return self.images.inventory()

    def remove_orphans(self) -> None:
        self.images.remove_orphans()

    def remove_unfinished(self) -> None:
        self.images.remove_unfinished()

    @contextlib.contextmanager
    def base(self, provisioner: Provisioner) -> Iterator[None]:
        parent = self._settings.docker_base
        with in_use(provisioner, item_name(BASE_GROUP)):
            with leases.lock(self._cache.lease("image-base.build"), provisioner.cancellation):
                if not self.images.has(self._base_tag):
                    if parent and not self.images.has(parent):
                        pull_image(provisioner, self._api, parent)
                    build_base(provisioner, self.host.platform, parent, self._base_tag, self._settings.docker_network)
                if parent is None:
                    with client.engine_errors("tagging an image"):
                        self._api.tag(self._base_tag, EXPORT_REPOSITORY)
            yield

    @cached_property
    def _base_tag(self) -> str:
        return self.images.tag(BASE_GROUP, base_hash(self.host.platform, self._settings.docker_base))

    def _tag(self, lock: Lock) -> str:
        files = context.environment_files(self.host.platform, lock, self._cache)
        contents = {name: content for name, content in files.items() if isinstance(content, bytes)}
        return self.images.tag(_group(lock), digest(self._base_tag.partition(":")[2], contents)[:8])


def _group(lock: Lock) -> str:
    return re.sub(r"[^\w.-]", "_", lock.label)
