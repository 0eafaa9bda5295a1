"""Gives a native layer the packages that it keeps of its release, as hard links.

Paths are plain strings here, since `Path` is slow for tens of thousands of files.
"""

import csv
import os
import shutil
from collections.abc import Collection
from pathlib import Path

from packaging.utils import canonicalize_name


def link_packages(release: Path, layer: Path, left_out: Collection[str]) -> None:
    """Links the release's packages, with their bytecode, into the layer. Its own files stay."""
    kept = _files_of_packages(release, left_out)
    for parent, _, names in os.walk(release):
        wanted = [name for name in names if _source_of(parent, name) in kept]
        if not wanted:
            continue
        destination = f"{layer}{parent.removeprefix(str(release))}"
        os.makedirs(destination, exist_ok=True)
        holds_scripts = parent == f"{release}/bin"
        for name in wanted:
            original = f"{parent}/{name}"
            copy = f"{destination}/{name}"
            if os.path.lexists(copy):
                continue
            if holds_scripts:
                _copy_script(Path(original), Path(copy))
                continue
            try:
                os.link(original, copy)
            except OSError:  # Some file systems have no hard links.
                shutil.copy2(original, copy)


def _files_of_packages(release: Path, left_out: Collection[str]) -> set[str]:
    """Returns the paths that the RECORDs of the release's other packages list."""
    (site_packages,) = release.glob("lib/python*/site-packages")
    paths: set[str] = set()
    for record in site_packages.glob("*.dist-info/RECORD"):
        package = canonicalize_name(record.parent.name.partition("-")[0])
        if package not in left_out:
            rows = csv.reader(record.read_text(encoding="utf-8").splitlines())
            paths.update(os.path.normpath(f"{site_packages}/{row[0]}") for row in rows if row)
    return paths


def _source_of(parent: str, name: str) -> str:
    """Returns a file's path. For `__pycache__/x.cpython-312.pyc`, that is the path of `x.py`."""
    if parent.endswith("/__pycache__"):
        return f"{os.path.dirname(parent)}/{name.rsplit('.', 2)[0]}.py"
    return f"{parent}/{name}"


def _copy_script(original: Path, copy: Path) -> None:
    """Copies a script of `bin`, and makes it name the Python of its new folder."""
    shutil.copy(original, copy)
    copy.write_bytes(copy.read_bytes().replace(bytes(original.parent), bytes(copy.parent)))
