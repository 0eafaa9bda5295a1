"""Finds NVIDIA cards, and says what is missing when there is none to use."""

import contextlib
import os
import re
import shutil
import subprocess
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace
from packaging.version import Version

from runner.catalog.data import catalog
from runner.domain.axes import version_of
from runner.domain.environment import Recipe

PCI_DEVICES = Path("/sys/bus/pci/devices")
_NVIDIA_VENDOR = "0x10de"
_DISPLAY_CLASS = "0x03"


class Gpu(Struct, frozen=True):
    id: str
    name: str
    capability: tuple[int, int] | None = None
    driver: str | None = None


class GpuSearch(Struct, frozen=True):
    gpus: tuple[Gpu, ...] = ()
    missing: str = ""
    remedy: str = ""


def find_gpus() -> GpuSearch:
    tool = shutil.which("nvidia-smi")
    # Drivers before 510 do not know `compute_cap`.
    rows = tool and (
        _query(tool, "index,uuid,name,driver_version,compute_cap")
        or _query(tool, "index,uuid,name,driver_version")
    )
    if not tool or not rows:
        if not _has_card():
            return GpuSearch(
                missing="this machine has no NVIDIA card", remedy="Run CUDA cells on one that has."
            )
        state = "does not answer" if tool else "is not installed"
        return GpuSearch(
            missing=f"the NVIDIA driver {state}",
            remedy="Install the driver, so that `nvidia-smi` works.",
        )
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    wanted = (
        None if visible is None else [name.strip() for name in visible.split(",") if name.strip()]
    )
    gpus = tuple(
        _gpu(row) for row in rows if wanted is None or any(_is_named(row, name) for name in wanted)
    )
    if instances := [name for name in wanted or () if name.startswith("MIG-")]:
        gpus += tuple(_instances(tool, rows, instances))
    if not gpus:
        return GpuSearch(missing="CUDA_VISIBLE_DEVICES hides every card", remedy="Unset it.")
    return GpuSearch(gpus)


def unsuited_because(gpu: Gpu, recipe: Recipe) -> str:
    """Why the catalog expects the release to fail on this card or its driver. It only explains: the probe decides."""
    limits = catalog().card_limits(Version(recipe.version), recipe.pins)
    newest, oldest, release = (
        recipe.max_capability,
        limits.min_capability,
        f"TensorFlow {recipe.version}",
    )
    if gpu.capability and newest and gpu.capability > newest:
        return f"the {gpu.name} is too new: {release} serves cards up to compute capability {newest[0]}.{newest[1]}"
    if gpu.capability and gpu.capability < oldest and not recipe.build:
        return f"the {gpu.name} is too old: {release} and its libraries need compute capability {oldest[0]}.{oldest[1]}"
    if (driver := version_of(gpu.driver or "")) and driver < Version(limits.min_driver):
        return f"the NVIDIA driver {gpu.driver} is too old: {release} needs {limits.min_driver}"
    return ""


def _instances(tool: str, rows: list[list[str]], wanted: list[str]) -> list[Gpu]:
    """The named MIG instances. Only `nvidia-smi -L` lists them, each under its card."""
    cards = {row[1]: _gpu(row) for row in rows}
    found, card = [], None
    for profile, uuid in re.findall(
        r"^\s*(?:MIG (\S+)|GPU ).*\(UUID: ([\w/-]+)\)", _output(tool, "-L"), re.MULTILINE
    ):
        if not profile:
            card = cards.get(uuid)
        elif card and any(uuid.startswith(name) for name in wanted):
            found.append(replace(card, id=uuid, name=f"{card.name} MIG {profile}"))
    return found


def _output(*command: str) -> str:
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        return subprocess.run(
            command, capture_output=True, text=True, timeout=30, check=True
        ).stdout
    return ""


def _query(tool: str, fields: str) -> list[list[str]]:
    lines = _output(tool, f"--query-gpu={fields}", "--format=csv,noheader").splitlines()
    rows = [[field.strip() for field in line.split(",")] for line in lines]
    return [
        row
        for row in rows
        if len(row) == len(fields.split(",")) and re.fullmatch(r"[\w-]+", row[1])
    ]


def _gpu(row: list[str]) -> Gpu:
    capability = re.fullmatch(r"(\d+)\.(\d+)", row[4]) if len(row) > 4 else None
    return Gpu(
        row[1], row[2], (int(capability[1]), int(capability[2])) if capability else None, row[3]
    )


def _is_named(row: list[str], name: str) -> bool:
    return name == row[0] or (name.startswith("GPU-") and row[1].startswith(name))


def _has_card() -> bool:
    for device in PCI_DEVICES.glob("*"):
        with contextlib.suppress(OSError):
            is_nvidia = (device / "vendor").read_text().strip() == _NVIDIA_VENDOR
            if is_nvidia and (device / "class").read_text().startswith(_DISPLAY_CLASS):
                return True
    return False
