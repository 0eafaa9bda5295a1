"""Finds NVIDIA cards, and says what is missing when there is none to use.

`find_gpus` returns a `GpuSearch`, which holds each usable `Gpu`.
"""

import contextlib
import os
import re
import shutil
import subprocess
from collections.abc import Iterable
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
_ANSWER_SECONDS = 30
# A line of `nvidia-smi -L`: a card, or a MIG instance with its profile, and the UUID of either.
_LISTED_DEVICE = re.compile(r"^\s*(?:MIG (\S+)|GPU ).*\(UUID: ([\w/-]+)\)", re.MULTILINE)


class Gpu(Struct, frozen=True):
    """A card, or a MIG instance of one."""

    id: str
    """What selects it in CUDA_VISIBLE_DEVICES."""
    name: str
    capability: tuple[int, int] | None = None
    driver: str | None = None


class GpuSearch(Struct, frozen=True):
    """The usable cards. If there is none, it says what is missing and what the user can do."""

    gpus: tuple[Gpu, ...] = ()
    missing: str = ""
    remedy: str = ""
    has_card: bool = True
    """Whether the machine has one at all, usable or not."""


def find_gpus() -> GpuSearch:
    """Returns this machine's cards, as far as CUDA_VISIBLE_DEVICES allows them."""
    tool = shutil.which("nvidia-smi")
    cards = _cards(tool) if tool else {}
    if not tool or not cards:
        if not _has_card():
            missing = "this machine has no NVIDIA card"
            remedy = "Use --target cuda on one that has."
            return GpuSearch(missing=missing, remedy=remedy, has_card=False)
        state = "does not answer" if tool else "is not installed"
        remedy = "Install the driver, so that `nvidia-smi` works."
        return GpuSearch(missing=f"the NVIDIA driver {state}", remedy=remedy)
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is None:
        return GpuSearch(tuple(cards.values()))
    # The variable names a card by its index, or by the start of its UUID.
    names = [name.strip() for name in visible.split(",")]
    uuids = tuple(name for name in names if name.startswith("GPU-"))
    gpus = [card for index, card in cards.items() if index in names or card.id.startswith(uuids)]
    if instances := tuple(name for name in names if name.startswith("MIG-")):
        gpus += _mig_instances(tool, cards.values(), instances)
    if not gpus:
        return GpuSearch(missing="CUDA_VISIBLE_DEVICES hides every card", remedy="Unset it.")
    return GpuSearch(tuple(gpus))


def unsuited_because(gpu: Gpu, recipe: Recipe) -> str:
    """Says why the catalog expects the release to fail on this card or driver. Otherwise "".

    That only explains a failure. The probe decides whether there is one.
    """
    limits = catalog().card_limits(Version(recipe.version), recipe.pins)
    newest = recipe.max_capability
    oldest = limits.min_capability
    release = f"TensorFlow {recipe.version}"
    if gpu.capability and newest and gpu.capability > newest:
        return (
            f"the {gpu.name} is too new: {release} serves cards "
            f"up to compute capability {newest[0]}.{newest[1]}"
        )
    if gpu.capability and gpu.capability < oldest and not recipe.build:
        return (
            f"the {gpu.name} is too old: {release} and its libraries "
            f"need compute capability {oldest[0]}.{oldest[1]}"
        )
    driver = version_of(gpu.driver or "")
    if driver and driver < Version(limits.min_driver):
        return f"the NVIDIA driver {gpu.driver} is too old: {release} needs {limits.min_driver}"
    return ""


def _cards(tool: str) -> dict[str, Gpu]:
    """Returns the cards that nvidia-smi lists, by their index."""
    fields = ["index", "uuid", "name", "driver_version"]
    # Drivers before 510 do not know `compute_cap`.
    rows = _query(tool, [*fields, "compute_cap"]) or _query(tool, fields)
    cards = {}
    for row in rows:
        digits = re.fullmatch(r"(\d+)\.(\d+)", row.get("compute_cap", ""))
        capability = (int(digits[1]), int(digits[2])) if digits else None
        cards[row["index"]] = Gpu(row["uuid"], row["name"], capability, row["driver_version"])
    return cards


def _query(tool: str, fields: list[str]) -> list[dict[str, str]]:
    """Returns a row for each card. Warnings and cards in a state of error are passed over."""
    output = _output(tool, f"--query-gpu={','.join(fields)}", "--format=csv,noheader")
    rows = []
    for line in output.splitlines():
        values = [value.strip() for value in line.split(",")]
        row = dict(zip(fields, values, strict=False))
        if len(values) == len(fields) and re.fullmatch(r"[\w-]+", row["uuid"]):
            rows.append(row)
    return rows


def _mig_instances(tool: str, cards: Iterable[Gpu], wanted: tuple[str, ...]) -> list[Gpu]:
    """Returns the named MIG instances. Only `nvidia-smi -L` lists them, each under its card."""
    by_uuid = {card.id: card for card in cards}
    instances = []
    card = None
    for profile, uuid in _LISTED_DEVICE.findall(_output(tool, "-L")):
        if not profile:
            card = by_uuid.get(uuid)
        elif card and uuid.startswith(wanted):
            instances.append(replace(card, id=uuid, name=f"{card.name} MIG {profile}"))
    return instances


def _output(*command: str) -> str:
    """Returns what a command prints, or "" if it fails."""
    try:
        return subprocess.run(
            command, capture_output=True, text=True, timeout=_ANSWER_SECONDS, check=True
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return ""


def _has_card() -> bool:
    """Says whether an NVIDIA card is plugged in, which the kernel knows without a driver."""
    for device in PCI_DEVICES.glob("*"):
        with contextlib.suppress(OSError):
            is_nvidia = (device / "vendor").read_text().strip() == _NVIDIA_VENDOR
            if is_nvidia and (device / "class").read_text().startswith(_DISPLAY_CLASS):
                return True
    return False
