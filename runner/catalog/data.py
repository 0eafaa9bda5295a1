"""Reads catalog.toml, which holds what a release's own metadata does not say.

A `Catalog` has `MinorFacts` for each minor release, a `CudaStack` for each version of CUDA, and
`Rule`s that apply to ranges of releases. docs/contributing.md explains the keys.
"""

from collections.abc import Collection
from datetime import date
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct
from packaging.version import Version

from runner.domain.axes import Minor, Platform, minor_of

Capability = tuple[int, int]
"""The compute capability of an NVIDIA card, such as (7, 5)."""


class MinorFacts(Struct, frozen=True, forbid_unknown_fields=True):
    """The versions of Python and of the companions that go with one minor release."""

    python: str
    tfp: str
    cuda: str
    """A key of `Catalog.cuda`."""
    tf_keras: str | None = None
    metal: str | None = None
    xla: bool = True
    """Whether the release can compile a tf.function with XLA."""


class CudaStack(Struct, frozen=True, forbid_unknown_fields=True):
    """Where one version of CUDA comes from, and which cards and drivers it serves."""

    min_capability: Capability
    max_capability: Capability
    min_driver: str
    megabytes: int
    toolkit: tuple[str, ...] = ()
    """Packages from conda-forge."""
    wheels: tuple[str, ...] = ()
    extra: str | None = None
    """The extra of TensorFlow's package that installs it."""


class Rule(Struct, frozen=True, forbid_unknown_fields=True):
    """What a range of minor releases needs. Both ends are included."""

    since: str = "0.0"
    through: str = "999.0"
    platform: Platform | None = None
    requirements: tuple[str, ...] = ()
    constraints: tuple[str, ...] = ()
    overrides: tuple[str, ...] = ()
    limits: tuple[str, ...] = ()
    """Bounds that the release needs and does not declare. Only a user's pins can run into them."""
    min_capability: Capability = (0, 0)
    unless_pinned: str | None = None
    """A package whose pin lifts `min_capability`."""

    def covers(self, version: Version, platform: Platform) -> bool:
        """Says whether the rule applies to a release on a platform."""
        first = minor_of(Version(self.since))
        last = minor_of(Version(self.through))
        return first <= minor_of(version) <= last and self.platform in (None, platform)


class CardLimits(Struct, frozen=True):
    """The NVIDIA cards and drivers that a release works with."""

    min_capability: Capability
    max_capability: Capability | None
    min_driver: str


class Catalog(Struct, frozen=True, forbid_unknown_fields=True):
    """All of catalog.toml."""

    cutoff_days: int
    checked_on: date
    conda_cutoff: str
    minors: dict[str, MinorFacts]
    cuda: dict[str, CudaStack]
    rules: tuple[Rule, ...]

    @property
    def oldest(self) -> Minor:
        """The first minor release that can be run."""
        return min(minor_of(Version(name)) for name in self.minors)

    @property
    def newest(self) -> MinorFacts:
        """The facts of the last minor release that the catalog knows."""
        return self.minors[max(self.minors, key=Version)]

    def minor(self, version: Version) -> MinorFacts | None:
        """Returns the facts of a version's minor release, or None if the catalog lacks it."""
        return self.minors.get(f"{version.major}.{version.minor}")

    def rules_for(self, version: Version, platform: Platform) -> list[Rule]:
        """Returns the rules that apply to a release on a platform, in the file's order."""
        return [rule for rule in self.rules if rule.covers(version, platform)]

    def card_limits(self, version: Version, pinned: Collection[str] = ()) -> CardLimits:
        """Returns the cards and drivers that a release works with.

        A release that is newer than the catalog may serve newer cards, but no older ones.
        """
        facts = self.minor(version)
        stack = self.cuda[(facts or self.newest).cuda]
        oldest_card = stack.min_capability
        for rule in self.rules_for(version, Platform.LINUX_X86_64):
            if rule.unless_pinned not in pinned:
                oldest_card = max(oldest_card, rule.min_capability)
        newest_card = stack.max_capability if facts else None
        return CardLimits(oldest_card, newest_card, stack.min_driver)


@cache
def catalog() -> Catalog:
    """Returns the catalog, which is read once."""
    return msgspec.toml.decode(Path(__file__).with_name("catalog.toml").read_bytes(), type=Catalog)
