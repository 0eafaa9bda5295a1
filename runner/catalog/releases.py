"""Turns names of releases, such as `2.9`, `2.8..2.11` or `latest`, into exact versions.

`parse_spec` reads a name into a `Spec`. `Releases` looks a `Spec` up in the package index, and says
which wheels a version has (`Published`).
"""

import re
from typing import Literal, NamedTuple

from msgspec import Struct
from packaging.version import InvalidVersion, Version

from runner.catalog.data import catalog
from runner.catalog.index import Index, Listing
from runner.domain.axes import Minor, Platform, Target, minor_of, version_of
from runner.domain.errors import InputError, MachineError

DAY = 86400

_FORMS = "Write a release as 2.9.1, 2.9, 2.8..2.11, all, latest, nightly, or a name under `builds`."
_OPEN_END = (999, 0)
_LONGEST_NAME = 100
# What people write around a version: "tensorflow==2.9", "tf 2.9", "v2.9", "2.9.x" or "2.9.*".
_DECORATION = re.compile(r"^(tensorflow|tf)?[ =-]*v?|\.[x*]$")

# Values of `settled_at` for `Index.versions`: any kept copy will do, or it must be a recent one.
_ANY_AGE = 0.0
_RECENT = float("inf")

_LAST_WITH_A_GPU_PACKAGE = (2, 0)
_LAST_WITH_A_MACOS_PACKAGE = (2, 12)
_LAST_WITH_EMPTY_ARM_WHEELS = (2, 15)


class Exact(Struct, frozen=True):
    """One exact version."""

    version: Version


class Minors(Struct, frozen=True):
    """A range of minor releases, with both ends included. None leaves an end open."""

    first: Minor | None
    last: Minor | None

    def __contains__(self, version: Version) -> bool:
        return (self.first or (0, 0)) <= minor_of(version) <= (self.last or _OPEN_END)


Spec = Exact | Minors | Literal["latest", "nightly"]


def parse_spec(text: str, where: str = "") -> Spec:
    """Reads the name of a release or a range. `where` is its place, for an InputError."""
    word = text.strip().lower()
    if word == "latest":
        return "latest"
    if word in ("nightly", "tf-nightly"):
        return "nightly"
    if word == "all":
        return Minors(None, None)
    if ".." in word:
        return _parse_range(word, text, where)
    version = _parse_version(word, text, where)
    if _is_minor(version):
        return Minors(minor_of(version), minor_of(version))
    return Exact(version)


def _parse_range(word: str, text: str, where: str) -> Minors:
    def parse_end(end: str) -> Minor:
        version = _parse_version(end, text, where)
        if not _is_minor(version):
            message = f"the range '{text}' must run from one minor to another"
            raise InputError(message, where=where, hint=_FORMS)
        return minor_of(version)

    first, last = (end.strip() for end in word.split("..", 1))
    span = Minors(parse_end(first), None if last == "latest" else parse_end(last))
    if span.first and span.last and span.first > span.last:
        hint = f"Write {last}..{first}."
        raise InputError(f"the range '{text}' runs backwards", where=where, hint=hint)
    return span


def _parse_version(word: str, text: str, where: str) -> Version:
    """Reads `word`, which is part or all of the `text` that an error quotes."""
    try:
        version = Version(_DECORATION.sub("", word[:_LONGEST_NAME]))
    except InvalidVersion:
        version = None
    if version is None or len(version.release) not in (2, 3):
        raise InputError(f"'{text[:_LONGEST_NAME]}' is not a release", where=where, hint=_FORMS)
    return version


def _is_minor(version: Version) -> bool:
    return str(version) == f"{version.major}.{version.minor}"


class Published(NamedTuple):
    """A release's wheels for one target and platform."""

    project: str
    """The package that has them, such as `tensorflow-cpu`."""
    uploaded: float
    sizes: dict[str, int]
    """The size of each wheel, by Python version."""


