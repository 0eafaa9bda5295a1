"""Splits a plan into `Shard`s, the jobs of a GitHub Actions matrix, and reads a job's cells back.

Versions are fixed here, once, so that all jobs agree on what `latest` is. A cell is written as
RELEASE/TARGET/MODE, followed by /PACKAGE==VERSION and /NAME=VALUE for its variant.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from urllib.parse import quote, unquote

from msgspec import Struct
from msgspec.structs import replace

from runner.domain.axes import Cell, Pairs, Target, Variant, version_of
from runner.domain.errors import InputError
from runner.domain.run import Plan
from runner.domain.secret_names import is_secret
from runner.matrix import values
from runner.matrix.planning import Planner
from runner.matrix.values import InputText
from runner.matrix.variants import pins_given, variables_given

MAX_JOBS = 256
"""GitHub's limit for one matrix."""
_PLAIN = "plain"
"""Stands for the variant with no pins or variables, in a plan that has other variants too."""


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
    """Gives each environment a job, or several to one where there would be too many jobs.

    `hardware` names the runners that exist beside the CPU ones. The cells that none can run go to
    one CPU job for each target, which records why.
    """
    environments: dict[tuple[Target, Target], dict[str, list[Cell]]] = defaultdict(dict)
    idle: dict[Target, list[Cell]] = defaultdict(list)
    for planned in plan.cells:
        cell = planned.cell
        runner_kind = cell.target if cell.platform.is_linux else Target.METAL
        if planned.recipe and runner_kind in (Target.CPU, *hardware):
            by_name = environments[cell.target, runner_kind]
            by_name.setdefault(_environment_name(cell), []).append(cell)
        else:
            idle[cell.target].append(cell)
    # Each idle target takes a job, and each group of environments may end in one that is not full.
    free_jobs = MAX_JOBS - len(idle) - len(environments)
    per_job = math.ceil(sum(map(len, environments.values())) / free_jobs) or 1
    has_variants = any(planned.cell.variant for planned in plan.cells)

    def job(name: str, cells: list[Cell], runner_kind: Target) -> Shard:
        return Shard(
            name=name,
            tensorflow=",".join(dict.fromkeys(cell.tensorflow for cell in cells)),
            target=cells[0].target,
            hardware=runner_kind,
            runner=runners[runner_kind],
            cells=",".join(_cell_text(cell, has_variants) for cell in cells),
        )

    jobs = []
    for (target, runner_kind), by_name in environments.items():
        names = list(by_name)
        for start in range(0, len(names), per_job):
            cells = [cell for name in names[start : start + per_job] for cell in by_name[name]]
            jobs.append(job(f"{names[start]}-{target}", cells, runner_kind))
    jobs += [job(f"rest-of-{target}", cells, Target.CPU) for target, cells in idle.items()]
    return jobs


def parse_cells(text: str, planner: Planner, variants: Sequence[Variant]) -> list[Cell]:
    """Reads the value of `--cells`. A cell that names no variant stands for each of `variants`."""
    cells = []
    for word in values.words(text, "--cells"):
        parts = word.text.split("/")
        variant_parts = parts[3:]
        if len(parts) < 3 or not all("=" in part or part == _PLAIN for part in variant_parts):
            hint = "Write 2.9.3/cpu/eager, or 2.18.0/cpu/eager/keras==3.6.0/NAME=VALUE."
            raise InputError(f"'{word.text}' is not a cell", where=word.where, hint=hint)
        target = values.target(InputText(parts[1], word.where))
        mode = values.mode(InputText(parts[2], word.where))
        for version in planner.versions(InputText(parts[0], word.where), target):
            of_the_matrix = [planner.cell(version, target, mode, variant) for variant in variants]
            if not variant_parts:
                cells += of_the_matrix
                continue
            known = [cell.variant for cell in of_the_matrix]
            env = _variables(variant_parts, known)
            variant = replace(known[0], pins=_exact_pins(variant_parts), env=env)
            cells.append(planner.cell(version, target, mode, variant))
    return list(dict.fromkeys(cells))


def _exact_pins(parts: Sequence[str]) -> Pairs:
    """Reads a cell's pins. They were fixed with the shards, so the matrix may give others today."""
    pins = []
    for package, (pin, *_) in pins_given(unquote(part) for part in parts if "==" in part):
        if not pin or not version_of(pin.text):
            raise InputError("a cell's pins must be exact versions", where="--cells")
        pins.append((package, pin.text))
    return tuple(sorted(pins))


def _variables(parts: Sequence[str], known: Sequence[Variant]) -> Pairs:
    """Reads a cell's variables. A secret comes as a digest, and gets its value from `known`."""
    real_values = {}
    for variant in known:
        for (_, value), public in zip(variant.env, variant.without_secrets().env, strict=True):
            real_values[public] = value
    assignments = [unquote(part) for part in parts if "=" in part and "==" not in part]
    variables = []
    for name, (word, *_) in variables_given(assignments):
        written = word.text if word else ""
        if is_secret(name, written) and (name, written) not in real_values:
            message = f"the value of {name} is secret, and is not known here"
            hint = "Give it the same value in the matrix, or with --env."
            raise InputError(message, where="--cells", hint=hint)
        variables.append((name, real_values.get((name, written), written)))
    return tuple(sorted(variables))


def _environment_name(cell: Cell) -> str:
    pins = [f"{name}-{version}" for name, version in cell.variant.pins]
    return "-".join([cell.tensorflow, *pins])


def _cell_text(cell: Cell, has_variants: bool) -> str:
    variant = cell.variant.without_secrets()
    parts = [f"{name}=={quote(version, safe='')}" for name, version in variant.pins]
    parts += [f"{name}={quote(value, safe='')}" for name, value in variant.env]
    if has_variants and not parts:
        parts = [_PLAIN]
    return "/".join([cell.tensorflow, cell.target, cell.mode, *parts])
