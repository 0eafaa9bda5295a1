"""From a command's arguments, and any matrix file, to the scripts and the cells that it is to run."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from runner.catalog.index import Index
from runner.catalog.releases import Releases
from runner.cli.options import here_or_in
from runner.cli.progress import notify
from runner.domain.axes import BackendName, Cell, Mode, Target
from runner.domain.case import Case
from runner.domain.errors import InputError, spelling_hint
from runner.domain.run import Plan
from runner.matrix.cases import CasePath, case_paths, is_case
from runner.matrix.config import Given, Matrix, Selection, load_matrix
from runner.matrix.planning import Planner
from runner.matrix.shards import parse_cells
from runner.matrix.values import InputText
from runner.pool.machine import Machine
from runner.suite.surroundings import Surroundings
from runner.system.cache import Cache

_USUAL_MATRIX = Path("matrix.yaml")


class Loaded(NamedTuple):
    matrix: Matrix
    machine: Machine
    releases: Releases
    planner: Planner
    surroundings: Surroundings


def load_plan(
    source: str,
    filters: Selection,
    given: Given,
    backend: BackendName | None,
    *,
    only: Sequence[InputText] = (),
    cells: str | None = None,
    results: Path | None = None,
) -> tuple[Loaded, Plan]:
    """`source` is a matrix file, or else a script, a case folder or a test's id."""
    if is_matrix(source):
        matrix = load_matrix(Path(source))
        paths = list(case_paths(matrix.path.parent, matrix.axes.cases).values())
    else:
        found = _existing(source, given)
        if found is None:
            raise InputError("does not exist", where=str(CasePath.of(source).path))
        matrix = Matrix(path=found.path, axes=Selection())
        paths = (
            [found]
            if found.test
            else list(case_paths(Path(), [InputText(str(found.path), source)]).values())
        )
    given = given.over(matrix.given)
    loaded = _opened(
        matrix,
        given,
        backend,
        any(path.test for path in paths),
        results,
        own_axes=is_matrix(source),
    )
    cases, planner = [loaded.surroundings.case(path) for path in paths], loaded.planner
    chosen = (
        planner.cells(filters)
        if cells is None
        else parse_cells(cells, planner, planner.variants(filters))
    )
    return loaded, planner.plan(chosen, cases, only, filters)


def load_case_and_cells(
    case: str,
    filters: Selection,
    given: Given,
    backend: BackendName | None,
    matrix_file: Path | None = None,
) -> tuple[Loaded, Case, list[Cell]]:
    """`case` is a script, a case folder, a test's id, or the name of a case of the matrix.

    The cells are exactly those that the options select. The matrix lends only its builds and settings, and to a case
    that is given by its name also its project, data, arguments and packages.
    """
    matrix = _lending_matrix(matrix_file)
    path = _path_of(case, given, matrix)
    if not _existing(case, given):
        given = given.over(matrix.given)
    loaded = _opened(matrix, given, backend, bool(path.test))
    return loaded, loaded.surroundings.case(path), loaded.planner.cells(filters)


def load_cells(
    filters: Selection,
    given: Given,
    backend: BackendName | None,
    *,
    for_tests: bool = False,
    results: Path | None = None,
) -> tuple[Loaded, list[Cell]]:
    """For a command that makes its own script. `loaded.surroundings.around(script)` adds what was given."""
    loaded = _opened(_lending_matrix(None), given, backend, for_tests, results)
    return loaded, loaded.planner.cells(filters)


def is_matrix(source: str) -> bool:
    path = CasePath.of(source).path
    return not (path.is_dir() or path.suffix.lower() == ".py")


def _opened(
    matrix: Matrix,
    given: Given,
    backend: BackendName | None,
    for_tests: bool,
    results: Path | None = None,
    *,
    own_axes: bool = False,
) -> Loaded:
    machine = Machine(Cache(), backend, matrix.settings)
    releases = Releases(Index(machine.cache, notify))
    surroundings = Surroundings(
        given, machine, matrix.settings, notify, for_tests=for_tests, results=results
    )
    own = surroundings.own
    if not own_axes:
        release = InputText(
            surroundings.usual_release(releases, machine.platform_of(Target.CPU)), "--tf"
        )
        axes = Selection((release,), (Target.CPU,), (Mode.AS_WRITTEN,), matrix.axes.cases)
        matrix = replace(matrix, axes=axes, include=(), exclude=())
    return Loaded(
        matrix,
        machine,
        releases,
        Planner(matrix, releases, machine.platform_of, own, machine.other_platform),
        surroundings,
    )


def _lending_matrix(named: Path | None) -> Matrix:
    if named or _USUAL_MATRIX.exists():
        return load_matrix(named or _USUAL_MATRIX)
    return Matrix(path=_USUAL_MATRIX, axes=Selection())


def _existing(case: str, given: Given) -> CasePath | None:
    path, test = CasePath.of(case)
    path = here_or_in(given.project, path)
    return CasePath(path, test) if os.path.exists(path) else None


def _path_of(case: str, given: Given, matrix: Matrix) -> CasePath:
    if path := _existing(case, given):
        return path
    listed = matrix.axes.cases or ([InputText("cases", "CASE")] if Path("cases").is_dir() else [])
    is_there = [
        word for word in listed if word.text != "cases" or (matrix.path.parent / "cases").exists()
    ]
    named = case_paths(matrix.path.parent, is_there)
    if case not in named and is_case(Path("cases", case)):
        return CasePath(Path("cases", case))
    if case not in named:
        raise InputError(
            f"there is no case '{case}'",
            hint=spelling_hint(case, named) if named else "Give its path.",
        )
    return named[case]
