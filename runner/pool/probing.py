"""Makes sure that an environment is what its cell says, before any verdict rests on it."""

import re
from collections.abc import Callable

import msgspec
from msgspec import Struct
from packaging.version import Version

from runner.backends import harness_files
from runner.backends.session import Job
from runner.engine.units import Unit
from runner.judge.signatures import signature
from runner.model.axes import Mode, Target, version_of
from runner.model.environment import Lock, Recipe
from runner.model.observation import Observation
from runner.model.result import Verdict
from runner.pool.machine import Obstacle
from runner.store.observations import ObservationCache, Record
from runner.system.files import digest

_PROBE_SECONDS = 300
_TFP_PROBE = b"import tensorflow\nimport tensorflow_probability as tfp\ntfp.distributions.Normal\n"


class DeviceFacts(Struct, frozen=True):
    version: str
    gpus: int
    name: str = ""
    placed_on: str = ""
    right_value: bool = False
    failure: str = ""
    libraries: dict[str, str] = {}
    """For each CUDA library that TensorFlow asks for, why it does not load; empty if it does."""


def device_facts(observation: Observation) -> DeviceFacts | None:
    try:
        return msgspec.json.decode(observation.stdout.strip().rpartition("\n")[2], type=DeviceFacts)
    except msgspec.MsgspecError:
        return None


def device_obstacle(observation: Observation, recipe: Recipe) -> Obstacle | None:
    facts = device_facts(observation)
    if facts is None or not observation.ran_to_end:
        return Obstacle(Verdict.ERROR, f"the environment does not work: {_failure(observation)}")
    if not recipe.build and not _is_version(facts.version, recipe.version):
        return Obstacle(Verdict.ERROR, f"the environment holds TensorFlow {facts.version}, not {recipe.version}")
    if recipe.target is Target.CPU and facts.gpus:
        return Obstacle(Verdict.ERROR, "a GPU is visible in a cpu cell")
    if recipe.target is not Target.CPU and not facts.gpus:
        if unloadable := [name for name, why in facts.libraries.items() if why]:
            return Obstacle(Verdict.ERROR, f"TensorFlow cannot load {', '.join(unloadable)}")
        return Obstacle(Verdict.NOT_RUN, "TensorFlow finds no GPU, and would fall back to the CPU")
    wanted = "CPU" if recipe.target is Target.CPU else "GPU"
    if facts.failure or facts.placed_on != wanted:
        return Obstacle(
            Verdict.ERROR, f"a matrix product did not run on the {wanted}: {facts.failure or facts.placed_on}"
        )
    if not facts.right_value:
        return Obstacle(Verdict.ERROR, f"a matrix product came out wrong on the {wanted}")
    return None


def xla_obstacle(observation: Observation) -> Obstacle | None:
    if observation.ran_to_end and observation.compiled:
        return None
    lacks_xla = re.search(
        r"(?i)XLA support is not linked|not.{0,40}(find|registered).{0,40}(compiler|platform)", signature(observation)
    )
    if observation.ran_to_end or lacks_xla:
        return Obstacle(Verdict.UNSUPPORTED, "this build of TensorFlow does not compile a tf.function with XLA")
    return Obstacle(Verdict.ERROR, f"XLA does not work in this environment: {_failure(observation)}")


def tfp_obstacle(observation: Observation) -> Obstacle | None:
    if observation.ran_to_end:
        return None
    return Obstacle(Verdict.ERROR, f"TensorFlow Probability does not import: {_failure(observation)}")


class Prober:
    """Serves one session. A CPU environment's clean probes are remembered; a GPU is asked again each time."""

    def __init__(self, run: Callable[[Job], Observation], recipe: Recipe, lock: Lock, kept: ObservationCache) -> None:
        self._run = run
        self._recipe = recipe
        self._lock = lock
        self._kept = kept
        self._seen: dict[str, Observation] = {}

    def obstacle(self, unit: Unit) -> Obstacle | None:
        found = device_obstacle(self.device(unit), self._recipe)
        if not found and unit.cell.mode is Mode.XLA:
            found = xla_obstacle(self._probe("xla", harness_files.sources()["probes/xla.py"], unit))
        if not found and b"tensorflow_probability" in unit.script.source:
            found = tfp_obstacle(self._probe("tfp", _TFP_PROBE, unit))
        return found

    def device(self, unit: Unit) -> Observation:
        return self._probe("device", harness_files.sources()["probes/device.py"], unit)

    def _probe(self, name: str, source: bytes, unit: Unit) -> Observation:
        if name not in self._seen:
            key = digest(unit.setting_key(self._lock), name)
            lasts = unit.cell.target is Target.CPU
            record = self._kept.get(key) if lasts else None
            files = (("probe.py", source),)
            job = Job(
                script="probe.py",
                files=files,
                mode=Mode.XLA if name == "xla" else Mode.AS_WRITTEN,
                timeout=_PROBE_SECONDS,
                fork=unit.forks,
                args=(unit.cell.target,),
                env=unit.env,
            )
            self._seen[name] = record.observations[0] if record else self._run(job)
            if lasts and not record and self._seen[name].ran_to_end and not self._seen[name].fault:
                self._kept.put(key, Record((self._seen[name],), _PROBE_SECONDS, None, ""))
        return self._seen[name]


def _failure(observation: Observation) -> str:
    return observation.fault or signature(observation)


def _is_version(reported: str, expected: str) -> bool:
    version = version_of(reported)
    return version is not None and version.base_version == Version(expected).base_version
