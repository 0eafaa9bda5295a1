"""Words where one variant shows its bug, where it does not, and how the bug ended."""

from collections import defaultdict
from typing import NamedTuple

from runner.catalog.keras import is_legacy_keras
from runner.domain.axes import Mode, version_of
from runner.domain.result import Result
from runner.judge.conclusion import Fate, Findings, Status, Turn, says_no
from runner.judge.ranges import Hardware, Ranges, hardware_of
from runner.reports.cell_names import setup_name
from runner.reports.phrases import listing
from runner.reports.scopes import Scope

_FORCED_MODES = frozenset((Mode.EAGER, Mode.GRAPH, Mode.XLA))


class _AgreeingModes(NamedTuple):
    """Modes of one kind of hardware that show the bug on the same releases."""

    releases: list[str]
    series: list[Ranges]
    """The first shows the bug on all of `releases`. Each other does so wherever it answered."""


def where_it_reproduces(findings: Findings, scope: Scope) -> str:
    """Returns a phrase such as "on 2.0.4 to 2.3.4, eager only; on 2.9.3 with cuda"."""
    series_at: dict[Hardware, list[Ranges]] = defaultdict(list)
    for ranges in findings.series:
        series_at[ranges.hardware].append(ranges)

    places_of: dict[tuple[tuple[str, ...], str], list[Hardware]] = defaultdict(list)
    for place, series in series_at.items():
        for agreeing in _agreeing_modes(series):
            places_of[tuple(agreeing.releases), _in_modes(agreeing, series, scope)].append(place)

    return "; ".join(
        f"on {scope.name_releases(releases, places)}{scope.with_places(places)}{modes}"
        for (releases, modes), places in places_of.items()
    )


def never_affected(findings: Findings, scope: Scope) -> list[str]:
    """Returns a clause for the hardware on which no release has shown the bug, if there is any.

    Custom builds stand apart here: a bug in a fork leaves the releases beside it never affected.
    """
    affected_places = {ranges.hardware for ranges in findings.series if ranges.windows}
    clean = [
        result
        for result in findings.ran
        if result.shows_bug is False
        and hardware_of(result) not in affected_places
        and version_of(result.tensorflow)
    ]
    return [f"never reproduced on {name_clean_cells(clean, scope)}"] if clean else []


def name_clean_cells(clean: list[Result], scope: Scope) -> str:
    """Names cells without the bug, so that hardware and modes with no answer do not seem clean."""
    name = scope.name_cells(clean)
    if len(scope.places) == 1:
        name += scope.with_places(scope.places)
    modes_are_obvious = scope.modes == [Mode.AS_WRITTEN] or _FORCED_MODES.issubset(scope.modes)
    if not modes_are_obvious:
        name += f", having tried {_name_modes(scope.modes)}"
    return name


def untold_ending(fate: Fate, findings: Findings) -> list[str]:
    """Returns a clause such as "fixed by 2.9.3", unless the history has said as much.

    The history lists where the symptom comes and goes. A fix may come later than the change that
    ended the symptom, and a change later than a fix.
    """
    if fate.proof is None or not says_no(fate.proof):
        return []
    turn = Turn.FIXED if fate.status is Status.FIXED else Turn.CHANGED
    told = {(change.turn, change.boundary.after.tensorflow) for change in findings.changes}
    if (turn, fate.proof.tensorflow) in told and fate.sighting in findings.results:
        return []
    return [f"{turn} by {release_with_its_keras(fate.proof)}"]


def release_with_its_keras(result: Result) -> str:
    """Names a result by its release alone, unless it had legacy Keras, which must be said."""
    return setup_name(result) if is_legacy_keras(result.env) else result.tensorflow


def _agreeing_modes(series: list[Ranges]) -> list[_AgreeingModes]:
    """Groups the modes that show the bug. Two agree if they differ only where one has no answer."""
    groups: list[_AgreeingModes] = []
    affected_series = [ranges for ranges in series if ranges.affected]
    # The mode with the most sightings founds a group, so the others can only lack some of them.
    for ranges in sorted(affected_series, key=lambda ranges: -len(ranges.affected)):
        for group in groups:
            answered = [release for release in group.releases if release in ranges.answers]
            if answered == ranges.affected:
                group.series.append(ranges)
                break
        else:
            groups.append(_AgreeingModes(ranges.affected, [ranges]))
    return groups


def _in_modes(agreeing: _AgreeingModes, all_series: list[Ranges], scope: Scope) -> str:
    """Returns a suffix such as ", eager only" or ", in graph mode but not eager".

    `all_series` has every mode that was tried on the same hardware.
    """
    if scope.modes == [Mode.AS_WRITTEN]:
        return ""
    agreeing_modes = {ranges.mode for ranges in agreeing.series}
    with_bug = [mode for mode in scope.modes if mode in agreeing_modes]
    without_bug = [
        ranges.mode
        for ranges in all_series
        if all(ranges.answers.get(release) is False for release in agreeing.releases)
    ]
    # "Only" claims that every other mode is clean, so each must have been run and have said so.
    other_modes = _FORCED_MODES.union(ranges.mode for ranges in all_series) - agreeing_modes
    if not without_bug:
        words = f", in {_name_modes(with_bug)}"
    elif set(without_bug) == other_modes:
        words = f", {listing(with_bug)} only"
    else:
        words = f", in {_name_modes(with_bug)} but not {' or '.join(without_bug)}"
    return words + _gaps_in_modes(agreeing, scope)


def _gaps_in_modes(agreeing: _AgreeingModes, scope: Scope) -> str:
    """Returns a suffix such as " (no answer for xla on 2.0.4)", or ""."""
    gaps = []
    for ranges in agreeing.series:
        if missing := [release for release in agreeing.releases if release not in ranges.answers]:
            gaps.append(f"{ranges.mode} on {scope.name_releases(missing, [ranges.hardware])}")
    return f" (no answer for {', or for '.join(gaps)})" if gaps else ""


def _name_modes(modes: list[Mode]) -> str:
    return f"{listing(modes)} {'mode' if len(modes) == 1 else 'modes'}"
