"""Finds the packages that a script needs. Only plain names come out: never a URL, a path, an option or a version."""

import re
import sys
from collections.abc import Iterable

from packaging.utils import canonicalize_name

from runner.catalog.packages import package_of

_STANDARD_MODULES = sys.stdlib_module_names | {"distutils", "imp"}
_PIP_INSTALL = re.compile(r"\bpip3? +(?:-q +)?install +(.*)")
_REQUIREMENT = re.compile(
    r"""["']?([A-Za-z0-9](?:[\w.-]{0,80}[A-Za-z0-9])?)(?:\[[\w,-]*\])?(?:[<>=~!]=?[\w.*,<>=!]+)?["']?""", re.ASCII
)


def installed_by_pip(lines: Iterable[str]) -> set[str]:
    words = (word for line in lines if (command := _PIP_INSTALL.search(line)) for word in command[1].split())
    return {canonicalize_name(match[1]) for word in words if (match := _REQUIREMENT.fullmatch(word[:200]))}


def needed_packages(modules: Iterable[str], installed: set[str]) -> tuple[list[str], list[str]]:
    """The packages besides TensorFlow, and the modules for which none is known.

    A module is not taken for a package of the same name unless the report installs it: `import utils` means the
    reporter's own file, and the index's `utils` is somebody else's.
    """
    packages, unknown = set(), set()
    for module in modules:
        top = module.partition(".")[0]
        if top in _STANDARD_MODULES:
            continue
        if package := package_of(module):
            packages.add(package)
        elif canonicalize_name(top) in installed:
            packages.add(canonicalize_name(top))
        else:
            unknown.add(top)
    return sorted(packages - {"tensorflow"}), sorted(unknown)
