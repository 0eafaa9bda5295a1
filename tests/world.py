"""A fake back end, whose runs do what each test tells them to. The fixture `world` gives one."""

import contextlib
import json
from pathlib import Path

import msgspec

from runner.backends.protocol import Host
from runner.domain.axes import BackendName, Cell, Mode, Platform, Target
from runner.domain.environment import Recipe
from runner.domain.observation import Observation, Raised
from runner.domain.run import Options, Settings
from runner.lab.computer import Computer
from runner.lab.lab import Lab
from runner.matrix.cases import script_from_text
from runner.pool.machine import Machine
from runner.system.cache import Cache
from tests.support import case

CELL = Cell("2.9.3", Target.CPU, Platform.LINUX_X86_64, Mode.AS_WRITTEN)
PASSES = Observation(
    process="fresh", seconds=1, exit_code=0, traced=1, compiled=1, ran_eagerly=True
)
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
    disk_per_byte = 1.0

    def __init__(self, folder):
        self.machine = Machine(Cache(Path(folder)), BackendName.NATIVE, Settings())
        self.machine.backend = lambda name: self
        self.behave, self.probe = lambda job: PASSES, HEALTHY
        self.sessions, self.jobs, self.events = 0, [], []

    def lab(self, **options):
        return Lab(
            Computer(self.machine, Settings()),
            self,
            Options(**{"jobs": 1} | options),
            self.events.append,
        )

    def verdict(self, script=BUG, **options):
        with self.lab(**options) as lab:
            return lab.trials(script).result(CELL).verdict

    def recipe(self, cell):
        fields = {"python": "3.8", "cutoff": "", "conda_cutoff": "", "distribution": "tensorflow"}
        return Recipe(
            tensorflow="2.9.3",
            version="2.9.3",
            target=cell.target,
            platform=cell.platform,
            **fields,
        )

    def package_options(self, cell):
        return ()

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
