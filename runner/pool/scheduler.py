"""Decides which waiting run goes next, and in which session.

A `Scheduler` lends warm sessions to runs of the same `SessionKind`. `MachineSharing` lets one run
have the machine to itself.
"""

import contextlib
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

from runner.domain.errors import CancelledError
from runner.system.cancel import Cancellation

_TICK_SECONDS = 0.2
_TYPICAL_RUN_SECONDS = 0.2
_ANOTHER_IMPORT_SECONDS = 6.0
"""How much waiting justifies another session of one kind, which must import TensorFlow again."""


class Closable(Protocol):
    """All that the scheduler needs of a session."""

    def close(self) -> object: ...


Session = TypeVar("Session", bound=Closable)


@dataclass(frozen=True)
class SessionKind:
    """Runs of one kind can share a session."""

    key: Hashable
    hardware: Hashable
    most_open: int = field(compare=False)
    """How many sessions may be open at once on this hardware, of any kind."""


@dataclass(eq=False)
class _Slot(Generic[Session]):
    """The place of one session, which the first run to get the slot opens."""

    kind: SessionKind
    session: Session | None = None
    replaces: Session | None = None
    """An idle session that this run must first close, to make room."""
    is_busy: bool = False
    runs: int = 0
    since: float = 0.0
    """When it last became busy or idle."""


@dataclass(eq=False)
class _Request(Generic[Session]):
    """A waiting run. If it is granted with no slot, the command has been cancelled."""

    kind: SessionKind
    granted: threading.Event = field(default_factory=threading.Event)
    slot: _Slot[Session] | None = None


