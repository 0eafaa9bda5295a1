"""Finds the switch that removes a difference: XLA, legacy Keras, a Grappler pass, oneDNN or TF32."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from runner.catalog.releases import Releases
from runner.domain.axes import Cell, Mode, Platform, Target, version_of
from runner.domain.finding import Switch
from runner.domain.result import Result
from runner.lab.culprit import final_versions
from runner.why.experiments import Experiments
from runner.why.rewriting import with_statement

AFTER_THE_IMPORT = "put this after the import of TensorFlow"
IN_THE_SHELL = "set this before the script starts"
_PASSES = (
    *(
        "constant_folding",
        "arithmetic_optimization",
        "remapping",
        "dependency_optimization",
        "loop_optimization",
    ),
    *("function_optimization", "shape_optimization", "layout_optimizer"),
)
"""The likeliest first."""


class _Change(NamedTuple):
    """A switch, and how a run gets it."""

    switch: Switch
    statement: str = ""
    variable: tuple[str, str] | None = None
    pin: tuple[str, str] | None = None
    mode: Mode | None = None


def _by_statement(name: str, words: str, call: str) -> _Change:
    return _Change(
        Switch(name, words, f"tf.{call}", AFTER_THE_IMPORT),
        statement=f'__import__("tensorflow").{call}',
    )


def _grappler_option(name: str, value: bool, words: str) -> _Change:
    return _by_statement(
        name, words, f'config.optimizer.set_experimental_options({{"{name}": {value}}})'
    )


def _by_variable(name: str, words: str, variable: str, value: str) -> _Change:
    return _Change(
        Switch(name, words, f"export {variable}={value}", IN_THE_SHELL), variable=(variable, value)
    )


_GRAPPLER = _grappler_option("disable_meta_optimizer", True, "Grappler")
_EACH_PASS = [_grappler_option(name, False, f"Grappler's {name} pass") for name in _PASSES]
_XLA = _Change(
    Switch("xla", "XLA", "jit_compile=False", "give this to tf.function, or to a model's compile"),
    mode=Mode.GRAPH,
)
_ONEDNN = _by_variable("onednn", "oneDNN", "TF_ENABLE_ONEDNN_OPTS", "0")
TF32 = _by_statement("tf32", "TF32", "config.experimental.enable_tensor_float_32_execution(False)")
LEGACY_KERAS = _by_variable("legacy_keras", "Keras 3", "TF_USE_LEGACY_KERAS", "1")


def find_switches(
    experiments: Experiments, releases: Releases, cell: Cell, result: Result, reference: Result
) -> tuple[Switch, ...]:
    """The fewest switches with which `cell`, whose result is `result`, agrees with the reference."""

    def removes(changes: Sequence[_Change]) -> bool:
        statement = "; ".join(change.statement for change in changes if change.statement)
        files = with_statement(experiments.sources, statement) if statement else None
        if files == {}:
            return False
        has_gone = experiments.agrees(_switched(cell, changes), reference, files)
        names = " and ".join(change.switch.words for change in changes)
        experiments.say(f"Without {names}, the difference {'goes' if has_gone else 'stays'}.")
        return has_gone

    found = _fewest(list(_candidates(experiments, releases, cell, result, reference)), removes)
    if _GRAPPLER in found:
        others = [change for change in found if change != _GRAPPLER]
        found = [
            *others,
            *(_fewest(_EACH_PASS, lambda passes: removes([*others, *passes])) or [_GRAPPLER]),
        ]
    return tuple(change.switch for change in found)


def switch_of_variable(name: str, value: str | None) -> Switch:
    """For cells that differ in a variable, which the reference has at `value`."""
    known = next(
        (one.switch for one in (_ONEDNN, LEGACY_KERAS) if one.variable == (name, value)), None
    )
    line = f"unset {name}" if value is None else f"export {name}={value}"
    return known or Switch(name, f"the variable {name}", line, IN_THE_SHELL)


def _candidates(
    experiments: Experiments, releases: Releases, cell: Cell, result: Result, reference: Result
) -> Iterator[_Change]:
    code = b"\n".join(experiments.sources.values())
    if not re.search(rb"tensorflow|keras", code):
        return
    if cell.mode is Mode.XLA or (
        cell.mode is Mode.AS_WRITTEN and re.search(rb"(jit|experimental)_compile", code)
    ):
        yield _XLA
    if b"keras" in code and _has_keras_3(result) and not _has_keras_3(reference):
        yield _legacy_keras(releases, cell, result)
    if cell.mode is not Mode.EAGER:
        yield _GRAPPLER
    if cell.target is Target.CPU and cell.platform is not Platform.MACOS_ARM64:
        yield _ONEDNN
    if cell.target is Target.CUDA:
        yield TF32


def _has_keras_3(result: Result) -> bool:
    version = version_of(result.packages.get("keras", ""))
    return version is not None and version.major >= 3


def _legacy_keras(releases: Releases, cell: Cell, result: Result) -> _Change:
    """A project's cell has tf-keras only if the project asks for it."""
    plain = result.packages.get("tf-keras")
    minor = ".".join(cell.tensorflow.split(".")[:2])
    listed = [] if plain else final_versions(releases, "tf-keras")
    version = next((one for one in reversed(listed) if one.startswith(f"{minor}.")), plain)
    if version is None:
        return LEGACY_KERAS
    line = f"pip install tf-keras=={version} && {LEGACY_KERAS.switch.way_out}"
    switch = replace(LEGACY_KERAS.switch, way_out=line, where="run this before the script starts")
    return LEGACY_KERAS._replace(switch=switch, pin=None if plain else ("tf-keras", version))


def _fewest(
    changes: Sequence[_Change], removes: Callable[[Sequence[_Change]], bool]
) -> list[_Change]:
    """One that is enough, or else those of all that cannot be left out."""
    if one := next((change for change in changes if removes([change])), None):
        return [one]
    if len(changes) < 2 or not removes(changes):
        return []
    needed = list(changes)
    for change in reversed(changes):
        rest = [one for one in needed if one != change]
        if len(rest) > 1 and removes(rest):
            needed = rest
    return needed


def _switched(cell: Cell, changes: Sequence[_Change]) -> Cell:
    env = dict(cell.variant.env) | dict(change.variable for change in changes if change.variable)
    variant = cell.variant.with_pins(dict(change.pin for change in changes if change.pin))
    mode = next((change.mode for change in changes if change.mode), cell.mode)
    return replace(cell, mode=mode, variant=replace(variant, env=tuple(sorted(env.items()))))
