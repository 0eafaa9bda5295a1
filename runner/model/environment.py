"""An environment: first what it should hold, then exactly what it does."""

import re

from msgspec import Struct
from packaging.utils import parse_wheel_filename

from runner.model.axes import Platform, Target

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
_USUAL_NAMES = {other: usual for usual, others in _SAME_PACKAGE.items() for other in others}


def usual_name(package: str) -> str:
    """`tensorflow` for `tensorflow-cpu`, and so on: the name under which a case asks for it."""
    return _USUAL_NAMES.get(package, package)


def other_names(package: str) -> set[str]:
    """The packages that install the same modules."""
    usual = usual_name(package)
    return {usual, *_SAME_PACKAGE.get(usual, ())} - {package}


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


class OwnPackages(Struct, frozen=True, kw_only=True):
    """What the user wants in each environment, in the place of our choice or beside it."""

    label: str = ""
    """The name and digest of their requirements file. Empty if there is none."""
    requirements: tuple[str, ...] = ()
    """Those of that file, less TensorFlow itself."""
    tensorflow: str = ""
    """The file's requirement for TensorFlow, such as `tensorflow-cpu==2.18.0`."""
    project: tuple[str, ...] = ()
    """What a project and its tests depend on."""
    python: str = ""
    """The project's `requires-python`."""

    @property
    def release(self) -> str | None:
        return self.tensorflow.partition("==")[2] if re.fullmatch(r"[^=<>!~]+==[\w.]+", self.tensorflow) else None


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
    pinned: bool = False
    own: tuple[str, ...] = ()
    """The user's requirements. Each gives way only if it must."""
    is_own_release: bool = False
    """Whether they were written for this very release, and so none may give way."""
    project: tuple[str, ...] = ()
    usual: tuple[str, ...] = ()
    """Our choice of companions, which gives way to `project`."""
    download_bytes: int = 0
    installed_bytes: int = 0
    """Both are estimates."""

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

    @property
    def label(self) -> str:
        return f"{self.name}-{self.hash[:8]}"

    def version_of(self, package: str) -> str | None:
        usual = usual_name(package)
        return next((version for name, version in self.packages.items() if usual_name(name) == usual), None)

    def files(self) -> dict[str, str]:
        """The lock as the Dockerfile reads it, and as it is kept with the results."""
        files = {
            "python.txt": _conda_list(self.python),
            "cuda.txt": _conda_list(self.toolkit),
            "requirements.txt": self.requirements,
            "wheel.sha256": f"{self.wheel.sha256}  {self.wheel.file_name}\n" if self.wheel else "",
            "extras.txt": self.extras,
        }
        return {name: text for name, text in files.items() if text}


def _conda_list(packages: tuple[CondaPackage, ...]) -> str:
    return "".join(f"{package.subdir}/{package.file_name}#{package.sha256}\n" for package in packages)
