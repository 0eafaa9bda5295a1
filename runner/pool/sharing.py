"""Lets one run have the machine to itself."""

import contextlib
import threading
from collections.abc import Callable, Iterator

from runner.system.cancel import Cancellation


class MachineSharing:
    """Runs and builds go on side by side, until one run asks to be alone. It waits for them, and new ones for it."""

    def __init__(self, cancellation: Cancellation) -> None:
        self._cancellation = cancellation
        self._changed = threading.Condition()
        self._busy = 0
        self._claimed = False

    @contextlib.contextmanager
    def among_others(self) -> Iterator[None]:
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
