"""How releases are named, as `2.9`, `2.8..2.11` or `latest`, and which exact versions those names stand for."""

import re
from typing import Literal, NamedTuple

from msgspec import Struct
from packaging.version import InvalidVersion, Version

from runner.catalog.data import catalog
from runner.catalog.index import Index, Listing
from runner.domain.axes import Platform, Target, minor_of, version_of
from runner.domain.errors import InputError, MachineError

_FORMS = "Write a release as 2.9.1, 2.9, 2.8..2.11, all, latest, nightly, or a name under `builds`."
_OPEN_END = (999, 0)
DAY = 86400
_ANY_AGE = 0.0


class Exact(Struct, frozen=True):
    version: Version


class Minors(Struct, frozen=True):
    first: tuple[int, int] | None
    last: tuple[int, int] | None
    """None at either end leaves it open."""

    def __contains__(self, version: Version) -> bool:
        return (self.first or (0, 0)) <= minor_of(version) <= (self.last or _OPEN_END)


Spec = Exact | Minors | Literal["latest", "nightly"]


def parse_spec(text: str, where: str = "") -> Spec:
    word = text.strip().lower()
    if word == "latest":
        return "latest"
    if word in ("nightly", "tf-nightly"):
        return "nightly"
    if word == "all":
        return Minors(None, None)
    if ".." in word:
        first, _, last = (end.strip() for end in word.partition(".."))
        span = Minors(
            _end(first, text, where), None if last == "latest" else _end(last, text, where)
        )
        if span.first and span.last and span.first > span.last:
            raise InputError(
                f"the range '{text}' runs backwards", where=where, hint=f"Write {last}..{first}."
            )
        return span
    version = _version(word, text, where)
    return Minors(minor_of(version), minor_of(version)) if _is_minor(version) else Exact(version)


def _end(word: str, text: str, where: str) -> tuple[int, int]:
    version = _version(word, text, where)
    if not _is_minor(version):
        raise InputError(
            f"the range '{text}' must run from one minor to another", where=where, hint=_FORMS
        )
    return minor_of(version)


def _version(word: str, text: str, where: str) -> Version:
    bare = re.sub(r"^(tensorflow|tf)?[ =-]*v?|\.[x*]$", "", word[:100])
    try:
        version = Version(bare)
    except InvalidVersion:
        version = None
    if version is None or len(version.release) not in (2, 3):
        raise InputError(f"'{text[:100]}' is not a release", where=where, hint=_FORMS)
    return version


def _is_minor(version: Version) -> bool:
    return str(version) == f"{version.major}.{version.minor}"


class Published(NamedTuple):
    project: str
    uploaded: float
    sizes: dict[str, int]
    """Of its wheels for the platform, by Python version."""


