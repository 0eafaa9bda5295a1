"""A case's boundaries and gaps, a sentence each."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from runner.judge.ranges import Ranges
from runner.reports.findings import Findings
from runner.reports.phrases import listing, sentence


def history_lines(findings: Findings) -> list[str]:
    return [*_boundaries(findings), *_gaps(findings)]


def _boundaries(findings: Findings) -> Iterator[str]:
    for turn in findings.turns:
        boundary = turn.boundary
        line = sentence([findings.name_turn(turn)])
        if changed := boundary.also_changed:
            line += f" Also changed from {boundary.before.tensorflow}: {', '.join(changed)}."
        yield line


def _gaps(findings: Findings) -> Iterator[str]:
    answering = [ranges for ranges in findings.series if ranges.answers]
    series_of: dict[str, list[Ranges]] = defaultdict(list)
    for ranges in answering:
        if ranges.untried:
            series_of[f"Minors not tried: {listing(ranges.untried)}"].append(ranges)
        if ranges.unanswered:
            unanswered = findings.scope.name_releases(ranges.unanswered, [ranges.place])
            series_of[f"Tried, with no answer: {unanswered}"].append(ranges)
    for gap, series in series_of.items():
        yield f"{gap}{_limited_to(series, answering, findings)}."


def _limited_to(series: Sequence[Ranges], among: Sequence[Ranges], findings: Findings) -> str:
    return "" if len(series) == len(among) else f", for {findings.name_series(series)}"
