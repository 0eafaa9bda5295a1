"""What runs showed only adds up: across repeats, reruns, shards and merges."""

import itertools
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from runner.domain.axes import Mode, Target
from runner.domain.case import Case
from runner.domain.result import Device, Evidence, ResultSet, Verdict
from runner.judge.evidence import added_up
from runner.judge.verdicts import judge
from runner.store.case_info import case_info
from runner.store.folder import ResultFolder
from runner.store.merge import merge
from tests.store.test_results import info, result
from tests.world import BUG, CELL, PASSES, RAISES, TIMES_OUT


def shard(number, outcomes):
    """A result whose runs did, or did not, show the bug."""
    seen, unseen = (
        tuple(f"{number}.{n}" for n, one in enumerate(outcomes) if one is side)
        for side in (True, False)
    )
    verdict = "flaky" if seen and unseen else "reproduced" if seen else "not-reproduced"
    counts = {"runs": len(outcomes), "runs_reproduced": len(seen)}
    return replace(
        result(verdict, str(number)), **counts, evidence=Evidence(seen, unseen), timeout=60
    )


def counted(results):
    (one,) = results
    return one.verdict, one.evidence


SHARDS = st.lists(st.lists(st.booleans(), min_size=1, max_size=4), min_size=1, max_size=5)


@given(SHARDS, st.randoms(use_true_random=False))
def test_any_order_grouping_or_repetition_gives_the_same_sum(outcomes, random):
    shards = [shard(number, one) for number, one in enumerate(outcomes)]
    (whole,) = added_up(shards)
    runs = [one for own in outcomes for one in own]
    assert (len(whole.evidence.seen), len(whole.evidence.unseen)) == (
        runs.count(True),
        runs.count(False),
    )
    assert whole.shows_bug is any(runs)
    if any(runs):
        assert (whole.runs_reproduced, whole.runs) == (sum(runs), len(runs))
        assert (whole.verdict is Verdict.REPRODUCED) is all(runs)
    shuffled = random.sample(shards * 2, len(shards) * 2)
    assert added_up(shuffled) == [whole]
    so_far = []
    for one in shuffled:
        so_far = added_up([*so_far, one])
    assert counted(so_far) == counted([whole])


def test_a_lost_run_takes_nothing_from_the_sightings_before_it():
    lost = replace(PASSES, fault="the run was lost")
    for runs in itertools.permutations([RAISES, PASSES, lost]):
        judged = judge(BUG, Mode.AS_WRITTEN, runs)
        assert (judged.verdict, judged.runs_reproduced, judged.runs) == ("flaky", 1, 2)
    assert judge(BUG, Mode.AS_WRITTEN, [PASSES, lost]).verdict == "error"


def test_a_clean_run_that_printed_the_same_does_not_erase_a_sighting():
    leaks, clean = (
        replace(shard(n, [seen]), signature="output 1") for n, seen in enumerate([True, False])
    )
    assert added_up([leaks, clean])[0].verdict == "flaky"


@pytest.mark.parametrize("later", ["unsupported", "error", "not-run", "other-failure"])
def test_no_later_verdict_erases_a_sighting(later):
    assert added_up([shard(1, [True]), result(later, "2")])[0].shows_bug


def test_cards_stay_apart():
    a100 = replace(shard(1, [True] * 5), target=Target.CUDA, device=Device("NVIDIA A100"))
    t4 = replace(shard(2, [False] * 5), target=Target.CUDA, device=Device("Tesla T4"))
    no_card = replace(result("not-run", "3"), target=Target.CUDA)
    assert merge([ResultSet(results=(t4, no_card, a100))]).results == (a100, t4)


@pytest.mark.parametrize(("seconds", "verdict"), [(30, "not-reproduced"), (0.1, "flaky")])
def test_a_longer_time_out_tells_slow_work_from_a_hang(seconds, verdict):
    hangs = replace(shard(1, [True]), timeout=5, observation=replace(TIMES_OUT, seconds=5))
    ends = replace(shard(2, [False]), timeout=60, observation=replace(PASSES, seconds=seconds))
    for first, second in itertools.permutations([hangs, ends]):
        assert (
            added_up([replace(first, finished_at="1"), replace(second, finished_at="2")])[0].verdict
            == verdict
        )


def test_a_stored_no_without_its_runs_gives_way_to_a_new_sighting():
    assert added_up([result("not-reproduced", "1"), shard(2, [True])])[0].verdict == "reproduced"


def test_reruns_add_up_in_a_folder_and_reused_runs_count_once(world, tmp_path):
    def run(**options):
        folder = ResultFolder(tmp_path / "results", on_damage=pytest.fail)
        folder.open_for_writing([case_info(Case("bug", (BUG,)))], None)
        with world.lab(**options) as lab:
            (found,) = lab.carry_out([(BUG, CELL)], folder)
        return found.verdict, found.runs_reproduced, found.runs

    world.behave = lambda job: RAISES
    assert run() == run() == ("reproduced", 1, 1)
    world.behave = lambda job: PASSES
    assert run(fresh=True) == run() == run() == ("flaky", 1, 2)


def any_result(number, random):
    """Returns a result of one cell, of any kind that the rules for adding up tell apart."""
    outcomes = random.choice([[True], [False], [True, False], [False, False]])
    made = replace(
        shard(number, outcomes),
        lock_hash=random.choice("ab"),
        timeout=random.choice([5, 60]),
        observation=random.choice(
            [
                replace(PASSES, seconds=random.choice([0.1, 30])),
                replace(TIMES_OUT, seconds=5),
                replace(PASSES, outside_code=True),
                replace(PASSES, outside_files={"data": random.choice(["", "old", "new"])}),
            ]
        ),
    )
    if random.random() < 0.7:
        return made
    verdict = Verdict(random.choice(["unsupported", "error", "not-run", "other-failure", "flaky"]))
    made = replace(made, verdict=verdict, runs_reproduced=0)
    names = made.evidence.seen + made.evidence.unseen
    return replace(made, evidence=Evidence(unseen=names if made.is_answer else ()))


@pytest.mark.parametrize("seed", range(4))
def test_merging_is_associative_commutative_and_idempotent(seed):
    random = Random(seed)
    for _ in range(150):
        results = [any_result(number, random) for number in range(random.randint(2, 8))]
        sets = [ResultSet(cases=(info("new", "0"),), results=(one,)) for one in results]
        whole = merge(sets)
        pending = [*sets, *random.sample(sets, 2)]
        while len(pending) > 1:
            random.shuffle(pending)
            size = random.randint(2, len(pending))
            pending[:size] = [merge(pending[:size])]
        assert pending == [whole]
        assert merge([whole, whole]) == merge([whole, *sets]) == whole


def test_reruns_of_one_kind_do_not_make_a_result_grow():
    (whole,) = added_up([shard(number, [number == 3]) for number in range(10)])
    assert (whole.runs, len(whole.parts), whole.superseded) == (10, 2, ())
