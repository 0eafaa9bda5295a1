"""Tells at no cost that no file of some folders has been touched, which saves checking them all.

A `Tripwire` uses Linux's inotify. It watches each file itself, and not only its folder, so it also
sees a write through a hard link elsewhere. It is only a shortcut: where it cannot be set, it always
reports that something may have happened.
"""

import contextlib
import os
import select
import threading
from collections.abc import Sequence
from pathlib import Path

# The events of <sys/inotify.h>: MODIFY, ATTRIB, CLOSE_WRITE, MOVED_FROM, MOVED_TO, CREATE, DELETE,
# DELETE_SELF and MOVE_SELF. With DONT_FOLLOW, a symbolic link is watched itself.
_EVENTS = 0x2 | 0x4 | 0x8 | 0x40 | 0x80 | 0x100 | 0x200 | 0x400 | 0x800
_DONT_FOLLOW = 0x2000000
_USERS_LIMIT = Path("/proc/sys/fs/inotify/max_user_watches")
# The user's editor needs watches too.
_OUR_SHARE = 0.5

_guard = threading.Lock()
_watches_of: dict["Tripwire", int] = {}


class Tripwire:
    """Notes whether anything has happened to some files since it was last reset."""

    def __init__(self) -> None:
        self._descriptor: int | None = None

    def set(self, paths: Sequence[str]) -> None:
        """Begins to watch these files and folders, if this system can."""
        if not self._reserve(len(paths)):
            return
        import ctypes  # Slow to import, and a command with one run sets no tripwire.

        libc = ctypes.CDLL(None)
        descriptor = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        if descriptor >= 0:
            add_watch = libc.inotify_add_watch
            mask = _EVENTS | _DONT_FOLLOW
            if all(add_watch(descriptor, os.fsencode(path), mask) >= 0 for path in paths):
                self._descriptor = descriptor
                return
            os.close(descriptor)
        self.close()

    def is_quiet(self) -> bool:
        """Says whether it is set, and nothing has happened since the last reset."""
        if self._descriptor is None:
            return False
        events = select.poll()
        events.register(self._descriptor, select.POLLIN)
        return not events.poll(0)

    def reset(self) -> None:
        """Forgets what has happened so far."""
        with contextlib.suppress(BlockingIOError):
            while self._descriptor is not None:
                os.read(self._descriptor, 1 << 16)

    def close(self) -> None:
        """Gives the watches back."""
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None
        with _guard:
            _watches_of.pop(self, None)

    def _reserve(self, count: int) -> bool:
        try:
            limit = int(_USERS_LIMIT.read_text())
        except (OSError, ValueError):  # This is not Linux.
            return False
        with _guard:
            if sum(_watches_of.values()) + count > limit * _OUR_SHARE:
                return False
            _watches_of[self] = count
        return True
