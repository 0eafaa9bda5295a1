"""The axes of a matrix, and the cell at which they meet.

A `Cell` is a release, a `Target`, a `Platform`, a `Mode` and a `Variant`. The functions here say
how releases and the values of the other axes are ordered.
"""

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


PYTHONS = [f"3.{minor}" for minor in range(7, 20)]
"""Every version of Python that a cell could have, with some years to spare."""

_LAST_OF_TENSORFLOW_1 = (1, 15)
_TARGET_RANK = {target: rank for rank, target in enumerate(Target)}
_PLATFORM_RANK = {platform: rank for rank, platform in enumerate(Platform)}
MODE_RANK = {mode: rank for rank, mode in enumerate(Mode)}

Place = tuple[Target, Platform]
Minor = tuple[int, int]
Pairs = tuple[tuple[str, str], ...]
"""Names with their values, sorted by name."""


class Variant(Struct, frozen=True, order=True):
    """What a cell has beyond the plain release. Results of different variants are never mixed."""

    pins: Pairs = ()
    """Exact versions that the environment must hold, `python` among them, whatever their date."""
    env: Pairs = ()
    requirements: str = ""
    """The title of the user's own packages, with digests of their content. No logic reads it.

    The options that ask for them are in `Result.package_options`, since one file is the same cell
    by whichever path it is named.
    """

    def __bool__(self) -> bool:
        return bool(self.pins or self.env or self.requirements)

    def __str__(self) -> str:
        pins = (f"{name}=={version}" for name, version in self.pins)
        variables = (f"{name}={value}" for name, value in self.without_secrets().env)
        return " ".join(filter(None, (self.requirements, *pins, *variables)))

    def with_pins(self, pins: Mapping[str, str]) -> "Variant":
        """Returns the variant with these pins added, in the place of any of the same package."""
        return replace(self, pins=tuple(sorted({**dict(self.pins), **pins}.items())))

    def without_secrets(self) -> "Variant":
        """Returns the variant as it is stored and shown, with a digest for each secret value."""
        env = tuple((name, digest_if_secret(name, value)) for name, value in self.env)
        return replace(self, env=env)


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
    """Parses a release. Returns None for a custom build, whose name is never a version."""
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


def minor_of(version: Version) -> Minor:
    return version.major, version.minor


def release_order(tensorflow: str) -> tuple[bool, Version, str]:
    """Sorts releases oldest first, then custom builds by name."""
    version = version_of(tensorflow)
    return version is None, version or Version("0"), tensorflow


def next_minor(minor: Minor) -> Minor:
    """Returns TensorFlow's next minor release, which after 1.15 is 2.0."""
    return (2, 0) if minor == _LAST_OF_TENSORFLOW_1 else (minor[0], minor[1] + 1)


def skips_a_minor(older: Version, newer: Version) -> bool:
    """Says whether a whole minor release lies between the two versions."""
    return minor_of(newer) > next_minor(minor_of(older))


def place_order(place: Place) -> tuple[int, int]:
    return _TARGET_RANK[place[0]], _PLATFORM_RANK[place[1]]


def in_mode_order(modes: Iterable[Mode]) -> list[Mode]:
    return sorted(set(modes), key=MODE_RANK.__getitem__)
