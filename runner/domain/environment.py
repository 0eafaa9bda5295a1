"""An environment: first what it should hold, then exactly what it does."""

import re

from msgspec import Struct
from packaging.utils import parse_wheel_filename

from runner.domain.axes import Platform, Target

_SAME_PACKAGE = {
    "tensorflow": (
        "tensorflow-cpu",
        "tensorflow-gpu",
        "tensorflow-macos",
        "tensorflow-cpu-aws",
        "tf-nightly",
        "tf-nightly-cpu",
    ),
    "tensorflow-probability": ("tfp-nightly",),
    "tf-keras": ("tf-keras-nightly",),
    "keras": ("keras-nightly",),
}
_PIN = re.compile(r"^([\w.-]+)==.*\n(?: +--hash.*\n)*", re.MULTILINE)
LAYER_MARK = "-with-"
"""Stands between a release's label and a layer's hash, in the name of a folder or an image."""
_USUAL_NAMES = {other: usual for usual, others in _SAME_PACKAGE.items() for other in others}


def usual_name(package: str) -> str:
    """`tensorflow` for `tensorflow-cpu`, and so on: the name under which a case asks for it."""
    return _USUAL_NAMES.get(package, package)


def other_names(package: str) -> set[str]:
    """The packages that install the same modules."""
    usual = usual_name(package)
    return {usual, *_SAME_PACKAGE.get(usual, ())} - {package}


def pins_in(requirements: str) -> dict[str, str]:
    """Each package of a locked requirements file, with the lines that give its version and hashes."""
    return {found[1]: found[0] for found in _PIN.finditer(requirements)}


class Build(Struct, frozen=True):
    """A wheel that no index lists."""

    name: str
    wheel: str
    """An absolute path or a URL."""
    file_name: str
    like: str
    """The exact release whose date and companions it takes."""
    platform: Platform | None = None
    python: str | None = None
    env: tuple[tuple[str, str], ...] = ()

    @property
    def package(self) -> str:
        return parse_wheel_filename(self.file_name)[0]


class LocalPackage(Struct, frozen=True):
    """A wheel or a checkout of the user's, which takes the place of the released package."""

    path: str
    shown: str
    """Its path from the working folder, by which results and commands name it."""
    digest: str


class Recipe(Struct, frozen=True, kw_only=True):
    """All that decides a lock."""

    tensorflow: str
    version: str
    """What a case's bound on TensorFlow is held against."""
    target: Target
    platform: Platform
    python: str
    cutoff: str
    conda_cutoff: str
    distribution: str
    """TensorFlow's own package, with any extra: `tensorflow-cpu`, `tensorflow[and-cuda]`."""
    companions: tuple[str, ...] = ()
    """Requirements that may be newer than the cut-off."""
    requirements: tuple[str, ...] = ()
    constraints: tuple[str, ...] = ()
    overrides: tuple[str, ...] = ()
    """Like `companions`, but they replace what TensorFlow itself asks for."""
    toolkit: tuple[str, ...] = ()
    """CUDA libraries from conda-forge."""
    max_capability: tuple[int, int] | None = None
    build: Build | None = None
    pins: tuple[str, ...] = ()
    """The packages that the cell pins, `python` among them."""
    own: tuple[str, ...] = ()
    """The user's requirements. Each gives way only if it must."""
    is_own_release: bool = False
    """Whether they were written for this very release, and so none may give way."""
    project: tuple[str, ...] = ()
    """Requirements that never give way: a project's, and those of `--with`."""
    newest: tuple[str, ...] = ()
    """The packages among them that are as new as the Python allows, and not of the release's day."""
    local: tuple[LocalPackage, ...] = ()
    unfetched: tuple[str, ...] = ()
    """No released version of these may stand in for the one that the user has."""
    usual: tuple[str, ...] = ()
    """Our choice of companions, which gives way to `project`."""
    is_project: bool = False
    """Whether `usual` only chooses the version of a companion that the project needs."""
    release: "Recipe | None" = None
    """The release as it comes, where this recipe differs from it."""
    download_bytes: int = 0
    installed_bytes: int = 0
    """Both are estimates."""

    @property
    def has_own_packages(self) -> bool:
        """Whether the user has a requirements file, a project or anything from `--with`."""
        return bool(self.own or self.project or self.local or self.usual or self.is_own_release)

    @property
    def is_plain(self) -> bool:
        """Whether it is the release as it comes, on whichever Python."""
        return not self.has_own_packages and set(self.pins) <= {"python"}

    @property
    def name(self) -> str:
        return f"{self.tensorflow}-{self.target}-{self.platform}"


