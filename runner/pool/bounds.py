"""Holds what a script needs against an environment: its `dependencies`, and Keras's back end.

Each `unmet_by_...` function returns why the script cannot run there, or "" if it can.
"""

import re
from collections.abc import Sequence

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from runner.catalog.keras import is_keras_3_installed
from runner.catalog.packages import likely_package_of
from runner.domain.axes import Cell, Target
from runner.domain.case import Header
from runner.domain.environment import Lock, Recipe, usual_name
from runner.domain.markers import applicable
from runner.domain.observation import Observation

_MISSING_MODULE = re.compile(r"No module named '([\w.]+)'")
_KERAS_BACK_ENDS = {
    # Keras imports parts of jax that need SciPy, which jax 0.12 does not ask for.
    "jax": ("jax", "scipy"),
    "numpy": ("jax", "scipy"),
    "torch": ("torch", "torchvision"),  # Keras resizes images with torchvision.
    "openvino": ("openvino", "scipy"),
}
# jax needs the jaxlib that was made for it, and older versions ask for that only in an extra.
_NEEDED_BESIDE = {"jax": ("jax[cpu]", "jaxlib")}
_WITH_BACK_ENDS_ON_KERAS_2 = {"keras-core", "keras-cv", "keras-nlp"}


def unmet_by_release(header: Header, recipe: Recipe) -> str:
    """Checks the bound on TensorFlow, which needs no lock and so can be done on any machine."""
    for requirement in _applicable(header.dependencies, recipe):
        is_tensorflow = _name(requirement) == "tensorflow"
        if is_tensorflow and not _allows(requirement.specifier, recipe.version):
            needed = f"tensorflow{requirement.specifier}"
            for place in recipe.places:
                declared = Requirement(place.requirement)
                if _name(declared) == "tensorflow" and declared.specifier == requirement.specifier:
                    return f"your project requires {needed} ({place})"
            return f"the script requires {needed}"
    return ""


def unmet_by_lock(header: Header, cell: Cell, recipe: Recipe, lock: Lock) -> str:
    """Checks the bounds on Python and on the packages that the lock has, and Keras's back end."""
    if not _allows(SpecifierSet(header.requires_python), lock.packages["python"]):
        return (
            f"the script requires Python {header.requires_python}, "
            f"and this release runs on {recipe.python}"
        )
    requirements = _applicable(header.dependencies, recipe)
    for requirement in requirements:
        name = _name(requirement)
        version = lock.version_of(name)
        if version and name != "tensorflow" and not _allows(requirement.specifier, version):
            needed = f"{requirement.name}{requirement.specifier}"
            return f"the script requires {needed}, and this release has {version}"
    back_end = back_end_of(header, cell)
    if back_end in _KERAS_BACK_ENDS and not _has_back_ends(requirements, lock):
        return f"the back end {back_end} needs Keras 3, and this release has Keras 2"
    return ""


def unmet_by_import(observation: Observation, lock: Lock) -> str:
    """Checks whether the script has failed to import a package that the lock left out."""
    for error in observation.exceptions:
        missing = _MISSING_MODULE.search(error.message)
        if missing and (why := lock.left_out.get(likely_package_of(missing[1]))):
            return why
    return ""


def dependencies(header: Header, cell: Cell) -> tuple[str, ...]:
    """Returns the script's dependencies, with the packages of the Keras back end that it uses."""
    back_end = back_end_of(header, cell)
    for_the_card = ("jax[cuda12]",) if back_end == "jax" and cell.target is Target.CUDA else ()
    return (*header.dependencies, *_KERAS_BACK_ENDS.get(back_end, ()), *for_the_card)


def unmet_by_libraries(lock: Lock) -> str:
    """Checks that a lock has one cuDNN. Those for two CUDAs would overwrite each other's files."""
    names = sorted(name for name in lock.packages if name.startswith("nvidia-cudnn-"))
    if len(names) < 2:
        return ""
    return f"its packages need both {names[0]} and {names[1]}, which cannot share an environment"


def extras(wanted: Sequence[str], recipe: Recipe, lock: Lock) -> tuple[str, ...]:
    """Returns the requirements whose packages the lock lacks, without their markers."""
    requirements = _applicable(wanted, recipe)
    for requirement in list(requirements):
        requirements += map(Requirement, _NEEDED_BESIDE.get(_name(requirement), ()))
    missing = set()
    for requirement in requirements:
        name = _name(requirement)
        if name != "tensorflow" and not lock.version_of(name):
            missing.add(str(requirement).partition(";")[0].strip())
    return tuple(sorted(missing))


def back_end_of(header: Header, cell: Cell) -> str:
    """Returns the value of KERAS_BACKEND in a script's run, or ""."""
    return dict(cell.variant.env + header.env).get("KERAS_BACKEND", "")


def _has_back_ends(requirements: list[Requirement], lock: Lock) -> bool:
    """Says whether any package would heed KERAS_BACKEND. Keras 2 ignores it in silence."""
    if is_keras_3_installed(lock.packages) or "keras" in lock.local:  # A checkout may be either.
        return True
    return not _WITH_BACK_ENDS_ON_KERAS_2.isdisjoint({*map(_name, requirements), *lock.packages})


def _applicable(wanted: Sequence[str], recipe: Recipe) -> list[Requirement]:
    """Returns the requirements whose markers hold on the recipe's Python and platform."""
    return [Requirement(line) for line in applicable(wanted, recipe.platform, recipe.python)]


def _name(requirement: Requirement) -> str:
    return usual_name(canonicalize_name(requirement.name))


def _allows(bound: SpecifierSet, version: str) -> bool:
    """Says whether a bound allows a version. A pre-release also counts as its final release."""
    final = Version(version).base_version
    return bound.contains(version, prereleases=True) or bound.contains(final)
