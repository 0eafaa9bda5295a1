"""What a project declares that it and its tests need."""

import re
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct
from packaging.dependency_groups import resolve_dependency_groups
from packaging.markers import Marker
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from runner.domain.environment import usual_name
from runner.domain.errors import InputError, spelling_hint
from runner.matrix.requirements import read_requirements
from runner.matrix.values import InputText
from runner.suite.project import Project

_EXTRA = re.compile(r'extra == "([^"]+)"')
_ALWAYS, _NEVER = 'python_version >= "3"', 'python_version < "3"'
_FOR_TESTS = re.compile(r"test(s|ing)?")
_FILE = re.compile(r"(?:(\w+)[-_/])?requirements(?:[-_./](\w+))?\.txt")
"""Such as requirements-test.txt, test-requirements.txt, requirements/test.txt and tests/requirements.txt."""


class Dependencies(Struct, frozen=True):
    packages: tuple[str, ...]
    """Without TensorFlow, which the cell decides."""
    tensorflow: tuple[str, ...]
    """The project's bounds on it."""
    python: str


class Offer(Struct, frozen=True):
    """An extra, a dependency group or a further requirements file."""

    option: str
    name: str
    """Of a file, the word in its name that says what it is for."""
    words: str
    """What asks for it on the command line."""
    requirements: tuple[Requirement, ...]


def dependencies_of(
    project: Project, extras: Sequence[InputText], groups: Sequence[InputText], *, for_tests: bool
) -> Dependencies:
    """For tests, unless an extra or a group is named, the project's own for tests is taken."""
    offers = offers_of(project)
    named = [("--extra", word) for word in extras if word.text != "none"] + [
        ("--group", word) for word in groups
    ]
    chosen = [_named(offers, *one) for one in named]
    wanted = list(_for_extra(project, ""))
    if for_tests:
        wanted.append(Requirement("pytest"))
    if for_tests and not extras and not groups:
        chosen = [offer for offer in offers if _FOR_TESTS.fullmatch(offer.name)]
        # A `dev` extra also holds linters and the like. Only what pytest's own settings may need is taken from it.
        others = () if chosen else (one for offer in offers for one in offer.requirements)
        wanted += [one for one in others if one.name.startswith("pytest") and not one.url]
    wanted = _with_own_extras(
        project, wanted + [one for offer in chosen for one in offer.requirements]
    )
    for one in wanted:
        if one.url:
            message = f"needs {one.name} from a URL, and only packages from the index are installed"
            raise InputError(
                message,
                where="the project",
                hint="If its tests ask for it, `--extra none` leaves it out.",
            )
    ours = [one for one in wanted if usual_name(one.name) == "tensorflow"]
    bounds = {
        f"tensorflow{one.specifier}"
        for one in ours
        if one.specifier and (not one.marker or one.marker.evaluate())
    }
    packages = {str(one) for one in wanted if one not in ours}
    python = project.metadata.get("requires_python", "")
    _parsed([f"python{python}"], "the project's requires-python")
    return Dependencies(tuple(sorted(packages)), tuple(sorted(bounds)), python)


def offers_of(project: Project) -> list[Offer]:
    extras = map(canonicalize_name, project.metadata.get("provides_extra", []))
    offers = [
        Offer("--extra", name, f"--extra {name}", tuple(_for_extra(project, name)))
        for name in extras
    ]
    offers += [
        Offer("--group", name, f"--group {name}", listed) for name, listed in _groups(project)
    ]
    for name in project.files:
        if (found := _FILE.fullmatch(name)) and (purpose := found[1] or found[2]):
            offers.append(
                Offer("-r", purpose, f"-r {project.folder / name}", _in_file(project, name))
            )
    return offers


def _named(offers: Sequence[Offer], option: str, word: InputText) -> Offer:
    named = {offer.name: offer for offer in offers if offer.option == option}
    name = canonicalize_name(word.text)
    if name not in named:
        hint = spelling_hint(name, named) if named else ""
        raise InputError(
            f"the project has no {option.lstrip('-')} '{word.text}'", where=word.where, hint=hint
        )
    return named[name]


def _with_own_extras(project: Project, wanted: list[Requirement]) -> list[Requirement]:
    """An extra or a group may ask for other extras of the project itself."""
    name = canonicalize_name(project.metadata.get("name", ""))
    followed: set[str] = set()
    while (
        asked := {
            canonicalize_name(extra) for one in wanted if one.name == name for extra in one.extras
        }
        - followed
    ):
        wanted = wanted + [one for extra in sorted(asked) for one in _for_extra(project, extra)]
        followed |= asked
    return [one for one in wanted if one.name != name]


def _for_extra(project: Project, extra: str) -> Iterator[Requirement]:
    """With no extra, what the project always needs. The rest of a marker is left for each cell's Python to decide."""
    for requirement in _parsed(project.metadata.get("requires_dist", []), "the project"):
        marker = str(requirement.marker or "")
        if extra in ([str(canonicalize_name(name)) for name in _EXTRA.findall(marker)] or [""]):
            marker = _EXTRA.sub(
                lambda found: _ALWAYS if canonicalize_name(found[1]) == extra else _NEVER, marker
            )
            requirement.marker = Marker(marker) if marker not in ("", _ALWAYS) else None
            yield requirement


def _groups(project: Project) -> Iterator[tuple[str, tuple[Requirement, ...]]]:
    """Of Poetry's groups only the names of the packages are read, since it writes bounds in a way of its own."""
    for name in project.table("tool", "poetry", "group"):
        listed = project.table("tool", "poetry", "group", name, "dependencies")
        yield canonicalize_name(name), tuple(_parsed(listed, "pyproject.toml"))
    groups = project.table("dependency-groups")
    for name in groups:
        try:
            lines = resolve_dependency_groups(groups, name)
        except (ExceptionGroup, ValueError, TypeError) as error:
            cause = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
            raise InputError(
                f"the group '{name}' is not valid: {cause}", where="pyproject.toml"
            ) from error
        yield canonicalize_name(name), tuple(_parsed(lines, "pyproject.toml"))


def _in_file(project: Project, name: str) -> tuple[Requirement, ...]:
    """Nobody has asked for this file, so one that cannot be read offers nothing, and its pins are no bounds."""
    try:
        listed = _parsed(read_requirements(project.folder / name)[0].requirements, name)
    except InputError:
        return ()
    for requirement in listed:
        if any(one.operator == "==" for one in requirement.specifier):
            requirement.specifier = SpecifierSet()
    return tuple(listed)


def _parsed(lines: Iterable[str], where: str) -> list[Requirement]:
    requirements = []
    for line in lines:
        try:
            requirements.append(Requirement(line))
        except InvalidRequirement as error:
            raise InputError(f"'{line[:80]}' is not a requirement", where=where) from error
        requirements[-1].name = canonicalize_name(requirements[-1].name)
    return requirements
