"""Notices code and data that a run takes from outside its case and its environment.

Either can be edited unseen, so such a run is never reused. Data is listed by its path, so that the
runner can tell later whether it has changed. The modules that come from within the case are listed
too, for a command that need not look at the others.
"""

from __future__ import annotations

import os
import re
import sys
from importlib.machinery import ExtensionFileLoader, SourceFileLoader, SourcelessFileLoader
from types import ModuleType
from typing import Any

from . import hooks
from .events import EventLog
from .workspace import is_in_container

_READING_EVENTS = frozenset(("open", "os.listdir", "os.scandir", "sqlite3.connect"))
# The operating system's own folders. macOS has some of them under /private.
_OF_THE_SYSTEM = re.compile(r"/(private/)?(proc|sys|dev|etc|usr|s?bin|lib\w*|System|Library)/")
_MOST_READS = 200


def watch(run_folder: str, work: str, events: EventLog) -> None:
    """Starts watching, in the script's process."""
    watcher = _Watcher(run_folder, work, events)
    watcher.check_search_path()
    if not is_in_container():  # Which has no outside to read.
        hooks.observe_audit(_READING_EVENTS, watcher.audit)
    hooks.before_each_import(watcher.check_search_path)
    for loader in (SourceFileLoader, SourcelessFileLoader, ExtensionFileLoader):
        hooks.observe(loader, "__init__", lambda _, name, path: watcher.check_code(path))

    def hook_runpy(module: ModuleType) -> None:
        hooks.observe(module, "run_path", lambda path, *_, **__: watcher.check_code(path))

    hooks.after_import("runpy", hook_runpy)


class _Watcher:
    def __init__(self, run_folder: str, work: str, events: EventLog) -> None:
        folders = (run_folder, sys.prefix, sys.base_prefix, os.path.dirname(__file__))
        self._inside = tuple(os.path.join(os.path.realpath(folder), "") for folder in folders)
        self._events = events
        self._names_of_work = {os.path.join(name, "") for name in (work, os.path.realpath(work))}
        self._checked_folders: set[str] = set()
        self._outside_reads: set[str] = set()

    def check_code(self, path: str) -> None:
        path = os.path.abspath(path)
        self._check_folder_of_code(os.path.dirname(path))
        for work in self._names_of_work:
            name = path[len(work) :]
            if path.startswith(work) and not name.startswith(".tfmatrix") and name.isprintable():
                self._events.write_once("loaded", name)

    def check_search_path(self) -> None:
        """Checks every folder on it, since any may give a module tomorrow, or to a child."""
        for folder in (*sys.path, *os.environ.get("PYTHONPATH", "").split(os.pathsep)):
            if isinstance(folder, str) and folder not in self._checked_folders:
                self._check_folder_of_code(os.path.abspath(folder))

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Takes an audit event whose first argument is what is being opened."""
        if not isinstance(arguments[0], (str, bytes, os.PathLike)):
            return
        if event == "open" and arguments[2] & os.O_ACCMODE == os.O_WRONLY:
            return
        path = os.path.abspath(os.fsdecode(arguments[0]))
        if not f"{path}/".startswith(self._inside) and not _OF_THE_SYSTEM.match(f"{path}/"):
            self._note_read(path)

    def _note_read(self, path: str) -> None:
        if path in self._outside_reads or self._is_inside(path):
            return
        self._outside_reads.add(path)
        if len(self._outside_reads) <= _MOST_READS and path.isprintable():
            self._events.write("outside-read", path)
        else:  # It cannot be listed, so like code it may change unseen.
            self._events.write_once("outside-code")

    def _check_folder_of_code(self, folder: str) -> None:
        if folder not in self._checked_folders:
            self._checked_folders.add(folder)
            if not self._is_inside(folder):
                self._events.write_once("outside-code")

    def _is_inside(self, path: str) -> bool:
        return os.path.join(os.path.realpath(path), "").startswith(self._inside)
