"""Resolves a recipe, once, into a lock."""

import contextlib
import re
import zipfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import parse_wheel_filename

from runner.catalog.index import has_expired
from runner.domain.environment import LocalPackage, Lock, Recipe, Wheel, other_names, usual_name
from runner.domain.errors import MachineError, UnsupportedError
from runner.environments import conda, wheels
from runner.environments.provisioner import Provisioner
from runner.environments.resolver import NoSolutionError, Request, Resolver, name_of, versions_in
from runner.environments.sources import Builder, Sources, metadata_of, without_builds
from runner.environments.tensorflow_bounds import (
    TENSORFLOW_NAMES,
    bound_on_tensorflow_in,
    tensorflow_stand_ins,
    with_bounds_on_tensorflow,
    without_bounds_on_tensorflow,
)
from runner.system import leases
from runner.system.cache import Cache, recall, remember
from runner.system.files import digest

_NOTED_FROM_CONDA = ("python", "cudatoolkit", "cudnn")
_NEVER_FROZEN = frozenset(("pip", "setuptools", "wheel", "tensorflow"))
_REVISION = 2
"""Raise it when locks with the user's packages must be resolved again, because the rules changed."""
_NOT_FOR_A_CPU = ("triton",)
"""PyTorch asks for it and uses it only on a GPU. Its LLVM crashes a process that has loaded TensorFlow's."""


class ConflictError(UnsupportedError):
    """The packages that were asked for cannot be had on this release."""


def known_lock(cache: Cache, recipe: Recipe) -> Lock | None:
    """None for a custom build, whose wheel must be looked at first."""
    return _current_lock(_path(cache, recipe, None))


def known_derived_lock(cache: Cache, base: Lock, extras: Sequence[str]) -> Lock | None:
    return recall(_derived_path(cache, base, extras), Lock)


def lock_for(provisioner: Provisioner, builder: Builder, recipe: Recipe) -> Lock:
    with wheels.fetched(provisioner, recipe.build) as wheel:
        path = _path(provisioner.cache, recipe, wheel)
        with leases.lock(provisioner.cache.lease(path.name), provisioner.cancellation):
            if current := _current_lock(path):
                return current
            try:
                lock = _resolve(provisioner, builder, recipe, wheel)
                lock = _on_its_release(provisioner, builder, recipe, lock)
            except MachineError:
                if outdated := recall(path, Lock):  # Without a network, it is the best there is.
                    return outdated
                raise
            remember(path, lock)
            path.touch()
    return lock


def _current_lock(path: Path) -> Lock | None:
    """Returns a kept lock. One that had to leave a package out expires: a version may yet come."""
    lock = recall(path, Lock)
    return None if lock and lock.left_out and has_expired(path) else lock


def derived_lock(
    provisioner: Provisioner, builder: Builder, recipe: Recipe, base: Lock, extras: Sequence[str]
) -> Lock:
    """Adds a case's own packages: of the same day or the nearest after it, and within the base lock."""
    installed = {name: version for name, version in base.packages.items() if name != "python"}
    usual = {usual_name(name): version for name, version in installed.items()}
    present = installed | usual
    request = Request(
        wanted=tuple(extras),
        cutoff=recipe.cutoff,
        present={
            name: version for name, version in present.items() if name not in TENSORFLOW_NAMES
        },
        stand_ins=tensorflow_stand_ins(recipe),
        excludes=_NOT_FOR_A_CPU,
    )
    with _resolver(provisioner, builder, recipe, base.packages["python"]) as (resolver, _):
        try:
            text = resolver.nearest(request)
        except NoSolutionError as error:
            why = _conflict(resolver, replace(request, wanted=()), extras, recipe, error)
            raise ConflictError(f"{', '.join(extras)} cannot be added: {why}") from error
        sizes = base.sizes | resolver.sizes(text)
    lock = replace(
        base, hash=digest(base.hash, text), extras=text, packages=base.packages | versions_in(text)
    )
    lock = replace(lock, sizes=sizes, release=base.release or base)
    remember(_derived_path(provisioner.cache, base, extras), lock)
    return lock


