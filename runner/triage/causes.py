"""Adds to an outcome whose bug was seen: the package to blame, an upgrade, and the other modes."""

from bisect import bisect_left
from collections.abc import Callable, Sequence

from msgspec.structs import replace
from packaging.version import Version

from runner.domain.axes import Mode, release_order, skips_a_minor, version_of
from runner.domain.background import Explanation
from runner.domain.environment import usual_name
from runner.domain.result import Result, Verdict
from runner.judge.conclusion import Status, is_as_wanted
from runner.lab.packages import (
    PinnedRuns,
    Swap,
    bisect_package,
    mark_by_symptom,
    moved_packages,
    swap_into,
)
from runner.lab.search import Mark
from runner.lab.swaps import SwapReport, find_culprit
from runner.triage.outcome import Outcome, Upgrade
from runner.triage.runs import ScriptRuns

_ENVIRONMENTS = 12
"""A triage aims to build no more than these. Swaps get what the search of releases has left."""
_FEWEST_SWAPS = 2
_MOST_SWAPS = 6
"""Each boundary gets a number of swaps between these two, however many environments are left."""
_OFTEN_THE_FIX = ("keras", "tf-keras", "tensorflow-probability", "numpy")


def with_culprits(outcome: Outcome, runs: ScriptRuns) -> Outcome:
    """Swaps packages across each sharp boundary, to learn whether one of them is to blame."""
    environments_left = _ENVIRONMENTS - outcome.environments
    reports: list[SwapReport] = []
    for before, after in reversed(_sharp_boundaries(outcome)):  # The newest matters most.
        allowed = min(max(environments_left, _FEWEST_SWAPS), _MOST_SWAPS)
        report = find_culprit(before, after, runs.with_other_packages(after), allowed)
        environments_left -= len(report.swaps)
        reports.insert(0, report)
    explanations = tuple(
        Explanation(before=report.before.cell, after=report.after.cell).with_culprit(report.culprit)
        for report in reports
        if report.culprit
    )
    case = replace(outcome.case, explanations=explanations)
    return replace(outcome, swap_reports=tuple(reports), case=case)


def with_other_modes(outcome: Outcome, runs: ScriptRuns) -> Outcome:
    """Runs the newest release that has the bug in each forced mode."""
    affected = [runs.cell_of(result) for result in outcome.results if result.shows_bug]
    if not affected:
        return outcome
    newest = max(affected, key=lambda cell: release_order(cell.tensorflow))
    others = [replace(newest, mode=mode) for mode in Mode if mode is not Mode.AS_WRITTEN]
    return replace(outcome, other_modes=tuple(runs.run_all(others)))


def with_upgrade(outcome: Outcome, runs: ScriptRuns) -> Outcome:
    """Looks for the smallest upgrade that fixes a bug which shows in the user's own packages."""
    own = outcome.reported
    if own is None or own.verdict is not Verdict.REPRODUCED:
        return outcome

    def is_fixed(result: Result) -> bool:
        return is_as_wanted(outcome.case, runs.confirm(runs.cell_of(result)), own)

    fate = outcome.conclusion.fate
    fixed_release = fate.proof if fate and fate.status is Status.FIXED else None
    pinned = runs.with_other_packages(own)
    upgrade = smallest_upgrade(own, outcome.imported_packages, fixed_release, pinned, is_fixed)
    return replace(outcome, upgrade=upgrade)


def smallest_upgrade(
    own: Result,
    imported: Sequence[str],
    fixed_release: Result | None,
    runs: PinnedRuns,
    is_fixed: Callable[[Result], bool],
) -> Upgrade:
    """Returns an upgrade of one package to its first fixed version, with TensorFlow held.

    Failing that, the upgrade is to `fixed_release`, if there is one.
    """

    def mark(result: Result) -> Mark:
        """Marks a version by the symptom.

        A version that loses the symptom and is still not right is no upgrade to offer.
        """
        if result.shows_bug is False and not is_fixed(result):
            return Mark.SKIP
        return mark_by_symptom(result)

    tried: list[Swap] = []
    for package in dict.fromkeys([*_OFTEN_THE_FIX, *imported]):
        newest = _newest_installable(own, package, runs)
        if newest is None:
            continue
        tried.append(swap_into(own, {package: newest}, runs, mark))
        if tried[-1].moved:
            culprit, swaps = bisect_package(own, package, newest, runs, mark)
            tried += swaps
            proof = next(swap.result for swap in tried if swap.pins == {package: culprit.good})
            return Upgrade(proof, _to_install(own, proof), tuple(tried))
    install = _to_install(own, fixed_release) if fixed_release else {}
    return Upgrade(fixed_release, install, tuple(tried))


def _newest_installable(own: Result, package: str, runs: PinnedRuns) -> str | None:
    """Returns the newest upgrade of a package that this TensorFlow and Python accept, if any."""
    if package not in own.packages or usual_name(package) == "tensorflow":
        return None
    installed = Version(own.packages[package])
    newer = [version for version in runs.versions(package) if Version(version) > installed]

    def is_refused(version: str) -> bool:
        return not runs.resolves(own.tensorflow, {package: version})

    # Once a version is refused so are the later ones, and each question takes seconds.
    first_refused = bisect_left(newer, True, key=is_refused)
    return newer[first_refused - 1] if first_refused else None


def _to_install(own: Result, proof: Result) -> dict[str, str]:
    """Returns the versions that differ in `proof`: those chosen, then those that came along."""

    def came_along(name: str) -> bool:
        return name not in proof.pins and usual_name(name) != "tensorflow"

    names = sorted(moved_packages(own, proof), key=came_along)
    return {name: proof.packages[name] for name in names}


def _sharp_boundaries(outcome: Outcome) -> list[tuple[Result, Result]]:
    """Returns both sides of each boundary that is worth a swap, oldest first.

    Across a gap in the releases, or with a flaky bug, a swap would prove little. Modes that have
    their boundary between the same releases share one.
    """
    sides: dict[tuple[str, str], tuple[Result, Result]] = {}
    for boundary in outcome.conclusion.boundaries:
        before, after = map(version_of, boundary.versions)
        if boundary.is_certain and before and after and not skips_a_minor(before, after):
            sides.setdefault(boundary.versions, (boundary.before, boundary.after))
    return list(sides.values())
