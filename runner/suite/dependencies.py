"""Works out what a project declares that it and its tests need.

`dependencies_of` gives the `Dependencies` to install, and the origins of any that do not come from
the index. An `Offer` is an optional part of the declarations, which the user or the tests choose.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace
from packaging.dependency_groups import resolve_dependency_groups
from packaging.markers import Marker
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from runner.domain.environment import usual_name
from runner.domain.errors import InputError, spelling_hint
from runner.matrix.origins import Origin, OriginKind, may_apply, origin_at
from runner.matrix.pyproject import Pyproject, declared_origins, poetry_groups, poetry_requirements
from runner.matrix.requirements import read_requirements
from runner.matrix.values import InputText
from runner.suite.project import Project

_EXTRA = re.compile(r'extra == "([^"]+)"')
# A marker has no literal for true or false, so these take the place of a test for an extra.
_ALWAYS = 'python_version >= "3"'
_NEVER = 'python_version < "3"'
_FOR_TESTS = re.compile(r"test(s|ing)?")
_FILE = re.compile(r"(?:(\w+)[-_/])?requirements(?:[-_./](\w+))?\.txt")
"""Such as test-requirements.txt or requirements/test.txt. A group takes the file's purpose."""


class Dependencies(Struct, frozen=True):
    """What to install for a project. These fields are part of the hash of its tests' results."""

    packages: tuple[str, ...]
    """The requirements, without TensorFlow, which the cell decides."""
    tensorflow: tuple[str, ...]
    """The project's bounds on TensorFlow."""
    python: str


class Offer(Struct, frozen=True):
    """An extra, a dependency group or a further requirements file."""

    option: str
    name: str
    """For a file, this is the word in its name that says what it is for."""
    words: str
    """What asks for it on the command line."""
    requirements: tuple[Requirement, ...]
    origins: tuple[Origin, ...] = ()
    """Those that a file declares. The pyproject.toml has those of extras and groups."""
    error: InputError | None = None
    """Why a file cannot be read. That matters only if it is chosen."""

    def holds(self, package: str) -> bool:
        names = [requirement.name for requirement in self.requirements]
        return package in names or any(origin.package == package for origin in self.origins)


def dependencies_of(
    project: Project,
    extras: Sequence[InputText],
    groups: Sequence[InputText],
    *,
    for_tests: bool,
    also_needed: Iterable[str] | None = None,
) -> tuple[Dependencies, list[Origin]]:
    """Returns what to install, and the origins that the project declares for it.

    For tests, the project's own extra, group or file for tests is taken, unless another is named.
    `also_needed` are the lines of a requirements file, to which the project's origins apply too.
    With no such file, the project's requirements.txt still says where its dependencies come from.
    """
    offers = offers_of(project)
    chosen = [_named(offers, "--extra", word) for word in extras if word.text != "none"]
    chosen += [_named(offers, "--group", word) for word in groups]
    if for_tests and not extras and not groups:
        chosen = [offer for offer in offers if _FOR_TESTS.fullmatch(offer.name)]
        chosen = chosen or [_pytest_plugins_in(offer) for offer in offers]
    wanted = list(_for_extra(project, ""))
    for offer in chosen:
        if offer.error:
            raise offer.error
        wanted += offer.requirements
    wanted = _with_own_extras(project, wanted)

    pyproject = project.pyproject()
    needed = [*wanted, *map(Requirement, also_needed or ())]
    names = {requirement.name for requirement in needed if may_apply(requirement.marker)}
    origins = declared_origins(pyproject, names, [offer.name for offer in chosen])
    if also_needed is None:
        origins += _origins_in_usual_file(project, names)
    for offer in chosen:
        origins += offer.origins
    for requirement in wanted:
        origins += _direct_references(pyproject, requirement)
        requirement.url = None
    if for_tests:
        wanted.append(Requirement("pytest"))
    return _dependencies(project, wanted), origins


def offers_of(project: Project) -> list[Offer]:
    """Lists the project's extras, its groups and its further requirements files."""
    offers = []
    for extra in map(canonicalize_name, project.metadata.get("provides_extra", [])):
        offers.append(
            Offer("--extra", extra, f"--extra {extra}", tuple(_for_extra(project, extra)))
        )
    for group, requirements in _groups(project.pyproject()):
        offers.append(Offer("--group", group, f"--group {group}", tuple(requirements)))
    for name in project.files:
        if (parts := _FILE.fullmatch(name)) and (purpose := parts[1] or parts[2]):
            offers.append(_offer_in_file(project, name, purpose))
    return offers


def _dependencies(project: Project, wanted: Iterable[Requirement]) -> Dependencies:
    packages = set()
    bounds = set()
    for requirement in wanted:
        if usual_name(requirement.name) != "tensorflow":
            packages.add(str(requirement))
        elif requirement.specifier and (not requirement.marker or requirement.marker.evaluate()):
            bounds.add(f"tensorflow{requirement.specifier}")
    python = project.metadata.get("requires_python", "")
    _parsed([f"python{python}"], "the project's requires-python")  # Raises if it is no bound.
    return Dependencies(tuple(sorted(packages)), tuple(sorted(bounds)), python)


