"""Resolves and installs packages of conda-forge: Pythons, CUDA toolkits and the base image's tools.

The work is done by `conda_worker`, in a process of its own. `Solve` and `Install` are its requests.
"""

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
    """Asks for the packages that meet `specs`, as of the moment `cutoff`."""

    specs: tuple[str, ...]
    subdir: str
    cutoff: str
    downloads: str


class Install(Struct, tag=True):
    """Asks for exactly these packages to be installed in the folder `prefix`."""

    packages: Packages
    subdir: str
    prefix: str
    final_prefix: str | None
    """Where the folder will lie when it is used, if that is elsewhere."""
    downloads: str


def solve(
    provisioner: Provisioner, specs: tuple[str, ...], platform: Platform, cutoff: str
) -> Packages:
    """Returns the packages that meet `specs`. Raises UnsupportedError if there are none."""
    if not specs:
        return ()
    path = provisioner.cache.locks / f"conda-{digest(specs, platform, cutoff)}.json"
    if known := recall(path, Packages):
        return known
    wanted = " ".join(specs)
    request = Solve(specs, SUBDIRS[platform], cutoff, str(_downloads(provisioner)))
    try:
        answer = _ask_worker(provisioner, f"resolving {wanted}", request)
    except StepFailedError as error:
        if "Cannot solve the request" in error.output and not is_network_fault(error.output):
            raise UnsupportedError(f"conda-forge has no {wanted} for {platform}") from error
        raise
    packages = msgspec.json.decode(answer, type=Packages)
    remember(path, packages)
    return packages


def install(
    provisioner: Provisioner,
    packages: Packages,
    platform: Platform,
    prefix: Path,
    final_prefix: str | None = None,
) -> None:
    """Installs packages that `solve` has chosen. None of their scripts is run."""
    downloads = str(_downloads(provisioner))
    request = Install(packages, SUBDIRS[platform], str(prefix), final_prefix, downloads)
    _ask_worker(provisioner, "installing from conda-forge", request)


def drop_downloads(provisioner: Provisioner) -> None:
    """Removes the unpacked packages, once no install is reading them."""
    with leases.lock(provisioner.cache.lease("downloads"), provisioner.cancellation):
        remove_tree(_downloads(provisioner) / "packages")


def _downloads(provisioner: Provisioner) -> Path:
    return provisioner.cache.downloads / "conda"


def _ask_worker(provisioner: Provisioner, what: str, request: Solve | Install) -> str:
    # With -P and this path, the worker is our own code, whatever lies in the working folder.
    command = [sys.executable, "-P", "-m", "runner.environments.conda_worker"]
    variables = {"PYTHONPATH": str(Path(__file__).parents[2])}
    with leases.lock(provisioner.cache.lease("downloads"), provisioner.cancellation, shared=True):
        return provisioner.run(what, command, variables, msgspec.json.encode(request).decode())
