"""Whether a script can start as a child of a process that has already imported TensorFlow."""

import ast
import sys
import warnings
from functools import cache

from runner.model.axes import Cell, Target
from runner.model.case import Script

# TensorFlow imports NumPy itself.
_HARMLESS_BEFORE = sys.stdlib_module_names | {"numpy"}


def may_fork(script: Script, cell: Cell) -> bool:
    """GPU runtimes and macOS do not survive a fork. A case's variables, or its own modules, must precede the import."""
    has_modules = any(name.endswith(".py") and name != script.file_name for name, _ in script.files)
    is_forkable = cell.target is Target.CPU and cell.platform.is_linux and not script.header.env and not has_modules
    return is_forkable and _begins_by_importing_tensorflow(script.source)


@cache
def _begins_by_importing_tensorflow(source: bytes) -> bool:
    """Whatever a script does before that import (a variable, a patch, another library) would come too late."""
    try:
        with warnings.catch_warnings(action="ignore"):
            statements = ast.parse(source).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    for statement in statements:
        if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant):
            continue
        if not isinstance(statement, ast.Import | ast.ImportFrom):
            return False
        is_from = isinstance(statement, ast.ImportFrom)
        for module in (
            [getattr(statement, "module", "") or ""] if is_from else [alias.name for alias in statement.names]
        ):
            if module.partition(".")[0] == "tensorflow":
                return True
            if module.partition(".")[0] not in _HARMLESS_BEFORE:
                return False
    return False
