import itertools

import pytest

from runner.shrink.oracle import Baseline, CandidateRunner, Oracle
from tests.world import BUG, CELL, PASSES, RAISES


@pytest.mark.parametrize(("held_run", "other_run"), [(RAISES, PASSES), (PASSES, RAISES)])
def test_a_candidate_that_is_right_only_by_luck_is_not_confirmed_on_either_side(
    world, held_run, other_run
):
    with world.lab() as lab:
        runner = CandidateRunner(lab, BUG, BUG.header)
        world.behave = lambda job: held_run
        oracle = Oracle(runner, [Baseline(CELL, runner.run("pass", CELL))], raises_itself=False)
        assert oracle.confirms("pass", 5)
        turns = itertools.cycle([held_run, held_run, other_run])
        world.behave = lambda job: next(turns)
        assert oracle.passes("pass")
        assert not oracle.confirms("pass", 5)