class Releases:
    """Says which releases of TensorFlow the package index has, and with which wheels."""

    def __init__(self, index: Index) -> None:
        self.index = index

    def stable(self, *, refresh: bool = True) -> list[Version]:
        """Returns every final release that the catalog reaches back to, oldest first."""
        listed = self._listed("tensorflow", _RECENT if refresh else _ANY_AGE)
        finals = [v for v in listed if not v.is_prerelease and not v.is_postrelease]
        if not finals:
            hint = "Check your index settings."
            raise MachineError("the package index lists no TensorFlow release", hint=hint)
        return finals

    def latest(self, *, refresh: bool = True) -> str:
        """Returns the newest final release."""
        return str(self.stable(refresh=refresh)[-1])

    def resolve(self, spec: Spec, target: Target, platform: Platform, where: str = "") -> list[str]:
        """Returns exact versions. A minor means its newest patch with a wheel for the platform."""
        if spec == "latest":
            return [self.latest()]
        if isinstance(spec, Exact):
            return [self._existing(spec.version, where)]
        if isinstance(spec, Minors):
            groups = self._patches_by_minor(spec, where)
        else:
            groups = [self._nightlies(where)]
        return [str(self._newest_published(versions, target, platform)) for versions in groups]

    def published(self, version: Version, target: Target, platform: Platform) -> Published | None:
        """Returns a version's wheels for a target and platform, or None if it has none."""
        main = self._main_listing(version)
        if main is None:
            return None
        for project in _projects(version, target, platform):
            listing = self.index.listing(project, str(version), _settled_at(main))
            if listing and platform in listing.wheels:
                sizes = self._installable(version, platform, main, listing.wheels[platform])
                return Published(project, listing.uploaded, sizes) if sizes else None
        return None

    def _installable(
        self, version: Version, platform: Platform, main: Listing, sizes: dict[str, int]
    ) -> dict[str, int]:
        """Returns the sizes of those wheels that really install.

        Older wheels for Arm are empty. They ask for tensorflow-cpu-aws, which lacks some Pythons.
        """
        if platform is not Platform.LINUX_AARCH64:
            return sizes
        if minor_of(version) > _LAST_WITH_EMPTY_ARM_WHEELS:
            return sizes
        real = self.index.listing("tensorflow-cpu-aws", str(version), _settled_at(main))
        if real is None:
            return sizes
        real_sizes = real.wheels.get(platform, {})
        return {python: size for python, size in real_sizes.items() if python in sizes}

    def _newest_published(
        self, versions: list[Version], target: Target, platform: Platform
    ) -> Version:
        """Returns the newest version that has a wheel. If none has, it returns the newest."""
        for version in reversed(versions):
            if self.published(version, target, platform):
                return version
        return versions[-1]

    def _patches_by_minor(self, span: Minors, where: str) -> list[list[Version]]:
        known = self.stable(refresh=False)
        # Only the last three minors still get patches, so older ones need no network.
        if span.last is None or span.last >= (known[-1].major, known[-1].minor - 2):
            known = self.stable()
        by_minor: dict[Minor, list[Version]] = {}
        for version in known:
            by_minor.setdefault(minor_of(version), []).append(version)
        for end in (span.first, span.last):
            if end and end not in by_minor:
                raise _unknown_release(Version(f"{end[0]}.{end[1]}"), known, where)
        return [patches for patches in by_minor.values() if patches[0] in span]

    def _nightlies(self, where: str) -> list[Version]:
        nightlies = self._listed("tf-nightly", _RECENT)
        if not nightlies:
            raise InputError("the package index lists no nightly build", where=where)
        return nightlies

    def _existing(self, version: Version, where: str) -> str:
        """Returns the version as the index spells it. It uses the network only for a new one."""
        for age in (_ANY_AGE, _RECENT):
            listed = self._listed(_main_project(version), age)
            if version in listed:
                return str(listed[listed.index(version)])
        raise _unknown_release(version, listed or self.stable(), where)

    def _main_listing(self, version: Version) -> Listing | None:
        project = _main_project(version)
        # A kept copy tells the version's age, and so whether that copy may lack some wheels.
        kept = self.index.listing(project, str(version), _ANY_AGE)
        return self.index.listing(project, str(version), _settled_at(kept)) if kept else None

    def _listed(self, project: str, settled_at: float) -> list[Version]:
        oldest = catalog().oldest
        versions = map(version_of, self.index.versions(project, settled_at))
        return sorted(version for version in versions if version and minor_of(version) >= oldest)


def _settled_at(listing: Listing) -> float:
    """Returns the time by which a release's wheels for all platforms have appeared."""
    return listing.uploaded + catalog().cutoff_days * DAY


def _main_project(version: Version) -> str:
    return "tf-nightly" if version.is_devrelease else "tensorflow"


def _projects(version: Version, target: Target, platform: Platform) -> list[str]:
    """Returns the packages that may hold this version's wheels, the best first."""
    minor = minor_of(version)
    if version.is_devrelease:
        return ["tf-nightly"]
    if target is Target.CUDA:
        return ["tensorflow-gpu" if minor <= _LAST_WITH_A_GPU_PACKAGE else "tensorflow"]
    if platform is Platform.LINUX_X86_64:
        return ["tensorflow-cpu", "tensorflow"]
    needs_apples_build = platform is Platform.MACOS_ARM64 or target is Target.METAL
    if needs_apples_build and minor <= _LAST_WITH_A_MACOS_PACKAGE:
        return ["tensorflow-macos"]
    return ["tensorflow"]


def _unknown_release(version: Version, listed: list[Version], where: str) -> InputError:
    """Makes the error for a version that is not among `listed`. It names the nearest that is."""
    major, minor = catalog().oldest
    if minor_of(version) < (major, minor):
        message = f"TensorFlow {version} is older than {major}.{minor}, the first that can be run"
        return InputError(message, where=where, hint=f"The nearest is {listed[0]}.")
    candidates = [other for other in listed if minor_of(other) == minor_of(version)]
    if not candidates:
        candidates = [other for other in listed if other.is_devrelease or not other.is_prerelease]
    later = [other for other in candidates if other > version]
    nearest = later[0] if later else candidates[-1]
    message = f"TensorFlow {version} does not exist, or is no longer on the package index"
    return InputError(message, where=where, hint=f"The nearest is {nearest}.")
