"""Holds a script's `dependencies` against an environment."""

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from runner.model.case import Header
from runner.model.environment import Lock, Recipe, usual_name


def unmet_by_release(header: Header, recipe: Recipe) -> str:
    """What can be told before anything is locked, and so on any machine."""
    for requirement in _applicable(header, recipe):
        if _name(requirement) == "tensorflow" and not _allows(requirement.specifier, recipe.version):
            return f"the case needs tensorflow{requirement.specifier}"
    return ""


def unmet_by_lock(header: Header, recipe: Recipe, lock: Lock) -> str:
    if not _allows(SpecifierSet(header.requires_python), lock.packages["python"]):
        return f"the case needs Python {header.requires_python}, and this release runs on {recipe.python}"
    for requirement in _applicable(header, recipe):
        version = lock.version_of(_name(requirement))
        if version and _name(requirement) != "tensorflow" and not _allows(requirement.specifier, version):
            return f"the case needs {requirement.name}{requirement.specifier}, and this release has {version}"
    return ""


def extras(header: Header, recipe: Recipe, lock: Lock) -> tuple[str, ...]:
    """The packages that the base environment lacks."""
    missing = [r for r in _applicable(header, recipe) if _name(r) != "tensorflow" and not lock.version_of(_name(r))]
    return tuple(sorted(str(requirement).partition(";")[0].strip() for requirement in missing))


def _applicable(header: Header, recipe: Recipe) -> list[Requirement]:
    is_linux = recipe.platform.is_linux
    environment = {
        "python_version": ".".join(recipe.python.split(".")[:2]),
        "python_full_version": recipe.python,
        "sys_platform": "linux" if is_linux else "darwin",
        "platform_system": "Linux" if is_linux else "Darwin",
        "platform_machine": recipe.platform.partition("-")[2],
    }
    return [r for r in map(Requirement, header.dependencies) if r.marker is None or r.marker.evaluate(environment)]


def _name(requirement: Requirement) -> str:
    return usual_name(canonicalize_name(requirement.name))


def _allows(bound: SpecifierSet, version: str) -> bool:
    """A release candidate or a nightly counts as the release that it leads to."""
    return bound.contains(version, prereleases=True) or bound.contains(Version(version).base_version)
