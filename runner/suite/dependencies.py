"""What a project and its tests need in each environment."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct
from packaging.markers import Marker
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from runner.model.environment import usual_name
from runner.model.errors import InputError, spelling_hint
from runner.suite.project import Project

_EXTRA = re.compile(r'extra == "([^"]+)"')
_ALWAYS, _NEVER = 'python_version >= "3"', 'python_version < "3"'


class Dependencies(Struct, frozen=True):
    packages: tuple[str, ...]
    """With pytest, and without TensorFlow, which the cell decides."""
    tensorflow: tuple[str, ...]
    """The project's bounds on it."""
    python: str


def dependencies_of(
    project: Project, extras: Sequence[str], groups: Sequence[str], more: Sequence[str]
) -> Dependencies:
    name = canonicalize_name(project.metadata.get("name", ""))
    offered = [canonicalize_name(extra) for extra in project.metadata.get("provides_extra", [])]
    chosen = {canonicalize_name(extra) for extra in extras}
    for extra in sorted(chosen.difference(offered)):
        raise InputError(
            f"the project has no extra '{extra}'",
            where="--extra",
            hint=(offered and spelling_hint(extra, offered)) or "",
        )
    declared = [_parsed(line, "the project") for line in project.metadata.get("requires_dist", [])]
    added = [_parsed(line, "--with") for line in more]
    added += [_parsed(line, "--group") for group in groups for line in _group(_groups(project), group, ())]
    while True:  # An extra or a group may ask for other extras of the project itself.
        wanted = [*_for_extras(declared, chosen), *added]
        asked = {canonicalize_name(extra) for one in wanted if one.name == name for extra in one.extras}
        if asked <= chosen:
            break
        chosen |= asked
    ours = [one for one in wanted if usual_name(one.name) == "tensorflow"]
    packages = {str(one) for one in wanted if one not in ours and one.name != name}
    bounds = {
        f"tensorflow{one.specifier}" for one in ours if one.specifier and (not one.marker or one.marker.evaluate())
    }
    return Dependencies(
        tuple(sorted(packages | {"pytest"})), tuple(sorted(bounds)), project.metadata.get("requires_python", "")
    )


def _parsed(line: str, where: str) -> Requirement:
    try:
        requirement = Requirement(line)
    except InvalidRequirement as error:
        raise InputError(f"'{line[:80]}' is not a requirement", where=where) from error
    requirement.name = canonicalize_name(requirement.name)
    return requirement


def _for_extras(declared: Sequence[Requirement], chosen: set[Any]) -> Iterator[Requirement]:
    """The rest of a marker is left for the resolver, which knows each cell's Python."""
    for requirement in declared:
        marker = str(requirement.marker or "")
        extras = set(map(canonicalize_name, _EXTRA.findall(marker)))
        if extras and not extras & chosen:
            continue
        if requirement.url:
            raise InputError(
                f"needs {requirement.name} from a URL, and only packages from the index are installed",
                where="the project",
            )
        marker = _EXTRA.sub(lambda found: _ALWAYS if canonicalize_name(found[1]) in chosen else _NEVER, marker)
        kept = Requirement(str(requirement))
        kept.marker = Marker(marker) if marker not in ("", _ALWAYS) else None
        yield kept


def _groups(project: Project) -> dict[str, Any]:
    try:
        settings = tomllib.loads(project.files.get("pyproject.toml", b"").decode("utf-8-sig", "replace"))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"is not valid TOML: {error}", where="pyproject.toml") from error
    return {canonicalize_name(name): group for name, group in settings.get("dependency-groups", {}).items()}


def _group(groups: dict[str, Any], name: str, including: tuple[str, ...]) -> Iterator[str]:
    name = canonicalize_name(name)
    if name not in groups:
        raise InputError(
            f"the project has no group '{name}'", where="--group", hint=(groups and spelling_hint(name, groups)) or ""
        )
    for item in groups[name] if name not in including else ():
        if isinstance(item, dict):
            yield from _group(groups, str(item.get("include-group")), (*including, name))
        else:
            yield str(item)
