"""From a release, a target and a platform to all that its environment should hold."""

import re
from collections.abc import Collection, Iterable
from datetime import UTC, datetime, timedelta

import msgspec
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from runner.catalog.data import Minor, catalog
from runner.catalog.releases import Published, Releases
from runner.domain.axes import Cell, Mode, Platform, Target, minor_of, version_of
from runner.domain.environment import Build, Recipe
from runner.domain.errors import MachineError, UnsupportedError
from runner.domain.own_packages import OwnPackages

_DEPENDENCY_BYTES = 70_000_000
_TYPICAL_WHEEL_BYTES = 300_000_000
_PYTHON_EXPANSION = 5
_CUDA_EXPANSION = 2
_COMPANIONS = ("tensorflow-probability", "tf-keras")
_OLDEST_PYTHON = Version("3.7")


def mode_obstacle(cell: Cell, recipe: Recipe) -> str:
    """Why the mode cannot exist in this environment, as far as is known before it is probed."""
    minor = catalog().minor(Version(recipe.version))
    if cell.mode is Mode.XLA and cell.target is Target.METAL:
        return "XLA has no compiler for Metal"
    if cell.mode is Mode.XLA and minor and not minor.xla:
        return f"TensorFlow {recipe.version} cannot compile a tf.function with XLA"
    return ""


def recipe_for(
    releases: Releases,
    tensorflow: str | Build,
    target: Target,
    platform: Platform,
    pins: dict[str, str],
) -> Recipe:
    """Raises UnsupportedError where there can be no such environment."""
    build = tensorflow if isinstance(tensorflow, Build) else None
    version = Version(tensorflow if isinstance(tensorflow, str) else tensorflow.like)
    minor = catalog().minor(version) or catalog().newest
    _check_target(version, target, platform)
    published = _published(releases, version, target, platform, build)
    if not published.uploaded:
        hint = "Old releases import only with the packages of their day: use an index that gives upload times."
        raise MachineError(
            f"the package index does not say when TensorFlow {version} was uploaded", hint=hint
        )
    python = _python(minor, published, pins.get("python"))
    cutoff = _cutoff(version, published)
    rules = [rule for rule in catalog().rules if rule.covers(version, platform)]
    overrides = tuple(override for rule in rules for override in rule.overrides)
    dated = ("tfp-nightly", "tf-keras-nightly") if version.is_devrelease else ()
    download_bytes = (published.sizes.get(python) or _TYPICAL_WHEEL_BYTES) + _DEPENDENCY_BYTES
    recipe = Recipe(
        tensorflow=build.name if build else str(version),
        version=str(version),
        target=target,
        platform=platform,
        python=python,
        cutoff=cutoff,
        conda_cutoff=catalog().conda_cutoff
        if python == minor.python
        else max(cutoff, catalog().conda_cutoff),
        distribution=published.project,
        companions=() if dated else _companions(releases, version),
        requirements=(
            *dated,
            *(requirement for rule in rules for requirement in rule.requirements),
        ),
        constraints=_without(
            [c for rule in rules for c in rule.constraints], [o.split("==")[0] for o in overrides]
        ),
        overrides=overrides,
        build=build,
        pins=tuple(sorted(pins)),
        download_bytes=download_bytes,
        installed_bytes=_PYTHON_EXPANSION * download_bytes,
    )
    if target is Target.CUDA:
        recipe = _with_cuda(recipe, minor, in_catalog=catalog().minor(version) is not None)
    if target is Target.METAL:
        recipe = _with_metal(recipe, minor, releases)
    return _with_pins(recipe, {name: pin for name, pin in pins.items() if name != "python"})


def with_own_packages(recipe: Recipe, own: OwnPackages, pins: Collection[str]) -> Recipe:
    """`pins` are the packages that the cell pins, which override the user's requirements too."""
    ours = tuple(
        pin for pin in recipe.companions if _name(pin) in _COMPANIONS and _name(pin) not in pins
    )
    required = (*own.project, *own.added)
    named = list(map(_name, required))
    recipe = msgspec.structs.replace(
        recipe,
        companions=tuple(pin for pin in recipe.companions if pin not in ours),
        requirements=() if own.is_project else recipe.requirements,
        project=required,
        newest=tuple(
            name for name in named if own.is_project and _is_pytest(name) and name not in pins
        ),
        local=own.local,
        unfetched=tuple(
            name for name in own.unfetched if name not in (*pins, *map(_name, own.added))
        ),
        usual=ours,
        is_project=own.is_project,
    )
    if own.label:
        return _with_requirements_file(recipe, own, ours, pins)
    bounded = [_name(line) for line in required if Requirement(line).specifier]
    return msgspec.structs.replace(recipe, constraints=_without(recipe.constraints, bounded))


def _with_requirements_file(
    recipe: Recipe, own: OwnPackages, ours: tuple[str, ...], pins: Collection[str]
) -> Recipe:
    is_own_release = own.release is None or Version(own.release) == Version(recipe.version)
    replaced = {*pins, *(_name(line) for line in own.added if Requirement(line).specifier)}
    requirements = _without(own.requirements, replaced)
    names = list(map(_name, requirements))
    rules = [
        rule for rule in catalog().rules if rule.covers(Version(recipe.version), recipe.platform)
    ]
    limits = (
        ()
        if is_own_release
        else _without([limit for rule in rules for limit in rule.limits], replaced)
    )
    has_wheel = recipe.target is Target.CPU and recipe.platform is Platform.LINUX_X86_64
    return msgspec.structs.replace(
        recipe,
        distribution="tensorflow"
        if has_wheel and _name(own.tensorflow) == "tensorflow"
        else recipe.distribution,
        # TFP and tf-keras are made for one release, and their own bounds do not say so.
        companions=recipe.companions
        + tuple(pin for pin in ours if _name(pin) in names and not is_own_release),
        usual=(),
        requirements=(),
        newest=tuple(name for name in recipe.newest if name not in names),
        constraints=(*_without(recipe.constraints, {*names, *replaced}), *limits),
        overrides=_without(recipe.overrides, names) if is_own_release else recipe.overrides,
        own=requirements,
        is_own_release=own.release is not None and is_own_release and not replaced - {"python"},
    )


