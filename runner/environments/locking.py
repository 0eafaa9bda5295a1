"""Resolves a recipe, once, into a lock."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from runner.environments import conda, prefixes, wheels
from runner.environments.own_packages import resolve_own
from runner.environments.provisioner import Provisioner
from runner.environments.resolver import EVERY_PACKAGE, NoSolutionError, Request, Resolver, name_of, versions_in
from runner.model.environment import Lock, Recipe, Wheel, other_names, usual_name
from runner.model.errors import MachineError, UnsupportedError
from runner.system import leases
from runner.system.cache import Cache, recall, remember
from runner.system.files import digest
from runner.system.host import host_platform

_OLDEST_PYTHON_EVERYWHERE = "3.8"
_NOTED_FROM_CONDA = ("python", "cudatoolkit", "cudnn")


def known_lock(cache: Cache, recipe: Recipe) -> Lock | None:
    """None for a custom build, whose wheel must be looked at first."""
    return recall(_path(cache, recipe, None), Lock)


def known_derived_lock(cache: Cache, base: Lock, extras: Sequence[str]) -> Lock | None:
    return recall(_derived_path(cache, base, extras), Lock)


def lock_for(provisioner: Provisioner, recipe: Recipe) -> Lock:
    with wheels.fetched(provisioner, recipe.build) as wheel:
        path = _path(provisioner.cache, recipe, wheel)
        with leases.lock(provisioner.cache.lease(path.name), provisioner.cancellation):
            lock = recall(path, Lock)
            if lock is None:
                lock = _resolve(provisioner, recipe, wheel)
                remember(path, lock)
    return lock


def derived_lock(provisioner: Provisioner, recipe: Recipe, base: Lock, extras: Sequence[str]) -> Lock:
    """Adds a case's own packages: of the same day or the nearest after it, within the base lock, from wheels only."""
    installed = {name: version for name, version in base.packages.items() if name != "python"}
    usual = {usual_name(name): version for name, version in installed.items()}
    request = Request(
        wanted=tuple(extras),
        python=recipe.python,
        cutoff=recipe.cutoff,
        present=installed | usual | {"tensorflow": recipe.version},
        wheels_only=(EVERY_PACKAGE,),
    )
    with _resolver(provisioner, recipe, f"{', '.join(extras)} cannot be added") as resolver:
        text = resolver.nearest(request)
    packages = base.packages | versions_in(text)
    lock = msgspec.structs.replace(base, hash=digest(base.hash, text), extras=text, packages=packages)
    remember(_derived_path(provisioner.cache, base, extras), lock)
    return lock


def _derived_path(cache: Cache, base: Lock, extras: Sequence[str]) -> Path:
    return cache.locks / f"{base.label}-{digest(base.hash, sorted(extras))}.json"


def _path(cache: Cache, recipe: Recipe, wheel: Wheel | None) -> Path:
    return (
        cache.locks
        / f"{recipe.name}-{digest(msgspec.structs.replace(recipe, download_bytes=0, installed_bytes=0), wheel)}.json"
    )


def _resolve(provisioner: Provisioner, recipe: Recipe, wheel: Wheel | None) -> Lock:
    python = conda.solve(provisioner, (f"python={recipe.python}",), recipe.platform, recipe.conda_cutoff)
    toolkit = conda.solve(provisioner, recipe.toolkit, recipe.platform, recipe.conda_cutoff)
    request = _request(provisioner.cache, recipe, wheel)
    moved: dict[str, str] = {}
    is_own = bool(recipe.own or recipe.project or recipe.is_own_release)
    with _resolver(provisioner, recipe, f"the {'requirements' if is_own else 'pins'} cannot be met") as resolver:
        if is_own:
            text, moved = resolve_own(resolver, request, recipe)
        else:
            text = _pinned(resolver, request, recipe) if recipe.pinned else _plain(resolver, request)
    packages = {package.name: package.version for package in python + toolkit if package.name in _NOTED_FROM_CONDA}
    packages |= versions_in(text) | ({name_of(recipe.distribution): wheel.version} if wheel else {})
    return Lock(
        name=recipe.name,
        hash=digest(python, toolkit, text, wheel),
        python=python,
        toolkit=toolkit,
        requirements=text,
        wheel=wheel,
        packages=packages,
        moved=moved,
    )


def _request(cache: Cache, recipe: Recipe, wheel: Wheel | None) -> Request:
    project = name_of(recipe.distribution)
    source = f" @ {wheels.wheel_path(cache, wheel).as_uri()}" if wheel else f"=={recipe.version}"
    tensorflow = recipe.distribution + source
    undated = (project, *map(name_of, recipe.companions + recipe.overrides))
    # Two builds of one package would share a folder: tf-keras asks for `tensorflow`, and 2.5 for `keras-nightly`.
    rivals = {name for name in ("tensorflow", "tf-nightly") if name != project}
    rivals.update(other for name in undated[1:] for other in other_names(name))
    return Request(
        wanted=(tensorflow, *recipe.companions, *recipe.requirements),
        python=recipe.python,
        cutoff=recipe.cutoff,
        undated=undated,
        constraints=recipe.constraints,
        overrides=(tensorflow, *recipe.overrides),
        excludes=tuple(sorted(rivals.difference(undated))),
        unlisted=(project,) if wheel else (),
    )


def _plain(resolver: Resolver, request: Request) -> str:
    try:
        return resolver.resolve(request)
    except NoSolutionError as error:
        hint = "A release resolves as it comes, so check your index settings."
        raise MachineError(f"resolving the packages failed: {error}", hint=hint) from error


def _pinned(resolver: Resolver, request: Request, recipe: Recipe) -> str:
    alone = Request(wanted=(), python=recipe.python, cutoff=None, with_dependencies=False)
    with_wheel = resolver.most_of(alone, recipe.companions)
    from_source = [
        name_of(pin) for pin in recipe.companions if pin not in with_wheel and resolver.builds_without_compiler(pin)
    ]
    return resolver.nearest(request, from_source)


@contextlib.contextmanager
def _resolver(provisioner: Provisioner, recipe: Recipe, refusal: str) -> Iterator[Resolver]:
    """Runs the environment's own Python, built for this machine: old source packages work with no other."""
    host = host_platform()
    try:
        packages = conda.solve(provisioner, (f"python={recipe.python}",), host, recipe.conda_cutoff)
        version = recipe.python
    except UnsupportedError:
        packages = conda.solve(provisioner, (f"python={_OLDEST_PYTHON_EVERYWHERE}",), host, recipe.conda_cutoff)
        version = _OLDEST_PYTHON_EVERYWHERE
    with prefixes.conda_prefix(provisioner, "python", packages, host) as folder:
        interpreter = folder / "bin" / f"python{'.'.join(version.split('.')[:2])}"
        resolver = Resolver(provisioner, recipe.platform, interpreter)
        try:
            yield resolver
        except NoSolutionError as error:
            resolver.check_index(recipe.python)
            raise UnsupportedError(f"{refusal}: {error}") from error