def relock_without(
    provisioner: Provisioner, builder: Builder, recipe: Recipe, old: Lock, names: Sequence[str]
) -> bool:
    """Makes the user's requirements for these packages give way, from now on. Returns whether any version moved."""
    moved = old.moved | {name_of(line): line for line in recipe.own if name_of(line) in names}
    loosened = replace(
        recipe, own=tuple(name_of(line) if name_of(line) in moved else line for line in recipe.own)
    )
    lock = lock_for(provisioner, builder, loosened)
    if all(lock.packages.get(name) == old.packages[name] for name in names):
        return False
    remember(_path(provisioner.cache, recipe, lock.wheel), replace(lock, moved=lock.moved | moved))
    return True


def _derived_path(cache: Cache, base: Lock, extras: Sequence[str]) -> Path:
    return cache.locks / f"{base.label}-{digest(base, sorted(extras), _REVISION)}.json"


def _path(cache: Cache, recipe: Recipe, wheel: Wheel | None) -> Path:
    decisive = replace(recipe, release=None, download_bytes=0, installed_bytes=0)
    revision = () if recipe.is_plain else (_REVISION,)
    key = digest(decisive, bool(recipe.release), wheel, *revision)
    return cache.locks / f"{recipe.name}-{key}.json"


@contextlib.contextmanager
def _resolver(
    provisioner: Provisioner, builder: Builder, recipe: Recipe, python: str
) -> Iterator[tuple[Resolver, Sources]]:
    with Sources(provisioner, builder, python) as sources, without_builds(provisioner) as options:
        yield Resolver(provisioner, sources, recipe.platform, python, options), sources


def _on_its_release(provisioner: Provisioner, builder: Builder, recipe: Recipe, lock: Lock) -> Lock:
    """Makes the lock a layer. It stands alone where the release resolves on this Python only with the user's pins."""
    if recipe.release:
        with contextlib.suppress(ConflictError):
            release = lock_for(provisioner, builder, recipe.release)
            return lock if release.hash == lock.hash else replace(lock, release=release)
    return lock


def _resolve(
    provisioner: Provisioner, builder: Builder, recipe: Recipe, wheel: Wheel | None
) -> Lock:
    python = conda.solve(
        provisioner, (f"python={recipe.python}",), recipe.platform, recipe.conda_cutoff
    )
    toolkit = conda.solve(provisioner, recipe.toolkit, recipe.platform, recipe.conda_cutoff)
    packages = {
        package.name: package.version
        for package in python + toolkit
        if package.name in _NOTED_FROM_CONDA
    }
    with _resolver(provisioner, builder, recipe, packages["python"]) as (resolver, sources):
        built = {package: sources.from_local(package) for package in recipe.local}
        local = {
            str(parse_wheel_filename(path.name)[0]): package for package, path in built.items()
        }
        if len(local) < len(built):
            raise ConflictError(
                "the requirements cannot be met: they name two copies of one package"
            )
        if "tensorflow" in map(usual_name, local):
            hint = "Name its wheel under `builds` in matrix.yaml."
            raise ConflictError(
                "the requirements cannot be met: --with cannot replace TensorFlow", hint=hint
            )
        files = {name: built[package] for name, package in local.items()}
        _refuse_needs_by_address(recipe, local, files)
        if wheel and recipe.build:
            files[recipe.build.package] = path = wheels.wheel_path(provisioner.cache, wheel)
            if _holds_tensorflow(path):
                recipe = replace(
                    recipe,
                    distribution=re.sub(r"^[^[]+", recipe.build.package, recipe.distribution),
                )
        recipe = _giving_way_to(recipe, files.keys() - {name_of(recipe.distribution)})
        request = with_bounds_on_tensorflow(_request(recipe, files), recipe, files)
        text, moved = _requirements(resolver, request, recipe)
        left_out = _left_out(resolver, request, recipe, moved, text)
        sizes = resolver.sizes(text)
    packages |= versions_in(text) | {
        name: str(parse_wheel_filename(path.name)[1]) for name, path in files.items()
    }
    for name in sorted(set(recipe.unfetched).intersection(packages).difference(files)):
        message = f"the requirements cannot be met: they take {name} from a source of their own, and not from the index"
        raise ConflictError(message, hint="Name its checkout or wheel with --with.")
    return Lock(
        name=recipe.name,
        hash=digest(
            python, toolkit, text, wheel, *sorted(package.digest for package in recipe.local)
        ),
        python=python,
        toolkit=toolkit,
        requirements=text,
        wheel=wheel,
        packages=packages,
        moved=moved,
        left_out=left_out,
        sizes=sizes,
        local=local,
    )