class Releases:
    def __init__(self, index: Index) -> None:
        self.index = index

    def stable(self, *, refresh: bool = True) -> list[Version]:
        """Every final release that the catalog reaches back to, oldest first."""
        listed = self._listed("tensorflow", float("inf") if refresh else _ANY_AGE)
        found = [
            version
            for version in listed
            if not version.is_prerelease and not version.is_postrelease
        ]
        if not found:
            raise MachineError(
                "the package index lists no TensorFlow release", hint="Check your index settings."
            )
        return found

    def latest(self, *, refresh: bool = True) -> str:
        return str(self.stable(refresh=refresh)[-1])

    def resolve(self, spec: Spec, target: Target, platform: Platform, where: str = "") -> list[str]:
        """Exact versions. A minor means its newest patch that was published for the platform."""
        if spec == "latest":
            return [self.latest()]
        if isinstance(spec, Exact):
            return [self._existing(spec.version, where)]
        groups = (
            self._patches(spec, where) if isinstance(spec, Minors) else [self._nightlies(where)]
        )
        return [str(self._newest_published(versions, target, platform)) for versions in groups]

    def published(self, version: Version, target: Target, platform: Platform) -> Published | None:
        main = self._listing(version)
        if main is None:
            return None
        for project in _projects(version, target, platform):
            listing = self.index.listing(project, str(version), settled_at(main))
            if listing and platform in listing.wheels:
                sizes = self._installable(version, platform, main, listing.wheels[platform])
                return Published(project, listing.uploaded, sizes) if sizes else None
        return None

    def _installable(
        self, version: Version, platform: Platform, main: Listing, sizes: dict[str, int]
    ) -> dict[str, int]:
        """On Arm, the wheels of these releases are empty, and ask for a package that lacks some of their Pythons."""
        if platform is not Platform.LINUX_AARCH64 or minor_of(version) > (2, 15):
            return sizes
        real = self.index.listing("tensorflow-cpu-aws", str(version), settled_at(main))
        return (
            {
                python: size
                for python, size in real.wheels.get(platform, {}).items()
                if python in sizes
            }
            if real
            else sizes
        )

    def _newest_published(
        self, versions: list[Version], target: Target, platform: Platform
    ) -> Version:
        return next(
            (v for v in reversed(versions) if self.published(v, target, platform)), versions[-1]
        )

    def _patches(self, span: Minors, where: str) -> list[list[Version]]:
        known = self.stable(refresh=False)
        # Only the last few minors still get patches.
        if span.last is None or span.last >= (known[-1].major, known[-1].minor - 2):
            known = self.stable()
        by_minor: dict[tuple[int, int], list[Version]] = {}
        for version in known:
            by_minor.setdefault(minor_of(version), []).append(version)
        for end in filter(None, (span.first, span.last)):
            if end not in by_minor:
                raise _unknown(Version(f"{end[0]}.{end[1]}"), known, where)
        return [patches for patches in by_minor.values() if patches[0] in span]

    def _nightlies(self, where: str) -> list[Version]:
        if found := self._listed("tf-nightly", float("inf")):
            return found
        raise InputError("the package index lists no nightly build", where=where)

    def _existing(self, version: Version, where: str) -> str:
        for age in (_ANY_AGE, float("inf")):
            listed = self._listed(_main_project(version), age)
            if version in listed:
                return str(listed[listed.index(version)])
        raise _unknown(version, listed or self.stable(), where)

    def _listing(self, version: Version) -> Listing | None:
        project = _main_project(version)
        seen = self.index.listing(project, str(version), _ANY_AGE)
        return self.index.listing(project, str(version), settled_at(seen)) if seen else None

    def _listed(self, project: str, settled: float) -> list[Version]:
        oldest = catalog().oldest
        versions = filter(None, map(version_of, self.index.versions(project, settled)))
        return sorted(version for version in versions if minor_of(version) >= oldest)


def settled_at(listing: Listing) -> float:
    """Wheels for further platforms, and companions, can follow a release by days."""
    return listing.uploaded + catalog().cutoff_days * DAY


def _main_project(version: Version) -> str:
    return "tf-nightly" if version.is_devrelease else "tensorflow"


def _projects(version: Version, target: Target, platform: Platform) -> list[str]:
    minor = minor_of(version)
    if version.is_devrelease:
        return ["tf-nightly"]
    if target is Target.CUDA:
        return ["tensorflow-gpu" if minor <= (2, 0) else "tensorflow"]
    if platform is Platform.LINUX_X86_64:
        return ["tensorflow-cpu", "tensorflow"]
    if minor <= (2, 12) and (platform is Platform.MACOS_ARM64 or target is Target.METAL):
        return ["tensorflow-macos"]
    return ["tensorflow"]


def _unknown(version: Version, listed: list[Version], where: str) -> InputError:
    oldest = catalog().oldest
    if minor_of(version) < oldest:
        message = (
            f"TensorFlow {version} is older than {oldest[0]}.{oldest[1]}, the first that can be run"
        )
        return InputError(message, where=where, hint=f"The nearest is {listed[0]}.")
    candidates = [other for other in listed if minor_of(other) == minor_of(version)]
    candidates = candidates or [
        other for other in listed if other.is_devrelease or not other.is_prerelease
    ]
    nearest = next((other for other in candidates if other > version), candidates[-1])
    message = f"TensorFlow {version} does not exist, or is no longer on the package index"
    return InputError(message, where=where, hint=f"The nearest is {nearest}.")
