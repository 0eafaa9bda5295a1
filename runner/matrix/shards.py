"""Splits a plan into GitHub Actions jobs, one for each environment, with versions fixed here, once."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from urllib.parse import quote, unquote

from msgspec import Struct
from msgspec.structs import replace

from runner.domain.axes import Cell, Target, Variant, version_of
from runner.domain.errors import InputError
from runner.domain.run import Plan
from runner.domain.secret_names import is_secret
from runner.matrix import values
from runner.matrix.planning import Planner
from runner.matrix.values import InputText
from runner.matrix.variants import pins_given, variables_given

MAX_JOBS = 256
_PLAIN = "plain"


class Shard(Struct, frozen=True):
    name: str
    tensorflow: str
    target: Target
    hardware: Target
    """The kind of runner that takes it."""
    runner: tuple[str, ...]
    cells: str
    """For `run --cells`."""


def shards(
    plan: Plan, runners: Mapping[Target, tuple[str, ...]], hardware: Collection[Target]
) -> list[Shard]:
    """What no runner can run goes to one CPU job for each target, which records why."""
    runnable: dict[tuple[Target, Target], dict[str, list[Cell]]] = defaultdict(
        lambda: defaultdict(list)
    )
    idle: dict[Target, list[Cell]] = defaultdict(list)
    has_variants = any(planned.cell.variant for planned in plan.cells)
    for planned in plan.cells:
        cell = planned.cell
        kind = cell.target if cell.platform.is_linux else Target.METAL
        if planned.recipe and kind in (Target.CPU, *hardware):
            runnable[cell.target, kind][_environment_name(cell)].append(cell)
        else:
            idle[cell.target].append(cell)
    per_job = (
        math.ceil(sum(map(len, runnable.values())) / (MAX_JOBS - len(idle) - len(runnable))) or 1
    )
    jobs = []
    for (target, kind), environments in runnable.items():
        names = list(environments)
        for start in range(0, len(names), per_job):
            cells = [cell for name in names[start : start + per_job] for cell in environments[name]]
            jobs.append(
                _shard(f"{names[start]}-{target}", cells, kind, runners[kind], has_variants)
            )
    for target, cells in idle.items():
        jobs.append(
            _shard(f"rest-of-{target}", cells, Target.CPU, runners[Target.CPU], has_variants)
        )
    return jobs


def parse_cells(text: str, planner: Planner, variants: Sequence[Variant]) -> list[Cell]:
    """A cell that names no variant stands for itself in each of `variants`, which also supply the secret values."""
    cells = []
    for word in values.words(text, "--cells"):
        parts = [InputText(part, word.where) for part in word.text.split("/")]
        if len(parts) < 3 or not all("=" in part.text or part.text == _PLAIN for part in parts[3:]):
            hint = "Write 2.9.3/cpu/eager, or 2.18.0/cpu/eager/keras==3.6.0/NAME=VALUE."
            raise InputError(f"'{word.text}' is not a cell", where=word.where, hint=hint)
        target, mode = values.target(parts[1]), values.mode(parts[2])
        for version in planner.versions(parts[0], target):
            known = [planner.cell(version, target, mode, variant) for variant in variants]
            named = [part.text for part in parts[3:]]
            cells += (
                [planner.cell(version, target, mode, _variant(named, known))] if named else known
            )
    return list(dict.fromkeys(cells))


def _variant(parts: Sequence[str], known: Sequence[Cell]) -> Variant:
    """The variant's versions were fixed when the shards were made, so the matrix need not give the same today."""
    real_values = {
        shown: value
        for cell in known
        for (_, value), shown in zip(
            cell.variant.env, cell.variant.without_secrets().env, strict=True
        )
    }
    pins = {
        name: words[0]
        for name, words in pins_given(unquote(part) for part in parts if "==" in part)
    }
    env = {}
    for name, words in variables_given(
        unquote(part) for part in parts if "=" in part and "==" not in part
    ):
        shown = words[0].text if words[0] else ""
        if is_secret(name, shown) and (name, shown) not in real_values:
            hint = "Give it the same value in the matrix, or with --env."
            raise InputError(
                f"the value of {name} is secret, and is not known here", where="--cells", hint=hint
            )
        env[name] = real_values.get((name, shown), shown)
    if not all(pin and version_of(pin.text) for pin in pins.values()):
        raise InputError("a cell's pins must be exact versions", where="--cells")
    exact = tuple(sorted((name, pin.text) for name, pin in pins.items() if pin))
    return replace(known[0].variant, pins=exact, env=tuple(sorted(env.items())))


def _environment_name(cell: Cell) -> str:
    return "-".join(
        [cell.tensorflow, *(f"{name}-{version}" for name, version in cell.variant.pins)]
    )


def _shard(
    name: str, cells: list[Cell], kind: Target, runner: tuple[str, ...], has_variants: bool
) -> Shard:
    releases = ",".join(dict.fromkeys(cell.tensorflow for cell in cells))
    return Shard(
        name,
        releases,
        cells[0].target,
        kind,
        runner,
        ",".join(_text(cell, has_variants) for cell in cells),
    )


def _text(cell: Cell, has_variants: bool) -> str:
    variant = cell.variant.without_secrets()
    parts = [f"{name}=={quote(version, safe='')}" for name, version in variant.pins]
    parts += [f"{name}={quote(value, safe='')}" for name, value in variant.env]
    if has_variants and not parts:
        parts = [_PLAIN]
    return "/".join([cell.tensorflow, cell.target, cell.mode, *parts])
