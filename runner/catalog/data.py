"""catalog.toml, typed."""

from collections.abc import Collection
from datetime import date
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct
from packaging.version import Version

from runner.domain.axes import Platform, minor_of

Capability = tuple[int, int]


class Minor(Struct, frozen=True, forbid_unknown_fields=True):
    python: str
    tfp: str
    cuda: str
    tf_keras: str | None = None
    metal: str | None = None
    xla: bool = True


class CudaStack(Struct, frozen=True, forbid_unknown_fields=True):
    min_capability: Capability
    max_capability: Capability
    min_driver: str
    megabytes: int
    toolkit: tuple[str, ...] = ()
    wheels: tuple[str, ...] = ()
    extra: str | None = None


class Rule(Struct, frozen=True, forbid_unknown_fields=True):
    since: str = "0.0"
    through: str = "999.0"
    platform: Platform | None = None
    requirements: tuple[str, ...] = ()
    constraints: tuple[str, ...] = ()
    overrides: tuple[str, ...] = ()
    limits: tuple[str, ...] = ()
    """Bounds that the release needs and does not declare. They matter only where a user's newer pins meet it."""
    min_capability: Capability = (0, 0)
    unless_pinned: str | None = None
    """A package whose pin lifts `min_capability`."""

    def covers(self, version: Version, platform: Platform) -> bool:
        in_span = (
            minor_of(Version(self.since)) <= minor_of(version) <= minor_of(Version(self.through))
        )
        return in_span and self.platform in (None, platform)


class CardLimits(Struct, frozen=True):
    """The NVIDIA cards and drivers that a release works with."""

    min_capability: Capability
    max_capability: Capability | None
    min_driver: str


class Catalog(Struct, frozen=True, forbid_unknown_fields=True):
    cutoff_days: int
    checked_on: date
    conda_cutoff: str
    minors: dict[str, Minor]
    cuda: dict[str, CudaStack]
    rules: tuple[Rule, ...]

    @property
    def oldest(self) -> tuple[int, int]:
        return min(minor_of(Version(name)) for name in self.minors)

    @property
    def newest(self) -> Minor:
        return self.minors[max(self.minors, key=Version)]

    def minor(self, version: Version) -> Minor | None:
        return self.minors.get(f"{version.major}.{version.minor}")

    def card_limits(self, version: Version, pinned: Collection[str] = ()) -> CardLimits:
        """A release that is newer than the catalog may serve newer cards, and will not serve older ones."""
        minor = self.minor(version)
        stack = self.cuda[(minor or self.newest).cuda]
        rules = [
            r
            for r in self.rules
            if r.covers(version, Platform.LINUX_X86_64) and r.unless_pinned not in pinned
        ]
        least = max([stack.min_capability, *(rule.min_capability for rule in rules)])
        return CardLimits(least, stack.max_capability if minor else None, stack.min_driver)


@cache
def catalog() -> Catalog:
    return msgspec.toml.decode(Path(__file__).with_name("catalog.toml").read_bytes(), type=Catalog)
