"""The pool and the engine on a fake back end, whose runs do what each test tells them to."""

import threading

import msgspec

from runner.backends.gpus import Gpu, GpuSearch
from runner.backends.protocol import Host
from runner.domain.axes import Mode, Platform, Target, Variant
from runner.matrix.cases import script_from_text
from tests.support import case
from tests.world import BUG, CELL, HEALTHY, PASSES, RAISES, TIMES_OUT


def test_one_session_serves_every_mode_and_other_variables_get_their_own(world):
    with world.lab() as lab:
        lab.carry_out([(BUG, msgspec.structs.replace(CELL, mode=mode)) for mode in Mode])
        assert (world.sessions, [job["mode"] for job in world.jobs]) == (1, list(Mode))
        lab.trials(BUG).result(msgspec.structs.replace(CELL, variant=Variant(env=(("A", "1"),))))
        assert (world.sessions, world.jobs[-1]["env"]) == (2, {"A": "1"})


def test_a_time_out_that_is_not_about_a_hang_holds_no_other_job(world):
    other_has_run = threading.Event()

    def behave(job):
        if job["env"]:
            other_has_run.set()
            return PASSES
        assert other_has_run.wait(300)
        return TIMES_OUT

    world.behave = behave
    with world.lab(jobs=2) as lab:
        results = lab.carry_out(
            [(BUG, CELL), (BUG, msgspec.structs.replace(CELL, variant=Variant(env=(("A", "1"),))))]
        )
    assert [result.verdict for result in results] == ["other-failure", "not-reproduced"]
    assert not [event for event in world.events if getattr(event, "doing", "") == "running alone"]


def test_a_rare_sighting_outlasts_later_runs(world):
    world.behave = lambda job: RAISES if len(world.jobs) == 7 else PASSES
    assert [world.verdict(repeat=20), world.verdict()] == ["flaky", "flaky"]
    world.verdict(fresh=True)
    assert world.verdict() == "flaky"


def test_a_hang_that_does_not_repeat_leaves_its_trace(world):
    world.behave = lambda job: TIMES_OUT if len(world.jobs) == 1 else PASSES
    assert (
        world.verdict(script_from_text("bug", case("pass", symptom="{ hangs = true }"))) == "flaky"
    )


def test_a_failed_probe_is_not_kept_and_fresh_asks_again(world):
    world.probe = RAISES
    assert world.verdict() == "error"
    world.probe = HEALTHY
    assert world.verdict() == "not-reproduced"
    world.probe = RAISES
    assert world.verdict(fresh=True) == "error"


def test_a_failure_in_an_environment_that_lost_files_is_no_verdict_and_is_not_reused(world):
    def lose_files(job):
        world.is_built = lambda lock: False
        return RAISES

    world.behave = lose_files
    assert world.verdict() == "error"
    world.behave, world.is_built = lambda job: PASSES, lambda lock: True
    assert world.verdict() == "not-reproduced"


def test_a_gpus_run_is_not_held_to_a_cpu_jobs_share_of_the_memory(world):
    world.host = Host(Platform.LINUX_X86_64, "fake", "fake", 16, 32 * 2**30)
    world.find_gpus = lambda: GpuSearch((Gpu("0", "Tesla T4"),))
    with world.lab(jobs=None) as lab:
        world.probe = msgspec.structs.replace(
            HEALTHY, stdout=HEALTHY.stdout.replace("CPU", "GPU").replace(": 0", ": 1")
        )
        lab.trials(BUG).result(msgspec.structs.replace(CELL, target=Target.CUDA))
    assert world.jobs[-1]["memory"] >= 8 * 2**30
