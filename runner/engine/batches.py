"""Evaluates many scripts at once, in an order that needs few environments at a time."""

import queue
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import as_completed

from runner.domain.axes import Cell, release_order
from runner.domain.case import Script
from runner.domain.environment import Recipe
from runner.domain.events import WillBuild
from runner.domain.result import Result
from runner.engine.evaluation import evaluate
from runner.engine.observing import run_of
from runner.engine.results import refused_result
from runner.environments.locking import known_lock
from runner.pool.pool import Pool
from runner.system.threads import background_threads

ScriptInCell = tuple[Script, Cell]
Group = list[ScriptInCell]
"""The work that needs one and the same environment."""
Finished = queue.SimpleQueue[Result | BaseException]

_SCRIPTS_IN_SIGHT = 40
"""The pool gets so many of a group's scripts at once, to see when a second import pays."""


def evaluate_all(
    pool: Pool, work: Iterable[ScriptInCell], *, inspect: bool = False
) -> Iterator[list[Result]]:
    """Yields results in batches, as they finish.

    One environment is at work for each job, and one more is built meanwhile.
    """
    refused = []
    groups: dict[Recipe, Group] = defaultdict(list)
    for script, cell in work:
        if obstacle := pool.obstacle(cell, script.header):
            refused.append(refused_result(pool, script, cell, obstacle))
        else:
            recipe = pool.environments.place(cell, script.header)[0]
            groups[recipe].append((script, cell))
    if refused:
        yield refused

    missing = [recipe for recipe, group in groups.items() if not pool.is_built(_cell_of(group))]
    _announce_builds(pool, {recipe: groups[recipe] for recipe in missing})
    finished = Finished()
    with background_threads(pool.jobs + 1) as threads:
        for recipe in _in_running_order(groups, missing, pool.jobs):
            threads.submit(_evaluate_group, pool, groups[recipe], inspect, finished)
        yield from _batches(finished, count=sum(map(len, groups.values())))


def _evaluate_group(pool: Pool, group: Group, inspect: bool, finished: Finished) -> None:
    """Puts each result into `finished`, or else the error, which the main thread then raises."""
    try:
        with background_threads(_SCRIPTS_IN_SIGHT if pool.jobs > 1 else 1) as threads:
            futures = [
                threads.submit(evaluate, pool, script, cell, inspect=inspect)
                for script, cell in group
            ]
            for future in as_completed(futures):
                finished.put(future.result())
    except BaseException as error:
        finished.put(error)


def _batches(finished: Finished, count: int) -> Iterator[list[Result]]:
    """Yields whatever has finished since the last batch, until `count` results have come."""
    while count:
        arrived = [finished.get()]
        for _ in range(finished.qsize()):
            arrived.append(finished.get())
        # The results go first, so that they are saved even if an error came with them.
        if results := [item for item in arrived if isinstance(item, Result)]:
            yield results
        for item in arrived:
            if isinstance(item, BaseException):
                raise item
        count -= len(arrived)


def _in_running_order(
    groups: dict[Recipe, Group], missing: list[Recipe], jobs: int
) -> list[Recipe]:
    """Puts the environments that are built first, before another's build could evict them."""

    def expected_length(recipe: Recipe) -> tuple[int, object]:
        return len(groups[recipe]), release_order(recipe.version)  # Newer ones import slower.

    recipes = list(groups)
    if jobs > 1:
        recipes.sort(key=expected_length, reverse=True)  # So that the jobs end together.
    return sorted(recipes, key=lambda recipe: recipe in missing)


def _announce_builds(pool: Pool, missing: dict[Recipe, Group]) -> None:
    """Says how many environments will be built. One whose runs are all cached is not needed."""
    cells = []
    for recipe, group in missing.items():
        if not _is_all_cached(pool, recipe, group):
            cells.append(_cell_of(group))
    if cells:
        pool.emit(WillBuild(len(cells), pool.environments.download_estimate(cells)))


def _is_all_cached(pool: Pool, recipe: Recipe, group: Group) -> bool:
    if known_lock(pool.machine.cache, recipe) is None:
        return False  # Looking into the cache would resolve the lock, which takes seconds.
    return all(pool.kept(run_of(pool, script, cell)) for script, cell in group)


def _cell_of(group: Group) -> Cell:
    """Returns one of a group's cells, which stands for its environment."""
    _, cell = group[0]
    return cell
