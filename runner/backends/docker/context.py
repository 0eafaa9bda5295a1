"""Renders Dockerfiles, and gathers the files that they copy. It needs no engine."""

import io
import re
import tarfile
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import IO, TYPE_CHECKING

from runner.backends import harness_files
from runner.environments.wheels import wheel_path
from runner.model.axes import Cell, Platform, Target, is_secret
from runner.model.environment import Lock
from runner.system.cache import Cache

if TYPE_CHECKING:
    import jinja2

Files = Mapping[str, bytes | Path]

_IN_WHEEL = Path(__file__).with_name("templates")
TEMPLATES = _IN_WHEEL if _IN_WHEEL.is_dir() else Path(__file__).parents[3] / "docker"


@cache
def _templates() -> "jinja2.Environment":
    import jinja2

    loader = jinja2.FileSystemLoader(TEMPLATES)
    return jinja2.Environment(loader=loader, undefined=jinja2.StrictUndefined, trim_blocks=True)


def render(template: str, **values: object) -> str:
    return _templates().get_template(template).render(values).rstrip() + "\n"


def dockerfile(cell: Cell, lock: Lock) -> str:
    """The whole cell, as it is kept with the results and exported."""
    written = {name: value for name, value in cell.variant.env if _can_be_written(name, value)}
    notes = [f"Pinned: {name}=={version}" for name, version in cell.variant.pins]
    notes += [f"Requirements: {cell.variant.requirements}"] if cell.variant.requirements else []
    notes += [f"Left out, for `docker run --env`: {name}" for name, _ in cell.variant.env if name not in written]
    own = {**target_variables(cell.target, lock), "TFMATRIX_MODE": cell.mode}
    return render(
        "cell.Dockerfile.j2",
        cell=cell,
        notes=[" ".join(note.split()) for note in notes],
        environment=_environment_steps(cell.platform, lock),
        variables=[_assignments(variables) for variables in (own, written) if variables],
    )


def target_variables(target: Target, lock: Lock) -> dict[str, str]:
    variables = {"TFMATRIX_TARGET": str(target)}
    if target is Target.CUDA:
        variables["NVIDIA_DRIVER_CAPABILITIES"] = "compute,utility"
        variables["LD_LIBRARY_PATH"] = "/usr/lib/x86_64-linux-gnu:/usr/local/nvidia/lib64"
    if lock.toolkit:
        variables["TFMATRIX_CUDA_TOOLKIT"] = "/opt/cuda"
    return variables


def environment_files(platform: Platform, lock: Lock, cache: Cache) -> dict[str, bytes | Path]:
    """What builds the image that all cells of a lock share.

    It ends with the packages, because some storage drivers walk all of an image's files at each further step.
    """
    files: dict[str, bytes | Path] = {
        "Dockerfile": _environment_steps(platform, lock).encode(),
        "install.sh": (TEMPLATES / "install.sh").read_bytes(),
        **{name: text.encode() for name, text in lock.files().items()},
    }
    if lock.wheel:
        files[lock.wheel.file_name] = wheel_path(cache, lock.wheel)
    return files


def cell_files(cell: Cell, lock: Lock, cache: Cache) -> dict[str, bytes | Path]:
    """The cell's Dockerfile and all that it copies, but for the case."""
    return {
        **environment_files(cell.platform, lock, cache),
        "Dockerfile": dockerfile(cell, lock).encode(),
        **{f"harness/{name}": source for name, source in harness_files.sources().items()},
    }


def _environment_steps(platform: Platform, lock: Lock) -> str:
    architecture = "linux/arm64" if platform is Platform.LINUX_AARCH64 else "linux/amd64"
    return render("environment.Dockerfile.j2", architecture=architecture, files=lock.files(), wheel=lock.wheel)


def _can_be_written(name: str, value: str) -> bool:
    """A Dockerfile has no way to spell a line break."""
    return not is_secret(name) and name.isidentifier() and value.isprintable()


def _assignments(variables: Mapping[str, str]) -> str:
    return " ".join(f"{name}={_quoted(value)}" for name, value in variables.items())


def _quoted(value: str) -> str:
    return value if re.fullmatch(r"[\w.,:/-]+", value) else '"' + re.sub(r'([\\"$])', r"\\\1", value) + '"'


def write_archive(files: Files, destination: IO[bytes]) -> None:
    """Owners, modes and times are fixed, so that equal files make equal layers."""
    folders = {str(parent) for name in files for parent in Path(name).parents if parent.name}
    with tarfile.open(fileobj=destination, mode="w") as archive:
        for folder in sorted(folders):
            entry = tarfile.TarInfo(folder)
            entry.type, entry.mode = tarfile.DIRTYPE, 0o755
            archive.addfile(entry)
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = content.stat().st_size if isinstance(content, Path) else len(content)
            with content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as file:
                archive.addfile(entry, file)
    destination.seek(0)
