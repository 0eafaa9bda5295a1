"""Defines the probes: scripts that check an environment before any verdict rests on it.

A `Probe` is such a script, with the function that says what its outcome rules out. The device probe
prints `DeviceFacts`.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from packaging.utils import canonicalize_name
from packaging.version import Version

from runner.backends import harness_files
from runner.backends.gpus import Gpu, unsuited_because
from runner.domain.axes import Mode, Target, version_of
from runner.domain.environment import Recipe
from runner.domain.observation import Observation
from runner.domain.result import Cause, Verdict
from runner.domain.run import Obstacle

_PROBE_SECONDS = 300
COMPILING_SECONDS = 3600
"""TensorFlow warns that compiling its kernels for a card "could take 30 minutes or longer"."""
# The harness hides what TensorFlow writes as it is imported, but not if a child process imports it.
_IMPORT_PROBE = (
    b"import subprocess, sys\nsubprocess.call([sys.executable, '-c', 'import tensorflow'])\n"
)
_TFP_PROBE = b"import tensorflow\nimport tensorflow_probability as tfp\ntfp.distributions.Normal\n"
_BACK_END_PROBE = """\
import os
os.environ["KERAS_BACKEND"] = {back_end!r}
import keras
device = str(getattr(keras.ops.matmul(keras.ops.eye(2), keras.ops.eye(2)), "device", "cpu"))
assert "cpu" not in device.lower(), "its product is on " + device
"""
# How releases say that they were built without XLA, or without it for this device.
_LACKS_XLA = re.compile(
    r"XLA support is not linked|not.{0,40}(find|registered).{0,40}(compiler|platform)",
    re.IGNORECASE,
)
# The first sentence of a line such as "ImportError: numpy.core.multiarray failed to import".
_PRINTED_ERROR = re.compile(r"^\w*Error: .*?(?=\. [A-Z]|\.?$)", re.MULTILINE)


class DeviceFacts(Struct, frozen=True):
    """What the device probe has found out about TensorFlow and the hardware that it sees."""

    version: str
    gpus: int
    name: str = ""
    capability: tuple[int, int] | None = None
    built_for: tuple[str, ...] = ()
    """The cards for which the release holds kernels, such as `sm_80` or `compute_90`."""
    operation: str = "a matrix product"
    """The last one that was tried, to which the next three fields refer."""
    placed_on: str = ""
    right_value: bool = False
    failure: str = ""
    libraries: dict[str, str] = {}
    """For each CUDA library that TensorFlow asks for, why it does not load; empty if it does."""


def device_facts(observation: Observation) -> DeviceFacts | None:
    """Reads the last line of the device probe's output. Returns None if it did not get there."""
    try:
        return msgspec.json.decode(observation.stdout.strip().rpartition("\n")[2], type=DeviceFacts)
    except msgspec.MsgspecError:
        return None


def compiles_kernels(facts: DeviceFacts | None) -> bool:
    """Says whether the driver must compile the release's kernels, as each is first used."""
    if not facts or not facts.capability:
        return False
    major, minor = facts.capability
    for card in facts.built_for:
        # `sm_86` is for compute capability 8.6, and also runs on any later 8.x.
        if digits := re.sub(r"\D", "", card):
            built_major, built_minor = divmod(int(digits), 10)
            if built_major == major and built_minor <= minor:
                return False
    return True


def device_obstacle(
    observation: Observation, recipe: Recipe, gpu: Gpu | None = None
) -> Obstacle | None:
    """Returns what the device probe's outcome rules out, or None.

    If it has failed on a card that is outside the catalog's limits, those limits explain why.
    """
    facts = device_facts(observation)
    obstacle = _device_obstacle(observation, facts, recipe)
    if obstacle is None:
        return None
    suspects = _names_in(f"{_failure(observation)} {facts.failure if facts else ''}")
    obstacle = replace(obstacle, cause=Cause.PROBE_FAILED, suspects=suspects)
    if gpu and not observation.fault and (why := unsuited_because(as_probed(gpu, facts), recipe)):
        reason = f"{why}. It was tried, and {obstacle.reason}"
        return replace(obstacle, verdict=Verdict.UNSUPPORTED, reason=reason, local=True)
    return obstacle


def as_probed(gpu: Gpu, facts: DeviceFacts | None) -> Gpu:
    """Returns the card with what only the probe knows.

    That is the name of a remote engine's card, and the capability of one with an old driver.
    """
    if gpu.capability or not facts:
        return gpu
    is_remote = not gpu.driver
    name = facts.name if is_remote and facts.name else gpu.name
    return replace(gpu, name=name, capability=facts.capability)


def _device_obstacle(
    observation: Observation, facts: DeviceFacts | None, recipe: Recipe
) -> Obstacle | None:
    if facts is None or not observation.ran_to_end:
        return Obstacle(Verdict.ERROR, f"the environment does not work: {_failure(observation)}")
    if not recipe.build and not _is_version(facts.version, recipe.version):
        return Obstacle(
            Verdict.ERROR, f"the environment holds TensorFlow {facts.version}, not {recipe.version}"
        )
    if recipe.target is Target.CPU and facts.gpus:
        return Obstacle(Verdict.ERROR, "a GPU is visible in an environment for the CPU")
    if recipe.target is not Target.CPU and not facts.gpus:
        if unloadable := [name for name, why in facts.libraries.items() if why]:
            return Obstacle(Verdict.ERROR, f"TensorFlow cannot load {', '.join(unloadable)}")
        return Obstacle(Verdict.NOT_RUN, "TensorFlow finds no GPU, and would fall back to the CPU")
    wanted = "CPU" if recipe.target is Target.CPU else "GPU"
    if facts.failure or facts.placed_on != wanted:
        return Obstacle(
            Verdict.ERROR,
            f"{facts.operation} did not run on the {wanted}: {facts.failure or facts.placed_on}",
        )
    if not facts.right_value:
        return Obstacle(Verdict.ERROR, f"{facts.operation} came out wrong on the {wanted}")
    return None