class Scheduler(Generic[Session]):
    """Lends warm sessions to the pool's threads.

    At most `jobs` sessions are in use at a time. A run that has a warm session goes first, and the
    others go in the order in which they came. Sessions stay open between runs. When there is no
    room for another, the one that was used longest ago is closed.
    """

    def __init__(self, jobs: int, cancellation: Cancellation) -> None:
        self._jobs = jobs
        self._cancellation = cancellation
        self._guard = threading.Lock()
        self._slots: list[_Slot[Session]] = []
        self._waiting: list[_Request[Session]] = []
        self._durations: dict[SessionKind, float] = defaultdict(lambda: _TYPICAL_RUN_SECONDS)
        self._time_lost: dict[SessionKind, float] = defaultdict(float)
        """For how long runs of each kind have waited for a busy session while a job was free."""
        threading.Thread(target=self._tick, daemon=True).start()

    @contextlib.contextmanager
    def session(self, kind: SessionKind, open_session: Callable[[], Session]) -> Iterator[Session]:
        """Waits for this run's turn, and yields a warm session or one from `open_session`."""
        request = _Request[Session](kind)
        with self._guard:
            self._cancellation.check()
            self._waiting.append(request)
            self._dispatch()
        request.granted.wait()
        slot = request.slot
        if slot is None:
            raise CancelledError
        try:
            if slot.replaces:
                replaced, slot.replaces = slot.replaces, None
                replaced.close()
            slot.session = slot.session or open_session()
            yield slot.session
        finally:
            self._give_back(slot)

    def close_idle(self, for_seconds: float = 0.0) -> None:
        """Closes the sessions that have been idle for so long, unless a run is waiting for them."""
        with self._guard:
            wanted = {request.kind for request in self._waiting}
            idle = [slot for slot in self._slots if not slot.is_busy and slot.kind not in wanted]
            idle = [slot for slot in idle if time.monotonic() - slot.since >= for_seconds]
            self._slots = [slot for slot in self._slots if slot not in idle]
        closing = [threading.Thread(target=slot.session.close) for slot in idle if slot.session]
        for thread in closing:
            thread.start()
        for thread in closing:
            thread.join()

    def _give_back(self, slot: _Slot[Session]) -> None:
        with self._guard:
            now = time.monotonic()
            if slot.runs:  # The first run includes the import, and so is not typical.
                self._durations[slot.kind] = (self._durations[slot.kind] + now - slot.since) / 2
            slot.is_busy = False
            slot.since = now
            slot.runs += 1
            if slot.session is None:  # It could not be opened.
                self._slots.remove(slot)
            self._dispatch()

    def _tick(self) -> None:
        """Looks at the queue now and then, until the command ends, and then wakes every waiter.

        A run that takes long can justify another session, though nothing has happened.
        """
        with contextlib.suppress(CancelledError):
            while True:
                self._cancellation.sleep(_TICK_SECONDS)
                with self._guard:
                    if self._has_free_job():
                        waiting = {request.kind for request in self._waiting}
                        warm = {slot.kind for slot in self._slots if slot.runs}
                        for kind in waiting & warm:
                            self._time_lost[kind] += _TICK_SECONDS
                    self._dispatch()
        with self._guard:
            for request in self._waiting:
                request.granted.set()
            self._waiting.clear()

    def _dispatch(self) -> None:
        """Grants slots to waiting runs while there are free jobs. The guard must be held."""
        while self._has_free_job() and not self._cancellation.requested:
            first_of: dict[SessionKind, _Request[Session]] = {}
            for request in self._waiting:
                first_of.setdefault(request.kind, request)
            slot = self._warm_slot(list(first_of)) or self._new_slot(list(first_of))
            if slot is None:
                return
            slot.is_busy, slot.since = True, time.monotonic()
            request = first_of[slot.kind]
            self._waiting.remove(request)
            request.slot = slot
            request.granted.set()

    def _has_free_job(self) -> bool:
        return sum(slot.is_busy for slot in self._slots) < self._jobs

    def _warm_slot(self, kinds: list[SessionKind]) -> _Slot[Session] | None:
        """Returns an idle slot for the first of these kinds that has one."""
        for kind in kinds:
            for slot in self._slots:
                if slot.kind == kind and not slot.is_busy:
                    return slot
        return None

    def _new_slot(self, kinds: list[SessionKind]) -> _Slot[Session] | None:
        """Adds a slot for a kind that has none, or else for one whose backlog justifies another."""
        sessions = Counter(slot.kind for slot in self._slots)
        for kind in sorted(kinds, key=sessions.__getitem__):
            if sessions[kind] and self._backlog(kind) <= _ANOTHER_IMPORT_SECONDS:
                continue
            slot = _Slot[Session](kind)
            neighbours = [other for other in self._slots if other.kind.hardware == kind.hardware]
            if len(neighbours) >= kind.most_open:
                idle = [other for other in neighbours if not other.is_busy]
                if not idle:
                    continue
                oldest = min(idle, key=lambda other: other.since)
                self._slots.remove(oldest)
                slot.replaces = oldest.session
            self._slots.append(slot)
            self._time_lost[kind] = 0.0
            return slot
        return None

    def _backlog(self, kind: SessionKind) -> float:
        """Returns the seconds that a kind's runs have waited needlessly, or can expect to wait."""
        now = time.monotonic()
        running_for = []
        for slot in self._slots:
            if slot.kind == kind:
                importing = 0.0 if slot.runs else _ANOTHER_IMPORT_SECONDS
                running_for.append(now - slot.since - importing)
        # Runs that are taking longer than usual are the better guess at those that wait.
        seconds_each = max(self._durations[kind], min(running_for))
        waiting = sum(request.kind == kind for request in self._waiting)
        return self._time_lost[kind] + waiting * seconds_each / len(running_for)


class MachineSharing:
    """A lock that many can hold among others, or one alone.

    Whoever asks to be alone waits for the present holders, and new ones wait for it.
    """

    def __init__(self, cancellation: Cancellation) -> None:
        self._cancellation = cancellation
        self._changed = threading.Condition()
        self._busy = 0
        self._claimed = False

    @contextlib.contextmanager
    def among_others(self) -> Iterator[None]:
        """Waits until nobody is alone, or has asked to be."""
        with self._changed:
            self._wait_until(lambda: not self._claimed)
            self._busy += 1
        try:
            yield
        finally:
            with self._changed:
                self._busy -= 1
                self._changed.notify_all()

    @contextlib.contextmanager
    def alone(self) -> Iterator[None]:
        """Waits until nobody else holds the lock, and keeps all others out meanwhile."""
        with self._changed:
            self._wait_until(lambda: not self._claimed)
            self._claimed = True
        try:
            with self._changed:
                self._wait_until(lambda: not self._busy)
            yield
        finally:
            with self._changed:
                self._claimed = False
                self._changed.notify_all()

    def _wait_until(self, condition: Callable[[], bool]) -> None:
        while not self._changed.wait_for(condition, timeout=0.1):
            self._cancellation.check()
