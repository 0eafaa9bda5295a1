"""Each lock that the catalog offers can be installed on its platform, as far as the index can show."""

import functools
import re

import pypi_simple
import pytest
from packaging import tags
from packaging.utils import parse_wheel_filename

from runner.backends.native import NativeBackend
from runner.catalog.data import catalog
from runner.catalog.index import Index
from runner.catalog.recipes import recipe_for
from runner.catalog.releases import Releases, parse_spec
from runner.domain.axes import Platform, Target
from runner.domain.errors import UnsupportedError
from runner.environments import locking
from runner.environments.provisioner import Provisioner
from runner.system import network
from runner.system.cache import Cache
from runner.system.cancel import Cancellation

PLACES = [(Target.CPU, platform) for platform in Platform]
PLACES += [(Target.CUDA, Platform.LINUX_X86_64), (Target.METAL, Platform.MACOS_ARM64)]


@functools.cache
def files_of(package):
    with pypi_simple.PyPISimple(
        network.python_index() or pypi_simple.PYPI_SIMPLE_ENDPOINT
    ) as index:
        return index.get_project_page(package, timeout=60).packages


@functools.cache
def accepted_tags(python, platform):
    machine = platform.partition("-")[2]
    if platform.is_linux:
        names = [
            f"manylinux{era}_{machine}"
            for era in ("1", "2010", "2014", *(f"_2_{n}" for n in range(5, 29)))
        ]
    else:
        names = list(tags.mac_platforms((14, 0), machine))
    version = tuple(map(int, python.split(".")[:2]))
    name = "cp{}{}".format(*version)
    abis = [name + "m" * (version < (3, 8))]
    return {*tags.cpython_tags(version, abis, names), *tags.compatible_tags(version, name, names)}


def without_a_wheel(release, target, platform):
    """The locked packages that are compiled for other platforms, and would have to be built on this one."""
    releases = Releases(Index(Cache(), print))
    (version,) = releases.resolve(parse_spec(release), target, platform)
    recipe = recipe_for(releases, version, target, platform, {})
    lock = locking.lock_for(
        Provisioner(recipe.name, Cache(), Cancellation(), "test", 1800),
        NativeBackend(Cache()).builder,
        recipe,
    )
    assert lock.version_of("tensorflow") == recipe.version
    missing = []
    for package, pin, hashes in re.findall(
        r"^([\w.-]+)==(\S+)(.*(?:\n +--hash.*)*)", lock.requirements, re.MULTILINE
    ):
        wheels = [
            file
            for file in files_of(package)
            if file.version == pin and file.package_type == "wheel"
        ]
        locked = [file for file in wheels if file.digests["sha256"] in hashes]
        fits = any(
            parse_wheel_filename(file.filename)[3] & accepted_tags(recipe.python, platform)
            for file in locked
        )
        if not fits and any(not file.filename.endswith("-any.whl") for file in wheels):
            missing.append(f"{package}=={pin}")
    return missing


@pytest.mark.exhaustive
@pytest.mark.parametrize("patch", ["", ".0"], ids=["newest", "first"])
@pytest.mark.parametrize("minor", catalog().minors)
@pytest.mark.parametrize(("target", "platform"), PLACES)
def test_every_lock_installs(target, platform, minor, patch):
    try:
        assert without_a_wheel((minor + patch).replace("2.16.0", "2.16.1"), target, platform) == []
    except UnsupportedError as error:
        pytest.skip(f"not offered: {error}")


@pytest.mark.tensorflow
@pytest.mark.parametrize("release", ["2.11", "2.17.0"])
def test_arm_locks_install(release):
    assert without_a_wheel(release, Target.CPU, Platform.LINUX_AARCH64) == []
