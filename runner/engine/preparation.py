"""Settles every unit that needs no run, and sorts the rest by the lock that they need."""

import functools
from collections import defaultdict
from collections.abc import Sequence

import msgspec
from msgspec import Struct

from runner.engine.context import Context
from runner.engine.units import Unit
from runner.environments import locking
from runner.model.environment import Lock, Recipe
from runner.model.plan import Plan
from runner.model.result import Verdict
from runner.pool import bounds
from runner.pool.machine import Machine, Obstacle


class Batch(Struct, frozen=True):
    """The units of one environment."""

    recipe: Recipe
    units: Sequence[Unit]
    lock: Lock | None = None

    @property
    def is_built(self) -> bool:
        return self.lock is not None and self.units[0].placement.backend.is_built(self.lock)


def batches(context: Context, machine: Machine, plan: Plan) -> list[Batch]:
    """Uses only locks that are already known, so it needs no network, and an unchanged rerun ends here."""
    runnable: dict[Recipe, list[Unit]] = defaultdict(list)
    refused = []
    for planned in plan.cells:
        placement = machine.place(planned)
        for script in (script for case in planned.cases for script in case.scripts):
            unit = Unit.of(script, planned, placement, plan.settings, context.options)
            unmet = bounds.unmet_by_release(script.header, planned.recipe) if planned.recipe else ""
            if obstacle := Obstacle(Verdict.UNSUPPORTED, unmet) if unmet else placement.obstacle:
                refused.append(context.recorder.refused(unit, obstacle))
            elif planned.recipe:
                runnable[planned.recipe].append(unit)
    context.recorder.save(refused)
    found = []
    for recipe, units in runnable.items():
        lock = locking.known_lock(context.cache, recipe)
        found += _by_lock(context, recipe, units, lock, may_resolve=False) if lock else [Batch(recipe, units)]
    return found


def locked(context: Context, batch: Batch) -> list[Batch]:
    if batch.lock:
        return [batch]
    with context.gate.among_others(), context.activity(batch.recipe.name, "resolving"):
        lock = context.attempt(batch.units, lambda: locking.lock_for(context.task(batch.recipe.name), batch.recipe))
        return _by_lock(context, batch.recipe, batch.units, lock, may_resolve=True) if lock else []


def _by_lock(context: Context, recipe: Recipe, units: Sequence[Unit], base: Lock, may_resolve: bool) -> list[Batch]:
    by_extras: dict[tuple[str, ...], list[Unit]] = defaultdict(list)
    refused = []
    for unit in units:
        if unmet := bounds.unmet_by_lock(unit.script.header, recipe, base):
            refused.append(context.recorder.refused(unit, Obstacle(Verdict.UNSUPPORTED, unmet), base))
        else:
            by_extras[bounds.extras(unit.script.header, recipe, base)].append(unit)
    context.recorder.save(refused)
    found = []
    for extras, members in sorted(by_extras.items()):
        lock = locking.known_derived_lock(context.cache, base, extras) if extras else base
        if lock is None and not may_resolve:
            found.append(Batch(recipe, members))
            continue
        derive = functools.partial(locking.derived_lock, context.task(recipe.name), recipe, base, extras)
        lock = lock or context.attempt(members, derive, base)
        if lock and (left := _not_reusable(context, members, lock)):
            found.append(Batch(recipe, left, lock))
    return found


def _not_reusable(context: Context, units: list[Unit], lock: Lock) -> list[Unit]:
    if context.options.fresh:
        return units
    left, reused = [], []
    for unit in units:
        record = context.observations.get(unit.key(lock))
        observations = unit.usable(record)
        if record and unit.is_settled(observations):
            record = msgspec.structs.replace(record, observations=tuple(observations))
            reused.append(context.recorder.judged(unit, lock, record, reused=True))
        else:
            left.append(unit)
    context.recorder.save(reused)
    return left
