"""Where a script shows its bug along one axis, with all else held, and between which versions that changes."""

from collections import defaultdict
from collections.abc import Iterable
from enum import Enum, auto
from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace
from packaging.version import Version

from runner.domain.axes import (
    Minor,
    Mode,
    Platform,
    Target,
    Variant,
    minor_of,
    next_minor,
    place_order,
    release_order,
    skips_a_minor,
    variant_order,
    version_of,
)
from runner.domain.case import Role
from runner.domain.result import Cause, Result, Verdict

TENSORFLOW = "tensorflow"
_FIRST_OF_THEIR_MINOR = (Version("2.16.1"),)
"""No 2.16.0 was published."""
_MODES = tuple(Mode)


class Hardware(NamedTuple):
    target: Target
    platform: Platform
    card: str = ""


class Precision(Enum):
    """How closely the versions that were run locate a change."""

    RELEASE = auto()
    """It came with the later version itself."""
    MINOR = auto()
    """It came with the later version's minor, whose earlier patches were not tried."""
    SPAN = auto()
    """It came somewhere between the two."""


class Boundary(Struct, frozen=True):
    """Neighbours among the versions that answered: one shows the bug and the other does not.

    The two results differ only in the version of `package`. `conclude` says what it means.
    """

    before: Result
    after: Result
    unanswered: tuple[str, ...] = ()
    """Versions between the two that were tried and gave no answer."""
    package: str = TENSORFLOW

    @property
    def versions(self) -> tuple[str, str]:
        return version_along(self.package, self.before), version_along(self.package, self.after)

    @property
    def is_fix(self) -> bool:
        return not self.after.shows_bug

    @property
    def is_certain(self) -> bool:
        """A bug that only sometimes shows may be hiding on the other side."""
        return Verdict.FLAKY not in (self.before.verdict, self.after.verdict)

    @property
    def is_within_a_minor(self) -> bool:
        old, new = map(Version, self.versions)
        return minor_of(old) == minor_of(new)

    @property
    def precision(self) -> Precision:
        old, new = map(Version, self.versions)
        if self.unanswered or not _is_final(old) or new.is_devrelease:
            return Precision.SPAN
        in_next_minor = minor_of(new) == minor_after(self.package, old)
        is_next_patch = self.is_within_a_minor and new.micro == old.micro + 1
        is_first = new.micro == 0 or (self.package == TENSORFLOW and new in _FIRST_OF_THEIR_MINOR)
        if _is_final(new) and (is_next_patch or (in_next_minor and is_first)):
            return Precision.RELEASE
        return Precision.MINOR if in_next_minor else Precision.SPAN


class Series(Struct, frozen=True):
    """All that is held along one axis. Two results are compared only if they belong to the same series."""

    case: str
    script: Role
    hardware: Hardware
    mode: Mode
    variant: Variant
    """Without the pin that is the axis."""
    tensorflow: str = ""
    """Empty where TensorFlow is the axis."""


class Window(Struct, frozen=True):
    """Versions that show the bug, with none between them that answered no. There may be gaps between them."""

    releases: tuple[str, ...]
    broke: Boundary | None
    fixed: Boundary | None


class Ranges(Struct, frozen=True, kw_only=True):
    """What the results of one series say about the bug."""

    held: Series
    answers: dict[str, bool]
    """Whether the bug shows, for each version and custom build that answered, oldest first."""
    windows: tuple[Window, ...]
    """Empty for a bug that no version reproduced. Custom builds are never part of one."""
    unanswered: tuple[str, ...]
    """Versions that were tried and said neither yes nor no."""
    untried: tuple[str, ...]
    """TensorFlow's minors, or spans of them, that were skipped between the oldest and the newest release tried."""

    @property
    def hardware(self) -> Hardware:
        return self.held.hardware

    @property
    def mode(self) -> Mode:
        return self.held.mode

    @property
    def affected(self) -> list[str]:
        return [release for release, shows_bug in self.answers.items() if shows_bug]

    @property
    def boundaries(self) -> list[Boundary]:
        return [edge for window in self.windows for edge in (window.broke, window.fixed) if edge]


def affected_ranges(results: Iterable[Result], along: str = TENSORFLOW) -> list[Ranges]:
    """One for each series. `along` may name a package, and results that do not pin it then take no part."""
    series = split_into_series(results, along)
    return [_ranges(held, series[held], along) for held in sorted(series, key=_series_order)]


