"""Acts on a module when the script imports it, and never sooner: loading things early changes what bugs do."""

from __future__ import annotations

import re
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Callable

Load = Callable[[], None]


def around_import(pattern: str, wrapper: Callable[[ModuleType, Load], None]) -> None:
    """Calls `wrapper(module, load)` in place of loading each module whose name matches."""
    sys.meta_path.insert(0, _Finder(re.compile(pattern), wrapper))


def after_import(pattern: str, action: Callable[[ModuleType], None]) -> None:
    def wrapper(module: ModuleType, load: Load) -> None:
        load()
        action(module)

    for name in filter(re.compile(pattern).fullmatch, list(sys.modules)):
        action(sys.modules[name])
    around_import(pattern, wrapper)


def before_each_import(action: Callable[[], None]) -> None:
    sys.meta_path.insert(0, _Bystander(action))


class _Bystander:
    def __init__(self, action: Callable[[], None]) -> None:
        self._action = action

    def find_spec(self, name: str, path: Any = None, target: ModuleType | None = None) -> None:
        self._action()


class _Finder:
    def __init__(self, pattern: re.Pattern[str], wrapper: Callable[[ModuleType, Load], None]) -> None:
        self._pattern = pattern
        self._wrapper = wrapper

    def find_spec(self, name: str, path: Any = None, target: ModuleType | None = None) -> ModuleSpec | None:
        if not self._pattern.fullmatch(name):
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        others = [finder for finder in later if hasattr(finder, "find_spec")]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is not None and spec.loader is not None:
            load = spec.loader.exec_module
            setattr(spec.loader, "exec_module", lambda module: self._wrapper(module, lambda: load(module)))  # noqa: B010
        return spec
