"""Carries out many evaluations at once, and saves each result as soon as it is known."""

import queue
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import as_completed
from pathlib import PurePosixPath

from msgspec.structs import replace

from runner.backends.docker.context import dockerfile
from runner.domain.axes import Cell, release_order
from runner.domain.case import Script
from runner.domain.environment import Recipe
from runner.domain.events import Began, Finished, Notice, WillBuild
from runner.domain.printed import Printed
from runner.domain.result import Result
from runner.engine.evaluation import evaluate, run_of
from runner.engine.kept_files import keep_files
from runner.engine.results import refused_result
from runner.environments.locking import known_lock
from runner.judge.values.comparison import compare
from runner.pool.pool import Pool
from runner.reports.phrases import counted
from runner.store.folder import ResultFolder
from runner.store.merge import merge, reading_order
from runner.system.threads import background_threads

ScriptInCell = tuple[Script, Cell]
_SCRIPTS_IN_SIGHT = 40
"""How many of an environment's scripts are put to the pool at once, so that it can tell when a second import pays."""


def carry_out(
    pool: Pool,
    work: Sequence[ScriptInCell],
    folder: ResultFolder | None = None,
    *,
    is_shard: bool = False,
) -> list[Result]:
    """Evaluates it all, with progress, and returns the results in reading order. `folder` must be open for writing.

    A shard's values are always inspected, since it cannot know whether those of the other shards will differ.
    """
    pool.emit(Began(len(work)))
    results: dict[object, Result] = {}
    files_kept = 0
    for batch in evaluate_all(pool, work, inspect=is_shard):
        if folder and pool.options.keep_files:
            files_kept += keep_files(pool, folder, batch)
        standing = save(pool, folder, batch) if folder else batch
        results |= {result.key: result for result in standing}
        pool.emit(Finished(tuple(standing)))
    for batch in evaluate_all(pool, _in_doubt(work, list(results.values()), folder), inspect=True):
        results |= {
            result.key: result for result in (save(pool, folder, batch) if folder else batch)
        }
    if folder and pool.options.keep_files:
        pool.emit(Notice(f"Kept {counted(files_kept, 'file')} under {folder.path / 'files'}."))
    return sorted(results.values(), key=reading_order)


def _in_doubt(
    work: Sequence[ScriptInCell], results: list[Result], folder: ResultFolder | None
) -> list[ScriptInCell]:
    """The scripts with no symptom whose values are not all alike, here or in the folder, in their uninspected cells."""
    plain = {(r.case, r.script, r.cell) for r in results if r.values and not r.values.inspected}
    stored = merge(folder.read_cases({case for case, _, _ in plain})).results if folder else ()
    values_of: dict[object, list[Printed]] = defaultdict(list)
    for result in stored or results:
        values_of[result.case, result.script] += [result.values] if result.values else []
    unlike = {
        key
        for key, found in values_of.items()
        if any(not compare(one, found[0]).agrees for one in found[1:])
    }
    return [
        (script, cell)
        for script, cell in work
        if (script.case, script.role) in unlike
        and (script.case, script.role, replace(cell, variant=cell.variant.without_secrets()))
        in plain
    ]


def save(pool: Pool, folder: ResultFolder, results: Sequence[Result]) -> list[Result]:
    """Stores results with their locks and Dockerfiles. Returns them with any sighting that the folder adds."""
    save_environments(pool, folder, results)
    return folder.add(results)


def save_environments(pool: Pool, folder: ResultFolder, results: Sequence[Result]) -> None:
    for result in {
        (result.lock, result.dockerfile): result for result in results if result.lock
    }.values():
        if result.reused and all(
            (folder.path / name).exists() for name in (result.lock, result.dockerfile)
        ):
            continue
        environment = PurePosixPath(result.lock).parent
        lock = pool.environments.locks[environment.name]
        for name, text in lock.files().items():
            folder.add_unless_edited(f"{environment}/{name}", text)
        if result.dockerfile:
            folder.add_unless_edited(result.dockerfile, dockerfile(result.cell, lock))


def evaluate_all(
    pool: Pool, work: Iterable[ScriptInCell], *, inspect: bool = False
) -> Iterator[list[Result]]:
    """Yields results as they finish.

    Only a few environments are at work at a time: one for each job, and one more that is built meanwhile. Those that
    are there already go first, before a build could evict them.
    """
    refused = []
    by_environment: dict[Recipe, list[ScriptInCell]] = defaultdict(list)
    for script, cell in work:
        if obstacle := pool.obstacle(cell, script.header):
            refused.append(refused_result(pool, script, cell, obstacle))
        else:
            by_environment[pool.environments.place(cell, script.header)[0]].append((script, cell))
    if refused:
        yield refused
    finished: queue.SimpleQueue[Result | BaseException] = queue.SimpleQueue()

    def evaluate_group(group: list[ScriptInCell]) -> None:
        try:
            with background_threads(_SCRIPTS_IN_SIGHT if pool.jobs > 1 else 1) as threads:
                for done in as_completed(
                    threads.submit(evaluate, pool, *one, inspect=inspect) for one in group
                ):
                    finished.put(done.result())
        except BaseException as error:
            finished.put(error)

    with background_threads(pool.jobs + 1) as threads:
        for group in _built_first(pool, by_environment):
            threads.submit(evaluate_group, group)
        left = sum(map(len, by_environment.values()))
        while left:
            batch = [finished.get(), *(finished.get() for _ in range(finished.qsize()))]
            if results := [one for one in batch if isinstance(one, Result)]:
                yield results
            for error in (one for one in batch if isinstance(one, BaseException)):
                raise error
            left -= len(batch)


def _built_first(
    pool: Pool, by_environment: dict[Recipe, list[ScriptInCell]]
) -> list[list[ScriptInCell]]:
    missing = [recipe for recipe, group in by_environment.items() if not pool.is_built(group[0][1])]
    if to_build := [
        recipe for recipe in missing if not _is_all_kept(pool, recipe, by_environment[recipe])
    ]:
        size = pool.environments.download_estimate(
            by_environment[recipe][0][1] for recipe in to_build
        )
        pool.emit(WillBuild(len(to_build), size))
    recipes = list(by_environment)
    if (
        pool.jobs > 1
    ):  # With the longest first, the jobs end together. A newer release takes longer to import.
        recipes.sort(
            key=lambda one: (len(by_environment[one]), release_order(one.version)), reverse=True
        )
    return [by_environment[recipe] for recipe in sorted(recipes, key=missing.__contains__)]


def _is_all_kept(pool: Pool, recipe: Recipe, group: list[ScriptInCell]) -> bool:
    """Whether an environment that was evicted is not needed again."""
    is_locked = known_lock(pool.machine.cache, recipe) is not None
    return is_locked and all(pool.kept(run_of(pool, script, cell)) for script, cell in group)