def split_into_series(results: Iterable[Result], along: str) -> dict[Series, list[Result]]:
    """Each series has its oldest version first."""
    series: dict[Series, list[Result]] = defaultdict(list)
    for result in results:
        if along == TENSORFLOW or along in result.pins:
            series[series_of(result, along)].append(result)
    for members in series.values():
        members.sort(key=lambda result: release_order(version_along(along, result)))
    return dict(series)


def series_of(result: Result, along: str) -> Series:
    held = result.case, result.script, hardware_of(result), result.mode
    if along == TENSORFLOW:
        return Series(*held, result.variant)
    return Series(*held, without_pin(result.variant, along), result.tensorflow)


def without_pin(variant: Variant, package: str) -> Variant:
    return replace(variant, pins=tuple(pin for pin in variant.pins if pin[0] != package))


def hardware_of(result: Result) -> Hardware:
    return Hardware(result.target, result.platform, result.card)


def hardware_order(hardware: Hardware) -> tuple[int, int, str]:
    return *place_order(hardware[:2]), hardware.card


def version_along(package: str, result: Result) -> str:
    return result.tensorflow if package == TENSORFLOW else result.pins[package]


def minor_after(package: str, version: Version) -> Minor:
    """Only for TensorFlow is it known which minor was the last of its major version."""
    return (
        next_minor(minor_of(version))
        if package == TENSORFLOW
        else (version.major, version.minor + 1)
    )


def _is_final(version: Version) -> bool:
    return str(version) == version.base_version


def _series_order(held: Series) -> tuple[object, ...]:
    cell = release_order(held.tensorflow), hardware_order(held.hardware), _MODES.index(held.mode)
    return held.case, held.script, variant_order(held.variant), *cell


def _ranges(held: Series, results: list[Result], along: str) -> Ranges:
    tried = {version_along(along, result): result for result in results}
    is_seen = any(result.shows_bug for result in results)
    answers = {
        name: bool(result.shows_bug)
        for name, result in tried.items()
        # The release that others are compared with is right by definition, so beside a sighting it is a no.
        if result.shows_bug is not None or (is_seen and result.cause is Cause.IS_REFERENCE)
    }
    releases = {name: result for name, result in tried.items() if version_of(name)}
    return Ranges(
        held=held,
        answers=answers,
        windows=_windows(releases, answers, along),
        unanswered=tuple(name for name in releases if name not in answers),
        untried=_untried_minors(releases) if along == TENSORFLOW else (),
    )


def _windows(
    releases: dict[str, Result], answers: dict[str, bool], along: str
) -> tuple[Window, ...]:
    windows: list[Window] = []
    affected: list[str] = []
    unanswered: list[str] = []
    broke = previous = None
    for name, result in releases.items():
        shows_bug = answers.get(name)
        if shows_bug is None:
            unanswered.append(name)
            continue
        if shows_bug:
            if previous and not affected:
                broke = Boundary(previous, result, tuple(unanswered), along)
                if windows and _only_lacks_a_backport(broke, windows[-1]):
                    broke = None
            affected.append(name)
        elif previous and affected:
            windows.append(
                Window(tuple(affected), broke, Boundary(previous, result, tuple(unanswered), along))
            )
            affected = []
        previous, unanswered = result, []
    if affected:
        windows.append(Window(tuple(affected), broke, None))
    return tuple(windows)


def _only_lacks_a_backport(broke: Boundary, earlier: Window) -> bool:
    """TensorFlow patches its minors side by side. If 2.3.0 has a bug and 2.3.4 has not, 2.4.0 did not bring it back."""
    if broke.package != TENSORFLOW or broke.is_within_a_minor:
        return False
    return minor_of(Version(earlier.releases[-1])) == minor_of(Version(broke.before.tensorflow))


def _untried_minors(releases: Iterable[str]) -> tuple[str, ...]:
    versions = [version for name in releases if (version := version_of(name))]
    return tuple(
        _name_minors(next_minor(minor_of(older)), minor_of(newer))
        for older, newer in pairwise(versions)
        if skips_a_minor(older, newer)
    )


def _name_minors(first: Minor, stop: Minor) -> str:
    start = f"{first[0]}.{first[1]}"
    if next_minor(first) == stop:
        return start
    if stop == (2, 0):
        return f"{start} to 1.15"
    return (
        f"{start} to {stop[0]}.{stop[1] - 1}" if stop[1] else f"any from {start} up to {stop[0]}.0"
    )
