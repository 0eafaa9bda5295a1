"""Interpreters, CUDA toolkits and the base image's tools, from conda-forge."""

import sys
from pathlib import Path

import msgspec
from msgspec import Struct

from runner.domain.axes import Platform
from runner.domain.environment import CondaPackage
from runner.domain.errors import UnsupportedError
from runner.environments.provisioner import Provisioner, StepFailedError, is_network_fault
from runner.system import leases
from runner.system.cache import recall, remember
from runner.system.files import digest, remove_tree

SUBDIRS = {
    Platform.LINUX_X86_64: "linux-64",
    Platform.LINUX_AARCH64: "linux-aarch64",
    Platform.MACOS_ARM64: "osx-arm64",
    Platform.MACOS_X86_64: "osx-64",
}
Packages = tuple[CondaPackage, ...]


class Solve(Struct, tag=True):
    specs: tuple[str, ...]
    subdir: str
    cutoff: str
    downloads: str


class Install(Struct, tag=True):
    packages: Packages
    subdir: str
    prefix: str
    final_prefix: str | None
    downloads: str


def solve(
    provisioner: Provisioner, specs: tuple[str, ...], platform: Platform, cutoff: str
) -> Packages:
    if not specs:
        return ()
    path = provisioner.cache.locks / f"conda-{digest(specs, platform, cutoff)}.json"
    packages = recall(path, Packages)
    if packages is None:
        request = Solve(
            specs, SUBDIRS[platform], cutoff, str(provisioner.cache.downloads / "conda")
        )
        try:
            packages = msgspec.json.decode(
                _ask(provisioner, f"resolving {' '.join(specs)}", request), type=Packages
            )
        except StepFailedError as error:
            if "Cannot solve the request" in error.output and not is_network_fault(error.output):
                raise UnsupportedError(
                    f"conda-forge has no {' '.join(specs)} for {platform}"
                ) from error
            raise
        remember(path, packages)
    return packages


def install(
    provisioner: Provisioner,
    packages: Packages,
    platform: Platform,
    prefix: Path,
    final_prefix: str | None = None,
) -> None:
    request = Install(
        packages,
        SUBDIRS[platform],
        str(prefix),
        final_prefix,
        str(provisioner.cache.downloads / "conda"),
    )
    _ask(provisioner, "installing from conda-forge", request)


def drop_downloads(provisioner: Provisioner) -> None:
    """Removes the unpacked packages, once no install is reading them."""
    with leases.lock(provisioner.cache.lease("downloads"), provisioner.cancellation):
        remove_tree(provisioner.cache.downloads / "conda/packages")


def _ask(provisioner: Provisioner, what: str, request: Solve | Install) -> str:
    command = [sys.executable, "-P", "-m", "runner.environments.conda_worker"]
    with leases.lock(provisioner.cache.lease("downloads"), provisioner.cancellation, shared=True):
        return provisioner.run(
            what,
            command,
            {"PYTHONPATH": str(Path(__file__).parents[2])},
            msgspec.json.encode(request).decode(),
        )
