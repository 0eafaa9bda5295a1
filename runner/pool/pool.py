"""The pool: the one place where scripts are run."""

import contextlib
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Self

from msgspec.structs import replace

from runner.backends.harness_files import harness_hash
from runner.backends.protocol import Backend, Limits
from runner.backends.session import Job
from runner.domain.axes import BackendName, Cell, Mode, Target
from runner.domain.case import Header
from runner.domain.environment import Lock
from runner.domain.errors import MachineError
from runner.domain.events import Emit, Notice, activity
from runner.domain.observation import Observation
from runner.domain.result import timestamp
from runner.domain.run import Observed, Obstacle, Options, Run, Settings
from runner.environments.budget import Budget, Item, default_limit
from runner.environments.provisioner import Provisioner
from runner.matrix.planning import Planner
from runner.pool import housekeeping, reuse
from runner.pool.environments import Environments, ObstacleError, Setup, failures_as_obstacles
from runner.pool.machine import Machine, Placement
from runner.pool.probing import (
    Probe,
    device_facts,
    device_probe,
    import_probe,
    tfp_probe,
    with_import_error,
    xla_probe,
)
from runner.pool.scheduler import MachineSharing, Scheduler, SessionKind
from runner.pool.sessions import WarmSession, free_gpu, may_fork, preloadable
from runner.store.observations import ObservationCache, Record
from runner.system import leases
from runner.system.cancel import Cancellation
from runner.system.files import digest

_SMALLEST_MEMORY_LIMIT = 2 * 2**30
_LARGEST_MEMORY_LIMIT = 8 * 2**30
_MOST_BUILDERS = 4
_MOST_WAITING_RUNS = 1024
_SPARE_SESSIONS = 4
"""How many more sessions than jobs stay warm, for a client that goes back and forth between releases."""
_IDLE_SECONDS = 1.0
"""A session that has been idle for less is probably between two runs of one script."""
_STOP_SECONDS = 3.5
_OBSERVATIONS_SHARE_OF_BUDGET = 0.1


