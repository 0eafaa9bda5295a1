"""Reads and builds a project, and lays it out as its scripts and tests will see it."""

import io
import os
import re
import tomllib
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import replace

from runner.domain.case import OUR_FOLDER
from runner.domain.errors import InputError
from runner.lab.computer import Computer
from runner.system.checkout import read_checkout
from runner.system.text import decode

if TYPE_CHECKING:
    from importlib.metadata import PathDistribution

    from packaging.metadata import RawMetadata

_SITE = f"{OUR_FOLDER}/site"
"""Takes the wheel's metadata, and any package of it that does not lie in the checkout under its own name."""
_COMMAND = """#!/usr/bin/env python
import sys
from {module} import {first}
sys.exit({function}())
"""


class Project(Struct, frozen=True):
    folder: Path
    files: dict[str, bytes]
    """The checkout, with what its build adds."""
    metadata: "RawMetadata" = {}
    """Empty for a folder that is not a package."""
    import_path: tuple[str, ...] = (".",)
    executables: tuple[str, ...] = ()

    def table(self, *keys: str) -> dict[str, Any]:
        """A table of its pyproject.toml, which is empty if there is none."""
        try:
            found = tomllib.loads(decode(self.files.get("pyproject.toml", b""), "pyproject.toml"))
        except tomllib.TOMLDecodeError as error:
            raise InputError(
                f"is not valid TOML: {error}", where=str(self.folder / "pyproject.toml")
            ) from error
        for key in keys:
            found = found[key] if isinstance(found.get(key), dict) else {}
        return found


def open_project(folder: Path, computer: Computer, leave_out: Collection[Path] = ()) -> Project:
    """The build runs in a copy, so the checkout stays as it is."""
    checkout = read_checkout(folder, *leave_out)
    executables = tuple(name for name in checkout if os.stat(folder / name).st_mode & 0o100)
    project = Project(folder, checkout, executables=executables)
    if _needs_a_build(project):
        return installed(project, computer.build_wheel(folder, checkout).read_bytes())
    return _as_declared(project)


def installed(project: Project, wheel: bytes) -> Project:
    """Each package is imported from where it lies in the checkout, so errors and values name the user's own files."""
    # These take longer to import than a rerun takes to judge, and most commands have no project.
    import zipfile
    from importlib.metadata import PathDistribution

    from packaging.metadata import parse_email

    with zipfile.ZipFile(io.BytesIO(wheel)) as archive:
        built = {name: archive.read(name) for name in archive.namelist() if not name.endswith("/")}
        about = next(_top(name) for name in built if _top(name).endswith(".dist-info"))
        commands = dict(_commands(PathDistribution(zipfile.Path(archive, f"{about}/")), built))
    homes = {top: _home(top, built, project.files) for top in sorted(set(map(_top, built)))}
    placed = {
        os.path.normpath(f"{homes[_top(name)]}/{name}"): content for name, content in built.items()
    }
    return Project(
        project.folder,
        project.files | placed | commands,
        parse_email(built[f"{about}/METADATA"])[0],
        import_path=(*sorted(set(homes.values()) - {"."}), "."),
        executables=(*project.executables, *commands),
    )


def _needs_a_build(project: Project) -> bool:
    """A pyproject.toml may hold only the settings of tools, or the dependencies of scripts that make no package."""
    settings, tools = project.table(), project.table("tool")
    if (
        project.table("tool", "uv").get("package") is False
        or project.table("tool", "poetry").get("package-mode") is False
    ):
        return False
    asks_for_one = "setuptools" in tools or {"dynamic", "scripts", "entry-points"} & set(
        project.table("project")
    )
    return "setup.py" in project.files or "build-system" in settings or bool(asks_for_one)


def _as_declared(project: Project) -> Project:
    """A project that is not built, with the metadata that its pyproject.toml states."""
    table, poetry = project.table("project"), project.table("tool", "poetry", "dependencies")
    if not table and not poetry:
        return project
    extras = project.table("project", "optional-dependencies")
    lines = [*_texts(table.get("dependencies", [])), *(name for name in poetry if name != "python")]
    for extra, listed in extras.items():
        for requirement, _, marker in (line.partition(";") for line in _texts(listed)):
            lines.append(
                f'{requirement} ; extra == "{extra}"' + (f" and ({marker})" if marker else "")
            )
    name, version = str(table.get("name", "project")), str(table.get("version", "0"))
    metadata: RawMetadata = {"name": name, "requires_dist": lines, "provides_extra": list(extras)}
    metadata["requires_python"] = str(table.get("requires-python", ""))
    about = f"{_SITE}/{re.sub(r'[^A-Za-z0-9]+', '_', name)}-0.dist-info/METADATA"
    files = project.files | {
        about: f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n".encode()
    }
    source = ["src"] if any(_top(name) == "src" for name in files) else []
    return replace(project, files=files, metadata=metadata, import_path=(_SITE, *source, "."))


def _texts(listed: object) -> list[str]:
    if not isinstance(listed, list):
        raise InputError("must give dependencies as a list", where="pyproject.toml")
    return list(map(str, listed))


def _top(name: str) -> str:
    return name.partition("/")[0]


def _home(top: str, built: dict[str, bytes], checkout: dict[str, bytes]) -> str:
    """The folder of the checkout, such as `.` or `src`, under which most files of this package lie unchanged."""
    homes: Counter[str] = Counter()
    for name, content in checkout.items():
        before, found, after = f"/{name}/".partition(f"/{top}/")
        if found and built.get(f"{top}/{after}".rstrip("/")) == content:
            homes[before.lstrip("/") or "."] += 1
    # setuptools leaves a second copy under build/lib.
    return min(homes, key=lambda home: (-homes[home], home.count("/")), default=_SITE)


def _commands(package: "PathDistribution", built: dict[str, bytes]) -> Iterator[tuple[str, bytes]]:
    """The programs that installing the project would put on the PATH."""
    for entry in package.entry_points.select(group="console_scripts"):
        text = _COMMAND.format(
            module=entry.module, first=entry.attr.partition(".")[0], function=entry.attr
        )
        yield f"{OUR_FOLDER}/bin/{entry.name}", text.encode()
    for name, content in built.items():
        if program := name.partition(".data/scripts/")[2]:
            yield (
                f"{OUR_FOLDER}/bin/{program}",
                content.replace(b"#!python", b"#!/usr/bin/env python", 1),
            )
