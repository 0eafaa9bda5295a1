"""Finds out which of the user's requirements cannot be had on a release, and why.

uv's own explanation can run to pages. So each `Conflict` is found by asking smaller questions:
which requirements cannot join the others, and whether one fails alone, with TensorFlow, or with
the rest.
"""

import contextlib
from collections.abc import Mapping, Sequence

from msgspec.structs import replace
from packaging.requirements import Requirement
from packaging.version import Version

from runner.domain.conflict import Bound, Conflict, ConflictKind, Declared
from runner.domain.environment import Recipe, usual_name
from runner.domain.errors import UnsupportedError
from runner.environments.resolver import NoSolutionError, Resolver
from runner.environments.uv_request import Request, name_of, versions_in


class ConflictError(UnsupportedError):
    """The packages that were asked for cannot be had on this release."""

    def __init__(self, message: str, *, hint: str = "", conflicts: Sequence[Conflict] = ()) -> None:
        super().__init__(message, hint=hint)
        self.conflicts = tuple(conflicts)


def conflicts_among(
    resolver: Resolver, base: Request, asked: Sequence[str], recipe: Recipe
) -> list[Conflict]:
    """Explains each requirement of `asked` that cannot join `base` and the others."""
    resolver.check_index()
    base = replace(base, cutoff=None)
    kept = resolver.most_of(base, asked)
    refused = [line for line in asked if line not in kept]
    return [_placed(_conflict(resolver, line, base, kept, recipe), recipe) for line in refused]


def beyond_limits(
    resolver: Resolver,
    base: Request,
    asked: Sequence[str],
    locked: Mapping[str, str],
    recipe: Recipe,
) -> list[Conflict]:
    """Explains each of the release's limits that the `locked` versions of `asked` do not keep."""
    conflicts = []
    for limit in recipe.limits:
        version = locked.get(name_of(limit))
        if version and not Requirement(limit).specifier.contains(version, prereleases=True):
            conflicts.append(_beyond_limit(resolver, base, asked, locked, limit, recipe))
    return conflicts


def _beyond_limit(
    resolver: Resolver,
    base: Request,
    asked: Sequence[str],
    locked: Mapping[str, str],
    limit: str,
    recipe: Recipe,
) -> Conflict:
    """Finds who holds a package beyond its limit: a line, or the locked version of a package."""
    package = name_of(limit)
    constraints = (*base.constraints, limit)
    within = replace(base, cutoff=None, constraints=constraints, preferred=dict(locked))
    kept = resolver.most_of(within, asked)
    rivals = tuple(line for line in asked if line not in kept)
    pushed_back: list[str] = []
    with contextlib.suppress(NoSolutionError):
        others = versions_in(resolver.installable(within.wanting(*kept)))
        pushed_back = [pin for name, pin in setbacks(locked, others).items() if name != package]

    reason = f"TensorFlow {recipe.tensorflow} needs {limit}, and this has {locked[package]}"
    bounds: list[Bound] = []
    for line in (*rivals, *pushed_back):
        refusal = resolver.refusal(within.wanting(*kept, line))
        on_it = [one for one in (refusal.bounds if refusal else ()) if one.package == package]
        holding = [one for one in on_it if one.owner != name_of(recipe.distribution)]
        bounds += holding
        if line in rivals:
            reason += f". You require {_shown(line)}{_in_brackets(line, recipe)}"
            reason += "".join(f", and {bound}" for bound in holding)
        else:
            reason += "".join(f". The package {bound}" for bound in holding)
    return Conflict(
        requirement=limit,
        kind=ConflictKind.LIMIT,
        reason=reason,
        rivals=rivals,
        bounds=tuple(bounds),
        places=_places_of(rivals, recipe),
    )


def setbacks(before: Mapping[str, str], after: Mapping[str, str]) -> dict[str, str]:
    """Returns the earlier pin of each package that has gone back to an older version."""
    return {
        name: f"{name}=={version}"
        for name, version in before.items()
        if Version(after.get(name, version)) < Version(version)
    }


def why_left_out(resolver: Resolver, request: Request, package: str, recipe: Recipe) -> str:
    """Says why no version of a package could join a lock."""
    reason = f"no version of {package} goes with TensorFlow {recipe.tensorflow}"
    refusal = resolver.refusal(request.wanting(package))
    bound = _bound_on_tensorflow(refusal) if refusal else None
    return f"{reason}: {bound}" if bound else f"{reason} and the other requirements"


def _placed(conflict: Conflict, recipe: Recipe) -> Conflict:
    """Adds where the requirement and its rivals are declared."""
    places = _places_of((conflict.requirement, *conflict.rivals), recipe)
    if not places:
        return conflict
    where = "; ".join(f"{name_of(place.requirement)}: {place}" for place in places)
    return replace(conflict, places=places, reason=f"{conflict.reason} ({where})")


