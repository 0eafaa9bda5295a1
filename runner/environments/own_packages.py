"""Resolves an environment that holds the user's own requirements, or a project's dependencies."""

import contextlib

from msgspec.structs import replace
from packaging.requirements import Requirement

from runner.environments.resolver import NoSolutionError, Request, Resolver, name_of, versions_in
from runner.model.environment import Recipe, usual_name

_NEVER_FROZEN = frozenset(("pip", "setuptools", "wheel", "tensorflow"))


def resolve_own(resolver: Resolver, request: Request, recipe: Recipe) -> tuple[str, dict[str, str]]:
    """The requirements file, and those of the user's lines that gave way, by package."""
    exact = tuple(
        line for line in recipe.own if any(one.operator in ("==", "===") for one in Requirement(line).specifier)
    )
    pinned = tuple(map(name_of, (*exact, *recipe.usual)))
    request = replace(request, wanted=(*request.wanted, *recipe.project), undated=(*request.undated, *pinned))
    if recipe.is_own_release:
        return _as_written(resolver, replace(request, wanted=(*request.wanted, *recipe.own)), exact), {}
    # What must move is decided with no cut-off, since a package of a later day is not a conflict.
    undated = replace(request, cutoff=None)
    resolver.installable(undated)
    kept = resolver.most_of(undated, (*recipe.own, *recipe.usual))
    given_up = {name_of(line): line for line in recipe.own if line not in kept}
    loose = resolver.most_of(
        replace(undated, wanted=(*undated.wanted, *kept)), [name for name in given_up if usual_name(name) == name]
    )
    let_go = set(pinned) - set(map(name_of, kept)) - set(map(name_of, recipe.companions))
    dated = tuple(name for name in request.undated if name not in let_go)
    return resolver.nearest(replace(request, wanted=(*request.wanted, *kept, *loose), undated=dated)), given_up


def _as_written(resolver: Resolver, request: Request, exact: tuple[str, ...]) -> str:
    try:
        return resolver.nearest(request)
    except NoSolutionError:
        # pip installs packages that disagree, with a warning. A whole `pip freeze` of that is still what the user has.
        with contextlib.suppress(NoSolutionError):
            text = resolver.nearest(replace(request, overrides=(*request.overrides, *exact)))
            if {usual_name(name) for name in set(versions_in(text)) - set(map(name_of, exact))} <= _NEVER_FROZEN:
                return text
        raise
