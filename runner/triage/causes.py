"""What a triage adds once the bug is seen: the package to blame, the smallest upgrade, and the other modes."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import partial

from msgspec.structs import replace
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from runner.domain.axes import Mode, release_order, skips_a_minor, version_of
from runner.domain.background import Explanation
from runner.domain.environment import usual_name
from runner.domain.result import Result, Verdict
from runner.judge.conclusion import Status, is_as_wanted
from runner.judge.ranges import Boundary, affected_ranges
from runner.lab.culprit import Inquiry, PinnedRuns, Swap, find_culprit, moved_packages, swap_into
from runner.lab.search import first_moved
from runner.triage.outcome import Outcome, Upgrade
from runner.triage.runs import Runs

_ENVIRONMENTS = 12
"""Swaps get what the search leaves of these."""
_FEWEST_SWAPS = 2
_MOST_SWAPS = 6
_OFTEN_THE_FIX = ("keras", "tf-keras", "tensorflow-probability", "numpy")


def with_culprits(outcome: Outcome, runs: Runs) -> Outcome:
    """Swaps packages across each sharp boundary, the newest first."""
    edges = {
        (edge.before.tensorflow, edge.after.tensorflow): edge
        for ranges in reversed(affected_ranges(outcome.results))
        for edge in ranges.boundaries
        if _is_sharp(edge)
    }
    left = _ENVIRONMENTS - outcome.environments
    inquiries: list[Inquiry] = []
    for edge in reversed(edges.values()):
        pinned = runs.pinned(edge.after)
        inquiries.insert(0, find_culprit(edge, pinned, min(max(left, _FEWEST_SWAPS), _MOST_SWAPS)))
        left -= len(inquiries[0].swaps)
    explanations = tuple(
        Explanation(
            before=one.boundary.before.cell,
            after=one.boundary.after.cell,
            package=one.culprit.package,
            versions=(one.culprit.before, one.culprit.after),
            adjacent=one.culprit.adjacent,
        )
        for one in inquiries
        if one.culprit
    )
    return replace(
        outcome, inquiries=tuple(inquiries), case=replace(outcome.case, explanations=explanations)
    )


def with_other_modes(outcome: Outcome, runs: Runs) -> Outcome:
    affected = [runs.cell_of(result) for result in outcome.results if result.shows_bug]
    if not affected:
        return outcome
    newest = max(affected, key=lambda cell: release_order(cell.tensorflow))
    others = [replace(newest, mode=mode) for mode in Mode if mode is not Mode.AS_WRITTEN]
    return replace(outcome, other_modes=tuple(runs.run(others)))


def with_upgrade(outcome: Outcome, runs: Runs) -> Outcome:
    """For a report that was run in the user's own packages."""
    own, fate = outcome.reported, outcome.conclusion.fate
    if own is None or own.verdict is not Verdict.REPRODUCED:
        return outcome
    upgrade = smallest_upgrade(
        own,
        [canonicalize_name(Requirement(text).name) for text in outcome.header.dependencies],
        fate.proof if fate and fate.status is Status.FIXED else None,
        runs.pinned(own),
        lambda one: is_as_wanted(outcome.case, runs.confirm(runs.cell_of(one)), own),
    )
    return replace(outcome, upgrade=upgrade)


def smallest_upgrade(
    own: Result,
    imported: Sequence[str],
    fixed_release: Result | None,
    runs: PinnedRuns,
    is_fixed: Callable[[Result], bool],
) -> Upgrade:
    """One package, to its first version without the bug, with TensorFlow held. Failing that, `fixed_release`."""
    tried: list[Swap] = []

    def fixes(package: str, version: str) -> bool | None:
        if not runs.resolves(own.tensorflow, {package: version}):
            return None
        tried.append(swap_into(own, {package: version}, runs))
        moved = tried[-1].moved
        return None if moved and not is_fixed(tried[-1].result) else moved

    for package in dict.fromkeys([*_OFTEN_THE_FIX, *imported]):
        if package not in own.packages or usual_name(package) == "tensorflow":
            continue
        newer = _installable(own, package, runs)
        if newer and fixes(package, newer[-1]):
            _, first = first_moved([own.packages[package], *newer], partial(fixes, package))
            proof = next(swap.result for swap in tried if swap.pins == {package: first})
            return Upgrade(proof, _install(own, proof), tuple(tried))
    return Upgrade(
        fixed_release, _install(own, fixed_release) if fixed_release else {}, tuple(tried)
    )


def _installable(own: Result, package: str, runs: PinnedRuns) -> list[str]:
    """The newer versions, up to the first that TensorFlow's bounds or the Python refuse."""
    newer = [
        version
        for version in runs.versions(package)
        if Version(version) > Version(own.packages[package])
    ]
    return newer[
        : bisect_left(
            newer, True, key=lambda version: not runs.resolves(own.tensorflow, {package: version})
        )
    ]


def _install(own: Result, proof: Result) -> dict[str, str]:
    moved = sorted(
        moved_packages(own, proof),
        key=lambda name: name not in proof.pins and usual_name(name) != "tensorflow",
    )
    return {name: proof.packages[name] for name in moved}


def _is_sharp(edge: Boundary) -> bool:
    """Across a gap, or with a bug that only sometimes shows, a swap would prove little."""
    before, after = version_of(edge.before.tensorflow), version_of(edge.after.tensorflow)
    return (
        edge.is_certain
        and before is not None
        and after is not None
        and not skips_a_minor(before, after)
    )
