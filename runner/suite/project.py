"""Reads and builds a project, and lays it out as its scripts and tests will see it.

A `Project` is not installed in the environment. Its files are copied into each run, and its
packages are imported from where they lie, so that errors name the user's own files.
"""

import io
import os
import re
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from runner.domain.case import OUR_FOLDER
from runner.domain.errors import InputError
from runner.lab.computer import Computer
from runner.matrix.pyproject import Pyproject, poetry_requirements
from runner.system.checkout import Reason, list_checkout, read_listed
from runner.system.text import decode

if TYPE_CHECKING:
    from importlib.metadata import PathDistribution

    from packaging.metadata import RawMetadata

_SITE = f"{OUR_FOLDER}/site"
"""Takes the wheel's metadata, and any package of it that the checkout has under another name."""
_COMMAND = """#!/usr/bin/env python
import sys
from {module} import {first}
sys.exit({function}())
"""
_KEYS_THAT_NEED_A_BUILD = {"dynamic", "scripts", "entry-points"}


class Project(Struct, frozen=True):
    folder: Path
    files: dict[str, bytes]
    """The checkout, with what its build adds."""
    metadata: "RawMetadata" = {}
    """Empty for a folder that is not a package."""
    import_path: tuple[str, ...] = (".",)
    executables: tuple[str, ...] = ()
    left_out: dict[str, Reason] = {}
    """What lies in the folder and is not among `files`."""

    def pyproject(self) -> Pyproject:
        """Parses its pyproject.toml, which reads as empty if there is none."""
        text = decode(self.files.get("pyproject.toml", b""), "pyproject.toml")
        return Pyproject(self.folder / "pyproject.toml", text)


def open_project(
    folder: Path, computer: Computer, data: Collection[Path] = (), results: Path | None = None
) -> Project:
    """Reads a project without `data` and `results`, and builds it in a copy if it is a package."""
    listing = list_checkout(folder, data, results)
    files = read_listed(folder, listing)
    executables = tuple(name for name, path in listing.files.items() if path.stat().st_mode & 0o100)
    project = Project(folder, files, executables=executables, left_out=listing.left_out)
    if _needs_a_build(project):
        return installed(project, computer.build_wheel(folder, files).read_bytes())
    return _as_declared(project)


def installed(project: Project, wheel: bytes) -> Project:
    """Returns the project with its wheel's metadata and commands, and the files that it adds."""
    # These take longer to import than a rerun takes to judge, and most commands have no project.
    import zipfile
    from importlib.metadata import PathDistribution

    from packaging.metadata import parse_email

    with zipfile.ZipFile(io.BytesIO(wheel)) as archive:
        built = {name: archive.read(name) for name in archive.namelist() if not name.endswith("/")}
        top_names = sorted(set(map(_top, built)))
        dist_info = next(name for name in top_names if name.endswith(".dist-info"))
        distribution = PathDistribution(zipfile.Path(archive, f"{dist_info}/"))
        commands = dict(_commands(distribution, built))
    homes = {top: _home(top, built, project.files) for top in top_names}
    files = dict(project.files)
    for name, content in built.items():
        files[os.path.normpath(f"{homes[_top(name)]}/{name}")] = content
    return replace(
        project,
        files=files | commands,
        metadata=parse_email(built[f"{dist_info}/METADATA"])[0],
        import_path=(*sorted(set(homes.values()) - {"."}), "."),
        executables=(*project.executables, *commands),
    )


def _needs_a_build(project: Project) -> bool:
    """Says whether it is a package. A pyproject.toml may hold only settings or dependencies."""
    pyproject = project.pyproject()
    if pyproject.table("tool", "uv").get("package") is False:
        return False
    if pyproject.table("tool", "poetry").get("package-mode") is False:
        return False
    return (
        "setup.py" in project.files
        or "build-system" in pyproject.table()
        or "setuptools" in pyproject.table("tool")
        or not _KEYS_THAT_NEED_A_BUILD.isdisjoint(pyproject.table("project"))
    )


def _as_declared(project: Project) -> Project:
    """Gives a project that is not built the metadata that its pyproject.toml states."""
    pyproject = project.pyproject()
    table = pyproject.table("project")
    if not table and not pyproject.table("tool", "poetry", "dependencies"):
        return project
    metadata: RawMetadata = {
        "name": str(table.get("name", "")),
        "requires_dist": _declared_requirements(pyproject),
        "provides_extra": list(pyproject.table("project", "optional-dependencies")),
        "requires_python": str(table.get("requires-python", "")),
    }
    # With this file, `importlib.metadata.version` answers for the project as if it were installed.
    name = str(table.get("name", "project"))
    dist_info = f"{_SITE}/{re.sub(r'[^A-Za-z0-9]+', '_', name)}-0.dist-info"
    text = f"Metadata-Version: 2.1\nName: {name}\nVersion: {table.get('version', '0')}\n"
    files = project.files | {f"{dist_info}/METADATA": text.encode()}
    has_src = any(_top(file) == "src" for file in files)
    import_path = (_SITE, "src", ".") if has_src else (_SITE, ".")
    return replace(project, files=files, metadata=metadata, import_path=import_path)


def _declared_requirements(pyproject: Pyproject) -> list[str]:
    """Returns the dependencies and the extras as a wheel's `Requires-Dist` would list them."""
    lines = _texts(pyproject.table("project").get("dependencies", []))
    lines += poetry_requirements(pyproject.table("tool", "poetry", "dependencies"))
    for extra, listed in pyproject.table("project", "optional-dependencies").items():
        for line in _texts(listed):
            requirement, _, marker = line.partition(";")
            own_marker = f" and ({marker})" if marker else ""
            lines.append(f'{requirement} ; extra == "{extra}"{own_marker}')
    return lines


def _texts(listed: object) -> list[str]:
    if not isinstance(listed, list):
        raise InputError("must give dependencies as a list", where="pyproject.toml")
    return list(map(str, listed))


def _top(name: str) -> str:
    return name.partition("/")[0]


def _home(top: str, built: dict[str, bytes], checkout: dict[str, bytes]) -> str:
    """Finds the folder of the checkout, such as `src`, that holds the wheel's package `top`.

    That is the one under which most of the package's files lie unchanged.
    """
    unchanged: Counter[str] = Counter()
    for name, content in checkout.items():
        home, has_top, inner = f"/{name}/".partition(f"/{top}/")
        if has_top and built.get(f"{top}/{inner}".rstrip("/")) == content:
            unchanged[home.lstrip("/") or "."] += 1
    # The shallower folder wins a tie, since setuptools leaves a second copy under build/lib.
    return min(unchanged, key=lambda home: (-unchanged[home], home.count("/")), default=_SITE)


def _commands(package: "PathDistribution", built: dict[str, bytes]) -> Iterator[tuple[str, bytes]]:
    """Yields the programs that installing the project would put on the PATH."""
    for entry in package.entry_points.select(group="console_scripts"):
        first = entry.attr.partition(".")[0]
        text = _COMMAND.format(module=entry.module, first=first, function=entry.attr)
        yield f"{OUR_FOLDER}/bin/{entry.name}", text.encode()
    for name, content in built.items():
        if program := name.partition(".data/scripts/")[2]:
            # A wheel's scripts begin with `#!python`, which an installer is meant to complete.
            runnable = content.replace(b"#!python", b"#!/usr/bin/env python", 1)
            yield f"{OUR_FOLDER}/bin/{program}", runnable
