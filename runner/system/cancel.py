"""Stops a command's work from another thread."""

import contextlib
import threading
from collections.abc import Callable, Iterator

from runner.domain.errors import CancelledError


class Cancellation:
    """A request to stop. Work polls it with `check`, or registers how it can be stopped."""

    def __init__(self) -> None:
        self._event = threading.Event()
        self._guard = threading.Lock()
        self._stoppers: dict[object, Callable[[], None]] = {}

    @property
    def requested(self) -> bool:
        return self._event.is_set()

    def request(self) -> None:
        """Stops all registered work, each piece in a thread of its own, and returns at once."""
        with self._guard:
            self._event.set()
            stoppers = list(self._stoppers.values())
        for stop in stoppers:
            threading.Thread(target=stop, daemon=True).start()

    def check(self) -> None:
        """Raises CancelledError if a stop was requested."""
        if self.requested:
            raise CancelledError

    def sleep(self, seconds: float) -> None:
        self._event.wait(seconds)
        self.check()

    @contextlib.contextmanager
    def stopping_with(
        self, stop: Callable[[], None], after: float | None = None
    ) -> Iterator[threading.Event]:
        """Calls `stop` if a stop is requested during the block, or `after` so many seconds.

        It yields an event that is set if the time ran out.
        """
        overdue = threading.Event()

        def expire() -> None:
            overdue.set()
            stop()

        timer = threading.Timer(after or 0, expire)
        timer.daemon = True
        with self._guard:
            self._stoppers[overdue] = stop
        try:
            if self.requested:
                stop()
            elif after is not None:
                timer.start()
            yield overdue
        finally:
            timer.cancel()
            with self._guard:
                del self._stoppers[overdue]
            self.check()
