"""`python harness serve|zygote|script|once|shell`, run by path in an interpreter that does not have this package."""

import importlib
import importlib.util
import os
import sys

PACKAGE = "_tfmatrix_harness"
ROLES = {"serve": "supervisor", "zygote": "zygote", "script": "script", "once": "once", "shell": "shell"}


def main() -> None:
    folder = os.path.dirname(os.path.abspath(__file__))
    del sys.path[0]  # Our modules must not shadow a case's or a library's.
    spec = importlib.util.spec_from_file_location(PACKAGE, os.path.join(folder, "__init__.py"))
    assert spec is not None
    sys.modules[PACKAGE] = importlib.util.module_from_spec(spec)
    importlib.import_module(f"{PACKAGE}.{ROLES[sys.argv[1]]}").main(*sys.argv[2:])


if __name__ == "__main__":
    main()
