"""Makes sure that an environment is what its cell says, before any verdict rests on it."""

import re
from collections.abc import Callable
from typing import NamedTuple

import msgspec
from msgspec import Struct
from packaging.version import Version

from runner.backends import harness_files
from runner.model.axes import Mode, Target, version_of
from runner.model.environment import Recipe
from runner.model.observation import Observation
from runner.model.result import Verdict
from runner.model.run import Obstacle

_TFP_PROBE = b"import tensorflow\nimport tensorflow_probability as tfp\ntfp.distributions.Normal\n"


class DeviceFacts(Struct, frozen=True):
    version: str
    gpus: int
    name: str = ""
    operation: str = "a matrix product"
    """The last one that was tried, to which the next three fields refer."""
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
            Verdict.ERROR, f"{facts.operation} did not run on the {wanted}: {facts.failure or facts.placed_on}"
        )
    if not facts.right_value:
        return Obstacle(Verdict.ERROR, f"{facts.operation} came out wrong on the {wanted}")
    return None


def xla_obstacle(observation: Observation) -> Obstacle | None:
    if observation.ran_to_end and observation.compiled:
        return None
    said = " ".join(error.message for error in observation.exceptions) or _failure(observation)
    lacks_xla = re.search(r"(?i)XLA support is not linked|not.{0,40}(find|registered).{0,40}(compiler|platform)", said)
    if observation.ran_to_end or lacks_xla:
        return Obstacle(Verdict.UNSUPPORTED, "this build of TensorFlow does not compile a tf.function with XLA")
    return Obstacle(Verdict.ERROR, f"XLA does not work in this environment: {_failure(observation)}")


def tfp_obstacle(observation: Observation) -> Obstacle | None:
    if observation.ran_to_end:
        return None
    return Obstacle(Verdict.ERROR, f"TensorFlow Probability does not import: {_failure(observation)}")


class Probe(NamedTuple):
    """A script that runs like a case, and the test of what it showed."""

    name: str
    source: bytes
    mode: Mode
    obstacle: Callable[[Observation], Obstacle | None]


def device_probe(recipe: Recipe) -> Probe:
    source = harness_files.sources()["probes/device.py"]
    return Probe("device", source, Mode.AS_WRITTEN, lambda observation: device_obstacle(observation, recipe))


def xla_probe() -> Probe:
    return Probe("xla", harness_files.sources()["probes/xla.py"], Mode.XLA, xla_obstacle)


def tfp_probe() -> Probe:
    return Probe("tfp", _TFP_PROBE, Mode.AS_WRITTEN, tfp_obstacle)


def _failure(observation: Observation) -> str:
    if observation.fault:
        return observation.fault
    if observation.exceptions:
        error = observation.exceptions[0]
        return " ".join(f"{error.name}: {error.message}".split())[:300]
    if observation.timed_out:
        return "it did not end in time"
    last_line = observation.stderr.strip().rpartition("\n")[2][:300]
    return ": ".join(filter(None, (observation.signal or f"exit status {observation.exit_code}", last_line)))


def _is_version(reported: str, expected: str) -> bool:
    version = version_of(reported)
    return version is not None and version.base_version == Version(expected).base_version
