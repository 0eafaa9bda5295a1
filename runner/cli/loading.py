"""Finds the matrix and the cases that the arguments name, and opens a command for them."""

import os
from collections.abc import Sequence
from pathlib import Path

from runner.cli.opening import NO_MATRIX, Command, open_command
from runner.cli.options import here_or_in
from runner.domain.case import SCRIPT_SUFFIXES, Case
from runner.domain.errors import InputError, spelling_hint
from runner.domain.run import Options, Plan
from runner.lab.computer import WhoseCode
from runner.matrix.cases import CasePath, case_paths, is_case
from runner.matrix.config import Given, Matrix, Selection, load_matrix
from runner.matrix.shards import parse_cells
from runner.matrix.values import InputText

_CASES = "cases"


def open_for_plan(
    source: str,
    filters: Selection,
    given: Given,
    options: Options,
    *,
    only: Sequence[InputText] = (),
    cells: str | None = None,
    results: Path | None = None,
) -> tuple[Command, Plan]:
    """Opens a command for a matrix file, a script, a case folder or a test's id, and plans it.

    `only` names the cases to keep. `cells` lists a shard's exact cells, in place of `filters`.
    """
    matrix, paths = _matrix_and_cases(source, given)
    command = open_command(
        WhoseCode.USERS,
        options,
        given.over(matrix.given),
        matrix,
        runs_the_matrix=is_matrix(source),
        for_tests=any(path.test for path in paths),
        results=results,
    )
    planner = command.planner
    cases = [command.surroundings.case(path) for path in paths]
    if cells is None:
        chosen = planner.cells(filters)
    else:
        chosen = parse_cells(cells, planner, planner.variants(filters))
    return command, planner.plan(chosen, cases, only, filters)


def open_for_case(
    whose_code: WhoseCode,
    case: str,
    given: Given,
    options: Options,
    matrix_file: Path | None = None,
) -> tuple[Command, Case]:
    """Opens a command for a script, a case folder, a test's id, or a case of the matrix by name.

    Only a case that is given by its name takes the matrix's project, data, arguments and packages.
    """
    matrix = nearby_matrix(matrix_file)
    path = _existing(case, given)
    if path is None:
        path = _case_named(case, matrix)
        given = given.over(matrix.given)
    command = open_command(whose_code, options, given, matrix, for_tests=bool(path.test))
    return command, command.surroundings.case(path)


def nearby_matrix(named: Path | None = None) -> Matrix:
    """Reads the named matrix file, or else the matrix.yaml of this folder if there is one."""
    if named or NO_MATRIX.path.exists():
        return load_matrix(named or NO_MATRIX.path)
    return NO_MATRIX


def is_matrix(source: str) -> bool:
    """Says whether an argument names a matrix file, and not a script, a folder or a test."""
    path = CasePath.of(source).path
    return not (path.is_dir() or path.suffix.lower() in SCRIPT_SUFFIXES)


def _matrix_and_cases(source: str, given: Given) -> tuple[Matrix, list[CasePath]]:
    if is_matrix(source):
        matrix = load_matrix(Path(source))
        return matrix, list(case_paths(matrix.path.parent, matrix.axes.cases).values())
    found = _existing(source, given)
    if found is None:
        raise InputError("does not exist", where=str(CasePath.of(source).path))
    matrix = Matrix(path=found.path, axes=Selection())
    if found.test:
        return matrix, [found]
    return matrix, list(case_paths(Path(), [InputText(str(found.path), source)]).values())


def _existing(case: str, given: Given) -> CasePath | None:
    """Returns the file or folder that an argument names, here or in the project, if it exists."""
    path, test = CasePath.of(case)
    path = here_or_in(given.project, path)
    return CasePath(path, test) if os.path.exists(path) else None


def _case_named(name: str, matrix: Matrix) -> CasePath:
    """Looks a case up among those of the matrix, and then in the folder `cases`."""
    listed = list(matrix.axes.cases)
    if not listed and Path(_CASES).is_dir():
        listed = [InputText(_CASES, "SCRIPT")]
    if not (matrix.path.parent / _CASES).exists():
        # A matrix lists that folder by default, so its absence is no mistake.
        listed = [word for word in listed if word.text != _CASES]
    known = case_paths(matrix.path.parent, listed)
    if name in known:
        return known[name]
    if is_case(Path(_CASES, name)):
        return CasePath(Path(_CASES, name))
    hint = spelling_hint(name, known) if known else "Give its path."
    raise InputError(f"there is no case '{name}'", hint=hint)
