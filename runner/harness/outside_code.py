"""Notices code from outside the case and its environment. It can be edited unseen, so such a run is never reused."""

from __future__ import annotations

import functools
import os
import sys
from importlib.machinery import ExtensionFileLoader, SourceFileLoader, SourcelessFileLoader

from . import callers, imports
from .events import EventLog


def watch(run_folder: str, events: EventLog) -> None:
    folders = (run_folder, sys.prefix, sys.base_prefix, os.path.dirname(__file__))
    inside = tuple(os.path.join(os.path.realpath(folder), "") for folder in folders)

    @functools.lru_cache(maxsize=None)
    def check_folder(folder: str) -> None:
        if not os.path.join(os.path.realpath(folder), "").startswith(inside):
            events.write_once("outside-code")

    def check_file(path: str) -> None:
        check_folder(os.path.dirname(os.path.abspath(path)))

    def check_search_path() -> None:
        """Even a folder that gave no module today may give one tomorrow, or give one to a child process."""
        for folder in (*sys.path, *os.environ.get("PYTHONPATH", "").split(os.pathsep)):
            if isinstance(folder, str):
                check_folder(os.path.abspath(folder))

    check_search_path()
    imports.before_each_import(check_search_path)
    for loader in (SourceFileLoader, SourcelessFileLoader, ExtensionFileLoader):
        callers.observe(loader, "__init__", lambda _, name, path: check_file(path))
    imports.after_import(
        "runpy", lambda module: callers.observe(module, "run_path", lambda path, *_, **__: check_file(path))
    )
