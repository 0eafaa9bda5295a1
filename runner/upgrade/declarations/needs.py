"""Works out what a route needs that no package's metadata says.

A `Limit` is a bound that pip would not keep by itself. A `Need` is a package that pip may no longer
bring.
"""

import re
from collections.abc import Collection, Iterator, Mapping

from msgspec import Struct
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from runner.catalog.keras import comes_with_keras_3
from runner.catalog.packages import likely_package_of, line_that_needs_tensorboard, requirement_for
from runner.domain.axes import minor_of
from runner.domain.environment import usual_name
from runner.domain.picking import Picked, Question
from runner.domain.upgrade import Files, Route
from runner.upgrade.declarations.index import PackageIndex
from runner.upgrade.source import imported_modules
from runner.upgrade.stage import uses_tf_keras

TFP = "tensorflow-probability"

LAST_RELEASE_OF = {"tensorflow-addons": "2.15"}
"""Packages that were given up, and that pip installs beside a release on which they fail."""

_LOST_BY_PYTHON = {
    "3.12": "distutils imp asyncore asynchat",
    "3.13": "aifc audioop cgi cgitb chunk imghdr pipes sndhdr sunau telnetlib uu xdrlib",
}
_NOT_RUN_WITH_THE_PROJECT = re.compile(r"setup\.py|versioneer\.py|docs?/.*")
_COULD_NAME_A_PACKAGE = re.compile(r"[A-Za-z]\w*(?<!_)", re.ASCII)


class Limit(Struct, frozen=True):
    specifier: SpecifierSet
    reason: str
    """Such as "TensorFlow 2.22.1 needs numpy>=2"."""


class Need(Struct, frozen=True):
    requirement: Requirement
    reason: str
    file: str = ""
    line: int | None = None
    """The place that shows the need, if any does."""

    @property
    def package(self) -> str:
        return canonicalize_name(self.requirement.name)


def limits_of(
    index: PackageIndex, start: Route, route: Route, before: Mapping[str, str]
) -> dict[str, Limit]:
    """Returns the bounds within which the release works, with those that choose the release."""
    recipe = index.recipe(route)
    specifiers: dict[str, SpecifierSet] = {}
    for requirement in map(Requirement, recipe.limits):
        others = specifiers.get(requirement.name, SpecifierSet())
        specifiers[requirement.name] = others & requirement.specifier
    for companion in map(Requirement, recipe.companions):  # Each is made for one release.
        [pin] = companion.specifier
        specifiers[companion.name] = _same_minor(Version(pin.version))
    if TFP in before and minor_of(Version(start.release)) == minor_of(Version(route.release)):
        specifiers[TFP] = _same_minor(Version(before[TFP]))  # The project's own choice works.
    limits = {}
    for package, specifier in specifiers.items():
        reason = f"TensorFlow {route.release} works only with {package}{shown(specifier)}"
        limits[package] = Limit(specifier, reason)

    release = Version(route.release)
    own = _same_minor(release)
    newest_patch = max(own.filter(index.listings("tensorflow")), default=None)
    if newest_patch != release:
        own = SpecifierSet(f">={release},<={release}")
    for name in ("tensorflow", "tensorflow-cpu"):
        limits[name] = Limit(own, f"pip would install another release than {route.release}")
    return limits


def as_constraints(limits: Mapping[str, Limit]) -> tuple[str, ...]:
    return tuple(f"{package}{shown(limit.specifier)}" for package, limit in limits.items())


def is_dead(package: str, release: str) -> bool:
    last = LAST_RELEASE_OF.get(package)
    return last is not None and minor_of(Version(release)) > minor_of(Version(last))


def needs_of_route(route: Route, packages: Collection[str]) -> Iterator[Need]:
    """Yields what Keras 2 and TFP need and do not declare. `packages` are the project's."""
    if uses_tf_keras(route):
        reason = f"On TensorFlow {route.release}, Keras 2 is the package tf-keras"
        yield Need(Requirement("tf-keras"), reason)
    if TFP in packages and comes_with_keras_3(route.release):
        yield Need(Requirement("tf-keras"), f"{TFP} imports tf-keras")
    if TFP in packages and _is_lost("distutils", route.python):
        reason = f"{TFP} imports distutils, which Python {route.python} has only from setuptools"
        yield Need(Requirement("setuptools"), reason)


def needs_of_source(
    index: PackageIndex, files: Files, start: Route, route: Route
) -> Iterator[Need]:
    """Yields what the project imports, and had from its old Python or its old TensorFlow."""
    answer = index.pick(start, Question((f"tensorflow=={start.release}",)))
    brought = answer.packages if isinstance(answer, Picked) else {}
    for module, file, line in _used_modules(files):
        top = module.partition(".")[0]
        requirement = Requirement(requirement_for(module))
        if _is_lost(top, route.python) and not _is_lost(top, start.python):
            reason = f"Python {route.python} has no {top}, which {requirement.name} supplies"
        elif requirement.specifier:
            reason = f"{top} is imported, and only {requirement} has it"
        elif _came_with_tensorflow(module, route, brought):
            reason = f"{top} is used, and came with TensorFlow {start.release}"
        else:
            continue
        yield Need(requirement, reason, file, line)


def shown(specifier: SpecifierSet) -> str:
    """Returns a bound with its floor first."""
    return ",".join(sorted(map(str, specifier), reverse=True))


def _used_modules(files: Files) -> Iterator[tuple[str, str, int]]:
    """Yields each module that the project cannot do without, with its file and line."""
    for imported in imported_modules(files):
        if imported.optional or _NOT_RUN_WITH_THE_PROJECT.fullmatch(imported.file):
            continue
        if _COULD_NAME_A_PACKAGE.fullmatch(imported.module.partition(".")[0]):
            yield imported.module, imported.file, imported.line
    for path, content in files.items():
        if path.endswith(".py") and (
            line := line_that_needs_tensorboard(content.decode(errors="replace"))
        ):
            yield "tensorboard", path, line


def _came_with_tensorflow(module: str, route: Route, brought: Mapping[str, str]) -> bool:
    package = likely_package_of(module)
    if module.partition(".")[0] == "distutils":
        return package in brought and _is_lost("distutils", route.python)
    return package in brought and usual_name(package) != "tensorflow"


def _is_lost(module: str, python: str) -> bool:
    for since, modules in _LOST_BY_PYTHON.items():
        if module in modules.split():
            return Version(python) >= Version(since)
    return False


def _same_minor(version: Version) -> SpecifierSet:
    return SpecifierSet(f">={version.major}.{version.minor},<{version.major}.{version.minor + 1}")
