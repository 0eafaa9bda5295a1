"""Reads this machine's platform, processor, cores and memory."""

import contextlib
import os
import platform
import re
import sys
from functools import cache
from pathlib import Path

from runner.domain.axes import Platform
from runner.domain.errors import MachineError


def platform_named(system: str, machine: str) -> Platform:
    """Returns the platform for a system and a processor as Python or Docker name them."""
    is_arm = machine.lower() in ("arm64", "aarch64")
    if is_arm or machine.lower() in ("x86_64", "amd64"):
        if system == "linux":
            return Platform.LINUX_AARCH64 if is_arm else Platform.LINUX_X86_64
        if system == "darwin":
            return Platform.MACOS_ARM64 if is_arm else Platform.MACOS_X86_64
    raise MachineError(
        f"TensorFlow cannot be run on {system} {machine}",
        hint="Use Linux or macOS, on x86-64 or Arm.",
    )


def host_platform() -> Platform:
    return platform_named(sys.platform, platform.machine())


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def memory() -> int:
    """Returns the machine's bytes of memory, or our container's share of them."""
    sizes = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for path in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with contextlib.suppress(OSError, ValueError):
            sizes.append(int(Path(path).read_text()))
    return min(sizes)


@cache
def processor() -> str:
    """Returns the processor's brand name, or failing that its architecture."""
    if sys.platform == "darwin":
        import subprocess

        command = ["sysctl", "-n", "machdep.cpu.brand_string"]
        return subprocess.run(command, capture_output=True, text=True).stdout.strip()
    with contextlib.suppress(OSError):
        facts = Path("/proc/cpuinfo").read_text()
        if named := re.search(r"^model name\s*: (.+)", facts, re.MULTILINE):
            return named[1].strip()
    return platform.machine()
