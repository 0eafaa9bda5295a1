"""Turns source packages and checkouts into wheels, without letting their code near a network or a login.

uv fetches the source and the tools that build it, and runs neither. The back end's `Builder` then runs the build: in a
container with no network, or natively with none of the user's variables.
"""

import contextlib
import hashlib
import re
import sys
import tomllib
import venv
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from runner.catalog.data import catalog
from runner.catalog.index import has_expired
from runner.domain.axes import BackendName, Platform
from runner.domain.environment import Layer, LocalPackage
from runner.domain.errors import MachineError, UnsupportedError
from runner.environments import conda, wheels
from runner.environments.budget import in_use
from runner.environments.provisioner import Provisioner, StepFailedError, cause_in, is_network_fault
from runner.system import leases
from runner.system.cache import recall, remember
from runner.system.checkout import git, read_checkout
from runner.system.files import digest, write_atomically
from runner.system.text import without_colour

if TYPE_CHECKING:
    from email.message import Message

Files = Mapping[str, bytes | Path]
BUILD_SCRIPT = "build_wheel.py"
ARCHIVES = (".whl", ".zip", ".gz", ".tar", ".tgz", ".bz2", ".xz")
UV_PLATFORMS = {
    Platform.LINUX_X86_64: "x86_64-manylinux_2_28",
    Platform.LINUX_AARCH64: "aarch64-manylinux_2_28",
    Platform.MACOS_ARM64: "aarch64-apple-darwin",
    Platform.MACOS_X86_64: "x86_64-apple-darwin",
}
_OLDEST_PYTHON_EVERYWHERE = "3.8"
# What the tools that take a version from git's tags read where there is no git.
_VERSION_VARIABLES = (
    "SETUPTOOLS_SCM_PRETEND_VERSION",
    "PDM_BUILD_SCM_VERSION",
    "POETRY_DYNAMIC_VERSIONING_BYPASS",
    "UV_DYNAMIC_VERSIONING_BYPASS",
    "PBR_VERSION",
)


class Builder(Struct, frozen=True):
    """The place where a back end lets a package's own code run."""

    name: BackendName
    platform: Platform
    run: Callable[[Provisioner, str, conda.Packages, Files], str]
    """Runs `BUILD_SCRIPT`, which is among the files, on that Python, and returns its standard output."""


class BuildError(UnsupportedError):
    """The package's own build has failed. The message is its reason."""


class _BuildSystem(Struct, rename="kebab"):
    requires: tuple[str, ...] = ("setuptools>=40.8.0",)
    build_backend: str = "setuptools.build_meta:__legacy__"
    backend_path: tuple[str, ...] = ()


class _Answer(Struct):
    file_name: str = ""
    wheel: bytes = b""
    needs: tuple[str, ...] = ()
    failure: str = ""


@contextlib.contextmanager
def without_builds(provisioner: Provisioner) -> Iterator[list[str]]:
    """Options with which uv sees source packages and cannot build them. With `--no-build` it would pass them over.

    They name a Python that gives a script of ours as its own path. uv starts that script for a build, in the unpacked
    source. It copies the source to $TFMATRIX_SOURCE, if that is set, and fails.
    """
    with provisioner.scratch() as folder:
        venv.create(folder, symlinks=True)
        (folder / "bin/refuse").write_text(
            '#!/bin/sh\n[ -z "$TFMATRIX_SOURCE" ] || cp -RP . "$TFMATRIX_SOURCE"\nexit 1\n'
        )
        (folder / "bin/refuse").chmod(0o755)
        (site,) = folder.glob("lib/*/site-packages")
        (site / "refuse.pth").write_text(
            'import sys; sys.executable = sys._base_executable = sys.prefix + "/bin/refuse"'
        )
        yield [f"--python={folder}/bin/python", "--no-build-isolation"]


