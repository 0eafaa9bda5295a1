"""Notices code and data from outside the case and its environment.

Either can be edited unseen, so such a run is never reused.
"""

from __future__ import annotations

import contextlib
import functools
import os
import re
import sys
from importlib.machinery import ExtensionFileLoader, SourceFileLoader, SourcelessFileLoader
from typing import Any

from . import hooks
from .events import EventLog

_READS = frozenset(("open", "os.listdir", "os.scandir", "sqlite3.connect"))
_OF_THE_SYSTEM = re.compile(r"/(private/)?(proc|sys|dev|etc|usr|s?bin|lib\w*|System|Library)/")


def watch(run_folder: str, events: EventLog) -> None:
    folders = (run_folder, sys.prefix, sys.base_prefix, os.path.dirname(__file__))
    inside = tuple(os.path.join(os.path.realpath(folder), "") for folder in folders)

    @functools.lru_cache(maxsize=None)
    def check_folder(folder: str) -> None:
        if not os.path.join(os.path.realpath(folder), "").startswith(inside):
            events.write_once("outside-code")

    def check_file(path: str) -> None:
        check_folder(os.path.dirname(os.path.abspath(path)))

    def check_read(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _READS and isinstance(arguments[0], (str, bytes, os.PathLike)):
            with contextlib.suppress(Exception):  # It would be raised in the script.
                is_only_written = event == "open" and arguments[2] & os.O_ACCMODE == os.O_WRONLY
                path = os.path.abspath(os.fsdecode(arguments[0]))
                if (
                    not is_only_written
                    and not f"{path}/".startswith(inside)
                    and not _OF_THE_SYSTEM.match(f"{path}/")
                ):
                    check_folder(os.path.dirname(path) if event == "open" else path)

    def check_search_path() -> None:
        """Even a folder that gave no module today may give one tomorrow, or give one to a child process."""
        for folder in (*sys.path, *os.environ.get("PYTHONPATH", "").split(os.pathsep)):
            if isinstance(folder, str):
                check_folder(os.path.abspath(folder))

    check_search_path()
    if (
        hasattr(sys, "addaudithook") and "TFMATRIX_DATA" not in os.environ
    ):  # A container has no outside to read.
        sys.addaudithook(check_read)
    hooks.before_each_import(check_search_path)
    for loader in (SourceFileLoader, SourcelessFileLoader, ExtensionFileLoader):
        hooks.observe(loader, "__init__", lambda _, name, path: check_file(path))
    hooks.after_import(
        "runpy",
        lambda module: hooks.observe(module, "run_path", lambda path, *_, **__: check_file(path)),
    )