class CondaPackage(Struct, frozen=True):
    name: str
    version: str
    build: str
    subdir: str
    file_name: str
    sha256: str
    size: int
    noarch: str | None = None


class Wheel(Struct, frozen=True):
    file_name: str
    sha256: str

    @property
    def version(self) -> str:
        return str(parse_wheel_filename(self.file_name)[1])


class Layer(Struct, frozen=True, kw_only=True):
    """What one step of a build installs, and what it first removes from the environment below."""

    pins: dict[str, str]
    """Packages that the index has wheels of, as `pins_in` gives them."""
    sources: dict[str, str]
    """Those that must be built from their source."""
    local: dict[str, LocalPackage]
    wheel: Wheel | None
    removed: tuple[str, ...]


class Lock(Struct, frozen=True, kw_only=True):
    """Names, versions and hashes. Never an address."""

    name: str
    hash: str
    python: tuple[CondaPackage, ...]
    toolkit: tuple[CondaPackage, ...]
    requirements: str
    wheel: Wheel | None
    extras: str = ""
    """A case's own packages, on top of `requirements`."""
    packages: dict[str, str]
    moved: dict[str, str] = {}
    """The user's requirements that gave way, by package."""
    left_out: dict[str, str] = {}
    """Those among them of which no version goes with the release, each with the reason."""
    sizes: dict[str, int | None] = {}
    """Of each package's wheel. None where the index has only its source."""
    local: dict[str, LocalPackage] = {}
    release: "Lock | None" = None
    """The environment on which this one is a layer."""

    @property
    def label(self) -> str:
        return f"{self.name}-{self.hash[:8]}"

    @property
    def installed_as(self) -> str:
        """The name of its folder or image."""
        return f"{self.release.label}{LAYER_MARK}{self.hash[:8]}" if self.release else self.label

    @property
    def stack(self) -> tuple["Lock", ...]:
        """The locks that are built for this one, from the bottom up."""
        return (self.release, self) if self.release else (self,)

    def layer(self) -> Layer:
        """What sets it apart from its release. A release's own layer is all of it."""
        below = self.release.packages if self.release else {}
        kept = {
            name for name, version in below.items() if self.packages.get(name) == version
        } - set(self.local)
        new = {
            name: pin
            for name, pin in pins_in(self.requirements + self.extras).items()
            if name not in kept
        }
        sources = {name: pin for name, pin in new.items() if self.sizes[name] is None}
        return Layer(
            pins={name: pin for name, pin in new.items() if name not in sources},
            sources=sources,
            local=self.local,
            wheel=None if self.release else self.wheel,
            removed=tuple(sorted(set(below) - kept)),
        )

    def version_of(self, package: str) -> str | None:
        usual = usual_name(package)
        return next(
            (version for name, version in self.packages.items() if usual_name(name) == usual), None
        )

    def files(self) -> dict[str, str]:
        """The lock as it is kept with the results."""
        local = (
            f"{name}=={self.packages[name]}  # {one.shown} {one.digest}\n"
            for name, one in self.local.items()
        )
        files = {
            **conda_lists(self.python, self.toolkit),
            "requirements.txt": self.requirements,
            "wheel.sha256": f"{self.wheel.sha256}  {self.wheel.file_name}\n" if self.wheel else "",
            "extras.txt": self.extras,
            "local.txt": "".join(local),
        }
        return {name: text for name, text in files.items() if text}


def conda_lists(
    python: tuple[CondaPackage, ...], toolkit: tuple[CondaPackage, ...] = ()
) -> dict[str, str]:
    """The files from which an image installs its Python and its CUDA libraries."""
    return {
        name: "".join(
            f"{package.subdir}/{package.file_name}#{package.sha256}\n" for package in packages
        )
        for name, packages in (("python.txt", python), ("cuda.txt", toolkit))
        if packages
    }