class Sources(contextlib.ExitStack):
    """Builds wheels for one Python, each once. They are safe from eviction until the `with` block ends."""

    def __init__(self, provisioner: Provisioner, builder: Builder, python: str) -> None:
        super().__init__()
        self._provisioner = provisioner
        self._builder = builder
        self._python = ".".join(python.split(".")[:2])

    def wheels_of(self, layer: Layer) -> list[Path]:
        """The layer's wheels that no index serves."""
        found = [wheels.wheel_path(self._provisioner.cache, layer.wheel)] if layer.wheel else []
        return [
            *found,
            *map(self.from_index, layer.sources.values()),
            *map(self.from_local, layer.local.values()),
        ]

    def from_index(self, pin: str) -> Path:
        """`pin` is a package's version and hashes, as a lock has them."""
        requirement = pin.split()[0]
        wheel = self._kept(
            requirement,
            digest(pin),
            lambda: self._build_fetched(requirement, pin),
            keep_failure=True,
        )
        if parse_wheel_filename(wheel.name)[0] != requirement.partition("==")[0]:
            raise BuildError(f"{requirement} does not build: it gives a wheel of another package")
        return wheel

    def from_local(self, package: LocalPackage) -> Path:
        path = Path(package.path)
        files = read_checkout(path) if path.is_dir() else None
        if (file_digest(path) if files is None else checkout_digest(files)) != package.digest:
            raise MachineError(
                f"{package.shown} has changed since this command began", hint="Run it again."
            )
        return path if files is None else self.from_checkout(package.shown, path, files)

    def from_checkout(self, shown: str, folder: Path, files: Mapping[str, bytes]) -> Path:
        version = _version_from_tags(folder)
        variables = dict.fromkeys(_VERSION_VARIABLES, version)
        return self._kept(
            shown,
            digest(checkout_digest(files), version),
            lambda: self._build(shown, files, variables),
        )

    def _kept(
        self, shown: str, content: str, build: Callable[[], _Answer], keep_failure: bool = False
    ) -> Path:
        """A large package takes a while to find that it needs a compiler, so its failure may be kept too."""
        cache, key = (
            self._provisioner.cache,
            digest(content, self._python, self._builder.name, self._builder.platform),
        )
        self.enter_context(in_use(self._provisioner, wheels.item_name(key)))
        with leases.lock(
            cache.lease(f"{wheels.item_name(key)}.build"), self._provisioner.cancellation
        ):
            if wheel := next((cache.wheels / key).glob("*.whl"), None):
                return wheel
            note = cache.locks / f"unbuilt-{key}.json"
            known_failure = None if has_expired(note) else recall(note, _Answer)
            answer = known_failure or build()
            if not is_a_wheels_name(answer.file_name):
                may_pass = (
                    is_network_fault(answer.failure) or "No space left on device" in answer.failure
                )
                if keep_failure and not may_pass and not known_failure:
                    remember(note, _Answer(failure=answer.failure))
                    note.touch()
                self._provisioner.log(f"{answer.failure}\n")
                raise BuildError(f"{shown} does not build: {_cause(answer.failure)}")
            write_atomically(cache.wheels / key / answer.file_name, answer.wheel)
            return cache.wheels / key / answer.file_name

    def _build_fetched(self, requirement: str, pin: str) -> _Answer:
        with self._provisioner.scratch() as scratch, without_builds(self._provisioner) as options:
            source = scratch / "source"
            (scratch / "pin.txt").write_text(pin)
            options += [
                f"--python-version={self._python}",
                f"--target={scratch}/unused",
                f"-r{scratch}/pin.txt",
            ]
            options += ["--no-cache", "--no-deps", "--no-binary=:all:", "--require-hashes"]
            try:
                self._provisioner.uv(
                    f"fetching {requirement}",
                    "pip",
                    "install",
                    *options,
                    TFMATRIX_SOURCE=str(source),
                )
            except StepFailedError:
                if not source.is_dir():
                    raise
            if (
                not source.is_dir()
            ):  # uv has built it with its own back end, which runs none of the package's code.
                return _zipped(scratch / "unused")
            return self._build(requirement, _files_in(source), {})

    def _build(self, shown: str, source: Files, variables: dict[str, str]) -> _Answer:
        settings = source.get("pyproject.toml", b"")
        try:
            text = (settings.read_bytes() if isinstance(settings, Path) else settings).decode(
                "utf-8-sig"
            )
            system = msgspec.convert(tomllib.loads(text).get("build-system", {}), _BuildSystem)
        except (ValueError, msgspec.ValidationError) as error:
            return _Answer(failure=f"its pyproject.toml cannot be read: {error}")
        request = {
            "backend": system.build_backend,
            "backend_path": system.backend_path,
            "variables": variables,
        }
        answer = self._attempt(shown, source, system.requires, {**request, "may_ask": True})
        if answer.needs:
            return self._attempt(
                shown, source, (*system.requires, *answer.needs), {**request, "may_ask": False}
            )
        return answer

    def _attempt(
        self, shown: str, source: Files, tools: Sequence[str], request: dict[str, object]
    ) -> _Answer:
        if refused := [tool for tool in tools if not is_from_index(tool)]:
            return _Answer(
                failure=f"its build needs '{refused[0][:80]}', which is no package of the index"
            )
        python = self._interpreter()
        version = next(package.version for package in python if package.name == "python")
        with self._provisioner.scratch() as folder:
            options = [
                f"--python={sys.executable}",
                f"--python-version={version}",
                f"--target={folder}",
                "--no-build",
            ]
            options += [
                f"--python-platform={UV_PLATFORMS[self._builder.platform]}",
                "pyproject-hooks",
                "wheel",
            ]
            try:
                self._provisioner.uv(
                    f"fetching what builds {shown}", "pip", "install", *options, *tools
                )
            except StepFailedError as error:
                if "No solution found" not in error.output or is_network_fault(error.output):
                    raise
                return _Answer(
                    failure=f"its build needs {', '.join(tools)}, of which there are no wheels"
                )
            files = {
                BUILD_SCRIPT: Path(__file__).with_name("in_cell") / BUILD_SCRIPT,
                "request.json": msgspec.json.encode({**request, "tools": tools}),
                **{f"tools/{name}": path for name, path in _files_in(folder).items()},
                **{f"source/{name}": content for name, content in source.items()},
            }
            output = self._builder.run(self._provisioner, f"building {shown}", python, files)
        try:
            return msgspec.json.decode(output, type=_Answer)
        except msgspec.MsgspecError:
            return _Answer(failure="its build gave no wheel")

    def _interpreter(self) -> conda.Packages:
        """The environment's own Python, built for the builder's machine: old source packages work with no other."""
        place = self._builder.platform, catalog().conda_cutoff
        try:
            return conda.solve(self._provisioner, (f"python={self._python}",), *place)
        except UnsupportedError:
            return conda.solve(self._provisioner, (f"python={_OLDEST_PYTHON_EVERYWHERE}",), *place)


