"""Runs one plan in a pool of its own. Only triage still needs it."""

from runner.engine.plans import carry_out
from runner.engine.results import case_info as case_info
from runner.model.axes import Cell
from runner.model.environment import Recipe
from runner.model.errors import UnsupportedError
from runner.model.plan import Plan
from runner.model.result import Result
from runner.pool.events import Emit
from runner.pool.machine import Machine
from runner.pool.options import Options
from runner.pool.pool import Pool
from runner.store.folder import ResultFolder


class Engine:
    def __init__(self, machine: Machine, options: Options, emit: Emit) -> None:
        self._machine = machine
        self._options = options
        self._emit = emit

    def run(self, plan: Plan, folder: ResultFolder | None = None) -> list[Result]:
        planned = {one.cell: one for one in plan.cells}

        def recipe_of(cell: Cell) -> Recipe:
            recipe = planned[cell].recipe
            if recipe is None or planned[cell].unsupported:
                raise UnsupportedError(planned[cell].unsupported)
            return recipe

        with Pool(self._machine, recipe_of, plan.settings, self._options, self._emit) as pool:
            return carry_out(pool, plan.work, folder)
