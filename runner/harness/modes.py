"""Puts the cell's mode in force as soon as TensorFlow is imported."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any, Callable

from . import devices, functions, imports, keras_models, overrides, variables
from .events import EventLog
from .workspace import Workspace


def install(job: dict[str, Any], workspace: Workspace, events: EventLog) -> Callable[[], None]:
    """Returns what to call when the script has ended."""
    mode = job["mode"]
    final_checks: list[Callable[[], None]] = []

    def dump_xla_modules() -> None:
        if mode == "xla":
            flags = f"--xla_dump_to={workspace.xla_dump} --xla_dump_hlo_as_text"
            os.environ["XLA_FLAGS"] = variables.add_xla_flag(os.environ.get("XLA_FLAGS", ""), flags)

    def take_over() -> None:
        tf: Any = sys.modules["tensorflow"]
        try:
            if mode != "as-written":
                if not tf.executing_eagerly():
                    tf.compat.v1.enable_v2_behavior()
                functions.install(tf, mode, workspace.work, events)
                keras_models.install(mode, events)
                final_checks.append(overrides.watch(tf, mode, workspace.work, events))
            final_checks.append(devices.watch(tf, job["target"], workspace.work, events))
        except Exception as error:
            events.write("harness-failed", repr(error))

    def import_tensorflow(_: ModuleType, load: imports.Load) -> None:
        dump_xla_modules()
        events.write("import-began")
        with _stderr_to(workspace.import_log):
            load()
        events.write("import-ended")
        take_over()

    def finish() -> None:
        for check in final_checks:
            with contextlib.suppress(Exception):
                check()

    if "tensorflow" in sys.modules:
        dump_xla_modules()
        take_over()
    else:
        imports.around_import("tensorflow", import_tensorflow)
    return finish


@contextlib.contextmanager
def _stderr_to(path: str) -> Iterator[None]:
    """What TensorFlow logs while it loads is not the script's output, and a forked run would not have it."""
    saved = os.dup(2)
    with open(path, "ab") as log:
        os.dup2(log.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
