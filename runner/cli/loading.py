"""From a matrix file, or a case, and the command line to a plan."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from runner.catalog.index import Index
from runner.catalog.releases import Releases
from runner.cli.progress import notify
from runner.matrix.cases import find_cases
from runner.matrix.config import Matrix, Selection, load_matrix, matrix_of_one_case
from runner.matrix.planning import Planner
from runner.matrix.shards import parse_cells
from runner.matrix.values import Word
from runner.model.axes import BackendName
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
    path: Path, filters: Selection, cases: Sequence[Word], backend: BackendName | None, cells: str | None = None
) -> Loaded:
    matrix = matrix_of_one_case(path) if is_case(path) else load_matrix(path)
    found = find_cases(path.parent, matrix.axes.cases)
    machine = Machine(Cache(), backend, matrix.settings)
    releases = Releases(Index(machine.cache, notify))
    planner = Planner(matrix, releases, machine.platform_of)
    chosen = planner.cells(filters) if cells is None else parse_cells(cells, planner, planner.variants(filters))
    return Loaded(matrix, machine, releases, planner, planner.plan(chosen, found, cases, filters))


def is_case(path: Path) -> bool:
    """Whether a command was given a script or a folder of them in place of a matrix file."""
    return path.is_dir() or path.suffix.lower() == ".py"
