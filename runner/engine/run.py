"""Carries out a plan."""

from runner.engine import preparation
from runner.engine.context import Context
from runner.engine.preparation import Batch
from runner.engine.recording import Recorder
from runner.engine.scheduler import Scheduler
from runner.environments.budget import Budget
from runner.model.axes import BackendName, Target
from runner.model.case import Case
from runner.model.plan import Plan
from runner.model.result import CaseInfo, Result, timestamp
from runner.pool import housekeeping
from runner.pool.events import Began, Emit, Notice, WillBuild
from runner.pool.gate import Gate
from runner.pool.machine import Machine
from runner.pool.options import Options
from runner.store.folder import ResultFolder
from runner.store.merge import reading_order
from runner.store.observations import ObservationCache
from runner.system.cancel import Cancellation

_MEMORY_FOR_A_JOB = 2 * 2**30


def case_info(case: Case, matrix: str = "") -> CaseInfo:
    header = case.header
    hashes = {script.role: script.case_hash for script in case.scripts}
    return CaseInfo(
        name=case.name,
        hashes=hashes,
        seen_at=timestamp(),
        title=header.title,
        issue=header.issue,
        symptom=header.symptom,
        matrix=matrix,
        sources={script.role: script.source.decode() for script in case.scripts},
    )


class Engine:
    """One engine may run several plans, as triage does."""

    def __init__(self, machine: Machine, options: Options, emit: Emit) -> None:
        self._machine = machine
        self._options = options
        self._emit = emit
        self._announced: set[str] = set()
        self._budget = Budget(machine.cache, options.budget, machine.inventory, self._announce)

    def run(self, plan: Plan, folder: ResultFolder | None = None) -> list[Result]:
        """Each result is saved to `folder`, which must be open for writing, as it finishes."""
        machine = self._machine
        if housekeeping.remove_orphans(machine):
            self._emit(Notice("Cleared up after a run that did not finish."))
        with housekeeping.ownership(machine.cache) as owner:
            context = self._context(plan, folder, owner)
            self._announce_backends(plan)
            self._emit(Began(sum(len(case.scripts) for planned in plan.cells for case in planned.cases)))
            if batches := preparation.batches(context, machine, plan):
                Scheduler(context, self._budget, self._built_first(batches)).run()
        return sorted(context.recorder.results, key=reading_order)

    def _context(self, plan: Plan, folder: ResultFolder | None, owner: str) -> Context:
        cache, cancellation = self._machine.cache, Cancellation()
        host = self._machine.place_target(Target.CPU, self._machine.platform_of(Target.CPU)).backend.host
        fitting = host.memory // (plan.settings.memory or _MEMORY_FOR_A_JOB)
        return Context(
            cache=cache,
            owner=owner,
            settings=plan.settings,
            options=self._options,
            jobs=self._options.jobs or max(1, min(host.cores, fitting)),
            emit=self._emit,
            cancellation=cancellation,
            gate=Gate(cancellation),
            recorder=Recorder(folder, self._emit, cache.private_paths()),
            observations=ObservationCache(cache),
        )

    def _announce_backends(self, plan: Plan) -> None:
        placements = [placement for placement in map(self._machine.place, plan.cells) if not placement.obstacle]
        for placement in placements:
            if placement.why_native:
                self._announce(f"Running natively, with no isolation, because {placement.why_native}.")
            else:
                self._announce(
                    "Running in Docker." if placement.backend.name is BackendName.DOCKER else "Running natively."
                )
        if any(placement.backend.name is BackendName.DOCKER for placement in placements):
            housekeeping.remove_orphaned_containers(self._machine)

    def _built_first(self, batches: list[Batch]) -> list[Batch]:
        """What is there runs at once, and before a build could evict it."""
        built, missing = list[Batch](), list[Batch]()
        for batch in batches:
            (built if batch.is_built else missing).append(batch)
        if recipes := {batch.recipe for batch in missing}:
            self._emit(WillBuild(len(recipes), sum(recipe.download_bytes for recipe in recipes)))
        return built + missing

    def _announce(self, text: str) -> None:
        if text not in self._announced:
            self._announced.add(text)
            self._emit(Notice(text))
