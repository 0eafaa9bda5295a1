"""Finds our files in a result folder whose ledger is missing, or does not list them all.

Up to commit 901e487, tables, pages and environments were known by how they began. Those
beginnings are a stored format now: they never change with the wording of today's reports. Triage's
comments are not taken over, since people edit those, and nothing shows whether they have.
"""

import re
from pathlib import Path

_BEGINNINGS = {
    "README.md": rb"\A(\xef\xbb\xbf)?# (TensorFlow compatibility table|Sweep of bug reports)\r?\n",
    "index.html": rb"<title>TensorFlow compatibility table</title>",
    "junit.xml": rb'<testsuites name="tfmatrix"',
    "badge.svg": rb'aria-label="tests pass on: ',
}
_BYTES_SEARCHED = 2**20
_FOLDERS_OF_THE_PAGE = ("assets", "badges", "details")
_ENVIRONMENTS = "environments/*-" + "[0-9a-f]" * 8


def unlisted_files(root: Path, ledger: Path) -> list[str]:
    """Returns the names of the files under `root` that we wrote without listing them."""
    paths = [root / name for name in _BEGINNINGS if _begins_as_ours(root / name)]
    if root / "index.html" in paths and not ledger.exists():
        for folder in _FOLDERS_OF_THE_PAGE:
            paths += (root / folder).glob("*")
    paths += root.glob(f"{_ENVIRONMENTS}/*")
    return [path.relative_to(root).as_posix() for path in sorted(paths) if path.is_file()]


def _begins_as_ours(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(re.search(_BEGINNINGS[path.name], file.read(_BYTES_SEARCHED)))