def _is_pytest(package: str) -> bool:
    """Its plugins go with it, since those of an old day do not load in a new pytest."""
    return package == "pytest" or package.startswith("pytest-")


def _check_target(version: Version, target: Target, platform: Platform) -> None:
    minor = catalog().minor(version)
    if target is Target.CUDA and platform is not Platform.LINUX_X86_64:
        raise UnsupportedError(f"there are no CUDA wheels for {platform}")
    if target is Target.METAL and platform.is_linux:
        raise UnsupportedError(f"there is no Metal on {platform}")
    if target is Target.METAL and (version.is_devrelease or not minor or not minor.metal):
        raise UnsupportedError(
            f"no Metal plugin is known to work with TensorFlow {version.major}.{version.minor}"
        )


def _published(
    releases: Releases, version: Version, target: Target, platform: Platform, build: Build | None
) -> Published:
    found = releases.published(version, target, platform)
    if build and (like := releases.published(version, Target.CPU, Platform.LINUX_X86_64)):
        # The release's own package stays the name to install if the wheel turns out to hold another package.
        return Published(
            (found or like).project,
            like.uploaded,
            {build.python: 0} if build.python else like.sizes,
        )
    if found:
        return found
    raise UnsupportedError(f"TensorFlow {version} has no {target} wheel for {platform}")


def _cutoff(version: Version, published: Published) -> str:
    released = datetime.fromtimestamp(published.uploaded, UTC).date()
    day = released + timedelta(1)
    if not version.is_devrelease:
        day = max(day, min(released + timedelta(catalog().cutoff_days), catalog().checked_on))
    return f"{day}T23:59:59Z"


def _python(minor: Minor, published: Published, pin: str | None) -> str:
    if pin and Version(pin) < _OLDEST_PYTHON:
        raise UnsupportedError(
            f"Python {pin} is older than {_OLDEST_PYTHON}, the first that can be run"
        )
    if pin:
        if ".".join(pin.split(".")[:2]) not in published.sizes:
            raise UnsupportedError(f"this TensorFlow has no wheel for Python {pin}")
        return pin
    offered = sorted(published.sizes, key=Version)
    return next(
        (python for python in offered if Version(python) >= Version(minor.python)), offered[-1]
    )


def _companions(releases: Releases, version: Version) -> tuple[str, ...]:
    if minor := catalog().minor(version):
        return f"tensorflow-probability=={minor.tfp}", *(
            [f"tf-keras=={minor.tf_keras}"] if minor.tf_keras else []
        )

    def final(project: str) -> list[Version]:
        return [
            v
            for v in filter(None, map(version_of, releases.index.versions(project)))
            if not v.is_prerelease
        ]

    tf_keras = max(other for other in final("tf-keras") if minor_of(other) <= minor_of(version))
    return (
        f"tensorflow-probability=={max(final('tensorflow-probability'))}",
        f"tf-keras=={tf_keras}",
    )


def _with_cuda(recipe: Recipe, minor: Minor, in_catalog: bool) -> Recipe:
    stack = catalog().cuda[minor.cuda]
    return msgspec.structs.replace(
        recipe,
        distribution=f"{recipe.distribution}[{stack.extra}]"
        if stack.extra
        else recipe.distribution,
        companions=recipe.companions + stack.wheels,
        toolkit=stack.toolkit,
        # Of a later release, or someone's own build, we know no limit. The probe still checks a product's value.
        max_capability=stack.max_capability if in_catalog and not recipe.build else None,
        download_bytes=recipe.download_bytes + stack.megabytes * 1_000_000,
        installed_bytes=recipe.installed_bytes + _CUDA_EXPANSION * stack.megabytes * 1_000_000,
    )


def _with_metal(recipe: Recipe, minor: Minor, releases: Releases) -> Recipe:
    plugin = releases.index.listing("tensorflow-metal", minor.metal or "", settled_at=0)
    if not plugin or ".".join(recipe.python.split(".")[:2]) not in plugin.wheels.get(
        recipe.platform, {}
    ):
        raise UnsupportedError(f"tensorflow-metal {minor.metal} has no wheel for {recipe.platform}")
    return msgspec.structs.replace(
        recipe, companions=(*recipe.companions, f"tensorflow-metal=={minor.metal}")
    )


def _with_pins(recipe: Recipe, pins: dict[str, str]) -> Recipe:
    """A pin displaces our own choices, but not TensorFlow's bounds."""
    return msgspec.structs.replace(
        recipe,
        companions=(
            *_without(recipe.companions, pins),
            *(f"{name}=={pin}" for name, pin in sorted(pins.items())),
        ),
        constraints=_without(recipe.constraints, pins),
        overrides=_without(recipe.overrides, pins),
    )


def _without(requirements: Iterable[str], names: Collection[str]) -> tuple[str, ...]:
    return tuple(requirement for requirement in requirements if _name(requirement) not in names)


def _name(requirement: str) -> str:
    return canonicalize_name(re.split(r"[^\w.-]", requirement)[0])
