"""Words whether a report's script still does what it did for the reporter."""

from runner.domain.axes import skips_a_minor, version_of
from runner.domain.background import Reported
from runner.domain.result import Result
from runner.judge.conclusion import Conclusion, Drift, Status, failing_line
from runner.reports.answers.sightings import release_with_its_keras
from runner.reports.cell_names import setup_name
from runner.reports.phrases import failure_of, listing, quoted


def drift_answer(conclusion: Conclusion, report: Reported, drift: Drift) -> list[str]:
    """Returns the headline of an `unchanged` or a `changed` with no symptom, and its details."""
    if drift.status is Status.UNCHANGED:
        lines = _unchanged(conclusion, report, drift)
    else:
        lines = _changed(conclusion, report, drift)
    if conclusion.own is None:
        lines.append("The report names no version.")
    if report.other_hardware:
        lines.append(f"The report mentions {listing(report.other_hardware)}, which was not tried.")
    return lines


def _unchanged(conclusion: Conclusion, report: Reported, drift: Drift) -> list[str]:
    if drift.other is drift.start:
        headline = f"Unchanged: it was reported on {_newest_name(conclusion, drift.other)}."
    else:
        newest, start = (
            _newest_name(conclusion, drift.other),
            _start_name(conclusion, report, drift),
        )
        headline = f"Unchanged: the script gives the same results on {newest} as {start}."
    return [headline, "So if those results show a bug, it is still there."]


def _changed(conclusion: Conclusion, report: Reported, drift: Drift) -> list[str]:
    start, other = drift.start, drift.other
    if start.has_no_symptom and other.has_no_symptom:
        what = "gives other results"
        detail = (
            f"On {other.tensorflow} against {start.tensorflow}, "
            f"{quoted(drift.comparison.difference)}."
        )
    else:
        what = "gets less far" if start.has_no_symptom else "ends in another way"
        detail = f"{_ending(other)} {_ending(start)}"
    where = release_with_its_keras(other)
    before = _start_name(conclusion, report, drift)
    headline = f"Changed: on {where} the script {what} than {before}."
    lines = [headline, detail]
    older, newer = version_of(drift.last_alike.tensorflow), version_of(other.tensorflow)
    if older and newer and skips_a_minor(older, newer) and drift.last_alike is not start:
        lines.append(f"The change came after {older}, and by {newer}.")
    return [*lines, "The report does not settle whether that is a fix."]


def _ending(result: Result) -> str:
    if result.has_no_symptom:
        return f"On {result.tensorflow} it runs to its end."
    line = failing_line(result)
    place = f" at line {line}" if line else ""
    return f"On {result.tensorflow} it fails{place} with {failure_of(result).rstrip('.')}."


def _newest_name(conclusion: Conclusion, newest: Result) -> str:
    name = release_with_its_keras(newest)
    return f"the latest release ({name})" if newest.tensorflow == conclusion.latest else name


def _start_name(conclusion: Conclusion, report: Reported, drift: Drift) -> str:
    name = setup_name(drift.start)
    if conclusion.own is None:
        return f"on {name}"
    nearest = "the nearest to " if report.differences else ""
    return f"in {nearest}the reporter's set-up ({name})"