def xla_obstacle(observation: Observation) -> Obstacle | None:
    """Tells a build without XLA, which is unsupported, from a broken one, which is an error."""
    if observation.ran_to_end and observation.compiled:
        return None
    said = " ".join(error.message for error in observation.exceptions) or _failure(observation)
    if observation.ran_to_end or _LACKS_XLA.search(said):
        reason = "this build of TensorFlow does not compile a tf.function with XLA"
        return Obstacle(Verdict.UNSUPPORTED, reason, cause=Cause.NO_BUILD)
    return Obstacle(
        Verdict.ERROR,
        f"XLA does not work in this environment: {_failure(observation)}",
        cause=Cause.PROBE_FAILED,
        suspects=_names_in(_failure(observation)),
    )


def tfp_obstacle(observation: Observation) -> Obstacle | None:
    """Returns an obstacle if TensorFlow Probability did not import."""
    if observation.ran_to_end:
        return None
    reason = f"TensorFlow Probability does not import: {_failure(observation)}"
    suspects = _names_in(_failure(observation))
    return Obstacle(Verdict.ERROR, reason, cause=Cause.PROBE_FAILED, suspects=suspects)


class Probe(NamedTuple):
    """A script that runs like a case, and the test of what it showed."""

    name: str
    source: bytes
    mode: Mode
    obstacle: Callable[[Observation], Obstacle | None]

    def timeout(self, target: Target) -> float:
        """Returns the seconds that it may take."""
        return COMPILING_SECONDS if target is Target.CUDA else _PROBE_SECONDS


def device_probe(recipe: Recipe, gpu: Gpu | None) -> Probe:
    """Returns the probe of TensorFlow's version, and of a few operations on the device."""
    source = harness_files.sources()["probes/device.py"]
    return Probe(
        "device",
        source,
        Mode.AS_WRITTEN,
        lambda observation: device_obstacle(observation, recipe, gpu),
    )


def xla_probe() -> Probe:
    """Returns the probe that compiles a tf.function with XLA."""
    return Probe("xla", harness_files.sources()["probes/xla.py"], Mode.XLA, xla_obstacle)


def tfp_probe() -> Probe:
    """Returns the probe that imports TensorFlow Probability."""
    return Probe("tfp", _TFP_PROBE, Mode.AS_WRITTEN, tfp_obstacle)


def back_end_probe(back_end: str) -> Probe:
    """Returns the probe that another of Keras's back ends than TensorFlow computes on the GPU."""

    def obstacle(observation: Observation) -> Obstacle | None:
        if observation.ran_to_end:
            return None
        reason = f"Keras on {back_end} does not compute on the GPU: {_failure(observation)}"
        verdict = Verdict.ERROR if observation.fault else Verdict.UNSUPPORTED
        return Obstacle(verdict, reason, local=True, cause=Cause.PROBE_FAILED)

    source = _BACK_END_PROBE.format(back_end=back_end).encode()
    return Probe(f"back-end-{back_end}", source, Mode.AS_WRITTEN, obstacle)


def import_probe() -> Probe:
    """Returns the probe that shows what TensorFlow prints as it is imported. It never fails."""
    return Probe("import", _IMPORT_PROBE, Mode.AS_WRITTEN, lambda observation: None)


def with_import_error(obstacle: Obstacle, importing: Observation) -> Obstacle:
    """Adds any error that the import probe has printed to the obstacle of a probe that crashed.

    An extension that does not fit a package may only print its error as it loads, and crash later.
    """
    said = _PRINTED_ERROR.search(importing.stderr)
    if said is None:
        return obstacle
    return replace(
        obstacle,
        reason=f"{obstacle.reason}. As it is imported, TensorFlow prints: {said[0][:300]}",
        suspects=obstacle.suspects | _names_in(said[0][:300]),
    )


def _names_in(error: str) -> frozenset[str]:
    """Returns each word of a library's error message, spelled as a package's name would be."""
    return frozenset(map(canonicalize_name, re.findall(r"[A-Za-z][\w-]*", error)))


def _failure(observation: Observation) -> str:
    """Says in one line how a probe has ended."""
    if observation.fault:
        return observation.fault
    if observation.exceptions:
        error = observation.exceptions[0]
        return " ".join(f"{error.name}: {error.message}".split())[:300]
    if observation.timed_out:
        return "it did not end in time"
    last_line = observation.stderr.strip().rpartition("\n")[2][:300]
    ending = observation.signal or f"exit status {observation.exit_code}"
    return f"{ending}: {last_line}" if last_line else ending


def _is_version(reported: str, expected: str) -> bool:
    """Compares without any suffix, which TensorFlow spells otherwise than its package."""
    version = version_of(reported)
    return version is not None and version.base_version == Version(expected).base_version
