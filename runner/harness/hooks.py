"""Watches calls into libraries, and tells the script's own calls from the libraries'.

A module is hooked when the script imports it, and never sooner, since loading things early changes
what bugs do.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import os
import re
import sys
import threading
from collections.abc import Iterable, Iterator
from importlib.machinery import ModuleSpec
from types import FrameType, MethodType, ModuleType
from typing import Any, Callable

_GO_BETWEENS = (
    "contextlib",
    ".autograph.",
    ".util.deprecation",
    ".util.traceback_utils",
    ".util.dispatch",
    __package__,
)
"""Parts of the names of modules that only pass a call on, the harness among them."""
AS_IF_INSTALLED = "/.tfmatrix/site-packages/"
"""Holds a library that travels with the script, such as one commit of Keras."""
Load = Callable[[], None]
Auditor = Callable[[str, Any], None]
_auditors: dict[str, list[Auditor]] = {}
_this_thread = threading.local()


@contextlib.contextmanager
def own_work() -> Iterator[None]:
    """Marks a block in which the harness itself uses files, so that no hook blames the script."""
    _this_thread.is_own_work = True
    try:
        yield
    finally:
        _this_thread.is_own_work = False


@contextlib.contextmanager
def without_collecting() -> Iterator[None]:
    """Keeps the garbage collector off all that a block makes, for good. It is for large imports.

    They make little garbage, and looking for it takes a fifth of their time, and more afterwards.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        if was_enabled:
            gc.enable()


def is_own_work() -> bool:
    return getattr(_this_thread, "is_own_work", False)


def observe(owner: Any, name: str, observer: Callable[..., None]) -> None:
    """Shows `observer` the arguments of each call of `owner.name`, if this release has that.

    The call itself goes ahead, whatever the observer makes of them.
    """
    real = getattr(owner, name, None)
    if real is None:
        return

    @functools.wraps(real)
    def observed(*args: Any, **kwargs: Any) -> Any:
        with contextlib.suppress(Exception):
            observer(*args, **kwargs)
        return real(*args, **kwargs)

    setattr(owner, name, observed)


def observe_audit(events: Iterable[str], auditor: Auditor) -> None:
    """Shows `auditor` each audit event of those names, with its arguments. Python 3.7 has none.

    All share one hook, since Python calls it for every `id`, which slows eager TensorFlow.
    """
    if not _auditors and hasattr(sys, "addaudithook"):
        sys.addaudithook(_audit)
    for event in events:
        _auditors.setdefault(event, []).append(auditor)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _auditors and not is_own_work():
        for auditor in _auditors[event]:
            with contextlib.suppress(Exception):  # It would be raised in the script.
                auditor(event, arguments)


def observe_sessions(tf: Any, observer: Callable[..., None]) -> None:
    """Shows `observer` the arguments of each new `Session` or `InteractiveSession`."""
    base_session = tf.compat.v1.Session.__mro__[1]
    observe(base_session, "__init__", observer)


def observe_result(owner: Any, name: str, observer: Callable[[Any], None]) -> None:
    """Shows `observer` what each call of `owner.name` returns."""
    real = getattr(owner, name)

    @functools.wraps(real)
    def observed(*args: Any, **kwargs: Any) -> Any:
        result = real(*args, **kwargs)
        observer(result)
        return result

    setattr(owner, name, observed)


def stand_in(real: Any, replacement: Callable[..., Any]) -> Any:
    """Returns a stand-in for a built-in function, which calls `replacement(real, ...)`.

    Like the built-in one, it does not become a method when it is put in a class.
    """

    @functools.wraps(real)
    def call(*args: Any, **kwargs: Any) -> Any:
        return replacement(*args, **kwargs)

    # With this mark AutoGraph leaves it alone, as it does a built-in function.
    vars(call)["autograph_info__"] = None
    return MethodType(call, real)


def caller(entry_points: tuple[str, ...]) -> FrameType | None:
    """Returns the frame that made the hooked call, past TensorFlow's own `entry_points` to it."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        module = module_of(frame)
        is_entry_point = module.startswith("tensorflow") and frame.f_code.co_name in entry_points
        if not is_entry_point and not is_go_between(frame):
            return frame
        frame = frame.f_back
    return None


def frames() -> Iterator[FrameType]:
    """Yields the frames of the calls that are going on, the innermost first."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        yield frame
        frame = frame.f_back


def stack() -> Iterator[tuple[str, int, str]]:
    """Yields the file, the line and the function of each frame, the innermost first."""
    frame: FrameType | None = sys._getframe(1)
    passed = []
    while frame is not None:
        passed.append((frame.f_code.co_filename, frame.f_lineno or 0))
        if frame.f_code.co_name == "converted_call":
            # AutoGraph runs a rewritten copy of a function, and keeps a map back to the original.
            origins = getattr(frame.f_locals.get("converted_f"), "ag_source_map", {})
            for origin in (origins[place] for place in passed if place in origins):
                yield origin.loc.filename, origin.loc.lineno, origin.function_name
        yield (*passed[-1], frame.f_code.co_name)
        frame = frame.f_back


def is_go_between(frame: FrameType) -> bool:
    module = module_of(frame)
    return any(part in module for part in _GO_BETWEENS)


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", ""))


def is_in(folder: str, frame: FrameType | None) -> bool:
    """Says whether a frame is of the script, or of another file in `folder`."""
    if frame is None:
        return False
    # AutoGraph's rewritten functions keep their globals, but not their code's file.
    file = str(frame.f_globals.get("__file__", ""))
    is_in_folder = file.startswith(folder + os.sep) and AS_IF_INSTALLED not in file
    return module_of(frame) == "__main__" or is_in_folder


def around_import(pattern: str, wrapper: Callable[[ModuleType, Load], None]) -> None:
    """Calls `wrapper(module, load)` in place of loading each module whose name matches."""
    sys.meta_path.insert(0, _Finder(re.compile(pattern), wrapper))


def after_import(pattern: str, action: Callable[[ModuleType], None]) -> None:
    """Calls `action` on each module whose name matches, now or once it is loaded."""

    def wrapper(module: ModuleType, load: Load) -> None:
        load()
        action(module)

    for name in filter(re.compile(pattern).fullmatch, list(sys.modules)):
        action(sys.modules[name])
    around_import(pattern, wrapper)


def before_each_import(action: Callable[[], None]) -> None:
    sys.meta_path.insert(0, _Bystander(action))


class _Bystander:
    """A finder that finds nothing, and so learns of every import."""

    def __init__(self, action: Callable[[], None]) -> None:
        self._action = action

    def find_spec(self, name: str, path: Any = None, target: ModuleType | None = None) -> None:
        self._action()


class _Finder:
    """Has the later finders find a matching module, and wraps the loader that they give."""

    def __init__(
        self, pattern: re.Pattern[str], wrapper: Callable[[ModuleType, Load], None]
    ) -> None:
        self._pattern = pattern
        self._wrapper = wrapper

    def find_spec(
        self, name: str, path: Any = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not self._pattern.fullmatch(name):
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if spec.loader is not None:
                    self._wrap(spec.loader)
                return spec
        return None

    def _wrap(self, loader: Any) -> None:
        load = loader.exec_module
        loader.exec_module = lambda module: self._wrapper(module, lambda: load(module))
