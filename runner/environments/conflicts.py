"""Explains in one sentence why the user's packages cannot be had on a release.

uv's own explanation can run to pages. So the culprit is found by asking smaller questions: which
requirement cannot join the others, and whether it fails alone, with TensorFlow, or with the rest.
"""

import re
from collections.abc import Sequence

from msgspec.structs import replace
from packaging.requirements import Requirement

from runner.domain.environment import Recipe
from runner.domain.errors import UnsupportedError
from runner.environments.resolver import NoSolutionError, Resolver
from runner.environments.tensorflow_bounds import bound_on_tensorflow_in
from runner.environments.uv_request import Request, name_of


class ConflictError(UnsupportedError):
    """The packages that were asked for cannot be had on this release."""


def why_unmet(
    resolver: Resolver, base: Request, asked: Sequence[str], recipe: Recipe, error: NoSolutionError
) -> str:
    """Says which requirement of `asked` cannot join `base`, and why.

    `error` is the refusal of all of them together.
    """
    resolver.check_index()
    base = replace(base, cutoff=None)
    kept = resolver.most_of(base, asked)
    refused = [line for line in asked if line not in kept]
    if not refused:
        return error.message
    line = refused[0]
    alone = Request(wanted=(line,), cutoff=None, with_dependencies=False)
    if refusal := resolver.refusal(alone):
        return _why_unavailable(resolver, line, recipe, refusal)
    if refusal := resolver.refusal(base.wanting(line)):
        return _why_not_with_the_release(resolver, line, base, recipe, refusal)
    rivals = [other.partition(" @")[0] for other in kept if name_of(other) in error.names]
    others = ", ".join(rivals) or "the other requirements"
    return f"{_shown(line)} does not go with {others} on TensorFlow {recipe.tensorflow}"


def why_left_out(resolver: Resolver, request: Request, package: str, recipe: Recipe) -> str:
    """Says why no version of a package could join a lock."""
    reason = f"no version of {package} goes with TensorFlow {recipe.tensorflow}"
    refusal = resolver.refusal(request.wanting(package))
    bound = bound_on_tensorflow_in(refusal.output) if refusal else ""
    return f"{reason}: {bound}" if bound else f"{reason} and the other requirements"


def _why_unavailable(
    resolver: Resolver, line: str, recipe: Recipe, refusal: NoSolutionError
) -> str:
    """Explains a requirement that cannot be met even alone."""
    name = name_of(line)
    if "not found in the package registry" in refusal.output:
        return f"the package index has no package named {name}"
    if "no usable wheels" in refusal.output:
        reason = f"{_shown(line)} has no wheel for Python {recipe.python} on {recipe.platform}"
        return f"{reason}, and {resolver.unbuilt[name]}" if name in resolver.unbuilt else reason
    return (
        f"the package index has no {_shown(line)} for Python {recipe.python}, "
        f"on which TensorFlow {recipe.tensorflow} runs"
    )


def _why_not_with_the_release(
    resolver: Resolver, line: str, base: Request, recipe: Recipe, refusal: NoSolutionError
) -> str:
    """Explains a requirement that can be met alone, but not together with `base`."""
    conflict = f"{_shown(line)} does not go with TensorFlow {recipe.tensorflow}"
    if bound := bound_on_tensorflow_in(refusal.output):
        return f"{conflict}: {bound}"
    # The other way round, as in "tensorflow-cpu==2.18.0 depends on keras>=3.5.0".
    tensorflows_bound = re.search(
        rf"{name_of(recipe.distribution)}\S* depends on ({name_of(line)}[<>=!~][^ ]*[\w*])",
        refusal.output,
    )
    if tensorflows_bound:
        return f"{conflict}, which needs {tensorflows_bound[1]}"
    for package, why in resolver.unbuilt.items():
        if package in refusal.names:
            return f"{_shown(line)} needs a package that has no wheel, and {why}"
    if involved := sorted(refusal.names.intersection(base.present)):
        versions = ", ".join(f"{name} {base.present[name]}" for name in involved)
        return f"{conflict}, which has {versions}"
    return f"{conflict} and the packages that it needs"


def _shown(line: str) -> str:
    """Returns a requirement without its marker, and without the path of a local wheel."""
    return f"your {name_of(line)}" if Requirement(line).url else line.partition(";")[0].strip()
