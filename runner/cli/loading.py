"""From a matrix file, or a case, and the command line to a plan."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from runner.catalog.index import Index
from runner.catalog.releases import Releases
from runner.cli.progress import notify
from runner.matrix.cases import find_cases, load_case
from runner.matrix.config import Matrix, Selection, load_matrix, matrix_of_one_case
from runner.matrix.planning import Planner
from runner.matrix.shards import parse_cells
from runner.matrix.values import InputText
from runner.model.axes import BackendName, Cell
from runner.model.case import Case
from runner.model.environment import OwnPackages
from runner.model.errors import InputError, spelling_hint
from runner.model.plan import Plan
from runner.pool.machine import Machine
from runner.system.cache import Cache


class Loaded(NamedTuple):
    matrix: Matrix
    machine: Machine
    releases: Releases
    planner: Planner
    plan: Plan


def load(
    path: Path,
    filters: Selection,
    cases: Sequence[InputText],
    backend: BackendName | None,
    cells: str | None = None,
    own: OwnPackages | None = None,
) -> Loaded:
    matrix = matrix_of_one_case(path, (own and own.release) or "latest") if is_case(path) else load_matrix(path)
    found = find_cases(path.parent, matrix.axes.cases)
    machine = Machine(Cache(), backend, matrix.settings)
    releases = Releases(Index(machine.cache, notify))
    planner = Planner(matrix, releases, machine.platform_of, own)
    chosen = planner.cells(filters) if cells is None else parse_cells(cells, planner, planner.variants(filters))
    return Loaded(matrix, machine, releases, planner, planner.plan(chosen, found, cases, filters))


def cells_without_a_matrix(
    filters: Selection, backend: BackendName | None, own: OwnPackages | None
) -> tuple[Loaded, list[Cell]]:
    """Exactly what the options select. A matrix.yaml in this folder only lends its builds, settings and case names."""
    path = Path("matrix.yaml")
    matrix = load_matrix(path) if path.exists() else Matrix(path=path, axes=Selection())
    defaults = matrix_of_one_case(path, (own and own.release) or "latest").axes
    matrix = replace(matrix, axes=replace(defaults, cases=matrix.axes.cases), include=(), exclude=())
    machine = Machine(Cache(), backend, matrix.settings)
    releases = Releases(Index(machine.cache, notify))
    planner = Planner(matrix, releases, machine.platform_of, own)
    return Loaded(matrix, machine, releases, planner, Plan((), matrix.settings)), planner.cells(filters)


def is_case(path: Path) -> bool:
    """Whether a command was given a script or a folder of them in place of a matrix file."""
    return path.is_dir() or path.suffix.lower() == ".py"


def named_case(given: str, matrix: Matrix) -> Case:
    """By its path, or by its name in the matrix or in `cases`."""
    if Path(given).exists():
        return load_case(Path(given))
    paths = matrix.axes.cases or ([InputText("cases", "CASE")] if Path("cases").is_dir() else [])
    named = {case.name: case for case in find_cases(matrix.path.parent, paths)}
    if given not in named and Path("cases", given).is_dir():
        return load_case(Path("cases", given))
    if given not in named:
        raise InputError(f"there is no case '{given}'", hint=spelling_hint(given, named) if named else "Give its path.")
    return named[given]
