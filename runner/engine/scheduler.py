"""Builders provide environments a little ahead of the workers that run their cells."""

import contextlib
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable

from runner.engine import preparation
from runner.engine.board import Board, ReadyCell
from runner.engine.context import Context
from runner.engine.execution import executor
from runner.engine.preparation import Batch
from runner.engine.units import Unit
from runner.environments.budget import Budget
from runner.model.axes import Cell
from runner.model.environment import Lock
from runner.model.errors import CancelledError

_MOST_BUILDERS = 4
_STOP_SECONDS = 3.5


class Scheduler:
    def __init__(self, context: Context, budget: Budget, batches: list[Batch]) -> None:
        self._context = context
        self._budget = budget
        self._batches = deque(batches)
        self._board = Board(context.cancellation)
        self._open_environments = threading.Semaphore(context.jobs + 1)
        self._held: list[contextlib.ExitStack] = []
        self._failures: list[BaseException] = []

    def run(self) -> None:
        builders = [self._thread(self._build) for _ in range(min(self._context.jobs, _MOST_BUILDERS))]
        workers = [self._thread(self._work) for _ in range(self._context.jobs)]
        try:
            self._wait_for(builders)
            self._board.close()
            self._wait_for(workers)
        except BaseException:
            self._context.cancellation.request()
            deadline = time.monotonic() + _STOP_SECONDS
            for ended in builders + workers:
                ended.wait(max(0, deadline - time.monotonic()))
            raise
        finally:
            for held in self._held:
                held.close()

    def _wait_for(self, threads: list[threading.Event]) -> None:
        for ended in threads:
            while not self._failures and not ended.wait(0.1):
                pass
        if self._failures:
            raise self._failures[0]

    def _thread(self, work: Callable[[], None]) -> threading.Event:
        """Returns an event, not the thread: after Ctrl-C has broken into `join`, a thread passes for ended."""
        ended = threading.Event()

        def guarded() -> None:
            try:
                work()
            except CancelledError:
                pass
            except BaseException as error:
                self._failures.append(error)
            finally:
                ended.set()

        threading.Thread(target=guarded, daemon=True).start()
        return ended

    def _build(self) -> None:
        while True:
            try:
                batch = self._batches.popleft()
            except IndexError:
                return
            for locked in preparation.locked(self._context, batch):
                assert locked.lock
                self._post(locked, locked.lock)

    def _post(self, batch: Batch, lock: Lock) -> None:
        while not self._open_environments.acquire(timeout=0.1):
            self._context.cancellation.check()
        with contextlib.ExitStack() as held:
            held.callback(self._open_environments.release)
            cells = self._context.attempt(batch.units, lambda: self._provide(batch, lock, held), lock)
        self._board.post(cells or ())

    def _provide(self, batch: Batch, lock: Lock, held: contextlib.ExitStack) -> list[ReadyCell]:
        """On success, what is `held` passes to the cells, and the last of them to finish lets it go."""
        context, backend = self._context, batch.units[0].placement.backend
        by_cell: dict[Cell, deque[Unit]] = defaultdict(deque)
        for unit in batch.units:
            by_cell[unit.cell].append(unit)
        task = context.task(batch.recipe.name)
        is_built = batch.is_built
        written = held.enter_context(self._budget.holding(task, 0 if is_built else backend.disk_needed(batch.recipe)))
        with context.gate.among_others(), context.activity(lock.name, "building", is_slow=not is_built):
            environment = held.enter_context(backend.provide(task, lock, batch.units[0].cell))
        written()
        passed_on = held.pop_all()
        self._held.append(passed_on)
        unfinished = deque(range(len(by_cell)))

        def cell_done() -> None:
            if unfinished.pop() == 0:
                passed_on.close()

        return [ReadyCell(environment, batch.recipe, lock, units, cell_done) for units in by_cell.values()]

    def _work(self) -> None:
        while taken := self._board.take():
            cell, first = taken
            try:
                with executor(self._context, cell.environment, cell.recipe, cell.lock, first) as running:
                    unit: Unit | None = first
                    while unit:
                        began = time.monotonic()
                        running.settle(unit)
                        unit = self._board.next_unit(cell, time.monotonic() - began)
            finally:
                self._board.leave(cell)
