"""Bisecting a package's versions, with a rule in the place of TensorFlow."""

from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from runner.domain.culprit import Culprit
from runner.lab.packages import bisect_package
from runner.lab.search import Mark
from runner.lab.swaps import find_culprit

VERSIONS = [f"1.{minor}" for minor in range(12)]
OWN = {"2.1.0": VERSIONS[0], "2.2.0": VERSIONS[-1]}


class Runs:
    """Each release has its own version of `lib`. A result has no verdict, so only `mark` tells."""

    def __init__(self, bad_versions, refused=()):
        self.bad_versions, self.refused = bad_versions, refused

    def resolves(self, release, pins):
        return pins.get("lib") not in self.refused

    def run(self, release, pins):
        return SimpleNamespace(tensorflow=release, packages={"lib": OWN[release]} | pins)

    def versions(self, package):
        return VERSIONS

    def mark(self, result):
        return Mark.of(result.packages["lib"] in self.bad_versions)


@given(
    st.integers(1, len(VERSIONS) - 1),
    st.booleans(),
    st.permutations(list(OWN)),
    st.sets(st.sampled_from(VERSIONS[1:-1]), max_size=5),
)
def test_the_culprit_is_true_from_either_side_for_a_bug_and_a_fix(turn, is_fix, releases, refused):
    runs = Runs(VERSIONS[:turn] if is_fix else VERSIONS[turn:], refused)
    held, other = releases
    culprit, swaps = bisect_package(runs.run(held, {}), "lib", OWN[other], runs, runs.mark)
    older, newer = VERSIONS.index(culprit.older), VERSIONS.index(culprit.newer)
    assert older < turn <= newer
    assert (culprit.good in runs.bad_versions, culprit.bad in runs.bad_versions) == (False, True)
    assert culprit.adjacent == (newer == older + 1)
    assert culprit.adjacent or refused
    assert {swap.result.tensorflow for swap in swaps} <= {held}


def test_swapping_finds_the_package_and_then_its_version():
    runs = Runs(VERSIONS[4:])
    before, after = (runs.run(release, {}) for release in OWN)
    report = find_culprit(before, after, runs, environments=2, mark=runs.mark)
    assert report.culprit == Culprit("lib", "1.3", "1.4", adjacent=True, good="1.3")
