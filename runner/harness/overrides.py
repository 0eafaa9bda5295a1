"""Notices a script that chooses its own mode, since its run then says nothing of the cell's."""

from __future__ import annotations

import os
import re
from typing import Any, Callable

from . import callers
from .events import EventLog


def watch(tf: Any, mode: str, case_folder: str, events: EventLog) -> Callable[[], None]:
    """Returns the checks to make when the script has ended."""

    def opened_session(*_: object, **__: object) -> None:
        if callers.is_in(case_folder, callers.caller(entry_points=("__init__",))):
            if mode == "eager":
                events.write_once("override", "it runs a graph in a session")
            elif mode == "graph":
                events.write_once("traced", "a session")

    callers.observe(tf.compat.v1.Session.__mro__[1], "__init__", opened_session)

    def check_settings() -> None:
        if mode == "eager" and not tf.executing_eagerly():
            events.write_once("override", "it turns eager execution off")
        if mode == "graph" and (tf.config.optimizer.get_jit() or _auto_clustering()):
            events.write_once("override", "it turns XLA on")

    return check_settings


def _auto_clustering() -> bool:
    return bool(re.search(r"--tf_xla_auto_jit=[12]", os.environ.get("TF_XLA_FLAGS", "")))
