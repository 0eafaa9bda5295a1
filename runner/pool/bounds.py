"""Holds a script's `dependencies` against an environment."""

import re
from collections.abc import Sequence

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from runner.catalog.keras import is_keras_3_installed
from runner.catalog.packages import likely_package_of
from runner.domain.axes import Cell
from runner.domain.case import Header
from runner.domain.environment import Lock, Recipe, usual_name
from runner.domain.observation import Observation

_MISSING_MODULE = re.compile(r"No module named '([\w.]+)'")
_KERAS_BACK_ENDS = {
    "jax": (
        "jax",
        "scipy",
    ),  # Keras imports parts of jax that need SciPy, which jax 0.12 does not ask for.
    "numpy": ("jax", "scipy"),
    "torch": ("torch", "torchvision"),  # Keras resizes images with torchvision.
    "openvino": ("openvino", "scipy"),
}
_NEEDED_BESIDE = {"jax": ("jax[cpu]", "jaxlib")}
"""jax cannot be imported without the jaxlib that was made for it, and older ones ask for that only in an extra."""
_WITH_BACK_ENDS_ON_KERAS_2 = {"keras-core", "keras-cv", "keras-nlp"}


def unmet_by_release(header: Header, recipe: Recipe) -> str:
    """What can be told before anything is locked, and so on any machine."""
    for requirement in _applicable(header.dependencies, recipe):
        if _name(requirement) == "tensorflow" and not _allows(
            requirement.specifier, recipe.version
        ):
            return f"the case needs tensorflow{requirement.specifier}"
    return ""


def unmet_by_lock(header: Header, cell: Cell, recipe: Recipe, lock: Lock) -> str:
    if not _allows(SpecifierSet(header.requires_python), lock.packages["python"]):
        return f"the case needs Python {header.requires_python}, and this release runs on {recipe.python}"
    for requirement in _applicable(header.dependencies, recipe):
        version = lock.version_of(_name(requirement))
        if (
            version
            and _name(requirement) != "tensorflow"
            and not _allows(requirement.specifier, version)
        ):
            return f"the case needs {requirement.name}{requirement.specifier}, and this release has {version}"
    named = {*map(_name, _applicable(header.dependencies, recipe)), *lock.packages}
    has_back_ends = is_keras_3_installed(lock.packages) or named & _WITH_BACK_ENDS_ON_KERAS_2
    is_released = "keras" not in lock.local  # A checkout may give any version.
    if _back_end(header, cell) in _KERAS_BACK_ENDS and is_released and not has_back_ends:
        return f"the back end {_back_end(header, cell)} needs Keras 3, and this release has Keras 2"
    return ""


def unmet_by_import(observation: Observation, lock: Lock) -> str:
    """Says why the lock left out a package that the script has failed to import. Otherwise ""."""
    for error in observation.exceptions:
        missing = _MISSING_MODULE.search(error.message)
        if missing and (why := lock.left_out.get(likely_package_of(missing[1]))):
            return why
    return ""


def dependencies(header: Header, cell: Cell) -> tuple[str, ...]:
    """The script's own, and the package of the back end that its variables choose for Keras."""
    return (*header.dependencies, *_KERAS_BACK_ENDS.get(_back_end(header, cell), ()))


def extras(wanted: Sequence[str], recipe: Recipe, lock: Lock) -> tuple[str, ...]:
    """The packages that the base environment lacks."""
    requirements = _applicable(wanted, recipe)
    requirements += [
        Requirement(other) for one in requirements for other in _NEEDED_BESIDE.get(_name(one), ())
    ]
    missing = [
        one
        for one in requirements
        if _name(one) != "tensorflow" and not lock.version_of(_name(one))
    ]
    return tuple(sorted({str(requirement).partition(";")[0].strip() for requirement in missing}))


def _back_end(header: Header, cell: Cell) -> str:
    return dict(cell.variant.env + header.env).get("KERAS_BACKEND", "")


def _applicable(wanted: Sequence[str], recipe: Recipe) -> list[Requirement]:
    is_linux = recipe.platform.is_linux
    environment = {
        "python_version": ".".join(recipe.python.split(".")[:2]),
        "python_full_version": recipe.python,
        "sys_platform": "linux" if is_linux else "darwin",
        "platform_system": "Linux" if is_linux else "Darwin",
        "platform_machine": recipe.platform.partition("-")[2],
    }
    return [
        r for r in map(Requirement, wanted) if r.marker is None or r.marker.evaluate(environment)
    ]


def _name(requirement: Requirement) -> str:
    return usual_name(canonicalize_name(requirement.name))


def _allows(bound: SpecifierSet, version: str) -> bool:
    """A release candidate or a nightly counts as the release that it leads to."""
    return bound.contains(version, prereleases=True) or bound.contains(
        Version(version).base_version
    )
