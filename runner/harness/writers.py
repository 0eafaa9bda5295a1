"""Tells from the call stack who is writing a piece of output, and from which line of the script."""

from __future__ import annotations

import functools
import os
import sys
from types import FrameType
from typing import Any

from . import hooks
from .values import escaped

_LOGGERS = (
    "logging",
    "absl.logging",
    "tensorflow.python.platform.tf_logging",
    "warnings",
    "_py_warnings",
)
_PRINTERS = ("pprint", "json", "csv", "numpy", "tensorflow.python.ops.logging_ops", *_LOGGERS)
"""These modules write what their caller gives them, so the caller counts as the writer."""
_WARN_FOR_THEMSELVES = (".util.deprecation", ".util.deprecation_wrapper", ".ag_logging")
"""These pass the script's calls on. But what they log is TensorFlow's warning about such a call."""
_FRAMEWORKS = ("keras", "tf_keras", "tensorflow")


class Writers:
    """Answers for the write that is under way, so it must be asked from within a hook."""

    def __init__(self, work_folder: str, script: str) -> None:
        self._work_folder = work_folder
        self._script = os.path.join(work_folder, script)
        self._own_file = functools.lru_cache(maxsize=None)(self._name_of)

    def writer(self) -> str:
        """Returns one of the runner's `Writer`s."""
        frame = hooks.caller(("print_v2",))
        passed: set[str] = set()
        while frame is not None:
            module = hooks.module_of(frame)
            if passed.intersection(_LOGGERS) and module.endswith(_WARN_FOR_THEMSELVES):
                return "log"
            printers = _printers_holding(module)
            if not (printers or hooks.is_go_between(frame) or _is_tqdms_write(frame)):
                break
            passed |= printers
            frame = frame.f_back
        is_warning = bool(passed & {"warnings", "_py_warnings"})
        if frame is not None and hooks.is_in(self._work_folder, frame):
            # NumPy's C code warns from the script's frame too, so the script must call `warn`.
            return "log" if is_warning and "warn" not in frame.f_code.co_names else "script"
        if passed.intersection(_LOGGERS):
            return "log"
        package = hooks.module_of(frame).partition(".")[0] if frame else ""
        if package == "tqdm":
            return "drawing"
        return "framework" if frame and is_of_a_framework(frame) else "library"

    def source(self) -> tuple[str, int]:
        """Returns the innermost file and line of the user's code. With none, the line is 0."""
        for path, line, _ in hooks.stack():
            file = self._own_file(path)
            if file is not None:
                return file, line
        return "", 0

    def source_of(self, frame: FrameType) -> tuple[str, int] | None:
        """Returns a frame's file and line if it is the user's code, without walking the stack."""
        file = self._own_file(frame.f_code.co_filename)
        return None if file is None else (file, frame.f_lineno)

    def _name_of(self, path: str) -> str | None:
        """Returns a file's name in the working folder, "" for the script, or None for any other."""
        inside = os.path.join(self._work_folder, "")
        if not path.startswith(inside) or path.startswith(os.path.join(inside, ".tfmatrix", "")):
            return None
        return "" if path == self._script else escaped(path[len(inside) :])


def is_of_a_framework(frame: FrameType) -> bool:
    return hooks.module_of(frame).partition(".")[0].replace("_core", "") in _FRAMEWORKS


def is_tracing() -> bool:
    tf: Any = sys.modules.get("tensorflow")
    if tf is None:
        return False
    try:
        return bool(
            not tf.executing_eagerly() and tf.compat.v1.get_default_graph().building_function
        )
    except AttributeError:  # It is not yet imported in full.
        return False


@functools.lru_cache(maxsize=None)
def _printers_holding(module: str) -> frozenset[str]:
    module = module.replace("tensorflow_core", "tensorflow")
    return frozenset(name for name in _PRINTERS if f"{module}.".startswith(f"{name}."))


def _is_tqdms_write(frame: FrameType) -> bool:
    """Says whether a frame is of `tqdm.write`, which stands in for `print` beside a bar."""
    return frame.f_code.co_name == "write" and hooks.module_of(frame).startswith("tqdm")
