"""Parses users' Python from any thread."""

import ast
import threading
import warnings

# Python 3.11 can raise SystemError when two threads build syntax trees at once.
_ONE_AT_A_TIME = threading.Lock()


def parse_python(source: str | bytes) -> ast.Module | None:
    """The syntax tree, or None if the source is not Python that this interpreter can read."""
    try:
        with _ONE_AT_A_TIME, warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