def requirements_of(layer: Layer, files: Sequence[Path], address: Callable[[Path], str]) -> str:
    """What installs the layer, from wheels alone. `files` are its own wheels, and `address` says where each lies."""
    own = [f"{address(file)} --hash=sha256:{file_digest(file)}\n" for file in files]
    return "".join((*layer.pins.values(), *own))


def metadata_of(wheel: Path) -> "Message":
    from email.parser import BytesHeaderParser  # Slow to import, and a rerun reads no wheel.

    try:
        with zipfile.ZipFile(wheel) as archive:
            (name,) = (
                name
                for name in archive.namelist()
                if re.fullmatch(r"[^/]+\.dist-info/METADATA", name)
            )
            with archive.open(name) as file:
                return BytesHeaderParser().parsebytes(file.read(2**20))
    except (zipfile.BadZipFile, ValueError) as error:
        raise BuildError(f"{wheel.name} is not a wheel") from error


def is_from_index(requirement: str) -> bool:
    """With an address, or a name like a file's, uv would fetch from wherever a package's author likes."""
    try:
        parsed = Requirement(requirement)
    except InvalidRequirement:
        return False
    return parsed.url is None and not parsed.name.endswith(ARCHIVES)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def checkout_digest(files: Mapping[str, bytes]) -> str:
    return digest({name: hashlib.sha256(content).hexdigest() for name, content in files.items()})


def _version_from_tags(folder: Path) -> str:
    """As setuptools-scm counts: the last tag, or a development version of the next."""
    described = (
        git(folder, "describe", "--tags", "--long", "--match=*[0-9]*")
        .decode(errors="replace")
        .strip()
    )
    found = re.fullmatch(r"\D*?((?:\d+\.)*)(\d+)((?:a|b|rc)\d+)?.*-(\d+)-g\w+", described)
    if not found:
        return "0.1.dev0"
    start, last, candidate, distance = found.groups("")
    if distance == "0":
        return f"{start}{last}{candidate}"
    return f"{start}{last if candidate else int(last) + 1}.dev{distance}"


def _files_in(folder: Path) -> dict[str, Path]:
    """A link that leads out of the folder is left out."""
    paths = (
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file() and path.resolve().is_relative_to(folder)
    )
    return {path.relative_to(folder).as_posix(): path for path in paths}


def _zipped(installed: Path) -> _Answer:
    """The wheel of a package that is installed, alone, in a folder."""
    (info,) = installed.glob("*.dist-info")
    files = {
        name: path
        for name, path in _files_in(installed).items()
        if not name.startswith(("bin/", ".lock"))
    }
    (info / "RECORD").write_text("".join(f"{name},,\n" for name in files))
    wheel = installed.with_suffix(".whl")
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, path in files.items():
            archive.write(path, name)
    return _Answer(f"{info.stem}-py3-none-any.whl", wheel.read_bytes())


def is_a_wheels_name(name: str) -> bool:
    try:
        parse_wheel_filename(name)
    except (InvalidWheelFilename, ValueError):
        return False
    return re.fullmatch(r"[\w.+!-]+", name, re.ASCII) is not None


def _cause(output: str) -> str:
    """The build back end's own error says more than the lines around it."""
    lines = [line.strip() for line in without_colour(output).splitlines() if line.strip()]
    errors = [
        line
        for line in lines
        if line.partition(":")[0].endswith(("Error", "Exception")) and " " in line
    ]
    return errors[-1][:600].rstrip(".") if errors else cause_in(output)