def _refuse_needs_by_address(
    recipe: Recipe, local: Mapping[str, LocalPackage], files: Mapping[str, Path]
) -> None:
    """Raises ConflictError if a wheel of the user's would make uv fetch from a path or address."""
    supplied = {*files, *map(name_of, recipe.project)}
    for name, path in files.items():
        for line in metadata_of(path).get_all("Requires-Dist", []):
            try:
                need = Requirement(line)
            except InvalidRequirement:
                continue  # uv reports it.
            is_optional = "extra" in str(need.marker or "")
            if need.url and not is_optional and name_of(line) not in supplied:
                raise ConflictError(
                    f"the requirements cannot be met: {local[name].shown} takes {need.name} from "
                    "a path or an address, which is not fetched",
                    hint="Name its checkout or wheel with --with.",
                )


def _left_out(
    resolver: Resolver, request: Request, recipe: Recipe, moved: Mapping[str, str], text: str
) -> dict[str, str]:
    """Says, for each of the user's requirements that the lock lacks altogether, why it does."""
    locked = set(map(usual_name, versions_in(text)))
    reasons = {}
    for name in moved:
        if usual_name(name) in locked:
            continue
        reason = f"no version of {name} goes with TensorFlow {recipe.tensorflow}"
        refusal = resolver.refusal(replace(request, wanted=(*request.wanted, name), cutoff=None))
        bound = bound_on_tensorflow_in(refusal.output) if refusal else ""
        reasons[name] = f"{reason}: {bound}" if bound else f"{reason} and the other requirements"
    return reasons


def _holds_tensorflow(wheel: Path) -> bool:
    """A custom build may have any name. A damaged one is left for uv to report."""
    if not zipfile.is_zipfile(wheel):
        return True
    with zipfile.ZipFile(wheel) as archive:
        has_modules = any(
            re.match(r"([^/]+/p\w+lib/)?tensorflow(_core)?/", name) for name in archive.namelist()
        )
    return has_modules or usual_name(parse_wheel_filename(wheel.name)[0]) == "tensorflow"


def _giving_way_to(recipe: Recipe, local: Collection[str]) -> Recipe:
    """The recipe with nothing said of the packages that the user's wheels and checkouts replace."""
    for name in set(recipe.pins).intersection(local):
        raise ConflictError(
            f"the pins cannot be met: {name} is pinned, and also replaced by a wheel or a checkout"
        )
    fields = ("companions", "requirements", "constraints", "overrides", "own", "usual")
    others = {
        field: tuple(line for line in getattr(recipe, field) if name_of(line) not in local)
        for field in fields
    }
    return replace(recipe, **others)


