"""Says what one result proves about a bug that another result shows.

A "sighting" is a result that shows the bug. A result without it proves a fix only if it is an
upgrade of the sighting (`is_upgrade_of`), does what the case wants (`is_as_wanted`), and had
enough runs (`could_be_luck`).
"""

from runner.catalog.keras import LEGACY_KERAS, is_keras_3
from runner.domain.axes import Mode, release_order, version_of
from runner.domain.case import Role
from runner.domain.result import CaseInfo, Cause, Result, Verdict
from runner.judge.branches import got_to_the_bug
from runner.judge.flakiness import rules_out
from runner.judge.ranges import Hardware, hardware_of

NEVER_STARTED = frozenset((Verdict.NOT_RUN, Verdict.UNSUPPORTED, Verdict.ERROR))
"""The verdicts that say nothing of what the script does in a cell."""


def says_no(result: Result) -> bool:
    """Says whether a result is without the bug. The reference cell is so by definition."""
    return result.shows_bug is False or result.cause is Cause.IS_REFERENCE


def has_failed(result: Result) -> bool:
    """Says whether the script failed, always or sometimes, in a way that is not its symptom."""
    return result.verdict in (Verdict.OTHER_FAILURE, Verdict.FLAKY) and not result.shows_bug


def came_to_an_end(result: Result) -> bool:
    """Says whether the script ended without the bug, well or badly. A time-out is no end."""
    has_timed_out = result.observation is not None and result.observation.timed_out
    return result.verdict in (Verdict.NOT_REPRODUCED, Verdict.OTHER_FAILURE) and not has_timed_out


def is_of_a_release(result: Result) -> bool:
    """Says whether a result is of a published version, and not of a custom build."""
    return version_of(result.tensorflow) is not None


def hardware_and_mode(result: Result) -> tuple[Hardware, Mode]:
    return hardware_of(result), result.mode


def could_be_luck(sighting: Result, clean: Result) -> bool:
    """Says whether the bug is so rare that it may simply have missed all of `clean`'s runs."""
    if sighting.verdict is not Verdict.FLAKY:
        return False
    rate = sighting.runs_reproduced / max(sighting.runs, 1)
    return not rules_out(rate, clean.runs)


def is_as_wanted(case: CaseInfo, result: Result, sighting: Result) -> bool:
    """Says whether a result does what the case wants, and not just something new."""
    if result.cause is Cause.IS_REFERENCE:
        return True
    if result.verdict is not Verdict.NOT_REPRODUCED:
        return False
    if result.cause in (Cause.CHANGED, Cause.CANNOT_TELL):
        return False
    if case.report and result.cell in case.report.still_wrong_in:
        return False
    if result.observation is None or sighting.observation is None:
        return True
    source = case.sources.get(Role.REPRO, "")
    return got_to_the_bug(source, result.observation, failed=sighting.observation)


def is_upgrade_of(result: Result, sighting: Result) -> bool:
    """Says whether `result` is an upgrade of `sighting`.

    In an upgrade, TensorFlow or a pinned package is newer, none is older, and all else is the same.
    """
    if hardware_and_mode(result) != hardware_and_mode(sighting) or not is_of_a_release(result):
        return False
    if not _has_same_variables(result, sighting):
        return False
    steps = [(sighting.tensorflow, result.tensorflow)]
    for package in sighting.pins.keys() | result.pins.keys():
        old, new = _version_in(sighting, package), _version_in(result, package)
        if old and new:
            steps.append((old, new))
    is_any_newer = any(release_order(old) < release_order(new) for old, new in steps)
    is_any_older = any(release_order(old) > release_order(new) for old, new in steps)
    return is_any_newer and not is_any_older


def _has_same_variables(result: Result, other: Result) -> bool:
    """Says whether two results ran with the same variables.

    Legacy Keras keeps the Keras 2 that an old release came with, so it is no change from one.
    """
    differing = {name for name, _ in result.env.items() ^ other.env.items()}
    if differing == {LEGACY_KERAS[0]}:
        return not (
            is_keras_3(result.packages, result.env) or is_keras_3(other.packages, other.env)
        )
    return not differing


def _version_in(result: Result, package: str) -> str | None:
    return result.packages.get(package) or result.pins.get(package)
