"""From a cell to the environment that its scripts run in: placed, locked, and built within the disk budget."""

import contextlib
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from runner.backends.docker import context
from runner.backends.protocol import Backend, Environment
from runner.catalog.data import catalog
from runner.domain.axes import Cell, Target
from runner.domain.case import Header
from runner.domain.environment import Lock, Recipe
from runner.domain.errors import InputError, MachineError, RunnerError, UnsupportedError
from runner.domain.events import Emit, Notice, activity
from runner.domain.observation import Observation
from runner.domain.result import Cause, Verdict
from runner.domain.run import Obstacle, PlannedCell, Settings
from runner.environments import locking, wheels
from runner.environments.budget import Budget, in_use
from runner.environments.conflicts import ConflictError
from runner.environments.prefixes import ChangedError
from runner.environments.provisioner import Provisioner
from runner.environments.sources import BuildError, Sources
from runner.environments.uv_request import name_of
from runner.environments.wheel_building import Builder, Files
from runner.pool import bounds, housekeeping
from runner.pool.machine import Machine, Placement
from runner.pool.scheduler import MachineSharing
from runner.system.cancel import Cancellation

Value = TypeVar("Value")
_USUAL_LAYER = 20_000_000
_WHEEL_EXPANSION = 3
# Python, CUDA, the release and the layer are found changed one by one.
_MOST_REBUILDS = 6


class ObstacleError(Exception):
    """Carries an obstacle from where it is met to the pool, which returns it."""

    def __init__(self, obstacle: Obstacle) -> None:
        self.obstacle = obstacle


@contextlib.contextmanager
def failures_as_obstacles(
    lock: Lock | None = None, conflict: Cause = Cause.REQUIREMENTS_CONFLICT
) -> Iterator[None]:
    try:
        yield
    except UnsupportedError as error:
        cause = conflict if isinstance(error, ConflictError | BuildError) else Cause.NO_BUILD
        raise ObstacleError(
            Obstacle(Verdict.UNSUPPORTED, str(error), lock=lock, cause=cause)
        ) from error
    except (MachineError, InputError) as error:
        raise ObstacleError(
            Obstacle(Verdict.ERROR, str(error), lock=lock, cause=Cause.MACHINE_ERROR)
        ) from error
    except OSError as error:
        reason = f"{error.strerror or error}: {error.filename or 'in the cache'}"
        raise ObstacleError(
            Obstacle(Verdict.ERROR, reason, lock=lock, cause=Cause.MACHINE_ERROR)
        ) from error


def refuse_if_left_out(observation: Observation, lock: Lock) -> None:
    """Raises ObstacleError if a script has failed for want of a package that the lock left out.

    The user has that package, so the failure says nothing about the release.
    """
    if why := bounds.unmet_by_import(observation, lock):
        reason = f"the script needs a package that had to be left out: {why}"
        raise ObstacleError(
            Obstacle(Verdict.UNSUPPORTED, reason, lock=lock, cause=Cause.REQUIREMENTS_CONFLICT)
        )


class Setup(Struct, frozen=True):
    """What a script runs in, and where."""

    cell: Cell
    recipe: Recipe
    placement: Placement
    lock: Lock

    @property
    def key(self) -> tuple[str, str, str]:
        """Equal for setups that one built environment serves."""
        return self.placement.backend.name, self.lock.name, self.lock.hash


@dataclass
class _Provided:
    """An environment, and what keeps it from eviction while it has users."""

    guard: threading.Lock = field(default_factory=threading.Lock)
    leases: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)
    environment: Environment | None = None
    failure: ObstacleError | None = None
    users: int = 0


