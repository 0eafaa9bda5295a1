"""Affected ranges: where one script shows its bug, per platform, target and mode."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

from msgspec import Struct

from runner.judge.boundaries import Boundary
from runner.model.axes import (
    Minor,
    Mode,
    Place,
    Platform,
    Target,
    minor_of,
    next_minor,
    place_order,
    release_order,
    skips_a_minor,
    version_of,
)
from runner.model.case import Role
from runner.model.result import Result

_MODES = tuple(Mode)


class Window(Struct, frozen=True):
    """Releases that show the bug, with none between them that answered no. There may be gaps between them."""

    releases: tuple[str, ...]
    broke: Boundary | None
    fixed: Boundary | None


class Ranges(Struct, frozen=True, kw_only=True):
    case: str
    script: Role
    platform: Platform
    target: Target
    mode: Mode
    answers: dict[str, bool]
    """Whether the bug shows, for each release and custom build that answered, oldest first."""
    windows: tuple[Window, ...]
    """Empty for a bug that no release reproduced. Custom builds are never part of one."""
    unanswered: tuple[str, ...]
    """Releases that were tried and said neither yes nor no."""
    untried: tuple[str, ...]
    """Minors, or spans of them, that were skipped between the oldest and the newest release tried."""

    @property
    def place(self) -> Place:
        return self.target, self.platform

    @property
    def affected(self) -> list[str]:
        return [release for release, shows_bug in self.answers.items() if shows_bug]

    @property
    def boundaries(self) -> list[Boundary]:
        return [edge for window in self.windows for edge in (window.broke, window.fixed) if edge]


def affected_ranges(results: Iterable[Result]) -> list[Ranges]:
    series: dict[tuple[str, Role, Place, Mode], list[Result]] = defaultdict(list)
    for result in results:
        series[result.case, result.script, (result.target, result.platform), result.mode].append(result)
    order = sorted(series, key=lambda key: (key[0], key[1], place_order(key[2]), _MODES.index(key[3])))
    return [_ranges(sorted(series[key], key=lambda result: release_order(result.tensorflow))) for key in order]


def shows_bug_on(release: str, series: Sequence[Ranges]) -> bool | None:
    """Across one script's series. A no must come from every place and mode in which a release has shown the bug."""
    if any(ranges.answers.get(release) for ranges in series):
        return True
    affected = [ranges for ranges in series if ranges.windows]
    answered = any(release in ranges.answers for ranges in series)
    return False if answered and all(release in ranges.answers for ranges in affected) else None


def _ranges(series: list[Result]) -> Ranges:
    first = series[0]
    answers = {result.tensorflow: shows_bug for result in series if (shows_bug := result.shows_bug) is not None}
    releases = [result for result in series if version_of(result.tensorflow)]
    return Ranges(
        case=first.case,
        script=first.script,
        platform=first.platform,
        target=first.target,
        mode=first.mode,
        answers=answers,
        windows=_windows(releases, answers),
        unanswered=tuple(result.tensorflow for result in releases if result.tensorflow not in answers),
        untried=_untried_minors(releases) if len(releases) > 1 else (),
    )


def _windows(releases: list[Result], answers: dict[str, bool]) -> tuple[Window, ...]:
    windows = []
    affected: list[str] = []
    unanswered: list[str] = []
    broke = previous = None
    for result in releases:
        shows_bug = answers.get(result.tensorflow)
        if shows_bug is None:
            unanswered.append(result.tensorflow)
            continue
        if shows_bug:
            if previous and not affected:
                broke = Boundary(previous, result, tuple(unanswered))
            affected.append(result.tensorflow)
        elif previous and affected:
            windows.append(Window(tuple(affected), broke, Boundary(previous, result, tuple(unanswered))))
            affected = []
        previous, unanswered = result, []
    if affected:
        windows.append(Window(tuple(affected), broke, None))
    return tuple(windows)


def _untried_minors(releases: list[Result]) -> tuple[str, ...]:
    versions = [version for result in releases if (version := version_of(result.tensorflow))]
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
    return f"{start} to {stop[0]}.{stop[1] - 1}" if stop[1] else f"any from {start} up to {stop[0]}.0"
