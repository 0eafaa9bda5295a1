"""Makes sure that an environment is what its cell says, before any verdict rests on it."""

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
# The harness keeps what TensorFlow writes as it is imported out of a script's output, but not out of its child's.
_IMPORT_PROBE = (
    b"import subprocess, sys\nsubprocess.call([sys.executable, '-c', 'import tensorflow'])\n"
)
_TFP_PROBE = b"import tensorflow\nimport tensorflow_probability as tfp\ntfp.distributions.Normal\n"


class DeviceFacts(Struct, frozen=True):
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
    try:
        return msgspec.json.decode(observation.stdout.strip().rpartition("\n")[2], type=DeviceFacts)
    except msgspec.MsgspecError:
        return None


def compiles_kernels(facts: DeviceFacts | None) -> bool:
    """Whether the driver must compile the release's kernels for this card, which it does as each is first used."""
    if not facts or not facts.capability:
        return False
    major, minor = facts.capability
    built = [
        divmod(int(digits), 10) for one in facts.built_for if (digits := re.sub(r"\D", "", one))
    ]
    return not any(one[0] == major and one[1] <= minor for one in built)


def device_obstacle(
    observation: Observation, recipe: Recipe, gpu: Gpu | None = None
) -> Obstacle | None:
    """The probe alone decides. Where it fails on a card outside the catalog's limits, those limits say why."""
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
    """Only the probe knows the card of a remote engine, or the capability of one with an old driver."""
    if gpu.capability or not facts:
        return gpu
    return replace(
        gpu, name=gpu.name if gpu.driver else facts.name or gpu.name, capability=facts.capability
    )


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
        return Obstacle(Verdict.ERROR, "a GPU is visible in a cpu cell")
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
    if observation.ran_to_end and observation.compiled:
        return None
    said = " ".join(error.message for error in observation.exceptions) or _failure(observation)
    lacks_xla = re.search(
        r"(?i)XLA support is not linked|not.{0,40}(find|registered).{0,40}(compiler|platform)", said
    )
    if observation.ran_to_end or lacks_xla:
        reason = "this build of TensorFlow does not compile a tf.function with XLA"
        return Obstacle(Verdict.UNSUPPORTED, reason, cause=Cause.NO_BUILD)
    return Obstacle(
        Verdict.ERROR,
        f"XLA does not work in this environment: {_failure(observation)}",
        cause=Cause.PROBE_FAILED,
        suspects=_names_in(_failure(observation)),
    )


def tfp_obstacle(observation: Observation) -> Obstacle | None:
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
        return COMPILING_SECONDS if target is Target.CUDA else _PROBE_SECONDS


def device_probe(recipe: Recipe, gpu: Gpu | None) -> Probe:
    source = harness_files.sources()["probes/device.py"]
    return Probe(
        "device",
        source,
        Mode.AS_WRITTEN,
        lambda observation: device_obstacle(observation, recipe, gpu),
    )


def xla_probe() -> Probe:
    return Probe("xla", harness_files.sources()["probes/xla.py"], Mode.XLA, xla_obstacle)


def tfp_probe() -> Probe:
    return Probe("tfp", _TFP_PROBE, Mode.AS_WRITTEN, tfp_obstacle)


def import_probe() -> Probe:
    """It never fails. It is run once another probe has crashed, for `with_import_error`."""
    return Probe("import", _IMPORT_PROBE, Mode.AS_WRITTEN, lambda observation: None)


def with_import_error(obstacle: Obstacle, importing: Observation) -> Obstacle:
    """An extension that does not fit a package may only print its error as it loads, and crash later."""
    said = re.search(r"^\w*Error: .*?(?=\. [A-Z]|\.?$)", importing.stderr, re.MULTILINE)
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
    if observation.fault:
        return observation.fault
    if observation.exceptions:
        error = observation.exceptions[0]
        return " ".join(f"{error.name}: {error.message}".split())[:300]
    if observation.timed_out:
        return "it did not end in time"
    last_line = observation.stderr.strip().rpartition("\n")[2][:300]
    return ": ".join(
        filter(None, (observation.signal or f"exit status {observation.exit_code}", last_line))
    )


def _is_version(reported: str, expected: str) -> bool:
    version = version_of(reported)
    return version is not None and version.base_version == Version(expected).base_version
