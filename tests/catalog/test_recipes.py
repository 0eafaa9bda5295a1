"""The catalog against the real index."""

import msgspec
import pytest
from packaging.version import Version

from runner.catalog import data, recipes
from runner.catalog.index import Index
from runner.catalog.recipes import recipe_for
from runner.catalog.releases import Releases, parse_spec
from runner.domain.axes import Platform, Target
from runner.domain.errors import InputError, UnsupportedError
from runner.system.cache import Cache

LINUX, ARM, MAC = Platform.LINUX_X86_64, Platform.LINUX_AARCH64, Platform.MACOS_ARM64
CPU, CUDA, METAL = Target


@pytest.fixture(scope="module")
def releases():
    return Releases(Index(Cache(), print))


@pytest.mark.parametrize(
    ("text", "target", "platform", "versions"),
    [
        ("2.9", CPU, LINUX, ["2.9.3"]),
        ("2.9", METAL, MAC, ["2.9.2"]),
        ("2.9", CPU, ARM, ["2.9.3"]),
        ("1.15..2.1", CPU, LINUX, ["1.15.5", "2.0.4", "2.1.4"]),
        ("2.9.0-rc1", CPU, LINUX, ["2.9.0rc1"]),
    ],
)
def test_a_minor_is_its_newest_patch_on_the_platform(releases, text, target, platform, versions):
    assert releases.resolve(parse_spec(text), target, platform) == versions


def test_all_is_every_minor_up_to_the_latest(releases):
    found = releases.resolve(parse_spec("all"), CPU, LINUX)
    assert [f"{Version(v).major}.{Version(v).minor}" for v in found][:24] == list(
        data.catalog().minors
    )[:24]
    assert found[-1] == releases.latest()


@pytest.mark.parametrize(
    ("text", "nearest"),
    [("2.0.0a0", "2.0.0"), ("2.9.9", "2.9.3"), ("2.16.0", "2.16.1"), ("1.4", "1.15.0")],
)
def test_a_release_that_is_not_listed_names_the_nearest(releases, text, nearest):
    with pytest.raises(InputError, match=f"here: .* The nearest is {nearest}"):
        releases.resolve(parse_spec(text), CPU, LINUX, "here")


@pytest.mark.parametrize(
    ("version", "target", "platform", "distribution", "python", "companion"),
    [
        ("2.0.4", CPU, LINUX, "tensorflow", "3.7", "tensorflow-probability==0.8.0"),
        ("2.0.4", CUDA, LINUX, "tensorflow-gpu", "3.7", "nvidia-cuda-nvcc-cu11==11.8.89"),
        ("2.18.0", CPU, LINUX, "tensorflow-cpu", "3.12", "tf-keras==2.18.0"),
        ("2.18.0", CUDA, LINUX, "tensorflow[and-cuda]", "3.12", "tensorflow-probability==0.25.0"),
        ("2.18.0", CPU, ARM, "tensorflow", "3.12", "tf-keras==2.18.0"),
        ("2.9.2", METAL, MAC, "tensorflow-macos", "3.8", "tensorflow-metal==0.5.0"),
        ("2.18.1", METAL, MAC, "tensorflow", "3.12", "tensorflow-metal==1.2.0"),
    ],
)
def test_each_release_gets_its_package_and_companions(
    releases, version, target, platform, distribution, python, companion
):
    recipe = recipe_for(releases, version, target, platform, {})
    assert (recipe.distribution, recipe.python) == (distribution, python)
    assert companion in recipe.companions


def test_the_cpu_of_a_mac_has_no_plugin(releases):
    assert not [
        name for name in recipe_for(releases, "2.18.1", CPU, MAC, {}).companions if "metal" in name
    ]


@pytest.mark.parametrize(
    ("version", "target", "platform", "reason"),
    [
        ("2.9.3", CPU, ARM, "no cpu wheel for linux-aarch64"),
        ("2.20.0", METAL, MAC, "no Metal plugin"),
    ],
)
def test_what_cannot_exist_says_why(releases, version, target, platform, reason):
    with pytest.raises(UnsupportedError, match=reason):
        recipe_for(releases, version, target, platform, {})


def test_a_pin_displaces_our_own_choice(releases):
    recipe = recipe_for(
        releases,
        "2.4.0",
        CPU,
        LINUX,
        {"python": "3.7", "tensorflow-probability": "0.11.1", "h5py": "3.1"},
    )
    assert (recipe.python, recipe.companions) == (
        "3.7",
        ("h5py==3.1", "tensorflow-probability==0.11.1"),
    )
    assert "h5py<3" not in recipe.constraints


def test_a_release_newer_than_the_catalog_works_from_the_index(releases, monkeypatch):
    minors = {
        name: minor
        for name, minor in data.catalog().minors.items()
        if Version(name) < Version("2.20")
    }
    monkeypatch.setattr(
        recipes, "catalog", lambda: msgspec.structs.replace(data.catalog(), minors=minors)
    )
    recipe = recipe_for(releases, "2.21.0", CUDA, LINUX, {})
    assert (recipe.distribution, recipe.max_capability) == ("tensorflow[and-cuda]", None)
    assert "tf-keras==2.21.0" in recipe.companions
