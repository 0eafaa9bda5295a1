"""The one policy for repeats, and the one check that a run used its cell."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from runner.domain.axes import Mode
from runner.domain.result import Cause, Verdict
from runner.domain.run import Obstacle
from runner.judge.flakiness import rules_out, runs_that_rule_out, shows_more_often
from runner.lab import repeats
from runner.lab.trials import Conditions
from tests.world import BUG, CELL, PASSES, RAISES

LATER = replace(CELL, mode=Mode.EAGER)


def one_in(count):
    turns = itertools.cycle([RAISES, *[PASSES] * (count - 1)])
    return lambda job: next(turns)


@given(st.integers(1, repeats.RUNS_FOR_A_RATE - 1))
def test_the_planned_runs_rule_out_any_rate_that_was_measured(sightings):
    rate = sightings / repeats.RUNS_FOR_A_RATE
    assert rules_out(rate, repeats.to_rule_out(rate))


@given(st.floats(0.001, 0.999))
def test_no_fewer_runs_would_rule_a_bug_out(rate):
    runs = runs_that_rule_out(rate)
    assert rules_out(rate, runs)
    assert not rules_out(rate, runs - 1)


def test_a_few_more_sightings_are_chance_and_many_are_not():
    assert not shows_more_often(3, 20, 0, 20)
    assert shows_more_often(6, 20, 0, 20)
    assert not shows_more_often(0, 20, 6, 20)


def test_a_steady_outcome_is_confirmed_with_a_few_runs(world):
    world.behave = lambda job: RAISES
    with world.lab() as lab:
        result = lab.trials(BUG).confirm(CELL)
    assert (result.verdict, result.runs) == (Verdict.REPRODUCED, repeats.RUNS_TO_CONFIRM)


def test_once_a_bug_is_flaky_a_clean_cell_gets_enough_runs_to_rule_it_out(world):
    with world.lab() as lab:
        trials = lab.trials(BUG)
        world.behave = one_in(10)
        flaky = trials.confirm(CELL)
        world.behave = lambda job: PASSES
        clean = trials.result(LATER)
    assert (flaky.verdict, flaky.runs_reproduced, flaky.runs) == (Verdict.FLAKY, 2, 20)
    assert clean.verdict is Verdict.NOT_REPRODUCED
    assert rules_out(2 / 20, clean.runs)


def test_a_variant_of_a_flaky_script_is_not_cleared_by_one_lucky_run(world):
    with world.lab() as lab:
        trials = lab.trials(BUG)
        world.behave = one_in(4)
        trials.confirm(CELL)
        turns = itertools.cycle([PASSES, PASSES, PASSES, RAISES])
        world.behave = lambda job: next(turns)
        assert trials.with_files({"notes.txt": b"edited"}).result(CELL).shows_bug


def test_forked_repeats_clear_a_cell_only_beside_a_fresh_process(world):
    world.behave = lambda job: replace(PASSES, process="forked" if job["fork"] else "fresh")
    script_that_forks = replace(BUG, files=(("repro.py", b"import tensorflow"),))
    with world.lab() as lab:
        lab.trials(script_that_forks, Conditions(forked_repeats=True)).confirm(CELL)
    forks = [job["fork"] for job in world.jobs]
    assert (forks.count(True), forks.count(False)) == (4, 1)


@pytest.mark.parametrize(("mode", "undone"), [(Mode.XLA, "compiled"), (Mode.GRAPH, "traced")])
def test_a_run_that_did_not_use_its_mode_is_no_answer_by_any_route(world, mode, undone):
    world.behave = lambda job: replace(PASSES, **{undone: 0})
    cell = replace(CELL, mode=mode)
    with world.lab() as lab:
        trials = lab.trials(BUG)
        unjudged = trials.unjudged_run(cell)
        judged = [trials.result(cell), *trials.each_run(cell), *trials.new_runs(cell)]
    assert isinstance(unjudged, Obstacle)
    assert unjudged.cause is Cause.MODE_NOT_KEPT
    assert {outcome.verdict for outcome in judged} == {Verdict.UNSUPPORTED}