def _places_of(lines: Sequence[str], recipe: Recipe) -> tuple[Declared, ...]:
    return tuple(place for line in lines for place in recipe.places if place.requirement == line)


def _in_brackets(line: str, recipe: Recipe) -> str:
    """Returns who has asked for a line, as an addition to a sentence."""
    if line in recipe.added:
        return " (--with)"
    return "".join(f" ({place})" for place in _places_of([line], recipe)[:1])


def _conflict(
    resolver: Resolver, line: str, base: Request, kept: Sequence[str], recipe: Recipe
) -> Conflict:
    """Explains why one line cannot join `base` and the lines in `kept`."""
    release = f"TensorFlow {recipe.tensorflow}"
    if usual_name(name_of(line)) == "tensorflow":
        reason = f"{_shown(line)} does not go with {release}"
        return Conflict(requirement=line, kind=ConflictKind.RELEASE, reason=reason)
    alone = Request(wanted=(line,), cutoff=None, with_dependencies=False)
    if refusal := resolver.refusal(alone):
        kind, reason = _why_unavailable(resolver, line, recipe, refusal)
        return Conflict(requirement=line, kind=kind, reason=reason)
    if refusal := resolver.refusal(base.wanting(line)):
        kind, reason = _why_not_with_the_release(resolver, line, base, recipe, refusal)
        return Conflict(requirement=line, kind=kind, reason=reason, bounds=refusal.bounds)

    refusal = resolver.refusal(base.wanting(*kept, line))
    rivals = tuple(other for other in kept if refusal and name_of(other) in refusal.names)
    others = ", ".join(other.partition(" @")[0] for other in rivals) or "the other requirements"
    return Conflict(
        requirement=line,
        kind=ConflictKind.RIVALS,
        reason=f"{_shown(line)} does not go with {others} on {release}",
        rivals=rivals,
        bounds=refusal.bounds if refusal else (),
    )


def _why_unavailable(
    resolver: Resolver, line: str, recipe: Recipe, refusal: NoSolutionError
) -> tuple[ConflictKind, str]:
    """Explains a requirement that cannot be met even alone."""
    name = name_of(line)
    if "not found in the package registry" in refusal.output:
        return ConflictKind.UNKNOWN_PACKAGE, f"the package index has no package named {name}"
    if "no usable wheels" in refusal.output:
        reason = f"{_shown(line)} has no wheel for Python {recipe.python} on {recipe.platform}"
        if name in resolver.unbuilt:
            reason += f", and {resolver.unbuilt[name]}"
        return ConflictKind.NO_WHEEL, reason
    return ConflictKind.NO_SUCH_VERSION, (
        f"the package index has no {_shown(line)} for Python {recipe.python}, "
        f"on which TensorFlow {recipe.tensorflow} runs"
    )


def _why_not_with_the_release(
    resolver: Resolver, line: str, base: Request, recipe: Recipe, refusal: NoSolutionError
) -> tuple[ConflictKind, str]:
    """Explains a requirement that can be met alone, but not together with `base`."""
    conflict = f"{_shown(line)} does not go with TensorFlow {recipe.tensorflow}"
    if bound := _bound_on_tensorflow(refusal):
        return ConflictKind.RELEASE, f"{conflict}: {bound}"
    # The other way round, as in "tensorflow-cpu==2.18.0 depends on keras>=3.5.0".
    for bound in refusal.bounds:
        is_tensorflows = bound.owner == name_of(recipe.distribution)
        if is_tensorflows and bound.package == name_of(line) and bound.specifier:
            return ConflictKind.RELEASE, f"{conflict}, which needs {bound.package}{bound.specifier}"
    for package, why in resolver.unbuilt.items():
        if package in refusal.names:
            reason = f"{_shown(line)} needs a package that has no wheel, and {why}"
            return ConflictKind.NO_WHEEL, reason
    if involved := sorted(refusal.names.intersection(base.present)):
        versions = ", ".join(f"{name} {base.present[name]}" for name in involved)
        return ConflictKind.RELEASE, f"{conflict}, which has {versions}"
    return ConflictKind.RELEASE, f"{conflict} and the packages that it needs"


def _bound_on_tensorflow(refusal: NoSolutionError) -> Bound | None:
    """Returns the last bound on TensorFlow that uv names: that of its owner's newest version."""
    for bound in reversed(refusal.bounds):
        if usual_name(bound.package) == "tensorflow" and bound.specifier:
            return bound
    return None


def _shown(line: str) -> str:
    """Returns a requirement without its marker, and without the path of a local wheel."""
    return f"your {name_of(line)}" if Requirement(line).url else line.partition(";")[0].strip()
