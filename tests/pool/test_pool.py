"""The pool and the engine on a fake back end, whose runs do what each test tells them to."""

import contextlib
import json
import threading
from pathlib import Path

import msgspec
import pytest

from runner.backends.gpus import Gpu, GpuSearch
from runner.backends.protocol import Host
from runner.engine.evaluation import evaluate
from runner.engine.plans import carry_out
from runner.matrix.cases import script_from_text
from runner.model.axes import BackendName, Cell, Mode, Platform, Target, Variant
from runner.model.environment import Lock, Recipe
from runner.model.observation import Observation, Raised
from runner.model.plan import Settings
from runner.pool.machine import Machine
from runner.pool.options import Options
from runner.pool.pool import Pool
from runner.system.cache import Cache
from tests.support import case

CELL = Cell("2.9.3", Target.CPU, Platform.LINUX_X86_64, Mode.AS_WRITTEN)
PASSES = Observation(process="fresh", seconds=1, exit_code=0, traced=1, compiled=1, ran_eagerly=True)
RAISES = msgspec.structs.replace(PASSES, exit_code=1, exceptions=(Raised(("KeyError",), "lost"),))
TIMES_OUT = msgspec.structs.replace(PASSES, exit_code=None, timed_out=True)
HEALTHY = msgspec.structs.replace(
    PASSES, stdout='{"version": "2.9.3", "gpus": 0, "placed_on": "CPU", "right_value": true}'
)
BUG = script_from_text("bug", case("pass", symptom='{ raises = "KeyError" }'))


class World:
    """The back end, its environments and their harnesses, and the planner, all in one."""

    name, announcement, paths = BackendName.NATIVE, "Running.", dict[str, str]()
    host = Host(Platform.LINUX_X86_64, "fake", "fake", 2, 2**34)

    def __init__(self, folder):
        self.machine = Machine(Cache(Path(folder)), BackendName.NATIVE, Settings())
        self.machine.backend = lambda name: self
        self.behave, self.probe = lambda job: PASSES, HEALTHY
        self.sessions, self.jobs, self.events = 0, [], []

    def pool(self, **options):
        return Pool(self.machine, self, Settings(), Options(**{"jobs": 1} | options), self.events.append)

    def verdict(self, script=BUG, **options):
        with self.pool(**options) as pool:
            return evaluate(pool, script, CELL).verdict

    def recipe(self, cell):
        fields = {"python": "3.8", "cutoff": "", "conda_cutoff": "", "distribution": "tensorflow"}
        return Recipe(tensorflow="2.9.3", version="2.9.3", target=cell.target, platform=cell.platform, **fields)

    def start(self, limits, gpu):
        self.sessions += 1
        return self

    def exchange(self, request):
        job = json.loads(request)
        if job["script"] == "probe.py":
            return msgspec.json.encode(self.probe)
        self.jobs.append(job)
        return msgspec.json.encode(self.behave(job))

    def provide(self, *_):
        return contextlib.nullcontext(self)

    def is_built(self, lock):
        return True

    def inventory(self):
        return []

    def close(self):
        return ""

    kill = remove_orphans = remove_unfinished = close


@pytest.fixture
def world(tmp_path, monkeypatch):
    lock = Lock(
        name="fake", hash="0" * 16, python=(), toolkit=(), requirements="", wheel=None, packages={"python": "3.8"}
    )
    monkeypatch.setattr("runner.environments.locking.known_lock", lambda *_: lock)
    return World(tmp_path)


def test_one_session_serves_every_mode_and_other_variables_get_their_own(world):
    with world.pool() as pool:
        carry_out(pool, [(BUG, msgspec.structs.replace(CELL, mode=mode)) for mode in Mode])
        assert (world.sessions, [job["mode"] for job in world.jobs]) == (1, list(Mode))
        evaluate(pool, BUG, msgspec.structs.replace(CELL, variant=Variant(env=(("A", "1"),))))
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
    with world.pool(jobs=2) as pool:
        results = carry_out(
            pool, [(BUG, CELL), (BUG, msgspec.structs.replace(CELL, variant=Variant(env=(("A", "1"),))))]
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
    assert world.verdict(script_from_text("bug", case("pass", symptom="{ hangs = true }"))) == "flaky"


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
    with world.pool(jobs=None) as pool:
        world.probe = msgspec.structs.replace(
            HEALTHY, stdout=HEALTHY.stdout.replace("CPU", "GPU").replace(": 0", ": 1")
        )
        evaluate(pool, BUG, msgspec.structs.replace(CELL, target=Target.CUDA))
    assert world.jobs[-1]["memory"] >= 8 * 2**30
