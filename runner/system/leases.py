"""File locks, which the system frees when their holder dies.

A shared lock means that an item is in use, and an exclusive one that it is being changed.
"""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path

from runner.system.cancel import Cancellation


@contextlib.contextmanager
def try_lock(path: Path, *, shared: bool = False) -> Iterator[bool]:
    """Locks a file or folder if it is free, and yields whether it was. A missing file is made."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR | os.O_CREAT, 0o644)
    try:
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
            held = True
        except BlockingIOError:
            held = False
        yield held
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def lock(path: Path, cancellation: Cancellation, *, shared: bool = False) -> Iterator[None]:
    """Waits for the lock, unless the command is cancelled first."""
    while True:
        with try_lock(path, shared=shared) as held:
            if held:
                yield
                return
        cancellation.sleep(0.05)
