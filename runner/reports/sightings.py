"""The clauses of an answer that say where a bug was seen, and where it was looked for in vain."""

from collections import defaultdict

from runner.judge.ranges import Ranges
from runner.model.axes import Mode, Place, version_of
from runner.model.result import Result
from runner.reports.findings import Findings
from runner.reports.phrases import listing

_FORCED_MODES = frozenset((Mode.EAGER, Mode.GRAPH, Mode.XLA))


def sightings(findings: Findings) -> list[str]:
    series_at: dict[Place, list[Ranges]] = defaultdict(list)
    for ranges in findings.series:
        series_at[ranges.place].append(ranges)
    places_of: dict[tuple[tuple[str, ...], str], list[Place]] = defaultdict(list)
    for place, series in series_at.items():
        for releases, agreeing in _agreeing_modes(series):
            places_of[tuple(releases), _in_modes(findings, releases, agreeing, series)].append(place)
    return [
        f"on {findings.scope.name_releases(releases, places)}{findings.with_places(places)}{modes}"
        for (releases, modes), places in places_of.items()
    ]


def _agreeing_modes(series: list[Ranges]) -> list[tuple[list[str], list[Ranges]]]:
    """Modes share a clause if they differ only where one of them has no answer."""
    groups: list[tuple[list[str], list[Ranges]]] = []
    for affected, ranges in sorted(((ranges.affected, ranges) for ranges in series), key=lambda pair: -len(pair[0])):
        if not affected:
            break
        for releases, agreeing in groups:
            if [release for release in releases if release in ranges.answers] == affected:
                agreeing.append(ranges)
                break
        else:
            groups.append((affected, [ranges]))
    return groups


def _in_modes(findings: Findings, releases: list[str], agreeing: list[Ranges], series: list[Ranges]) -> str:
    if findings.scope.modes == [Mode.AS_WRITTEN]:
        return ""
    yes = [mode for mode in findings.scope.modes if any(ranges.mode is mode for ranges in agreeing)]
    no = [ranges.mode for ranges in series if all(ranges.answers.get(release) is False for release in releases)]
    if no and set(no) == _FORCED_MODES.union(ranges.mode for ranges in series).difference(yes):
        text = f", {listing(yes)} only"
    else:
        text = f", in {listing(yes)} {'mode' if len(yes) == 1 else 'modes'}"
        text += f" but not {' or '.join(no)}" if no else ""
    gaps = [
        f"{ranges.mode} on {findings.scope.name_releases(missing, [ranges.place])}"
        for ranges in agreeing[1:]
        if (missing := [release for release in releases if release not in ranges.answers])
    ]
    return f"{text} (no answer for {', or for '.join(gaps)})" if gaps else text


def places_never_affected(findings: Findings) -> list[str]:
    """Custom builds stand apart here: a bug in a fork leaves the releases beside it never affected."""
    affected = {ranges.place for ranges in findings.affected if ranges.windows}
    cleared = [
        result
        for result in findings.ran
        if result.shows_bug is False
        and (result.target, result.platform) not in affected
        and version_of(result.tensorflow)
    ]
    return [f"never reproduced on {_name_cleared(cleared, findings)}"] if cleared else []


def cleared_cells(findings: Findings) -> str:
    return _name_cleared([result for result in findings.ran if result.shows_bug is False], findings)


def _name_cleared(cleared: list[Result], findings: Findings) -> str:
    """Named within all that was asked for, so that hardware and modes that gave no answer are not read as cleared."""
    modes = findings.scope.modes
    speaks_for_itself = modes == [Mode.AS_WRITTEN] or _FORCED_MODES.issubset(modes)
    tried = "" if speaks_for_itself else f", having tried {listing(modes)} {'mode' if len(modes) == 1 else 'modes'}"
    sole_place = findings.with_places(findings.scope.places) if len(findings.scope.places) == 1 else ""
    return f"{findings.scope.name_cells(cleared)}{sole_place}{tried}"