def _request(recipe: Recipe, files: Mapping[str, Path]) -> Request:
    """`files` are the wheels that take the place of the index's, whatever bounds other packages set."""
    project = name_of(recipe.distribution)
    source = f" @ {files[project].as_uri()}" if project in files else f"=={recipe.version}"
    fixed = (
        recipe.distribution + source,
        *(f"{n} @ {path.as_uri()}" for n, path in files.items() if n != project),
    )
    undated = (project, *map(name_of, (*fixed[1:], *recipe.companions, *recipe.overrides)))
    # Two builds of one package would share a folder: tf-keras asks for `tensorflow`, and 2.5 for `keras-nightly`.
    rivals = {name for name in ("tensorflow", "tf-nightly") if name != project}
    rivals.update(other for name in undated[1:] for other in other_names(name))
    named = {name_of(line) for line in (*recipe.own, *recipe.project)}
    return Request(
        wanted=(*fixed, *recipe.companions, *recipe.requirements),
        cutoff=recipe.cutoff,
        undated=undated,
        constraints=recipe.constraints,
        overrides=(*fixed, *recipe.overrides),
        excludes=tuple(sorted(rivals.union(set(_NOT_FOR_A_CPU) - named).difference(undated))),
        unlisted=tuple(files),
    )


def _requirements(
    resolver: Resolver, request: Request, recipe: Recipe
) -> tuple[str, dict[str, str]]:
    """The requirements file, and those of the user's lines that gave way, by package."""
    is_own = recipe.has_own_packages
    try:
        if is_own:
            return _with_own_packages(resolver, request, recipe)
        return _pinned(resolver, request, recipe) if recipe.pins else resolver.resolve(request), {}
    except NoSolutionError as error:
        if not (is_own or recipe.pins):
            hint = "A release resolves as it comes, so check your index settings."
            raise MachineError(f"resolving the packages failed: {error}", hint=hint) from error
        asked = (
            *request.wanted[1:],
            *recipe.project,
            *(recipe.own if recipe.is_own_release else ()),
        )
        why = _conflict(resolver, replace(request, wanted=request.wanted[:1]), asked, recipe, error)
        raise ConflictError(
            f"the {'requirements' if is_own else 'pins'} cannot be met: {why}"
        ) from error


def _pinned(resolver: Resolver, request: Request, recipe: Recipe) -> str:
    alone = Request(wanted=(), cutoff=None, with_dependencies=False)
    with_wheel = resolver.most_of(alone, recipe.companions)
    from_source = [
        name_of(pin) for pin in recipe.companions if pin not in with_wheel and resolver.builds(pin)
    ]
    return resolver.nearest(request, from_source)


def _with_own_packages(
    resolver: Resolver, request: Request, recipe: Recipe
) -> tuple[str, dict[str, str]]:
    exact = tuple(
        line
        for line in recipe.own
        if any(one.operator in ("==", "===") for one in Requirement(line).specifier)
    )
    pinned = tuple(map(name_of, (*exact, *recipe.usual)))
    request = replace(
        request, wanted=(*request.wanted, *recipe.project), undated=(*request.undated, *pinned)
    )
    if recipe.is_own_release:
        request = replace(request, wanted=(*request.wanted, *recipe.own))
        with contextlib.suppress(NoSolutionError):
            request = _with_newest(resolver, request, recipe)
        return _as_written(resolver, request, exact), {}

    def keeping(kept: Sequence[str], loose: Sequence[str]) -> Request:
        let_go = set(pinned) - set(map(name_of, kept)) - set(map(name_of, recipe.companions))
        unasked = tuple(line for line in kept if recipe.is_project and line in recipe.usual)
        chosen = replace(
            request,
            wanted=(*request.wanted, *(line for line in kept if line not in unasked), *loose),
            constraints=(*request.constraints, *unasked),
            undated=tuple(name for name in request.undated if name not in let_go),
        )
        return _with_newest(resolver, chosen, recipe)

    with contextlib.suppress(NoSolutionError):  # Mostly nothing has to move.
        return resolver.installable(keeping((*recipe.own, *recipe.usual), ())), {}
    # What must move is decided with no cut-off, since a package of a later day is not a conflict.
    undated = replace(request, cutoff=None)
    resolver.installable(undated)
    kept = resolver.most_of(undated, (*recipe.own, *recipe.usual))
    given_up = {name_of(line): line for line in recipe.own if line not in kept}
    loose = resolver.most_of(
        replace(undated, wanted=(*undated.wanted, *kept)),
        [name for name in given_up if usual_name(name) == name],
    )
    return resolver.nearest(keeping(kept, loose)), given_up


