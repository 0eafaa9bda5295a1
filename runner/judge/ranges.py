"""Finds where a script shows its bug along one axis, with all else held.

- A `Series` is all that is held. The axis is TensorFlow, or one pinned package.
- `Ranges` says what one series shows: `Window`s of versions that have the bug.
- A `Boundary` is the edge of a window, and its `Precision` says how closely it is located.

Nothing here says whether a boundary is a fix. That is for `judge.conclusion`.
"""

from collections import defaultdict
from collections.abc import Iterable
from enum import Enum, auto
from itertools import groupby, pairwise
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace
from packaging.version import Version

from runner.domain.axes import (
    Cell,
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
    version_of,
)
from runner.domain.case import Role
from runner.domain.cell_order import cell_order_by_variant
from runner.domain.result import Cause, Result, Verdict

TENSORFLOW = "tensorflow"
_FIRST_OF_THEIR_MINOR = (Version("2.16.1"),)
"""No 2.16.0 was published."""


class Hardware(NamedTuple):
    """Where a result ran. `card` names the GPU, if there was one."""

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
        """The older version and the newer one."""
        return version_along(self.package, self.before), version_along(self.package, self.after)

    @property
    def is_fix(self) -> bool:
        """Whether the symptom ends here, rather than begins. That alone proves no fix."""
        return not self.after.shows_bug

    @property
    def is_certain(self) -> bool:
        """False for a bug that shows only sometimes, and so may be hiding on the other side."""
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
        # The newer version is itself to blame only if nothing was published between the two.
        in_next_minor = minor_of(new) == minor_after(self.package, old)
        is_next_patch = self.is_within_a_minor and new.micro == old.micro + 1
        is_first = new.micro == 0 or (self.package == TENSORFLOW and new in _FIRST_OF_THEIR_MINOR)
        if _is_final(new) and (is_next_patch or (in_next_minor and is_first)):
            return Precision.RELEASE
        return Precision.MINOR if in_next_minor else Precision.SPAN


class Series(Struct, frozen=True):
    """All that is held along one axis. Only results of one series are compared."""

    case: str
    script: Role
    hardware: Hardware
    mode: Mode
    variant: Variant
    """Without the pin that is the axis."""
    tensorflow: str = ""
    """Empty where TensorFlow is the axis."""


class Window(Struct, frozen=True):
    """Versions that show the bug, with no "no" between them. There may be untried ones."""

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
    """TensorFlow's minors, or spans of them, that were skipped between the releases tried."""

    @property
    def hardware(self) -> Hardware:
        return self.held.hardware

    @property
    def mode(self) -> Mode:
        return self.held.mode

    @property
    def affected(self) -> list[str]:
        """The versions and custom builds that show the bug."""
        return [release for release, shows_bug in self.answers.items() if shows_bug]

    @property
    def boundaries(self) -> list[Boundary]:
        """The edges of all windows, oldest first."""
        return [edge for window in self.windows for edge in (window.broke, window.fixed) if edge]


def affected_ranges(results: Iterable[Result], along: str = TENSORFLOW) -> list[Ranges]:
    """Returns the ranges of each series. Along a package, only results that pin it take part."""
    series = split_into_series(results, along)
    return [_ranges(held, series[held], along) for held in sorted(series, key=_series_order)]


def split_into_series(results: Iterable[Result], along: str) -> dict[Series, list[Result]]:
    """Returns the results of each series, oldest version first."""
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
    """Returns the next minor. Only for TensorFlow is it known which was the last of its major."""
    if package == TENSORFLOW:
        return next_minor(minor_of(version))
    return version.major, version.minor + 1


def _is_final(version: Version) -> bool:
    return str(version) == version.base_version


def _series_order(held: Series) -> tuple[object, ...]:
    target, platform, card = held.hardware
    cell = Cell(held.tensorflow, target, platform, held.mode, held.variant)
    return held.case, held.script, cell_order_by_variant(cell, card)


def _ranges(held: Series, results: list[Result], along: str) -> Ranges:
    tried = {version_along(along, result): result for result in results}
    is_seen = any(result.shows_bug for result in results)
    answers = {}
    for name, result in tried.items():
        if result.shows_bug is not None:
            answers[name] = result.shows_bug
        elif is_seen and result.cause is Cause.IS_REFERENCE:
            answers[name] = False  # It is right by definition, so beside a sighting it is a no.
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
    """Returns a window for each unbroken run of yeses among the versions that answered."""
    tried = list(releases)

    def boundary(older: str, newer: str) -> Boundary:
        between = tried[tried.index(older) + 1 : tried.index(newer)]
        return Boundary(releases[older], releases[newer], tuple(between), along)

    answered = [name for name in tried if name in answers]
    stretches = [list(names) for _, names in groupby(answered, key=answers.get)]
    windows: list[Window] = []
    for index, stretch in enumerate(stretches):
        if not answers[stretch[0]]:
            continue
        broke = fixed = None
        if index > 0:
            broke = boundary(stretches[index - 1][-1], stretch[0])
            if windows and _only_lacks_a_backport(broke, windows[-1]):
                broke = None
        if index + 1 < len(stretches):
            fixed = boundary(stretch[-1], stretches[index + 1][0])
        windows.append(Window(tuple(stretch), broke, fixed))
    return tuple(windows)


def _only_lacks_a_backport(broke: Boundary, earlier: Window) -> bool:
    """Says whether a bug only seems to come back, since TensorFlow patches its minors side by side.

    If 2.3.0 has a bug and 2.3.4 has not, 2.4.0 did not bring it back: it is older than the fix.
    """
    if broke.package != TENSORFLOW or broke.is_within_a_minor:
        return False
    return minor_of(Version(earlier.releases[-1])) == minor_of(Version(broke.before.tensorflow))


def _untried_minors(releases: Iterable[str]) -> tuple[str, ...]:
    gaps = []
    for older, newer in pairwise(map(Version, releases)):
        if skips_a_minor(older, newer):
            gaps.append(_name_minors(next_minor(minor_of(older)), stop=minor_of(newer)))
    return tuple(gaps)


def _name_minors(first: Minor, stop: Minor) -> str:
    """Names the minors from `first` up to, and not including, `stop`."""
    start = f"{first[0]}.{first[1]}"
    major, minor = stop
    if next_minor(first) == stop:
        return start
    if stop == (2, 0):
        return f"{start} to 1.15"
    if minor == 0:  # Which minor came last before a future major version is not known.
        return f"any from {start} up to {major}.0"
    return f"{start} to {major}.{minor - 1}"
