"""The axes of a matrix, and the cell at which they meet."""

from collections.abc import Iterable, Mapping
from enum import StrEnum
from functools import cache

from msgspec import Struct
from msgspec.structs import replace
from packaging.version import InvalidVersion, Version

from runner.domain.secret_names import digest_if_secret


class Target(StrEnum):
    CPU = "cpu"
    CUDA = "cuda"
    METAL = "metal"


class Mode(StrEnum):
    AS_WRITTEN = "as-written"
    EAGER = "eager"
    GRAPH = "graph"
    XLA = "xla"


class Platform(StrEnum):
    LINUX_X86_64 = "linux-x86_64"
    LINUX_AARCH64 = "linux-aarch64"
    MACOS_ARM64 = "macos-arm64"
    MACOS_X86_64 = "macos-x86_64"

    @property
    def is_linux(self) -> bool:
        return self.startswith("linux")


class BackendName(StrEnum):
    DOCKER = "docker"
    NATIVE = "native"


_LAST_OF_TENSORFLOW_1 = (1, 15)
_TARGET_RANK = {target: rank for rank, target in enumerate(Target)}
_PLATFORM_RANK = {platform: rank for rank, platform in enumerate(Platform)}
_MODE_RANK = {mode: rank for rank, mode in enumerate(Mode)}

Place = tuple[Target, Platform]
Minor = tuple[int, int]
Pairs = tuple[tuple[str, str], ...]
"""Names with their values, sorted by name."""


class Variant(Struct, frozen=True, order=True):
    """What a cell has beyond the release as it comes. Results of different variants are never mixed."""

    pins: Pairs = ()
    """Exact versions that the environment must hold, `python` among them, whatever their date."""
    env: Pairs = ()
    requirements: str = ""
    """Names the user's own packages: a requirements file and what `--with` adds, with the digests of their content."""

    def __bool__(self) -> bool:
        return bool(self.pins or self.env or self.requirements)

    def __str__(self) -> str:
        pins = (f"{name}=={version}" for name, version in self.pins)
        variables = (f"{name}={value}" for name, value in self.without_secrets().env)
        return " ".join(filter(None, (self.requirements, *pins, *variables)))

    def with_pins(self, pins: Mapping[str, str]) -> "Variant":
        return replace(self, pins=tuple(sorted({**dict(self.pins), **pins}.items())))

    def without_secrets(self) -> "Variant":
        """The variant as it is stored and shown: a variable that holds a secret has a digest for a value."""
        return replace(
            self, env=tuple((name, digest_if_secret(name, value)) for name, value in self.env)
        )


class Cell(Struct, frozen=True):
    """One point of a matrix: all that can change a verdict, apart from the script."""

    tensorflow: str
    """An exact version (a nightly is a dated `.dev` version), or the name of a custom build."""
    target: Target
    platform: Platform
    mode: Mode
    variant: Variant = Variant()

    def __str__(self) -> str:
        return f"{self.tensorflow} {self.target} {self.mode} {self.variant}".rstrip()


@cache
def version_of(tensorflow: str) -> Version | None:
    """None for a custom build, whose name is never a version."""
    try:
        return Version(tensorflow)
    except InvalidVersion:
        return None


def variant_order(variant: Variant) -> tuple[object, ...]:
    """Sorts the plain variant first, and each package's versions oldest first."""
    return (
        variant.requirements,
        [(name, release_order(version)) for name, version in variant.pins],
        variant.env,
    )


def minor_of(version: Version) -> tuple[int, int]:
    return version.major, version.minor


def release_order(tensorflow: str) -> tuple[bool, Version, str]:
    """Sorts releases oldest first, then custom builds by name."""
    version = version_of(tensorflow)
    return version is None, version or Version("0"), tensorflow


def next_minor(minor: Minor) -> Minor:
    return (2, 0) if minor == _LAST_OF_TENSORFLOW_1 else (minor[0], minor[1] + 1)


def skips_a_minor(older: Version, newer: Version) -> bool:
    return minor_of(newer) > next_minor(minor_of(older))


def place_order(place: Place) -> tuple[int, int]:
    return _TARGET_RANK[place[0]], _PLATFORM_RANK[place[1]]


def in_mode_order(modes: Iterable[Mode]) -> list[Mode]:
    return sorted(set(modes), key=_MODE_RANK.__getitem__)