def _with_newest(resolver: Resolver, request: Request, recipe: Recipe) -> Request:
    """Pins the packages that are to be as new as they can. What else they need moves only where it must."""
    if not recipe.newest:
        return request
    today = versions_in(resolver.installable(replace(request, cutoff=None)))
    pins = tuple(f"{name}=={today[name]}" for name in recipe.newest if name in today)
    if not pins:
        return request
    needed = versions_in(resolver.installable(replace(request, wanted=pins, cutoff=None)))
    others = tuple(line for line in request.wanted if name_of(line) not in recipe.newest)
    of_the_day = versions_in(resolver.nearest(replace(request, wanted=others)))
    return replace(
        request,
        wanted=(*request.wanted, *pins),
        undated=(*request.undated, *needed),
        preferred=of_the_day,
    )


def _as_written(resolver: Resolver, request: Request, exact: tuple[str, ...]) -> str:
    try:
        return resolver.nearest(request)
    except NoSolutionError:
        # pip installs packages that disagree, with a warning. A whole `pip freeze` of that is still what the user has.
        with contextlib.suppress(NoSolutionError):
            lenient = without_bounds_on_tensorflow(request)
            text = resolver.nearest(replace(lenient, overrides=(*lenient.overrides, *exact)))
            if {
                usual_name(name) for name in set(versions_in(text)) - set(map(name_of, exact))
            } <= _NEVER_FROZEN:
                return text
        raise


def _conflict(
    resolver: Resolver, base: Request, asked: Sequence[str], recipe: Recipe, error: NoSolutionError
) -> str:
    """Says which of the requirements that were asked for cannot join `base`, and why."""
    resolver.check_index()
    base = replace(base, cutoff=None)
    kept = resolver.most_of(base, asked)
    line = next((line for line in asked if line not in kept), None)
    if line is None:
        return error.message
    name, release = name_of(line), f"TensorFlow {recipe.tensorflow}"
    shown = f"your {name}" if Requirement(line).url else line.partition(";")[0].strip()
    alone = Request(wanted=(line,), cutoff=None, with_dependencies=False)
    if refusal := resolver.refusal(alone):
        if "not found in the package registry" in refusal.output:
            return f"the package index has no package named {name}"
        if "no usable wheels" in refusal.output:
            unbuilt = f", and {resolver.unbuilt[name]}" if name in resolver.unbuilt else ""
            return f"{shown} has no wheel for Python {recipe.python} on {recipe.platform}{unbuilt}"
        return (
            f"the package index has no {shown} for Python {recipe.python}, on which {release} runs"
        )
    if refusal := resolver.refusal(replace(base, wanted=(*base.wanted, line))):
        if bound := bound_on_tensorflow_in(refusal.output):
            return f"{shown} does not go with {release}: {bound}"
        needs = re.search(
            rf"{name_of(recipe.distribution)}\S* depends on ({name}[<>=!~][^ ]*[\w*])",
            refusal.output,
        )
        if needs:
            return f"{shown} does not go with {release}, which needs {needs[1]}"
        if lacking := [
            why for package, why in resolver.unbuilt.items() if package in refusal.names
        ]:
            return f"{shown} needs a package that has no wheel, and {lacking[0]}"
        through = [
            f"{other} {base.present[other]}"
            for other in sorted(refusal.names.intersection(base.present))
        ]
        detail = (
            f", which has {', '.join(through)}" if through else " and the packages that it needs"
        )
        return f"{shown} does not go with {release}{detail}"
    others = [other.partition(" @")[0] for other in kept if name_of(other) in error.names]
    return f"{shown} does not go with {', '.join(others) or 'the other requirements'} on {release}"