def _direct_references(pyproject: Pyproject, requirement: Requirement) -> list[Origin]:
    """Returns the origin of a `name @ address`, as the project wrote it if that can be found.

    A build turns a relative path into an absolute one, which leads into the build's own copy.
    """
    if not requirement.url or not may_apply(requirement.marker):
        return []
    built = origin_at(requirement.name, requirement.url, pyproject.folder, "the project")
    return pyproject.direct_references(requirement.name) or [built]


def _pytest_plugins_in(offer: Offer) -> Offer:
    """Keeps only what pytest's settings may need. A `dev` extra also holds linters and the like."""
    return Offer(
        offer.option,
        name="",
        words=offer.words,
        requirements=tuple(one for one in offer.requirements if one.name.startswith("pytest")),
        origins=tuple(one for one in offer.origins if one.package.startswith("pytest")),
    )


def _named(offers: Sequence[Offer], option: str, word: InputText) -> Offer:
    by_name = {offer.name: offer for offer in offers if offer.option == option}
    name = canonicalize_name(word.text)
    if name not in by_name:
        message = f"the project has no {option.lstrip('-')} '{word.text}'"
        hint = spelling_hint(name, by_name) if by_name else ""
        raise InputError(message, where=word.where, hint=hint)
    return by_name[name]


def _with_own_extras(project: Project, wanted: list[Requirement]) -> list[Requirement]:
    """Replaces each requirement for the project itself, such as `lib[plots]`, by those extras."""
    own_name = canonicalize_name(project.metadata.get("name", ""))
    requirements = []
    followed: set[str] = set()
    waiting = list(wanted)
    while waiting:
        requirement = waiting.pop()
        if requirement.name != own_name:
            requirements.append(requirement)
            continue
        for extra in set(map(canonicalize_name, requirement.extras)) - followed:
            followed.add(extra)
            waiting += _for_extra(project, extra)
    return requirements


def _for_extra(project: Project, extra: str) -> Iterator[Requirement]:
    """Yields what one extra adds or, for "", what the project always needs.

    The test for the extra is taken out of each marker. Each cell's Python decides the rest.
    """

    def decided(test: re.Match[str]) -> str:
        return _ALWAYS if canonicalize_name(test[1]) == extra else _NEVER

    for requirement in _parsed(project.metadata.get("requires_dist", []), "the project"):
        marker = str(requirement.marker or "")
        its_extras = [str(canonicalize_name(name)) for name in _EXTRA.findall(marker)]
        if extra in (its_extras or [""]):
            marker = _EXTRA.sub(decided, marker)
            requirement.marker = None if marker in ("", _ALWAYS) else Marker(marker)
            yield requirement


def _groups(pyproject: Pyproject) -> Iterator[tuple[str, list[Requirement]]]:
    """Yields each dependency group. Of Poetry's, whose bounds differ, only the names are read."""
    for name, packages in poetry_groups(pyproject).items():
        yield canonicalize_name(name), _parsed(poetry_requirements(packages), "pyproject.toml")
    groups = pyproject.table("dependency-groups")
    for name in groups:
        try:
            lines = resolve_dependency_groups(groups, name)
        except (ExceptionGroup, ValueError, TypeError) as error:
            cause = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
            message = f"the group '{name}' is not valid: {cause}"
            raise InputError(message, where="pyproject.toml") from error
        yield canonicalize_name(name), _parsed(lines, "pyproject.toml")


def _offer_in_file(project: Project, name: str, purpose: str) -> Offer:
    """Reads a file that nobody has named. Its exact pins are dropped."""
    path = project.folder / name
    try:
        file = read_requirements(path, project.folder)
    except InputError as error:
        return Offer("-r", purpose, f"-r {path}", (), error=error)
    requirements = _parsed(file.packages.requirements, name)
    for requirement in requirements:
        if any(bound.operator == "==" for bound in requirement.specifier):
            requirement.specifier = SpecifierSet()
    own_name = project.metadata.get("name")
    for origin in file.origins:
        if own_name and origin.extras and Path(origin.source) == project.folder.resolve():
            requirements += _parsed([f"{own_name}[{','.join(origin.extras)}]"], name)
    return Offer("-r", purpose, f"-r {path}", tuple(requirements), tuple(file.origins))


def _origins_in_usual_file(project: Project, needed: set[str]) -> list[Origin]:
    """Returns what a requirements.txt that is not installed says of the needed packages' sources.

    A checkout whose name only a build would tell may be one of them, so it is installed.
    """
    if "requirements.txt" not in project.files:
        return []
    try:
        file = read_requirements(project.folder / "requirements.txt", project.folder)
    except InputError:
        return []  # pip could not read it either, so it is not how the project gets installed.
    origins = []
    for origin in file.origins:
        is_unnamed_checkout = origin.kind is OriginKind.PATH and not origin.package
        is_needed = origin.package in needed or is_unnamed_checkout
        origins.append(replace(origin, is_required=origin.is_required and is_needed))
    return origins


def _parsed(lines: Iterable[str], where: str) -> list[Requirement]:
    requirements = []
    for line in lines:
        try:
            requirement = Requirement(line)
        except InvalidRequirement as error:
            raise InputError(f"'{line[:80]}' is not a requirement", where=where) from error
        requirement.name = canonicalize_name(requirement.name)
        requirements.append(requirement)
    return requirements
