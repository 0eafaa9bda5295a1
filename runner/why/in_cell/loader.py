"""Loads the watcher's modules, and makes the watcher a builtin for the rewritten script to call.

The modules are run with `exec` and not imported. AutoGraph leaves code alone that has no source
file, whereas it would rewrite the watcher along with each function that calls it.
"""

import builtins
import os
import sys
import types

_NAME = "_tfmatrix_why"
"""The name of the builtin, and of the package."""
_FOLDER = os.path.join(".tfmatrix", "why")
_MODULES = ("values", "records", "graphs", "layers", "watcher")
"""Each comes after those that it imports."""


def _load() -> None:
    sys.modules[_NAME] = types.ModuleType(_NAME)
    for name in _MODULES:
        module = types.ModuleType(f"{_NAME}.{name}")
        module.__package__ = _NAME
        sys.modules[module.__name__] = module
        with open(os.path.join(_FOLDER, name), encoding="utf-8") as file:
            exec(file.read(), vars(module))
    watcher = sys.modules[f"{_NAME}.watcher"].Watcher(os.path.abspath(_FOLDER))
    setattr(builtins, _NAME, watcher)


if __name__ == "tfmatrix_loader":
    _load()