class Pool:
    """Runs scripts in cells, and says what they did.

    Each command opens one, and may call it from any thread. The pool locks, builds and probes an environment when a
    run first needs it, and keeps TensorFlow imported for the runs that follow. Leaving the `with` block stops whatever
    is still going on, and leaves no process or container.

        with Pool(machine, planner, settings, options, emit) as pool:
            outcome = pool.submit(Run(cell=cell, script=script, timeout=60)).result()
    """

    def __init__(
        self, machine: Machine, planner: Planner, settings: Settings, options: Options, emit: Emit
    ) -> None:
        self.machine = machine
        self.planner = planner
        self.settings = settings
        self.options = options
        self.emit = emit
        host = machine.place_target(Target.CPU, machine.platform_of(Target.CPU)).backend.host
        self.jobs = options.jobs or max(
            1, min(host.cores, host.memory // (settings.memory or _SMALLEST_MEMORY_LIMIT))
        )
        self.runs = 0
        """How many scripts have really run, probes left out."""
        self._cancellation = Cancellation()
        self._sharing = MachineSharing(self._cancellation)
        self._observations = ObservationCache(machine.cache)
        self._threads = ThreadPoolExecutor(_MOST_WAITING_RUNS)
        self._unfinished: set[Future[Observed | Obstacle]] = set()
        self._guard = threading.Lock()
        self._announced: set[str] = set()

    def __enter__(self) -> Self:
        cache = self.machine.cache
        if housekeeping.remove_orphans(self.machine):
            self.emit(Notice("Cleared up after a run that did not finish."))
        self._held = contextlib.ExitStack()
        self._owner = self._held.enter_context(housekeeping.ownership(cache))
        self._held.enter_context(
            leases.lock(cache.lease("observations"), self._cancellation, shared=True)
        )
        self._scheduler = Scheduler[WarmSession](self.jobs, self._cancellation)
        budget = Budget(
            cache, self.options.budget, self._inventory, self._announce, self._close_idle_sessions
        )
        builders = min(self.jobs, _MOST_BUILDERS)
        self.environments = Environments(
            self.machine,
            self.planner.recipe,
            self._provisioner,
            budget,
            self._sharing,
            self.emit,
            builders,
        )
        return self

    def __exit__(self, *failure: object) -> None:
        self._cancellation.request()
        self._threads.shutdown(wait=False, cancel_futures=True)
        has_stopped = not wait(
            [run for run in self._unfinished.copy() if run.running()], _STOP_SECONDS
        ).not_done
        self._scheduler.close_idle()
        if self._observations.has_grown and not any(failure):
            budget = self.options.budget or default_limit(self.machine.cache, used=0)
            self._observations.trim(int(budget * _OBSERVATIONS_SHARE_OF_BUDGET))
        if has_stopped:  # Otherwise the mark stays, and tells the next command to clear up.
            self._held.close()

    def submit(self, run: Run) -> Future[Observed | Obstacle]:
        """Runs it, whatever the cache holds. `kept` says what is there."""
        future = self._threads.submit(self._outcome, run)
        self._unfinished.add(future)
        future.add_done_callback(self._unfinished.discard)
        return future

    def open_terminal(
        self,
        run: Run,
        command: Sequence[str],
        variables: Mapping[str, str],
        before: Callable[[], None],
    ) -> int | Obstacle:
        """Builds the run's environment, calls `before`, and runs `command` there on this process's own terminal."""
        try:
            setup = self._setup(run)
            gpus = free_gpu(
                self.machine.cache,
                run.cell.target,
                setup.placement.gpus,
                lambda: self._cancellation.sleep(0.2),
            )
            with self.environments.provide(setup) as environment, gpus as gpu:
                before()
                job = self._job(run).encoded(command=command, terminal=variables)
                return environment.open_terminal(self._limits(setup), gpu, job, run.script.data)
        except ObstacleError as error:
            return error.obstacle

    def kept(self, run: Run) -> list[Observed]:
        """The observations in the cache that could have come from `run`, oldest first.

        With `--fresh`, only those that this pool made count.
        """
        try:
            setup = self._setup(run)
        except ObstacleError:
            return []
        records = self._observations.get(self._key(run, setup)) if run.keep else []
        records = [
            one
            for one in records
            if self._is_current(one) and reuse.serves(one, run, may_fork=self._may_fork(run))
        ]
        if records and self._can_change_unseen(run, setup):
            return []
        return [
            self._observed(
                replace(one, observation=reuse.as_run(one.observation, run.script)), setup
            )
            for one in records
        ]

    def forget(self, run: Run, unless: Callable[[Observation], bool]) -> None:
        """Drops what earlier commands observed of `run`, unless any of it is worth keeping."""
        with contextlib.suppress(ObstacleError):
            key = self._key(run, self._setup(run))
            if not any(
                one.owner == self._owner or unless(one.observation)
                for one in self._observations.get(key)
            ):
                self._observations.remove(key)

    def obstacle(self, cell: Cell, header: Header) -> Obstacle | None:
        """What is known to stand in the way before anything is locked or built."""
        try:
            self.environments.place(cell, header)
        except ObstacleError as error:
            return error.obstacle
        return None

    def lock(self, cell: Cell, header: Header | None = None) -> Lock | Obstacle:
        """Resolves the cell's packages, with those that `header` adds. It builds nothing."""
        try:
            return self.environments.setup(cell, header or Header()).lock
        except ObstacleError as error:
            return error.obstacle

    def is_built(self, cell: Cell) -> bool:
        try:
            return self.environments.is_built(cell)
        except ObstacleError:
            return False

    def _limits(self, setup: Setup) -> Limits:
        """The CPU's jobs share the memory. A GPU takes one run at a time, and its libraries alone need gigabytes."""
        usable = int(setup.placement.backend.host.memory * 0.8)
        if setup.cell.target is Target.CPU:
            memory = min(max(usable // self.jobs, _SMALLEST_MEMORY_LIMIT), _LARGEST_MEMORY_LIMIT)
        else:
            memory = max(
                usable // (len(setup.placement.gpus) + 1), min(usable, _LARGEST_MEMORY_LIMIT)
            )
        return Limits(self.settings.memory or memory, self.settings.processes)

    def backend_of(self, cell: Cell) -> Backend:
        return self.machine.place_target(cell.target, cell.platform).backend

    def _outcome(self, run: Run) -> Observed | Obstacle:
        setup = None
        try:
            setup = self._setup(run)
            return self._observe(run, setup)
        except ObstacleError as error:
            self._cancellation.check()  # A step that we stopped has not failed.
            return (
                self._outcome(run)
                if setup and self.environments.give_way(setup, error.obstacle)
                else error.obstacle
            )

    def _setup(self, run: Run) -> Setup:
        self._announce_backend(self.environments.place(run.cell, run.script.header)[1])
        return self.environments.setup(run.cell, run.script.header)

    def _observe(self, run: Run, setup: Setup) -> Observed:
        job = self._job(run)
        with (
            self.environments.provide(setup),
            failures_as_obstacles(setup.lock),
            self._scheduler.session(
                self._kind(setup), lambda: self._open_session(setup)
            ) as session,
        ):
            facts = device_facts(
                self._probe(device_probe(setup.recipe, session.gpu), session, setup, job)
            )
            if run.cell.mode is Mode.XLA:
                self._probe(xla_probe(), session, setup, job)
            doing = "running alone" if run.alone else "running"
            with (
                self._sharing.alone() if run.alone else self._sharing.among_others(),
                activity(
                    self.emit,
                    f"{run.cell}: {run.script.case} {run.script.role}",
                    doing,
                    is_slow=run.alone,
                ),
            ):
                observation = session.run(job, facts)
                if run.collect and not observation.fault:
                    observation = replace(
                        observation, fault=session.harness.collect(run.collect) or None
                    )
            with self._guard:
                self.runs += 1
            if not observation.ran_to_end and not observation.fault:
                self._rule_out_the_environment(run, session, setup, job)
            if self._can_change_unseen(run, setup):
                observation = replace(observation, outside_code=True)
            record = Record(
                observation=observation,
                timeout=run.timeout,
                recording=run.recording,
                alone=run.alone,
                device=session.device(facts),
                finished_at=timestamp(),
                owner=self._owner,
            )
            if run.keep and not observation.fault and not observation.outside_code:
                kept = replace(record, observation=reuse.as_kept(observation, run.script))
                self._observations.add(self._key(run, setup), kept)
        return self._observed(record, setup)

    def _rule_out_the_environment(
        self, run: Run, session: WarmSession, setup: Setup, job: Job
    ) -> None:
        """Raises if a failure may be the environment's and not the script's."""
        if not setup.placement.backend.is_built(setup.lock):
            raise MachineError(
                "the environment lost files while it was in use",
                hint="The next run builds it again.",
            )
        if b"tensorflow_probability" in run.script.source:
            self._probe(tfp_probe(), session, setup, job)

    def _job(self, run: Run) -> Job:
        script = run.script
        return Job(
            script=script.file_name,
            files=script.files,
            mode=run.cell.mode,
            timeout=run.timeout,
            fork=self._may_fork(run) and may_fork(script, run.cell),
            preload=preloadable(script),
            trace=script.header.trace,
            args=script.header.args,
            env=run.cell.variant.env + script.header.env,
            recording=run.recording,
            data=script.data,
            executables=script.executables,
            import_path=script.import_path,
        )

    def _may_fork(self, run: Run) -> bool:
        return run.fork and self.options.fork and self.settings.fork

    def _probe(self, probe: Probe, session: WarmSession, setup: Setup, job: Job) -> Observation:
        """Raises if the probe fails. Only a CPU's clean probe goes into the cache: a GPU is asked in each session."""
        key = digest(self._setup_key(setup), probe.name)
        lasts = setup.cell.target is Target.CPU
        observation = session.probes.get(probe.name)
        if observation is None and lasts:
            records = [one for one in self._observations.get(key) if self._is_current(one)]
            observation = records[-1].observation if records else None
        if observation is None:
            with self._sharing.among_others():
                observation = session.harness.run(
                    Job(
                        script="probe.py",
                        files=(("probe.py", probe.source),),
                        mode=probe.mode,
                        timeout=probe.timeout(setup.cell.target),
                        fork=job.fork,
                        args=(setup.cell.target,),
                        env=setup.cell.variant.env,
                    )
                )
            self._observations.remove(key)
            if lasts and not probe.obstacle(observation):
                self._observations.add(
                    key, Record(observation=observation, timeout=0, owner=self._owner)
                )
        if not observation.fault:
            session.probes[probe.name] = observation
        if obstacle := probe.obstacle(observation):
            if observation.signal:
                obstacle = with_import_error(
                    obstacle, self._probe(import_probe(), session, setup, job)
                )
            raise ObstacleError(replace(obstacle, lock=setup.lock))
        return observation

    def _kind(self, setup: Setup) -> SessionKind:
        target = setup.cell.target
        most_open = (
            self.jobs + _SPARE_SESSIONS
            if target is Target.CPU
            else max(1, len(setup.placement.gpus))
        )
        return SessionKind((setup.key, setup.cell.variant.env), target, most_open)

    def _open_session(self, setup: Setup) -> WarmSession:
        def wait_for_a_gpu() -> None:
            self._close_idle_sessions()
            self._cancellation.sleep(0.2)

        limits = self._limits(setup)
        return WarmSession(
            self.environments, setup, limits, self.machine.cache, self._cancellation, wait_for_a_gpu
        )

    def _close_idle_sessions(self) -> None:
        self._scheduler.close_idle(_IDLE_SECONDS)

    def _setup_key(self, setup: Setup) -> str:
        """Covers all that decides how a run goes, but for the script and the mode."""
        backend, cell = setup.placement.backend, setup.cell
        cards = sorted({(gpu.name, gpu.driver or "") for gpu in setup.placement.gpus})
        machine = backend.name, backend.host.identity, cards
        return digest(setup.lock.hash, cell.target, cell.variant.env, machine, harness_hash())

    def _key(self, run: Run, setup: Setup) -> str:
        return digest(self._setup_key(setup), run.cell.mode, run.script.content_hash, run.series)

    def _can_change_unseen(self, run: Run, setup: Setup) -> bool:
        is_native = setup.placement.backend.name is BackendName.NATIVE
        has_search_path = "PYTHONPATH" in dict(run.cell.variant.env + run.script.header.env)
        return has_search_path or (is_native and reuse.names_outside_files(run))

    def _is_current(self, record: Record) -> bool:
        return not self.options.fresh or record.owner == self._owner

    def _observed(self, record: Record, setup: Setup) -> Observed:
        return Observed(
            observation=record.observation,
            lock=setup.lock,
            device=record.device,
            finished_at=record.finished_at,
            alone=record.alone,
            reused=record.owner != self._owner,
        )

    def _provisioner(self, name: str) -> Provisioner:
        return Provisioner(
            name, self.machine.cache, self._cancellation, self._owner, self.settings.build_timeout
        )

    def _inventory(self) -> list[Item]:
        """Observations count against the budget, but are trimmed at the end and never evicted for a build."""
        return [
            *self.machine.inventory(),
            Item("observations", self._observations.size(), lambda: None),
        ]

    def _announce_backend(self, placement: Placement) -> None:
        backend, why = placement.backend, placement.why_not_the_best
        if self._announce(
            f"{backend.announcement[:-1]}, with no isolation, because {why}."
            if why
            else backend.announcement
        ):
            backend.remove_orphans()

    def _announce(self, text: str) -> bool:
        """Says each thing once, and returns whether this was the time."""
        with self._guard:
            is_new = text not in self._announced
            self._announced.add(text)
        if is_new:
            self.emit(Notice(text))
        return is_new
