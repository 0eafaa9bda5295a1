"""Renders Dockerfiles, and gathers the files that they copy. It needs no engine."""

import io
import re
import tarfile
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import IO, TYPE_CHECKING

from runner.backends import harness_files
from runner.domain.axes import Cell, Platform, Target
from runner.domain.environment import Lock, conda_lists
from runner.domain.secret_names import is_secret
from runner.environments.sources import Sources, requirements_of
from runner.environments.wheel_building import Files

if TYPE_CHECKING:
    import jinja2

_LAYER_FOLDERS = ("release", "layer")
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
    notes += [
        f"Left out, for `docker run --env`: {name}"
        for name, _ in cell.variant.env
        if name not in written
    ]
    own = {**target_variables(cell.target, lock), "TFMATRIX_MODE": cell.mode}
    return render(
        "cell.Dockerfile.j2",
        cell=cell,
        notes=[" ".join(note.split()) for note in notes],
        environment=_environment_steps(
            cell.platform, lock.files(), _LAYER_FOLDERS[: len(lock.stack)]
        ),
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


def interpreter_files(platform: Platform, lists: Mapping[str, str]) -> dict[str, bytes]:
    """What builds the image that holds only what comes from conda-forge. `lists` are as `conda_lists` gives them."""
    return {
        "Dockerfile": _environment_steps(platform, lists, folders=()).encode(),
        "install.sh": (TEMPLATES / "install.sh").read_bytes(),
        **{name: text.encode() for name, text in lists.items()},
    }


def layer_files(lock: Lock, sources: Sources) -> dict[str, bytes | Path]:
    """The folder from which install.sh installs the lock's own layer."""
    layer = lock.layer()
    wheels = sources.wheels_of(layer)
    files: dict[str, bytes | Path] = {wheel.name: wheel for wheel in wheels}
    files["requirements.txt"] = requirements_of(
        layer, wheels, lambda wheel: f"./{wheel.name}"
    ).encode()
    if layer.removed:
        files["remove.txt"] = "".join(f"{name}\n" for name in layer.removed).encode()
    return files


def cell_files(cell: Cell, lock: Lock, sources: Sources) -> dict[str, bytes | Path]:
    """The cell's lock, its Dockerfile and all that this copies, but for the case."""
    layers = zip(_LAYER_FOLDERS, lock.stack, strict=False)
    return {
        **{name: text.encode() for name, text in lock.files().items()},
        **interpreter_files(cell.platform, conda_lists(lock.python, lock.toolkit)),
        **{
            f"{folder}/{name}": file
            for folder, one in layers
            for name, file in layer_files(one, sources).items()
        },
        "Dockerfile": dockerfile(cell, lock).encode(),
        **{f"harness/{name}": source for name, source in harness_files.sources().items()},
    }


def _environment_steps(platform: Platform, lists: Mapping[str, str], folders: Sequence[str]) -> str:
    architecture = "linux/arm64" if platform is Platform.LINUX_AARCH64 else "linux/amd64"
    return render(
        "environment.Dockerfile.j2", architecture=architecture, lists=lists, folders=folders
    )


def _can_be_written(name: str, value: str) -> bool:
    """A Dockerfile has no way to spell a line break."""
    return not is_secret(name, value) and name.isidentifier() and value.isprintable()


def _assignments(variables: Mapping[str, str]) -> str:
    return " ".join(f"{name}={_quoted(value)}" for name, value in variables.items())


def _quoted(value: str) -> str:
    return (
        value
        if re.fullmatch(r"[\w.,:/-]+", value)
        else '"' + re.sub(r'([\\"$])', r"\\\1", value) + '"'
    )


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