class Environments:
    """Locks and builds environments for the pool's threads.

    Each is locked and built once, however many runs ask at the same moment, and a failure is not tried again. Every
    method raises `ObstacleError` where there can be no environment.
    """

    def __init__(
        self,
        machine: Machine,
        recipe_of: Callable[[Cell], Recipe],
        new_provisioner: Callable[[str], Provisioner],
        budget: Budget,
        sharing: MachineSharing,
        emit: Emit,
        builders: int,
    ) -> None:
        self._machine = machine
        self._recipe_of = recipe_of
        self._new_provisioner = new_provisioner
        self._budget = budget
        self._sharing = sharing
        self._emit = emit
        self._builders = threading.Semaphore(builders)
        self._guard = threading.Lock()
        self._answers: dict[Hashable, Future[Any]] = {}
        self._provided: dict[Hashable, _Provided] = {}
        self.locks: dict[str, Lock] = {}
        """Every lock that has been handed out, by its label."""

    def place(self, cell: Cell, header: Header) -> tuple[Recipe, Placement]:
        """Checks all that can be checked before anything is locked."""
        with failures_as_obstacles():
            recipe = self._once(("recipe", cell), lambda: self._recipe_of(cell))
        if unmet := bounds.unmet_by_release(header, recipe):
            raise ObstacleError(Obstacle(Verdict.UNSUPPORTED, unmet, cause=Cause.CASE_BOUNDS))
        placement = self._once(
            ("placement", cell), lambda: self._machine.place(PlannedCell(cell, (), recipe))
        )
        if placement.obstacle:
            raise ObstacleError(placement.obstacle)
        if header.untrusted and (obstacle := self._machine.refuses_strangers(placement)):
            raise ObstacleError(obstacle)
        return recipe, placement

    def setup(self, cell: Cell, header: Header) -> Setup:
        """Resolves the lock, with the script's own packages, unless it is known. It builds nothing."""
        key = (
            cell,
            header.dependencies,
            bounds.dependencies(header, cell),
            header.requires_python,
            header.untrusted,
        )
        return self._once(key, lambda: self._setup(cell, header))

    def is_built(self, cell: Cell) -> bool:
        recipe, placement = self.place(cell, Header())
        return self._is_built(recipe, placement.backend)

    def download_estimate(self, cells: Iterable[Cell]) -> int:
        """What building these cells would download, in bytes. Those that are layers on one release share it."""
        recipes = {self.place(cell, Header()) for cell in cells}
        releases = {(recipe.release or recipe, placement.backend) for recipe, placement in recipes}
        missing = [recipe for recipe, backend in releases if not self._is_built(recipe, backend)]
        layers = [recipe for recipe, _ in recipes if recipe.release]
        return sum(recipe.download_bytes for recipe in missing) + _USUAL_LAYER * len(layers)

    def give_way(self, setup: Setup, obstacle: Obstacle) -> bool:
        """Where a failed probe names packages that the user's requirements hold back, locks again without those.

        A release may allow versions that it does not work with. Returns whether the run is worth another try.
        """
        recipe, lock = setup.recipe, setup.lock
        names = sorted(
            obstacle.suspects.intersection(map(name_of, recipe.own), lock.packages).difference(
                lock.moved
            )
        )
        if recipe.is_own_release or not names:
            return False
        with contextlib.suppress(RunnerError), self._working(recipe.name, "resolving"):
            provisioner, builder = (
                self._new_provisioner(recipe.name),
                setup.placement.backend.builder,
            )
            if locking.relock_without(provisioner, builder, recipe, lock, names):
                self._answers = {}
                return True
        return False

    @contextlib.contextmanager
    def provide(self, setup: Setup) -> Iterator[Environment]:
        """Builds the environment unless it is there, and keeps it from eviction meanwhile."""
        with self._guard:
            provided = self._provided.setdefault(setup.key, _Provided())
            provided.users += 1
        try:
            with provided.guard:
                if provided.failure:
                    raise ObstacleError(provided.failure.obstacle)
                try:
                    provided.environment = provided.environment or self._unchanged(
                        setup, provided.leases
                    )
                except ObstacleError as error:
                    provided.failure = error
                    raise
            yield provided.environment
        finally:
            with self._guard:
                provided.users -= 1
                if not provided.users:
                    provided.environment = None
                    provided.leases.close()

    def _is_built(self, recipe: Recipe, backend: Backend) -> bool:
        lock = locking.known_lock(self._machine.cache, recipe)
        with failures_as_obstacles():
            return lock is not None and backend.is_built(lock)

    def _setup(self, cell: Cell, header: Header) -> Setup:
        recipe, placement = self.place(cell, header)
        backend = placement.backend
        with failures_as_obstacles():
            base = self._once(recipe, lambda: self._base_lock(backend, recipe))
        self.locks[base.label] = base
        if unmet := bounds.unmet_by_lock(header, cell, recipe, base):
            raise ObstacleError(
                Obstacle(Verdict.UNSUPPORTED, unmet, lock=base, cause=Cause.CASE_BOUNDS)
            )
        lock = base
        if extras := bounds.extras(bounds.dependencies(header, cell), recipe, base):
            with failures_as_obstacles(base, conflict=Cause.CASE_BOUNDS):
                lock = self._once(
                    (recipe, extras), lambda: self._lock_with(backend, extras, recipe, base)
                )
        self.locks[lock.label] = lock
        return Setup(cell, recipe, placement, lock)

    def _base_lock(self, backend: Backend, recipe: Recipe) -> Lock:
        if known := locking.known_lock(self._machine.cache, recipe):
            return known
        with self._working(recipe.name, "resolving"):
            return locking.lock_for(self._new_provisioner(recipe.name), backend.builder, recipe)

    def _lock_with(
        self, backend: Backend, extras: tuple[str, ...], recipe: Recipe, base: Lock
    ) -> Lock:
        if known := locking.known_derived_lock(self._machine.cache, base, extras):
            return known
        with self._working(recipe.name, "resolving"):
            return locking.derived_lock(
                self._new_provisioner(recipe.name), backend.builder, recipe, base, extras
            )

    def _unchanged(self, setup: Setup, leases: contextlib.ExitStack) -> Environment:
        """Returns the environment as it was built. Each part that has changed is built again."""
        tries_left = _MOST_REBUILDS
        with failures_as_obstacles(setup.lock):
            while True:
                try:
                    return self._build(setup, leases)
                except ChangedError as change:
                    leases.close()
                    if not tries_left:
                        raise MachineError(f"the environment keeps changing: {change}") from change
                    tries_left -= 1
                    text = f"{setup.lock.name} is built again, because {change}."
                    self._emit(Notice(text))

    def _build(self, setup: Setup, leases: contextlib.ExitStack) -> Environment:
        backend, lock, provisioner = (
            setup.placement.backend,
            setup.lock,
            self._new_provisioner(setup.recipe.name),
        )
        leases.enter_context(wheels.fetched(provisioner, setup.recipe.build))
        missing = [one for one in lock.stack if not backend.is_built(one)]
        size = sum(
            int(backend.disk_per_byte * _installed_bytes(one, setup.recipe)) for one in missing
        )
        if lock.release:  # Or it could be evicted to make room for its own layer.
            leases.enter_context(in_use(provisioner, backend.item_name(lock.release)))
        written = leases.enter_context(self._budget.holding(provisioner, size))
        doing = "building" if lock.stack[0] in missing else "adding packages"
        with self._working(lock.name, doing, is_slow=True) if missing else contextlib.nullcontext():
            environment = leases.enter_context(backend.provide(provisioner, lock, setup.cell))
        written()
        return environment

    @contextlib.contextmanager
    def _working(self, subject: str, doing: str, *, is_slow: bool = False) -> Iterator[None]:
        with (
            self._builders,
            self._sharing.among_others(),
            activity(self._emit, subject, doing, is_slow=is_slow),
        ):
            yield

    def _once(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """The first thread to ask computes the answer. The others wait for it, and share its value or its error."""
        mine = Future[Value]()
        answer: Future[Value] = self._answers.setdefault(key, mine)
        if answer is mine:
            try:
                mine.set_result(compute())
            except BaseException as error:
                mine.set_exception(error)
        return answer.result()


def _installed_bytes(lock: Lock, recipe: Recipe) -> int:
    """An estimate."""
    if lock.release is None:
        return recipe.installed_bytes
    return _USUAL_LAYER + _WHEEL_EXPANSION * sum(
        lock.sizes[name] or 0 for name in lock.layer().pins
    )


def project_wheel(
    machine: Machine, settings: Settings, folder: Path, files: Mapping[str, bytes]
) -> Path:
    """Builds a checkout on the machine's back end, unless one with the same files has been built before."""
    with (
        _provisioner("project", machine, settings) as provisioner,
        Sources(provisioner, _builder(machine, Header()), catalog().newest.python) as sources,
    ):
        try:
            return sources.from_checkout("the project", folder, files)
        except BuildError as error:
            raise InputError(
                error.message, where=str(folder), hint=f"See {provisioner.log_path}"
            ) from error


def exported_environment(
    machine: Machine, settings: Settings, cell: Cell, recipe: Recipe, header: Header
) -> Files:
    """The cell's Dockerfile and all that it copies, but for the case. Source packages come as wheels."""
    builder = _builder(machine, header)
    with _provisioner(recipe.name, machine, settings) as provisioner:
        lock = locking.lock_for(provisioner, builder, recipe)
        if unmet := bounds.unmet_by_lock(header, cell, recipe, lock):
            raise UnsupportedError(unmet)
        if extras := bounds.extras(bounds.dependencies(header, cell), recipe, lock):
            known = locking.known_derived_lock(machine.cache, lock, extras)
            lock = known or locking.derived_lock(provisioner, builder, recipe, lock, extras)
        for backend in machine.working():
            backend.prepare_export(provisioner)
        with Sources(provisioner, builder, lock.packages["python"]) as sources:
            return context.cell_files(cell, lock, sources)


@contextlib.contextmanager
def _provisioner(name: str, machine: Machine, settings: Settings) -> Iterator[Provisioner]:
    """For work outside a pool."""
    with contextlib.ExitStack() as held:
        owner = held.enter_context(housekeeping.ownership(machine.cache))
        try:
            yield Provisioner(name, machine.cache, Cancellation(), owner, settings.build_timeout)
        except RunnerError:
            held.close()  # It has left nothing for the next command to clear up.
            raise


def _builder(machine: Machine, header: Header) -> Builder:
    """That of the back end on which this machine would run the script."""
    placement = machine.place_target(Target.CPU, machine.platform_of(Target.CPU))
    obstacle = machine.refuses_strangers(placement) if header.untrusted else None
    if obstacle is None:
        return placement.backend.builder

    def refuse(*_: object) -> str:
        raise MachineError(
            "the case was taken from a report, so its source packages are built only in Docker"
        )

    return replace(placement.backend.builder, run=refuse)
