"""Makes sure that no outcome comes from an environment that a script has changed.

Only native environments can be written to. `ChangeGuard` holds back each outcome until a check
that began after the run has found the environment as it was built. A `_Checker` lets the runs in
one environment share those checks, so that many short runs do not pay for one each.
"""

import threading
import time
from collections.abc import Callable, Hashable
from typing import TypeVar

from runner.backends.protocol import WritableEnvironment
from runner.domain.result import Cause, Verdict
from runner.domain.run import Obstacle, Run
from runner.environments.prefixes import ChangedError, Watch
from runner.pool.environments import Environments, ObstacleError, Setup
from runner.pool.scheduler import MachineSharing
from runner.system.cancel import Cancellation

Outcome = TypeVar("Outcome")

# A check takes about 35 ms, so a long queue of runs spends less than a tenth of a core on them.
_LONGEST_WAIT_FOR_OTHER_RUNS = 0.5


class ChangeGuard:
    """Runs scripts, and runs them again in a rebuilt environment if theirs was changed.

    A check cannot tell which of several runs made a change. So each of them is repeated while no
    other script runs, and one that still leaves the environment changed gets an error.
    """

    def __init__(
        self,
        environments: Environments,
        close_sessions: Callable[[], None],
        cancellation: Cancellation,
    ) -> None:
        self._environments = environments
        self._close_sessions = close_sessions
        self._turns = MachineSharing(cancellation)
        self._guard = threading.Lock()
        self._checkers: dict[Hashable, _Checker] = {}
        self._sessions_are_stale = False
        self._offenders: dict[Hashable, Obstacle] = {}
        """Scripts that are known to change their environment. Each try would cost two builds."""

    def run(self, run: Run, setup: Setup, attempt: Callable[[], Outcome]) -> Outcome:
        """Returns what `attempt` gives in an unchanged environment, or raises ObstacleError."""
        script = (run.cell, run.script.content_hash)
        if script not in self._offenders:
            try:
                with self._turns.among_others():
                    return self._checked(setup, attempt)
            except ChangedError:
                pass
        with self._turns.alone():
            if script not in self._offenders:
                self._close_stale_sessions()
                try:
                    return self._checked(setup, attempt)
                except ChangedError as change:
                    self._offenders[script] = _obstacle(change, setup)
            raise ObstacleError(self._offenders[script])

    def _checked(self, setup: Setup, attempt: Callable[[], Outcome]) -> Outcome:
        """Raises ChangedError in place of whatever came from a changed environment."""
        with self._environments.provide(setup) as environment:
            if not isinstance(environment, WritableEnvironment):
                return attempt()
            checker = self._checker_of(setup, environment.watch)
            checker.run_begins()
            try:
                return attempt()
            finally:  # A change may also be why a probe has failed.
                if change := checker.run_has_ended():
                    self._sessions_are_stale = True
                    raise ChangedError(change)

    def _checker_of(self, setup: Setup, watch: Watch) -> "_Checker":
        with self._guard:
            checker = self._checkers.get(setup.key)
            if checker is None or checker.watch is not watch:
                checker = self._checkers[setup.key] = _Checker(watch)
            return checker

    def _close_stale_sessions(self) -> None:
        """Closes every session, since a change can reach other environments through hard links.

        An environment that no session holds is checked, and rebuilt, when it is next asked for.
        """
        if self._sessions_are_stale:
            self._sessions_are_stale = False
            self._close_sessions()


class _Checker:
    """Checks one environment on behalf of all the runs that have ended in it."""

    def __init__(self, watch: Watch) -> None:
        self.watch = watch
        self._news = threading.Condition()
        self._unfinished_runs = 0
        self._one_at_a_time = threading.Lock()
        self._last_check_began = 0.0
        self._change = ""

    def run_begins(self) -> None:
        with self._news:
            self._unfinished_runs += 1

    def run_has_ended(self) -> str:
        """Waits for a check that begins after this call, and returns the change that it found."""
        ended = time.monotonic()

        def is_answered() -> bool:
            return self._last_check_began > ended or bool(self._change)

        with self._news:
            self._unfinished_runs -= 1
            if self.watch.is_surely_unchanged():
                self._news.notify_all()
                return ""
            self._news.wait_for(
                lambda: is_answered() or not self._unfinished_runs, _LONGEST_WAIT_FOR_OTHER_RUNS
            )
        with self._one_at_a_time:
            if not is_answered():
                began = time.monotonic()
                self._change = self.watch.find_change()
                self._last_check_began = began
                with self._news:
                    self._news.notify_all()
            return self._change


def _obstacle(change: ChangedError, setup: Setup) -> Obstacle:
    reason = (
        f"the installed packages changed while the script ran ({change.message}), so its outcome "
        "does not count. They are built again before their next use"
    )
    return Obstacle(Verdict.ERROR, reason, lock=setup.lock, cause=Cause.MACHINE_ERROR)
