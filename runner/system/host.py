"""What this machine is."""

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
    """All there is, or our container's share of it."""
    sizes = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for path in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with contextlib.suppress(OSError, ValueError):
            sizes.append(int(Path(path).read_text()))
    return min(sizes)


@cache
def processor() -> str:
    if sys.platform == "darwin":
        import subprocess

        return subprocess.run(
            ["sysctl", "-n", "machdep.cpu.brand_string"], capture_output=True, text=True
        ).stdout.strip()
    with contextlib.suppress(OSError):
        if named := re.search(
            r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE
        ):
            return named[1].strip()
    return platform.machine()
